"""Removing what is no longer needed."""

from transrec.serving.model_files import ModelFiles
from transrec.store.store import Store


def prune_models(store: Store) -> None:
    """Remove old models, and the files of attempts that died. A record goes first, so none names missing files."""
    files, experiment = ModelFiles(store.settings), store.experiments.running()
    in_experiment = [model_id for model_id in experiment.model_ids if model_id] if experiment else []
    pruned = store.models.prune(store.settings.keep_models, in_experiment)
    for folder in {*pruned, *store.jobs.abandoned(files.folders())}:
        files.delete(folder)


def tidy(store: Store) -> None:
    store.events.expire()
    store.impressions.expire(store.events.oldest_kept())
    prune_models(store)
    store.jobs.prune()
    store.users.clear_traces()
