"""Which column holds what, by its name in any case and spelling."""

import re
from collections.abc import Mapping, Sequence
from typing import Self

from transrec.core.errors import InvalidInput

_TYPED = re.compile(r"(.+):(token|token_seq|float|float_seq|text|list|json)")
_INDEX = re.compile(r"|unnamed: \d+|index|level_0|__index_level_\d+__", re.IGNORECASE)

_USERS = "user customer visitor client member account shopper buyer reviewer person cust usr"
_ITEMS = "item product movie book article track song artist video game content business venue listing prod stock"
_CODES = "sku stockcode isbn isbn13 asin ean upc gtin barcode parentasin"


def _keyed(nouns: str) -> list[str]:
    suffixes = ("id", "ids", "idx", "no", "number", "num", "code", "key", "uuid", "sku")
    return [noun + suffix for suffix in suffixes for noun in nouns.split()] + ["id" + noun for noun in nouns.split()]


def _names(*groups: str | list[str]) -> list[str]:
    return [name for group in groups for name in (group.split() if isinstance(group, str) else group)]


# The likelier name comes first.
_OTHER_USERS = _names("uid", _USERS, "username email customeremail useremail", _keyed("session"), "session")
_OTHER_ITEMS = _names(_CODES, "iid", _ITEMS)
_EVENT_NAMES = {
    "user_id": _keyed(_USERS) + _OTHER_USERS,
    "item_id": _keyed(_ITEMS) + _OTHER_ITEMS,
    "timestamp": _names(
        "timestamp eventtimestamp datetime eventtime ts createdat occurredat created createdon timestampms unixtime",
        "unixreviewtime epoch date",
        [
            verb + part
            for part in ("timestamp", "datetime", "at", "date", "time", "on")
            for verb in _names("event order ordered invoice purchase purchased transaction created creation sale")
            + _names("review rated rating visit view viewed click clicked")
        ],
        "tdat time when day",
    ),
    "type": _names("eventtype event eventname action actiontype behavior behaviour behaviortype behaviourtype")
    + _names("interactiontype interaction activity type"),
    "rating": _names("rating ratings bookrating userrating stars starrating overall score"),
    "value": _names("value eventvalue revenue amount linetotal total"),
    "context": ["context"],
    "event_id": ["eventid"],
    "recommendation_id": ["recommendationid"],
}
_CATALOGUE_NAMES = {
    "user_id": [*_keyed(_USERS), "id", *_OTHER_USERS],
    "item_id": [*_keyed(_ITEMS), "id", *_OTHER_ITEMS],
}


def spelling(name: str) -> str:
    """`Customer ID`, `customer_id` and RecBole's `customer_id:token` are all `customerid`."""
    return re.sub(r"[\W_]", "", name_and_type(name)[0].casefold())


def name_and_type(header: str) -> tuple[str, str | None]:
    typed = _TYPED.fullmatch(header)
    return (typed[1], typed[2]) if typed else (header, None)


def is_index(header: str) -> bool:
    """Whether this is the row number that pandas and R write."""
    return _INDEX.fullmatch(header) is not None


def position(header: Sequence[str], name: str) -> int | None:
    if name in header:
        return header.index(name)
    spellings = list(map(spelling, header))
    return spellings.index(spelling(name)) if spelling(name) and spelling(name) in spellings else None


def option_for(field: str) -> str:
    return {"user_id": "--user-column", "item_id": "--item-column", "timestamp": "--time-column"}.get(
        field, f"--{field.replace('_', '-')}-column"
    )


class Wanted:
    """The fields that one kind of file may have."""

    def __init__(self, names: Mapping[str, list[str]], required: Sequence[str], chosen: Mapping[str, str]) -> None:
        self.required = required
        self._names = names
        self._chosen = {field: name for field, name in chosen.items() if field in names}

    @classmethod
    def events(cls, chosen: Mapping[str, str]) -> Self:
        return cls(_EVENT_NAMES, ("user_id", "item_id"), chosen)

    @classmethod
    def catalogue(cls, field: str, chosen: Mapping[str, str]) -> Self:
        """The chosen name may be meant for the events alone, so here it only comes first."""
        preferred = [spelling(chosen[field])] if chosen.get(field) else []
        return cls({field: preferred + _CATALOGUE_NAMES[field]}, (field,), {})

    def match(self, header: Sequence[str]) -> dict[str, int]:
        """The position of each field that the header has."""
        found = {field: position(header, name) for field, name in self._chosen.items() if name}
        free: dict[str, int] = {}
        for place, name in enumerate(header):
            if place not in found.values():
                free.setdefault(spelling(name), place)
        for field, names in self._names.items():
            if field not in self._chosen:
                found[field] = next((free.pop(name) for name in names if name in free), None)
        return {field: at for field in self._names if (at := found.get(field)) is not None}

    def fits(self, header: Sequence[str]) -> bool:
        return self.match(header).keys() >= set(self.required)

    def require(self, header: Sequence[str], where: str) -> dict[str, int]:
        found = self.match(header)
        listed = ", ".join(repr(name[:40]) for name in header[:30]) or "none"
        for field in dict.fromkeys([*filter(self._chosen.get, self._chosen), *self.required]):
            if field not in found:
                lack = f"named {self._chosen[field]!r}" if field in self._chosen else f"whose name looks like {field}"
                raise InvalidInput(
                    f"{where}: there is no column {lack}. The columns are {listed}. Name one with "
                    f"{option_for(field)}, or all of them with --header if the file has no header."
                )
        return found
