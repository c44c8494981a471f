import gzip
from datetime import UTC, date, datetime
from itertools import permutations

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from transrec.core.errors import InvalidInput

CLEAN = "user_id,item_id,timestamp,rating\n007,a/b,1997-03-25 10:30:00,4.5\nNA,é,1997-04-02 00:00:00,3\n"
FIRST, SECOND = datetime(1997, 3, 25, 10, 30, tzinfo=UTC), datetime(1997, 4, 2, tzinfo=UTC)
EXPECTED = [("007", "a/b", FIRST, 4.5), ("NA", "é", SECOND, 3)]


def stored(store, *fields):
    events = [event for user in sorted(store.users.ids()) for event in store.events.of_user(user, 99).events[::-1]]
    fields = fields or ("user_id", "item_id", "timestamp", "rating")
    return [tuple(getattr(event, field) for field in fields) for event in events]


def with_times(first, second):
    return CLEAN.replace("1997-03-25 10:30:00", first).replace("1997-04-02 00:00:00", second)


def apart(first, second):
    return with_times(first, second).replace("timestamp", "Date,Time")


def with_header(header):
    return header + CLEAN[CLEAN.index("\n") :]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


SAME = {
    "clean": CLEAN,
    "names": with_header("Customer ID,StockCode,InvoiceDate,Stars"),
    "recbole": with_header("user_id:token,item_id:token,timestamp:float,rating:float").replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("4.5", "4,5"),
    "double colons": CLEAN.replace(",", "::"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "BOM, mixed line ends, none at the end": "\ufeff" + CLEAN.replace("\n", "\r\n", 1).rstrip(),
    "title": "sep=,\nProducts, by customer\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "stray spaces": CLEAN.replace(",", " ,\xa0"),
    "spaces before quotes": CLEAN.replace("a/b", ' "a/b"'),
    "index and extra columns": "".join(
        f"{index},{line},{note}\n"
        for index, line, note in zip(["", 0, 1], CLEAN.splitlines(), ["note", '"a,\nb"', '7" tall'], strict=True)
    ),
    "delimiter after the rows only": CLEAN.replace("4.5", "4.5,").replace(",3\n", ",3,\n"),
    "another encoding in a column that is not used": CLEAN.encode().replace(b"\n", b",caf\xe9\n"),
    "epoch seconds": with_times("859285800", "859939200.0"),
    "epoch milliseconds": with_times("859285800000", "8.599392e11"),
    "zones": with_times("1997-03-25T12:30:00+02:00", "1997-04-01 19:00:00 -0500"),
    "day-first": with_times("25/03/1997 10:30", "02/04/1997"),
    "day-first, one with a zone": with_times("25/03/1997 12:30:00 +0200", "02/04/1997 00:00"),
    "month-first": with_times("3/25/97 10:30 AM", "4/2/97 12:00 AM"),
    "dots": with_times("25.03.1997 10:30:00", "1997-04-02"),
    "month names": with_times("25 Mar 1997 10:30", "2 Apr 1997"),
    "ISO with AM": with_times("1997-03-25 10:30:00 AM", "1997-04-02 12:00:00 AM"),
    "digits": with_times("19970325103000", "19970402000000"),
    "digits to the minute": with_times("199703251030", "199704020000"),
    "date and time apart": apart("1997-03-25,10:30:00", "1997-04-02,00:00:00"),
    "time apart, with dots": apart("25.03.1997,10.30", "02.04.1997,0.00.00"),
    "time apart, with an h": apart("1997-03-25,10h30", "1997-04-02,NA"),
    "time apart, as four digits": apart("19970325,1030", "19970402,0000"),
    "time apart, as six digits": apart("1997-03-25,103000", "1997-04-02,000000"),
    "time apart, as a number": apart("1997-03-25,1030", "1997-04-02,0"),
    "digits and time apart": apart("19970325,10:30", "19970402,"),
    "epoch days and time apart": apart("859248000,12:30:00 +0200", "859939200,12:00 AM"),
    "epoch with its time again": apart("859285800,11:30", "859939200,"),
}


@pytest.mark.parametrize("form", SAME)
def test_a_log_as_it_was_exported_reads_as_a_clean_one(load, store, form):
    report = load(SAME[form])
    assert stored(store) == EXPECTED
    assert (report.added, report.skipped.total()) == (2, 0)


def test_every_format_holds_the_same_events(load, store, tmp_path):
    header = ["user", "item", "time", "rating"]
    load(gzip.compress(CLEAN.encode()), "LOG.CSV.GZ")
    assert stored(store) == EXPECTED

    rows = [(user, item, time.replace(tzinfo=None), rating) for user, item, time, rating in EXPECTED]
    workbook(tmp_path / "log.xlsx", about=[["Our shop"]], sales=[["Sales"], [], header, rows[0], [], rows[1]])
    pq.write_table(
        pa.Table.from_pylist([dict(zip(header, row, strict=True)) for row in rows]), tmp_path / "log.parquet"
    )
    lines = '{"user": "007", "item": "a/b", "time": 859285800}\n\n{"user": "NA", "item": "é", "time": 859939200}'
    assert load(None, "log.xlsx").present == load(None, "log.parquet").present == load(lines, "log.jsonl").present == 2
    assert load(CLEAN.encode("utf-16"), encoding="utf-16").present == 2


@pytest.mark.parametrize("delimiter", ["::", "\t"])
def test_movielens_needs_no_header(load, store, delimiter):
    load("1 1193 5 859285800\n1 661 3.5 859939200\n".replace(" ", delimiter), "ratings.dat")
    assert stored(store) == [("1", "1193", FIRST, 5), ("1", "661", SECOND, 3.5)]


def test_ids_lose_a_point_zero_only_where_every_number_has_one(load, store):
    load("user,item\n17850.0,1.0\nguest,1.5\n")
    assert stored(store, "user_id", "item_id") == [("17850", "1.0"), ("guest", "1.5")]


def test_only_cells_are_tidied(load, store, tmp_path):
    load('{"user_id": " a ", "item_id": "1.0"}\n{"user_id": 7, "item_id": "\'=x"}\n', "log.jsonl")
    columns = {"user_id": [12345678901.0, float("nan")], "item_id": pa.array([" b", "c"]).dictionary_encode()}
    pq.write_table(pa.table(columns | {"date": [date(1997, 4, 2)] * 2}), tmp_path / "log.parquet")
    assert load(None, "log.parquet").skipped["no user"] == 1
    assert stored(store, "user_id", "item_id", "timestamp") == [
        (" a ", "1.0", None),
        ("12345678901", " b", SECOND),
        ("7", "'=x", None),
    ]


def test_a_typed_date_is_joined_to_its_time_of_day(load, store, tmp_path):
    columns = {"user": [1, 1], "item": [2, 3], "date": [FIRST.date(), SECOND.date()], "time": [FIRST.time(), None]}
    pq.write_table(pa.table(columns), tmp_path / "log.parquet")
    load(None, "log.parquet")
    assert stored(store, "timestamp") == [(FIRST,), (SECOND,)]


def test_rows_without_ids_are_counted_and_a_second_import_adds_nothing(load, store):
    log = "user,item\nu,b\n,a\nu,\nuser,item\nu,a\nu,b\n"
    first, second = load(log), load(log)
    assert +first.skipped == {"no user": 1, "no item": 1, "the header again": 1}
    assert [(report.added, report.present) for report in (first, second)] == [(2, 1), (0, 3)]
    assert stored(store, "item_id", "timestamp") == [("b", None), ("a", None)]


def test_options_name_what_the_file_does_not(load, store):
    report = load(
        "u;a;01/02/2003;1.234;phone\n",
        header=["who", "what", "at", "paid", "device"],
        columns={"user_id": "Who", "item_id": "what", "timestamp": "at", "value": "paid"},
        context_columns=["device"],
        date_format="day-first",
        decimal=",",
        type="it's a sale",
    )
    assert stored(store, "timestamp", "value", "context", "type") == [
        (datetime(2003, 2, 1, tzinfo=UTC), 1234, {"device": "phone"}, "it's a sale")
    ]
    assert (report.columns["user_id"], report.columns["timestamp"]) == ("who", "at (day-first)")


@pytest.mark.parametrize(
    ("form", "times"), [("spreadsheet", ("35514.4375", "35522")), ("%y%m%d %Hh%M", ("970325 10h30", "970402 00h00"))]
)
def test_a_date_format_reads_what_the_column_does_not_settle(load, store, form, times):
    with pytest.raises(InvalidInput, match="--date-format: '%Q'"):
        load(with_times(*times), date_format="%Q")
    load(with_times(*times), date_format=form)
    assert stored(store) == EXPECTED


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["19970325", "NA"], {}, ["1997-03-25", None]),
        (["24/01/15", "20/02/15"], {}, ["2015-01-24", "2015-02-20"]),
        (["24/01/15", "24/02/20"], {"date_format": "day-first"}, ["2015-01-24", "2020-02-24"]),
        (["24/01/15", "24/02/20"], {"date_format": "%y/%m/%d"}, ["2024-01-15", "2024-02-20"]),
        (["1", "2", "100000"], {}, ["1970-01-01", "1970-01-01", "1970-01-02"]),
    ],
)
def test_dates_that_resemble_another_form(load, store, cells, options, expected):
    load("user,item,date\n" + "".join(f"u{row},a,{cell}\n" for row, cell in enumerate(cells)), **options)
    assert [time and f"{time:%Y-%m-%d}" for (time,) in stored(store, "timestamp")] == expected


