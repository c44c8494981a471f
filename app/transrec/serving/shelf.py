"""What is worked out from a large catalogue, kept in the home: one process works it out, and all of them map it."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from transrec.core import model_format
from transrec.core.errors import BrokenModel
from transrec.serving.catalogue import Catalogue
from transrec.serving.likeness import Descriptions
from transrec.serving.model import Model
from transrec.serving.neighbours import Neighbours

T = TypeVar("T")

LARGE = 100_000
"""Up to this many attribute values, each process works things out for itself in a moment."""
_EDITION = 1
"""Raise it when what is kept is worked out in another way. A new release starts afresh by itself."""
_CATALOGUES_KEPT, _ENTRIES_FOR_EACH = 2, 10
"""A process has the live model, an experiment's and two spares."""
_WAIT_SECONDS = 30
_KINDS = {
    "descriptions": "transrec.serving.likeness:Descriptions",
    "lexicon": "transrec.core.features:Lexicon",
    "neighbours": "transrec.serving.neighbours:Neighbours",
}


def is_large(catalogue: Catalogue) -> bool:
    return catalogue.attributes.holders.nnz > LARGE


class Shelf:
    """Any entry may be lost at any time. A process that has mapped one outlives its removal."""

    def __init__(self, home: Path) -> None:
        self.folder = home.absolute() / "likeness"
        self._edition = f"{version('transrec')} {_EDITION}"

    def descriptions(self, catalogue: Catalogue) -> Descriptions:
        return self._kept(self._entry(catalogue.attributes_digest), lambda: Descriptions.of(catalogue))

    def neighbours(self, model: Model, folder: str, descriptions: Descriptions) -> Neighbours:
        return self._kept(self._entry(descriptions.digest, folder), lambda: Neighbours.of(model, descriptions))

    def find(self, digest: bytes) -> Descriptions | None:
        with suppress(BrokenModel):
            return model_format.read(self._entry(digest) / "files", _KINDS)
        return None

    def _entry(self, digest: bytes, model_folder: str = "") -> Path:
        names = f"{self._edition} {digest.hex()}", model_folder
        return self.folder.joinpath(*(sha256(name.encode()).hexdigest()[:32] for name in names))

    def _kept(self, entry: Path, work_out: Callable[[], T]) -> T:
        files, value = entry / "files", None
        # Where the home is full or read-only, or another is too slow about it, the process keeps a copy of its own.
        with suppress(OSError, BrokenModel), FileLock(entry / "lock", _WAIT_SECONDS):
            os.utime(entry)
            os.utime(entry.parent)
            with suppress(BrokenModel):
                return model_format.read(files, _KINDS)
            value = work_out()
            _keep_newest(self.folder, _CATALOGUES_KEPT)
            _keep_newest(entry.parent, _ENTRIES_FOR_EACH)
            _write(value, files)
            return model_format.read(files, _KINDS)
        return work_out() if value is None else value


def _keep_newest(folder: Path, count: int) -> None:
    for old in sorted(filter(Path.is_dir, folder.iterdir()), key=os.path.getmtime)[:-count]:
        shutil.rmtree(old, ignore_errors=True)


def _write(value: object, folder: Path) -> None:
    def put(name: str, content: memoryview) -> None:
        (folder / name).write_bytes(content)

    shutil.rmtree(folder, ignore_errors=True)  # writing over a file would crash a process that has it mapped
    folder.mkdir()
    try:
        model_format.write(value, _KINDS, put)
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)  # the database may need the room
        raise
