import numpy as np

from transrec.core.ids import IdMap
from transrec.core.interactions import Interactions
from transrec.core.trends import Trends
from transrec.serving.model import Model
from transrec_trainer.algorithm import Training
from transrec_trainer.evaluation.holdout import hold_out
from transrec_trainer.evaluation.replay import rank
from transrec_trainer.realigned import Realigned
from transrec_trainer.registry import create


def test_a_model_ranks_the_same_in_another_logs_rows(shop):
    log = shop.interactions()
    item_ids = IdMap(["newer than the model", *reversed(log.item_ids.ids)])
    moved = Interactions.of(
        log.user_ids, item_ids, log.users, log.n_items - log.items, times=log.times, interest=log.interest
    )
    holdout, moved_holdout = hold_out(log), hold_out(moved)
    for name in ("rp3beta", "popular"):
        scorer = create(name).fit(holdout.train, Training())
        model = Model(name, scorer, scorer, log.item_ids, IdMap([]), Trends.empty(log.n_items), 0)
        theirs = rank(Realigned(model, moved), moved_holdout, moved_holdout.testing)
        assert np.array_equal(theirs.ranks, rank(scorer, holdout, holdout.testing).ranks)
