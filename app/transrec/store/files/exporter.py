"""Exporting events, items and users, in files that import back unchanged."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa
from sqlalchemy import Connection, select

from transrec.store.batch import EVENT_SCHEMA
from transrec.store.files.attribute_cells import BadCell, cell_of, read_cells
from transrec.store.files.catalogue_file import HIDDEN, NESTED, RETIRED
from transrec.store.files.columns import is_index, name_and_type, spelling
from transrec.store.files.formats import JSON_LINES, PARQUET, extension
from transrec.store.files.source import BATCH_ROWS
from transrec.store.files.writing import json_field, write_table
from transrec.store.sql import as_json
from transrec.store.store import Store
from transrec.store.tables import counters, items, named_events, users

_EVENTS = EVENT_SCHEMA.set(EVENT_SCHEMA.get_field_index("context"), json_field("context"))


def export_events(store: Store, path: Path) -> int:
    """In order of arrival."""
    with store.database.snapshot() as connection:
        return write_table(path, _EVENTS, _events(connection))


def export_items(store: Store, path: Path) -> int:
    """All but the deleted."""
    with store.database.snapshot() as connection:
        columns = items.c["id", "attributes", "hidden", "retired"]
        rows = connection.execute(select(*columns).where(~items.c.deleted).order_by(items.c.key)).all()
    flags = {HIDDEN: [row.hidden for row in rows], RETIRED: [row.retired for row in rows]}
    if not any(flags[RETIRED]):
        del flags[RETIRED]
    return _write_catalogue(path, "item_id", rows, flags)


def export_users(store: Store, path: Path) -> int:
    """Accounts, without the ids that were merged into them."""
    with store.database.snapshot() as connection:
        accounts = select(users.c.id, users.c.attributes).where(users.c.account.is_(None))
        rows = connection.execute(accounts.order_by(users.c.key)).all()
    return _write_catalogue(path, "user_id", rows, {})


def _events(connection: Connection) -> Iterator[pa.Table]:
    arrival, *columns = named_events.c
    for first in range(1, connection.scalars(select(counters.c.arrival)).one() + 1, BATCH_ROWS):
        part = select(*columns).where(arrival.between(first, first + BATCH_ROWS - 1)).order_by(arrival)
        if rows := connection.execute(part).all():
            yield pa.table(list(map(list, zip(*rows, strict=True))), schema=_EVENTS)


def _write_catalogue(path: Path, key: str, rows: Sequence[Any], flags: dict[str, list[bool]]) -> int:
    columns = {pa.field(key, pa.string()): [row.id for row in rows]}
    if extension(path) in JSON_LINES:
        columns[json_field(NESTED)] = [row.attributes for row in rows]
    else:
        attributes = [orjson.loads(row.attributes) for row in rows]
        for name in sorted({name for entry in attributes for name in entry}):
            values = [entry.get(name) for entry in attributes]
            plain = (
                None if _is_special(name, key) else (_native if extension(path) in PARQUET else _cells)(name, values)
            )
            if plain is None:  # JSON says what a plain column cannot, such as that 12 is text.
                columns[pa.field(f"{name}:json", pa.string())] = [None if it is None else as_json(it) for it in values]
            else:
                columns[pa.field(name, plain.type)] = plain
    columns |= {pa.field(name, pa.bool_()): values for name, values in flags.items()}
    schema = pa.schema(columns.keys())
    return write_table(path, schema, [pa.table(list(columns.values()), schema=schema)])


def _is_special(name: str, key: str) -> bool:
    """Whether import would take a column of this name for anything but that attribute."""
    return (
        name.lower() in (HIDDEN, RETIRED)
        or spelling(name) == spelling(key)
        or is_index(name)
        or name != name.strip()
        or name_and_type(name)[1] is not None
    )


def _native(_: str, values: list[Any]) -> pa.Array | None:
    kinds = {type(value) for value in values if value is not None}
    try:
        return pa.array(values) if len(kinds) == 1 or kinds == {int, float} else None
    except pa.ArrowInvalid:  # A whole number that no float holds.
        return None


def _cells(name: str, values: list[Any]) -> pa.Array | None:
    cells = [None if value is None else cell_of(value) for value in values]
    try:
        meaning_of = read_cells(name, None, list(dict.fromkeys(filter(None, cells))), None, ",").of
    except BadCell:
        return None
    for value, cell in zip(values, cells, strict=True):
        if cell is not None and (
            meaning_of.get(cell) != value or isinstance(meaning_of[cell], bool) != isinstance(value, bool)
        ):
            return None
    return pa.array(cells, pa.string())
