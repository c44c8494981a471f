"""How a log's gaps, ratings and contexts become the small whole numbers that the network reads."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.history import GAP_STEPS, gap_step
from transrec.core.interactions import Interactions

RATING_STEPS = 6
"""Unrated, and five levels."""
LEAST_EXAMPLES = 50
"""A gap or a context term with fewer events than this is not learned."""
MOST_TERMS = 500
TERMS_AN_EVENT = 8


def gaps_of(log: Interactions) -> Rows:
    """The step of the pause before each event."""
    first = np.r_[True, log.users[1:] != log.users[:-1]]
    return gap_step(np.where(first, np.nan, np.diff(log.times, prepend=np.nan)))


@dataclass(frozen=True)
class Vocabulary:
    rating_edges: Floats
    context_terms: list[tuple[str, str]]

    @classmethod
    def of(cls, log: Interactions) -> Self:
        ratings = log.ratings[~np.isnan(log.ratings)]
        levels = np.unique(ratings)
        if len(levels) >= RATING_STEPS:
            levels = np.unique(np.quantile(ratings, np.linspace(0, 1, RATING_STEPS)[:-1], method="nearest"))
        events: Counter[tuple[str, str]] = Counter()
        for context, count in zip(log.context_sets, np.bincount(log.contexts).tolist(), strict=False):
            events.update(dict.fromkeys(context.items(), count))
        terms = [term for term, count in events.most_common(MOST_TERMS) if count >= LEAST_EXAMPLES]
        return cls(np.r_[levels[1:], np.inf].clip(max=np.finfo(np.float32).max).astype(np.float32), terms)

    def context_table(self, log: Interactions) -> Rows:
        """For each of the log's contexts, the rows of its commonest terms, counted from 1 and padded with 0."""
        row_of = {term: row for row, term in enumerate(self.context_terms, 1)}
        table = np.zeros((len(log.context_sets), TERMS_AN_EVENT), np.int64)
        for cells, context in zip(table, log.context_sets, strict=True):
            rows = sorted(row_of[term] for term in context.items() if term in row_of)[:TERMS_AN_EVENT]
            cells[: len(rows)] = rows
        return table[:, : max(1, np.count_nonzero(table.any(axis=0)))]


def learned_gaps(log: Interactions) -> Rows:
    """For each gap step, the nearest that the log has enough examples of.

    So a log of dates without times, which has no one in session, answers them as it does those who return.
    """
    counts = np.bincount(gaps_of(log)[1:][log.users[1:] == log.users[:-1]], minlength=GAP_STEPS)
    common = np.flatnonzero(counts >= min(LEAST_EXAMPLES, counts.max()))
    return common[np.abs(np.arange(GAP_STEPS)[:, None] - common).argmin(axis=1)]
