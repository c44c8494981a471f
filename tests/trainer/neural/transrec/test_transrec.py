import time
import weakref
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from tests.trainer.logs import chains, critics, log_of, shelves, two_devices
from transrec.core.errors import TrainingFailed
from transrec.core.history import GAP_STEPS, History
from transrec.core.ids import IdMap
from transrec.core.interest import DAY
from transrec.core.profile import Profile
from transrec.core.trends import Trends
from transrec.serving.model import Model
from transrec.synthetic import generate_shop
from transrec_trainer.algorithm import Training
from transrec_trainer.evaluation.holdout import hold_out
from transrec_trainer.evaluation.replay import rank
from transrec_trainer.neural.transrec import fitting as fitting_module
from transrec_trainer.neural.transrec import schedule
from transrec_trainer.neural.transrec.algorithm import TransRec
from transrec_trainer.neural.transrec.candidates import Sampler
from transrec_trainer.neural.transrec.examples import Examples
from transrec_trainer.neural.transrec.fitting import Fitting
from transrec_trainer.neural.transrec.item_table import FORGETTING, ItemTable
from transrec_trainer.neural.transrec.loss import plain_loss
from transrec_trainer.neural.transrec.plan import Plan
from transrec_trainer.neural.transrec.step import Acceleration
from transrec_trainer.neural.transrec.traits import traits_of
from transrec_trainer.neural.transrec.vocabulary import Vocabulary

CPU = torch.device("cpu")
SMALL = {"width": 16, "hidden": 16, "negatives": 32, "learning_rate": 0.02, "dropout": 0.1, "weight_decay": 0.1}


def quality(scorer, holdout):
    return rank(scorer, holdout, holdout.requests).mean()


def scores(scorer, history, **profile):
    query = scorer.encode(Profile(history, Trends.empty(scorer.n_items), **profile))
    return scorer.score(query, np.arange(scorer.n_items, dtype=np.int32))


@pytest.mark.parametrize(("timed", "sums"), [(True, 3), (False, 1), (False, 2)])
def test_served_scores_equal_those_of_torch(timed, sums):
    shop = generate_shop(users=40, items=60, events=1500).interactions()
    times = shop.times if timed else np.full(len(shop), np.nan)
    log = replace(shop, times=times, contexts=shop.users % 2, context_sets=[{}, {"device": "phone"}])
    fitting = Fitting(log, Plan.of(log, "cpu", epochs=3, sums=sums, **SMALL), "cpu", seed=0)
    scorer, network = fitting.run(1, np.inf, lambda done, loss: None), fitting.network.eval()

    examples = Examples(log, Vocabulary.of(log), CPU)
    user = int(np.flatnonzero(np.diff(log.starts)[1::2] > 10)[0]) * 2 + 1
    history = log.history(user)[:10]
    events = torch.arange(10) + int(log.starts[user])
    columns = (examples._items, examples._gaps, examples._interest, examples._ratings)
    inputs = [torch.cat([column[events], column[:1]]).long()[None] for column in columns]
    away, begins = torch.full((1, 11), int(examples.learned_gaps[6])), torch.zeros((1, 11), dtype=torch.int64)
    examples.shuffle()
    batch = examples.batch(torch.arange(1))._replace(
        **dict(zip(("items", "gaps", "interest", "ratings"), inputs, strict=True)),
        begins=begins,
        away=away,
        context=torch.ones((1, 11, 1), dtype=torch.int64),
    )
    q = torch.tensor(scorer.items)
    with torch.no_grad():
        # With order, a place has read itself and all before it. Without, it has read all but itself.
        p = network.encode(batch, q[batch.items])[0, 9 if timed else 10]
        r = ((p * q) @ network.keys.T).softmax(-1) @ network.memory
    expected = 0.5 * p @ p - 0.5 * (p + r - q).square().sum(-1)
    np.testing.assert_allclose(scores(scorer, history, away=6, context={"device": "phone"}), expected, atol=2e-4)


def test_it_follows_the_last_click_and_the_seed_decides_the_model():
    holdout = hold_out(chains())
    first, again, other = (TransRec(**SMALL, epochs=15, seed=seed).rehearse(holdout, Training()) for seed in (1, 1, 2))
    assert quality(first.scorer, holdout) > 0.6
    assert np.array_equal(first.finish().items, again.finish().items)
    assert not np.array_equal(first.scorer.items, other.scorer.items)


def test_without_times_the_order_of_a_history_changes_nothing():
    log = chains()
    scorer = TransRec(**SMALL, epochs=2).fit(log_of(log.users, log.items), Training())
    np.testing.assert_allclose(scores(scorer, History.of([1, 2, 3])), scores(scorer, History.of([3, 1, 2])), atol=1e-4)


