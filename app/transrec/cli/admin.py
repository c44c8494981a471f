"""`transrec keys` and `transrec migrate`."""

from pathlib import Path
from typing import Annotated

import typer

from transrec.cli.common import open_store
from transrec.core.errors import InvalidInput


def keys() -> None:
    """Print the API key and the admin key, as lines for a shell or a .env file."""
    with open_store() as store:
        pair = store.keys.pair(store.settings)
    print(f"TRANSREC_API_KEY={pair.api}\nTRANSREC_ADMIN_KEY={pair.admin}")


def migrate(
    from_sqlite: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", exists=True, dir_okay=False, help="Then copy this store into the empty PostgreSQL database."
        ),
    ] = None,
) -> None:
    """Create the database's schema, or bring it up to date."""
    from transrec.core.settings import Settings
    from transrec.store.store import Store
    from transrec.store.transfer import copy_store

    with open_store() as store:
        if from_sqlite:
            if store.database.embedded:
                raise InvalidInput("--from-sqlite copies into PostgreSQL. Name that in TRANSREC_DATABASE_URL.")
            with Store.open(Settings(database_url=f"sqlite:///{from_sqlite}")) as source:
                print(f"Copied {copy_store(source.database, store.database):,} rows.")
    print("The schema is up to date.")
