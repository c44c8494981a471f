"""What a user may say about their files, where the files do not say it themselves."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

Progress = Callable[[str, int, int | None], None]
"""Takes the name of a step, the rows done in it, and their total where that is known."""


@dataclass(frozen=True)
class Options:
    columns: Mapping[str, str] = field(default_factory=dict)  # by field of an event; an empty name takes no column
    context_columns: Sequence[str] = ()
    header: Sequence[str] = ()  # the columns' names, for a file that has none
    type: str | None = None
    date_format: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    sync: bool = False
    dry_run: bool = False
