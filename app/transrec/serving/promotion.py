"""Changing the live model by hand. A model's files are checked first, so that a broken one never goes live."""

from transrec.core.errors import Conflict
from transrec.core.reports import ModelRecord
from transrec.serving.model_files import ModelFiles
from transrec.store.store import Store


def promote(store: Store, model_id: int) -> ModelRecord:
    ModelFiles(store.settings).load(store.models.get(model_id).folder)
    return store.models.promote(model_id)


def roll_back(store: Store) -> ModelRecord:
    """Return to the model that was live before. Each further call goes one more back."""
    lineage = store.models.lineage()
    if len(lineage) < 2:
        raise Conflict("No earlier model was live, so there is none to roll back to. Promote one, or train.")
    ModelFiles(store.settings).load(lineage[1].folder)
    store.models.roll_back(lineage[0].id)
    return store.models.get(lineage[1].id)
