"""Text in the cells of CSV files and spreadsheets.

Import tidies a cell, and a spreadsheet runs one that looks like a formula. Export guards text against both with a
leading apostrophe, which import takes off again.
"""

import pyarrow as pa
import pyarrow.compute as pc

WHOLE_WITH_POINT = r"-?\d+\.0+"
SCIENTIFIC = r"\d\.\d+[eE]\+\d+"
TOTAL = r"(?i:(grand )?totals?:?)"
MISSING = frozenset({"na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n"})
"""How programs write that a number or a time is missing, in lower case."""

_SPACE = r"[\s\p{Z}\v\x1c-\x1f\x85]"
_NEEDS_GUARD = rf"(?s)^'*(?:[=+\-@].*|{_SPACE}.*|.*{_SPACE}|{WHOLE_WITH_POINT}|{SCIENTIFIC}|{TOTAL})$"
_NEGATIVE_NUMBER = r"^'*-\d+(\.\d*[1-9])?$"


def trim(cells: pa.Array) -> pa.Array:
    """Without stray spaces, and null where that leaves nothing."""
    trimmed = _replace(pc.utf8_trim_whitespace(cells), _guarded(cells), cells)
    return _replace(trimmed, pc.equal(trimmed, ""), None)


def guard(texts: pa.Array) -> pa.Array:
    return pc.if_else(_needs_guard(texts), pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def unguard(cells: pa.Array) -> pa.Array:
    guarded = _guarded(cells)
    return pc.if_else(guarded, pc.utf8_slice_codeunits(cells, 1), cells) if pc.any(guarded).as_py() else cells


def _replace(cells: pa.Array, where: pa.Array, others: pa.Array | None) -> pa.Array:
    return pc.if_else(where, others, cells) if pc.any(where).as_py() else cells


def _guarded(cells: pa.Array) -> pa.Array:
    marked = pc.starts_with(cells, "'")
    return pc.and_(marked, _needs_guard(cells)) if pc.any(marked).as_py() else marked


def _needs_guard(texts: pa.Array) -> pa.Array:
    return pc.and_not(pc.match_substring_regex(texts, _NEEDS_GUARD), pc.match_substring_regex(texts, _NEGATIVE_NUMBER))
