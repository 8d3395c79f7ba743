"""Sequence mining gives the pooled result on private sites, on workers and under a floor."""

import csv
import json
import random
import subprocess
from pathlib import Path
from typing import Any

import pytest
from command_line import FEDMINE, SHARED
from daemons import Deployment
from worker_fixtures import open_worker_deployment

from tests import public_data

COLUMNS = ["--sequence-column=customer", "--time-column=day", "--item-column=item"]
HEADER = "customer,day,item\n"
SITE_SIZES = {"north": 300, "south": 40, "west": 2}
QUERIES = [
    ["--min-count=12"],
    ["--min-support=5%", "--kind=closed"],
    ["--min-count=12", "--kind=maximal", "--max-gap=2"],
    ["--min-count=6", "--min-gap=2d", "--max-span=9d", "--starts-with=i1"],
    ["--top=25", "--min-size=3"],
]


def read_reference_rows() -> list[dict[str, str]]:
    path = SHARED / "reference" / "sequences.tsv"
    lines = path.read_text().splitlines() if path.exists() else []
    return list(csv.DictReader(lines, delimiter="\t"))


def write_sites(directory: Path) -> list[str]:
    """Writes one table per site, with the rows of all sequences interleaved, and a pooled table."""
    generator = random.Random(1)
    pooled_rows = []
    for site, sequence_count in SITE_SIZES.items():
        rows = [
            f"{site}{customer},2026-01-{generator.randint(1, 20):02},"
            f"i{int(12 * generator.random() ** 2)}\n"
            for customer in range(sequence_count)
            for _ in range(generator.randint(1, 14))
        ]
        generator.shuffle(rows)
        (directory / f"{site}.csv").write_text(HEADER + "".join(rows))
        pooled_rows += rows
    (directory / "pooled.csv").write_text(HEADER + "".join(pooled_rows))
    return [f"{site}={site}.csv" for site in SITE_SIZES]


def mine_sequences(deployment: Deployment, *arguments: str) -> dict[str, Any]:
    result = json.loads(deployment.fedmine("sequences", *arguments, "--format=json").stdout)
    return {key: result[key] for key in ("baskets", "min_count", "sequences")}


def assert_pooled_results(deployment: Deployment, path: str) -> None:
    for query in QUERIES:
        expected = mine_sequences(deployment, path, *COLUMNS, *query)
        assert len(expected["sequences"]) > 10, query
        assert mine_sequences(deployment, "--dataset=shop", *query) == expected, query


def test_masked_sums_give_the_pooled_result(deployment: Deployment) -> None:
    operands = write_sites(deployment.directory)
    deployment.fedmine("up", deployment.root, "--dataset=shop", "--private", *operands, *COLUMNS)
    assert_pooled_results(deployment, "pooled.csv")


def test_workers_receive_whole_sequences(tmp_path: Path) -> None:
    with open_worker_deployment(tmp_path) as deployment:
        write_sites(tmp_path)
        deployment.start_with_workers("north=pooled.csv", *COLUMNS, bucket_size="8K")
        assert_pooled_results(deployment, "pooled.csv")
        assert "over 1 buckets" not in deployment.log("north")