def test_no_time_is_read_by_the_form_of_a_row_above_it(load, store):
    clocks = {
        "": "00:00:00",
        " 10:30": "10:30:00",
        " 10:30:05.25": "10:30:05.250000",
        " 1:30 PM": "13:30:00",
        " 10:30:05 -0200": "12:30:05",
        " 10:30:05 GMT": "10:30:05",
    }
    rows = [clock for pair in permutations(clocks, 2) for clock in pair]
    load("user,item,date\n" + "".join(f"u{row:02},a,25/03/1997{clock}\n" for row, clock in enumerate(rows)))
    assert [str(time.time()) for (time,) in stored(store, "timestamp")] == [clocks[clock] for clock in rows]


@pytest.mark.parametrize("first", ["", "NA"])
def test_a_time_column_is_used_though_it_starts_with_a_gap(load, store, first):
    load(f"user,item,date,time\nu,a,1997-04-02,{first}\nu,a,1997-03-25,10:30\n")
    assert stored(store, "timestamp") == [(FIRST,), (SECOND,)]


@pytest.mark.parametrize("spent", [("10.30", "7.85"), ("1030", "95"), ("45", "130")])
def test_a_time_column_of_durations_is_not_used(load, store, spent):
    report = load(apart(f"1997-03-25,{spent[0]}", f"1997-04-02,{spent[1]}"))
    assert "Not used: Time" in report.notes
    assert stored(store, "timestamp") == [(FIRST.replace(hour=0, minute=0),), (SECOND,)]


