"""A file of events: checked as a whole, then handed over in batches."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import orjson
import pyarrow as pa
from pydantic import TypeAdapter, ValidationError

from transrec.core.arrays import Rows
from transrec.core.attributes import MAX_CONTEXT_KEYS, MAX_NAME_LENGTH, CheckedContext
from transrec.core.errors import InvalidInput
from transrec.core.events import MAX_AMOUNT
from transrec.store.batch import EVENT_SCHEMA, Batch, Batches
from transrec.store.files.columns import Wanted, name_and_type, position, spelling
from transrec.store.files.formats import open_source
from transrec.store.files.ids import read_ids
from transrec.store.files.numbers import Ambiguous, parse_numbers
from transrec.store.files.options import Options, Progress
from transrec.store.files.report import FileReport
from transrec.store.files.source import Source
from transrec.store.files.stage import Reading, Stage, literal, missing, one_ahead, staged
from transrec.store.files.times import are_times_of_day, read_times
from transrec.store.sql import sorted_json
from transrec.store.tables import UNTIMED, users

_TEXTS = ("user_id", "item_id", "type", "event_id", "recommendation_id")
_FAR_MORE = 10
_CONTEXT = TypeAdapter(CheckedContext)


class EventFile:
    def __init__(self, stage: Stage, options: Options) -> None:
        self.report = FileReport("events", stage.source.path)
        self._stage = stage
        self._drop_rows_without_ids()
        readings = _readings(stage, options)
        self.count = stage.rows
        self._describe(readings, options)
        # In order of user, each history is written at once. Each user's rows keep the file's order.
        self._sorted = stage.parse(readings, "user_id")

    def batches(self) -> Iterator[Batch]:
        """For one turn to write. The report is complete once they have all been taken."""
        extremes, untimed, steps, batches = [], 0, np.zeros(3, int), Batches()
        for batch in one_ahead(batches.of(self._stage.unguarded(pa.table(part), *_TEXTS)) for part in self._sorted):
            times = batch.times[batch.times != UNTIMED]
            extremes += [times.min(), times.max()] if len(times) else []
            untimed += len(batch) - len(times)
            steps += _steps(batch)
            yield batch
        if extremes:  # which shows at a glance if days were taken for months
            first, last = (np.datetime64(int(end(extremes)), "us").astype("datetime64[D]") for end in (min, max))
            self.report.notes.append(f"The events run from {first} to {last}.")
        if untimed and "timestamp" in self._stage.columns:
            self.report.notes.append(f"{untimed:,} of the events have no timestamp.")
        back, tied, forward = steps.tolist()
        if tied and back > _FAR_MORE * forward:
            self.report.notes.append(
                f"The file runs newest first, but {tied:,} events share their user's previous timestamp, and count as "
                "later than the row above. If they are earlier, reverse the file's rows and import it into a new store."
            )

    def _drop_rows_without_ids(self) -> None:
        stage, header = self._stage, self._stage.source.header
        reasons = {f"no {noun}": f"coalesce({noun}_id, '') = ''" for noun in ("user", "item")}
        if stage.source.has_cells:  # as in files that were joined end to end
            reasons["the header again"] = f"item_id = {literal(header[stage.columns['item_id']])}"
            reasons["the header again"] += (
                f" AND ltrim(user_id, chr(65279)) = {literal(header[stage.columns['user_id']])}"
            )
        self.report.skipped.update(stage.drop(reasons))

    def _describe(self, readings: dict[str, Reading], options: Options) -> None:
        header, columns, report = self._stage.source.header, self._stage.columns, self.report
        for name, reading in readings.items():
            parts = [part for part in columns if part == name or part.startswith(f"{name}_part")]
            taken = " and ".join(header[columns[part]] for part in parts) or f"{options.type} (from --type)"
            report.columns[name] = f"{taken} ({reading.note})" if reading.note else taken
        if unused := [name for place, name in enumerate(header) if name and place not in columns.values()]:
            report.notes.append(f"Not used: {', '.join(unused)}")
        if "timestamp" not in readings:
            report.notes.append("No timestamps, so the events have no order. --time-column names a column of them.")


@contextmanager
def read_events(path: Path, options: Options, progress: Progress) -> Iterator[EventFile]:
    wanted = Wanted.events({**options.columns, "type": ""} if options.type else options.columns)
    with TemporaryDirectory(prefix="transrec-") as scratch:
        source = open_source(path, wanted, options, Path(scratch))
        with staged(source, _columns(source, wanted, options), Path(scratch), progress) as stage:
            progress(f"Checking {path.name}", stage.rows, None)
            file = EventFile(stage, options)
            with ThreadPoolExecutor(1) as tidier:  # The sort has it all, so the copies need never reach the disk.
                tidier.map(Path.unlink, filter(Path.is_file, Path(scratch).iterdir()))
                yield file


def _steps(batch: Batch) -> Rows:
    """How often a user's next row is earlier, at the same time, and later."""
    timed = batch.times != UNTIMED
    steps = np.diff(batch.times[timed])[np.diff(batch.coded[users][1][timed]) == 0]
    return np.bincount(1 + np.sign(steps), minlength=3)


