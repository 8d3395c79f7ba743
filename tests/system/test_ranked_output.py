"""Rules and per-site counts that are ranked on the compact tree equal those ranked as a list."""

import random
import subprocess
from pathlib import Path

import pytest

from command_line import FEDMINE, run, write_sites
from measurements import IS_SANITIZED, MIB


def generate_baskets(item_count: int, density: float, basket_count: int = 60) -> list[str]:
    """Returns baskets with a duplicate and a universal item, which are perfect extensions."""
    generator = random.Random(item_count)
    baskets = []
    for _ in range(basket_count):
        items = [f"i{index}" for index in range(item_count) if generator.random() < density]
        baskets.append(" ".join(items + ["twin"] * ("i3" in items) + ["always"]))
    return baskets


def get_csv_output(*arguments: str | Path) -> str:
    return run(*arguments, "--format=csv").stdout


@pytest.mark.parametrize(
    "options",
    [
        "--min-count=5",
        "--min-count=9 --sort=lift --measures=adjusted_p",
        "--min-count=9 --max-consequent=3 --max-size=6 --min-confidence=0.6",
        "--min-count=9 --min-size=5 --max-antecedent=6 --not-consequent=i1 --not-antecedent=i2",
        "--min-count=45",
    ],
)
def test_rules_ranked_in_passes_equal_the_ranked_list(tmp_path: Path, options: str) -> None:
    """A rule query with --top ranks a list. The first `options` yield more rules than a sample."""
    arguments = ["rules", *write_sites(tmp_path, generate_baskets(17, 0.72), 2), *options.split()]
    output = get_csv_output(*arguments)
    assert output.count("\n") > 1
    is_equal = output == get_csv_output(*arguments, "--top=100000000")
    assert is_equal


@pytest.mark.parametrize("options", ["--min-count=7", "--min-count=40 --min-lift=100"])
def test_a_table_ranked_in_passes_equals_the_ranked_list(tmp_path: Path, options: str) -> None:
    """The second `options` yield no rule."""
    arguments = ["rules", *write_sites(tmp_path, generate_baskets(17, 0.72), 2), *options.split()]
    is_equal = run(*arguments).stdout == run(*arguments, "--top=100000000").stdout
    assert is_equal


@pytest.mark.parametrize("item_count, density", [(12, 0.7), (60, 0.2), (130, 0.1), (200, 0.07)])
@pytest.mark.parametrize(
    "query",
    ["itemsets --per-site", "contrast --min-size=2 --max-size=3", "contrast --top=50 --with=i3"],
)
def test_site_counts_ranked_on_the_tree_equal_the_ranked_list(
    tmp_path: Path, item_count: int, density: float, query: str
) -> None:
    """The item counts cover every key width. An item selector makes the query rank a list."""
    sites = write_sites(tmp_path, generate_baskets(item_count, density), 3)
    arguments = [*query.split(), *sites, "--min-count=2"]
    output = get_csv_output(*arguments)
    assert output.count("\n") > 10
    is_equal = output == get_csv_output(*arguments, "--with-any=*")
    assert is_equal


@pytest.mark.parametrize("options", ["", "--top=10 --consequent=i1"])
def test_rules_require_no_list_of_all_itemsets(tmp_path: Path, options: str) -> None:
    sites = write_sites(tmp_path, generate_baskets(19, 0.8))
    command = [FEDMINE, "rules", *sites, "--min-count=5", "--min-confidence=0.99", "--threads=2"]
    completed = subprocess.run(
        ["/usr/bin/time", "--format=%M", *command, "--format=csv", *options.split()],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        check=True,
    )
    assert IS_SANITIZED or int(completed.stderr.splitlines()[-1]) * 1024 < 96 * MIB
