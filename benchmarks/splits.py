"""A folder with train.parquet and test.parquet, and the scoring of lists against its test part."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow.parquet as pq

LIST_LENGTH = 20
GAINS = [1 / math.log2(rank + 2) for rank in range(10)]


class Split:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.train = pq.read_table(folder / "train.parquet")
        self.test = pq.read_table(folder / "test.parquet")
        known = set(self.train["user_id"].unique().to_pylist())
        self.wanted: dict[str, set[str]] = defaultdict(set)
        for user, item in zip(self.test["user_id"].to_pylist(), self.test["item_id"].to_pylist(), strict=True):
            if user in known:
                self.wanted[user].add(item)

    def score(self, lists: Mapping[str, Sequence[str]]) -> dict[str, float]:
        """HR@10, nDCG@10 and Recall@20 in percent, over the test users that training knows."""
        totals = dict.fromkeys(("hr10", "ndcg10", "recall20"), 0.0)
        for user, items in self.wanted.items():
            hits = [item in items for item in lists.get(user, ())[:LIST_LENGTH]]
            gained = sum(gain for gain, hit in zip(GAINS, hits, strict=False) if hit)
            totals["hr10"] += any(hits[:10])
            totals["ndcg10"] += gained / sum(GAINS[: len(items)])
            totals["recall20"] += sum(hits) / len(items)
        return {name: round(100 * total / len(self.wanted), 2) for name, total in totals.items()}
