"""`transrec export`."""

from pathlib import Path
from typing import Annotated

import typer

from transrec.cli.common import open_store

app = typer.Typer(help="Write what is stored to a file.", no_args_is_help=True, rich_markup_mode=None)

File = Annotated[Path, typer.Argument(metavar="FILE", help="CSV, JSON Lines or Parquet, by its extension.")]


@app.command()
def events(file: File) -> None:
    """Write every event, in order of arrival."""
    from transrec.store.files.exporter import export_events

    with open_store() as store:
        typer.echo(f"Wrote {export_events(store, file):,} events to {file}.")


@app.command()
def items(file: File) -> None:
    """Write every item but the deleted, with its attributes."""
    from transrec.store.files.exporter import export_items

    with open_store() as store:
        typer.echo(f"Wrote {export_items(store, file):,} items to {file}.")


@app.command()
def users(file: File) -> None:
    """Write every user, with their attributes."""
    from transrec.store.files.exporter import export_users

    with open_store() as store:
        typer.echo(f"Wrote {export_users(store, file):,} users to {file}.")
