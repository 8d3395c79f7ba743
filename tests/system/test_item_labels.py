"""An item can be named by the label that fedmine prints for it."""

import json
import re

import pytest

from accounts import set_policy
from command_line import run_json_query, run

COLUMNS = "--basket-column=id", "--item-column=code", "--label-column=name"
PRODUCTS = {"M": "A17,Whole milk", "m": "A17,Milk", "B": "B2,Bread", "T": "T1,Tea", "U": "T2,Tea"}
PRODUCTS |= {"R": "R9,Rare drug", "X": "X1,B2"}
BASKETS = {"north": ["MB"] * 6 + ["TU"] * 6, "south": ["mB"] * 2 + ["MX"] * 6 + ["R"]}
QUERIES = [
    ("itemsets", "--with={}"),
    ("itemsets", "--without={}"),
    ("itemsets", "--with-any={}"),
    ("rules", "--not-antecedent-any={}"),
    ("rules", "--antecedent={}"),
    ("rules", "--not-consequent={}"),
    ("recommend", "--basket={}"),
]


@pytest.fixture
def sources(tmp_path):
    for site, baskets in BASKETS.items():
        rows = [f"{n},{PRODUCTS[item]}\n" for n, items in enumerate(baskets) for item in items]
        (tmp_path / f"{site}.csv").write_text("id,code,name\n" + "".join(rows))
    return *(tmp_path / f"{site}.csv" for site in BASKETS), *COLUMNS


@pytest.mark.parametrize("folding", [[], ["--fold-case"]])
def test_a_printed_label_names_its_item(sources, folding):
    item = "a17" if folding else "A17"
    for query_arguments, option in QUERIES:
        query = query_arguments, *sources, *folding, "--min-count=1"
        expected = run(*query, option.format("A17"))
        assert [": read as CSV" in line for line in expected.stderr.splitlines()] == [True, True]
        for name in "Whole milk", f"Whole milk [{item}]":
            result = run(*query, option.format(name))
            assert (result.stdout, result.stderr) == (expected.stdout, expected.stderr)
    [itemset] = run_json_query("count", *sources, *folding, "--itemset=Whole milk,Bread")[
        "itemsets"
    ]
    assert itemset["count"] == 8


def test_items_take_precedence_and_a_shared_label_is_rejected(sources):
    assert run_json_query("count", *sources, "--itemset=B2,Whole milk")["itemsets"][0]["count"] == 8
    assert '"T1" and "T2"' in run("itemsets", *sources, "--with=Tea", status=2).stderr
    assert run_json_query("count", *sources, "--itemset=Tea [T2]")["itemsets"][0]["items"] == ["T2"]
    for name in "Milk", "Bread [A17]":
        assert "no basket contains" in run("itemsets", *sources, "--with", name).stderr


def test_labels_work_through_the_proxy_and_reveal_nothing_below_the_floor(deployment, sources):
    deployment.fedmine("up", deployment.root, "--dataset=shop", *sources)
    deployment.fedmine("itemsets", "--min-count=1")
    query = "itemsets", "--min-count=1", "--with=Whole milk"
    for _ in range(2):
        result = json.loads(deployment.fedmine(*query, "--format=json").stdout)
        assert result["itemsets"] == run_json_query(*query, *sources)["itemsets"] != []
    assert result["cached"]
    set_policy(deployment, "south", floor=5)
    rare, absent = (
        deployment.fedmine("itemsets", "--min-count=5", "--format=xml", "--with", name)
        for name in ("Rare drug", "Fake drug")
    )
    assert "R9" not in rare.stdout
    assert rare.stderr.replace("Rare drug", "Fake drug") == absent.stderr
    rare_totals, absent_totals = (
        re.findall(r'(?:rounds|wire_bytes)="\d+"', entry.stdout) for entry in (rare, absent)
    )
    assert rare_totals == absent_totals != []


@pytest.mark.parametrize("folding", [[], ["--fold-case"]])
def test_labels_work_on_saved_results(sources, tmp_path, folding):
    container = "--container", tmp_path / "saved.xml"
    run("rules", *sources, *folding, "--min-count=1", "--save=rules", *container)
    recommendations = run_json_query("recommend", "--saved=rules", *container, "--basket=Bread")[
        "rules"
    ]
    assert [entry["count"] for entry in recommendations] == [8]
    assert (
        len(run_json_query("knowledge", "list", *container, "--item=Whole milk")["versions"]) == 1
    )
    pattern = "--item=Bread", "--consequent=Whole milk"
    assert run_json_query("knowledge", "follow", *container, *pattern)["sightings"][0]["count"] == 8


def test_an_item_outside_the_saved_rules_is_not_read_as_a_label(tmp_path):
    rows = [f"{n},{product}" for n in range(4) for product in ("X1,B2", "A17,Milk")]
    source = tmp_path / "sales.csv"
    source.write_text("\n".join(["id,code,name", *rows, "9,B2,Bread\n"]))
    container = "--container", tmp_path / "saved.xml"
    run("rules", source, *COLUMNS, "--min-count=2", "--save=rules", *container)
    for name, rule_count in ("B2", 0), ("B2 [X1]", 1), ("Milk", 1):
        result = run_json_query("recommend", "--saved=rules", *container, "--basket", name)
        assert len(result["rules"]) == rule_count, name
