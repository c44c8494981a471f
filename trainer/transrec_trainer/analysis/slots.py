"""What each memory slot stands for: the items and attributes on whose events it gets most attention."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array, hstack

from transrec.core.analysis import Slot, TypicalAttribute, TypicalItem
from transrec.core.arrays import Floats
from transrec_trainer.analysis.sample import Sample
from transrec_trainer.analysis.traits import traits

ITEMS_SHOWN = 8
ATTRIBUTES_SHOWN = 5
PRIOR_EVENTS = 5
"""Events of average attention added to each group when ranking, so that one event cannot make it typical."""


def slots(sample: Sample) -> list[Slot]:
    log, events = sample.log, np.arange(len(sample.log))
    item_holders = csr_array((np.ones(len(log)), (events, log.items)), (len(log), log.n_items))
    sides = {"item": traits(log.item_attributes, log.items), "user": traits(log.user_attributes, log.users)}
    labels = [(side, trait.name, value) for side, found in sides.items() for trait in found for value in trait.values]
    holders = hstack([csr_array((len(log), 0)), *(trait.holders for found in sides.values() for trait in found)])
    return [
        Slot(
            attention=weights.mean(),
            items=[
                TypicalItem(item_id=log.item_ids.ids[item], lift=lift)
                for item, lift in _typical(item_holders, weights, ITEMS_SHOWN)
            ],
            attributes=[
                TypicalAttribute(of=labels[label][0], name=labels[label][1], value=labels[label][2], lift=lift)
                for label, lift in _typical(holders, weights, ATTRIBUTES_SHOWN)
            ],
        )
        for weights in sample.attention.T
    ]


def _typical(holders: csr_array, weights: Floats, count: int) -> Iterator[tuple[int, float]]:
    """The groups of events whose weight is most surely above the mean, each with its mean over that mean."""
    sizes, excess = holders.sum(axis=0), holders.T @ (weights - weights.mean())
    for group in np.argsort(-excess / np.sqrt(sizes + PRIOR_EVENTS), kind="stable")[:count].tolist():
        if excess[group] > 0:
            yield group, 1 + excess[group] / sizes[group] / weights.mean()
