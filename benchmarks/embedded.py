"""A store in a scratch folder with a model trained on it, for benchmarks of what the list pipeline adds to a model."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq

from transrec.cli.train import parse_settings
from transrec.core.jobs import JobRequest
from transrec.core.lockstep import alone
from transrec.core.settings import Settings
from transrec.serving.live import Live
from transrec.serving.pipeline import Listing, first_place
from transrec.serving.requests import ListOptions, Subject
from transrec.serving.users import User
from transrec.store.files.importer import import_files
from transrec.store.store import Store
from transrec_trainer.job import train_now


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("split", type=Path)
    parser.add_argument("--algorithm", default="hybrid")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    return parser


class Lists:
    def __init__(self, store: Store) -> None:
        live = Live(store.settings, store)
        self._store, self._view = store, live.views[live.model_id]

    def of(self, user_id: str, options: ListOptions, candidates: tuple[str, ...] | None = None) -> list[str]:
        users = [User(stored) for stored in self._store.histories.read([user_id]).values()]
        subject, place = (
            Subject(users=(user_id,), candidates=candidates),
            first_place(self._view, users, options.time()),
        )
        page = alone(Listing(self._view, subject, users, options, place).page())
        return [item["item_id"] for item in page["items"]]


@contextmanager
def trained(events: pa.Table, arguments: argparse.Namespace) -> Iterator[Lists]:
    """On those events, with the split's items and users where it has them."""
    catalogue = {kind: path for kind in ("items", "users") if (path := arguments.split / f"{kind}.parquet").exists()}
    with TemporaryDirectory() as home, Store.open(Settings(home=Path(home))) as store:
        pq.write_table(events, file := Path(home, "events.parquet"))
        import_files(store, events=file, **catalogue)
        train_now(store, JobRequest(algorithm=arguments.algorithm, settings=parse_settings(arguments.set), force=True))
        yield Lists(store)
