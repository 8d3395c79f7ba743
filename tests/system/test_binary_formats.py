"""Parquet and xlsx results, read back by other programs and compared with the JSON result."""

import csv
import json
import math
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

from command_line import run, run_json_query
from conda_python import require_conda_python

SPECIAL_ITEMS = ["=1+1", "007", "1e3", "a, b", 'say "x"', "čaj 🍵", "<r>x</r>", "_x0041_", "TRUE"]
GRAPH = "t # {0}\nv 0 C\nv 1 {1}\nv 2 a,b\ne 0 1 single\ne 1 2 =2\n"

PATTERN_KEYS = ["evaluations", "recommendations", "itemsets", "rules", "graphs", "sequences"]

QUERIES = {
    "itemsets": "itemsets north.csv south.csv --layout baskets --min-count 2 --max-size 2",
    "per_site": "itemsets north.csv south.csv --layout baskets --min-count 5 --per-site",
    "rules": "rules north.csv south.csv --layout baskets --min-count 2 --max-size 2 --measures all",
    "recommend": "recommend north.csv south.csv --layout baskets --basket 007 --min-count 1",
    "combined": "recommend north.csv south.csv --layout baskets --basket 007 --ranking combined"
    " --min-count 1",
    "popularity": "recommend north.csv --layout baskets --basket 007 --ranking popularity",
    "evaluate": "evaluate north.csv south.csv --layout baskets --holdout 50% --min-count 1",
    "count": "count north.csv south.csv --layout baskets --itemset 007,1e3 --itemset absent",
    "contrast": "contrast north.csv south.csv --layout baskets --min-count 2 --max-size 1",
    "empty": "rules north.csv --layout baskets --min-count 100",
    "incomplete": "itemsets north.csv absent.csv --layout baskets --min-count 4 --allow-missing",
    "labels": "rules sales.csv --basket-column id --item-column code --label-column name"
    " --min-count 1",
    "sequences": "sequences events.spmf --min-count 1",
    "sequence_rules": "sequences sales.csv --sequence-column card --time-column id"
    " --item-column code --label-column name --min-count 1 --rules",
    "graphs": "graphs graphs.tlf --min-count 2 --directed",
    "categories": "graphs graphs.tlf --min-count 2 --categories graphs.labels --significance 100%",
}


def flatten_json_result(result):
    """Returns the rows of the JSON `result` with the columns of a Parquet file."""
    rows = []
    for pattern in next(result[key] for key in PATTERN_KEYS if key in result):
        row = {key: math.inf if value == "Infinity" else value for key, value in pattern.items()}
        counts = row.pop("site_counts", {}) | row.pop("category_counts", {})
        row |= {f"count_{name}": count for name, count in counts.items()}
        if "labels" in result and "events" in row:
            row["events_labels"] = [
                [result["labels"].get(item, item) for item in event] for event in row["events"]
            ]
        for key in ["items", "antecedent", "consequent"]:
            if "labels" in result and key in row:
                row[f"{key}_labels"] = [result["labels"].get(item, item) for item in row[key]]
        rows.append(row)
    return rows


@pytest.fixture(scope="module")
def results(tmp_path_factory, shop):
    """Writes each query's result in both formats. Returns the directory and the JSON results."""
    directory = tmp_path_factory.mktemp("binary_formats")
    for name, offset in ("north", 0), ("south", 3):
        with open(directory / f"{name}.csv", "w", newline="", encoding="utf-8") as out:
            baskets = (["all", *SPECIAL_ITEMS[i + offset : i + offset + 4]] for i in range(6))
            csv.writer(out).writerows(baskets)
    (directory / "sales.csv").write_text(
        "id,code,name,card\n1,01,=Tea,x\n1,02,,x\n2,01,=Tea,x\n2,03,Milk,x\n"
    )
    (directory / "events.spmf").write_text("@ITEM=1=a, b\n1 2 -1 3 -1 1 3 4 -1 -2\n2 -1 -2\n")
    (directory / "graphs.tlf").write_text("".join(GRAPH.format(i, "NO"[i % 2]) for i in range(8)))
    (directory / "graphs.labels").write_text("<r>x</r>\n007\n" * 4)
    proxy = ["--config", shop.root / "client.conf"]
    query = ["rules", *proxy, "--dataset", "shop", "--min-count", 1]
    container = ["--container", directory / "saved.xml"]
    run(*query, "--save", "rules", *container)
    commands = {name: line.split() for name, line in QUERIES.items()} | {
        "proxy": ["itemsets", *query[1:]],
        "job": ["job", "fetch", run(*query, "--submit").stdout.strip(), *proxy],
        "saved": ["knowledge", "show", *container],
    }
    json_results = {}
    for name, command in commands.items():
        for extension in "json", "parquet", "xlsx":
            run(*command, "--output", f"{name}.{extension}", cwd=directory)
        json_results[name] = json.loads((directory / f"{name}.json").read_text())
    return directory, json_results


