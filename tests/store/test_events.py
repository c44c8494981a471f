from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import count

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from transrec.core.catalogue import ItemChange, UserChange
from transrec.core.errors import InvalidInput
from transrec.core.events import Added, Event
from transrec.core.interest import Interest


def event(user, item, second=0, **fields):
    return Event(user_id=user, item_id=item, timestamp=datetime.fromtimestamp(second, UTC), **fields)


def items_of(store, user):
    ids = [item.item_id for item in store.items.changed(0)[0]]
    return [ids[key] for key in store.histories.read([user])[user].history.items]


def test_a_history_is_in_order_of_time_then_of_arrival_with_untimed_events_first(any_store):
    any_store.events.add([event("u", "z", 5), event("u", "b", 5), event("u", "old", -9), event("v", "z", 1)])
    any_store.events.add([event("u", "a", 5, type="View", rating=4.5)])
    any_store.events.add(pa.table({"user_id": ["u", "u"], "item_id": ["y", "b"]}))

    assert items_of(any_store, "u") == ["y", "b", "old", "z", "b", "a"]
    user = any_store.histories.read(["u", "nobody"]).pop("u")
    np.testing.assert_array_equal(user.history.times, [np.nan, np.nan, -9, 5, 5, 5])
    np.testing.assert_array_equal(user.history.ratings, [np.nan] * 5 + [4.5])
    assert user.history.interest.tolist() == [Interest.STRONG] * 5 + [Interest.WEAK]
    assert user.arrivals.tolist() == [6, 7, 3, 1, 2, 5]


def test_an_event_is_stored_once_however_it_is_batched(any_store):
    rounds = count()
    rows = st.tuples(*map(st.sampled_from, ["uv", "ab", [None, "view"], [None, 0, 1], [None, None, "x", "y"]]))

    @settings(max_examples=25, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.lists(rows, min_size=1, max_size=12), max_size=3))
    def check(batches):
        prefix, ids, identities, kept = f"{next(rounds)}/", set(), set(), {"u": 0, "v": 0}
        for batch in batches:
            added = 0
            for *identity, event_id in batch:
                if event_id not in ids if event_id else tuple(identity) not in identities:
                    ids.add(event_id)
                    identities.add(tuple(identity))
                    kept[identity[0]] += 1
                    added += 1
            user, item, kind, time, event_id = zip(*batch, strict=True)
            table = {"user_id": [prefix + name for name in user], "item_id": item, "type": kind}
            table["timestamp"] = pa.array(time, pa.timestamp("us", "UTC"))
            table["event_id"] = [name and prefix + name for name in event_id]
            assert any_store.events.add(pa.table(table)) == Added(added=added, duplicates=len(batch) - added)
        stored = any_store.histories.read([prefix + "u", prefix + "v"])
        assert {name[-1]: len(user.history) for name, user in stored.items()} == {u: n for u, n in kept.items() if n}

    check()


def test_requests_that_share_a_commit_are_counted_apart(any_store):
    now = Event(user_id="u", item_id="a")
    counts = any_store.events.add_together([[event("u", "a"), now, now], [], [event("u", "a"), now]])
    assert [(part.added, part.duplicates) for part in counts] == [(2, 1), (0, 0), (1, 1)]


def test_a_history_that_grows_by_small_batches_stays_whole_and_in_order(any_store):
    rng, sent = np.random.default_rng(0), {"u": {}, "v": {}}
    for size in [1] * 15 + [3] * 10 + [250, 2, 40, 1]:
        rows = zip(rng.choice(["u", "v"], size).tolist(), *rng.integers(15, size=(2, size)).tolist(), strict=True)
        batch, before = [event(user, str(item), second) for user, item, second in rows], sum(map(len, sent.values()))
        for one in batch:
            sent[one.user_id].setdefault((one.timestamp, one.item_id))
        assert any_store.events.add(batch).added == sum(map(len, sent.values())) - before
        assert any_store.events.add(batch).added == 0

    expected = {user: [item for _, item in sorted(seen, key=lambda pair: pair[0])] for user, seen in sent.items()}
    log = any_store.events.interactions()
    for row, user in enumerate(log.user_ids.ids):
        assert items_of(any_store, user) == expected[user]
        assert [log.item_ids.ids[item] for item in log.items[log.users == row]] == expected[user]
        assert [one.item_id for one in any_store.events.of_user(user, 1000).events] == expected[user][::-1]


def test_a_large_batch_is_numbered_on_from_events_that_were_erased(any_store):
    any_store.events.add([event("kept", "a"), event("gone", "a")])
    any_store.users.erase("gone")
    for first in (0, 300):
        any_store.events.add([event("u", "a", second, value=second or None) for second in range(first, first + 300)])
    assert any_store.histories.read(["u"])["u"].arrivals.tolist() == list(range(3, 603))
    assert [one.value for one in any_store.events.of_user("u", 1000).events] == [*range(599, 0, -1), None]


