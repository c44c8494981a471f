"""What a catalogue says of an item or a user, and what an event says of its circumstances."""

from collections.abc import Mapping
from math import isfinite
from typing import Annotated

from pydantic import Field, PlainValidator, StringConstraints

from transrec.core.ids import ID_PATTERN

AttributeValue = bool | int | float | str | list[str]
Attributes = Mapping[str, AttributeValue]
Context = Mapping[str, str]

MAX_NAME_LENGTH = 256
MAX_ATTRIBUTES = 500
MAX_TEXT_LENGTH = 32_768
MAX_LIST_LENGTH = 1_000
MAX_CONTEXT_KEYS = 32


def check_attribute(value: object) -> AttributeValue:
    """The value as it is stored, if an attribute may hold it. Raises ValueError otherwise."""
    match value:
        case int() if abs(value) >= 2**63:
            raise ValueError("a whole number must fit in 64 bits. Send it as text")
        case float() if not isfinite(value):
            raise ValueError("a number must be finite")
        case float() if value.is_integer() and abs(value) < 2**53:
            return int(value)  # so that 1990.0 from one file is no change to 1990 from another
        case int() | float():
            return value
        case str():
            _check_text(value)
            return value
        case list() if len(value) > MAX_LIST_LENGTH:
            raise ValueError(f"a list may hold at most {MAX_LIST_LENGTH:,} entries")
        case list() if all(isinstance(entry, str) for entry in value):
            _check_text("".join(value))
            return value
    raise ValueError("an attribute must be text, a number, a boolean or a list of text")


def _check_text(text: str) -> None:
    if len(text) > MAX_TEXT_LENGTH:
        raise ValueError(f"an attribute may hold at most {MAX_TEXT_LENGTH:,} characters")
    text.encode()  # JSON can spell half a surrogate pair, which no database stores.


Name = Annotated[str, StringConstraints(min_length=1, max_length=MAX_NAME_LENGTH, pattern=ID_PATTERN)]
CheckedValue = Annotated[AttributeValue, PlainValidator(check_attribute, json_schema_input_type=AttributeValue)]
CheckedContext = Annotated[
    dict[Name, Annotated[str, StringConstraints(max_length=MAX_NAME_LENGTH)]], Field(max_length=MAX_CONTEXT_KEYS)
]
