"""Finding the header among a file's first rows, or supplying one to MovieLens' files, which have none."""

import re
from collections.abc import Sequence

from transrec.store.files.columns import Wanted

SAMPLE_ROWS = 100

_GENRES = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror Musical "
    "Mystery Romance Sci-Fi Thriller War Western"
)
# By the fields that the file must have: what a row looks like with tabs between its cells, and their names.
_HEADERLESS = {
    ("user_id", "item_id"): {r"\d+\t\d+\t(10|\d(\.\d)?)\t\d{9,10}": "user_id item_id rating timestamp"},
    ("item_id",): {
        r"\d+\t[^\t]+\(\d{4}\)\t[^\t]*": "item_id title genres:list",
        r"\d+\t[^\t]*\t[^\t]*\t\t[^\t]*(\t[01]){19}": f"item_id title release_date video_release_date url {_GENRES}",
    },
    ("user_id",): {
        r"\d+\t[FM]\t\d+\t\d+\t[\w-]+": "user_id gender age occupation zip:text",
        r"\d+\t\d+\t[FM]\t[a-z]+\t[\w-]+": "user_id age gender occupation zip:text",
    },
}


def filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def find_header(rows: Sequence[Sequence[str]], wanted: Wanted, given: Sequence[str]) -> tuple[list[str], int]:
    """The columns' names, and the position of the first row of data.

    Where no row has the wanted names, it is the first that is wider than a title, for the error to quote.
    """
    if given:
        return list(given), 0
    widest = max(map(filled, rows), default=0)
    named = [place for place, row in enumerate(rows) if wanted.fits(row)]
    wide = [place for place, row in enumerate(rows) if 2 * filled(row) > widest]
    if not named and wide:
        for pattern, names in _HEADERLESS[tuple(wanted.required)].items():
            if re.fullmatch(pattern, "\t".join(rows[wide[0]])):
                return names.split(), wide[0]
    for place in [*(place for place in named if place in wide), *named, *wide]:
        return [cell.strip() for cell in rows[place]], place + 1
    return [], 0
