"""`transrec export recommendations`."""

from pathlib import Path
from typing import Annotated

import typer

from transrec.cli.common import open_store
from transrec.cli.exporting import File


def recommendations(
    file: File,
    users: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A file of user ids. Every user by default.")
    ] = None,
    n: Annotated[int, typer.Option("--n", "-n", metavar="N", help="Items for each user.")] = 10,
    filter: Annotated[
        str | None, typer.Option(metavar="FILTER", help="Only items that meet it, such as 'price < 50'.")
    ] = None,
    boost: Annotated[
        list[str] | None, typer.Option(metavar="FACTOR:FILTER", help="Favour some items, as in 2:on_sale. Repeatable.")
    ] = None,
    exclude: Annotated[list[str] | None, typer.Option(metavar="ITEM", help="An item to leave out. Repeatable.")] = None,
    context: Annotated[
        list[str] | None, typer.Option(metavar="KEY:VALUE", help="Such as device:phone. Repeatable.")
    ] = None,
    diversity: Annotated[float, typer.Option(metavar="N", help="From 0 to 1. Higher makes a list more varied.")] = 0,
    include_seen: Annotated[bool, typer.Option("--include-seen", help="Allow items that the user has seen.")] = False,
    include_attributes: Annotated[
        bool, typer.Option("--include-attributes", help="Add items' attributes, as JSON.")
    ] = False,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="When the lists will be shown, in ISO 8601. Now by default.")
    ] = None,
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
        option, cause = fault["loc"][0], fault["msg"].removeprefix("Value error, ")
        if fault["type"].startswith("datetime"):
            cause = f"{at!r} is not an ISO 8601 time. Write it like 2030-01-31T09:00"
        raise InvalidInput(f"--{option}: {cause}.") from None
    with open_store() as store:
        user_ids = read_ids(users, "user") if users else store.users.ids()
        rows = export_lists(store, user_ids, options, file)
        if store.models.live_id() is None:
            typer.echo("No model is live, so the lists hold popular items. Run `transrec train` first.", err=True)
    typer.echo(f"Wrote {rows:,} recommendations for {len(user_ids):,} users to {file}.")