def test_a_log_of_dates_answers_a_user_in_session_as_one_who_returns():
    scorer = TransRec(**SMALL, epochs=2).fit(chains(pause=2 * DAY), Training())
    answers = [scores(scorer, History.of([5, 9], at=0.0), away=away) for away in range(GAP_STEPS)]
    assert all(np.array_equal(answers[0], answer) for answer in answers)


@pytest.mark.parametrize(("matters", "least_gain"), [(True, 0.1), (False, -0.03)])
def test_context_helps_where_it_matters_and_costs_nothing_elsewhere(matters, least_gain):
    log = two_devices(matters)
    holdouts = hold_out(log), hold_out(replace(log, contexts=np.zeros_like(log.contexts)))
    knowing, blind = (quality(TransRec(**SMALL, epochs=15).rehearse(h, Training()).scorer, h) for h in holdouts)
    assert knowing - blind > least_gain


@pytest.mark.parametrize(("matter", "least_gain"), [(True, 0.025), (False, -0.02)])
def test_attributes_help_rare_items_where_they_matter_and_cost_nothing_elsewhere(matter, least_gain):
    log = shelves()
    if not matter:
        log = replace(log, item_attributes=np.random.default_rng(0).permutation(log.item_attributes).tolist())
    holdouts = hold_out(log), hold_out(replace(log, item_attributes=[{}] * log.n_items))
    knowing, blind = (quality(TransRec(epochs=40).rehearse(h, Training()).scorer, h) for h in holdouts)
    assert knowing - blind > least_gain


def test_a_rating_changes_what_is_expected_next():
    log = critics()
    holdouts = hold_out(log), hold_out(replace(log, ratings=np.full_like(log.ratings, np.nan)))
    knowing, blind = (quality(TransRec(**SMALL, epochs=20).rehearse(h, Training()).scorer, h) for h in holdouts)
    assert knowing - blind > 0.08


def test_a_warm_start_is_brief_with_known_items_and_learns_a_new_catalogue_as_well_as_from_scratch(monkeypatch):
    old, new, epochs = chains(), chains(users=100), []
    trends = Trends.empty(old.n_items).after(old.items, old.times, old.interest)
    parent = Model("transrec", TransRec().fit(old, Training()), None, old.item_ids, IdMap([]), trends, len(old))
    monkeypatch.setattr(
        fitting_module, "run_steps", lambda *given: (epochs.append(given[1]), schedule.run_steps(*given))
    )

    def rehearsed(first_item, start):
        times = np.r_[old.times, 31 * DAY + new.times]
        log = log_of(np.r_[old.users, new.users], np.r_[old.items, first_item + new.items], times=times)
        holdout = hold_out(log, newer_than=len(old))
        return quality(TransRec().rehearse(holdout, Training(parent=start)).scorer, holdout)

    assert rehearsed(old.n_items, parent) > rehearsed(old.n_items, None) - 0.05 > 0.5
    rehearsed(0, parent)
    assert epochs[2] < epochs[1] / 3


def test_a_warm_start_keeps_what_its_parent_knew_and_learns_new_items():
    log = chains(users=600)
    is_old = log.items >= 6
    old = log_of(log.users[is_old], log.items[is_old] - 6, times=log.times[is_old])
    scorer = TransRec(**SMALL, epochs=12).fit(old, Training())
    parent = Model("transrec", scorer, None, IdMap(log.item_ids.ids[6:]), IdMap([]), Trends.empty(old.n_items), 0)
    holdout, brief = hold_out(log), TransRec(**SMALL, epochs=2)
    assert brief.can_start_from(parent)
    assert not TransRec(width=8).can_start_from(parent)
    warm, cold = (brief.rehearse(holdout, Training(parent=start)).scorer for start in (parent, None))
    assert quality(warm, holdout) > quality(cold, holdout) + 0.2
    for_new_items = holdout.requests[holdout.log.items[holdout.requests] < 6]
    assert rank(warm, holdout, for_new_items).mean("hr") > 0.7


@pytest.mark.parametrize("compiling", [0, 150])
def test_a_deadline_shortens_the_schedule_and_still_ends_it(monkeypatch, compiling):
    """A step takes a second, and the first of each kind compiles."""

    class Slow:
        steps_an_epoch = 1000

        def __call__(self, rate, with_memory):
            steps.append((rate, with_memory))

        def mean_loss(self):
            return 1.0

    steps = []
    monkeypatch.setattr(time, "monotonic", lambda: float(len(steps) + compiling * len({kind for _, kind in steps})))
    schedule.run_steps(Slow(), 10, 1.0, 0.2, 600.0 + 2 * compiling, lambda done, loss: None)
    rates, with_memory = np.transpose(steps)
    assert 550 <= len(steps) <= 600
    assert rates.max() > 0.9
    assert rates[-1] < 0.01
    assert 0.15 < with_memory.mean() < 0.25


