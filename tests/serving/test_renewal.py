"""Two `Live`s on one home stand for two workers. The catalogue is large enough to be compared in a child."""

import shutil
from threading import Event, Timer

import pytest
from structlog.testing import capture_logs

from tests.sites import catalogue
from transrec.core.catalogue import ItemChange
from transrec.core.experiments import MAX_ARMS
from transrec.core.lockstep import alone
from transrec.serving.likeness import Descriptions
from transrec.serving.live import Live
from transrec.serving.neighbours import Neighbours
from transrec.serving.pipeline import Listing, first_place
from transrec.serving.renewal_child import run_child
from transrec.serving.requests import ListOptions, Subject
from transrec.serving.shelf import LARGE, Shelf

pytestmark = pytest.mark.parametrize("algorithm", ["rp3beta"])


@pytest.fixture
def large(home, store, monkeypatch):
    monkeypatch.setattr("transrec.serving.renewal._PATIENCE_SECONDS", 10)  # other tests may leave no core idle
    filler = {f"field {number}": number for number in range(50)}
    store.items.put([ItemChange(item_id=f"filler {row}", attributes=filler) for row in range(LARGE // 50)])
    return store


def add_twins(store, *workers):
    """They share a term that no other item has, so no amendment can tell that they are alike."""
    store.items.put([ItemChange(item_id=item, attributes={"maker": "unheard of"}) for item in ("one", "other")])
    store.items.put([ItemChange(item_id="copy", attributes=catalogue()["i5"])])
    for worker in workers:
        worker.follow_items()
        worker._amend_cold_items()


def similar(live, item):
    view = live.views[live.model_id]
    listing = Listing(view, Subject("alike", items=(item,)), [], ListOptions(n=3), first_place(view, [], 0))
    return [entry["item_id"] for entry in alone(listing.page())["items"]]


def digest(live):
    return live.views[live.model_id].digest


def forbid_comparing(monkeypatch):
    monkeypatch.setattr(Descriptions, "of", None)
    monkeypatch.setattr(Neighbours, "of", None)


def test_one_child_compares_for_every_worker_and_for_a_restart(large, monkeypatch):
    first, second = Live(large.settings, large), Live(large.settings, large)
    add_twins(large, first, second)
    assert "i5" in similar(second, "copy")
    assert "other" not in similar(second, "one")

    forbid_comparing(monkeypatch)
    first._renew_at_leisure(Event())
    monkeypatch.setattr("subprocess.Popen", None)
    second._renew_at_leisure(Event())
    restarted = Live(large.settings, large)
    assert similar(first, "one")[0] == similar(second, "one")[0] == similar(restarted, "one")[0] == "other"
    assert digest(first) == digest(second) == digest(restarted)

    monkeypatch.undo()
    shutil.rmtree(large.settings.home / "likeness")
    assert similar(first, "copy") == similar(elsewhere := Live(large.settings, large), "copy")
    assert digest(first) == digest(elsewhere)


def test_damaged_files_are_worked_out_again(large):
    before = similar(Live(large.settings, large), "i5")
    damaged = list((large.settings.home / "likeness").rglob("*.npy"))
    for path in damaged:
        path.write_bytes(b"torn")
    assert damaged
    assert similar(Live(large.settings, large), "i5") == before


def test_a_worker_compares_for_itself_where_the_home_takes_no_files(large):
    (large.settings.home / "likeness").write_text("in the way")
    live = Live(large.settings, large)
    add_twins(large, live)
    with capture_logs() as logs:
        live._renew_at_leisure(Event())
    assert similar(live, "one")[0] == "other"
    assert [entry["log_level"] for entry in logs] == ["warning"]


def test_stopping_ends_the_child(large, monkeypatch):
    live, stop = Live(large.settings, large), Event()
    add_twins(large, live)
    forbid_comparing(monkeypatch)
    Timer(0.05, stop.set).start()
    live._renew_at_leisure(stop)
    assert not (large.settings.home / "likeness" / "renewed").exists()
    assert "other" not in similar(live, "one")


def test_a_child_that_waits_for_an_idle_core_makes_way_for_one_that_does_not(large, monkeypatch):
    live, ends = Live(large.settings, large), []
    add_twins(large, live)
    forbid_comparing(monkeypatch)

    def noting(settings, folders, when_idle, give_up):
        ends.append((when_idle, bool(notice := run_child(settings, folders, when_idle, give_up))))
        return notice

    monkeypatch.setattr("transrec.serving.renewal.run_child", noting)
    monkeypatch.setattr("transrec.serving.renewal._PATIENCE_SECONDS", 0.1)
    live._renew_at_leisure(Event())
    assert ends == [(True, False), (False, True)]
    assert similar(live, "one")[0] == "other"


def test_edits_that_were_taken_in_during_a_renewal_outlast_it_and_hasten_the_next(large, monkeypatch):
    monkeypatch.setattr("transrec.serving.cold_start.MOST_AMENDED", 200)
    live = Live(large.settings, large)
    add_twins(large, live)

    def editing_meanwhile(*orders):
        notice = run_child(*orders)
        for first in range(0, 450, 150):
            rows = range(first, first + 150)
            large.items.put([ItemChange(item_id=f"late {row}", attributes=catalogue()[f"i{row}"]) for row in rows])
            live.follow_items()
            live._amend_cold_items()
            assert not live._overwhelmed
        return notice

    monkeypatch.setattr("transrec.serving.renewal.run_child", editing_meanwhile)
    monkeypatch.setattr("transrec.serving.renewal._PATIENCE_SECONDS", -1)
    live._renew_at_leisure(Event())
    assert similar(live, "one")[0] == "other"
    assert "i7" in similar(live, "late 7")
    live._amend_cold_items()
    assert live._overwhelmed


def test_a_model_whose_files_are_gone_does_not_fail_the_child(large, monkeypatch):
    live = Live(large.settings, large)
    add_twins(large, live)
    shutil.rmtree(large.settings.home / "models")
    monkeypatch.setattr(Descriptions, "of", None)
    live._renew_at_leisure(Event())
    assert similar(live, "one")[0] == "other"


def test_the_shelf_keeps_two_catalogues_with_all_their_models(large):
    live = Live(large.settings, large)
    shelf, model = Shelf(large.settings.home), live.views[live.model_id].model
    for price in range(3):
        large.items.put([ItemChange(item_id="new", attributes={"price": price})])
        descriptions = shelf.descriptions(live._newest_catalogue())
    for folder in range(MAX_ARMS + 3):
        shelf.neighbours(model, f"model {folder}", descriptions)
    assert shelf.find(descriptions.digest)
    assert len(list(shelf.folder.iterdir())) == 2
