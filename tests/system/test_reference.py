"""Compares results on public datasets with reference values from independent miners."""

import contextlib
import functools
import subprocess

import pytest
from command_line import FEDMINE, SHARED, run_json_query, run

from tests import public_data

pytestmark = pytest.mark.reference
ROWS = public_data.references(SHARED) if (SHARED / "reference").is_dir() else []
FILES = sorted({row.file for row in ROWS})
GRAPH_ROWS = public_data.references(SHARED, "graphs") if ROWS else []
RETAIL = ["--basket-column", "InvoiceNo", "--item-column", "StockCode"]
ORDERS = 'SELECT OrderID, ProductName FROM "Order Details" JOIN Products USING (ProductID)'


@pytest.fixture(scope="module")
def unpack(tmp_path_factory):
    return functools.partial(
        public_data.unpack, SHARED, directory=tmp_path_factory.mktemp("public")
    )


@pytest.fixture(scope="module")
def compute_totals(tmp_path_factory):
    program = tmp_path_factory.mktemp("tools") / "tally"
    subprocess.run(["cc", "-O2", "-o", program, SHARED / "tools" / "tally.c"], check=True)

    def summarise(row, *target):
        patterns, *arguments = {
            "undirected": ["graphs", "graphs", "--format=gspan"],
            "directed": ["digraphs", "graphs", "--directed", "--format=gspan"],
        }.get(row.kind, ["itemsets", "itemsets", f"--kind={row.kind}", "--format=fimi"])
        with subprocess.Popen(
            [FEDMINE, *arguments, *target, f"--min-count={row.min_count}"], stdout=subprocess.PIPE
        ) as job:
            try:
                figures = subprocess.check_output(
                    [program, patterns], stdin=job.stdout, timeout=300
                )
                assert job.wait(30) == 0, row
            finally:
                job.kill()
        return tuple(figures.decode().split())

    return summarise


@contextlib.contextmanager
def run_daemons(directory, *sources):
    run("up", directory, "--dataset", "public", *sources)
    try:
        yield ["--config", directory / "client.conf", "--dataset", "public"]
    finally:
        run("down", directory)


@pytest.mark.parametrize("row", ROWS, ids=[f"{row.name}-{row.kind}" for row in ROWS])
def test_files(unpack, compute_totals, row):
    """Mines each row on one site and on several. The split method rotates across the rows."""
    path = unpack(row.file)
    split_method = public_data.SPLITS[ROWS.index(row) % len(public_data.SPLITS)]
    assert compute_totals(row, path) == row.tally
    assert compute_totals(row, *public_data.split(path, split_method)) == row.tally


@pytest.mark.parametrize("file", FILES)
def test_daemons(unpack, compute_totals, tmp_path, file):
    """The transport does not depend on the split, so the split method rotates across the files."""
    split_method = public_data.SPLITS[FILES.index(file) % len(public_data.SPLITS)]
    rows = [row for row in ROWS if row.file == file]
    with run_daemons(tmp_path / "run", *public_data.split(unpack(file), split_method)) as proxy:
        assert {row: compute_totals(row, *proxy) for row in rows} == {
            row: row.tally for row in rows
        }


@pytest.mark.parametrize("file", ["adult.dat", "chess.dat", "connect.dat", "mushroom.dat"])
def test_private(unpack, compute_totals, tmp_path, file):
    split_method = public_data.SPLITS[FILES.index(file) % len(public_data.SPLITS)]
    rows = [row for row in ROWS if row.file == file]
    with run_daemons(
        tmp_path / "run", "--private", *public_data.split(unpack(file), split_method)
    ) as proxy:
        assert {row: compute_totals(row, *proxy) for row in rows} == {
            row: row.tally for row in rows
        }


@pytest.mark.parametrize("file", sorted({row.file for row in GRAPH_ROWS}))
def test_graphs(unpack, compute_totals, tmp_path, file):
    path = unpack(file)
    rows = [row for row in GRAPH_ROWS if row.file == file]
    # The first site of an uneven split would take the whole of a very small collection.
    split_method = "uneven" if path.read_bytes().count(b"t #") > 40 else "blocks"
    sites = public_data.split(path, split_method, 3)
    with run_daemons(tmp_path / "run", *sites) as proxy:
        for target in [path], sites, proxy:
            assert {row: compute_totals(row, *target) for row in rows} == {
                row: row.tally for row in rows
            }


def get_totals(result):
    counts = [itemset["count"] for itemset in result["itemsets"]]
    return len(result["sites"]), result["baskets"], len(counts), sum(counts)


def test_the_first_long_generators_of_dense_data(unpack):
    """Millions of ten-item itemsets rank higher, too many to eliminate individually."""
    arguments = [
        "--kind=generators",
        "--min-size=10",
        "--top=3",
        "--threads=2",
        "--max-memory=200M",
    ]
    result = run_json_query("itemsets", unpack("connect.dat"), *arguments)
    assert [itemset["count"] for itemset in result["itemsets"]] == [8046, 8027, 8020]


def test_grocery_itemsets(unpack):
    result = run_json_query("itemsets", unpack("groceries.csv"), "--min-support", "0.1%")
    assert get_totals(result) == (1, 9835, 13492, 339547)


@pytest.mark.parametrize("support, confidence, n", [("0.1%", "50%", 5668), ("0.6%", "25%", 463)])
def test_grocery_rules(unpack, support, confidence, n):
    arguments = ["--min-support", support, "--min-confidence", confidence]
    assert len(run_json_query("rules", unpack("groceries.csv"), *arguments)["rules"]) == n


@pytest.mark.parametrize("options, n_sites", [([], 1), (["--site-column", "Country"], 38)])
def test_online_retail(unpack, options, n_sites):
    result = run_json_query(
        "itemsets", unpack("online-retail.csv"), *RETAIL, *options, "--min-support", "1%"
    )
    assert get_totals(result) == (n_sites, 25900, 1087, 465482)


def test_online_retail_with_an_agent_in_each_country(unpack, tmp_path):
    source = unpack("online-retail.csv")
    with run_daemons(tmp_path / "run", source, *RETAIL, "--site-column", "Country") as proxy:
        assert get_totals(run_json_query("itemsets", *proxy, "--min-support", "1%")) == (
            38,
            25900,
            1087,
            465482,
        )


def test_northwind(unpack):
    result = run_json_query(
        "itemsets", unpack("northwind.sqlite"), "--sql", ORDERS, "--min-count", 4
    )
    assert get_totals(result) == (1, 830, 135, 2415)
