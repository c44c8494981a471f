"""A network in training, which can go on from one log to a longer one."""

import os
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from transrec.core.allocator import keep_freed_memory
from transrec.core.arrays import Floats
from transrec.core.errors import TrainingFailed
from transrec.core.ids import IdMap
from transrec.core.interactions import Interactions
from transrec.core.interest import Interest
from transrec.serving.scorers.sequence_translation import SequenceTranslationScorer
from transrec_trainer import ranks
from transrec_trainer.neural.transrec import weights
from transrec_trainer.neural.transrec.candidates import Sampler
from transrec_trainer.neural.transrec.cpu_loss import cpu_loss
from transrec_trainer.neural.transrec.examples import Examples
from transrec_trainer.neural.transrec.item_table import ItemTable
from transrec_trainer.neural.transrec.network import Loss, Network, Shape
from transrec_trainer.neural.transrec.plan import Plan
from transrec_trainer.neural.transrec.schedule import run_steps
from transrec_trainer.neural.transrec.step import Acceleration, Step
from transrec_trainer.neural.transrec.vocabulary import Vocabulary

Start = tuple[SequenceTranslationScorer, IdMap]
"""A trained scorer, and the ids of its items."""


class Fitting:
    """One pass of the schedule over one log, from fresh weights or from a scorer's."""

    def __init__(
        self,
        log: Interactions,
        plan: Plan,
        device: str,
        seed: int,
        start: Start | None = None,
        traits: Floats | None = None,
    ) -> None:
        keep_freed_memory(2**29, in_blocks_of=2**25)  # or page faults would take a third of each step
        torch.manual_seed(seed)
        self._plan, place = plan, _own_device(device)
        self._counts = np.bincount(log.items[log.interest != Interest.NONE], minlength=log.n_items)
        self._vocabulary = Vocabulary.of(log)
        self._examples = Examples(log, self._vocabulary, place)
        if not (self._examples.count and self._counts.any()):
            raise TrainingFailed(
                "TransRec learns from users with two or more events of interest, and there are none but in the tenth "
                "of the log that is held out. Add events, or train with --algorithm popular."
            )

        terms = len(self._vocabulary.context_terms)
        shape = Shape(plan.width, plan.sums, plan.hidden, plan.slots, terms, log.timed)
        if start:
            shape = replace(weights.shape_of(start[0]), context_terms=terms, ordered=log.timed)
        loss = cpu_loss if place.type == "cpu" else _cuda_loss()
        self.network = Network(
            shape, plan.dropout, loss, None if traits is None else torch.as_tensor(traits, device=place)
        )
        if start:
            scorer, ids = start
            weights.load(self.network, scorer, self._vocabulary)
            items = weights.inherited_items(scorer.items, ids.rows(log.item_ids.ids), log)
        else:
            items = weights.fresh_items(log, shape.width)
        self.network.to(place)
        self._table = ItemTable(items.to(place), plan.weight_decay)
        self._sampler = Sampler(self._counts, plan.negatives, log.timed, place)

    def step(self, acceleration: Acceleration) -> Step:
        plan = self._plan
        return Step(
            self.network, self._table, self._examples, self._sampler, plan.rows, plan.weight_decay / 3, acceleration
        )

    def run(self, share: float, deadline: float, report: Callable[..., None]) -> SequenceTranslationScorer:
        """Train for that share of the plan's epochs."""
        plan, on_cuda = self._plan, self.network.keys.is_cuda
        alone = on_cuda and not ranks.several()
        acceleration = Acceleration(on_cuda and torch.cuda.is_bf16_supported(False), on_cuda and plan.compile, alone)
        run_steps(self.step(acceleration), share * plan.epochs, plan.learning_rate, plan.memory_share, deadline, report)
        return self.scorer()

    def scorer(self) -> SequenceTranslationScorer:
        gaps = self._examples.learned_gaps
        return weights.to_scorer(self.network, self._table.vectors(), self._counts, self._vocabulary, gaps)


def _cuda_loss() -> Loss:
    from transrec_trainer.neural.transrec.gpu_loss import gpu_loss  # only CUDA builds of torch bring Triton

    return gpu_loss


def _own_device(device: str) -> torch.device:
    """Under torchrun, plain `cuda` means the GPU of this rank."""
    if ranks.several():
        ranks.join()
    place = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if device == "cuda" else device)
    if place.type == "cuda":
        torch.cuda.set_device(place)
    return place
