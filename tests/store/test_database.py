import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from tests.store.test_events import event
from transrec.core.errors import Conflict, InvalidInput, Unavailable
from transrec.store.database import metadata
from transrec.store.ledger import writing
from transrec.store.schema import REVISION
from transrec.store.store import Store
from transrec_migrations import configuration


def test_the_migrations_build_the_tables_in_the_code(any_store):
    with any_store.database.snapshot() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "transrec_version"})
        assert compare_metadata(context, metadata) == []
        assert ScriptDirectory.from_config(configuration(connection)).get_current_head() == REVISION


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
