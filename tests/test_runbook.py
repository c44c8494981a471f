"""The procedures of docs/operations.md, run as they are written."""

import shutil

import pytest

from tests.manual import blocks, run_shell, section
from tests.servers import ROOT
from transrec.core.jobs import JobRequest
from transrec_trainer.job import train_now

PAGE = ROOT / "docs/operations.md"


def answers(client):
    paths = ["/users/u1/recommendations?n=50", "/users/u2/events", "/users/gone/events", "/items/i3", "/models/1"]
    replies = [client.get(path).json() for path in paths]
    assert replies[0]["source"] == "personal"
    return [replies[0]["items"], *replies[1:]]


@pytest.fixture
def home(tmp_path):
    return tmp_path / ".transrec"


def test_a_backup_of_sqlite_restores(configure, home, stock, connect, tmp_path):
    back_up, restore = blocks(section(PAGE, "On SQLite"), "sh")
    settings = configure(home=home)
    stock(settings)
    before = answers(connect(settings))
    run_shell(back_up, tmp_path)

    elsewhere = tmp_path / "elsewhere"
    shutil.move(tmp_path / "backup", elsewhere / "backup")
    run_shell(restore, elsewhere)
    assert answers(connect(configure(home=elsewhere / ".transrec"))) == before


def test_a_backup_of_postgresql_restores(configure, home, shared_postgres, redis_url, stock, connect, tmp_path):
    back_up, restore = blocks(section(PAGE, "On PostgreSQL"), "sh")
    settings = configure(home=home, database_url=shared_postgres.new_database(), redis_url=redis_url)
    stock(settings)
    client = connect(settings)
    before = answers(client)
    run_shell(back_up, tmp_path, settings)
    client.post("/events", json={"user_id": "u1", "item_id": before[0][0]["item_id"]}).raise_for_status()
    assert answers(client) != before  # and Redis now holds what came after the backup

    elsewhere = tmp_path / "elsewhere"
    shutil.move(tmp_path / "backup", elsewhere / "backup")
    restored = configure(home=elsewhere / ".transrec", database_url=shared_postgres.new_database(), redis_url=redis_url)
    run_shell(restore, elsewhere, restored)
    assert [row["item_id"] for row in answers(connect(restored))[0]][:1] == [before[0][0]["item_id"]]
    assert answers(connect(restored))[1:] == before[1:]


def test_a_move_to_postgresql_keeps_everything(configure, home, postgres_url, stock, open_store, connect, tmp_path):
    (move,) = blocks(section(PAGE, "Move from SQLite to PostgreSQL"), "sh")
    move = move.replace("postgresql://transrec:PASSWORD@db.example/transrec", postgres_url)
    old, new = configure(home=home), configure(home=home, database_url=postgres_url)
    keys, client = stock(old).keys.pair(old), connect(old)
    erased_event = {"user_id": "gone", "item_id": "i1", "timestamp": "2024-01-01T00:00:00"}
    client.post("/events", json=erased_event).raise_for_status()
    client.delete("/users/gone").raise_for_status()
    client.post("/users/u2/merge", json={"from": "u3"}).raise_for_status()
    client.patch("/items/i3", json={"hidden": True}).raise_for_status()
    before = answers(connect(old))

    run_shell(move, tmp_path)
    store, client = open_store(new), connect(new)
    assert answers(client) == before
    assert store.keys.pair(new) == keys
    assert client.post("/events", json=erased_event).json()["added"] == 0
    assert train_now(store, JobRequest(algorithm="popular")).id == 2
    with pytest.raises(AssertionError, match="already holds"):
        run_shell(move, tmp_path)
