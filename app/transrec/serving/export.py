"""Many users' lists, written to a file."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
from threadpoolctl import threadpool_limits

from transrec.core.errors import BrokenModel
from transrec.core.lockstep import AT_ONCE, side_by_side
from transrec.serving.bulk_prefilter import BulkPrefilter
from transrec.serving.exact_search import has_gpu
from transrec.serving.live import Live
from transrec.serving.pipeline import Choice, Listing, first_place
from transrec.serving.requests import ListOptions, Subject
from transrec.serving.users import User
from transrec.serving.view import View
from transrec.store.files.writing import json_field, write_table
from transrec.store.histories import StoredUser
from transrec.store.store import Store

SCHEMA = pa.schema(
    {"user_id": pa.string(), "rank": pa.int32(), "item_id": pa.string(), "score": pa.float32(), "source": pa.string()}
)
_ROWS_AT_ONCE = 20_000
_PROBES_AT_ONCE = 512


def export_lists(store: Store, user_ids: Sequence[str], options: ListOptions, path: Path) -> int:
    """Write the first page that the live model gives each user, and count the rows."""
    live = Live(store.settings, store)
    if live.model_error:
        raise BrokenModel(live.model_error)
    schema = SCHEMA.append(json_field("attributes")) if options.include_attributes else SCHEMA
    with threadpool_limits(1):
        return write_table(path, schema, _tables(live.views[live.model_id], store, user_ids, options, schema))


def _tables(
    view: View, store: Store, user_ids: Sequence[str], options: ListOptions, schema: pa.Schema
) -> Iterator[pa.Table]:
    at, step, item_ids = options.time(), _ROWS_AT_ONCE // options.n, pa.array(view.catalogue.ids, pa.string())
    bulk = BulkPrefilter.of(view, options) if has_gpu() else None
    view = view.but(prefilter=bulk) if bulk else view
    for first in range(0, len(user_ids), step):
        batch = user_ids[first : first + step]
        lists = list(_choices(view, store.histories.read(batch), batch, options, at, bulk))
        owners = np.arange(len(batch)).repeat([len(one.rows) for one in lists])
        rows = np.concatenate([one.rows for one in lists])
        columns = [
            pa.array(batch).take(owners),
            1 + np.arange(len(owners)) - owners.searchsorted(owners),
            item_ids.take(rows),
            np.concatenate([one.scores for one in lists]),
            pa.array([one.source for one in lists]).take(owners),
        ]
        if options.include_attributes:
            columns.append([orjson.dumps(view.catalogue.attributes.of(row)).decode() for row in rows.tolist()])
        yield pa.table(columns, schema=schema)


def _choices(
    view: View,
    found: Mapping[str, StoredUser],
    user_ids: Sequence[str],
    options: ListOptions,
    at: float,
    bulk: BulkPrefilter | None,
) -> Iterator[Choice]:
    def listing(user_id: str) -> Listing:
        users = [User(found[user_id])] if user_id in found else []
        return Listing(view, Subject(users=(user_id,)), users, options, first_place(view, users, at))

    step = _PROBES_AT_ONCE if bulk else AT_ONCE
    for first in range(0, len(user_ids), step):
        some = user_ids[first : first + step]
        listings = list(map(listing, some))
        if bulk:
            active = (user_id in found and len(found[user_id].history) for user_id in some)
            bulk.search_for(member for one in compress(listings, active) for member in one.members())
        yield from side_by_side([one.choose() for one in listings])
