"""Reading a column of times. The whole column has one form, apart from ISO 8601, which is always understood."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

import duckdb
import pyarrow as pa

from transrec.core.errors import InvalidInput
from transrec.core.events import EARLIEST, MAX_AHEAD
from transrec.store.files.cells import MISSING
from transrec.store.files.source import ROW
from transrec.store.files.stage import Reading, Stage, literal, missing

_MICROSECONDS_IN = {"seconds": 1e6, "milliseconds": 1e3, "microseconds": 1.0, "nanoseconds": 1e-3}
_SPREADSHEET_1970 = 25569  # its number for the first day of that year
_ORDERS = {
    "day-first": ["%d/%m/%y", "%d/%m/%Y", "%d.%m.%y", "%d.%m.%Y", "%d-%m-%Y"],
    "month-first": ["%m/%d/%y", "%m/%d/%Y", "%m.%d.%y", "%m.%d.%Y", "%m-%d-%Y"],
}
_UNMISTAKABLE = [
    *(f"%Y{mark}%m{mark}%d" for mark in "-/."),
    *(form.replace("%b", month) for month in ("%b", "%B") for form in ("%d %b %Y", "%b %d, %Y", "%b %d %Y")),
    *("%d-%b-%y", "%d-%b-%Y", "%a, %d %b %Y"),
]
_DIGITS = {"%Y%m%d": 1, "%Y%m%d%H": 1e2, "%Y%m%d%H%M": 1e4, "%Y%m%d%H%M%S": 1e6}
_UNCLEAR_DIGITS = {"%y%m%d": 6, "%d%m%y": 6, "%m%d%y": 6, "%d%m%Y": 8, "%m%d%Y": 8}
_CLOCKS = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%H:%M:%S GMT", "%H:%M:%S UTC"]
_ZONED_CLOCKS = ["%H:%M:%S %z"]
_DOTTED = r"([01]?\d|2[0-3])[.h][0-5]\d(\.[0-5]\d)?"
_PACKED = r"([01]\d|2[0-3])([0-5]\d){1,2}"
_ISO_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?"
_ISO_UTC = rf"{_ISO_DATE}([ T]\d\d?:[\d:.]+Z?)?"
_ISO_ZONED = rf"{_ISO_DATE}[ T]\d\d?:[\d:.]+( ?[+-][\d:]+| UTC| GMT)"
_ISO = literal(f"{_ISO_UTC}|{_ISO_ZONED}")
_HOW = "Correct it, or give the form with --date-format, such as '%d/%m/%Y %H:%M', day-first, month-first or seconds"


def are_times_of_day(cells: Sequence[str | None]) -> bool:
    """A column named `time` may hold durations, so without colons every cell must fit one form."""
    given = [cell for cell in cells if cell and cell.lower() not in MISSING]
    if not given or re.search(r"\d:\d\d", given[0]):
        return bool(given)
    longest = max(map(len, given))  # A spreadsheet drops the leading zeros of 0930.
    by_day = longest > 3 and 2 * sum(len(cell) > 2 for cell in given) >= len(given)
    packed = by_day and all(re.fullmatch(_PACKED, cell.zfill(_packed_length(longest))) for cell in given)
    return packed or all(re.fullmatch(_DOTTED, cell) for cell in given)


def _packed_length(longest: int) -> int:
    return 4 if longest <= 4 else 6


def read_times(stage: Stage, name: str, clock: str | None, date_format: str | None) -> Reading:
    """`clock` is a column with the time of day, where the file keeps that apart from the date."""
    faults, text = {}, name
    if pa.types.is_timestamp(stage.schema.field(name).type) and not clock:
        value, note = f"make_timestamp(epoch_us({name}))", ""
    else:
        if clock:  # A spreadsheet gives a bare date a midnight, and a bare time a day.
            stage.change(name, f"{name}::VARCHAR")
            stage.change(clock, _with_colons(stage, clock))
            day = rf"regexp_replace({name}, '[ T]\d\d?:.*', '')"
            text = f"if({missing(clock)}, {name}, {day} || ' ' || {_time_of_day(clock)})"
        if numbers := _parse_numbers(stage, name, date_format):
            value, note = numbers
            value = _at_time_of_day(value, clock) if clock else value
        else:
            value, note = _parse_text(stage, name, text, date_format)
        faults[f"parsed_{name} IS NULL AND NOT {missing(name)}"] = (
            f"{{}} is not a time of the column's form ({note}). {_HOW}"
        )
    latest = (datetime.now(UTC) + MAX_AHEAD).replace(tzinfo=None)
    faults[f"parsed_{name} > '{latest}'"] = "{} is more than a day in the future. Correct it, or check --date-format"
    faults[f"parsed_{name} < '{EARLIEST:%Y-%m-%d}'"] = f"{{}} is before {EARLIEST.year}. Correct it, or leave it empty"
    return Reading(value, faults, note)


def _with_colons(stage: Stage, clock: str) -> str:
    packed = f"regexp_full_match({clock}, '\\d{{1,6}}')"
    longest = stage.scalar(f"SELECT max(strlen({clock})) FROM raw WHERE {packed}") or 0
    padded = f"if({packed}, lpad({clock}, {_packed_length(longest)}, '0'), {clock})"
    changed = rf"rtrim(regexp_replace({padded}, '^(\d\d?)[.h]?(\d\d)\.?(\d\d)?$', '\1:\2:\3'), ':')"
    return f"if(contains({clock}, ':'), {clock}, {changed})"


def _time_of_day(clock: str) -> str:
    return rf"regexp_extract({clock}, '\d\d?:.*')"


def _at_time_of_day(date: str, clock: str) -> str:
    """A date that has a time of its own keeps it."""
    since_midnight = f"""epoch_us({_strptime(f"'1970-01-01 ' || {_time_of_day(clock)}", "%Y-%m-%d")})"""
    whole = f"{missing(clock)} OR {date} <> date_trunc('day', {date})"
    return f"if({whole}, {date}, {date} + to_microseconds({since_midnight}))"


def _parse_numbers(stage: Stage, name: str, date_format: str | None) -> tuple[str, str] | None:
    """The SQL for a TIMESTAMP in UTC and the name of the form, or None for a column of text."""
    if date_format in _MICROSECONDS_IN:
        return _epoch(name, date_format, 0), f"epoch {date_format}"
    if date_format == "spreadsheet":
        seconds = f"round((try_cast(replace({name}, ',', '.') AS DOUBLE) - {_SPREADSHEET_1970}) * 86400)"
        return f"try(make_timestamp(({seconds} * 1e6)::BIGINT))", "spreadsheet days"
    if date_format and date_format not in _ORDERS:
        return None
    present = f"FROM raw WHERE NOT {missing(name)}"
    sample = f"SELECT try_cast({name} AS DOUBLE) AS number {present} LIMIT 1000"
    numeric, typical = stage.one(f"SELECT 2 * count(number) > count(*), median(abs(number)) FROM ({sample})") or (0, 0)
    if not numeric:
        return None

    def share(condition: str) -> float:
        return stage.scalar(f"SELECT avg(coalesce({condition}, false)::INT) {present}")

    digits = rf"regexp_replace({name}, '\.0+$', '')"
    for form, scale in _DIGITS.items():
        value = f"try_strptime({digits}, '{form}')"
        # Of counts of seconds, one in thirty looks like a date.
        if 1900_00_00 < typical / scale < 2100_00_00 and share(f"{value} IS NOT NULL") > 1 / 3:
            return value, form
    if 20_000 < typical < 80_000:
        cause = "{} may count days, as a spreadsheet does, or seconds. Pass --date-format spreadsheet, or seconds"
        raise stage.fault_where(name, f"NOT {missing(name)}", cause)
    for form, width in _UNCLEAR_DIGITS.items():
        is_date = f"year(try_strptime(lpad({digits}, {width}, '0'), '{form}')) BETWEEN 1900 AND 2100"
        if 10 ** (width - 2) < typical < 10**width and share(is_date) > 0.9:
            cause = f"{{}} may be a date without separators. Pass --date-format, such as '{form}', or seconds"
            raise stage.fault_where(name, f"NOT {missing(name)}", cause)
    # No two units overlap between 1973 and the year 5000.
    unit = next((unit for unit, size in _MICROSECONDS_IN.items() if typical * size < 1e17), "nanoseconds")
    least = 0 if unit == "seconds" else 1e14 / _MICROSECONDS_IN[unit]
    return f"coalesce({_epoch(name, unit, least)}, {_iso(name)})", f"epoch {unit}"


def _parse_text(stage: Stage, name: str, text: str, date_format: str | None) -> tuple[str, str]:
    if date_format and date_format not in _ORDERS:
        return f"coalesce({_given(stage, text, date_format)}, {_iso(text)})", date_format
    present = f"FROM raw WHERE NOT {missing(name)}"
    if not stage.one(f"SELECT 1 {present} AND NOT regexp_full_match({text}, {literal(_ISO_UTC)}) LIMIT 1"):
        return f"try_cast({text} AS TIMESTAMP)", "ISO 8601"
    odd = stage.one(f"SELECT {ROW}, {text} {present} AND NOT regexp_full_match({text}, {_ISO}) ORDER BY {ROW} LIMIT 1")
    return _parse_dates(stage, name, text, odd, date_format) if odd else (_iso(text), "ISO 8601")


def _parse_dates(stage: Stage, name: str, text: str, odd: tuple[int, str], order: str | None) -> tuple[str, str]:
    """The first value that is not ISO 8601 shows the form, and the whole column the order of day and month."""

    def fitting(dates: list[str]) -> str | None:
        return next(
            (date for date in dates if stage.scalar(f"SELECT {_strptime(literal(odd[1]), date)} > '1000-01-01'")), None
        )

    if date := fitting(_UNMISTAKABLE):
        return f"coalesce({_iso(text)}, {_strptime(text, date)})", date
    forms = {named: form for named, dates in _ORDERS.items() if order in (None, named) and (form := fitting(dates))}
    values = {named: f"coalesce({_iso(text)}, {_strptime(text, form)})" for named, form in forms.items()}
    if not values:
        raise stage.fault_where(name, f"{ROW} = {odd[0]}", f"{{}} is not a time of a known form. {_HOW}")
    if len(values) > 1:
        distinct = f"SELECT DISTINCT COLUMNS('^{name}') FROM raw"
        both = f"SELECT {values['day-first']} AS d, {values['month-first']} AS m FROM ({distinct})"
        lead, differ = stage.one(f"SELECT count(d) - count(m), bool_or(d <> m) FROM ({both})") or (0, 0)
        one_sided = stage.scalar(f"SELECT bool_or((d IS NULL) <> (m IS NULL)) FROM ({both})") if lead == 0 else True
        if differ and not one_sided:
            cause = "{} may be day-first or month-first, and no date in the column settles which. "
            cause += "Pass --date-format day-first or --date-format month-first"
            raise stage.fault_where(name, f"{values['day-first']} <> {values['month-first']}", cause)
        del values["month-first" if lead >= 0 else "day-first"]
    named, value = values.popitem()
    if order is None and forms[named].endswith("%y"):
        _refuse_year_first(stage, name, text, forms[named], odd[0])
    return value, named


def _refuse_year_first(stage: Stage, name: str, text: str, form: str, row: int) -> None:
    """Taken for years, the days of a few months would scatter a log over decades."""
    other = form[2].join(("%y", "%m", "%d"))
    distinct = f"SELECT DISTINCT COLUMNS('^{name}') FROM raw"
    both = f"SELECT {_strptime(text, form)} AS ends, {_strptime(text, other)} AS begins FROM ({distinct})"
    fits = f"count(begins) >= count(ends) AND max(begins) < '{datetime.now(UTC) + MAX_AHEAD:%Y-%m-%d %H:%M}'"
    if stage.scalar(f"SELECT {fits} AND max(begins) - min(begins) < max(ends) - min(ends) FROM ({both})"):
        cause = f"{{}} may begin or end with its year. Pass --date-format '{other}', day-first or month-first"
        raise stage.fault_where(name, f"{ROW} = {row}", cause)


def _iso(text: str) -> str:
    # Left to itself, the cast drops whatever follows the time, be it an offset or PM.
    zoned = f"try_cast(regexp_replace({text}, ' ([+-])', '\\1') AS TIMESTAMPTZ)"
    return f"""CASE
        WHEN regexp_full_match({text}, {literal(_ISO_UTC)}) THEN try_cast({text} AS TIMESTAMP)
        WHEN regexp_full_match({text}, {literal(_ISO_ZONED)}) THEN make_timestamp(epoch_us({zoned}))
    END"""


def _epoch(name: str, unit: str, least: float) -> str:
    """A number under `least` is of a coarser unit than the rest, and is not read."""
    number = f"try_cast({name} AS DOUBLE)"
    microseconds = f"try_cast({number} * {_MICROSECONDS_IN[unit]}::DOUBLE AS BIGINT)"
    return f"CASE WHEN abs({number}) >= {least} THEN try(make_timestamp({microseconds})) END"


def _strptime(text: str, date: str) -> str:
    def trying(clocks: list[str], *others: str) -> str:
        forms = [*others, *(f"{date}{gap}{clock}" for gap in (" ", ", ") for clock in clocks)]
        return f"make_timestamp(epoch_us(try_strptime({text}, [{', '.join(map(literal, forms))}])))"

    # Given both kinds at once, DuckDB keeps one row's offset for the later rows that have none.
    return f"coalesce({trying(_CLOCKS, date)}, {trying(_ZONED_CLOCKS)})"


def _given(stage: Stage, text: str, form: str) -> str:
    with_clock = "%H" in form or "%I" in form
    value = f"make_timestamp(epoch_us(try_strptime({text}, {literal(form)})))" if with_clock else _strptime(text, form)
    try:
        if "%" in form:
            stage.one(f"SELECT {value} FROM raw LIMIT 1")
            return value
    except duckdb.Error:
        pass
    names = ", ".join([*_ORDERS, *_MICROSECONDS_IN, "spreadsheet"])
    raise InvalidInput(f"--date-format: {form!r} is neither a pattern such as '%d/%m/%Y %H:%M' nor one of {names}.")
