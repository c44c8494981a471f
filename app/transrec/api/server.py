"""Runs the app under uvicorn, in this process or in several that share its address."""

import gc
import multiprocessing
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from tempfile import TemporaryDirectory
from threading import Thread
from typing import TYPE_CHECKING, Any

import structlog
import uvicorn
import uvicorn._subprocess
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from transrec.api.protocol import Protocol
from transrec.core.errors import InvalidInput, TransrecError
from transrec.core.logs import configure_logs
from transrec.core.settings import Settings

if TYPE_CHECKING:
    from fastapi import FastAPI

SECONDS_TO_FINISH = 20


def bind(host: str, port: int, shared: bool = False) -> socket.socket:
    """Claim the address. Until a server listens on it, connections are refused and not left waiting."""
    address = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    address.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    if shared:
        address.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    try:
        address.bind((host, port))
    except OSError as error:
        address.close()
        raise _taken(host, port, error) from None
    return address


def _taken(host: str, port: int, error: OSError) -> InvalidInput:
    return InvalidInput(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port or --host.")


def url_of(address: socket.socket) -> str:
    host, port = address.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run_server(address: socket.socket, workers: int) -> None:
    """Serve, with the settings in the environment, until SIGTERM or Ctrl-C. Requests under way are finished."""
    config = uvicorn.Config(
        load_app() if workers == 1 else f"{__name__}:{_load_app_in_worker.__name__}",
        factory=workers > 1,
        workers=workers,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        http=Protocol,
        ws="none",
        timeout_keep_alive=75,  # longer than a load balancer's, which would otherwise meet closed connections
        timeout_graceful_shutdown=SECONDS_TO_FINISH,
        timeout_worker_healthcheck=60,
    )
    structlog.get_logger().info("serving", url=url_of(address), workers=workers)
    if workers == 1:
        with suppress(KeyboardInterrupt):  # uvicorn passes the signal on once it has stopped
            uvicorn.Server(config).run([address])
        return
    with TemporaryDirectory(prefix="transrec-metrics-") as metrics, _for_workers(address) as theirs:
        os.environ.update(PROMETHEUS_MULTIPROC_DIR=metrics, PYTHONSAFEPATH="1")
        # uvicorn would start each worker afresh. Forked from one process that has loaded the app, they share it.
        forking = uvicorn._subprocess.spawn = multiprocessing.get_context("forkserver")  # type: ignore[assignment]
        forking.set_forkserver_preload(["transrec.api.preload"])
        supervisor = _Supervisor(config, sockets=[theirs])
        supervisor.run()
    if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
        raise TransrecError("A worker could not start. The log above has the cause.")


class _OneEach(socket.socket):
    """Sent to a worker, it becomes a socket of the worker's own at the same address."""

    place: tuple[str, int]

    def __reduce__(self) -> tuple[Any, ...]:
        return _bind_in_worker, self.place


def _for_workers(address: socket.socket) -> socket.socket:
    """Linux deals connections evenly among sockets. From a shared one, the quickest worker takes nearly all."""
    if sys.platform != "linux" or address.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
        return address  # one that listens already may have connections waiting
    theirs = _OneEach(socket.AF_UNIX)
    theirs.place = host, port = address.getsockname()[:2]
    try:
        theirs.bind(f"\0transrec {host} {port}")  # or the workers of two servers that start together could mix
    except OSError as error:
        theirs.close()
        raise _taken(host, port, error) from None
    return theirs


def _bind_in_worker(host: str, port: int) -> socket.socket:
    with _failing_for_good():
        return bind(host, port, shared=True)


class _Supervisor(Multiprocess):
    def terminate_all(self) -> None:
        for address in self.sockets:
            address.close()  # or new connections would hang, unanswered, while the workers finish
        super().terminate_all()


def _stop_with_parent() -> None:
    """A worker that outlived a killed parent would hold the port against its replacement."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


@cache
def load_app() -> "FastAPI":
    from transrec.api.app import create_app  # a supervisor of workers has no use for FAISS and Numba

    gc.disable()  # it would walk a large catalogue again and again as that is read
    try:
        app = create_app(Settings())
    finally:
        gc.enable()
    gc.freeze()  # or each full collection walks everything loaded so far, and requests wait
    gc.set_threshold(2_000)  # so that the objects of requests under way are seldom walked, and no pass is long
    return app


def _load_app_in_worker() -> "FastAPI":
    Thread(target=_stop_with_parent, daemon=True).start()
    with _failing_for_good():
        return load_app()


@contextmanager
def _failing_for_good() -> Iterator[None]:
    configure_logs(Settings().log_level)
    try:
        yield
    except Exception as error:
        structlog.get_logger().error(str(error), exc_info=not isinstance(error, TransrecError))
        # On any other status, uvicorn starts the worker again, for ever. While unpickling, `sys.exit` would give 1.
        os._exit(STARTUP_FAILURE)
