"""The scorer of `hybrid`: a weighted sum of TransRec's score, item-to-item links, trends and the user's own past."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.history import RETURNING
from transrec.core.profile import Profile
from transrec.core.trends import SPANS, Trends
from transrec.serving.scorers.base import Scorer, Translation
from transrec.serving.scorers.links import BOUGHT, BOUGHT_LATELY, BROWSED, Links, Reached, find, strongest
from transrec.serving.scorers.sequence_translation import SequenceTranslationScorer
from transrec.serving.scorers.simd import kernel, log, seal

# The features, in order: the trends' levels, four of the user's own past, two for each signal, TransRec's score.
N_SPANS = len(SPANS)
BOUGHT_FEATURES = slice(N_SPANS + 1, N_SPANS + 4)
FIRST_SIGNAL = N_SPANS + 4
GAINS = (5.0, 100.0)
"""A signal x enters as ln(1 + gain x) at each of these, so that the fit can choose how it bends."""


class Blended(NamedTuple):
    p: Floats
    reached: Reached
    trends: Trends
    weights: Floats  # one for each feature


@dataclass(frozen=True, eq=False)
class BlendScorer(Scorer[Blended]):
    transrec: SequenceTranslationScorer
    links: Links
    signal_parts: list[str]  # the part of an explanation that each of the links' signals belongs to
    weights: Floats  # (in session or returning, short or long history, features), float32
    lengths: tuple[float, float]  # the logs of a short and a long history's length; between them, weights are mixed

    def __post_init__(self) -> None:
        seal(*vars(self).values())

    @property
    def n_items(self) -> int:
        return self.transrec.n_items

    def situation(self, profile: Profile) -> tuple[int, float]:
        """Whether the user is returning, and how long their history is, from 0 to 1."""
        short, long = self.lengths
        length = (math.log(len(profile.history) or 1) - short) / (long - short)
        return int(profile.away >= RETURNING), min(max(length, 0.0), 1.0)

    def encode(self, profile: Profile) -> Blended:
        weights = _mixed(self.weights, *self.situation(profile))
        return Blended(self.transrec.encode(profile), self.links.follow(profile.history), profile.trends, weights)

    def features(self, query: Blended, rows: Rows) -> Floats:
        """(features, rows)."""
        return _features(rows, self.transrec.score(query.p, rows), query.trends.levels, *query.reached[:3])

    def score(self, query: Blended, rows: Rows) -> Floats:
        scores = self.transrec.score(query.p, rows) if query.weights[-1] else np.zeros(len(rows), np.float32)
        return _weigh(rows, scores, query.trends.levels, *query.reached[:3], query.weights)

    def parts(self, query: Blended, row: int) -> dict[str, float]:
        shares = query.weights * self.features(query, np.array([row], np.int32))[:, 0]
        parts: dict[str, float] = {"translation": 0}
        for name, share in zip(self._feature_parts, shares.tolist(), strict=True):
            parts[name] = parts.get(name, 0) + share
        return parts

    def translation(self, query: Blended, row: int) -> Translation:
        return self.transrec.translation(query.p, row)

    def popularity(self, query: Blended, rows: Rows) -> Floats:
        return query.trends.levels.take(rows, axis=0) @ query.weights[:N_SPANS]

    def item_vectors(self) -> Floats:
        return self.transrec.items

    def probe(self, query: Blended) -> Floats:
        return self.transrec.probe(query.p)

    def suggest(self, query: Blended, count: int) -> Rows:
        """The blend may weigh one span against another, and so favour items that lead in none."""
        leaders = query.trends.leaders, query.trends.leaders_by(self._span_weights)
        return _suggest(query.reached.items, query.reached.sums, *leaders, count, self.n_items)

    def prepare(self, trends: Trends) -> None:
        _ = trends.leaders, trends.leaders_by(self._span_weights)

    def components(self) -> dict[str, Scorer]:
        """Each model ranking by itself, with ties going to the more popular item."""
        alone: dict[str, Scorer] = {"translation": self.transrec}
        for part in dict.fromkeys([*self.signal_parts, "popularity"]):
            weights = (np.array(self._feature_parts) == part) + np.float32(1e-4) * (
                np.arange(self.weights.shape[2]) == 0
            )
            alone[part] = replace(self, weights=np.broadcast_to(weights, self.weights.shape).copy())
        return alone

    @cached_property
    def _span_weights(self) -> Floats:
        return self.weights[..., :N_SPANS].reshape(-1, N_SPANS)

    @property
    def _feature_parts(self) -> list[str]:
        signals = [part for part in self.signal_parts for _ in GAINS]
        return [*["popularity"] * N_SPANS, *["repeat"] * (FIRST_SIGNAL - N_SPANS), *signals, "translation"]


@kernel
def _mixed(weights: Floats, returning: int, length: float) -> Floats:
    return weights[returning, 0] * np.float32(1 - length) + weights[returning, 1] * np.float32(length)


@kernel
def _suggest(items: Rows, sums: Floats, leaders: Rows, favourites: Rows, count: int, n_items: int) -> Rows:
    leaders = np.concatenate((leaders[: count // 2], favourites[: count // 2]))
    return np.concatenate((strongest(items, sums, count), leaders[leaders < n_items]))


@kernel
def _features(rows: Rows, translation: Floats, levels: Floats, table: Rows, items: Rows, totals: Floats) -> Floats:
    own = BOUGHT_LATELY + 1
    raw = np.empty((totals.shape[1], len(rows)), np.float32)
    features = np.empty((FIRST_SIGNAL + len(GAINS) * (len(raw) - own) + 1, len(rows)), np.float32)
    for j, row in enumerate(rows):
        features[-1, j] = translation[j]
        for span in range(N_SPANS):
            features[span, j] = levels[row, span]
    for j, row in enumerate(rows):  # apart, as its branches would keep the misses above from overlapping
        place = table[find(table, items, row)]
        for column in range(len(raw)):
            raw[column, j] = totals[place, column]
    _bend(raw[BROWSED], 20.0, features[N_SPANS])
    _bend(raw[BOUGHT], 1.0, features[N_SPANS + 1])
    _bend(raw[BOUGHT], 100.0, features[N_SPANS + 2])
    _bend(raw[BOUGHT_LATELY], 3.0, features[N_SPANS + 3])
    for signal in range(len(raw) - own):
        for which, gain in enumerate(GAINS):
            _bend(raw[own + signal], gain, features[FIRST_SIGNAL + len(GAINS) * signal + which])
    return features


@kernel
def _bend(values: Floats, gain: float, bent: Floats) -> None:
    for j in range(len(values)):
        bent[j] = log(np.float32(1) + np.float32(gain) * values[j])


@kernel
def _weigh(
    rows: Rows, scores: Floats, levels: Floats, table: Rows, items: Rows, totals: Floats, weights: Floats
) -> Floats:
    """Turns TransRec's scores into the blend's, a block at a time so that the features stay in cache."""
    for first in range(0, len(rows), 512):
        part = scores[first : first + 512]
        features = _features(rows[first : first + 512], part, levels, table, items, totals)
        part[:] = 0
        for feature, weight in enumerate(weights):
            for j in range(len(part)):
                part[j] += weight * features[feature, j]
    return scores
