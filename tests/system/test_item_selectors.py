"""Constraints with "any of these" items and wildcard patterns, in each interface.

tests/unit/test_mining.c compares random queries with these constraints with a brute-force miner.
"""

import json

import pytest

from command_line import run, run_json_query, write_sites
from scripts import run_script

BASKETS = ["tea rye", "tea rye", "jam figs oats", "jam figs"]
EITHER_CONSEQUENT = "rules", "--min-count=2", "--consequent-any=rye", "--consequent-any=fi*"
EXPECTED_RULES = [(["jam"], ["figs"], 2), (["tea"], ["rye"], 2)]


def get_rules(result):
    return [(rule["antecedent"], rule["consequent"], rule["count"]) for rule in result["rules"]]


def test_a_consequent_may_be_any_of_several_items(tmp_path):
    sites = write_sites(tmp_path, BASKETS, 2)
    assert get_rules(run_json_query(*EITHER_CONSEQUENT, *sites)) == EXPECTED_RULES


@pytest.mark.parametrize(
    "options, expected_items",
    [
        (["--with=a*"], ["a*"]),
        (["--with-any=a\\*"], ["a*"]),
        (["--with-any=a*"], ["a*", "a\\b", "ab", "age=[18,65)"]),
        (["--with-any=*\\*"], ["a*"]),
        (["--with-any=a\\b"], ["a\\b"]),
        (["--with-any=*\\\\*"], ["a\\b"]),
        (["--with-any=age=[*", "--with-any=Č*j"], ["age=[18,65)", "Čaj"]),
        (["--with-any=č*", "--with-any=AB", "--fold-case"], ["ab", "čaj"]),
        (["--with-any=A*"], []),
        (["--without-any=a*"], ["Čaj"]),
    ],
)
def test_only_an_unescaped_asterisk_is_a_wildcard(tmp_path, options, expected_items):
    [path] = write_sites(tmp_path, ["a* a\\b ab age=[18,65) Čaj"])
    result = run_json_query("itemsets", path, "--min-count=1", "--max-size=1", *options)
    assert [itemset["items"][0] for itemset in result["itemsets"]] == expected_items


def test_a_selective_constraint_prunes_the_search(tmp_path):
    """The unconstrained query has 2^60 itemsets."""
    long_basket = " ".join(f"i{item}" for item in range(60))
    for site_count in 1, 2:
        sites = write_sites(tmp_path, [long_basket, long_basket, "i1 x", "i2 y"], site_count)
        for limit in "--min-count=1", "--top=9":
            result = run_json_query("itemsets", *sites, limit, "--with-any=x", "--with-any=y*")
            assert len(result["itemsets"]) == 4


def test_inapplicable_and_unmatched_constraints_are_reported(tmp_path):
    [path] = write_sites(tmp_path, BASKETS)
    assert "--with-any" in run("graphs", path, "--with-any=a", status=2).stderr
    assert "an entire item" in run("itemsets", path, "--with-any=e*").stderr
    assert '"tee"' in run("itemsets", path, "--with-any=tee", "--with-any=jam").stderr


@pytest.mark.parametrize("up_options", [[], ["--private"]])
def test_selectors_work_through_the_proxy(deployment, up_options):
    def query_proxy(*arguments):
        return json.loads(deployment.fedmine(*arguments, "--format=json").stdout)

    deployment.up({"a": BASKETS[:1], "b": BASKETS[1:3], "c": BASKETS[3:]}, *up_options)
    for is_cached in False, True:
        result = query_proxy(*EITHER_CONSEQUENT)
        assert (get_rules(result), result["cached"]) == (EXPECTED_RULES, is_cached)
    # A constrained result must not be reused for a query without the constraint.
    assert len(query_proxy("rules", "--min-count=2")["rules"]) == 4
    assert get_rules(query_proxy(*EITHER_CONSEQUENT[:3])) == EXPECTED_RULES[1:]

    response = deployment.zeep().MineRules(minCount=2, consequent={"withAny": ["rye", "fi*"]})
    assert [rule["count"] for rule in response.rule] == [2, 2]
    script = 'print(#fedmine.rules{min_count = 2, not_antecedent_any = {"*e*", "jam"}}.rules)'
    assert run_script(deployment, script).stdout == "1\n"

    deployment.fedmine(*EITHER_CONSEQUENT, "--save=either")
    assert get_rules(query_proxy("knowledge", "show", "either")) == EXPECTED_RULES
    recommend = "recommend", "--saved=either", "--basket=tea", "--basket=jam"
    assert get_rules(query_proxy(*recommend, "--without-any=f*")) == EXPECTED_RULES[1:]


def test_wildcards_are_case_folded_in_a_derived_result(deployment):
    def query_proxy(*options):
        arguments = "itemsets", "--min-count=1", "--max-size=1", "--format=json", *options
        result = json.loads(deployment.fedmine(*arguments).stdout)
        return [itemset["items"][0] for itemset in result["itemsets"]], result["cached"]

    deployment.up({"a": ["Milk Bread", "Milk"]}, "--fold-case")
    assert query_proxy() == (["milk", "bread"], False)
    assert query_proxy("--with-any=MI*")[0] == ["milk"]
    assert query_proxy("--without-any=MI*") == (["bread"], True)
