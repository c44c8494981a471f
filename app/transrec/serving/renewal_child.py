"""The process that compares all items of a large catalogue anew, and leaves its work on the shelf."""

import gc
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from transrec.core.errors import TransrecError
from transrec.core.orders import take_orders
from transrec.core.settings import Settings
from transrec.serving.catalogue import Catalogue
from transrec.serving.model_files import ModelFiles
from transrec.serving.shelf import Shelf
from transrec.store.database import Database
from transrec.store.items import Items


def run_child(settings: Settings, folders: Sequence[str], when_idle: bool, give_up: Callable[[], bool]) -> str | None:
    """For the models in those folders. Returns a line with the digest and the CPU seconds, or None on giving up."""
    # In a group of its own, so that Ctrl-C reaches only the worker.
    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, process_group=0) as child:
        assert child.stdin and child.stdout
        if when_idle:
            with suppress(OSError, AttributeError):  # Linux alone has the second. Niceness still delays a request.
                os.setpriority(os.PRIO_PROCESS, child.pid, 19)
                os.sched_setscheduler(child.pid, os.SCHED_IDLE, os.sched_param(0))
        pickle.dump((settings, folders), child.stdin)
        child.stdin.flush()
        while child.poll() is None:
            if give_up():
                child.kill()
                return None
            time.sleep(0.1)
        if child.returncode:
            raise ChildProcessError(f"The process that compares items ended with status {child.returncode}.")
        return child.stdout.read().decode()


def main() -> None:
    gc.disable()
    settings, folders = take_orders()
    with closing(Database(settings)) as database:  # not the store, which a newer release on disk would migrate
        catalogue = Catalogue().updated(*Items(database).changed(0))
    shelf, files = Shelf(settings.home), ModelFiles(settings)
    descriptions = shelf.descriptions(catalogue)
    del catalogue
    for folder in folders:
        with suppress(TransrecError):  # a worker may still have a model whose files are gone
            shelf.neighbours(files.load(folder), folder, descriptions)
    print(descriptions.digest.hex(), time.process_time())


if __name__ == "__main__":
    main()