def _columns(source: Source, wanted: Wanted, options: Options) -> dict[str, int]:
    columns = wanted.require(source.header, str(source.path))
    for number, name in enumerate(options.context_columns):
        if (place := position(source.header, name)) is None:
            raise InvalidInput(f"--context-column: {source.path} has no column {name!r}.")
        columns[f"context_part{number}"] = place
        if columns.get("context") == place:
            del columns["context"]
    if "timestamp" in columns and (date := spelling(source.header[columns["timestamp"]])).endswith("date"):
        places = (position(source.header, name) for name in (date.removesuffix("date") + "time", "time"))
        if (place := next((place for place in places if place is not None), None)) is not None:
            first = next(source.batches({"time": place}), pa.table({"time": []}))["time"]
            if are_times_of_day(first.to_pylist()):
                columns["timestamp_part"] = place
    return columns


def _readings(stage: Stage, options: Options) -> dict[str, Reading]:
    readings = {name: read_ids(stage, name) for name in _TEXTS if name in stage.columns}
    if options.type:
        readings["type"] = Reading(literal(options.type))
    if "timestamp" in stage.columns:
        clock = "timestamp_part" if "timestamp_part" in stage.columns else None
        readings["timestamp"] = read_times(stage, "timestamp", clock, options.date_format)
    readings |= {name: _read_amounts(stage, name, options) for name in ("rating", "value") if name in stage.columns}
    if any(name.startswith("context") for name in stage.columns):
        readings["context"] = _read_contexts(stage)
    return {name: readings[name] for name in EVENT_SCHEMA.names if name in readings}


def _read_amounts(stage: Stage, name: str, options: Options) -> Reading:
    value, join, text = (
        f"if({missing(name)}, NULL, try_cast({name} AS DOUBLE))",
        "",
        f"if({missing(name)}, NULL, {name})",
    )
    plain = stage.source.delimiter != ";" and options.decimal != ","
    if not plain or stage.one(f"SELECT 1 FROM raw WHERE {text} IS NOT NULL AND {value} IS NULL LIMIT 1"):
        try:
            numbers = parse_numbers(stage.distinct(text), options.decimal, stage.source.delimiter)
        except Ambiguous as doubt:
            raise stage.fault_where(name, f"{name} = {literal(doubt.text)}", str(doubt)) from None
        value, join = stage.lookup(name, f"raw.{name}", numbers, pa.float64())
    faults = {
        f"parsed_{name} IS NULL AND NOT {missing(name)}": (
            f"{{}} is not a number. Correct it, or leave the column out with --{name}-column ''"
        ),
        f"abs(parsed_{name}) > {MAX_AMOUNT}": f"{{}} is larger than {MAX_AMOUNT:g}",
    }
    return Reading(value, faults, join=join)


def _read_contexts(stage: Stage) -> Reading:
    """From a column of JSON objects, from columns that each hold one key's values, or from both."""
    parts = [name for name in stage.columns if name.startswith("context")]
    keys = [name_and_type(stage.source.header[stage.columns[part]])[0] for part in parts]
    text = f"json_array({', '.join(f'raw.{part}' for part in parts)})::VARCHAR"
    contexts: dict[str, str | None] = {}
    for cells in stage.distinct(text):
        context: dict[str, object] = {}
        for part, key, cell in zip(parts, keys, orjson.loads(cells), strict=True):
            try:
                context |= orjson.loads(cell or "{}") if part == "context" else {key: cell}
                checked = _CONTEXT.validate_python(
                    {key: _text(value) for key, value in context.items() if value is not None}
                )
            except (TypeError, ValueError, ValidationError):
                cause = (
                    f"{{}} is not a context: up to {MAX_CONTEXT_KEYS} keys with text of up to {MAX_NAME_LENGTH} "
                    'characters, as in {"device": "phone"}. A column of plain values is named with --context-column'
                )
                raise stage.fault_where(part, f"{text} = {literal(cells)}", cause) from None
        contexts[cells] = sorted_json(checked) if checked else None
    value, join = stage.lookup("context", text, contexts, pa.string())
    return Reading(value, join=join)


def _text(value: object) -> object:
    return orjson.dumps(value).decode() if isinstance(value, int | float) else value