def test_prepared_requests_share_their_new_ids_and_keep_their_own_fields(any_store):
    events = any_store.events
    events.add([event("old", "a")])
    first, second = [event("new", "b", 1, rating=4), event("old", "a")], [event("new", "b", 2, event_id="e")]
    counts = events.add_together([events.prepare(first), [event("new", "b", 1)], events.prepare(second)])
    assert [(part.added, part.duplicates) for part in counts] == [(1, 1), (0, 1), (1, 0)]
    assert events.of_user("new", 9).events == [second[0], first[0]]


@pytest.mark.parametrize("change", ["merge", "erase"])
def test_a_prepared_request_follows_a_change_that_overtook_it(any_store, change):
    any_store.events.add([event("u", "a"), event("account", "b", 1)])
    prepared = any_store.events.prepare([Event(user_id="u", item_id="c")])
    if change == "merge":
        any_store.users.merge("account", "u")
    else:
        any_store.users.erase("u")
    assert any_store.events.add_together([prepared])[0].added == 1
    assert items_of(any_store, "u") == (["a", "b", "c"] if change == "merge" else ["c"])


def test_the_version_changes_with_the_history_and_only_then(any_store):
    any_store.events.add([event("u", "a"), event("v", "a")])
    before = any_store.histories.versions(["u", "v", "nobody"])
    any_store.events.add([event("u", "b"), event("v", "a")])
    after = any_store.histories.versions(["u", "v"])
    assert set(before) == {"u", "v"}
    assert after["u"] != before["u"] and after["v"] == before["v"]
    assert any_store.histories.read(["u"])["u"].version == after["u"]


def test_interactions_hold_the_log_and_the_catalogue(any_store):
    any_store.items.put([ItemChange(item_id="unsold", attributes={"year": 1990})])
    any_store.events.add([event("u", "a", 2, context={"device": "phone"}), event("v", "a", 1), event("u", "b", 1)])
    any_store.users.put([UserChange(user_id="idle", attributes={"age": 30})])

    log = any_store.events.interactions()

    assert (log.user_ids.ids, log.item_ids.ids) == (["u", "v", "idle"], ["unsold", "a", "b"])
    assert (log.users.tolist(), log.items.tolist(), log.times.tolist()) == ([0, 0, 1], [2, 1, 1], [1, 2, 1])
    assert log.arrivals.tolist() == [3, 1, 2]
    assert [log.context_sets[place] for place in log.contexts] == [{}, {"device": "phone"}, {}]
    assert (log.item_attributes[0], log.user_attributes[2]) == ({"year": 1990}, {"age": 30})


def test_an_empty_store_has_an_empty_log(any_store):
    assert len(any_store.events.interactions()) == any_store.events.count() == any_store.events.after(0)[1] == 0


def test_following_the_log_beside_writers_misses_nothing(any_settings, open_store):
    reader, writers = open_store(any_settings), [open_store(any_settings) for _ in range(3)]

    def write(number):
        for step in range(10):
            writers[number].events.add([event("u", "shared", step), event(f"w{number}", "a", 100 * number + step + 10)])

    times, arrival = [], 0
    with ThreadPoolExecutor() as pool:
        writes = [pool.submit(write, number) for number in range(3)]
        while not all(job.done() for job in writes) or arrival < reader.events.last_arrival():
            history, arrival = reader.events.after(arrival, limit=7)
            times += history.times.tolist()
    assert sorted(times) == [*range(20), *range(110, 120), *range(210, 220)]


def test_pages_of_a_users_events_have_no_repeat_and_no_gap(any_store):
    any_store.events.add(pa.table({"user_id": ["u"] * 3, "item_id": ["0", "1", "2"]}))
    any_store.events.add([event("u", str(number), number // 3) for number in range(3, 11)])
    listed, cursor = [], None
    for _ in range(6):
        page = any_store.events.of_user("u", 2, cursor)
        listed, cursor = listed + [int(entry.item_id) for entry in page.events], page.next_cursor
    assert (listed, cursor) == (list(range(10, -1, -1)), None)
    with pytest.raises(InvalidInput, match="cursor"):
        any_store.events.of_user("u", 2, "abcd")


def test_retention_deletes_old_events_and_keeps_them_out(any_settings, open_store):
    store, now = open_store(any_settings), datetime.now(UTC)
    old, fresh = (Event(user_id="u", item_id=f"{days}", timestamp=now - timedelta(days)) for days in (31, 29))
    store.events.add([old, fresh, event("passer-by", "31")])
    store.events.add(pa.table({"user_id": ["u"], "item_id": ["untimed"]}))
    version = store.histories.versions(["u"])
    assert store.events.expire() == 0

    store = open_store(any_settings.model_copy(update={"retention_days": 30}))

    assert store.events.expire() == 2
    assert store.users.ids() == ["u"]
    assert store.events.add([old]) == Added(added=0, duplicates=0, skipped=1)
    assert (items_of(store, "u"), store.events.count()) == (["untimed", "29"], 2)
    assert store.histories.versions(["u"]) != version


def test_retention_finds_an_old_event_that_came_after_newer_ones(any_settings, open_store):
    store = open_store(any_settings)
    store.events.add([Event(user_id="u", item_id="fresh")])
    store.events.add([event("u", "old")])
    assert open_store(any_settings.model_copy(update={"retention_days": 30})).events.expire() == 1
    assert items_of(store, "u") == ["fresh"]
