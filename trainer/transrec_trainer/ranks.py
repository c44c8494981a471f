"""The processes that `torchrun` starts. Without it there is one, which is the first, and torch is not imported."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

Value = TypeVar("Value")


def several() -> bool:
    return "RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1


def is_first() -> bool:
    return not several() or os.environ["RANK"] == "0"


def join() -> None:
    # Imported later, as DDP would, its default arguments would keep the group and its threads for good.
    import torch.distributed.nn  # noqa: F401
    from torch import cuda, distributed

    if not distributed.is_initialized():
        distributed.init_process_group("cpu:gloo,cuda:nccl" if cuda.is_available() else "gloo")


@contextmanager
def together() -> Iterator[None]:
    """Ends once every rank has: one that left early could take messages for the others with it."""
    if not several():
        yield
        return
    from torch import distributed

    join()
    yield
    from_first(None)
    gc.collect()  # DDP holds the group too, and a thread of it that outlives the interpreter aborts the process
    distributed.destroy_process_group()


def from_first(value: Value) -> Value:
    """The first rank's value, on every rank. All of them must call this."""
    if not several():
        return value
    from torch import device, distributed

    join()
    box = [value]
    distributed.broadcast_object_list(box, src=0, device=device("cpu"))
    return box[0]