@pytest.mark.parametrize(
    ("given", "compiles"),
    [({}, False), ({"epochs": 1e6}, True), ({"epochs": 1e6, "minutes": 2}, False), ({"compile": True}, True)],
)
def test_a_gpu_compiles_only_where_the_run_is_long_enough_to_gain(given, compiles):
    assert Plan.of(chains(), "cuda", **given).compile == compiles


def test_a_compiled_step_is_whole_graphs_and_trains_as_the_plain_one(monkeypatch):
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="aot_eager", fullgraph=True))
    log, trained = shelves(), []
    for acceleration in (Acceleration(), Acceleration(compile=True)):
        fitting = Fitting(log, Plan.of(log, "cuda", **SMALL | {"dropout": 0}), "cpu", 0, traits=traits_of(log, 0))
        fitting.network.loss = plain_loss
        step = fitting.step(acceleration)
        for stance in ("default", "fail_on_recompile"):  # on a GPU the second step of a kind is being captured
            with torch.compiler.set_stance(stance):
                step(0.01, with_memory=True)
                step(0.01, with_memory=False)
        trained.append(fitting.scorer().items)
    np.testing.assert_allclose(*trained, atol=1e-4)


def test_a_step_is_freed_with_its_last_use():
    """On a GPU it holds the log and the graphs."""
    log = chains()
    step = Fitting(log, Plan.of(log, "cpu", **SMALL), "cpu", seed=0).step(Acceleration())
    step(0.01, with_memory=True)
    left = weakref.ref(step)
    del step
    assert left() is None


def test_lazy_updates_equal_dense_ones():
    torch.manual_seed(0)
    dense, moments, rate = torch.randn(30, 4), torch.zeros(30, 1), torch.tensor(0.01)
    table = ItemTable(dense.clone(), weight_decay=0.5)
    for step in range(1, 40):
        rows, gradients = torch.randint(30, (8,)), torch.randn(8, 4)
        table.update(rows, gradients, rate)
        summed = torch.zeros_like(dense).index_add(0, rows, gradients)
        moments = moments.lerp(summed.square().mean(1, keepdim=True), FORGETTING)
        dense = dense * (1 - rate * 0.5) - rate * summed / ((moments / (1 - (1 - FORGETTING) ** step)).sqrt() + 1e-9)
    torch.testing.assert_close(table.vectors(), dense, atol=1e-4, rtol=1e-4)


def test_corrected_candidates_count_each_known_item_once_on_average():
    torch.manual_seed(0)
    log = chains(users=2, items=200, length=3)
    counts = np.r_[np.zeros(5), 1000 // np.arange(1, 196)] + np.bincount(log.items, minlength=200)
    examples, sampler = Examples(log, Vocabulary.of(log), CPU), Sampler(counts, 60, True, CPU)
    examples.shuffle()
    candidates = sampler.candidates(examples.batch(torch.zeros(3000, dtype=torch.int64)))
    weights = np.bincount(candidates.items.flatten(), candidates.corrections.exp().flatten(), 200) / 3000
    np.testing.assert_allclose(weights, counts > 0, atol=0.2)


def test_a_log_of_single_events_says_what_is_needed():
    with pytest.raises(TrainingFailed, match="two or more events"):
        TransRec().fit(log_of(np.arange(50), np.arange(50) % 7), Training())


def test_a_log_with_barely_more_timed_events_than_untimed_is_learned_in_order():
    log = chains()
    holdout = hold_out(replace(log, times=np.where(log.users < 144, np.nan, log.times)))
    assert np.isnan(holdout.train.times).mean() > 0.5
    assert holdout.train.timed
    assert TransRec(**SMALL, epochs=1).rehearse(holdout, Training()).finish().encoder.decays.min() < 0.5


def test_strong_weight_decay_over_a_long_epoch_leaves_the_vectors_finite():
    log = chains(users=800, length=50)
    fitting = Fitting(log, Plan.of(log, "cpu", **SMALL | {"rows": 1, "weight_decay": 5}), "cpu", seed=0)
    step = fitting.step(Acceleration())
    for _ in range(step.steps_an_epoch):
        step(0.1, with_memory=False)
    assert np.isfinite(fitting.scorer().items).all()
