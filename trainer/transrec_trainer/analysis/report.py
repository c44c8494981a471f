"""Every analysis of one model, on a sample small enough to be taken in each run."""

import numpy as np

from transrec.core.analysis import Analysis
from transrec.core.interactions import Interactions
from transrec.core.interest import Interest
from transrec.core.trends import Trends
from transrec.serving.scorers.base import Scorer
from transrec_trainer.analysis.attention import by_rating, by_time
from transrec_trainer.analysis.relations import relations
from transrec_trainer.analysis.sample import observe
from transrec_trainer.analysis.slots import slots

SAMPLED_EVENTS = 3000


def analyse(scorer: Scorer, log: Interactions, trends: Trends, seed: int = 0) -> Analysis | None:
    """None for a scorer without attention. The result names no user."""
    liked = np.flatnonzero(log.interest != Interest.NONE)
    events = np.random.default_rng(seed).choice(liked, min(SAMPLED_EVENTS, len(liked)), replace=False)
    sample = observe(scorer, log, trends, events)
    if sample is None:
        return None
    return Analysis(
        by_rating=by_rating(sample), by_time=by_time(sample), relations=relations(sample, seed), slots=slots(sample)
    )
