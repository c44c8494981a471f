"""The same list for everyone: what is popular, and what is popular now."""

from dataclasses import dataclass

from transrec.core.arrays import Floats, Rows
from transrec.core.profile import Profile
from transrec.core.trends import Trends
from transrec.serving.scorers.base import Scorer


@dataclass(frozen=True, eq=False)
class PopularityScorer(Scorer[Trends]):
    weights: Floats  # float32, one for each span of the trends
    catalogue_size: int

    @property
    def n_items(self) -> int:
        return self.catalogue_size

    def encode(self, profile: Profile) -> Trends:
        return profile.trends

    def score(self, query: Trends, rows: Rows) -> Floats:
        return query.levels.take(rows, axis=0) @ self.weights

    def popularity(self, query: Trends, rows: Rows) -> Floats:
        return self.score(query, rows)

    def parts(self, query: Trends, row: int) -> dict[str, float]:
        return {"popularity": float(query.levels[row] @ self.weights)}
