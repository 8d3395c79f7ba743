"""Parquet files as sources, and typed formats at sites, in uploads and against reference data."""

import functools
import http.server
import lzma
import threading

import pytest

from command_line import SHARED, run_json_query
from conda_python import require_conda_python
from packed_files import build_zip
from source_checks import mine_counts, query_agent_counts, start_agent
from tests import data_frames, public_data

EXPECTED = {"tea": 2, "jam": 1, "jam tea": 1}

WRITE_SAMPLES = """
import datetime as dt, decimal, pandas, pyarrow as pa, pyarrow.parquet as pq

def write_table(name, **columns):
    pq.write_table(pa.table(columns), f"{name}.parquet", row_group_size=70_000)

sales = pandas.DataFrame({"order": [1, 1, 2], "item": ["tea", "jam", "tea"]}, index=[4, 7, 8])
sales.astype({"item": "category"}).to_parquet("long.parquet", compression="zstd")
sales.to_parquet("renamed", partition_cols=["item"], index=False)
pandas.DataFrame({"order": [1, 1, 2, 2], "item": ["007", "it's a/b", "007", None],
    "year": [2024, 2024, 2025, 2025]}).to_parquet("partitioned", partition_cols=["year", "item"])
sales.to_excel("long.xlsx", index=False)
sales.to_json("long.json")
write_table("lists", id=[1, 2, 3, 4], items=[["tea", "jam", None], ["tea"], [], None])
write_table("nested", customer=[{"id": 1}, None, {"id": 1}], lines=[
    [{"sku": "tea", "qty": 1}, {"sku": "jam", "qty": 2}], [{"sku": "tea", "qty": 1}, None], []])
write_table("types",
    double=[5.0], single=pa.array([0.1], pa.float32()), flag=[True],
    price=[decimal.Decimal("-0.50")], big=pa.array([2**64 - 1], pa.uint64()),
    small=pa.array([-3], pa.int8()), day=[dt.date(2024, 3, 1)], clock=[dt.time(8, 30)],
    instant=pandas.to_datetime(["2024-03-01 09:26+01:00"]).as_unit("ns"), blob=[b"\\x00\\xff"],
    nan=[float("nan")], absent=pa.nulls(1))
write_table("flat",
    day=[dt.date(2024, 3, 1), None], small=pa.array([None, -3], pa.int8()), double=[0.5, None],
    instant=pa.array([None, 1_709_281_560_000], pa.timestamp("ms", "UTC")),
    text=[None, "twelve_bytes"], heap=["thirteen_byte", None])
long_items = [letter * 200 for letter in "ab"] * 2000
write_table("long_strings", order=[n // 2 for n in range(4000)], item=long_items)
write_table("irregular", order=["1", "1", "1", " 1", None, "NA", "2", "2", "order", "Total"],
    item=["tea", None, "", "jam", "egg", "egg", " tea", "tea", "item", None])
write_table("invalid", order=[1, 1, 2, 2], item=["item1", "item2", "item\\x01", "item1"])
write_table("large", order=[n // 3 for n in range(300_003)], item=["a", "b", "c"] * 100_001)
write_table("interleaved", order=[1, 2] * 1_000_000, item=["a", "a", "b", "b"] * 500_000)
"""


@pytest.fixture(autouse=True)
def library_environment(monkeypatch):
    for name, value in data_frames.LIBRARY_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="module")
def sample_directory(tmp_path_factory):
    require_conda_python()
    directory = tmp_path_factory.mktemp("parquet")
    data_frames.run_python(WRITE_SAMPLES, directory)
    return directory


@pytest.mark.heavy
@pytest.mark.parametrize(
    "name, options, expected",
    [
        ("long", [], EXPECTED),
        ("lists", [], EXPECTED),
        ("irregular", [], EXPECTED),
        ("long_strings", ["--max-size=1"], {"a" * 200: 2000, "b" * 200: 2000}),
        ("nested", ["--item-column=sku"], EXPECTED),
        ("nested", ["--item-column=sku", "--where=qty>1"], {"jam": 1}),
        ("large", ["--threads=2", "--ignore-item=c"], dict.fromkeys(["a", "b", "a b"], 100_001)),
    ],
)
def test_columns_lists_and_structs(sample_directory, name, options, expected):
    assert mine_counts(sample_directory / f"{name}.parquet", *options) == expected


@pytest.mark.heavy
def test_values_have_canonical_text(sample_directory):
    actual = mine_counts(sample_directory / "types.parquet", "--layout=attributes", "--max-size=1")
    expected = (
        "double=5|single=0.1|flag=true|price=-0.5|big=18446744073709551615|small=-3|"
        "day=2024-03-01|clock=08:30:00|instant=2024-03-01 08:26:00|blob=\\x00ff"
    )
    assert set(actual) == set(expected.split("|"))


@pytest.mark.heavy
def test_flat_columns_keep_values_and_nulls(sample_directory):
    actual = mine_counts(sample_directory / "flat.parquet", "--layout=attributes", "--max-size=1")
    expected = (
        "day=2024-03-01|small=-3|double=0.5|instant=2024-03-01 08:26:00|text=twelve_bytes|"
        "heap=thirteen_byte"
    )
    assert actual == dict.fromkeys(expected.split("|"), 1)


