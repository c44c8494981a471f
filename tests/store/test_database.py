import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier

import numpy as np
import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData, Table

from tests.store.test_events import event
from transrec.core.errors import Conflict, InvalidInput, Unavailable
from transrec.store.database import Database, metadata
from transrec.store.ledger import writing
from transrec.store.records import pack
from transrec.store.schema import REVISION
from transrec.store.store import Store
from transrec.store.tables import UNTIMED
from transrec_migrations import configuration


def test_the_migrations_build_the_tables_in_the_code(any_store):
    with any_store.database.snapshot() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "transrec_version"})
        assert compare_metadata(context, metadata) == []
        assert ScriptDirectory.from_config(configuration(connection)).get_current_head() == REVISION


def test_histories_of_the_first_schema_are_migrated_whole(any_settings, open_store):
    times = np.array([UNTIMED, *(10**6 * (number % 70) for number in range(149))])
    user_keys, records = np.arange(150) // 140, pack(times, np.arange(150) % 2, np.zeros(150, int))
    records["arrival"] = np.arange(1, 151)
    rows = {
        "counters": [{"arrival": 150, "events": 150, "users": 2, "items": 2, "event_types": 1, "newest": 69 * 10**6}],
        "users": [{"key": key, "id": name, "version": 1, "since": 1} for key, name in enumerate("uv")],
        "items": [{"key": key, "id": name, "revision": 1} for key, name in enumerate("ab")],
        "event_types": [{"key": 0, "id": ""}],
        "events": [
            {"arrival": row + 1, "time": int(times[row]), "user_key": row // 140, "item_key": row % 2, "type_key": 0}
            | {"record": records[row].tobytes()}
            for row in range(150)
        ],
    }
    any_settings.home.mkdir()
    with closing(Database(any_settings)) as database, database.transaction() as connection:
        command.upgrade(configuration(connection), "0001")
        for name, values in rows.items():
            connection.execute(Table(name, MetaData(), autoload_with=connection).insert(), values)

    store = open_store(any_settings)

    order = np.lexsort((times, user_keys))
    assert store.events.interactions().arrivals.tolist() == (order + 1).tolist()
    assert store.events.after(0)[0].items.tolist() == [0, 1] * 75
    assert store.events.add([event("u", "b", 66), event("u", "a", 66), event("v", "a", 69)]).duplicates == 2
    assert [len(user.history) for _, user in sorted(store.histories.read(["u", "v"]).items())] == [141, 10]


def test_replicas_that_migrate_at_once_all_start(any_settings, transrec, open_store):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: transrec("migrate", settings=any_settings), range(2)))
    assert open_store(any_settings).events.add([event("u", "a")]).added == 1


def test_a_newer_schema_is_refused(store, settings):
    with store.database.transaction() as connection:
        connection.exec_driver_sql("UPDATE transrec_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="Upgrade"):
        Store.open(settings)


def test_a_failed_transaction_leaves_nothing(any_store):
    with pytest.raises(ZeroDivisionError), writing(any_store.database) as ledger:
        ledger.keys({metadata.tables["users"]: ["u"]})
        raise ZeroDivisionError
    assert any_store.users.ids() == []


def test_behind_a_long_write_reads_flow_and_writes_are_told_to_retry(any_settings, open_store, monkeypatch):
    for module in ("sqlite", "postgres"):
        monkeypatch.setattr(f"transrec.store.{module}.LOCK_TIMEOUT_SECONDS", 0.1)
    store = open_store(any_settings)
    store.events.add([event("u", "a")])
    with writing(store.database):
        assert len(store.histories.read(["u"])["u"].history) == len(store.events.interactions()) == 1
        with pytest.raises(Unavailable, match="busy"):
            store.events.add([event("u", "b")])
    assert store.events.add([event("u", "b")]).added == 1


def test_a_stopped_postgres_is_unavailable_at_once_and_back_by_itself(postgres_server, configure, open_store):
    store = open_store(configure(database_url=postgres_server.new_database()))
    store.events.add([event("u", "a")])
    store.database.ping()
    postgres_server.stop()
    start = time.monotonic()
    for act in (store.database.ping, lambda: store.events.add([event("u", "b")])):
        with pytest.raises(Unavailable, match="PostgreSQL"):
            act()
    assert time.monotonic() - start < 5
    postgres_server.start()
    store.events.add([event("u", "b")])
    assert len(store.histories.read(["u"])["u"].history) == 2


@pytest.mark.parametrize("password", ["hunter%zz2", "x@hunter2", "hunter/2"])
def test_a_malformed_url_does_not_show_its_password(configure, password):
    with pytest.raises(InvalidInput, match="percent-encoded") as caught:
        Store.open(configure(database_url=f"postgres://me:{password}@127.0.0.1/shop"))
    assert "hunter" not in str(caught.value)


def test_a_file_that_is_no_database_is_named_as_the_cause(settings):
    settings.home.mkdir()
    (settings.home / "transrec.db").write_text("not a database, but long enough to be read as one" * 9)
    with pytest.raises(Unavailable, match="not a database"):
        Store.open(settings)


def test_a_burst_of_reads_leaves_few_connections_open(store, monkeypatch):
    database, together = store.database, Barrier(30, timeout=10)
    fetch = database.driver.fetch

    def fetch_together(*arguments):
        together.wait()
        return fetch(*arguments)

    monkeypatch.setattr(database.driver, "fetch", fetch_together)
    with ThreadPoolExecutor(30) as pool:
        list(pool.map(lambda _: database.ping(), range(30)))
    assert 0 < len(database._idle) < 15
