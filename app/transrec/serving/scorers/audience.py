"""For a user with attributes but no events: what is popular among the users who share those attributes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.attributes import Attributes
from transrec.core.features import terms
from transrec.core.profile import Profile
from transrec.core.trends import Trends
from transrec.serving.scorers.base import Scorer
from transrec.serving.scorers.popularity import PopularityScorer

LEAST_LIFT = 0.1


class Audience(NamedTuple):
    trends: Trends
    log_lifts: Floats  # of the scorer's rows, and a last zero for all others


@dataclass(frozen=True, eq=False)
class AudienceScorer(Scorer[Audience]):
    """An item's lift is how many times as often such users like it: `base` plus each of their segments' effect."""

    popular: PopularityScorer
    edges: dict[str, list[float]]
    segments: list[str]  # terms that many users have
    rows: Rows  # the items that have a lift other than 1
    base: Floats  # (rows,), float32
    effects: Floats  # (segments, rows), float32

    @property
    def n_items(self) -> int:
        return self.popular.n_items

    def segments_of(self, attributes: Attributes) -> list[int]:
        found = (term for name, value in attributes.items() for term in terms(name, value, self.edges))
        return [self._places[term] for term in found if term in self._places]

    def encode(self, profile: Profile) -> Audience:
        lifts = self.base + self.effects[self.segments_of(profile.attributes)].sum(axis=0)
        return Audience(profile.trends, np.append(np.log(np.maximum(lifts, LEAST_LIFT)), np.float32(0)))

    def score(self, query: Audience, rows: Rows) -> Floats:
        return query.log_lifts.take(self._row_places.take(rows)) + self.popularity(query, rows)

    def popularity(self, query: Audience, rows: Rows) -> Floats:
        return self.popular.score(query.trends, rows)

    def parts(self, query: Audience, row: int) -> dict[str, float]:
        return {"similar_users": float(query.log_lifts[self._row_places[row]])} | self.popular.parts(query.trends, row)

    def suggest(self, query: Audience, count: int) -> Rows:
        """All that have a lift, and the most popular."""
        return np.concatenate((self.rows, query.trends.leaders_by(self.popular.weights[None])))

    def prepare(self, trends: Trends) -> None:
        trends.leaders_by(self.popular.weights[None])

    @cached_property
    def _row_places(self) -> Rows:
        places = np.full(self.n_items, len(self.rows), np.int32)
        places[self.rows] = np.arange(len(self.rows))
        return places

    @cached_property
    def _places(self) -> dict[str, int]:
        return {term: place for place, term in enumerate(self.segments)}
