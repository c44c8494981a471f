"""Small synthetic logs, each with one thing planted in it."""

import numpy as np

from transrec.core.ids import IdMap
from transrec.core.interactions import Interactions
from transrec.core.interest import DAY, HOUR, Interest


def log_of(users, items, n_items=None, **columns):
    user_ids = IdMap([f"u{row}" for row in range(np.max(users) + 1)])
    item_ids = IdMap([f"{row:04}" for row in range(n_items or np.max(items) + 1)])
    return Interactions.of(user_ids, item_ids, np.ravel(users), np.ravel(items), **columns)


def chains(users=300, items=120, length=12, pause=20, seed=0):
    """Each user walks along a ring of items, one or two places at a time."""
    random = np.random.default_rng(seed)
    walks = (random.integers(items, size=(users, 1)) + random.integers(1, 3, (users, length)).cumsum(axis=1)) % items
    times = random.uniform(0, 30 * DAY, (users, 1)) + pause * np.arange(length)
    return log_of(np.repeat(np.arange(users), length), random.permutation(items)[walks], items, times=times.ravel())


def new_releases(users=400, items=400, events=12_000, days=200):
    """Two items come out a day and fade within weeks. Taste plays a small part."""
    random = np.random.default_rng(0)
    times, who = np.sort(random.uniform(0, days * DAY, events)), random.integers(users, size=events)
    ages = times[:, None] - np.linspace(-10 * DAY, days * DAY, items)
    appeal = random.normal(0, 1, items) - ages / (7 * DAY) + 0.7 * (who[:, None] % 4 == np.arange(items) % 4)
    chosen = np.where(ages > 0, appeal + random.gumbel(size=ages.shape), -np.inf).argmax(axis=1)
    return log_of(who, chosen, items, times=times)


def funnel(users=900, shelves=10, size=12, visits=16):
    """Users browse one shelf and buy from another, so only the types tell which of the two they will buy from."""
    random = np.random.default_rng(0)
    who = np.repeat(np.arange(users), visits)
    interest = random.choice([Interest.WEAK, Interest.MEDIUM, Interest.STRONG], len(who), p=[0.65, 0.1, 0.25])
    shelf = random.integers(shelves, size=(users, 2))[who, (interest != Interest.WEAK).astype(int)]
    items = size * shelf + random.integers(size, size=len(who))
    return log_of(who, items, times=random.uniform(0, 1000 * HOUR, len(who)), interest=interest)


def two_devices(matters, users=400, items=80, length=12):
    """Users keep to a quarter of the items. Where the device matters, phones take even items and desktops odd ones."""
    random = np.random.default_rng(0)
    who, device = np.repeat(np.arange(users), length), random.integers(2, size=users * length)
    parity = device if matters else random.integers(2, size=len(who))
    chosen = who % 4 * (items // 4) + 2 * random.integers(items // 8, size=len(who)) + parity
    sets = [{}, {"device": "phone"}, {"device": "desktop"}]
    return log_of(who, chosen, times=random.uniform(0, 30 * DAY, len(who)), contexts=1 + device, context_sets=sets)


def shelves(users=300, items=900, length=6):
    """Each user keeps to one of 30 shelves, which the catalogue names. An item has two events on average."""
    random = np.random.default_rng(0)
    who = np.repeat(np.arange(users), length)
    chosen = who % 30 + 30 * random.integers(items // 30, size=len(who))
    described = [{"shelf": f"s{item % 30}"} for item in range(items)]
    return log_of(who, chosen, items, times=random.uniform(0, 30 * DAY, len(who)), item_attributes=described)


def critics(users=600, length=8):
    """A user stays among eight items while they rate them well. After a bad rating they move on to the next eight."""
    random = np.random.default_rng(0)
    ratings = random.choice([1, 5], (users, length))
    shelf = (random.integers(12, size=(users, 1)) + (ratings == 1).cumsum(axis=1) - (ratings == 1)) % 12
    times = random.uniform(0, 30 * DAY, (users, 1)) + 20 * np.arange(length)
    items = 8 * shelf + random.integers(8, size=shelf.shape)
    return log_of(np.repeat(np.arange(users), length), items, times=times.ravel(), ratings=ratings.ravel())
