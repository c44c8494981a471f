"""Item attributes as short vectors, through which a rare item learns from those like it."""

import numpy as np

from transrec.core.arrays import Floats
from transrec.core.features import feature_matrix
from transrec.core.interactions import Interactions
from transrec_trainer.linear.svd import item_factors

TRAITS = 64
TYPICAL_LENGTH = 2.0
"""It sets how fast items learn from each other, against from their own events."""
MOST_DESCRIBED = 100_000
"""The items with the most events. A million would take a minute and gigabytes."""


def traits_of(log: Interactions, seed: int) -> Floats | None:
    """Items by traits: the leading directions of their terms. None where no two items with events share a term."""
    counts = np.bincount(log.items)
    rows = np.argsort(-counts, kind="stable")[: min(MOST_DESCRIBED, np.count_nonzero(counts))]
    terms = feature_matrix([log.item_attributes[row] for row in rows.tolist()])
    if not terms.nnz:
        return None
    found = item_factors(terms.T.tocsr(), TRAITS, seed)
    traits = np.zeros((log.n_items, TRAITS), np.float32)
    traits[rows] = (found - found.mean(axis=0)) * (TYPICAL_LENGTH * len(rows) ** 0.5 / np.linalg.norm(found))
    return traits
