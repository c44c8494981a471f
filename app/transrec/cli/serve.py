"""`transrec serve`: the API alone."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from transrec.cli.common import open_store

if TYPE_CHECKING:
    from socket import socket

Host = Annotated[
    str,
    typer.Option(
        metavar="ADDRESS",
        envvar="TRANSREC_HOST",
        help="The address to listen on. Beyond loopback, lists need the API key.",
    ),
]
Port = Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="The port to listen on.")]
Workers = Annotated[
    int, typer.Option(metavar="N", min=1, max=256, envvar="TRANSREC_WORKERS", help="Processes that serve requests.")
]


def claim_address(host: str, port: int) -> "socket":
    from transrec.api.server import bind

    os.environ["TRANSREC_HOST"] = host  # it decides whether a key is asked for, in every worker
    return bind(host, port)


def serve(host: Host = "127.0.0.1", port: Port = 8000, workers: Workers = 1) -> None:
    """Run the API alone."""
    from transrec.api.server import run_server

    with claim_address(host, port) as address:
        with open_store():  # so that a fault is told once, and not by each worker
            pass
        run_server(address, workers)
