"""A split's training part as Interactions, for benchmarks that call the trainer without a store."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from transrec.core.ids import IdMap
from transrec.core.interactions import Interactions


def read_log(folder: Path, whole: bool = False, described: bool = False) -> Interactions:
    """With `whole`, the data set as it was before the split: the test part too. Either flag adds the attributes."""
    table = pa.concat_tables(pq.read_table(folder / f"{part}.parquet") for part in ("train", "test")[: 1 + whole])
    users, items = (table[name].combine_chunks().dictionary_encode() for name in ("user_id", "item_id"))
    columns = {}
    if "timestamp" in table.column_names:
        columns["times"] = table["timestamp"].to_numpy().astype("datetime64[us]").astype(np.int64) / 1e6
    if "rating" in table.column_names:
        columns["ratings"] = table["rating"].to_numpy()
    user_ids, item_ids = IdMap(users.dictionary.to_pylist()), IdMap(items.dictionary.to_pylist())
    for kind, ids in (("user", user_ids), ("item", item_ids)):
        if (whole or described) and (path := folder / f"{kind}s.parquet").exists():
            by_id = {row.pop(f"{kind}_id"): row for row in pq.read_table(path).to_pylist()}
            columns[f"{kind}_attributes"] = [by_id.get(id_, {}) for id_ in ids.ids]
    return Interactions.of(user_ids, item_ids, users.indices.to_numpy(), items.indices.to_numpy(), **columns)
