"""How a text file lays out its table, judged from its first lines."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from transrec.core.errors import InvalidInput
from transrec.store.files.columns import Wanted, name_and_type
from transrec.store.files.header import filled, find_header
from transrec.store.files.source import MAX_LINE_LENGTH

_DELIMITERS = (",", ";", "\t", "::", "|")
_UNIT_SEPARATOR = "\x1f"  # stands in for ::, as parsers split at one character

csv.field_size_limit(MAX_LINE_LENGTH)


@dataclass(frozen=True)
class Layout:
    path: Path
    delimiter: str
    quoted: bool = True
    spaced: bool = True  # a space may come between a delimiter and a quote
    header: Sequence[str] = ()
    width: int = 0  # of the rows, which may end with a delimiter that the header lacks
    lines_above: int = 0  # the first row of data

    @property
    def character(self) -> str:
        return self.single(self.delimiter)

    def single(self, text: str) -> str:
        """With one character for each delimiter."""
        return text.replace("::", _UNIT_SEPARATOR) if self.delimiter == "::" else text

    def split(self, lines: Iterable[str], strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """The rows of the lines from `lines_above` on, each with the number of the line that it starts on."""
        reader = csv.reader(
            map(self.single, lines),
            delimiter=self.character,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.spaced,
            strict=strict,
        )
        line = self.lines_above + 1
        try:
            for cells in reader:
                yield line, cells
                line = self.lines_above + reader.line_num + 1
        except csv.Error:
            cause = "a quote is not closed where its value ends. Double a quote inside quotes"
            raise InvalidInput(f"{self.path}, line {line}: {cause}.") from None


def read_layout(path: Path, sample: list[str], wanted: Wanted, given_header: Sequence[str]) -> Layout:
    """The delimiter is the one that shows the wanted columns, or else splits the most rows as it does the header."""

    def attempt(delimiter: str) -> tuple[tuple[bool, int], Layout]:
        numbered = list(Layout(path, delimiter).split(sample))
        header, first = find_header([cells for _, cells in numbered], wanted, given_header)
        header = [name.encode(errors="surrogateescape").decode(errors="replace") for name in header]
        splits = sum(len(cells) - 1 for _, cells in numbered[max(first - 1, 0) :] if len(cells) == len(header))
        above = numbered[first][0] - 1 if first < len(numbered) else len(sample)
        # MovieLens' and RecBole's files know no quoting, and some of their titles start with a quote.
        quoted = delimiter != "::" and all(name_and_type(name)[1] != "token" for name in header)
        layout = Layout(path, delimiter, quoted, spaced=False, header=header, width=len(header), lines_above=above)
        return (wanted.fits(header), splits), layout

    layout = max(map(attempt, _DELIMITERS), key=lambda tried: tried[0])[1]
    rows = [cells for _, cells in layout.split(sample[layout.lines_above :]) if filled(cells)]
    spaced = any(cell.startswith(' "') for cells in rows for cell in cells) or (
        bool(rows) and len(rows[0]) > 1 and all(cell.startswith(" ") for cell in rows[0][1:])
    )
    layout = replace(layout, spaced=spaced and layout.quoted)
    row = next((cells for _, cells in layout.split(sample[layout.lines_above :]) if filled(cells)), layout.header)
    if filled(row[layout.width :]) or filled(layout.header[len(row) :]):
        return layout
    return replace(layout, header=layout.header[: len(row)], width=len(row))
