"""`transrec keys` and `transrec migrate`."""

from transrec.cli.common import open_store


def keys() -> None:
    """Print the API key and the admin key, as lines for a shell or a .env file."""
    with open_store() as store:
        pair = store.keys.pair(store.settings)
    print(f"TRANSREC_API_KEY={pair.api}\nTRANSREC_ADMIN_KEY={pair.admin}")


def migrate() -> None:
    """Create the database's schema, or bring it up to date."""
    with open_store():
        print("The schema is up to date.")
