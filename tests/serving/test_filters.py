from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from transrec.core.errors import InvalidInput
from transrec.serving.attribute_table import AttributeTable
from transrec.serving.filters import Mismatch, matches, parse_filter
from transrec.serving.selection import NO_ROWS

ITEMS = [
    {"year": 1985, "genres": ["Comedy", "War"], "brand": "Acme", "new": True, "stock": 1, "order no": 2**60 + 1},
    {"year": 1990.5, "genres": "Comedy", "brand": 'O"Hara', "new": False, "stock": 0, "order no": 2**60},
    {"year": 2001, "genres": [], "brand": "Zed", "notes": "x", "tags": ["a"]},
    {},
]
TABLE = AttributeTable().updated(np.arange(len(ITEMS)), ITEMS, len(ITEMS))


def kept(text):
    return np.flatnonzero(matches(parse_filter(text), TABLE)).tolist()


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("year >= 1990", [1, 2]),
        ("1990 > year", [0]),
        ("year == 1985.0", [0]),
        ("year != 1985", [1, 2]),
        ("not year == 1985", [1, 2, 3]),
        ("year in [1985, 2001]", [0, 2]),
        ("year not in [1985]", [1, 2]),
        ("year in []", []),
        ('"Comedy" in genres', [0, 1]),
        ("'War' not in genres", [1, 2]),
        ('genres in ["War", "Drama"]', [0]),
        (r'brand == "O\"Hara"', [1]),
        ('brand < "P"', [0, 1]),
        ("new", [0]),
        ("not new", [1, 2, 3]),
        ("new == false", [1]),
        ("stock", [0]),
        (f"`order no` == {2**60 + 1}", [0]),
        ('notes == "x"', [2]),
        ("new or year > 2000 and stock", [0]),
        ("(new OR year > 2000) AND NOT stock", [2]),
    ],
)
def test_a_filter_keeps_the_items_that_meet_it(text, rows):
    assert kept(text) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("yaer > 1", "nearest name is 'year'"),
        ("BRAND == 'x'", "nearest name is 'brand'"),
        ("year == '1990'", "year is a number, and cannot be compared with text"),
        ("brand > 3", "brand is text"),
        ("year == true", "a boolean"),
        ("new > false", "no order"),
        ("year", "not a boolean"),
        ("tags == 'a'", "in tags"),
        ("year >", "ends too early"),
        ("brand == Acme", "Text goes in quotes"),
        ("__import__('os')", "cannot be read"),
        ("not " * 900 + "new", "nested"),
    ],
)
def test_a_bad_filter_says_why(text, message):
    with pytest.raises((InvalidInput, Mismatch), match=message):
        kept(text)


WORDS = [
    "year",
    "genres",
    "new",
    "`",
    "(",
    ")",
    "[",
    "]",
    ",",
    "not",
    "in",
    "and",
    "or",
    "<",
    "==",
    "1e999",
    "'a'",
    "3",
]


@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=8).map(" ".join))
def test_any_text_is_a_filter_or_is_refused(text):
    with suppress(InvalidInput, Mismatch):
        assert set(kept(text)) <= {0, 1, 2, 3}


VALUES = st.sampled_from([True, 1, 1.0, "1", ["1"], []]) | st.integers(0, 1000)


@given(st.lists(st.dictionaries(st.integers(0, 4), st.dictionaries(st.sampled_from("abc"), VALUES)), max_size=12))
def test_the_table_gives_back_the_latest_attributes_and_forgets_the_rest(updates):
    table, expected = AttributeTable().updated(NO_ROWS, [], 5), dict.fromkeys(range(5), {})  # noqa: RUF024
    for changes in updates:
        rows = sorted(changes)
        table, expected = table.updated(np.array(rows, np.int32), map(changes.get, rows), 5), expected | changes
    assert repr([table.of(row) for row in range(5)]) == repr([dict(sorted(one.items())) for one in expected.values()])
    assert len(table.pairs) <= 2 * sum(map(len, expected.values()))