def read_parquet_files(paths):
    script = Path(__file__).with_name("parquet_dump.py")
    return json.loads(subprocess.check_output([require_conda_python(), script, *paths]))


@pytest.mark.heavy
def test_pandas_and_duckdb_read_parquet_equal_to_json(results):
    directory, json_results = results
    files = read_parquet_files(directory.glob("*.parquet"))
    for name, result in json_results.items():
        assert files[name]["rows"] == flatten_json_result(result), name
        assert (name == "empty") == (files[name]["rows"] == [])
        metadata = files[name]["metadata"]
        for key in "baskets", "min_count", "complete":
            assert metadata[key] == result[key], name
        assert [site["name"] for site in metadata["sites"]] == [
            site["name"] for site in result["sites"]
        ]
    assert files["incomplete"]["metadata"]["complete"] is False
    assert files["itemsets"]["metadata"]["query"] == "itemsets --min-count 2 --max-size 2"
    assert files["itemsets"]["types"] == {
        "items": "list<element: string not null>",
        "count": "int64",
        "support": "double",
    }
    assert {None, math.inf} < {row["conviction"] for row in files["rules"]["rows"]}


@pytest.mark.heavy
def test_parquet_with_several_row_groups_is_complete_in_either_order(tmp_path):
    source = tmp_path / "baskets.dat"
    lines = [range(365), range(8), range(4, 12)]
    source.write_text("".join(" ".join(map(str, line)) + "\n" for line in lines))
    queries = {"itemsets": ["--max-size", 2], "rules": ["--max-size", 2, "--with", 5]}
    for kind, options in queries.items():
        command = [kind, source, "--min-count", 1, *options]
        run(*command, "--output", tmp_path / f"{kind}.parquet")
        run(*command, "--output", tmp_path / f"unsorted_{kind}.parquet", "--sort", "none")
    files = read_parquet_files(tmp_path.glob("*.parquet"))
    assert files["itemsets"]["row_groups"] > 1
    for kind, options in queries.items():
        expected = run_json_query(kind, source, "--min-count", 1, *options)[kind]
        assert files[kind]["rows"] == expected
        assert sorted(map(str, files[f"unsorted_{kind}"]["rows"])) == sorted(
            map(str, files[kind]["rows"])
        )
        assert files[f"unsorted_{kind}"]["metadata"]["baskets"] == len(lines)


def assert_cell_equal(cell, expected, is_directed):
    """Compares the text or number `cell` of a worksheet with the JSON value `expected`."""
    if isinstance(cell, str):
        # Unlike Excel, neither openpyxl nor Gnumeric decodes _xHHHH_ in an inline string.
        cell = re.sub(r"_x([0-9A-F]{4})_", lambda match: chr(int(match[1], 16)), cell)
    if expected == []:
        assert not cell
    elif isinstance(expected, list) and isinstance(expected[0], list):
        assert list(csv.reader(cell.split(" -> "), skipinitialspace=True)) == expected
    elif isinstance(expected, list):
        edge_format = "{from}->{to}:{label}" if is_directed else "{from}-{to}:{label}"
        assert next(csv.reader([cell], skipinitialspace=True)) == [
            edge_format.format_map(entry) if isinstance(entry, dict) else entry
            for entry in expected
        ]
    elif expected is None or isinstance(expected, str):
        assert cell == (expected or "")
    else:
        assert float(cell) == pytest.approx(expected, rel=1e-15, abs=0)


def read_with_pandas(path):
    import pandas

    sheets = pandas.read_excel(path, None, header=None, dtype=object, keep_default_na=False)
    return [sheet.values.tolist() for sheet in sheets.values()]


def read_with_gnumeric(path):
    options = ["--recalc", "--export-file-per-sheet", "--export-type=Gnumeric_stf:stf_assistant"]
    subprocess.run(
        ["ssconvert", *options, "--export-options=format=raw", path, f"{path}.%n.txt"],
        env={**os.environ, "LC_ALL": "C.UTF-8"},
        check=True,
        capture_output=True,
    )
    texts = (Path(f"{path}.{sheet}.txt").read_text() for sheet in range(2))
    return [list(csv.reader(text.splitlines())) for text in texts]


