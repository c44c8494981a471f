"""Several item-to-item models on one sparse pattern, read for a history in a single pass."""

from dataclasses import dataclass
from functools import cached_property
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
_NOWHERE = 0
"""The place of every item that was not reached. Its totals are zero, and its entry in `items` is scratch."""


class Reached(NamedTuple):
    """The items that a history holds or links to. Its size follows the history, not the catalogue."""

    table: Rows  # an open-addressing hash table of places in `items`
    items: Rows
    totals: Floats  # (items, OWN_COLUMNS + signals)
    sums: Floats  # of each item's totals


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
        return Reached(*_follow(*events, self.starts, self.targets, self.values, self._decays))

    @cached_property
    def _decays(self) -> tuple[float, ...]:
        """Numba compiles for a tuple's length, and so unrolls the loops over signals."""
        return tuple(self.decays)


@kernel
def find(table: Rows, items: Rows, item: int) -> np.uint32:
    """The cell of the table that holds the item's place, or the free one that would."""
    cell = np.uint32(item & (len(table) - 1))
    items[_NOWHERE] = item  # so a free cell ends the search as the right one does, with no branch to mispredict
    while items[table[cell]] != item:
        cell = np.uint32((cell + 1) & (len(table) - 1))
    return cell


@kernel
def _follow(
    rows: Rows, times: Floats, interest: Rows, starts: Rows, targets: Rows, values: Floats, decays: tuple[float, ...]
) -> tuple[Rows, Rows, Floats, Floats]:
    oldest, n_items, own = max(0, len(rows) - MOST_EVENTS), len(starts) - 1, BOUGHT_LATELY + 1
    room = 0
    for item in rows[oldest:]:
        room += 1 + starts[item + 1] - starts[item]
    room, cells = min(room, n_items) + 2, 1
    while cells < min(4 * room, n_items):  # with a cell for every item, none collides
        cells *= 2
    table, items = np.zeros(cells, np.uint32), np.empty(room, np.int32)
    totals, count = np.zeros((room, own + len(decays)), np.float32), np.uint32(1)

    # The newest event with an item decides how much the item says: a refund silences its purchase.
    says = np.empty(room, np.float32)
    for event in range(len(rows) - 1, oldest - 1, -1):
        cell, strength = find(table, items, rows[event]), STRENGTH[interest[event]]
        if table[cell] == _NOWHERE:
            table[cell], items[count], says[count] = count, rows[event], strength
            count += np.uint32(1)
        age, had = times[-1] - times[event], totals[table[cell]]
        age = 0.0 if np.isnan(age) else age
        if interest[event] == _STRONG:
            had[BOUGHT] += 1
            had[BOUGHT_LATELY] += np.exp(-age / BOUGHT_SPAN)
        else:
            had[BROWSED] += strength * np.exp(-age / BROWSED_SPAN)

    left, amounts = np.ones(len(decays), np.float32), np.empty(len(decays), np.float32)
    narrowing = 0.9 if min(decays) < 1 else 1.0
    for lag in range(min(int(np.int64(count)) - 1, MOST_ITEMS)):
        first, last = starts[items[1 + lag]], starts[items[1 + lag] + 1]
        reach = MOST_LINKS * narrowing**lag
        for signal in range(len(decays)):
            amounts[signal] = says[1 + lag] * left[signal]
            left[signal] *= decays[signal] if left[signal] > 1e-6 else 0
        for link in range(np.uint64(first), np.uint64(min(last, first + max(FEWEST_LINKS, int(reach))))):
            target = targets[link]
            cell = find(table, items, target)
            is_new = np.uint32(table[cell] == _NOWHERE)  # used as a number, as a branch on it would often be wrong
            place = table[cell] + is_new * count
            table[cell], items[count] = place, target
            count += is_new
            for signal in range(len(decays)):
                totals[place, own + signal] += amounts[signal] * values[link, signal]

    sums = np.empty(count, np.float32)
    for place in range(count):
        total = np.float32(0)
        for column in range(own + len(decays)):
            total += totals[place, column]
        sums[place] = total
    return table, items[:count], totals[:count], sums


@kernel
def strongest(items: Rows, sums: Floats, count: int) -> Rows:
    """About `count` of the items, those with the largest sums.

    The top bits of a float sort as it does, so counting them finds the threshold in one pass.
    """
    bits, tally, shift = sums.view(np.uint32), np.zeros(1 << 12, np.uint32), np.uint32(20)
    for place in range(len(bits)):
        tally[bits[place] >> shift] += np.uint32(1)
    threshold, found = np.int64(bits.max() >> shift) + 1, np.int64(0)
    while threshold > 1 and found < count:
        threshold -= 1
        found += np.int64(tally[threshold])
    chosen, filled = np.empty(found + 1, np.int32), np.uint32(0)
    for place in range(len(bits)):
        chosen[filled] = items[place]
        filled += np.uint32(np.int64(bits[place] >> shift) >= threshold)
    return chosen[:found]
