"""A log on the training device, dealt into batches of one shape with no help from the host.

An epoch lays the users' histories end to end, in random order, and cuts that stream into rows. Every place in a
row is an example, so nothing is spent on padding. In a log with times it predicts what the user did next from the
row so far; in one without, it predicts its own item from the user's other items in the row.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from transrec.core.history import RETURNING
from transrec.core.interactions import Interactions
from transrec.core.interest import STRENGTH
from transrec.serving.scorers.history_encoder import rating_steps
from transrec_trainer.evaluation.ties import tied_to_previous, ties_are_arbitrary
from transrec_trainer.neural.transrec.vocabulary import Vocabulary, gaps_of, learned_gaps

ROW_LENGTH = 256
RETURN_SHARE = 0.05
"""The share of in-session examples that pretend the user left there, as real returns are few."""
CONTEXT_DROPOUT = 0.2
"""So that a request without a context gets what suits all contexts."""


class Batch(NamedTuple):
    """Each is (rows, ROW_LENGTH) unless it says otherwise."""

    items: Tensor
    gaps: Tensor
    interest: Tensor
    ratings: Tensor
    begins: Tensor  # this user's events are at the places begins:ends of the row
    ends: Tensor
    away: Tensor
    context: Tensor  # (rows, ROW_LENGTH, terms)
    targets: Tensor
    weights: Tensor


class Examples:
    def __init__(self, log: Interactions, vocabulary: Vocabulary, device: torch.device) -> None:
        def put(array: np.ndarray) -> Tensor:
            return torch.tensor(array, device=device)

        self.ordered = log.timed
        self.learned_gaps = learned_gaps(log)
        gaps, lengths = gaps_of(log), np.diff(log.starts)
        self._lengths = put(np.where(lengths > 1, lengths - self.ordered, 0))
        self._starts = put(log.starts[:-1])
        self.count = int(self._lengths.sum())

        self._items, self._interest = put(log.items), put(log.interest)
        self._ratings = put(rating_steps(log.ratings, vocabulary.rating_edges))
        self._gaps = put(self.learned_gaps[gaps].astype(np.int8))
        self._contexts, self._terms = put(log.contexts), put(vocabulary.context_table(log))
        self._strength = put(STRENGTH / max(STRENGTH[log.interest].mean(), 1e-6))
        self._ties = put(np.cumsum(~tied_to_previous(log))) if ties_are_arbitrary(log) else None
        self._next_session = put(_next_sessions(log, gaps))

        # One column for each place of the stream, refilled in place so that a captured CUDA graph sees the change.
        self._stream = torch.empty((6, self.count), dtype=torch.int32, device=device)

    def shuffle(self) -> None:
        """Lay out a new epoch."""
        device = self._stream.device
        users = torch.randperm(len(self._lengths), device=device)
        lengths = self._lengths[users]
        ends = lengths.cumsum(0)
        owner = torch.repeat_interleave(lengths, output_size=self.count)
        begins = (ends - lengths)[owner]
        events = self._starts[users][owner] + torch.arange(self.count, device=device) - begins
        targets, away = self._what_follows(events) if self.ordered else (events, self._gaps[events])
        gaps = self._gaps[events]
        if self._ties is not None:
            dealt = (self._ties + torch.rand(len(self._ties), device=device, dtype=torch.float64)).argsort()
            events, targets = dealt[events], dealt[targets]
        for column, values in zip(self._stream, (events, gaps, targets, away, begins, ends[owner]), strict=True):
            column.copy_(values)

    def _what_follows(self, events: Tensor) -> tuple[Tensor, Tensor]:
        """The next event or, for a user who returns, any event of their next session; and the pause before it."""
        start, end = self._next_session[:, events]
        returning, which = torch.rand((2, len(events)), device=events.device)
        returns = (end > start) & ((start == events + 1) | (returning < RETURN_SHARE))
        targets = torch.where(returns, start + (which * (end - start)).long().minimum(end - start - 1), events + 1)
        return targets, self._gaps[torch.where(returns, start, events + 1)]

    def batch(self, rows: Tensor) -> Batch:
        """The rows of the stream with those numbers."""
        offsets, origin = torch.arange(ROW_LENGTH, device=rows.device), ROW_LENGTH * rows[:, None]
        real = origin + offsets < self.count
        events, gaps, targets, away, begins, ends = self._stream[:, (origin + offsets).clamp(max=self.count - 1)].long()
        with_context = torch.rand(targets.shape, device=rows.device) >= CONTEXT_DROPOUT
        return Batch(
            items=self._items[events].long(),
            gaps=gaps,
            interest=self._interest[events].long(),
            ratings=self._ratings[events].long(),
            begins=torch.where(real, (begins - origin).clamp(min=0), offsets),
            ends=torch.where(real, (ends - origin).clamp(max=ROW_LENGTH), offsets + 1),
            away=away,
            context=self._terms[self._contexts[targets] * with_context],
            targets=self._items[targets].long(),
            weights=self._strength[self._interest[targets].long()] * real,
        )


def _next_sessions(log: Interactions, gaps: np.ndarray) -> np.ndarray:
    """(2, events): where the user's next session starts and ends. It is empty where there is none."""
    opens = gaps >= RETURNING
    bounds, session = np.r_[np.flatnonzero(opens), len(log), len(log)].astype(np.int32), np.cumsum(opens)
    start, end = bounds[session], bounds[session + 1]
    return np.stack([start, np.where(start < log.starts[log.users + 1], end, start)])
