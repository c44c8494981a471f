"""New items and new users: hide the events of a random tenth of each, train, and rank by attributes alone.

    python -m benchmarks.cold_start SPLIT    # with items.parquet and users.parquet

Items: each other user ranks the hidden items, and hopes for those that they went on to have.
Users: each hidden user gets a list, and hopes for the items of their hidden history.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.embedded import parser_for, trained
from benchmarks.splits import GAINS
from transrec.core.features import feature_matrix
from transrec.serving.requests import ListOptions

NEAREST_USERS = 100
USERS_ASKED = 2_000


def items_by_user(events: pa.Table) -> dict[str, set[str]]:
    grouped = defaultdict(set)
    for user, item in zip(events["user_id"].to_pylist(), events["item_id"].to_pylist(), strict=True):
        grouped[user].add(item)
    return dict(grouped)


def features_by_id(path: Path, key: str) -> dict[str, np.ndarray]:
    rows = pq.read_table(path).to_pylist()
    described = [{name: value for name, value in row.items() if name != key and value is not None} for row in rows]
    return dict(zip((row[key] for row in rows), feature_matrix(described).toarray(), strict=True))


def ndcg(wanted: Mapping[str, set[str]], list_of: Callable[[str], Sequence[str]]) -> float:
    gains = (np.isin(list_of(user), list(items)) @ GAINS / sum(GAINS[: len(items)]) for user, items in wanted.items())
    return 100 * float(np.mean(list(gains)))


def draw(arguments: argparse.Namespace, seed: int) -> Iterator[tuple[str, float]]:
    events, random = pq.read_table(arguments.split / "train.parquet"), np.random.default_rng(seed)
    item_features = features_by_id(arguments.split / "items.parquet", "item_id")
    user_features = features_by_id(arguments.split / "users.parquet", "user_id")
    items, users = (random.permutation(events[name].unique().to_pylist()).tolist() for name in ("item_id", "user_id"))
    new_items, new_users = tuple(items[: len(items) // 10]), users[: len(users) // 10]
    of_new_item, of_new_user = pc.field("item_id").isin(new_items), pc.field("user_id").isin(new_users)
    training = events.filter(~of_new_item & ~of_new_user)
    histories, options = items_by_user(training), ListOptions()
    popular = [item for item, _ in Counter(training["item_id"].to_pylist()).most_common(10)]
    new_item_features = np.array([item_features[item] for item in new_items])
    known_users = list(histories)
    known_user_features = np.array([user_features[user] for user in known_users])

    def by_item_cosine(user: str) -> list[str]:
        cosines = new_item_features @ sum(item_features[item] for item in histories[user])
        return [new_items[place] for place in np.argsort(-cosines, kind="stable")[:10]]

    def by_user_cosine(user: str) -> list[str]:
        nearest = np.argsort(-known_user_features @ user_features[user], kind="stable")[:NEAREST_USERS]
        likes = Counter(item for place in nearest for item in sorted(histories[known_users[place]]))
        return [item for item, _ in likes.most_common(10)]

    with trained(training, arguments) as lists:
        wanted = items_by_user(events.filter(of_new_item & ~of_new_user))
        asked = [user for user in users if user in wanted and user in histories][:USERS_ASKED]
        wanted = {user: wanted[user] for user in asked}
        yield f"New items: {arguments.algorithm}", ndcg(wanted, lambda user: lists.of(user, options, new_items))
        yield "New items: attribute cosine with the history", ndcg(wanted, by_item_cosine)
        yield "New items: popularity, which is chance", ndcg(wanted, lambda _: random.permutation(new_items)[:10])
        wanted = items_by_user(events.filter(of_new_user & ~of_new_item))
        yield f"New users: {arguments.algorithm}", ndcg(wanted, lambda user: lists.of(user, options))
        yield f"New users: the {NEAREST_USERS} nearest by attribute cosine", ndcg(wanted, by_user_cosine)
        yield "New users: popularity", ndcg(wanted, lambda _: popular)
        places = [np.isin(lists.of(user, options), new_items).mean() for user in asked[:300]]
        yield "New items' share of ordinary lists, in percent", 100 * float(np.mean(places))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--draws", type=int, default=3, help="the figures depend much on which hits are hidden")
    arguments = parser.parse_args()
    draws = [dict(draw(arguments, seed)) for seed in range(arguments.draws)]
    print("| nDCG@10 | Mean | Each draw |\n| --- | --- | --- |")
    for name in draws[0]:
        figures = [one[name] for one in draws]
        print(f"| {name} | {np.mean(figures):.1f} | {', '.join(f'{figure:.1f}' for figure in figures)} |")


if __name__ == "__main__":
    main()
