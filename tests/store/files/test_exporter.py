import csv
import re
from datetime import UTC, datetime
from itertools import count

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from transrec.core.catalogue import ItemChange, UserChange
from transrec.core.errors import InvalidInput
from transrec.core.events import Event
from transrec.store.files.exporter import export_events, export_items, export_users
from transrec.store.files.importer import import_files
from transrec.store.files.options import Options

AWKWARD = [
    "007",
    "17850.0",
    "1.5E+11",
    " a ",
    "'",
    "'=x",
    "=1+1",
    "@a",
    "-5",
    "-5.0",
    "+1",
    "NA",
    'a,"b',
    "é",
    "true",
    "Total",
]
FORMATS = ["csv", "jsonl.gz", "parquet"]


def everything(store):
    events = {user: store.events.of_user(user, 99).events for user in store.users.ids()}
    items = {item.item_id: store.items.get(item.item_id).model_dump_json() for item in store.items.changed(0)[0]}
    return events, items, {user: store.users.get(user).model_dump_json() for user in events}


@pytest.mark.parametrize("extension", FORMATS)
def test_an_export_imports_back_unchanged(any_store, open_store, configure, tmp_path, extension):
    store, moment = any_store, datetime(1969, 2, 3, 4, 5, 6, 7, UTC)
    store.events.add(
        [Event(user_id=text, item_id=text, type=text, event_id=text, timestamp=moment) for text in AWKWARD]
    )
    store.events.add(
        [Event(user_id="u", item_id=item, rating=-0.1, value=1234.567, context={"=": "é"}) for item in "ba"]
    )
    store.events.add(pa.table({"user_id": ["u"], "item_id": ["untimed"]}))
    store.users.put([UserChange(user_id="u", attributes={"age": 3, "hidden": True, "user_id": "x"})])
    (tmp_path / "sync.csv").write_text("item,hidden\na,true\nb,\n")
    import_files(store, items=tmp_path / "sync.csv", options=Options(sync=True))
    store.items.put([ItemChange(item_id=text, attributes={"name": text + "\r\n", text: [text]}) for text in AWKWARD])

    paths = [tmp_path / f"{name}.{extension}" for name in ("events", "items", "users")]
    for export, path in zip((export_events, export_items, export_users), paths, strict=True):
        export(store, path)
    copy = open_store(configure(home=tmp_path / "copy"))
    import_files(copy, *paths)

    for copied, original in zip(everything(copy), everything(store), strict=True):
        assert copied == original
    assert [(file.added, file.updated) for file in import_files(store, *paths)] == [(0, 0)] * 3
    if extension == "csv":
        cells = [cell for path in paths for row in csv.reader(path.open(newline="")) for cell in row]
        assert not [cell for cell in cells if re.match(r"[=+\-@\t\r]", cell) and not re.fullmatch(r"-[\d.]+", cell)]


def test_attributes_of_any_type_survive_any_format(store, tmp_path):
    rounds = count()
    text = st.sampled_from([*AWKWARD, "", "a|b", "1,234", "#REF!", "\t"]) | st.text(max_size=3)
    value = (
        st.booleans() | st.integers(1 - 2**63, 2**63 - 1) | st.floats(-1e30, 1e30) | text | st.lists(text, max_size=2)
    )
    names = st.sampled_from(["a", "title", "hidden", "Item ID", "index", "attributes", "a:text", " b", "=c"])

    @settings(max_examples=30, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.dictionaries(names, value, max_size=4), min_size=2, max_size=2))
    def check(entries):
        store.items.put([ItemChange(item_id=f"{id_}", attributes=entry) for id_, entry in enumerate(entries)])
        path = tmp_path / f"items.{['csv', 'parquet'][next(rounds) % 2]}"
        export_items(store, path)
        assert import_files(store, items=path)[0].present == 2

    check()


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_an_empty_export_imports_back(store, tmp_path, extension):
    assert export_events(store, tmp_path / f"events.{extension}") == 0
    assert import_files(store, tmp_path / f"events.{extension}")[0].added == 0


def test_an_unknown_extension_writes_nothing(store, tmp_path):
    with pytest.raises(InvalidInput, match=r"\.csv, \.jsonl or \.parquet"):
        export_events(store, tmp_path / "events.txt")
    assert not (tmp_path / "events.txt").exists()
