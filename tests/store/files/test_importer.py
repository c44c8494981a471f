import signal
import subprocess
import sys

import pytest

from tests.servers import environment
from transrec.core.errors import InvalidInput
from transrec.core.events import Event
from transrec.store.files.importer import import_files
from transrec.store.files.options import Options


def test_a_log_in_many_batches_is_stored_as_it_was_generated(any_store, shop, tmp_path, monkeypatch):
    monkeypatch.setattr("transrec.store.files.stage.BATCH_ROWS", 2048)
    paths = shop.write(tmp_path)
    first, again = (import_files(any_store, **paths) for _ in range(2))

    def histories(log):
        events = zip(log.users.tolist(), log.items.tolist(), log.times.tolist(), log.interest.tolist(), strict=True)
        named = dict.fromkeys((log.user_ids.ids[user], log.item_ids.ids[item], *rest) for user, item, *rest in events)
        return sorted(named, key=lambda event: event[0])

    assert histories(any_store.events.interactions()) == histories(shop.interactions())
    assert [file.added + file.present for file in first] == [len(shop.events), len(shop.items), len(shop.users)]
    assert [(file.added, file.updated) for file in again] == [(0, 0)] * 3


def test_a_dry_run_and_a_fault_in_one_file_store_nothing(any_store, shop, tmp_path):
    paths = shop.write(tmp_path)
    assert import_files(any_store, **paths, options=Options(dry_run=True))[1].added == len(shop.items)
    (tmp_path / "bad.csv").write_text("user,item,rating\nu,a,x\n")
    with pytest.raises(InvalidInput):
        import_files(any_store, **paths | {"events": tmp_path / "bad.csv"})
    assert (any_store.events.count(), any_store.users.ids(), any_store.items.changed(0)) == (0, [], ([], 0))


def test_old_files_do_not_bring_an_erased_user_back(load, store):
    files = {"events": "user,item,date\nu,a,2001-01-01\nv,a,2001-01-01\n", "users": "user,age\nu,1\nv,2\n"}
    for kind, content in files.items():
        load(content, kind=kind)
    store.users.erase("u")
    for kind, content in files.items():
        assert load(content, kind=kind).skipped["the user was erased"] == 1
    assert store.users.ids() == ["v"]
    store.events.add([Event(user_id="u", item_id="a")])
    assert load(files["users"], kind="users").skipped["the user was erased"] == 1
    assert store.users.get("u").attributes == {}


def test_an_import_that_is_killed_half_way_leaves_nothing(any_store, any_settings, shop, tmp_path):
    script = f"""
import os, pathlib, sys
from transrec.core.settings import Settings
from transrec.store.files import importer, stage
from transrec.store.store import Store
stage.BATCH_ROWS = 2048
stop = lambda step, *_: step == "Storing events" and os.kill(os.getpid(), {int(signal.SIGKILL)})
importer.import_files(Store.open(Settings()), *map(pathlib.Path, sys.argv[1:]), progress=stop)
"""
    paths = shop.write(tmp_path)
    variables = environment(any_settings) | {"TMPDIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script, *paths.values()], env=variables, capture_output=True)

    assert done.returncode == -signal.SIGKILL
    assert (len(any_store.events.interactions()), any_store.items.changed(0)) == (0, ([], 0))
    assert import_files(any_store, **paths)[1].added == len(shop.items)


def test_the_commands_report_what_they_did(transrec, tmp_path):
    (tmp_path / "log.csv").write_text("Who,SKU,Note\nu,a,x\n,b,x\n")
    refused = transrec("import", tmp_path / "log.csv", check=False)
    assert refused.returncode == 1 and "--user-column" in refused.stderr and "Traceback" not in refused.stderr

    printed = transrec("import", tmp_path / "log.csv", "--user-column", "who", "--type", "view").stdout
    for part in ("1 added, 0 updated, 0 already present, 1 skipped", "1 skipped: no user", "item_id <- SKU", "Note"):
        assert part in printed
    transrec("export", "events", tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text() == '{"user_id":"u","item_id":"a","type":"view"}\n'


def test_the_report_shows_the_span_of_the_dates_as_they_were_read(store, tmp_path):
    (tmp_path / "log.csv").write_text("user,item,date\na,x,13/01/2024\na,y,02/03/2024\nb,x,\n")
    notes = import_files(store, tmp_path / "log.csv")[0].notes
    assert notes == ["The events run from 2024-01-13 to 2024-03-02.", "1 of the events have no timestamp."]
