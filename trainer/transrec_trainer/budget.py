"""Sharing out a run's time. A `minutes` setting is the budget of the whole run, of which the fit is a part."""

import numpy as np

from transrec_trainer.algorithm import Algorithm

LEAST_SHARE = 0.1
"""Of a budget, the least that is kept for after the fit, and the least that the fit gets."""
SECONDS_AROUND, SECONDS_AN_ITEM = 7, 1e-4
"""What starting up, checking, indexing and exporting take on one core."""
SCORES_TO_MEASURE = 10_000_000
"""Each request scores the whole catalogue, so a large one is measured on fewer requests."""
REQUESTS_A_MINUTE, SCORES_A_MINUTE = 500, 8_000_000


def minutes_of(algorithm: Algorithm) -> float:
    return getattr(algorithm, "minutes", None) or np.inf


def left_for_fit(algorithm: Algorithm, seconds_spent: float, n_items: int) -> Algorithm:
    minutes = minutes_of(algorithm)
    if minutes == np.inf:
        return algorithm
    kept = max(LEAST_SHARE * minutes, (SECONDS_AROUND + SECONDS_AN_ITEM * n_items) / 60)
    return algorithm.model_copy(update={"minutes": max(minutes - kept - seconds_spent / 60, LEAST_SHARE * minutes)})


def requests_to_measure(algorithm: Algorithm, n_items: int) -> int:
    minutes = minutes_of(algorithm)
    usual = np.clip(min(SCORES_TO_MEASURE / n_items, REQUESTS_A_MINUTE * minutes), 200, 1500)
    return int(np.clip(SCORES_A_MINUTE * minutes / n_items, 60, usual))
