"""Sequences from tables, SPMF and XML files, with times as users spell them."""

import contextlib
import csv
import datetime
import json
import random
import sqlite3

import openpyxl
import pytest

from command_line import SHARED, run, run_json_query
from conda_python import require_conda_python
from sequence_oracle import (
    count_patterns,
    generate_sequences,
    list_result_patterns,
    list_rows,
    rank_patterns,
)
from tests import data_frames, public_data

SEQUENCES = generate_sequences(1)
ROWS = random.Random(1).sample(list_rows(SEQUENCES), len(list_rows(SEQUENCES)))
EXPECTED = rank_patterns(count_patterns(SEQUENCES, 3, {"max-gap": "3s"}))
COLUMNS = ["--sequence-column=card", "--time-column=day"]


def convert_day(day):
    """Maps day numbers to dates that span two months, some of which are ambiguous as d/m/y."""
    return datetime.datetime(2024, 1, 25, tzinfo=datetime.UTC) + datetime.timedelta(days=day)


def write_csv(path, rows, header=("card", "day", "product")):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def assert_expected_patterns(*arguments, max_gap="3d"):
    result = run_json_query("sequences", *arguments, "--min-count=3", f"--max-gap={max_gap}")
    assert (result["baskets"], list_result_patterns(result)) == (len(SEQUENCES), EXPECTED)
    return result


TIME_SPELLINGS = [
    (lambda time: f"{time:%Y-%m-%d}", []),
    (lambda time: f"{time:%d/%m/%Y}", []),
    (lambda time: f"{time:%m/%d/%Y} 8:30 PM", []),
    (lambda time: f"{time:%d %b %Y}", []),
    (lambda time: f"{time:%Y%m%d}", []),
    (lambda time: random.choice([f"{time:%F}T01:00+01:00", f"{time:%F} 00:00:00Z"]), []),
    (lambda time: f"{time.timestamp():.1f}", []),
    (lambda time: f"{time.timestamp():.0f}000000000", []),
    (lambda time: f"{time:%F} {random.randrange(24):02}:15", ["--time-unit=day"]),
    (lambda time: f"{time:%j}", ["--time-unit=day"]),
]


@pytest.mark.parametrize("format_time, options", TIME_SPELLINGS)
def test_time_spellings_give_the_same_result(tmp_path, format_time, options):
    rows = [(key, format_time(convert_day(day)), item) for key, day, item in ROWS]
    assert_expected_patterns(write_csv(tmp_path / "t.csv", rows), *COLUMNS, *options)


def test_table_formats(tmp_path):
    rows = [(key, convert_day(day).replace(tzinfo=None), item) for key, day, item in ROWS]
    workbook = openpyxl.Workbook()
    for row in [("card", "day", "product"), *rows]:
        workbook.active.append(row)
    workbook.save(tmp_path / "t.xlsx")
    records = [{"card": key, "day": str(time), "product": item} for key, time, item in rows]
    (tmp_path / "t.json").write_text(json.dumps(records))
    with contextlib.closing(sqlite3.connect(tmp_path / "t.sqlite")) as database, database:
        database.execute("CREATE TABLE sales (card, day, product)")
        database.executemany("INSERT INTO sales VALUES (:card, :day, :product)", records)
    assert_expected_patterns(tmp_path / "t.xlsx", *COLUMNS)
    assert_expected_patterns(tmp_path / "t.json", *COLUMNS)
    assert_expected_patterns(tmp_path / "t.sqlite", "--sql=SELECT * FROM sales", *COLUMNS)


@pytest.mark.heavy
def test_typed_parquet_times(tmp_path, monkeypatch):
    require_conda_python()
    for name, value in data_frames.LIBRARY_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    script = f"""
import pandas
frame = pandas.DataFrame({ROWS}, columns=["card", "step", "product"])
frame["day"] = pandas.to_datetime(frame["step"], unit="D", origin="2024-01-25", utc=True)
frame["date"] = frame["day"].dt.date
frame["day"] += pandas.to_timedelta(frame.index, unit="s")
frame.to_parquet("t.parquet")
"""
    data_frames.run_python(script, tmp_path)
    for column in "step", "day", "date":
        options = "--sequence-column=card", f"--time-column={column}", "--time-unit=day"
        assert_expected_patterns(tmp_path / "t.parquet", *options)


