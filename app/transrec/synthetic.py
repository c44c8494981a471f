"""A made-up shop, for the demo, the tests and the benchmarks. Nothing in it is real.

Items stand on shelves, with a long tail of popularity. A user has a few favourite shelves and comes in sessions.
A session starts at one shelf and may drift to the next, and a view may lead to the item's companion.
Views turn into carts and purchases more often on a favourite shelf.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from transrec.core.arrays import Floats, Rows
from transrec.core.ids import IdMap
from transrec.core.interactions import Interactions
from transrec.core.interest import DAY, DEFAULT_EVENT_TYPES, Interest

PRODUCTS = {
    "Coffee": ["grinder", "kettle", "dripper", "espresso cup"],
    "Kitchen": ["skillet", "chef's knife", "cutting board", "stock pot"],
    "Garden": ["trowel", "planter", "watering can", "pruner"],
    "Camping": ["tent", "sleeping bag", "stove", "lantern"],
    "Cycling": ["helmet", "saddle", "pannier", "bike light"],
    "Running": ["trainers", "running vest", "water bottle", "sports watch"],
    "Audio": ["headphones", "speaker", "turntable", "amplifier"],
    "Photo": ["camera", "lens", "tripod", "camera bag"],
    "Desk": ["notebook", "fountain pen", "desk lamp", "keyboard"],
    "Toys": ["puzzle", "board game", "building set", "kite"],
}
STYLES = ["Classic", "Compact", "Everyday", "Featherweight", "Heritage", "Pro", "Rugged", "Studio", "Travel", "Urban"]
COLOURS = ["black", "blue", "green", "grey", "red", "white"]
AGE_GROUPS = ["18-29", "30-39", "40-49", "50-64", "65+"]
COUNTRIES = ["DE", "ES", "FR", "GB", "US"]
FUNNEL = ["view", "cart", "purchase"]

_SHELF_KINDS = [(category, product) for category, products in PRODUCTS.items() for product in products]
_FAVOURITE_ODDS = [0.5, 0.3, 0.2]
_VIEWS_A_SESSION = 4
_NEW_YEAR_2025 = 1_735_689_600.0


@dataclass(frozen=True)
class Shop:
    events: pa.Table  # user_id, item_id, timestamp, type, rating, value; oldest first
    items: pa.Table  # item_id, title, category, colours, price, year, in_stock, on_sale
    users: pa.Table  # user_id, age_group, country

    def write(self, folder: Path) -> dict[str, Path]:
        """Save `events`, `items` and `users` as Parquet files, and return their paths by those names."""
        folder.mkdir(parents=True, exist_ok=True)
        paths = {name: folder / f"{name}.parquet" for name in ("events", "items", "users")}
        for name, path in paths.items():
            pq.write_table(getattr(self, name), path)
        return paths

    def interactions(self) -> Interactions:
        """The log as the store would give it to the trainer."""

        def codes(name: str) -> Rows:
            return self.events[name].combine_chunks().indices.to_numpy()

        interest = np.array([DEFAULT_EVENT_TYPES.get(name, Interest.STRONG) for name in FUNNEL])
        return Interactions.of(
            IdMap(self.users["user_id"].to_pylist()),
            IdMap(self.items["item_id"].to_pylist()),
            codes("user_id"),
            codes("item_id"),
            times=self.events["timestamp"].cast(pa.int64()).to_numpy() / 1e6,
            interest=interest[codes("type")],
            ratings=self.events["rating"].to_numpy(),
            item_attributes=self.items.drop_columns("item_id").to_pylist(),
            user_attributes=self.users.drop_columns("user_id").to_pylist(),
        )


def generate_shop(
    users: int = 300,
    items: int = 200,
    events: int = 8000,
    *,
    seed: int = 0,
    days: float = 180,
    end: float = _NEW_YEAR_2025,
) -> Shop:
    """Exactly that many events, in the days before `end` (seconds since 1970). Ids run from `u0` and `i0`."""
    rng = np.random.default_rng(seed)
    shelves = _Shelves(rng, items)
    favourites = rng.integers(shelves.count, size=(users, len(_FAVOURITE_ODDS)))
    item_table, user_table = _describe_items(rng, shelves), _describe_users(rng, favourites[:, 0] / shelves.count)

    # Every view is an event and some bring more, so this many views are always enough.
    user, item, time = _browse(rng, shelves, favourites, views=events, span=days * DAY)
    liked = (favourites[user] == shelves.of_item[item, None]).any(axis=1)
    carted = rng.random(events) < np.where(liked, 0.3, 0.06) * shelves.appeal[item]
    depth = 1 + carted + (carted & (rng.random(events) < 0.6))
    view = np.repeat(np.arange(events), depth)[:events]
    step = _positions(view)
    time = time[view] + 5 * step
    order = np.argsort(time, kind="stable")
    view, step, time = view[order], step[order], time[order]

    bought = step == FUNNEL.index("purchase")
    stars = np.clip(np.round(1.5 + liked[view] + 1.5 * shelves.appeal[item[view]] + rng.normal(0, 0.6, events)), 1, 5)
    event_table = pa.table(
        {
            "user_id": pa.DictionaryArray.from_arrays(user[view], user_table["user_id"].combine_chunks()),
            "item_id": pa.DictionaryArray.from_arrays(item[view], item_table["item_id"].combine_chunks()),
            "timestamp": pa.array((1e6 * (end + time - time[-1])).astype(np.int64), pa.timestamp("us", "UTC")),
            "type": pa.DictionaryArray.from_arrays(step.astype(np.int8), FUNNEL),
            "rating": pa.array(stars, mask=~bought | (rng.random(events) < 0.4)),
            "value": pa.array(item_table["price"].to_numpy()[item[view]], mask=~bought),
        }
    )
    return Shop(event_table, item_table, user_table)


class _Shelves:
    """The catalogue. Each shelf holds a run of item rows, and similar products stand on neighbouring shelves."""

    def __init__(self, rng: np.random.Generator, items: int) -> None:
        self.count = max(1, min(items // 10, len(_SHELF_KINDS)), items // 100)
        self.of_item = np.arange(items) * self.count // items
        self.appeal = rng.uniform(0.3, 1.7, items)
        self._edges = np.append(0, np.cumsum((rng.permutation(items) + 5.0) ** -0.9))
        self._starts = self._edges[np.searchsorted(self.of_item, np.arange(self.count + 1))]
        self.companion = self.pick(rng, self.of_item + 1)

    def pick(self, rng: np.random.Generator, shelves: Rows) -> Rows:
        """An item from each of those shelves, by popularity."""
        shelves = shelves % self.count
        spots = rng.uniform(self._starts[shelves], self._starts[shelves + 1])
        return (np.searchsorted(self._edges, spots, "right") - 1).astype(np.int32)


def _browse(
    rng: np.random.Generator, shelves: _Shelves, favourites: Rows, views: int, span: float
) -> tuple[Rows, Rows, Floats]:
    """The user, item and second of each view, session by session."""
    opens = rng.random(views) < 1 / _VIEWS_A_SESSION
    opens[0] = True
    session, first = np.cumsum(opens) - 1, np.flatnonzero(opens)
    sessions = len(first)

    def running_total(steps: Floats) -> Floats:
        totals = np.cumsum(steps)
        return totals - totals[first][session]

    activity = rng.lognormal(0, 1, len(favourites))
    user = rng.choice(len(favourites), sessions, p=activity / activity.sum()).astype(np.int32)
    favourite = favourites[user, rng.choice(len(_FAVOURITE_ODDS), sessions, p=_FAVOURITE_ODDS)]
    shelf = np.where(rng.random(sessions) < 0.8, favourite, rng.integers(shelves.count, size=sessions))
    item = shelves.pick(rng, shelf[session] + running_total(rng.random(views) < 0.15))
    follows = np.flatnonzero(~opens & (rng.random(views) < 0.25))
    item[follows] = shelves.companion[item[follows - 1]]
    time = rng.uniform(0, span, sessions)[session] + running_total(15 + rng.exponential(45, views))
    return user[session], item, time


def _positions(groups: Rows) -> Rows:
    """Each entry's place within its run of equal values."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def _describe_items(rng: np.random.Generator, shelves: _Shelves) -> pa.Table:
    count = len(shelves.of_item)
    kind_of_item = shelves.of_item * len(_SHELF_KINDS) // shelves.count
    kinds = [_SHELF_KINDS[kind] for kind in kind_of_item]
    styles, numbers = rng.choice(STYLES, count), _positions(kind_of_item) + 1
    prices = rng.lognormal(3.4, 0.6, len(_SHELF_KINDS))[kind_of_item] * rng.lognormal(0, 0.3, count)
    return pa.table(
        {
            "item_id": [f"i{row}" for row in range(count)],
            "title": [f"{style} {kind[1]} no. {n}" for style, kind, n in zip(styles, kinds, numbers, strict=True)],
            "category": [category for category, _ in kinds],
            "colours": [sorted({COLOURS[a], COLOURS[b]}) for a, b in rng.integers(len(COLOURS), size=(count, 2))],
            "price": np.round(np.ceil(prices) - 0.01, 2),
            "year": rng.integers(2015, 2025, count),
            "in_stock": rng.random(count) < 0.92,
            "on_sale": rng.random(count) < 0.15,
        }
    )


def _describe_users(rng: np.random.Generator, taste: Floats) -> pa.Table:
    """The age group goes with the favourite shelf, given as a fraction of the shop. The country means nothing."""
    count = len(taste)
    leaning = np.where(rng.random(count) < 0.8, taste, rng.random(count))
    return pa.table(
        {
            "user_id": [f"u{row}" for row in range(count)],
            "age_group": np.take(AGE_GROUPS, (leaning * len(AGE_GROUPS)).astype(int)),
            "country": rng.choice(COUNTRIES, count),
        }
    )
