"""What an import did with each file."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class FileReport:
    kind: str  # events, items or users
    path: Path
    columns: dict[str, str] = field(default_factory=dict)  # by what it was taken for, the column and how it was read
    notes: list[str] = field(default_factory=list)
    added: int = 0
    updated: int = 0
    present: int = 0
    retired: int = 0
    skipped: Counter[str] = field(default_factory=Counter)  # by reason


Report = list[FileReport]