@pytest.mark.reference
def test_online_retail_table_equals_its_reference_sequences(tmp_path):
    table, sequences = (
        public_data.unpack(SHARED, f"online-retail.{suffix}", tmp_path)
        for suffix in ("csv", "spmf")
    )
    options = ["--sequence-column=CustomerID", "--time-column=InvoiceDate", "--time-unit=day"]
    options += ["--item-column=StockCode", "--where=Quantity>0", "--where=UnitPrice>0"]
    result = run_json_query("sequences", table, *options, "--min-count=65")
    counts = [row["count"] for row in result["sequences"]]
    assert (result["baskets"], len(counts), sum(counts)) == (4338, 22024, 1889586)
    code_path = public_data.unpack(SHARED, "online-retail.items", tmp_path)
    stock_codes = dict(line.split("\t")[:2] for line in code_path.read_text().splitlines())
    expected = list_result_patterns(run_json_query("sequences", sequences, "--min-count=65"))
    assert dict(list_result_patterns(result)) == {
        tuple(tuple(sorted(stock_codes[item] for item in event)) for event in pattern): count
        for pattern, count in expected
    }


def test_table_layouts(tmp_path):
    path = tmp_path / "t.csv"
    events = [(f"s{i}", *event) for i, sequence in enumerate(SEQUENCES) for event in sequence]
    write_csv(path, ROWS, ["card", "day", "page"])
    assert_expected_patterns(path, *COLUMNS, max_gap="3s")
    # A column with a basket's name must not merge events unless it is specified.
    write_csv(path, [(1, *row) for row in ROWS], ["session", "card", "day", "product"])
    assert_expected_patterns(path, *COLUMNS, max_gap="3s")
    write_csv(path, [(row[1], *row) for row in ROWS], ["visit", "card", "day", "product"])
    assert_expected_patterns(path, *COLUMNS, "--basket-column=visit", max_gap="3s")
    write_csv(path, [(key, day, "|".join(items)) for key, day, items in events])
    assert_expected_patterns(
        path, *COLUMNS, "--item-column=product", "--item-separator=|", max_gap="3s"
    )
    flags = [(key, day, *(int(item in items) for item in "abcd")) for key, day, items in events]
    write_csv(path, flags, ["card", "day", *"abcd"])
    assert_expected_patterns(path, *COLUMNS, "--layout=onehot", max_gap="3s")
    assert run_json_query("itemsets", path, *COLUMNS, "--layout=onehot")["baskets"] == len(events)


def format_xml(events, sequence_attribute="sequence"):
    transactions = (
        f'<transaction {sequence_attribute}="{key}" time="{time}"><item>{item}</item></transaction>'
        for key, time, item in events
    )
    return "<transactions>\n" + "\n".join(transactions) + "\n</transactions>"


def test_xml_attributes(tmp_path):
    path = tmp_path / "t.xml"
    rows = [(key, f"{convert_day(day):%m/%d/%Y}", item) for key, day, item in ROWS]
    path.write_text(format_xml([*rows, ("s0", "", "a")]))
    assert "1 of the transactions did not" in assert_expected_patterns(path)["notes"][0]
    path.write_text(format_xml(rows, "card"))
    assert_expected_patterns(path, "--sequence-column=card")
    result = run_json_query("itemsets", path, "--time-column=time", "--from=2024-02-01")
    assert result["baskets"] == sum(day >= 7 for _, day, _ in ROWS)
    path.write_text(format_xml([("1", "morning", "a")]))
    assert "are ignored" in run_json_query("itemsets", path)["notes"][0]
    assert "morning" in run("sequences", path, "--sequence-column=sequence", status=3).stderr


