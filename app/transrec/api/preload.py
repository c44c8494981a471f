"""Imported by the process that workers are forked from, so that they share its libraries, catalogue and model."""

import gc
import os
import signal
from contextlib import suppress

_STOPS = {signal.SIGTERM, signal.SIGINT}


def _preload() -> None:
    # Only now, as a library's threads inherit the signal mask that is in force when it is imported.
    from transrec.api.server import load_app
    from transrec.core.logs import configure_logs
    from transrec.core.settings import Settings

    configure_logs(Settings().log_level)
    load_app().state.store.close()  # a connection must not cross a fork


# The supervisor hears of a worker's end from this process, which must outlast a signal that is sent to them all.
signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
os.register_at_fork(after_in_child=lambda: signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPS))
with suppress(Exception):  # each worker then tries for itself, and tells why it fails
    _preload()
gc.collect()  # closes what a failed load left open
