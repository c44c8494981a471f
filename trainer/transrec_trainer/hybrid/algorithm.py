"""TransRec blended with item-to-item models and trends, by weights that are fitted to held-out requests."""

from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np

from transrec.core.arrays import Floats
from transrec.core.interactions import Interactions
from transrec.serving.scorers.base import Scorer
from transrec.serving.scorers.blend import BOUGHT_FEATURES, FIRST_SIGNAL, GAINS, BlendScorer
from transrec.serving.scorers.sequence_translation import SequenceTranslationScorer
from transrec_trainer import ranks
from transrec_trainer.algorithm import Rehearsal, Training
from transrec_trainer.budget import minutes_of
from transrec_trainer.evaluation.holdout import HELD_SHARE, Holdout
from transrec_trainer.hybrid.contests import hold_contests
from transrec_trainer.hybrid.links import fit_links
from transrec_trainer.hybrid.weights import fit_weights
from transrec_trainer.neural.transrec.algorithm import TransRec

MOST_CONTESTS = 10_000
MOST_SCORES = 400_000_000
"""A contest scans the catalogue for rivals, so a large one gets fewer contests."""
LEAST_REPEATS = 30
"""With fewer held-out repeats than this, having bought an item counts neither for nor against it."""
MOST_LINKED_EVENTS = 10_000_000
LINKED_EVENTS_A_MINUTE, CONTESTS_A_MINUTE, SCORES_A_MINUTE = 600_000, 5000, 100_000_000
"""What a time budget affords on two cores, leaving TransRec most of it."""


class Hybrid(TransRec):
    """Its settings are those of its TransRec."""

    name: ClassVar[str] = "hybrid"

    def rehearse(self, holdout: Holdout, training: Training) -> Rehearsal:
        # TransRec comes second each time, as it can fit itself to whatever time is left.
        deadline, report = self.deadline(), training.progress.report
        links, parts = fit_links(self._sampled(holdout.train), partial(report, "item links, rehearsal"))
        transrec = self.rehearse_until(holdout, training, deadline)
        assert isinstance(transrec.scorer, SequenceTranslationScorer)

        report("blend weights", 0)
        start, trust = _start(parts, holdout.log, training)
        blend = BlendScorer(transrec.scorer, links, parts, start, _lengths(holdout))
        fitted = ranks.from_first(self._weights(blend, holdout) if ranks.is_first() else start)
        blend = replace(blend, weights=trust * fitted + (1 - trust) * start)

        def finish() -> Scorer:
            links, _ = fit_links(self._sampled(holdout.log), partial(report, "item links, all events"))
            final = transrec.finish()
            assert isinstance(final, SequenceTranslationScorer)
            return replace(blend, links=links, transrec=final)

        return Rehearsal(blend, finish)

    def _weights(self, blend: BlendScorer, holdout: Holdout) -> Floats:
        """First for the usual list, then, with those held, for what a list that lets seen items in needs besides."""
        affordable = min(CONTESTS_A_MINUTE, SCORES_A_MINUTE / blend.n_items) * minutes_of(self)
        most = min(MOST_CONTESTS, max(1000, MOST_SCORES // blend.n_items), affordable)
        contests = list(hold_contests(blend, holdout, max(200, int(most))))
        bought = np.zeros(blend.weights.shape[2], bool)
        bought[BOUGHT_FEATURES] = True
        weights = fit_weights([new for new, _ in contests if new], blend.weights, ~bought, rescale=True)
        with_seen = [contest for _, contest in contests if contest]
        if sum(contest.repeat for contest in with_seen) < LEAST_REPEATS:
            return weights
        return fit_weights(with_seen, weights, bought, rescale=False)

    def _sampled(self, log: Interactions) -> Interactions:
        """Some of the users, where all would take too long. The same users are drawn for both fits."""
        affordable = min(MOST_LINKED_EVENTS, LINKED_EVENTS_A_MINUTE * minutes_of(self))
        if len(log) <= affordable:
            return log
        places = np.random.default_rng(self.seed).permutation(log.n_users)[log.users]
        return log.part(places <= np.quantile(places, affordable / len(log)))


def _start(parts: list[str], log: Interactions, training: Training) -> tuple[Floats, float]:
    """The weights to start from, and how far to move from there to those that fit the held-out events.

    A parent's weights rest on a tenth of the log, and give way as fast as new events replace that. Without a parent,
    the start is what holds until a log says otherwise: TransRec, and some of the first signal.
    """
    parent = training.parent
    if parent and isinstance(parent.scorer, BlendScorer) and parent.scorer.signal_parts == parts:
        return np.array(parent.scorer.weights), min(1, float(np.mean(log.arrivals > parent.watermark)) / HELD_SHARE)
    weights = np.zeros((2, 2, FIRST_SIGNAL + len(GAINS) * len(parts) + 1), np.float32)
    weights[..., FIRST_SIGNAL : FIRST_SIGNAL + len(GAINS)], weights[..., -1] = 0.3, 0.6
    return weights, 1


def _lengths(holdout: Holdout) -> tuple[float, float]:
    log = holdout.log
    lengths = holdout.typical - log.starts[log.users[holdout.typical]]
    short, long = np.log(np.quantile(lengths, [0.05, 0.95])) if len(lengths) else (0, 0)
    return float(short), float(max(long, short + 0.5))
