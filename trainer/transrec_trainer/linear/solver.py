"""The one solver behind SLIM and its extensions: a non-negative elastic net for each column.

For target i it minimises |Y[:, i] − Xw|² / 2 + l1·w + l2·w² / 2 over w ≥ 0, by coordinate descent on a
working set of features. Only that set's block of the Gram matrix X'X is ever formed. Its entries for the
commonest features come from a table of bounded size, and the rest are counted from the features' few users.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from transrec.core.arrays import Floats, Mask, Rows
from transrec_trainer.linear.kernels import (
    Chunk,
    Report,
    Sparse,
    build_rows,
    compiled,
    gram_rows,
    not_zero,
    product_row,
    silent,
    sparse,
    strongest,
)

TOLERANCE = 1e-7
CHOOSY_SWEEPS = 4
CHOOSINESS = np.float32(0.4)
"""In so many first sweeps, a feature enters only if it gains this share of what the best newcomer would."""
MAX_SWEEPS = 1000
WORKING_SET = 256
"""Without a cap on neighbours: how many features a column starts with, and the fewest that a round may add."""
BESTSELLERS = 0.04
MOST_NEIGHBOURS = 2500
"""That share of the targets, the commonest, may use more neighbours than the rest, up to so many."""
TABLE_CELLS = 2**25
TABLE_CELLS_PER_ENTRY = 8
"""The table of Gram rows takes 128 MB at most, or in a larger log 32 bytes for each entry of X."""
COMMON = 32
"""Where the table cannot hold every row, a feature with fewer users is quicker to count than to look up."""
ABSENT = -1


class Problem(NamedTuple):
    by_user: Sparse  # X
    by_feature: Sparse  # X'
    by_target: Sparse  # Y'
    banned: Sparse  # targets by features
    start: Sparse  # targets by features
    l1: Floats
    curvature: Floats  # the diagonal of X'X, plus l2
    table: Floats  # the rows of X'X for the commonest features
    table_row: Rows  # by feature, or ABSENT
    targets_are_features: bool


def solve(
    features: csr_array,
    targets: csr_array,
    banned: csr_array,
    l1: float | Floats,
    l2: float | Floats,
    *,
    neighbours: int | None = None,
    start: csr_array | None = None,
    tolerance: float = TOLERANCE,
    report: Report = silent,
) -> csr_array:
    """The float32 weights, features by targets, that best rebuild `targets` from `features`.

    Both have a row for each user and no negative value. `banned` and `start` are shaped as the result: the
    weights that must stay 0, and those to start from. A penalty is one number, or one for each feature.
    With `neighbours`, a target may use only that many features, those that would gain most if used alone;
    the few commonest targets may use more. Without, the result is the optimum.
    A column is done when a sweep's squared steps sum to under `tolerance`.
    """
    n_features, n_targets = banned.shape
    if start is not None and start.shape != banned.shape:  # compiled code checks no bounds
        raise ValueError(f"the start is {start.shape}, and the weights are {banned.shape}")
    by_user, by_feature = sparse(features), sparse(features.T)
    problem = Problem(
        by_user,
        by_feature,
        by_feature if targets is features else sparse(targets.T),
        sparse(banned.T),
        sparse(csr_array((n_targets, n_features)) if start is None else start.T),
        np.full(n_features, l1, np.float32),
        (features.power(2).sum(axis=0) + l2).astype(np.float32),
        *_gram_table(by_user, by_feature),
        targets is features,
    )
    sizes, exact = _working_set_sizes(problem.by_target, neighbours or WORKING_SET).clip(1, n_features), not neighbours
    columns = build_rows(
        lambda first, stop: _solve_columns(problem, first, stop, sizes, exact, tolerance),
        (n_targets, n_features),
        report,
    )
    return columns.T.tocsr()


def _working_set_sizes(by_target: Sparse, usual: int) -> Rows:
    """A bestseller goes with thousands of rare items, and is often the answer. The work goes as size², or 1 / rank."""
    ranks = 1 + np.argsort(np.argsort(-np.diff(by_target.starts).astype(np.int64), kind="stable"))
    return (usual * np.sqrt(BESTSELLERS * len(ranks) / ranks)).clip(usual, max(usual, MOST_NEIGHBOURS)).astype(np.int64)


def _gram_table(by_user: Sparse, by_feature: Sparse) -> tuple[Floats, Rows]:
    users = np.diff(by_feature.starts).astype(np.int64)
    room = max(TABLE_CELLS, TABLE_CELLS_PER_ENTRY * len(by_user.values)) // len(users)
    worth = len(users) if len(users) <= room else np.count_nonzero(users >= COMMON)
    common = np.argsort(-users, kind="stable")[: min(room, worth)]
    table_row = np.full(len(users), ABSENT, np.int32)
    table_row[common] = np.arange(len(common))
    return gram_rows(by_feature, by_user, common), table_row


@compiled
def _solve_columns(problem: Problem, first: int, stop: int, sizes: Rows, exact: bool, tolerance: float) -> Chunk:
    n_features, banned, start = len(problem.l1), problem.banned, problem.start
    pull = np.zeros(n_features, np.float32)  # X'y: only where it passes l1 can a weight be positive
    weights = np.zeros(n_features, np.float32)
    reached = np.empty(n_features + 1, np.uint32)
    last_link = np.full(len(problem.by_user.starts) - 1, ABSENT, np.int32)
    room = (stop - first) * n_features if exact else sizes[first:stop].sum()
    lengths, indices, values = np.zeros(stop - first, np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
    filled = 0
    for target in range(first, stop):
        if problem.targets_are_features and problem.table_row[target] != ABSENT:
            for feature, value in enumerate(problem.table[problem.table_row[target]]):
                pull[feature] = value
            candidates = not_zero(pull, reached)
        else:
            candidates = product_row(problem.by_target, target, problem.by_user, pull, reached)
        for entry in range(banned.starts[target], banned.starts[target + 1]):
            pull[banned.indices[entry]] = 0
        chosen = _most_promising(problem, candidates, pull, sizes[target])
        for entry in range(start.starts[target], start.starts[target + 1]):
            weights[start.indices[entry]] = start.values[entry]
        found = _gather(weights, chosen)
        for entry in range(start.starts[target], start.starts[target + 1]):
            weights[start.indices[entry]] = 0
        for _ in range(MAX_SWEEPS):
            _descend(problem, chosen, pull, found, last_link, tolerance)
            if not exact:
                break
            chosen, found, promised = _widen(problem, candidates, chosen, pull, found)
            if promised <= tolerance:
                break
        for place in range(len(chosen)):
            if found[place] > 0:
                indices[filled], values[filled] = chosen[place], found[place]
                filled += 1
                lengths[target - first] += 1
        for feature in candidates:
            pull[feature] = 0
    return lengths, indices[:filled].copy(), values[:filled].copy()


@compiled
def _gather(values: Floats, indices: Rows) -> Floats:
    gathered = np.empty(len(indices), np.float32)
    for place in range(len(indices)):
        gathered[place] = values[indices[place]]
    return gathered


@compiled
def _most_promising(problem: Problem, candidates: Rows, pull: Floats, count: int) -> Rows:
    """The candidates that would lower the objective most if moved alone: a cosine, shrunk by the penalties."""
    l1, curvature = problem.l1, problem.curvature
    gains = np.empty(len(candidates), np.float32)
    for place, feature in enumerate(candidates):
        excess = max(pull[feature] - l1[feature], np.float32(0))
        gains[place] = excess * excess / curvature[feature]
    return strongest(candidates, gains, count)


@compiled
def _gram_block(problem: Problem, chosen: Rows, last_link: Rows) -> tuple[Floats, Mask]:
    """X'X among the chosen features with the curvature on its diagonal, and which of its rows are filled.

    Where the table has every row, each waits for `_look_up`, as most will never be needed.
    """
    starts, users, values = problem.by_feature
    size = len(chosen)
    block = np.empty((size, size), np.float32)
    places, n_rare, room = np.empty(size, np.uint32), 0, np.int64(0)
    for place, feature in enumerate(chosen):
        if problem.table_row[feature] == ABSENT:
            places[n_rare], block[place] = place, 0
            n_rare += 1
            room += np.int64(starts[feature + 1] - starts[feature])
    if n_rare == 0:
        return block, np.zeros(size, np.bool_)
    rare: Rows = places[:n_rare]
    # Each user gets a chain of the rare features met so far, which the next one is paired with.
    link_place, link_value = np.empty(room, np.uint32), np.empty(room, np.float32)
    link_before, n_links = np.empty(room, np.int32), 0
    for place in rare:
        row = block[place]
        for entry in range(starts[chosen[place]], starts[chosen[place] + 1]):
            link, value = last_link[users[entry]], values[entry]
            link_place[n_links], link_value[n_links], link_before[n_links] = place, value, link
            last_link[users[entry]] = n_links
            n_links += 1
            while link != ABSENT:
                at = np.uint32(link)
                row[link_place[at]] += value * link_value[at]
                link = link_before[at]
    for order, place in enumerate(rare):
        for entry in range(starts[chosen[place]], starts[chosen[place] + 1]):
            last_link[users[entry]] = ABSENT
        for earlier in rare[:order]:
            block[earlier, place] = block[place, earlier]
        block[place, place] = problem.curvature[chosen[place]]
    for place, feature in enumerate(chosen):
        if problem.table_row[feature] != ABSENT:
            _look_up(problem, chosen, block, place)
            for other in rare:
                block[other, place] = block[place, other]
    return block, np.ones(size, np.bool_)


@compiled
def _look_up(problem: Problem, chosen: Rows, block: Floats, place: int) -> None:
    row, known = block[place], problem.table[problem.table_row[chosen[place]]]
    for other in range(len(row)):
        row[other] = known[chosen[other]]
    row[place] = problem.curvature[chosen[place]]


@compiled
def _descend(problem: Problem, chosen: Rows, pull: Floats, found: Floats, last_link: Rows, tolerance: float) -> None:
    """Move the chosen features' weights, in `found`, to their optimum.

    The first sweeps look up only the features that gain most, which spares many others a rise and a fall.
    """
    size = len(chosen)
    block, filled = _gram_block(problem, chosen, last_link)
    slope, reach = np.empty(size, np.float32), np.empty(size, np.float32)
    for place, feature in enumerate(chosen):
        slope[place], reach[place] = pull[feature] - problem.l1[feature], 1 / problem.curvature[feature]
    for place in range(size):
        weight = found[place]
        if weight > 0:
            if not filled[place]:
                _look_up(problem, chosen, block, place)
                filled[place] = True
            for other in range(size):
                slope[other] -= weight * block[place, other]
    for sweep in range(MAX_SWEEPS):
        moved, bar = 0.0, np.float32(0)
        if sweep < CHOOSY_SWEEPS:
            for place in range(size):
                if not filled[place] and slope[place] > 0:
                    bar = max(bar, CHOOSINESS * slope[place] * slope[place] * reach[place])
        for place in range(size):
            step = max(slope[place] * reach[place], -found[place])
            if step == 0:
                continue
            if not filled[place]:
                if step * slope[place] < bar:
                    continue
                _look_up(problem, chosen, block, place)
                filled[place] = True
            found[place] += step
            moved += step * step
            for other in range(size):
                slope[other] -= step * block[place, other]
        if moved < tolerance and bar == 0:
            return


@compiled
def _widen(problem: Problem, candidates: Rows, chosen: Rows, pull: Floats, found: Floats) -> tuple[Rows, Floats, float]:
    """Swap the unused features for those outside the set whose weight should rise.

    Returns the new set, its weights, and the sum of the squared steps that the newcomers would take.
    """
    unmet, used = _gram_product(problem, chosen, found), 0
    for feature in candidates:
        unmet[feature] = pull[feature] - unmet[feature]
    for place, feature in enumerate(chosen):
        unmet[feature] = 0
        used += found[place] > 0
    added = _most_promising(problem, candidates, unmet, max(WORKING_SET, used))
    widened, weights = np.empty(used + len(added), np.uint32), np.zeros(used + len(added), np.float32)
    size, promised = 0, 0.0
    for place, feature in enumerate(chosen):
        if found[place] > 0:
            widened[size], weights[size] = feature, found[place]
            size += 1
    for place, feature in enumerate(added):
        widened[used + place] = feature
        promised += ((unmet[feature] - problem.l1[feature]) / problem.curvature[feature]) ** 2
    return widened, weights, promised


@compiled
def _gram_product(problem: Problem, chosen: Rows, found: Floats) -> Floats:
    """X'Xw for every feature."""
    product, by_user = np.zeros(len(problem.l1), np.float32), np.zeros(len(problem.by_user.starts) - 1, np.float32)
    starts, users, values = problem.by_feature
    for place, feature in enumerate(chosen):
        weight = found[place]
        if weight == 0:
            continue
        if problem.table_row[feature] == ABSENT:
            for entry in range(starts[feature], starts[feature + 1]):
                by_user[users[entry]] += weight * values[entry]
        else:
            known = problem.table[problem.table_row[feature]]
            for other in range(len(product)):
                product[other] += weight * known[other]
    starts, features, values = problem.by_user
    for user in range(len(by_user)):
        if by_user[user] != 0:
            for entry in range(starts[user], starts[user + 1]):
                product[features[entry]] += by_user[user] * values[entry]
    return product
