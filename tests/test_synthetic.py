import numpy as np
import pytest

from transrec.core.interest import Interest
from transrec.synthetic import generate_shop


@pytest.mark.parametrize(("users", "items", "events"), [(1, 1, 1), (3, 19, 50), (2000, 5000, 30_000)])
def test_sizes_are_exact_and_a_seed_repeats(users, items, events):
    shop = generate_shop(users, items, events, seed=4)
    assert (len(shop.users), len(shop.items), len(shop.events)) == (users, items, events)
    assert shop == generate_shop(users, items, events, seed=4)


def test_the_shop_has_a_funnel_a_long_tail_and_tastes(shop):
    log = shop.interactions()
    views, carts, purchases = np.bincount(log.interest)[Interest.WEAK :]
    assert views > 3 * carts > 3 * purchases > 0

    counts = np.sort(np.bincount(log.items))
    assert counts[-len(counts) // 5 :].sum() > 0.4 * len(log)

    category = np.unique(shop.items["category"], return_inverse=True)[1]
    busiest = log.history(np.bincount(log.users).argmax())
    assert np.bincount(category[busiest.items]).max() > 0.25 * len(busiest)
