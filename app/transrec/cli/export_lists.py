"""`transrec export recommendations`."""

from pathlib import Path
from typing import Annotated

import typer

from transrec.cli.common import open_store
from transrec.cli.exporting import File


def recommendations(
    file: File,
    users: Annotated[Path | None, typer.Option(help="A file of user ids. Every user by default.")] = None,
    n: Annotated[int, typer.Option("--n", "-n", help="Items for each user.")] = 10,
    filter: Annotated[str | None, typer.Option(help="Only items that meet it, such as 'price < 50'.")] = None,
    boost: Annotated[list[str] | None, typer.Option(help="A factor and a filter, such as 2:on_sale.")] = None,
    exclude: Annotated[list[str] | None, typer.Option(help="An item to leave out.")] = None,
    context: Annotated[list[str] | None, typer.Option(help="A key and a value, such as device:phone.")] = None,
    diversity: Annotated[float, typer.Option(help="From 0 to 1.")] = 0,
    include_seen: Annotated[bool, typer.Option("--include-seen", help="Allow items that the user has seen.")] = False,
    include_attributes: Annotated[bool, typer.Option("--include-attributes", help="Add them as JSON.")] = False,
    at: Annotated[str | None, typer.Option(help="When the lists will be shown, in ISO 8601. Now by default.")] = None,
) -> None:
    """Write each user's list from the live model, one row for each item."""
    from pydantic import ValidationError

    from transrec.core.errors import InvalidInput
    from transrec.serving.export import export_lists
    from transrec.serving.requests import ListOptions
    from transrec.store.files.catalogue_file import read_ids

    repeated = {"boost": boost or [], "exclude": exclude or [], "context": context or []}
    switches = {"include_seen": include_seen, "include_attributes": include_attributes}
    try:
        options = ListOptions.model_validate(
            {"n": n, "filter": filter, "diversity": diversity, "at": at} | repeated | switches
        )
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidInput(f"--{fault['loc'][0]}: {fault['msg'].removeprefix('Value error, ')}.") from None
    with open_store() as store:
        user_ids = read_ids(users, "user") if users else store.users.ids()
        rows = export_lists(store, user_ids, options, file)
    typer.echo(f"Wrote {rows:,} recommendations for {len(user_ids):,} users to {file}.")
