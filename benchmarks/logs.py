"""A split's training part as Interactions, for benchmarks that call the trainer without a store."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from transrec.core.ids import IdMap
from transrec.core.interactions import Interactions


def read_log(folder: Path) -> Interactions:
    table = pq.read_table(folder / "train.parquet")
    users, items = (table[name].combine_chunks().dictionary_encode() for name in ("user_id", "item_id"))
    columns = {}
    if "timestamp" in table.column_names:
        columns["times"] = table["timestamp"].to_numpy().astype("datetime64[us]").astype(np.int64) / 1e6
    if "rating" in table.column_names:
        columns["ratings"] = table["rating"].to_numpy()
    user_ids, item_ids = IdMap(users.dictionary.to_pylist()), IdMap(items.dictionary.to_pylist())
    return Interactions.of(user_ids, item_ids, users.indices.to_numpy(), items.indices.to_numpy(), **columns)