@pytest.mark.parametrize(("days", "noted"), [("3321", True), ("1233", False), ("4321", False)])
def test_a_file_that_runs_newest_first_says_that_ties_keep_its_order(load, days, noted):
    report = load("user,item,date\n" + "".join(f"u,i{row},1997-03-0{day}\n" for row, day in enumerate(days)))
    assert any("newest first" in note for note in report.notes) == noted


def test_a_spreadsheets_day_is_joined_to_its_time_of_day(load, store):
    load(apart("35514,10:30", "35522,"), date_format="spreadsheet")
    assert stored(store) == EXPECTED


def test_money_may_have_a_sign_and_thousands(load, store):
    load('user,item,amount\nu,a,"€1.234,50"\nu,b,"-2,5"\nu,c,NULL\n')
    assert stored(store, "value") == [(1234.5,), (-2.5,), (None,)]


BAD = {
    "number": (CLEAN.replace(",3\n", ",good\n"), "line 3, column 'rating': 'good' is not a number"),
    "infinity": (CLEAN.replace(",3\n", ",inf\n"), "line 3, column 'rating'"),
    "below a title, a break and an empty row": (
        'Sales\nuser,item,note,rating\nu,a,"two\nlines",1\n\n , \nu,b,,x\n',
        "line 7, column 'rating'",
    ),
    "no such day": (with_times("1997-03-25", "1997-02-30"), "line 3, column 'timestamp'"),
    "no known form": (with_times("1997-03-25", "yesterday"), "line 3, column 'timestamp'.*--date-format"),
    "named zone": (with_times("1997-03-25", "1997-03-25 10:00:00 BST"), "line 3, column 'timestamp'"),
    "future": (with_times("1997-03-25", "9999-12-31"), "line 3, column 'timestamp'.*future"),
    "two units": (with_times("859285800", "859939200000"), "line 2, column 'timestamp'"),
    "day or month": (with_times("1/1/1997", "1/2/1997"), "line 3, column 'timestamp'.*--date-format day-first"),
    "day and month": (with_times("25/3/1997", "3/25/1997"), "line 3, column 'timestamp'"),
    "spreadsheet days": (with_times("35514.4375", "35522"), "line 2, column 'timestamp'.*--date-format spreadsheet"),
    "no such day in digits": (with_times("19970325", "19970230"), "line 3, column 'timestamp'"),
    "six digits": (with_times("970325", "970402"), "line 2, column 'timestamp'.*--date-format, such as '%y%m%d'"),
    "year last in digits": (with_times("25031997", "02041997"), "line 2, column 'timestamp'.*such as '%d%m%Y'"),
    "year first or last": (with_times("24/01/15", "24/02/20"), "line 2, column 'timestamp'.*--date-format '%y/%m/%d'"),
    "no such time beside digits": (apart("19970325,10:30", "19970402,25:61"), "line 3, column 'Date'"),
    "decimals or thousands": (CLEAN.replace("4.5", '"1,234"'), "line 2, column 'rating'.*--decimal"),
    "rounded id": (CLEAN.replace("NA", "1.23457E+11"), "line 3, column 'user_id'.*spreadsheet"),
    "long id": (CLEAN.replace("é", "é" * 257), "line 3, column 'item_id'.*longer than 256"),
    "control character": (CLEAN.replace("é", "a\x1b[0m"), "line 3, column 'item_id'.*control"),
    "encoding": (CLEAN.encode("cp1252"), "line 3, column 'item_id'.*--encoding"),
    "UTF-16": (CLEAN.encode("utf-16"), "--encoding utf-16"),
    "short row": (CLEAN + "u,a\n", "line 4, column 'timestamp': the header has 4 columns and this row 2"),
    "long row": (CLEAN + "u,a,,4,5\n", "line 4, column 5: the header has 4"),
    "open quote": ('user,item,note\nu,a,"tall\nu,b,\n', "line 2: a quote"),
    "context": ("user,item,context\nu,a,phone\n", "line 2, column 'context'.*--context-column"),
    "long line": (CLEAN * 40 + "x" * 2**21, "line 121: longer than"),
    "no user": (with_header("who,item,when,stars"), "'who', 'item'.*--user-column"),
    "empty": ("", "empty"),
}


