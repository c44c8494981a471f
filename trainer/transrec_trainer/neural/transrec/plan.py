"""The settings of a fit, worked out from the shape of the log."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from transrec.core.interactions import Interactions
from transrec_trainer.neural.transrec.examples import ROW_LENGTH

LEAST_STEPS = 400
"""A small log gets more epochs, as the optimiser needs this many steps whatever the data."""
MOST_EXAMPLES = {"cpu": 60e6, "cuda": 600e6}
"""A large log gets fewer epochs: this is about a quarter of an hour on two cores, and a minute on a GPU."""
WARM_EPOCHS, WARM_RATE = 0.2, 0.5
"""Of a warm start with no new items, against those of a run from scratch."""
EXAMPLES_TO_COMPILE, MINUTES_TO_COMPILE = 100e6, 5
"""Compiling takes most of a minute, which fewer examples or a shorter budget do not win back."""


@dataclass(frozen=True)
class Plan:
    width: int
    sums: int
    hidden: int
    slots: int
    negatives: int
    dropout: float
    weight_decay: float
    learning_rate: float
    rows: int
    epochs: float
    memory_share: float
    compile: bool = False

    @classmethod
    def of(cls, log: Interactions, device: str, novelty: float = 1, minutes: float = np.inf, **chosen: Any) -> Self:
        """`chosen` are the settings that are not left to the log.

        For a warm start, `novelty` is the share of the new events whose items have yet to be learned.
        """
        events, on_gpu = max(1, len(log)), device.startswith("cuda")
        items = max(1, int(np.count_nonzero(np.bincount(log.items))))
        roomy = on_gpu and events > 500_000  # enough data for a larger model, and the means to train it
        rows = int(np.clip(2 ** round(np.log2(np.sqrt(events) / (50 if roomy else 100))), 2, 64 if on_gpu else 16))
        # Without order, a hidden layer pays only where items are common enough to show how they combine.
        combines = not log.timed and events > 100 * items
        epochs: float = 16 if log.timed else 30 if combines else 12
        epochs = max(epochs, min(60, LEAST_STEPS * rows * ROW_LENGTH / events)) * (2 if roomy else 1)
        epochs = min(epochs, MOST_EXAMPLES["cuda" if on_gpu else "cpu"] / events)
        plan = cls(
            width=128 if roomy or (items > 20_000 and events > 10 * items) else 64,
            sums=3 if log.timed else 1,
            hidden=256 if log.timed else 128 if combines else 8,
            slots=8,
            negatives=256 if items < 5000 else 512,
            # The fewer events an item has, the sooner its vector learns them by heart.
            dropout=float(np.clip(0.75 - 0.11 * np.log(events / items / (2 if roomy else 1)), 0.05, 0.4)),
            weight_decay=float(np.clip((20_000 if combines else 120_000) / events, 0.01, 1)),
            learning_rate=0.005 * min(1, WARM_RATE + novelty),
            rows=rows,
            epochs=epochs * min(1, WARM_EPOCHS + novelty),
            memory_share=0.3 if on_gpu else 0.08,
        )
        pays = chosen.get("epochs", plan.epochs) * events >= EXAMPLES_TO_COMPILE and minutes >= MINUTES_TO_COMPILE
        return replace(plan, **{"compile": pays} | chosen)
