"""Where a run trains."""

import os
import re
import sys

from transrec.core.errors import InvalidInput


def choose_device(asked: str = "auto") -> str:
    """`auto` is CUDA where there is one. Call this once the algorithm is imported."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", asked):
        raise InvalidInput(f"--device: there is no {asked!r}. Choose auto, cpu, cuda or cuda:N.")
    # An algorithm that has not imported torch has no use for a GPU, and torch takes seconds to load.
    if asked == "cpu" or (asked == "auto" and "torch" not in sys.modules):
        return "cpu"
    from torch import cuda

    if asked == "auto" and not cuda.is_available():
        return "cpu"
    number = int(asked.partition(":")[2] or os.environ.get("LOCAL_RANK", "0"))
    if number >= cuda.device_count():
        raise InvalidInput(f"--device: torch finds {cuda.device_count()} CUDA devices, so no cuda:{number}. Use cpu.")
    cuda.set_device(number)
    return f"cuda:{number}"
