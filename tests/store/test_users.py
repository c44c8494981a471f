import subprocess

import pyarrow as pa
import pytest

from tests.store.test_events import event, items_of
from transrec.core.catalogue import Changed, UserChange
from transrec.core.errors import Conflict, NotFound
from transrec.core.events import Added, Event
from transrec.store.tables import chunks, events, users
from transrec_trainer.housekeeping import tidy


def test_put_replaces_attributes_and_patch_changes_some(any_store):
    users = any_store.users
    assert users.put([UserChange(user_id="u", attributes={"a": 1, "b": ["x"]})]) == Changed(added=1)
    version = any_store.histories.versions(["u"])
    assert users.put([UserChange(user_id="u", attributes={"b": ["x"], "a": 1})]) == Changed(unchanged=1)
    assert users.patch([UserChange(user_id="u", attributes={"a": None, "c": True})]) == Changed(updated=1)
    assert any_store.histories.read(["u"])["u"].attributes == {"b": ["x"], "c": True}
    assert any_store.histories.versions(["u"]) != version
    with pytest.raises(NotFound):
        users.patch([UserChange(user_id="u", attributes={"c": False}), UserChange(user_id="nobody")])
    assert users.get("u").attributes["c"] is True


def test_a_merge_joins_past_and_future_events_once(any_store):
    visit = [event("visitor", "a", 1), event("visitor", "b", 2)]
    any_store.events.add([*visit, event("account", "b", 2), event("account", "c", 3)])
    version = any_store.histories.versions(["account"])

    assert any_store.users.merge("account", "visitor") == 1
    assert any_store.histories.versions(["account"]) != version
    assert any_store.users.merge("account", "visitor") == 0
    assert any_store.events.add([*visit, event("visitor", "d", 4)]).added == 1

    assert items_of(any_store, "account") == items_of(any_store, "visitor") == ["a", "b", "c", "d"]
    assert any_store.events.interactions().user_ids.ids == any_store.users.ids() == ["account"]
    assert any_store.events.count() == 4
    with pytest.raises(Conflict, match="already merged"):
        any_store.users.merge("stranger", "visitor")


def test_merged_ids_follow_their_account_into_another(any_store):
    any_store.events.add([event("first", "a")])
    any_store.users.merge("second", "first")
    any_store.users.merge("third", "second")
    assert any_store.users.merge("first", "third") == 0
    assert any_store.users.get("first").model_dump(include={"user_id", "merged_ids"}) == {
        "user_id": "third",
        "merged_ids": ["first", "second"],
    }
    assert items_of(any_store, "third") == ["a"]


def test_an_erased_user_comes_back_only_by_acting_again(any_store):
    old = [event("account", "a", 1), event("visitor", "b", 2, event_id="e"), event("other", "a", 1)]
    any_store.events.add(old)
    any_store.users.merge("account", "visitor")
    watermark = any_store.events.last_arrival()

    any_store.users.erase("account")

    assert any_store.events.add(old).skipped == 2
    assert any_store.events.add(pa.table({"user_id": ["visitor"], "item_id": ["a"]})).skipped == 1
    assert any_store.histories.read(["account", "visitor"]) == {}
    assert any_store.events.interactions().user_ids.ids == ["other"]
    assert any_store.events.count() == 1
    assert any_store.users.last_erasure() is not None

    any_store.events.add([Event(user_id="account", item_id="b")])
    found = any_store.histories.read(["account", "other"])
    assert items_of(any_store, "account") == ["b"]
    assert found["other"].since <= watermark < found["account"].since


def test_an_event_without_a_time_that_is_sent_again_does_not_undo_an_erasure(any_store):
    sent = [Event(user_id="visitor", item_id="a", event_id="other")]
    any_store.events.add(sent)
    any_store.users.merge("account", "visitor")
    any_store.users.erase("account")

    assert any_store.events.add([*sent, event("other", "a", 1)]) == Added(added=1, duplicates=0, skipped=1)
    assert any_store.users.ids() == ["other"]
    assert any_store.events.add([Event(user_id="visitor", item_id="a", event_id="later")]).added == 1


def test_an_erasure_leaves_no_row_of_a_long_or_merged_history(any_store):
    any_store.events.add([event(user, "a", second) for second in range(100) for user in ("account", f"v{second % 2}")])
    any_store.events.add([event("v0", "b", 7)])
    assert any_store.users.merge("account", "v0") == 1
    for user in ("v0", "v1"):
        any_store.users.erase(user)
    with any_store.database.snapshot() as connection:
        assert [connection.execute(table.select()).all() for table in (events, chunks, users)] == [[]] * 3
    assert any_store.events.count() == 0


def test_an_erased_id_is_not_left_in_the_database_file(store, settings):
    store.events.add([event("jane@example.com", "a", context={"place": "Elm Street"})])
    store.users.erase("jane@example.com")
    store.close()
    stored = b"".join(path.read_bytes() for path in settings.home.glob("transrec.db*"))
    assert b"jane@" not in stored and b"Elm Street" not in stored


def test_an_erased_user_is_in_none_of_sqlites_files(store):
    store.events.add([event("forget-me", "a", 1), event("keep-me", "a", 2)])
    store.users.erase("forget-me")
    on_disk = b"".join(path.read_bytes() for path in store.settings.home.glob("transrec.db*"))
    assert b"keep-me" in on_disk
    assert b"forget-me" not in on_disk


def test_traces_of_a_user_who_was_erased_during_a_read_are_cleared_later(any_store):
    database, names = any_store.database, ["forget-me", "keep-me", "keep-me-too"]
    any_store.events.add([event(name, "a", 1) for name in names])
    with database.transaction() as connection:
        database.driver.refresh_statistics(connection)

    def traces():
        if database.embedded:  # in another process, as closing the file here would drop SQLite's locks
            return subprocess.check_output(["cat", *any_store.settings.home.glob("transrec.db*")]).decode("latin-1")
        with database.snapshot() as connection:
            return str(connection.exec_driver_sql("SELECT histogram_bounds::text FROM pg_stats").all())

    with database.snapshot() as connection:
        connection.execute(users.select()).all()
        any_store.users.erase("forget-me")
    assert "forget-me" in traces()
    tidy(any_store)
    assert "keep-me" in traces() and "forget-me" not in traces()
