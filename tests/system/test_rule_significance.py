"""--significance, --max-fdr, --productive and --intervals of rules, against brute force."""

import json
import math
from collections.abc import Iterator
from typing import Any

import pytest
from lxml import etree

from command_line import ROOT
from comparison_oracle import (
    Items,
    compute_correction_factor,
    compute_one_sided_p,
    count_itemsets,
    generate_baskets,
    remove_item,
)
from daemons import Deployment

# The baskets with c, d and e make the confidence of c, d => e exceed that of its generalizations.
BASKETS = generate_baskets(4, 400, pair_probability=0.25) + [frozenset("cde")] * 70
COUNTS = count_itemsets(BASKETS)
ITEM_COUNT = 7
QUERY = ["rules", "--min-count=5"]


@pytest.fixture(scope="module")
def store(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Deployment]:
    deployment = Deployment(tmp_path_factory.mktemp("rule_tests"))
    lines = [" ".join(basket) for basket in BASKETS]
    (deployment.directory / "pooled.dat").write_text("\n".join(lines) + "\n")
    try:
        yield deployment.up({"north": lines[::2], "south": lines[1::2]})
    finally:
        deployment.close()


def mine_rules(deployment: Deployment, *arguments: str) -> list[dict[str, Any]]:
    return json.loads(deployment.fedmine(*QUERY, *arguments, "--format=json").stdout)["rules"]


def compute_conditional_p(antecedent: Items, subset: Items, consequent: Items) -> float:
    """Tests whether `antecedent` raises the confidence among the baskets with its `subset`."""
    joint_count = COUNTS[tuple(sorted(antecedent + consequent))]
    other_baskets = (
        COUNTS[tuple(sorted(subset + consequent))] - joint_count,
        COUNTS[subset] - COUNTS[antecedent],
    )
    return compute_one_sided_p((joint_count, COUNTS[antecedent]), other_baskets)


def compute_adjusted_p(rule: dict[str, Any], is_productive: bool) -> float:
    """Returns the highest adjusted p-value among the tests of `rule`, without the cap at 1."""
    antecedent, consequent = tuple(rule["antecedent"]), tuple(rule["consequent"])
    subsets = [(), *(remove_item(antecedent, item) for item in antecedent if is_productive)]
    size = len(antecedent) + 1
    factor = compute_correction_factor(math.comb(ITEM_COUNT, size) * size, size - 1, ITEM_COUNT - 1)
    return factor * max(compute_conditional_p(antecedent, subset, consequent) for subset in subsets)


@pytest.mark.parametrize(
    "options",
    ["--significance=5%", "--productive", "--max-fdr=5%", "--max-fdr=5% --productive"],
)
def test_selected_rules_equal_brute_force(store: Deployment, options: str) -> None:
    all_rules = mine_rules(store, "--dataset=shop", "--measures=adjusted_p")
    p_values = [compute_adjusted_p(rule, "--productive" in options) for rule in all_rules]
    cutoff = 0.05
    if "--max-fdr" in options:
        cutoff *= max(rank for rank, p in enumerate(sorted(p_values), 1) if p <= 0.05 * rank)
    expected = [rule for rule, p in zip(all_rules, p_values) if p <= cutoff]
    assert len(expected) < len(all_rules) and any(len(rule["antecedent"]) > 1 for rule in expected)
    for source in (["pooled.dat"], ["--dataset=shop"], ["--dataset=shop", "--refresh"]):
        assert mine_rules(store, *source, *options.split()) == expected
        assert mine_rules(store, *source, *options.split(), "--top=3") == expected[:3]


def test_productive_rules_count_subsets_that_were_not_mined(store: Deployment) -> None:
    rules = mine_rules(store, "--dataset=shop", "--productive", "--antecedent=c", "--refresh")
    patterns = [(rule["antecedent"], rule["consequent"]) for rule in rules]
    assert (["c", "d"], ["e"]) in patterns and (["a", "c"], ["b"]) not in patterns


def test_intervals_solve_the_score_equation(store: Deployment) -> None:
    rules = mine_rules(store, "--dataset=shop", "--intervals", "--save=intervals")
    assert mine_rules(store, "pooled.dat", "--intervals") == rules
    for rule in rules:
        denominators = {"support": len(BASKETS), "confidence": COUNTS[tuple(rule["antecedent"])]}
        for measure, denominator in denominators.items():
            low, high = rule[f"{measure}_low"], rule[f"{measure}_high"]
            assert low < high and low <= rule[measure] <= high
            for bound in (low, high):
                radius = 1.959963984540054 * math.sqrt(bound * (1 - bound) / denominator)
                assert abs(rule[measure] - bound) == pytest.approx(radius)
    saved_result = json.loads(
        store.fedmine("knowledge", "show", "intervals", "--format=json").stdout
    )
    assert saved_result["rules"] == rules
    document = store.fedmine(*QUERY, "pooled.dat", "--intervals", "--format=xml").stdout.encode()
    etree.XMLSchema(file=str(ROOT / "xml" / "answer.xsd")).assertValid(etree.fromstring(document))
    soap_rule = store.zeep().MineRules(dataset="shop", minCount=5, intervals=True).rule[0]
    assert [measure["name"] for measure in soap_rule.measure] == list(rules[0])[-4:]
    assert [measure["value"] for measure in soap_rule.measure] == list(rules[0].values())[-4:]
