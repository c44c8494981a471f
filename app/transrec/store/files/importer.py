"""Importing files, all or nothing."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from transrec.core.catalogue import Changed, ItemChange, UserChange
from transrec.core.errors import InvalidInput
from transrec.store.erasures import erased
from transrec.store.files.catalogue_file import CatalogueFile
from transrec.store.files.event_file import EventFile, read_events
from transrec.store.files.options import Options, Progress
from transrec.store.files.report import FileReport, Report
from transrec.store.ingest import Outcome, ingest
from transrec.store.items import put_items, retire_all_but
from transrec.store.ledger import Ledger, writing
from transrec.store.store import Store
from transrec.store.users import put_users

_ENTRIES_AT_ONCE = 20_000
_ERASED = "the user was erased"

Part = TypeVar("Part")


class _DryRun(Exception):
    """Rolls the import back."""


def import_files(
    store: Store,
    events: Path | None = None,
    items: Path | None = None,
    users: Path | None = None,
    options: Options | None = None,
    progress: Progress = lambda *_: None,
) -> Report:
    """Every file is read and checked first, so other writers wait only while the rows are stored."""
    options = options or Options()
    if options.sync and not items:
        raise InvalidInput("--sync retires the items that a file of items lacks. Give that file with --items.")
    # These two describe one file, which is that of the events if there is one.
    of_catalogue = replace(options, header=(), sheet=None) if events else options
    item_file = CatalogueFile(items, "item", of_catalogue, progress) if items else None
    user_file = CatalogueFile(users, "user", of_catalogue, progress) if users else None
    if item_file and options.sync and not item_file.entries:
        raise InvalidInput(f"{items}: it has no items, so --sync would retire them all. Export it again.")

    with ExitStack() as stack:
        event_file = stack.enter_context(read_events(events, options, progress)) if events else None
        with suppress(_DryRun), writing(store.database) as ledger:
            if item_file:
                _store_items(ledger, item_file, progress)
            if user_file:
                _store_users(ledger, user_file, progress)
            if event_file:
                _store_events(ledger, event_file, store.events.oldest_kept(), progress)
            if item_file and options.sync:
                item_file.report.retired = retire_all_but(ledger, item_file.entries)
            if options.dry_run:
                raise _DryRun
            store.database.driver.refresh_statistics(ledger.connection)
    return [file.report for file in (event_file, item_file, user_file) if file]


def _store_events(ledger: Ledger, file: EventFile, oldest_kept: int | None, progress: Progress) -> None:
    counts = np.zeros(len(Outcome), int)
    for batch in file.batches():
        counts += np.bincount(ingest(ledger, batch, oldest_kept), minlength=len(Outcome))
        progress("Storing events", counts.sum(), file.count)
    file.report.added, file.report.present, erasures, expired = counts.tolist()
    file.report.skipped.update({_ERASED: erasures, "older than TRANSREC_RETENTION_DAYS": expired})


def _store_items(ledger: Ledger, file: CatalogueFile, progress: Progress) -> None:
    for part in _parts(list(file.entries.items()), "Storing items", progress):
        changes = [
            ItemChange.model_construct(item_id=id_, attributes=it.attributes, hidden=it.hidden) for id_, it in part
        ]
        _count(file.report, put_items(ledger, changes, retired={id_ for id_, entry in part if entry.retired}))


def _store_users(ledger: Ledger, file: CatalogueFile, progress: Progress) -> None:
    for part in _parts(list(file.entries), "Storing users", progress):
        gone = erased(ledger.connection, part)  # also if they came back, as a row does not say how old it is
        file.report.skipped[_ERASED] += len(gone)
        changes = [
            UserChange.model_construct(user_id=id_, attributes=file.entries[id_].attributes)
            for id_ in part
            if id_ not in gone
        ]
        _count(file.report, put_users(ledger, changes))


def _parts(whole: Sequence[Part], step: str, progress: Progress) -> Iterator[Sequence[Part]]:
    for start in range(0, len(whole), _ENTRIES_AT_ONCE):
        yield whole[start : start + _ENTRIES_AT_ONCE]
        progress(step, min(start + _ENTRIES_AT_ONCE, len(whole)), len(whole))


def _count(report: FileReport, changed: Changed) -> None:
    report.added += changed.added
    report.updated += changed.updated
    report.present += changed.unchanged
