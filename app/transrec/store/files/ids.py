"""Reading a column of ids or names."""

from transrec.core.ids import ID_PATTERN, MAX_ID_LENGTH
from transrec.store.files.cells import SCIENTIFIC, WHOLE_WITH_POINT
from transrec.store.files.stage import Reading, Stage, literal


def read_ids(stage: Stage, name: str) -> Reading:
    """Text stays as it is, unless a spreadsheet has given every number in the column a `.0`."""
    value, note = f"nullif({name}, '')", ""
    # The apostrophe of a guarded cell is no part of its id.
    length = f"length({name})" + (f" - starts_with({name}, '''')::INTEGER" if stage.source.has_cells else "")
    faults = {
        f"strlen({name}) > {MAX_ID_LENGTH} AND {length} > {MAX_ID_LENGTH}": (
            f"{{}} is longer than {MAX_ID_LENGTH} characters"
        ),
        f"NOT regexp_matches({name}, {literal(ID_PATTERN)})": "{} holds a control character, such as a line break",
    }
    if stage.source.has_cells and stage.one(f"SELECT 1 FROM raw WHERE contains({name}, '.') LIMIT 1"):
        pointed = f"regexp_full_match({name}, {literal(WHOLE_WITH_POINT)})"
        number = rf"regexp_full_match({name}, '-?\d+(\.\d+)?')"
        if stage.scalar(f"SELECT bool_and({pointed}) FROM raw WHERE {number}"):
            value, note = f"if({pointed}, split_part({name}, '.', 1), {name})", "without the .0"
        faults[f"regexp_full_match({name}, {literal(SCIENTIFIC)})"] = (
            "{} is an id that a spreadsheet has rounded. Export the file again with that column as text"
        )
    return Reading(value, faults, note)