@pytest.mark.heavy
@pytest.mark.parametrize("read_workbook", [read_with_pandas, read_with_gnumeric])
def test_spreadsheet_readers_read_xlsx_equal_to_json(results, read_workbook):
    directory, json_results = results
    for name, result in json_results.items():
        (headings, *rows), metadata_rows = read_workbook(directory / f"{name}.xlsx")
        expected_rows = flatten_json_result(result)
        for row, expected_row in zip(rows, expected_rows, strict=True):
            assert headings == list(expected_row)
            for cell, expected in zip(row, expected_row.values(), strict=True):
                assert_cell_equal(cell, expected, result.get("directed"))
        metadata = {row[0]: row[1] for row in metadata_rows}
        assert int(metadata["baskets"]) == result["baskets"]
        assert metadata["complete"] == json.dumps(result["complete"])
        assert metadata.get("missing site") == ("absent" if name == "incomplete" else None)
        assert metadata["query"].split()[0] in QUERIES


@pytest.mark.parametrize(
    "items, options, message",
    [
        (
            range(21),
            ["--min-count", 1],
            "has 2097151 rows, which exceeds the xlsx limit of 1048575",
        ),
        (
            [f"{i:0200}" for i in range(200)],
            ["--min-count", 1, "--kind", "closed"],
            "row 2 has a cell of 40398 characters, which exceeds the xlsx limit of 32767",
        ),
    ],
)
def test_a_result_beyond_the_worksheet_limits_is_refused(tmp_path, items, options, message):
    (tmp_path / "baskets.dat").write_text(" ".join(map(str, items)) + "\n")
    completed = run(
        "itemsets", "baskets.dat", *options, "--output", "r.xlsx", cwd=tmp_path, status=7
    )
    assert message in completed.stderr and "--format parquet or csv" in completed.stderr
    assert os.listdir(tmp_path) == ["baskets.dat"]


@pytest.mark.parametrize("format_name", ["parquet", "xlsx"])
def test_a_binary_format_refuses_a_terminal_before_reading_the_source(format_name):
    controller_fd, terminal_fd = pty.openpty()
    with open(controller_fd, "rb"), open(terminal_fd, "wb") as terminal:
        completed = run("rules", "absent.dat", "--format", format_name, stdout=terminal, status=2)
    assert f"terminal; specify --output FILE.{format_name}" in completed.stderr


def test_xlsx_cells_preserve_whitespace_and_markup_characters(tmp_path):
    import openpyxl.utils.escape

    items = [" leading", "trailing ", "a&b<c>'", "_x0041_"]
    baskets = tmp_path / "baskets.dat"
    baskets.write_text("1\n")
    options = [argument for item in items for argument in ("--itemset", f'"{item}"')]
    run("count", baskets, *options, "--output", tmp_path / "r.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "r.xlsx")["itemsets"]
    counted_itemsets = run_json_query("count", baskets, *options)["itemsets"]
    assert [openpyxl.utils.escape.unescape(cell.value) for cell in sheet["A"][1:]] == [
        itemset["items"][0] for itemset in counted_itemsets
    ]
    assert sheet["A1"].font.bold and not sheet["A2"].font.bold and sheet.freeze_panes == "A2"


def test_xlsx_columns_beyond_z_and_zz_are_in_order(tmp_path):
    import openpyxl

    table = tmp_path / "sales.csv"
    rows = (f"{site},{site}-{i},a\n" for site in range(1000, 1710) for i in range(1 + site % 3))
    table.write_text("site,id,item\n" + "".join(rows))
    columns = ["--site-column", "site", "--basket-column", "id", "--item-column", "item"]
    query = ["count", table, *columns, "--itemset", "a", "--per-site"]
    run(*query, "--output", tmp_path / "r.xlsx")
    headings, cells = openpyxl.load_workbook(tmp_path / "r.xlsx")["itemsets"].values
    (expected_row,) = flatten_json_result(run_json_query(*query))
    assert list(zip(headings, cells))[3:] == list(expected_row.items())[3:] and len(cells) == 713


def test_a_sheet_of_many_compressed_blocks_is_read_back_equal(tmp_path):
    import openpyxl

    baskets = tmp_path / "baskets.dat"
    baskets.write_text("".join(f"{i * 2654435761 % 2**32}\n" for i in range(12_000)))
    run("itemsets", baskets, "--min-count", 1, "--output", tmp_path / "r.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "r.xlsx", read_only=True)["itemsets"]
    assert sheet.calculate_dimension() == "A1:C12001"
    assert [row[0] for row in sheet.values] == ["items", *sorted(baskets.read_text().split())]
