from dataclasses import replace

import numpy as np

from transrec.core.ids import IdMap
from transrec.serving.model import Model
from transrec_trainer.algorithm import Training
from transrec_trainer.evaluation.holdout import hold_out
from transrec_trainer.evaluation.replay import rank
from transrec_trainer.realigned import Realigned
from transrec_trainer.registry import create


def test_a_model_ranks_the_same_after_users_have_moved_and_items_have_come(shop):
    log = shop.interactions()
    user_ids, item_ids = IdMap(["new", *log.user_ids.ids]), IdMap([*log.item_ids.ids, "new"])
    later = replace(log, user_ids=user_ids, users=log.users + 1, user_attributes=[{}, *log.user_attributes])
    later = replace(later, item_ids=item_ids, item_attributes=[*log.item_attributes, {"title": "New"}])
    then, now = hold_out(log), hold_out(later)
    scorer = create("bpr", {"epochs": 1}).fit(then.train, Training())
    model = Model("bpr", scorer, scorer, log.item_ids, log.user_ids, then.trends, 0)
    assert np.array_equal(
        rank(Realigned(model, now.log), now, now.testing).ranks, rank(scorer, then, then.testing).ranks
    )
