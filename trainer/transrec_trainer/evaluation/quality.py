"""The figures of a ranking, and the difference between two."""

import numpy as np

from transrec.core.arrays import Floats
from transrec.core.metrics import Interval, Quality, bootstrap, gains, head_items, totals_by_user
from transrec_trainer.evaluation.holdout import Holdout
from transrec_trainer.evaluation.replay import Ranking


def quality(ranking: Ranking, holdout: Holdout) -> Quality:
    """A ranking of no requests scores 0 throughout."""
    log = holdout.log
    hits = gains(ranking.ranks, ranking.k)["hr"]
    found, wanted = totals_by_user(hits, log.users[ranking.events])
    in_head = head_items(np.bincount(holdout.train.items, minlength=log.n_items))[log.items[ranking.events]]
    return Quality(
        hr=ranking.mean("hr"),
        ndcg=ranking.mean("ndcg"),
        arhr=ranking.mean("arhr"),
        recall=_mean(found / wanted) or 0.0,
        coverage=len(np.unique(ranking.lists)) / log.n_items,
        head_hr=_mean(hits[in_head]),
        tail_hr=_mean(hits[~in_head]),
        requests=len(hits),
    )


def interval(ranking: Ranking, holdout: Holdout, metric: str = "ndcg") -> Interval:
    return bootstrap(gains(ranking.ranks, ranking.k)[metric], holdout.log.users[ranking.events], holdout.seed)


def difference(first: Ranking, second: Ranking, holdout: Holdout, metric: str = "ndcg") -> Interval:
    """How far the first is ahead of the second, paired on the requests that both ranked."""
    events, in_first, in_second = np.intersect1d(first.events, second.events, return_indices=True)
    ahead = gains(first.ranks[in_first], first.k)[metric] - gains(second.ranks[in_second], second.k)[metric]
    return bootstrap(ahead, holdout.log.users[events], holdout.seed)


def _mean(values: Floats) -> float | None:
    return float(values.mean()) if len(values) else None
