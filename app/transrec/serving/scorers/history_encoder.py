"""Computes TransRec's p from a history, so that a click counts at once and a new user needs no training."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.history import GAP_EDGES, GAP_STEPS
from transrec.core.profile import Profile
from transrec.serving.scorers.simd import dot, kernel, seal

NORM_EPSILON = 1e-3
UNRATED = 0


@kernel
def _edges_reached(value: float, edges: Floats) -> int:
    """NaN reaches all, as in `searchsorted`, which is slow to compile."""
    count = 0
    while count < len(edges) and not value < edges[count]:
        count += 1
    return count


@kernel
def rating_steps(ratings: Floats, edges: Floats) -> Rows:
    steps = np.empty(len(ratings), np.int8)
    for place, rating in enumerate(ratings):
        steps[place] = UNRATED if np.isnan(rating) else 1 + _edges_reached(rating, edges)
    return steps


@dataclass(frozen=True, eq=False)
class HistoryEncoder:
    """An event is its item's q, scaled and shifted by its gap, interest and rating. The state is a few sums of
    those, each fading at its own rates, normalised, then scaled and shifted by how long the user has been away.
    p = Linear(state) + MLP(state) + the vectors of the request's context.

    Each `by_` table holds, for each step, a gain (added to 1) and a shift.
    """

    window: int  # how many of the newest events are read
    decays: Floats  # (gap steps, sums, width): the share of a sum that outlasts an event
    by_gap: Floats  # (gap steps, 2, width)
    by_interest: Floats  # (interests, 2, width)
    by_rating: Floats  # (rating steps, 2, width)
    rating_edges: Floats
    by_away: Floats  # (gap steps, 2, sums × width)
    first_weights: Floats  # (width + hidden, sums × width): the linear path, then the hidden units
    first_biases: Floats
    second_weights: Floats  # (width, hidden)
    context_terms: list[tuple[str, str]]
    context_vectors: Floats  # (1 + terms, width); the first is for no term, and is zero

    def __post_init__(self) -> None:
        seal(*vars(self).values())

    def encode(self, profile: Profile, items: Floats) -> Floats:
        history = profile.history
        p = _encode(history.items, history.times, history.interest, history.ratings, profile.away, items, *self._arrays)
        for term in profile.context.items():
            p += self.context_vectors[self._context_rows.get(term, 0)]
        return p

    @cached_property
    def _arrays(self) -> tuple[Any, ...]:
        inputs = (self.window, self.decays, self.by_gap, self.by_interest, self.by_rating, self.rating_edges)
        return (*inputs, self.by_away, self.first_weights, self.first_biases, self.second_weights)

    @cached_property
    def _context_rows(self) -> dict[tuple[str, str], int]:
        return {term: row for row, term in enumerate(self.context_terms, 1)}


@kernel
def _encode(
    rows: Rows,
    times: Floats,
    interest: Rows,
    ratings: Floats,
    away: int,
    items: Floats,
    window: int,
    decays: Floats,
    by_gap: Floats,
    by_interest: Floats,
    by_rating: Floats,
    rating_edges: Floats,
    by_away: Floats,
    first_weights: Floats,
    first_biases: Floats,
    second_weights: Floats,
) -> Floats:
    sums, width = decays.shape[1:]
    state, x = np.zeros((sums, width), np.float32), np.empty(width, np.float32)
    oldest = max(0, len(rows) - window)
    rated = rating_steps(ratings[oldest:], rating_edges)
    for event in range(oldest, len(rows)):
        gap = _edges_reached(times[event] - times[event - 1], GAP_EDGES) if event else GAP_STEPS - 1
        q, a, b, c = items[rows[event]], by_gap[gap], by_interest[interest[event]], by_rating[rated[event - oldest]]
        for i in range(width):
            x[i] = q[i] * (np.float32(1) + a[0, i] + b[0, i] + c[0, i]) + a[1, i] + b[1, i] + c[1, i]
        for which in range(sums):
            for i in range(width):
                state[which, i] = decays[gap, which, i] * state[which, i] + x[i]

    for one_sum in state:
        one_sum -= one_sum.mean()
        one_sum /= np.float32(math.sqrt(dot(one_sum, one_sum) / width + NORM_EPSILON))
    joined = state.ravel() * (np.float32(1) + by_away[away, 0]) + by_away[away, 1]
    units = first_biases.copy()
    for unit in range(len(units)):
        units[unit] += dot(first_weights[unit], joined)
    p, hidden = units[:width], units[width:]
    for unit in range(len(hidden)):
        hidden[unit] *= 0.5 + 0.5 * math.erf(hidden[unit] / math.sqrt(2))
    for i in range(width):
        p[i] += dot(second_weights[i], hidden)
    return p