def test_floor_is_counted_in_sequences(deployment: Deployment) -> None:
    def append_visits(customers: range, items: str) -> None:
        with open(deployment.directory / "north.csv", "a") as table:
            for customer in customers:
                table.writelines(
                    f"c{customer},2026-01-{day:02},{item}\n" for day, item in enumerate(items, 1)
                )

    (deployment.directory / "north.csv").write_text(HEADER)
    append_visits(range(5), "ab")
    append_visits(range(5, 10), "a")
    deployment.fedmine(
        "up", deployment.root, "--dataset=shop", "--floor=5", "north=north.csv", *COLUMNS
    )
    query = ["--dataset=shop", "--refresh"]
    before = mine_sequences(deployment, *query)
    assert before["baskets"] == 10
    assert [pattern["count"] for pattern in before["sequences"]] == [10, 5, 5]
    rejection = deployment.fedmine("sequences", *query, "--min-support=40%", check=False)
    assert "count of 4, which is below the sites' floor of 5" in rejection.stderr

    append_visits(range(10, 11), "ab" * 10)
    assert mine_sequences(deployment, *query) == before
    append_visits(range(11, 15), "ab")
    after = mine_sequences(deployment, *query)
    assert [pattern["count"] for pattern in after["sequences"]] == [15, 10, 10]

    deployment.fedmine("append", "--dataset=visits", "--site=north", "north.csv", *COLUMNS)
    rejection = deployment.fedmine("sequences", "--dataset=visits", check=False)
    assert "a stream under a floor does not allow sequence queries" in rejection.stderr


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--max-gap=2"],
        ["--kind=closed"],
        ["--kind=maximal", "--max-gap=2"],
        ["second=long.spmf"],
        ["second=long.spmf", "--max-span=5000"],
    ],
    ids=" ".join,
)
@pytest.mark.parametrize("period", ["1 -1 2 -1 ", "1 2 -1 "])
def test_long_repetitive_sequence_is_rejected(
    deployment: Deployment, options: list[str], period: str
) -> None:
    (deployment.directory / "long.spmf").write_text(period * 50_000 + "-2\n")
    arguments = ["sequences", "long.spmf", *options, "--min-count=1", "--format=spmf"]
    # The matches of all 1000 prefixes of a pattern would exceed this memory limit.
    arguments += ["--max-memory=64M", "--output=/dev/null"]
    message = deployment.fedmine(*arguments, check=False).stderr
    assert "exceeds the limit of 1000 items; set a lower --max-size" in message


@pytest.mark.parametrize("options", [[], ["--max-gap=1"]])
def test_periodic_pattern_at_the_size_limit_is_found(
    deployment: Deployment, options: list[str]
) -> None:
    """The second sequence supports a pattern beyond the limit, but that pattern is infrequent."""
    (deployment.directory / "long.spmf").write_text(
        "".join("1 -1 " * length + "-2\n" for length in (1000, 1500))
    )
    arguments = ["sequences", "long.spmf", *options, "--min-count=2", "--format=spmf"]
    assert "1 -1 " * 1000 + "#SUP: 2" in deployment.fedmine(*arguments).stdout.splitlines()


@pytest.mark.parametrize("kind", ["closed", "maximal"])
def test_long_shared_pattern_is_found_without_its_subpatterns(
    deployment: Deployment, kind: str
) -> None:
    pattern = "".join(f"{item} {item + 1} -1 " for item in range(100, 220, 2))
    (deployment.directory / "long.spmf").write_text(f"1 -1 {pattern}-2\n{pattern}2 -1 -2\n")
    arguments = ["long.spmf", f"--kind={kind}", "--min-count=2", "--format=spmf"]
    assert deployment.fedmine("sequences", *arguments).stdout == f"{pattern}#SUP: 2\n"


@pytest.fixture(scope="module")
def tally_program(tmp_path_factory: pytest.TempPathFactory) -> Path:
    program = tmp_path_factory.mktemp("sequences") / "tally_spmf"
    subprocess.run(["cc", "-O2", "-o", program, SHARED / "tools" / "tally_spmf.c"], check=True)
    return program


@pytest.mark.reference
@pytest.mark.parametrize("file", sorted({row["file"] for row in read_reference_rows()}))
def test_reference_results(tally_program: Path, tmp_path: Path, file: str) -> None:
    """Mines each reference row of `file` on one site and on three uneven sites."""
    path = public_data.unpack(SHARED, file, tmp_path)
    site_paths = public_data.split(path, "uneven", 3)
    for row in (row for row in read_reference_rows() if row["file"] == file):
        options = [f"--kind={row['kind']}", f"--min-count={row['min_count']}", "--format=spmf"]
        options += [f"--max-gap={row['max_gap']}"] * (row["max_gap"] != "-")
        for sources in ([path], site_paths):
            output = subprocess.check_output([FEDMINE, "sequences", *sources, *options])
            tally = subprocess.check_output([tally_program], input=output).decode().split()
            assert tally == [row["patterns"], row["sum_of_supports"], row["digest"]], row
