"""What a catalogue says of an item or a user."""

from collections.abc import Mapping

AttributeValue = bool | int | float | str | list[str]
Attributes = Mapping[str, AttributeValue]
Context = Mapping[str, str]
