import pytest

from tests.lifecycle import add_model
from transrec.core.errors import Conflict, NotFound
from transrec.core.experiments import Arm, Design
from transrec.serving import promotion
from transrec.serving.model_files import ModelFiles
from transrec_trainer.housekeeping import prune_models


def statuses(store):
    return [model.status for model in reversed(store.models.all())]


def test_promotions_stack_and_rollbacks_unstack(any_store):
    store = any_store
    assert store.models.live() is None
    for status in ("live", "live", "rejected", "standby"):
        add_model(store, status)
    assert statuses(store) == ["replaced", "live", "rejected", "standby"]
    assert promotion.promote(store, 3).status == "live"
    assert [model.id for model in store.models.lineage()] == [3, 2, 1]
    assert promotion.roll_back(store).id == 2
    with pytest.raises(Conflict, match="just changed"):
        store.models.roll_back(3)
    assert promotion.roll_back(store).id == store.models.live_id() == 1
    with pytest.raises(Conflict, match="none to roll back to"):
        promotion.roll_back(store)
    assert statuses(store) == ["live", "rolled_back", "rolled_back", "standby"]
    with pytest.raises(NotFound, match="no model 9"):
        promotion.promote(store, 9)


def test_pruning_spares_the_live_model_the_one_before_and_an_experiments(open_store, any_settings):
    store = open_store(any_settings.model_copy(update={"keep_models": 1}))
    add_model(store)
    fixed, followed = add_model(store), add_model(store, "standby", algorithm="slim")
    add_model(store, "rejected", algorithm="slim")
    before, live = add_model(store), add_model(store)
    add_model(store, "rejected")
    newest = add_model(store, "rejected")
    store.experiments.start(Design(name="x", arms=[Arm(name="a", model=fixed), Arm(name="b", algorithm="slim")]))
    prune_models(store)
    kept = store.models.all()
    assert {model.id for model in kept} == {fixed, followed, before, live, newest}
    assert sorted(ModelFiles(store.settings).folders()) == sorted(model.folder for model in kept)

    store.experiments.stop("x")
    prune_models(store)
    assert {model.id for model in store.models.all()} == {before, live, newest}