@pytest.mark.parametrize("fault", BAD)
def test_a_fault_is_placed_and_nothing_is_stored(load, store, fault):
    content, message = BAD[fault]
    with pytest.raises(InvalidInput, match=message):
        load(content)
    assert store.events.count() == 0


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"user": 1, "item": 2}\n{"user": 1,}', "line 2, column 1[12]: not JSON"),
        ("a.jsonl", '{"user": 1, "item": 2}\n\n{"user": [1], "item": 2}', "line 3, column 'user'"),
        ("a.json", '[{"user": 1, "item": 2}]', "line 1: not a JSON object"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-9], "not a whole gzip"),
        ("a.parquet", CLEAN, "Parquet"),
        ("a.xlsx", CLEAN, "xlsx"),
        ("a.csv", None, "no such file"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 15 else "",
)
def test_a_broken_file_of_any_format_names_the_cause(load, name, content, message):
    with pytest.raises(InvalidInput, match=message):
        load(content, name)


def test_a_workbook_loses_no_sheet_and_no_error_silently(load, tmp_path):
    header = ["user", "item", "rating"]
    workbook(tmp_path / "log.xlsx", may=[header, [17850, 1, "#N/A"]], june=[[], header, [17850, 2, "#DIV/0!"]])
    with pytest.raises(InvalidInput, match=r"'may', 'june'.*--sheet"):
        load(None, "log.xlsx")
    with pytest.raises(InvalidInput, match="row 3, column 'rating'"):
        load(None, "log.xlsx", sheet="june")
    assert load(None, "log.xlsx", sheet="may").added == 1
