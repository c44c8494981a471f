"""Where a run trains."""

import os
import re
import sys

import structlog

from transrec.core.errors import InvalidInput
from transrec_trainer import ranks

logger = structlog.get_logger()


def choose_device(asked: str = "auto") -> str:
    """`auto` is CUDA where it works. Call this once the algorithm is imported."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", asked):
        raise InvalidInput(f"--device: there is no {asked!r}. Choose auto, cpu, cuda or cuda:N.")
    own = os.environ.get("LOCAL_RANK", "0")
    if ranks.several() and asked.startswith("cuda:") and asked != f"cuda:{own}":
        raise InvalidInput(f"--device: under torchrun each process needs its own GPU, not {asked}. Use cuda.")
    # An algorithm that has not imported torch has no use for a GPU, and torch takes seconds to load.
    if asked == "cpu" or (asked == "auto" and "torch" not in sys.modules):
        return "cpu"
    from torch import cuda

    if asked == "auto" and not cuda.is_available():
        return "cpu"
    number = int(asked.partition(":")[2] or own)
    if number >= cuda.device_count():
        raise InvalidInput(f"--device: torch finds {cuda.device_count()} CUDA devices, so no cuda:{number}. Use cpu.")
    try:
        _try_out(number, with_triton=asked == "auto")
    except Exception as error:  # torch, Triton and the C compiler each fail in their own way
        cause = str(error).partition("\n")[0]
        if asked != "auto":
            raise InvalidInput(f"--device: torch cannot use cuda:{number} ({cause}). Use cpu.") from None
        logger.warning("The GPU cannot be used, so the CPU trains", error=cause)
        return "cpu"
    return f"cuda:{number}"


def _try_out(number: int, with_triton: bool) -> None:
    """torch finds cards that its build has no code for, and Triton needs a C compiler."""
    import torch

    torch.cuda.set_device(number)
    torch.ones((), device=f"cuda:{number}").item()
    if with_triton:
        from triton.runtime import driver

        driver.active.get_current_target()
