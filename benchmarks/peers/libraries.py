"""irspack's and implicit's methods over a small grid: one JSON line for each fit. Runs in the peers' interpreter.

Only the fit is timed. The grids use transrec's names for the settings, so that a line can be repeated with ours.
"""

import argparse
import json
import time
from itertools import product
from pathlib import Path

import irspack
import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from implicit.cpu.bpr import BayesianPersonalizedRanking
from implicit.nearest_neighbours import BM25Recommender, CosineRecommender
from scipy.sparse import csr_matrix, issparse

from benchmarks.splits import LIST_LENGTH, Split

MAX_EASE_ITEMS = 20_000
BATCH = 512


def irspack_scores(recommender):
    return recommender.learn().get_score


def implicit_scores(model, matrix):
    model.fit(matrix, show_progress=False)
    if hasattr(model, "similarity"):
        return lambda users: matrix[users] @ model.similarity
    return lambda users: model.user_factors[users] @ model.item_factors.T


def irspack_slim(matrix, l1, l2):
    return irspack_scores(irspack.SLIMRecommender(matrix, (l1 + l2) / matrix.shape[0], l1 / (l1 + l2)))


def irspack_ease(matrix, l2):
    return irspack_scores(irspack.DenseSLIMRecommender(matrix, l2))


def irspack_rp3beta(matrix, beta, neighbours):
    return irspack_scores(irspack.RP3betaRecommender(matrix, beta=beta, top_k=neighbours))


def irspack_knn(matrix, shrink, neighbours):
    return irspack_scores(irspack.CosineKNNRecommender(matrix, shrink, normalize=True, top_k=neighbours))


def implicit_cosine(matrix, neighbours):
    return implicit_scores(CosineRecommender(neighbours), matrix)


def implicit_bm25(matrix, neighbours):
    return implicit_scores(BM25Recommender(neighbours), matrix)


def implicit_als(matrix, regularization, alpha):
    return implicit_scores(AlternatingLeastSquares(64, regularization, alpha, random_state=0), matrix)


def implicit_bpr(matrix, learning_rate):
    return implicit_scores(BayesianPersonalizedRanking(100, learning_rate, random_state=0), matrix)


PEERS = [
    ("slim", "irspack SLIM", irspack_slim, {"l1": [1], "l2": [30, 150, 750]}),
    ("ease", "irspack EASE", irspack_ease, {"l2": [30, 150, 750]}),
    ("rp3beta", "irspack RP3beta", irspack_rp3beta, {"beta": [0.05, 0.3, 0.6], "neighbours": [100, 500]}),
    ("itemknn", "irspack cosine KNN", irspack_knn, {"shrink": [0, 30], "neighbours": [20, 200]}),
    ("itemknn", "implicit cosine KNN", implicit_cosine, {"neighbours": [20, 200]}),
    ("bm25", "implicit BM25 KNN", implicit_bm25, {"neighbours": [20, 200]}),
    ("ials", "implicit ALS", implicit_als, {"regularization": [1, 30], "alpha": [2, 20]}),
    ("bpr", "implicit BPR", implicit_bpr, {"learning_rate": [0.01, 0.05]}),
]


def lists_of(scores_of, matrix, users):
    """Each user's best unseen items."""
    for batch in np.split(users, range(BATCH, len(users), BATCH)):
        scores = scores_of(batch)
        losses = -(scores.toarray() if issparse(scores) else np.asarray(scores))
        losses[matrix[batch].nonzero()] = np.inf
        best = losses.argpartition(LIST_LENGTH)[:, :LIST_LENGTH]
        yield from np.take_along_axis(best, np.take_along_axis(losses, best, axis=1).argsort(), axis=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", type=Path)
    parser.add_argument("methods", nargs="*", help="all by default")
    arguments = parser.parse_args()

    split = Split(arguments.split)
    (users, user_ids), (items, item_ids) = (
        split.train[name].to_pandas().factorize() for name in ("user_id", "item_id")
    )
    matrix = csr_matrix((np.ones(len(users)), (users, items))).sign()
    asking, item_ids = user_ids.get_indexer(list(split.wanted)), item_ids.to_numpy()
    for method, peer, fit, grid in PEERS:
        if method not in (arguments.methods or [method]) or (method == "ease" and len(item_ids) > MAX_EASE_ITEMS):
            continue
        for values in product(*grid.values()):
            settings = dict(zip(grid, values, strict=True))
            started, cpu_started = time.perf_counter(), time.process_time()
            scores_of = fit(matrix, **settings)
            times = {"seconds": time.perf_counter() - started, "cpu_seconds": time.process_time() - cpu_started}
            lists = (item_ids[best].tolist() for best in lists_of(scores_of, matrix, asking))
            figures = split.score(dict(zip(split.wanted, lists, strict=True)))
            print(json.dumps({"method": method, "peer": peer, "settings": settings} | times | figures), flush=True)


if __name__ == "__main__":
    main()
