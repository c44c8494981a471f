"""The item-to-item models of the blend: SLIM, RP3beta and, where there is order, what tends to come next."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from transrec.core.arrays import Floats
from transrec.core.interactions import Interactions
from transrec.core.interest import STRENGTH, Interest
from transrec.serving.scorers.links import MOST_LINKS, OWN_COLUMNS, Links
from transrec_trainer.linear.cells import last_values
from transrec_trainer.linear.kernels import Report
from transrec_trainer.linear.regression import damper, usual_l2, usual_neighbours
from transrec_trainer.linear.rp3beta import rp3beta_weights
from transrec_trainer.linear.slim import ROUGH_TOLERANCE, slim_weights

ALL_LINKS = 12_000_000
"""A large catalogue keeps fewer links an item, so that the model stays within a few hundred megabytes."""
ITEM_DAMPING = 0.4
STEPS_AHEAD, STEP_DECAY = 5, 0.6
SAMPLE_USERS = 300


class Signal(NamedTuple):
    part: str
    weights: csr_array  # owned item by candidate
    decay: float = 1.0


def fit_links(log: Interactions, report: Report) -> tuple[Links, list[str]]:
    """The links, and the part of an explanation that each of their signals belongs to."""
    most = int(np.clip(ALL_LINKS // log.n_items, 20, MOST_LINKS))
    signals = _signals(log, most, report)
    links = _merged(signals, most)
    return replace(links, values=links.values / _typical_best(links, log)), [signal.part for signal in signals]


def _signals(log: Interactions, most: int, report: Report) -> list[Signal]:
    strength = STRENGTH[log.interest] / STRENGTH[log.interest.max() or Interest.STRONG]
    matrix = last_values(log.users, log.items, strength, strength > 0, (log.n_users, log.n_items))
    counts = np.maximum(1, matrix.sum(axis=0))
    slim = _slim(matrix, (counts / counts.mean()) ** -ITEM_DAMPING, report)
    walk = rp3beta_weights(matrix, neighbours=min(most, 200))
    if log.timed:
        return [
            Signal("co_occurrence", slim),
            Signal("co_occurrence", slim, 0.97),
            Signal("co_occurrence", slim, 0.8),
            Signal("random_walk", walk),
            Signal("random_walk", walk, 0.8),
            Signal("sequence", _followers(log), 0.5),
        ]
    # With nothing to learn from order, what pays is to weigh popular and rare items in more than one way.
    return [
        Signal("co_occurrence", slim),
        Signal("co_occurrence", _slim(matrix, np.ones(log.n_items), report)),
        Signal("random_walk", walk),
        Signal("random_walk", diags_array(counts**0.5) @ walk),
    ]


def _slim(matrix: csr_array, item_scales: Floats, report: Report) -> csr_array:
    """Scaling an item's column down is a heavier penalty on its weights."""
    scales = diags_array(item_scales)
    scaled = (damper(matrix, 0.5) @ matrix @ scales).tocsr()
    neighbours = min(200, usual_neighbours(matrix))
    weights = slim_weights(
        scaled, 0.01, 3 * usual_l2(matrix), neighbours=neighbours, tolerance=ROUGH_TOLERANCE, report=report
    )
    return scales @ weights @ diags_array(1 / item_scales)


def _followers(log: Interactions) -> csr_array:
    """How often the candidate came soon after the item, as a share of all that did."""
    counts = csr_array((log.n_items, log.n_items), dtype=np.float32)
    for ahead in range(1, STEPS_AHEAD + 1):
        earlier = np.flatnonzero((log.users[ahead:] == log.users[:-ahead]) & (log.items[ahead:] != log.items[:-ahead]))
        weights = STRENGTH[log.interest[earlier + ahead]] * STEP_DECAY ** (ahead - 1)
        counts += csr_array((weights, (log.items[earlier], log.items[earlier + ahead])), counts.shape)
    return diags_array(1 / (counts.sum(axis=1) + 10)) @ counts


def _merged(signals: list[Signal], most: int) -> Links:
    """Each item keeps the links that matter most to any of the models."""
    models = {id(signal.weights): csr_array(signal.weights, dtype=np.float32).sorted_indices() for signal in signals}
    importance = sum(model / max(float(model.sum()), 1e-9) for model in models.values())
    assert isinstance(importance, csr_array)
    sizes = np.diff(importance.indptr)
    owners = np.repeat(np.arange(len(sizes), dtype=np.int64), sizes)
    # A positive float's bits sort as it does, so one integer sort orders each item's links.
    order = np.argsort(owners << 32 | ~importance.data.astype(np.float32).view(np.uint32), kind="stable")
    kept = np.arange(len(order)) - importance.indptr[owners] < most
    owners, targets = owners[kept], importance.indices[order[kept]]
    columns = {key: model[owners, targets] if len(owners) else np.empty(0) for key, model in models.items()}
    return Links(
        starts=np.r_[0, np.minimum(sizes, most).cumsum()],
        targets=targets.astype(np.uint32),
        values=np.column_stack([columns[id(signal.weights)] for signal in signals]).astype(np.float32),
        decays=np.array([signal.decay for signal in signals], np.float32),
    )


def _typical_best(links: Links, log: Interactions) -> Floats:
    """For each signal, the total of the best new item for a typical user."""
    users, bests = np.flatnonzero(np.diff(log.starts)), []
    for user in users[:: max(1, len(users) // SAMPLE_USERS)].tolist():
        history = log.history(user)
        _, items, totals, _ = links.follow(history)
        bests.append(totals[~np.isin(items, history.items), len(OWN_COLUMNS) :].max(axis=0, initial=0))
    return np.array([np.median(best[best > 0]) if best.any() else 1 for best in np.transpose(bests)], np.float32)
