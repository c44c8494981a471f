"""glibc hands freed memory back to the kernel early, and work that repeats then faults it in again each time."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def keep_freed_memory(up_to: int, in_blocks_of: int) -> None:
    """In bytes. A larger block still goes back at once."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, up_to)
        ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, in_blocks_of)
