"""Why a candidate is always scored with its own r. The log is pure noise, so an honest figure is chance."""

import numpy as np

from benchmarks.published import leaked_ranks
from transrec.core.ids import IdMap
from transrec.core.interactions import Interactions
from transrec_trainer.algorithm import Training
from transrec_trainer.evaluation.protocols import make_trial
from transrec_trainer.registry import create


def test_the_held_out_items_relation_finds_it_even_in_noise():
    owned = np.random.default_rng(0).random((200, 150)) < 0.2
    ids = [IdMap([str(row) for row in range(count)]) for count in owned.shape]
    trial = make_trial(Interactions.of(*ids, *owned.nonzero()), "paper")
    settings = {
        "dim": 32,
        "slots": 20,
        "negatives": 1,
        "margin": 0.5,
        "learning_rate": 0.02,
        "epochs": 60,
        "patience": 0,
    }
    scorer = create("transrec-paper", settings).fit(trial.holdout.train, Training())
    honest, leaked = trial.rank(scorer).mean("hr"), np.mean(leaked_ranks(scorer, trial) <= 10)
    print(f"HR@10 with each candidate's own r: {honest:.1%}; with the held-out item's: {leaked:.1%}")
    assert honest < 0.17
    assert leaked > 0.9
