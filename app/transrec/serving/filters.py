"""The filter language: text to a condition, and a condition to a mask over the catalogue."""

import operator
import re
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from transrec.core.arrays import Mask, Rows
from transrec.core.errors import InvalidInput
from transrec.serving.attribute_table import KIND_OF, AttributeTable, Column

MAX_DEPTH = 20
MAX_FACTOR = 1000

GRAMMAR = r"""
?any: all ("or"i all)*
?all: factor ("and"i factor)*
?factor: "not"i factor -> negation
    | "(" any ")"
    | name -> flag
    | name SIGN literal -> comparison
    | literal SIGN name -> mirrored
    | name membership "[" [literal ("," literal)*] "]" -> among
    | literal membership name -> member
membership: "in"i -> inside | "not"i "in"i -> outside
name: NAME | QUOTED_NAME
literal: TEXT -> text | SIGNED_NUMBER -> number | "true"i -> true | "false"i -> false

SIGN: "==" | "!=" | "<=" | ">=" | "<" | ">"
NAME: /[^\W\d]\w*/i
QUOTED_NAME: /`[^`]+`/
TEXT: /"(\\.|[^"\\])*"/ | /'(\\.|[^'\\])*'/
%import common (SIGNED_NUMBER, WS)
%ignore WS
"""

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MIRROR = str.maketrans("<>", "><")

Literal = bool | int | float | str


@dataclass(frozen=True)
class Comparison:
    name: str
    sign: str  # a SIGN, "in", "not in", or "is" for a name by itself
    literals: tuple[tuple[str, Literal], ...]  # each with its kind, as Python holds True and 1 equal
    depth: int = 0


@dataclass(frozen=True)
class Combination:
    word: str  # "and", "or" or "not"
    parts: tuple["Condition", ...]
    depth: int


Condition = Comparison | Combination


class Boost(NamedTuple):
    factor: float
    condition: Condition


class Mismatch(Exception):
    """The condition does not fit the catalogue's attributes."""


@lru_cache(1024)
def parse_filter(text: str, field: str = "filter") -> Condition:
    try:
        condition: Condition = _parser().parse(text)  # type: ignore[assignment]
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        place = "ends too early" if ended else f"cannot be read from {text[error.pos_in_stream :][:30]!a} on"
        example = 'year >= 1990 and not brand in ["Acme"] or "Comedy" in genres'
        raise InvalidInput(f"{field}: {place}. Text goes in quotes, as in: {example}.") from None
    if condition.depth > MAX_DEPTH:
        raise InvalidInput(f"{field}: nested more than {MAX_DEPTH} deep.")
    return condition


def parse_boost(text: str) -> Boost:
    factor, _, condition = text.partition(":")
    try:
        if 1 / MAX_FACTOR <= float(factor) <= MAX_FACTOR:
            return Boost(float(factor), parse_filter(condition, "boost"))
    except ValueError:
        pass
    raise InvalidInput(
        f"boost: give a factor from {1 / MAX_FACTOR} to {MAX_FACTOR}, a colon and a filter, such as 2:on_sale."
    )


def combine(word: str, *parts: Condition) -> Combination:
    return Combination(word, parts, 1 + max(part.depth for part in parts))


def matches(condition: Condition, table: AttributeTable, lenient: bool = False) -> Mask:
    """Which items meet the condition. A comparison that fits no item is a Mismatch, or false if `lenient`."""
    if isinstance(condition, Comparison):
        try:
            column = named_column(table, condition.name)
            chosen = np.zeros(len(column.values) + 1, bool)
            chosen[_values_meeting(condition, column)] = True
            return chosen.take(column.codes)
        except Mismatch:
            if not lenient:
                raise
            return np.zeros(table.holders.shape[0], bool)
    first, *others = condition.parts
    mask = matches(first, table, lenient)
    for part in others:
        (np.logical_and if condition.word == "and" else np.logical_or)(mask, matches(part, table, lenient), out=mask)
    return ~mask if condition.word == "not" else mask


def named_column(table: AttributeTable, name: str) -> Column:
    if name in table.names:
        return table.column(name)
    by_folded = {known.casefold(): known for known in table.names}
    nearest = get_close_matches(name.casefold()[:100], by_folded, n=1, cutoff=0)
    advice = f"The nearest name is {by_folded[nearest[0]]!r}" if nearest else "Import the items' attributes first"
    raise Mismatch(f"no item has an attribute {name!a}. {advice}.")


def _values_meeting(comparison: Comparison, column: Column) -> Rows | list[int]:
    name, sign, literals, kinds = comparison.name, comparison.sign, comparison.literals, column.of_kind
    if sign == "is":
        # Files often spell a flag as 0 and 1.
        if "a boolean" not in kinds and not ("a number" in kinds and np.isin(column.numbers, (0, 1)).all()):
            raise Mismatch(f"{name} is {' or '.join(kinds)}, not a boolean. Compare it with a value.")
        return column.holding.get(("a boolean", True), []) + column.holding.get(("a number", 1), [])
    for kind, _ in literals:
        if kind == "text" and "a list" in kinds and kind not in kinds:
            if sign not in ("in", "not in"):
                raise Mismatch(f'{name} is a list. Write "value" in {name}.')
        elif kind not in kinds:
            raise Mismatch(f"{name} is {' or '.join(kinds)}, and cannot be compared with {kind}.")
    if sign in _ORDERS:
        (kind, literal), order = literals[0], _ORDERS[sign]
        if kind == "a boolean":
            raise Mismatch(f"{name} is a boolean, which has no order. Use == or !=.")
        if kind == "a number":
            return kinds[kind][order(column.numbers, literal)]
        return [code for code in kinds[kind].tolist() if order(column.values[code], literal)]  # type: ignore[arg-type]
    equal = [code for literal in literals for code in column.holding.get(literal, ())]
    return equal if sign in ("==", "in") else np.setdiff1d(np.arange(len(column.values)), equal)


def _compare(name: str, sign: str, *literals: Literal | None) -> Comparison:
    return Comparison(name, sign, tuple((KIND_OF[type(one)], one) for one in literals if one is not None))


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    """One method for each rule of the grammar."""

    def any(self, *parts: Condition) -> Condition:
        return combine("or", *parts)

    def all(self, *parts: Condition) -> Condition:
        return combine("and", *parts)

    def negation(self, part: Condition) -> Condition:
        return combine("not", part)

    def flag(self, name: str) -> Condition:
        return _compare(name, "is")

    def comparison(self, name: str, sign: Token, literal: Literal) -> Condition:
        return _compare(name, str(sign), literal)

    def mirrored(self, literal: Literal, sign: Token, name: str) -> Condition:
        return _compare(name, sign.translate(_MIRROR), literal)

    def among(self, name: str, sign: str, *literals: Literal | None) -> Condition:
        return _compare(name, sign, *literals)

    def member(self, literal: Literal, sign: str, name: str) -> Condition:
        return _compare(name, sign, literal)

    def inside(self) -> str:
        return "in"

    def outside(self) -> str:
        return "not in"

    def name(self, token: Token) -> str:
        return token.strip("`")

    def text(self, token: Token) -> str:
        return re.sub(r"\\(.)", r"\1", token[1:-1])

    def number(self, token: Token) -> int | float:
        """A whole number stays exact where an attribute could hold it."""
        return int(token) if re.fullmatch(r"[+-]?\d{1,19}", token) else float(token)

    def true(self) -> bool:
        return True

    def false(self) -> bool:
        return False


@cache
def _parser() -> Lark:
    return Lark(GRAMMAR, start="any", parser="lalr", lexer="basic", transformer=_Builder())
