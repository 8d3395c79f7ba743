"""Pruned top-K rules and recommendations equal the first rows of the full listing."""

import csv
import random
import subprocess

import pytest

from command_line import FEDMINE, run, write_sites
from measurements import IS_SANITIZED, MIB

MEASURES = (
    "count support confidence lift leverage conviction jaccard kulczynski imbalance certainty "
    "zhang cosine odds_ratio chi_square p_value adjusted_p antecedent_support consequent_support"
).split()


def generate_baskets(seed, basket_count=60, item_count=15):
    """Returns dense baskets with duplicate, complementary and universal items, which cause ties."""
    generator = random.Random(seed)
    baskets = []
    for _ in range(basket_count):
        items = [f"i{i:02}" for i in range(item_count) if generator.random() < 0.55 + i / 45]
        items += ["twin"] * ("i03" in items) + ["opposite"] * ("i00" not in items) + ["always"]
        baskets.append(" ".join(items))
    return baskets


@pytest.fixture(scope="module", name="sites")
def create_sites(tmp_path_factory):
    return write_sites(tmp_path_factory.mktemp("dense"), generate_baskets(1), 2)


def get_rows(*arguments):
    return run(*arguments, "--format=csv").stdout.splitlines()


@pytest.mark.parametrize(
    "options",
    [f"--sort={measure}" for measure in MEASURES]
    + [
        "--filter=confidence<0.9",
        "--filter=count<14 --sort=leverage",
        "--filter=chi_square>3 --filter=imbalance>0.2",
        "--filter=p_value<0.01 --sort=count",
        "--min-lift=1.5 --min-confidence=0.7 --sort=jaccard",
        "--min-lift=100",
        "--non-redundant",
        "--min-size=7 --max-size=9 --sort=lift",
        "--consequent=i07 --not-antecedent=i01",
        "--consequent-any=i1* --antecedent-any=i00 --sort=cosine",
        "--with=i14 --sort=kulczynski",
        "--filter=antecedent_support>0.5 --filter=consequent_support>=0.7",
        "--max-consequent=2 --max-size=8",
        "--min-consequent=2 --max-consequent=3 --max-size=6 --min-count=6 --sort=chi_square",
        "--kind=closed --min-count=1",
    ],
)
def test_top_rules_equal_the_first_rows_of_the_full_listing(sites, options):
    threshold = [] if "--min-count" in options else ["--min-count=10"]
    arguments = ["rules", *sites, *threshold, *options.split()]
    expected_rows = run(*arguments, "--format=csv").stdout.split("\n", 301)
    for top in 1, 300:
        assert get_rows(*arguments, f"--top={top}") == list(filter(None, expected_rows[: top + 1]))


def test_top_rules_include_a_negative_association_with_two_consequent_items(tmp_path):
    """The rule a => b, c has a chi-square of 92, and extends a, c => b, whose chi-square is 0."""
    sites = write_sites(tmp_path, ["a b c"] * 2 + ["a c"] * 2 + ["a"] * 47 + ["b c"] * 49)
    arguments = ["rules", *sites, "--min-count=2", "--max-consequent=2", "--filter=chi_square>80"]
    rows = get_rows(*arguments, "--top=10")
    assert any(row.startswith('"{a}","{b,c}"') for row in rows)
    assert rows == get_rows(*arguments)


@pytest.mark.parametrize("measure", ["confidence", "lift", "imbalance", "chi_square", "p_value"])
def test_recommendations_are_the_best_rule_of_each_item(sites, measure):
    offered_items = ["i01", "i03", "i08", "opposite"]
    basket = sorted({f"i{i:02}" for i in range(15)} - set(offered_items)) + ["always", "twin"]
    arguments = [*sites, "--min-count=2", f"--sort={measure}"]
    header, *rules = get_rows(
        "rules",
        *arguments,
        *(f"--not-antecedent={item}" for item in offered_items),
        *(f"--not-consequent={item}" for item in basket),
    )
    best_rules = {}
    for rule, fields in zip(rules, csv.DictReader(rules, header.split(","))):
        best_rules.setdefault(fields["consequent"], rule)
    recommend = ["recommend", *arguments, *(f"--basket={item}" for item in basket)]
    assert get_rows(*recommend) == [header, *best_rules.values()]
    assert get_rows(*recommend, "--top=2") == [header, *best_rules.values()][:3]


def test_the_proxy_returns_the_same_top_rules(deployment, sites):
    deployment.up({path.stem: path.read_text().splitlines() for path in sites})
    for options in ["--refresh"], ["--sort=lift"], ["--sort=adjusted_p", "--per-site"]:
        arguments = ["--min-count=10", "--top=25", *options]
        rows = deployment.fedmine("rules", *arguments, "--format=csv").stdout.splitlines()
        assert rows == get_rows("rules", *sites, *arguments)


def test_memory_is_independent_of_the_number_of_rules(tmp_path):
    """The data has several million frequent itemsets, whose list alone would require 200 MB."""
    sites = write_sites(tmp_path, generate_baskets(2, 60, 22))
    command = ["/usr/bin/time", "--format=%M", FEDMINE, "rules", *sites, "--min-count=8"]
    completed = subprocess.run(
        [*command, "--top=10", "--sort=jaccard", "--format=csv"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert len(completed.stdout.splitlines()) == 11
    assert IS_SANITIZED or int(completed.stderr.splitlines()[-1]) * 1024 < 60 * MIB
