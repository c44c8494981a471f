"""What commands share."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from transrec.store.store import Store


@contextmanager
def open_store() -> Iterator["Store"]:
    """The store that the environment names, migrated."""
    from transrec.core.logs import configure_logs
    from transrec.core.settings import Settings
    from transrec.store.store import Store

    settings = Settings()
    configure_logs(settings.log_level)
    with closing(Store.open(settings)) as store:
        yield store