def test_spmf_sequences(tmp_path):
    path = tmp_path / "t.spmf"
    lines = [
        "".join(f"<{time}> {' '.join(items)} -1 " for time, items in sequence) + "-2\n"
        for sequence in SEQUENCES
    ]
    path.write_text("".join(lines))
    assert_expected_patterns(path, max_gap="3s")
    # Only the first line is eligible for the reader's fast path.
    path.write_text("7 7 -1 0 -1 -2\n7  -1 -1 0 -1 -2\n07 -1 1000000 -1 0 -1 -2\n7 -1 0 -2\n-2\n")
    result = run_json_query("sequences", path, "--min-count=2")
    assert result["baskets"] == 5
    assert list_result_patterns(result) == [((("0",),), 4), ((("7",),), 3), ((("7",), ("0",)), 3)]


def test_sequences_that_span_reader_threads(tmp_path):
    copy_count = 400
    rows = [(f"{key}-{copy}", day, item) for key, day, item in ROWS for copy in range(copy_count)]
    path = write_csv(
        tmp_path / "t.csv", [(*row, "x" * 40) for row in rows], "card day item x".split()
    )
    options = "--threads=3", "--max-gap=3s", f"--min-count={3 * copy_count}"
    result = run_json_query("sequences", path, *COLUMNS, *options)
    assert list_result_patterns(result) == [(key, count * copy_count) for key, count in EXPECTED]


def test_rows_without_a_key_or_a_time(tmp_path):
    rows = [(i, *row) for i, row in enumerate([*ROWS, ("", 1, "a"), ("s0", "NULL", "b")])]
    path = write_csv(tmp_path / "t.csv", rows, ["receipt", "card", "day", "product"])
    notes = assert_expected_patterns(path, *COLUMNS, max_gap="3s")["notes"]
    assert notes[0] == "t: 2 rows had no sequence id or no time; skipped"
    assert "are read as seconds" in notes[1]
    options = *COLUMNS, "--basket-column=receipt", "--time-unit=second"
    assert len(assert_expected_patterns(path, *options, max_gap="3s")["notes"]) == 2
    assert run_json_query("itemsets", path, *options)["baskets"] == len(rows)


def test_site_column_reports_a_divided_sequence(tmp_path):
    rows = [("x", 1, "a", "north"), ("x", 2, "b", "south"), ("y", 1, "a", "south")]
    path = write_csv(tmp_path / "t.csv", rows, ["card", "day", "product", "shop"])
    result = run_json_query(
        "sequences", path, *COLUMNS, "--site-column=shop", "--min-count=1", "--time-unit=day"
    )
    assert [site["baskets"] for site in result["sites"]] == [1, 2]
    assert len(result["notes"]) == 1 and "1 sequence id occurs at several" in result["notes"][0]


def test_a_week_starts_on_monday(tmp_path):
    rows = [("x", "1969-12-28", "a"), ("x", "1969-12-29", "b"), ("x", "1970-01-04 23:59", "c")]
    path = write_csv(tmp_path / "t.csv", rows)
    result = run_json_query("sequences", path, *COLUMNS, "--time-unit=week", "--min-size=3")
    assert list_result_patterns(result) == [((("a",), ("b", "c")), 1)]


@pytest.mark.parametrize(
    "times, options, message",
    [
        (["01/02/2024", "02/03/2024"], COLUMNS, "--date-order"),
        (["2024-03-01", "0"], COLUMNS, "both dates and plain numbers"),
        (["45352", "45353.5"], COLUMNS, "serial dates"),
        (["2024-03-01", "soon"], COLUMNS, "line 3"),
        (["1", "2"], COLUMNS[:1], "requires time-column"),
        (["1", "2"], ["--basket-column=card"], "specify sequence-column and time-column"),
    ],
)
def test_errors_name_the_remedy(tmp_path, times, options, message):
    path = write_csv(tmp_path / "t.csv", [("x", time, "a") for time in times])
    status = 3 if options == COLUMNS else 2
    assert message in run("sequences", path, *options, status=status).stderr
