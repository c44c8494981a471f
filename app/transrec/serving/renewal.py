"""When and where all items are compared anew, which replaces amendments with what every replica comes to."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf
from threading import Event
from time import monotonic

import structlog
from filelock import FileLock, Timeout

from transrec.core.digests import differing
from transrec.core.settings import Settings
from transrec.serving.catalogue import Catalogue
from transrec.serving.cold_start import ColdItems
from transrec.serving.likeness import Descriptions
from transrec.serving.model import Model
from transrec.serving.neighbours import Neighbours
from transrec.serving.renewal_child import run_child
from transrec.serving.shelf import Shelf, is_large

_URGENT_REST, _CHILD_REST, _OWN_REST = 1, 20, 100
"""Between two renewals, in times the length of the last. One in this process slows requests while it runs."""
_PATIENCE_SECONDS = 300
"""How long a child may try to get by on idle cores."""

log = structlog.get_logger()


class Renewal:
    def __init__(self, settings: Settings, catalogue: Catalogue) -> None:
        self._settings, self._shelf = settings, Shelf(settings.home)
        self._notice = self._shelf.folder / "renewed"  # what the last child printed
        self._notice_read = self._read_notice()
        self._ended, self._took, self._rest = -inf, 0.0, _OWN_REST
        self.descriptions = self._describe(catalogue)

    def cold_items(self, model: Model, folder: str, catalogue: Catalogue) -> ColdItems:
        descriptions = self.descriptions
        shared = folder and is_large(catalogue)
        whole = self._shelf.neighbours(model, folder, descriptions) if shared else Neighbours.of(model, descriptions)
        return ColdItems(descriptions, whole)

    def at_once(self, catalogue: Catalogue) -> None:
        if self.descriptions.digest != catalogue.attributes_digest:
            began = monotonic()
            self.descriptions = self._describe(catalogue)
            self._start_rest(monotonic() - began, _OWN_REST)

    def at_leisure(
        self, newest: Callable[[], Catalogue], folders: Sequence[str], urgent: Callable[[], bool], stop: Event
    ) -> None:
        """Take up what another worker's child has left, or else renew if that is due. It blocks."""
        if not is_large(catalogue := newest()):
            if self._is_due(urgent()):
                self.at_once(catalogue)
            return
        try:
            with suppress(Timeout), FileLock(self._shelf.folder / "lock", blocking=False):
                if self._read_notice() == self._notice_read and self._is_due(urgent()):
                    self._run_child(folders, urgent, stop)
            self._take_up(newest)
        except OSError as error:
            if self._is_due(urgent()) and not stop.is_set():
                log.warning("Items are compared in the worker itself, which slows requests", error=str(error))
                self.at_once(newest())

    def _describe(self, catalogue: Catalogue) -> Descriptions:
        return self._shelf.descriptions(catalogue) if is_large(catalogue) else Descriptions.of(catalogue)

    def _is_due(self, urgent: bool) -> bool:
        return monotonic() >= self._ended + self._took * (_URGENT_REST if urgent else self._rest)

    def _start_rest(self, took: float, rest: int) -> None:
        self._ended, self._took, self._rest = monotonic(), took, rest

    def _run_child(self, folders: Sequence[str], urgent: Callable[[], bool], stop: Event) -> None:
        """A process cannot be given its priority back, so one that must hurry starts again."""
        deadline = monotonic() + _PATIENCE_SECONDS

        def cannot_wait() -> bool:
            return stop.is_set() or urgent() or monotonic() > deadline

        for when_idle, give_up in ((True, cannot_wait), (False, stop.is_set)):
            if not give_up() and (notice := run_child(self._settings, folders, when_idle, give_up)):
                self._notice.write_text(notice)
                return

    def _read_notice(self) -> str:
        with suppress(OSError):
            return self._notice.read_text()
        return ""

    def _take_up(self, newest: Callable[[], Catalogue]) -> None:
        notice = self._read_notice()
        if notice == self._notice_read or not notice.endswith("\n"):
            self._notice_read = notice
            return
        self._notice_read = notice
        digest, took = notice.split()
        found = self._shelf.find(bytes.fromhex(digest))
        if found is None:
            raise FileNotFoundError(f"Nothing could be kept in {self._shelf.folder}. Check the disk and TRANSREC_HOME.")
        self._start_rest(float(took), _CHILD_REST)
        stamps = newest().stamps
        # It may be of another database that uses the same home.
        theirs, own = (len(differing(some.stamps, stamps)) for some in (found, self.descriptions))
        if len(found.stamps) <= len(stamps) and theirs <= own:
            self.descriptions = found
