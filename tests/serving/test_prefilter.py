import faiss
import numpy as np
import pytest

from transrec.core.history import GAP_STEPS
from transrec.serving import indexing
from transrec.serving.index import TOP, Trial
from transrec.serving.indexing import build_index
from transrec.serving.model_files import ModelFiles
from transrec.serving.prefilter import Prefilter
from transrec.serving.scorers.blend import BlendScorer
from transrec.serving.selection import NO_ROWS, Scope, best


@pytest.mark.parametrize("algorithm", ["transrec", "hybrid"])
def test_lists_hold_99_percent_of_the_exact_top_10(site, monkeypatch):
    assert ModelFiles(site.store.settings).load(site.store.models.live().folder).index
    searches, nearest = [], Prefilter.nearest
    monkeypatch.setattr(Prefilter, "nearest", lambda *arguments: searches.append(1) or nearest(*arguments))
    monkeypatch.setattr(Prefilter, "pays", lambda *_: True)  # in so small a shop it may not
    users = [f"u{user}" for user in range(150)]
    listed = [site.list(user) for user in users]
    assert len(searches) >= 120
    monkeypatch.setattr(Prefilter, "pays", lambda *_: False)
    exact = [site.list(user, exclude="the cache") for user in users]
    assert np.mean([len(set(a) & set(b)) for a, b in zip(listed, exact, strict=True)]) >= 9.9


def test_a_trial_has_requests_after_pauses_of_every_length(home, store, monkeypatch):
    model, steps, encode = ModelFiles(store.settings).load(store.models.live().folder), set(), BlendScorer.encode
    monkeypatch.setattr(BlendScorer, "encode", lambda self, profile: steps.add(profile.away) or encode(self, profile))
    Trial.of(model.scorer, store.events.interactions(), model.trends)
    assert steps == set(range(GAP_STEPS))


def nearest_rows(vectors, probe):
    return np.square(vectors - probe).sum(axis=1).argsort()


def trial_of(vectors, probes, best_of, step=1):
    rows = step * np.arange(len(vectors))
    tops = rows[np.array([best_of(vectors, probe)[:TOP] for probe in probes])]
    return Trial(rows, vectors, -probes, probes, [NO_ROWS] * len(probes), tops, np.full(tops.shape, np.inf))


@pytest.mark.parametrize(("size", "recipe"), [(900, "Flat"), (2500, "PQ"), (5000, "IVF")])
@pytest.mark.parametrize("step", [1, 3], ids=["all trained", "every third trained"])
def test_the_index_goes_by_size_and_searches_within_a_scope(size, recipe, step, monkeypatch):
    monkeypatch.setattr(indexing, "SCANNED_UP_TO", 4000)
    monkeypatch.setattr(indexing, "_A_FLOAT", 100)  # as dear as it is at a real size
    random = np.random.default_rng(0)
    vectors, probes = random.normal(size=(size, 8)).astype("f4"), random.normal(size=(50, 8)).astype("f4")
    index = build_index(trial_of(vectors, probes, nearest_rows, step))
    assert recipe in index.recipe
    assert index.recall >= (0.985 if recipe == "IVF" else 0.99)
    scope, kept = Scope(random.random(step * size) < 0.8), []
    for probe in probes:
        order = scope.admit(step * nearest_rows(vectors, probe), NO_ROWS)
        banned = order[: 3 if len(kept) % 2 else size // 300]
        found = scope.admit(Prefilter(index).nearest(probe, scope, banned, 2 * index.depth), banned)
        kept.append(np.isin(order[len(banned) :][:TOP], found).mean())
    assert np.mean(kept) >= 0.98


def test_an_inverted_file_brings_fewer_items_where_suggestions_need_the_depth(monkeypatch):
    monkeypatch.setattr(indexing, "SCANNED_UP_TO", 4000)
    monkeypatch.setattr(indexing, "_A_FLOAT", 100)
    random = np.random.default_rng(0)
    vectors, probes = random.normal(size=(5000, 8)).astype("f4"), random.normal(size=(50, 8)).astype("f4")
    trial = trial_of(vectors, probes, lambda *pair: np.roll(nearest_rows(*pair), 2))
    trial.suggested_at[:, :2] = 300  # the two farthest
    index, whole, narrow = build_index(trial), Scope(np.ones(5000, bool)), Scope(np.arange(5000) % 4 == 0)
    assert index.nearest < index.depth == 300
    found = [Prefilter(index).nearest(probe, whole, NO_ROWS, 300, suggested=True) for probe in probes]
    assert {len(rows) for rows in found} == {index.nearest}
    assert np.mean([np.isin(top[2:], rows) for top, rows in zip(trial.best, found, strict=True)]) >= 0.98
    assert len(Prefilter(index).nearest(probes[0], narrow, NO_ROWS, 300, suggested=True)) == 300


def test_a_search_skips_the_bulk_of_items_that_never_rank(monkeypatch):
    monkeypatch.setattr(indexing, "SCANNED_UP_TO", 4000)
    monkeypatch.setattr(indexing, "_A_FLOAT", 100)
    random = np.random.default_rng(0)
    lengths = np.where(random.random((20_000, 1)) < 0.1, 1, 0.3)
    vectors, probes = (
        (lengths * random.normal(size=(20_000, 16))).astype("f4"),
        random.normal(0, 30, (50, 16)).astype("f4"),
    )
    index = faiss.deserialize_index(build_index(trial_of(vectors, probes, nearest_rows)).data)
    cells = faiss.extract_index_ivf(index)
    probed = cells.quantizer.search(index.chain.at(0).apply(probes), cells.nprobe)[1]
    sizes = np.array([cells.invlists.list_size(cell) for cell in range(cells.nlist)])
    assert sizes[probed].sum(axis=1).mean() < 0.2 * len(vectors)


def test_no_index_is_kept_where_nearness_misses_the_best():
    random = np.random.default_rng(0)
    vectors, probes = random.normal(size=(1500, 8)).astype("f4"), random.normal(size=(20, 8)).astype("f4")
    assert build_index(trial_of(vectors, probes, lambda *pair: nearest_rows(*pair)[::-1])) is None


@pytest.mark.parametrize("size", [0, 7, 9000, 90_000])
def test_the_best_are_in_order_of_score_then_row(size):
    random = np.random.default_rng(0)
    rows, scores = random.permutation(size).astype(np.int32), random.integers(50, size=size).astype("f4")
    assert best(rows, scores, 300)[0].tolist() == rows[np.lexsort((rows, -scores))][:300].tolist()
