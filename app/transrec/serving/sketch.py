"""A few kilobytes that tell a set of any size from one that is nearly the same, and name the rows that differ.

It is an invertible Bloom lookup table (Goodrich and Mitzenmacher, 2011). Each row is XORed, with a check, into one
cell of each of three tables. Rows that are in both sets cancel, and a cell left with one row gives it away.
"""

import numpy as np

from transrec.core.arrays import Rows

_TABLES = 3
_CELL = np.dtype("<u8")
UNIT = _TABLES * _CELL.itemsize
"""A sketch's length is a multiple of this. It can name about one row for each 11 bytes."""


def sketch_of(rows: Rows, room: int) -> bytes:
    """The rows are distinct."""
    return _cells(rows, room // UNIT).tobytes()


def differences(sketch: bytes, rows: Rows) -> Rows:
    """The rows that are in the sketched set or in these, but not in both. Of too many, it finds few or none."""
    width, found = len(sketch) // UNIT, np.zeros(0, np.uint64)
    cells = np.frombuffer(sketch, _CELL) ^ _cells(rows, width)
    for _ in cells:
        alone = np.unique(cells[cells == _checked(cells >> 32)] >> 32)
        if not len(alone):
            break
        cells ^= _cells(alone, width)
        found = np.union1d(found, alone)
    return found.astype(np.int64)


def _cells(rows: Rows, width: int) -> Rows:
    cells, rows = np.zeros((_TABLES, width), _CELL), rows.astype(np.uint64)
    if width:
        checked = _checked(rows)
        for salt, table in enumerate(cells, 2):
            np.bitwise_xor.at(table, (_hashed(rows, salt) % width).astype(np.intp), checked)
    return cells.ravel()


def _checked(rows: Rows) -> Rows:
    return rows << 32 | _hashed(rows, 1)


def _hashed(rows: Rows, salt: int) -> Rows:
    """32 bits, mixed as in SplitMix64."""
    mixed = (rows | salt << 32) * 0x9E3779B97F4A7C15
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9
    return (mixed ^ mixed >> 27) * 0x94D049BB133111EB >> 32
