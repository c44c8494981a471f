"""How a child process takes its orders, so that it never outlives the one that gave them."""

import os
import pickle
import signal
import sys
from threading import Thread
from typing import Any


def take_orders() -> Any:
    """From standard input, which the parent keeps open. The child must lead a process group: that dies with it."""
    orders = pickle.load(sys.stdin.buffer)
    Thread(target=_die_with_parent, daemon=True).start()
    return orders


def _die_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the parent's end of the pipe closes
    os.killpg(os.getpid(), signal.SIGKILL)
