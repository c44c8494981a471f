"""The leading singular directions of a sparse matrix."""

import numpy as np
from scipy.sparse import csr_array

from transrec.core.arrays import Floats

SPARE_DIRECTIONS = 10
POWER_STEPS = 4


def item_factors(matrix: csr_array, rank: int, seed: int) -> Floats:
    """V √D, float32, where U D V' is the matrix's best approximation of that rank. Columns past its own are 0.

    Randomised subspace iteration, as SciPy's `svds` refuses the small and empty matrices that a log can give.
    """
    factors, used = np.zeros((matrix.shape[1], rank), np.float32), np.flatnonzero(np.bincount(matrix.indices))
    matrix = matrix[:, used]  # most of a large catalogue may have no entry
    basis = np.random.default_rng(seed).standard_normal((matrix.shape[1], rank + SPARE_DIRECTIONS), np.float32)
    for _ in range(POWER_STEPS):
        basis = np.linalg.qr(matrix.T @ (matrix @ basis))[0]
    projected = matrix @ basis
    squares, directions = np.linalg.eigh(projected.T @ projected)
    found = (basis @ directions * squares.clip(0) ** 0.25)[:, ::-1][:, :rank]
    factors[used, : found.shape[1]] = found
    return factors
