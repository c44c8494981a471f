"""A trained model: its scorers with the id maps and index that belong to them, swapped as one."""

from dataclasses import dataclass

from transrec.core.arrays import Rows
from transrec.core.ids import IdMap
from transrec.core.trends import Trends
from transrec.serving.index import Index
from transrec.serving.scorers.base import Scorer
from transrec.serving.scorers.popularity import PopularityScorer


@dataclass(frozen=True, eq=False)
class Model:
    algorithm: str
    scorer: Scorer
    popular: PopularityScorer  # the baseline, and the list for users of whom nothing is known
    item_ids: IdMap
    user_ids: IdMap  # empty unless the scorer is keyed by user
    trends: Trends  # of the events that it was trained on
    watermark: int  # the sequence number of the last of those events to arrive
    ratings: Scorer | None = None  # its scores are predicted ratings
    audiences: Scorer | None = None  # what users with given attributes like
    index: Index | None = None  # of the scorer's item vectors
    held_out_ranks: Rows | None = None  # (requests, 2): the sequence number of each event it was measured on, its rank
