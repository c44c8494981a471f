"""`transrec import`."""

import codecs
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from transrec.cli.common import open_store
from transrec.core.errors import InvalidInput

if TYPE_CHECKING:
    from transrec.store.files.options import Options
    from transrec.store.files.report import FileReport
    from transrec.store.store import Store


class Decimal(StrEnum):
    point = "point"
    comma = "comma"


def _column(holds: str) -> Any:
    return typer.Option(metavar="NAME", help=f"The column of {holds}.")


def import_(
    events: Annotated[
        Path | None, typer.Argument(metavar="EVENTS", help="Events, as CSV, xlsx, JSON Lines or Parquet.")
    ] = None,
    items: Annotated[Path | None, typer.Option(metavar="FILE", help="Items: an id and attributes.")] = None,
    users: Annotated[Path | None, typer.Option(metavar="FILE", help="Users: an id and attributes.")] = None,
    event_type: Annotated[
        str | None, typer.Option("--type", metavar="TYPE", help="The type of all the events, such as purchase or view.")
    ] = None,
    sync: Annotated[bool, typer.Option("--sync", help="Retire the items that the file of items lacks.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report as usual, and store nothing.")] = False,
    user_column: Annotated[str | None, _column("user ids")] = None,
    item_column: Annotated[str | None, _column("item ids")] = None,
    time_column: Annotated[
        str | None,
        typer.Option(
            "--time-column", "--timestamp-column", metavar="NAME", help="The column of times, or '' for none."
        ),
    ] = None,
    type_column: Annotated[str | None, _column("event types, or '' for none")] = None,
    rating_column: Annotated[str | None, _column("ratings, or '' for none")] = None,
    value_column: Annotated[str | None, _column("amounts of money, or '' for none")] = None,
    event_id_column: Annotated[str | None, _column("event ids, or '' for none")] = None,
    context_column: Annotated[list[str] | None, _column("a context, such as the device. Repeatable")] = None,
    header: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="The columns' names, for a file that has no header.")
    ] = None,
    date_format: Annotated[
        str | None,
        typer.Option(
            metavar="FORM",
            help="day-first, month-first, seconds, milliseconds, spreadsheet, or a pattern such as '%d/%m/%Y %H:%M'.",
        ),
    ] = None,
    decimal: Annotated[Decimal | None, typer.Option(help="The decimal mark, where numbers leave it open.")] = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="Of text files, such as cp1252 or utf-16.")] = "utf-8",
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")] = None,
) -> None:
    """Load events, items and users from files, all or nothing.

    Columns are found by their usual names, such as CustomerID, SKU and OrderDate. An import cannot be undone. For a
    new kind of file, try --dry-run first.
    """
    from pydantic import TypeAdapter, ValidationError

    from transrec.core.attributes import MAX_NAME_LENGTH, Name
    from transrec.store.files.options import Options

    if not (events or items or users):
        raise InvalidInput("Nothing to import. Give a file of events, --items FILE or --users FILE.")
    try:
        codecs.lookup(encoding)
        TypeAdapter(Name | None).validate_python(event_type)
    except LookupError:
        raise InvalidInput(f"--encoding: {encoding!r} is unknown. Try utf-8, cp1252, latin-1 or utf-16.") from None
    except ValidationError:
        raise InvalidInput(f"--type: give 1 to {MAX_NAME_LENGTH} characters of plain text.") from None
    columns = {
        "user_id": user_column,
        "item_id": item_column,
        "timestamp": time_column,
        "type": type_column,
        "rating": rating_column,
        "value": value_column,
        "event_id": event_id_column,
    }
    options = Options(
        columns={field: name for field, name in columns.items() if name is not None},
        context_columns=context_column or (),
        header=[name.strip() for name in header.split(",")] if header else (),
        type=event_type,
        date_format=date_format,
        decimal=decimal and {Decimal.point: ".", Decimal.comma: ","}[decimal],
        encoding=encoding,
        sheet=sheet,
        sync=sync,
        dry_run=dry_run,
    )
    with open_store() as store:
        run_import(store, events, items, users, options)


def run_import(
    store: "Store", events: Path | None, items: Path | None, users: Path | None, options: "Options | None" = None
) -> None:
    """Import with a progress bar, and print the report."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from transrec.store.files.importer import import_files

    console = Console(stderr=True)
    layout = TextColumn("{task.description}", markup=False), BarColumn(), "{task.completed:,} rows", TimeElapsedColumn()
    with Progress(*layout, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Reading", total=None)

        def show(step: str, done: int, total: int | None) -> None:
            bar.update(task, description=step, completed=done, total=total)

        report = import_files(store, events, items, users, options, show)
    for file in report:
        for line in _lines(file):
            # Column names come from the file, and a terminal must not act on them.
            typer.echo("".join(character if character.isprintable() else "?" for character in line))
    if options and options.dry_run:
        typer.echo("Dry run: nothing was stored.")


def _lines(file: "FileReport") -> list[str]:
    counts = f"{file.added:,} added, {file.updated:,} updated, {file.present:,} already present"
    counts += f", {file.skipped.total():,} skipped" + (f", {file.retired:,} retired" if file.retired else "")
    width = max(map(len, file.columns))
    return [
        f"{file.kind.capitalize()} from {file.path}: {counts}",
        *(f"  {count:,} skipped: {reason}" for reason, count in file.skipped.items() if count),
        *(f"  {field:{width}} <- {column}" for field, column in file.columns.items()),
        *(f"  {note}" for note in file.notes),
    ]
