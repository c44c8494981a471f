"""The process in which a worker runs one job. Its orders come on standard input."""

import os
import pickle
import signal
import sys
from contextlib import suppress
from threading import Thread

from transrec.core.errors import TransrecError
from transrec.core.logs import configure_logs
from transrec.store.store import Store
from transrec_trainer.job import carry_out


def _die_with_worker() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the worker's end of the pipe closes
    os.killpg(os.getpid(), signal.SIGKILL)


def main() -> None:
    settings, job, device = pickle.load(sys.stdin.buffer)
    Thread(target=_die_with_worker, daemon=True).start()
    configure_logs(settings.log_level)
    with suppress(TransrecError), Store.open(settings) as store:  # the failure is on the job's record
        carry_out(store, job, device)


if __name__ == "__main__":
    main()
