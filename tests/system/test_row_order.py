"""Rows written from a compact itemset tree, in rank order and with --sort none."""

import random
import subprocess
from collections import Counter
from itertools import combinations

import pytest

from command_line import run, run_json_query, write_sites

# A --top above the result's size ranks an explicit list, independently of the tree ranking.
LIST_RANKING = ["--top", 10**7]


def generate_baskets(seed, item_count, basket_count, max_length):
    generator = random.Random(seed)
    names = [f"i{index}" + "x" * (index % 7 * 6) for index in range(item_count)]
    baskets = [
        generator.sample(names, generator.randint(1, max_length)) for _ in range(basket_count)
    ]
    return baskets + baskets[: basket_count // 2]


def rank_by_brute_force(baskets, min_count, min_size, max_size):
    counts = Counter(
        itemset
        for basket in baskets
        for size in range(min_size, min(max_size, len(basket)) + 1)
        for itemset in combinations(sorted(basket), size)
    )
    rows = [(list(items), count) for items, count in counts.items() if count >= min_count]
    return sorted(rows, key=lambda row: (-row[1], len(row[0]), row[0]))


@pytest.mark.parametrize(
    "item_count, basket_count, max_length, min_count, min_size, max_size",
    [
        (12, 60, 11, 2, 1, 99),  # Lattices with many distinct counts.
        (14, 40, 12, 3, 3, 6),  # Size limits inside lattices and optional items.
        (3000, 120, 11, 2, 1, 99),  # Sort keys of several words.
        (40, 8, 18, 1, 12, 13),  # Many optional items, of which most are chosen.
        (100, 6, 100, 1, 1, 2),  # Records with more than 64 items.
    ],
)
def test_itemsets_equal_a_brute_force_ranking(
    tmp_path, item_count, basket_count, max_length, min_count, min_size, max_size
):
    baskets = generate_baskets(item_count, item_count, basket_count, max_length)
    expected = rank_by_brute_force(baskets, min_count, min_size, max_size)
    assert len(expected) > 500
    for site_count, thread_count in (1, 1), (3, 3):
        sources = write_sites(tmp_path, [" ".join(basket) for basket in baskets], site_count)
        command = ["itemsets", *sources, "--min-count", min_count, "--threads", thread_count]
        command += ["--min-size", min_size, "--max-size", max_size]
        ranked = run_json_query(*command)
        assert [(row["items"], row["count"]) for row in ranked["itemsets"]] == expected
        unsorted = run_json_query(*command, "--sort", "none")
        assert sorted(map(str, unsorted["itemsets"])) == sorted(map(str, ranked["itemsets"]))
        assert set(unsorted) == set(ranked) and unsorted["min_count"] == min_count


@pytest.mark.heavy
def test_a_ranking_in_several_passes_equals_the_ranking_of_a_list(tmp_path):
    """The 2,000 padding items widen the sort keys, so that they exceed the memory of one pass."""
    lines = [" ".join(map(str, range(start, start + 18))) for start in (0, 3, 9, 10, 30)]
    lines += [f"padding{index}" for index in range(2000)]
    command = ["itemsets", *write_sites(tmp_path, lines), "--min-count", 1, "--format", "csv"]
    tree_output, list_output = run(*command).stdout, run(*command, *LIST_RANKING).stdout
    assert tree_output.count("\n") > 10**6
    assert hash(tree_output) == hash(list_output)


@pytest.mark.parametrize(
    "query",
    [
        "itemsets --min-count 1",
        "itemsets --min-count 1 --kind closed",
        "itemsets --min-count 1 --kind generators",
        "itemsets --min-count 1 --per-site",
        "itemsets --min-count 100",
        "itemsets --top 3",
        "rules --min-count 1 --max-consequent 2 --measures all",
        "rules --min-count 1 --with čaj",
        "rules --min-count 1 --top 3",
        "rules --min-count 100",
        "recommend --basket bread",
        "contrast --min-count 1",
    ],
)
def test_sort_none_gives_the_same_rows_from_files_proxy_and_jobs(shop, query):
    proxy = ["--config", shop.root / "client.conf"]
    sources = [f"north={shop.directory}/shop0.dat", f"south={shop.directory}/shop1.dat"]
    remote_query = [*query.split(), *proxy, "--dataset", "shop"]
    job_id = run(*remote_query, "--submit").stdout.strip()
    header, *rows = run(*remote_query, "--format", "csv").stdout.splitlines()
    for command in [*query.split(), *sources], remote_query, ["job", "fetch", job_id, *proxy]:
        lines = run(*command, "--format", "csv", "--sort", "none").stdout.splitlines()
        assert (lines[0], sorted(lines[1:])) == (header, sorted(rows))
        result = run_json_query(*command, "--sort", "none")
        assert len(result.get("itemsets", result.get("rules"))) == len(rows)


def test_labels_cover_exactly_the_items_in_the_result(tmp_path):
    source = tmp_path / "sales.csv"
    source.write_text("id,code,name\n1,a,Tea\n1,b,\n1,c,Jam\n2,a,Tea\n2,d,Milk\n3,e,Salt\n")
    command = ["itemsets", source, "--basket-column", "id", "--item-column", "code"]
    command += ["--label-column", "name", "--min-count", 1, "--min-size", 2]
    expected_lines = run(*command, "--format", "csv", *LIST_RANKING).stdout.splitlines()
    assert run(*command, "--format", "csv").stdout.splitlines() == expected_lines
    unsorted_lines = run(*command, "--format", "csv", "--sort", "none").stdout.splitlines()
    assert sorted(unsorted_lines) == sorted(expected_lines)
    for options in [], ["--sort", "none"]:
        assert run_json_query(*command, *options)["labels"] == {"a": "Tea", "c": "Jam", "d": "Milk"}


@pytest.mark.parametrize("format_name", ["csv", "json"])
def test_sort_none_writes_a_result_larger_than_the_memory_limit(tmp_path, format_name):
    (source,) = write_sites(tmp_path, [" ".join(map(str, range(20)))])
    command = ["itemsets", source, "--min-count", 1, "--format", format_name, "--threads", 2]
    run(*command, "--max-memory", "4M", "--sort", "none", stdout=subprocess.DEVNULL)
    error = run(*command, "--max-memory", "4M", stdout=subprocess.DEVNULL, status=7)
    assert "max-memory" in error.stderr


def test_itemsets_accept_no_other_sort_order(tmp_path):
    (source,) = write_sites(tmp_path, ["a b"])
    error = run("itemsets", source, "--sort", "lift", status=2)
    assert 'sort: itemsets cannot be ranked by "lift"' in error.stderr
