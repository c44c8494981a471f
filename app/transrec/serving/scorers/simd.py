"""Arithmetic for Numba loops that LLVM can turn into vector instructions."""

import numba
import numpy as np
from numba.core.cpu_options import ParallelOptions

kernel = numba.njit(
    cache=True,
    nogil=True,
    error_model="numpy",
    # Every liberty but assuming finite values: NaN marks a missing time or rating.
    fastmath={"reassoc", "contract", "arcp", "nsz"},
)

# Only `prange` is shared among threads: having Numba look at array expressions too triples the time to compile.
in_parallel = numba.njit(  # type: ignore[call-overload]
    cache=True,
    parallel=ParallelOptions(
        dict.fromkeys(("comprehension", "reduction", "setitem", "numpy", "stencil", "fusion"), False)
    ),
)


def seal(*arrays: object) -> None:
    """Make arrays read-only, as those of a loaded model are. Numba would compile each kernel for both kinds."""
    for array in arrays:
        if isinstance(array, np.ndarray):
            array.setflags(write=False)


@kernel
def exp(x: float) -> np.float32:
    """e^x for x ≤ 0, to float32 precision. A call to libm would keep the loop around it scalar."""
    power = max(np.float32(x) * np.float32(1.442695041), np.float32(-60))
    whole = np.floor(power + np.float32(0.5))
    rest = power - whole
    series = np.float32(1.535336e-4) * rest + np.float32(1.339887e-3)
    series = series * rest + np.float32(9.618437e-3)
    series = series * rest + np.float32(5.550332e-2)
    series = series * rest + np.float32(2.402265e-1)
    series = series * rest + np.float32(6.931472e-1)
    return (series * rest + np.float32(1)) * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@kernel
def log(x: float) -> np.float32:
    """ln x for a positive x, to float32 precision."""
    bits = np.float32(x).view(np.int32)
    power = np.int32(bits - 0x3F3504F3) >> 23  # so that what is left lies within a factor of √2 of 1
    rest = np.int32(bits - (power << 23)).view(np.float32)
    z = (rest - np.float32(1)) / (rest + np.float32(1))
    series = ((np.float32(2 / 7) * z * z + np.float32(2 / 5)) * z * z + np.float32(2 / 3)) * z * z + np.float32(2)
    return series * z + np.float32(0.69314718) * np.float32(np.int32(power))


@kernel
def dot(first: np.ndarray, second: np.ndarray) -> np.float32:
    total = np.float32(0)
    for place in range(len(first)):
        total += first[place] * second[place]
    return total
