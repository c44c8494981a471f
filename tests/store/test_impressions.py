from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from transrec.core.errors import Conflict
from transrec.core.events import Event
from transrec.core.experiments import Arm, Design, Impression, Totals
from transrec.store.erasures import now
from transrec.store.impressions import impressions

HOUR = 3600 * 10**6
START = now() - 100 * HOUR


@pytest.fixture
def experiment(any_store):
    return any_store.experiments.start(Design(name="test", arms=[Arm(name="a"), Arm(name="b")], window_hours=2))


@pytest.fixture
def show(any_store, experiment):
    def record(list_id, user, items, arm=0, hour=0):
        any_store.impressions.add([Impression(list_id, experiment.id, arm, user, START + hour * HOUR, items)])

    return record


@pytest.fixture
def buy(any_store):
    def post(user, item, hour, value=None, type="purchase", **rest):
        when = datetime.fromtimestamp((START + hour * HOUR) / 1e6, UTC)
        any_store.events.add([Event(user_id=user, item_id=item, timestamp=when, type=type, value=value, **rest)])

    return post


def stored(store):
    with store.database.snapshot() as connection:
        return sorted(connection.scalars(sa.select(impressions.c.recommendation_id)))


def test_events_are_credited_once_by_list_or_by_item_within_the_window(any_store, experiment, show, buy):
    show("one", "ann", ["x", "50%", "yy"])
    show("one", "ann", ["x", "50%", "yy"])
    show("two", "ann", ["x"])
    show("three", "never-seen-again", ["x"])
    show("four", "bob", ["x"], arm=1)
    buy("ann", "x", 1, 1.0)  # in two lists
    buy("ann", "50%", 1, 2.0, "Purchase", recommendation_id="one")  # both ways
    buy("ann", "other", 50, 4.0, recommendation_id="one")  # late, but it names the list
    buy("signed-in-later", "x", 1, 8.0, recommendation_id="four")
    for item, hour in [("x", -1), ("x", 3), ("y", 1), ("X", 1), ("%", 1), ("_", 1)]:
        buy("ann", item, hour, 100.0)
    buy("bob", "x", 1, 100.0, type="view")

    credited = any_store.impressions.totals(experiment, "purchase", "credited")
    assert credited == [Totals(2, 3, 1, 3, 7.0, 49.0), Totals(1, 1, 1, 1, 8.0, 64.0)]
    everything = any_store.impressions.totals(experiment, "purchase", "all")
    assert everything == [Totals(2, 3, 1, 8, 507.0, 507.0**2), Totals(1, 1)]
    assert any_store.impressions.totals(experiment, "unheard-of", "credited") == [Totals(2, 3), Totals(1, 1)]


def test_merged_ids_are_one_user_in_the_arm_of_their_first_list(any_store, experiment, show, buy):
    show("one", "visitor", ["x"], arm=1)
    any_store.users.merge("account", "visitor")
    show("two", "account", ["y"], hour=1)
    show("three", "visitor", ["z"], arm=1, hour=1)
    for item in "xyz":
        buy("account", item, 1.5, 1e-200)
    assert any_store.impressions.totals(experiment, "purchase", "credited") == [Totals(), Totals(1, 3, 1, 3, 3e-200)]


def test_erasure_covers_lists_that_were_still_waiting(any_store, show):
    show("one", "ann", ["x"])
    show("two", "bob", ["x"])
    any_store.users.erase("ann")
    show("three", "ann", ["x"])
    assert stored(any_store) == ["two"]


def test_lists_go_with_retention_and_with_their_experiment(any_store, show):
    show("old", "ann", ["x"])
    show("new", "ann", ["x"], hour=2)
    any_store.impressions.expire(START + HOUR)
    assert stored(any_store) == ["new"]
    with pytest.raises(Conflict, match="'test' is running"):
        any_store.experiments.start(Design(name="another", arms=[Arm(name="a"), Arm(name="b")]))
    any_store.experiments.delete("test")
    any_store.impressions.expire(None)
    assert stored(any_store) == []


@pytest.mark.parametrize("counting", ["credited", "all"])
def test_a_reports_work_grows_in_step_with_the_traffic(store, counting):
    experiment = store.experiments.start(Design(name="test", arms=[Arm(name="a"), Arm(name="b")]))
    ticks = []
    sa.event.listen(
        store.database.engine, "checkout", lambda raw, *_: raw.set_progress_handler(lambda: ticks.append(1), 100)
    )

    def work_after(users):
        store.impressions.add(
            [Impression(str(user), experiment.id, user % 2, str(user), START, ["x"]) for user in users]
        )
        store.events.add([Event(user_id=user, item_id="x", type="purchase") for user in users])
        ticks.clear()
        store.impressions.totals(experiment, "purchase", counting)
        return len(ticks)

    assert 5 * work_after(range(200)) > work_after(range(200, 800)) > 0
