"""The paper's Table 4: do events with the nearest relation vectors have like users and like items?"""

from itertools import product

import numpy as np

from transrec.core.analysis import AttributeMatch, Relations
from transrec.core.arrays import Mask, Rows
from transrec_trainer.analysis.sample import Sample
from transrec_trainer.analysis.traits import Trait, traits

RANDOM_PARTNERS = 25


def relations(sample: Sample, seed: int = 0, same_item: bool = False) -> Relations:
    """Pair each event with the one whose relation vector is nearest by cosine, and with random ones for chance.

    A partner has another user and, unless `same_item` allows it as the paper does, another item: two events of
    one item share all its attributes, which says nothing of the memory.
    """
    log = sample.log
    barred = log.users[:, None] == log.users
    if not same_item:
        barred |= log.items[:, None] == log.items
    directions = sample.relations / np.linalg.norm(sample.relations, axis=1, keepdims=True).clip(1e-300)
    cosines = directions @ directions.T
    cosines[barred] = -np.inf
    events = np.flatnonzero(~barred.all(1))
    nearest = events, cosines.argmax(1)[events]
    anyone, anyone_else = np.random.default_rng(seed).integers(len(log), size=(2, RANDOM_PARTNERS * len(log)))
    allowed = ~barred[anyone, anyone_else]
    if not allowed.any():
        return Relations(events=len(events), matches=[])

    at_random = anyone[allowed], anyone_else[allowed]
    of_users = _sharing(traits(log.user_attributes, log.users), nearest, at_random)
    of_items = _sharing(traits(log.item_attributes, log.items), nearest, at_random)
    names = [*product(of_users, [None]), *product([None], of_items), *product(of_users, of_items)]
    matches = []
    for user, item in names:
        shared = [sharing[name] for sharing, name in ((of_users, user), (of_items, item)) if name is not None]
        match, chance = (np.all(masks, 0).mean() for masks in zip(*shared, strict=True))
        matches.append(AttributeMatch(user_attribute=user, item_attribute=item, match=match, chance=chance))
    return Relations(events=len(events), matches=matches)


def _sharing(found: list[Trait], *pairings: tuple[Rows, Rows]) -> dict[str, list[Mask]]:
    return {trait.name: [trait.shared(*pairing) for pairing in pairings] for trait in found}
