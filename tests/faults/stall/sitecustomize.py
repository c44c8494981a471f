"""On a trainer's PYTHONPATH, this freezes its job where it first opens a path that holds STALL_AT."""

import os
import sys
import time
from pathlib import Path


def stall(event, arguments):
    if event == "open" and os.environ["STALL_AT"] in str(arguments[0]):
        marker = Path(os.environ["STALL_MARKER"])
        if not marker.exists():
            marker.with_suffix(".new").write_text(str(os.getpid()))
            marker.with_suffix(".new").rename(marker)
            time.sleep(600)


sys.addaudithook(stall)
