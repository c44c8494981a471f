"""`transrec up`: import, train, then the API and the worker together."""

import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Annotated

import typer

from transrec.cli.common import open_store
from transrec.cli.serve import Host, Port, Workers, claim_address
from transrec.core.errors import InvalidInput

if TYPE_CHECKING:
    from socket import socket

    from transrec.store.store import Store


def up(
    events: Annotated[
        Path | None, typer.Argument(metavar="EVENTS", help="An event log to import first.", show_default=False)
    ] = None,
    items: Annotated[Path | None, typer.Option(metavar="FILE", help="A file of items and their attributes.")] = None,
    users: Annotated[Path | None, typer.Option(metavar="FILE", help="A file of users and their attributes.")] = None,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    workers: Workers = 1,
) -> None:
    """Import what is given, train if no model is live, then run the API and the worker until stopped.

    For a file that needs options, such as a date format or a column's name, run `transrec import` first.
    """
    with claim_address(host, port) as address, open_store() as store:
        if events or items or users:
            _import(store, events, items, users)
        train_first_model(store)
        run_together(store, address, workers)


def _import(store: "Store", events: Path | None, items: Path | None, users: Path | None) -> None:
    from transrec.cli.importing import run_import

    try:
        run_import(store, events, items, users)
    except InvalidInput as error:
        if " --" not in str(error):
            raise
        # The remedy names an option that `up` lacks.
        words = ["transrec", "import", *([str(events)] if events else [])]
        words += [word for name, file in (("--items", items), ("--users", users)) if file for word in (name, str(file))]
        raise InvalidInput(f"{error} Add that to `{shlex.join(words)}`, then run `transrec up` with no file.") from None


def train_first_model(store: "Store", *options: str) -> None:
    """In a child process, so that the one that goes on to serve never imports torch."""
    if store.models.live_id() is not None or not store.events.last_arrival():
        return
    print("Training the first model. After an install, this also compiles the numeric kernels, once.", flush=True)
    command = [sys.executable, "-P", "-m", "transrec", "train", *options]
    # In a session of its own, it hears of a stop once, from here, whichever signal this process got.
    with subprocess.Popen(command, start_new_session=True) as training:
        try:
            failed = training.wait()
        finally:
            training.terminate()
            training.wait()
    if failed:
        print("No model was trained, so lists hold popular items for now.", file=sys.stderr)


def run_together(store: "Store", address: "socket", workers: int = 1, advice: str = "") -> None:
    from transrec.api.server import run_server, url_of

    url = url_of(address)
    # Anything but a terminal may be a log.
    key = f"#key={store.keys.pair(store.settings).admin}" if sys.stdout.isatty() else ""
    address.listen()  # a request sent on reading this waits for its answer
    print(f"\nLists      {url}/users/USER_ID/recommendations\nAPI        {url}/docs\nDashboard  {url}/{key}")
    print(f"{advice}\nPress Ctrl-C to stop.", flush=True)
    with _working(store):
        run_server(address, workers)


@contextmanager
def _working(store: "Store") -> Iterator[None]:
    """The worker only waits for jobs here. It runs each in a child process."""
    from transrec_trainer.worker import Worker

    stop = Event()
    thread = Thread(target=Worker(store).run, args=[stop], name="worker")
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
