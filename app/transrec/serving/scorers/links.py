"""Several item-to-item models on one sparse pattern, read for a history in a single pass."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.history import History
from transrec.core.interest import DAY, STRENGTH, Interest
from transrec.serving.scorers.simd import kernel, seal

MOST_EVENTS = 5000
MOST_ITEMS = 500
"""How far back a history is read: for what the user had, and for the items whose links are followed."""
MOST_LINKS, FEWEST_LINKS = 400, 64
"""For one item. Where order counts, an older item has fewer of its links followed."""

BROWSED, BOUGHT, BOUGHT_LATELY = OWN_COLUMNS = range(3)
BROWSED_SPAN, BOUGHT_SPAN = 7 * DAY, 60 * DAY
_STRONG = int(Interest.STRONG)
_FREE = -1


class Reached(NamedTuple):
    """The items that a history holds or links to. Its size follows the history, not the catalogue."""

    table: Rows  # an open-addressing hash table of places in `items`
    items: Rows
    totals: Floats  # (items, OWN_COLUMNS + signals)


@dataclass(frozen=True, eq=False)
class Links:
    starts: Rows  # item j's links are starts[j]:starts[j + 1], strongest first
    targets: Rows  # uint32
    values: Floats  # (links, signals), float32, scaled so that a user's best item typically totals 1
    decays: Floats  # (signals,): what is left of an item's say for each newer item

    def __post_init__(self) -> None:
        seal(*vars(self).values())

    def follow(self, history: History) -> Reached:
        events = (history.items, history.times, history.interest)
        return Reached(*_follow(*events, self.starts, self.targets, self.values, self.decays))


@kernel
def find(table: Rows, items: Rows, item: int) -> np.uint32:
    """The cell of the table that holds the item's place, or the free one that would."""
    cell = np.uint32(item & (len(table) - 1))
    while table[cell] != _FREE and items[np.uint32(table[cell])] != item:
        cell = np.uint32((cell + 1) & (len(table) - 1))
    return cell


@kernel
def _follow(
    rows: Rows, times: Floats, interest: Rows, starts: Rows, targets: Rows, values: Floats, decays: Floats
) -> tuple[Rows, Rows, Floats]:
    oldest, n_items, own = max(0, len(rows) - MOST_EVENTS), len(starts) - 1, BOUGHT_LATELY + 1
    room = 1
    for item in rows[oldest:]:
        room += 1 + starts[item + 1] - starts[item]
    room, cells = min(room, n_items), 1
    while cells < min(4 * room, n_items):  # with a cell for every item, none collides
        cells *= 2
    table, items = np.full(cells, _FREE, np.int32), np.empty(room, np.int32)
    totals, count = np.zeros((room, own + len(decays)), np.float32), 0

    # The newest event with an item decides how much the item says: a refund silences its purchase.
    says = np.empty(room, np.float32)
    for event in range(len(rows) - 1, oldest - 1, -1):
        cell, strength = find(table, items, rows[event]), STRENGTH[interest[event]]
        if table[cell] == _FREE:
            table[cell], items[count], says[count] = count, rows[event], strength
            count += 1
        age, had = times[-1] - times[event], totals[table[cell]]
        age = 0.0 if np.isnan(age) else age
        if interest[event] == _STRONG:
            had[BOUGHT] += 1
            had[BOUGHT_LATELY] += np.exp(-age / BOUGHT_SPAN)
        else:
            had[BROWSED] += strength * np.exp(-age / BROWSED_SPAN)

    left, amounts = np.ones(len(decays), np.float32), np.empty(len(decays), np.float32)
    narrowing = 0.9 if decays.min() < 1 else 1.0
    for lag in range(min(count, MOST_ITEMS)):
        first, last = starts[items[lag]], starts[items[lag] + 1]
        reach = MOST_LINKS * narrowing**lag
        for signal in range(len(decays)):
            amounts[signal] = says[lag] * left[signal]
            left[signal] *= decays[signal] if left[signal] > 1e-6 else 0
        for link in range(np.uint64(first), np.uint64(min(last, first + max(FEWEST_LINKS, int(reach))))):
            cell = find(table, items, targets[link])
            if table[cell] == _FREE:
                table[cell], items[count] = count, targets[link]
                count += 1
            place = np.uint32(table[cell])
            for signal in range(len(decays)):
                totals[place, own + signal] += amounts[signal] * values[link, signal]
    return table, items[:count], totals[:count]


@kernel
def strongest(items: Rows, totals: Floats, count: int) -> Rows:
    """About `count` of the items, those with the largest totals.

    The top bits of a float sort as it does, so counting them finds the threshold in one pass.
    """
    sums = np.zeros(len(items), np.float32)
    for place in range(len(items)):
        for column in range(totals.shape[1]):
            sums[place] += totals[place, column]
    levels, tally = sums.view(np.uint32) >> np.uint32(20), np.zeros(1 << 12, np.int32)
    for level in levels:
        tally[level] += 1
    threshold, found = int(levels.max()) + 1 if len(levels) else 0, 0
    while threshold > 1 and found < count:
        threshold -= 1
        found += tally[threshold]
    return items[levels >= threshold]
