"""Runs steps for some epochs, or until a deadline, with the rate rising and falling over whichever is shorter."""

import math
import time
from collections.abc import Callable

from transrec.core.errors import TrainingFailed
from transrec_trainer import ranks
from transrec_trainer.neural.transrec.step import Step

WARM_UP = 0.05
CHECKS = 50
MOST_STEPS_A_CHECK = 50


def run_steps(
    step: Step, epochs: float, peak_rate: float, memory_share: float, deadline: float, report: Callable[..., None]
) -> None:
    """r joins the score for the last `memory_share` of the way: a step with it costs several without.

    The deadline is on the monotonic clock. Without one, the clock has no say in the result.
    """
    planned = max(1, round(epochs * step.steps_an_epoch))
    left, done, longest = planned, 0.0, min(MOST_STEPS_A_CHECK, math.ceil(planned / CHECKS))
    # The first burst has a step of each kind. They compile their kernels, and so say nothing of the pace.
    burst, warm = 2, False
    while left:
        started, burst = time.monotonic(), min(burst, left)
        for _ in range(burst):
            stride = (1 - done) / left
            middle, done, left = done + stride / 2, done + stride, left - 1
            rate = peak_rate * min(middle / WARM_UP, (1 - middle) / (1 - WARM_UP))
            step(rate, with_memory=middle > 1 - memory_share or left in (0, planned - 1))
        if not math.isfinite(loss := step.mean_loss()):
            raise TrainingFailed("Training diverged: the loss is not finite. Lower it with --set learning_rate=0.001.")
        report(done, loss=loss)
        now = time.monotonic()
        if left and deadline < math.inf:
            affordable = int((deadline - now) / (now - started) * burst) if warm or now > deadline else left
            left = ranks.from_first(max(1, min(round(planned * (1 - done)), affordable)))
        burst, warm = longest, True