@pytest.mark.heavy
def test_invalid_item_is_reported_with_its_row(sample_directory):
    message = mine_counts(sample_directory / "invalid.parquet", fails=True)
    assert "row 3: an item contains the control character U+0001" in message


@pytest.mark.heavy
def test_decoder_memory_is_charged_to_the_job(sample_directory, tmp_path):
    """Grouping the rows requires about 30 MiB, and DuckDB is allotted half of --max-memory."""
    csv_path, parquet_path = tmp_path / "interleaved.csv", sample_directory / "interleaved.parquet"
    csv_path.write_text("order,item\n" + "1,a\n2,a\n1,b\n2,b\n" * 500_000)
    expected = {"a": 2, "b": 2, "a b": 2}
    assert mine_counts(csv_path, "--threads=1", "--max-memory=44M") == expected
    message = mine_counts(parquet_path, "--threads=1", "--max-memory=44M", fails=True)
    assert "the job exceeds its memory limit" in message
    assert mine_counts(parquet_path, "--threads=1", "--max-memory=88M") == expected


@pytest.mark.heavy
def test_piped_packed_and_corrupt_files(sample_directory):
    content = (sample_directory / "long.parquet").read_bytes()
    for packed_content in content, lzma.compress(content), build_zip({"a.parquet": content}):
        assert mine_counts("-", input=packed_content) == EXPECTED
    assert "truncated" in mine_counts("-", input=content[:-20], fails=True)
    content = bytearray((sample_directory / "large.parquet").read_bytes())
    content[len(content) // 2 : -3000] = bytes(len(content) - 3000 - len(content) // 2)
    assert "corrupt" in mine_counts("-", input=content, fails=True)


@pytest.mark.heavy
def test_sites_urls_and_uploads_agree_with_csv(sample_directory, deployment):
    (sample_directory / "long.csv").write_text("order,item\n1,tea\n1,jam\n2,tea\n")
    (sample_directory / "long.zip").write_bytes(
        build_zip({"long.xlsx": (sample_directory / "long.xlsx").read_bytes(), "other.csv": "a"})
    )
    names = ["long.csv", "long.parquet", "long.xlsx", "long.json"]
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=sample_directory)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name in names:
            assert mine_counts(f"http://127.0.0.1:{server.server_port}/{name}") == EXPECTED
        server.shutdown()
    sites = [f"site{index}={sample_directory / name}" for index, name in enumerate(names)]
    deployment.fedmine("up", deployment.root, "--dataset=shop", *sites)
    assert query_agent_counts(deployment) == {key: 4 * count for key, count in EXPECTED.items()}
    for upload in ["long.parquet"], ["long.json"], ["long.zip", "--member=long.xlsx", "--sheet=1"]:
        target = ["--dataset=shop", "--site=site0"]
        deployment.fedmine("upload", *target, sample_directory / upload[0], *upload[1:])
    assert query_agent_counts(deployment) == {key: 7 * count for key, count in EXPECTED.items()}


@pytest.mark.reference
def test_online_retail_saved_by_pandas_gives_the_reference_result(tmp_path):
    public_data.unpack(SHARED, "online-retail.csv", tmp_path)
    # The workbook has only two columns, because openpyxl writes 100,000 cells per second.
    require_conda_python()
    data_frames.run_python(
        "import pandas\n"
        "sales = pandas.read_csv('online-retail.csv', parse_dates=['InvoiceDate'])\n"
        "sales.to_parquet('sales.parquet')\n"
        "sales.to_json('sales.jsonl', orient='records', lines=True, date_format='iso')\n"
        "sales[['InvoiceNo', 'StockCode']].to_excel('sales.xlsx', index=False)\n",
        tmp_path,
    )
    options = ["--basket-column=InvoiceNo", "--item-column=StockCode", "--min-support=1%"]
    for name in "sales.parquet", "sales.jsonl", "sales.xlsx":
        itemsets = run_json_query("itemsets", tmp_path / name, *options)["itemsets"]
        assert (len(itemsets), sum(itemset["count"] for itemset in itemsets)) == (1087, 465_482)


@pytest.mark.heavy
def test_partitioned_directory_is_one_table(sample_directory):
    directory = sample_directory / "partitioned"
    (directory / "_SUCCESS").touch()
    assert mine_counts(directory) == {"007": 2, "it's a/b": 1, "007 it's a/b": 1}
    assert mine_counts(directory, "--where=year=2025") == {"007": 1}
    (directory / "_delta_log").mkdir()
    assert "Delta Lake" in mine_counts(directory, fails=True)
    (directory / "_delta_log").rename(directory / "year=2024" / "_temporary")
    (directory / "year=2024" / "extra.csv").touch()
    assert "year=2024/extra.csv" in mine_counts(directory, fails=True)


@pytest.mark.heavy
def test_agent_detects_renamed_partition(sample_directory, deployment):
    directory = sample_directory / "renamed"
    start_agent(deployment, directory)
    assert query_agent_counts(deployment) == EXPECTED
    (directory / "item=jam").rename(directory / "item=rye")
    assert query_agent_counts(deployment) == {"tea": 2, "rye": 1, "rye tea": 1}
