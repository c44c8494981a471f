"""Numbers as people write them: 1234.5, 1,234.50, 1.234,5, 1 234,5 or €12."""

import re
from collections.abc import Collection

_CURRENCY = re.compile(r"[$£€¥₹]")


def _pattern(point: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands}\s'\u2019]\d{{3}})+|\d+"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][+-]?\d+)?")


_WRITTEN_WITH = {".": _pattern(".", ","), ",": _pattern(",", ".")}


class Ambiguous(ValueError):
    def __init__(self, text: str) -> None:
        super().__init__(
            f"the mark in {text!r} may be for decimals or for thousands. Pass --decimal comma or --decimal point"
        )
        self.text = text


def parse_number(text: str, decimal: str) -> float | None:
    text = _CURRENCY.sub("", text).strip().replace("−", "-")
    if not _WRITTEN_WITH[decimal].fullmatch(text):
        return None
    return float(re.sub(rf"[^\deE+\-{decimal}]", "", text).replace(",", "."))


def parse_numbers(texts: Collection[str], decimal: str | None, delimiter: str) -> dict[str, float | None]:
    """A column's distinct values, with None for what is no number. Its decimal mark is the one that reads more."""
    if decimal:
        return {text: parse_number(text, decimal) for text in texts}
    with_point = {text: parse_number(text, ".") for text in texts}
    # A point means decimals, but in the semicolon files of countries that write a decimal comma.
    if delimiter != ";" and not any("," in text for text in texts):
        return with_point
    with_comma = {text: parse_number(text, ",") for text in texts}
    lead = sum((with_comma[text] is None) - (with_point[text] is None) for text in texts)
    if lead == 0:
        for text in texts:
            if with_point[text] != with_comma[text] and None not in (with_point[text], with_comma[text]):
                raise Ambiguous(text)
    return with_comma if lead < 0 else with_point
