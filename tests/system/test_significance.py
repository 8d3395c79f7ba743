"""Adjusted p-values agree across all query paths; test_significance.c checks the error rate."""

import json
import random
import sqlite3
from collections import Counter
from contextlib import closing
from math import comb

import pytest
from lxml import etree

from accounts import set_policy
from command_line import ROOT, run_json_query, run, write_sites

MIN_COUNT = 8
QUERY = "rules", f"--min-count={MIN_COUNT}", "--max-size=3", "--measures=p_value,adjusted_p"
RELEASED_CONTAINER = ROOT / "tests/system/upgrade_fixtures/adjusted-p-0.1.0.xml"
# The cache entry that version 0.1.0 wrote in test_a_released_cache_entry_is_mined_again.
RELEASED_CACHE_ENTRY = bytes.fromhex(
    "010104096D696E2D636F756E7400013200086D65617375726573000A61646A75737465645F70001102010001037600"
    "000001056E6F7274680011001831626162356438356132333535643162613532353436313000AEB9EFCDD592990300"
    "00000003016100016200016300030202000101080001000908020108"
)


def generate_baskets():
    """Items a and b are associated. The `rare` items are below the threshold."""
    generator = random.Random(1)
    baskets = []
    for index in range(300):
        items = [f"i{item}" for item in range(12) if generator.random() < 0.2]
        items += ["a", "b"] if index % 5 == 0 else ["a"] * (index % 7 == 0)
        baskets.append(" ".join([*items, f"rare{index // 3}"]))
    return baskets


BASKETS = generate_baskets()
SITES = {"north": BASKETS[:20], "south": BASKETS[20:230], "west": BASKETS[230:]}


def get_values(result):
    return {
        (*entry["antecedent"], *entry["consequent"]): entry["adjusted_p"]
        for entry in result["rules"]
    }


def query_proxy(deployment, *arguments):
    return json.loads(deployment.fedmine(*arguments, "--format=json").stdout)


@pytest.fixture
def sources(tmp_path):
    return write_sites(tmp_path, BASKETS)


def test_the_factor_counts_every_rule_of_the_frequent_items(sources):
    counts = Counter(item for basket in BASKETS for item in basket.split())
    item_count = sum(count >= MIN_COUNT for count in counts.values())
    rules = run_json_query(*QUERY, *sources)["rules"]
    assert {len(entry["antecedent"]) for entry in rules if entry["adjusted_p"] < 1} == {1, 2}
    for rule in rules:
        layer = len(rule["antecedent"])
        factor = item_count * comb(item_count - 1, layer) * layer * (layer + 1) * 2 / 3
        assert rule["adjusted_p"] == pytest.approx(min(rule["p_value"] * factor, 1), 1e-9, 0)


def test_mined_derived_saved_and_soap_results_agree(deployment, sources):
    expected = get_values(run_json_query(*QUERY, *sources))
    deployment.up(SITES)
    query_proxy(deployment, "itemsets", "--min-count=3")
    for options, cached in ([], True), (["--refresh", "--save=rules"], False), ([], True):
        query_result = query_proxy(deployment, *QUERY, *options)
        assert (get_values(query_result), query_result["cached"]) == (expected, cached)
    assert get_values(query_proxy(deployment, "knowledge", "show", "rules")) == expected
    recommendations = query_proxy(deployment, "recommend", "--saved=rules", "--basket=a", QUERY[-1])
    assert get_values(recommendations)["a", "b"] == expected["a", "b"]
    result = deployment.zeep().MineRules(minCount=MIN_COUNT, maxSize=3, measure=["adjusted_p"])
    assert {
        (*entry.antecedent, *entry.consequent): entry.measure[0].value for entry in result.rule
    } == expected
    document = deployment.fedmine(*QUERY, "--format=xml").stdout.encode()
    etree.XMLSchema(file=str(ROOT / "xml/answer.xsd")).assertValid(etree.fromstring(document))


def test_a_private_dataset_gives_the_same_values(deployment, sources):
    deployment.up(SITES, "--private")
    assert get_values(query_proxy(deployment, *QUERY)) == get_values(
        run_json_query(*QUERY, *sources)
    )


def test_items_below_the_floor_do_not_affect_the_values(deployment, sources):
    deployment.up(SITES)
    set_policy(deployment, "north", floor=5)
    ignored = [f"--ignore-item=rare{index}" for index in range(100)]
    for query in QUERY, ("rules", "--top=2", "--sort=adjusted_p"):
        expected = get_values(run_json_query(*query, *sources, *ignored))
        assert get_values(query_proxy(deployment, *query)) == expected


@pytest.mark.parametrize("path, element", [("rules", "rule"), ("graphs", "graph")])
def test_a_released_container_keeps_its_values(path, element):
    saved = etree.parse(str(RELEASED_CONTAINER)).iter("{*}" + element)
    result = run_json_query("knowledge", "show", path, "--container", RELEASED_CONTAINER)
    assert [entry["adjusted_p"] for entry in result[path]] == pytest.approx(
        [float(entry.get("adjusted_p")) for entry in saved], 1e-12, 0
    )


def test_recommending_from_released_rules_reports_their_weaker_correction():
    options = "--saved=rules", "--container", RELEASED_CONTAINER, "--measures=adjusted_p"
    assert "understates the family-wise error" in run("recommend", "--basket=a", *options).stderr


@pytest.mark.parametrize("path", ["rules", "graphs"])
def test_showing_a_released_result_reports_its_weaker_correction(path):
    notes = run_json_query("knowledge", "show", path, "--container", RELEASED_CONTAINER)["notes"]
    assert sum("understates the family-wise error" in note for note in notes) == 1


def test_showing_a_current_result_adds_no_note(sources, tmp_path):
    container = "--container", tmp_path / "saved.xml"
    run(*QUERY, *sources, "--save=rules", *container)
    assert "understates" not in run("knowledge", "show", "rules", *container).stderr


def test_a_released_cache_entry_is_mined_again(deployment):
    deployment.up({"north": ["a b"] * 8 + ["a"] + ["c"] * 8})
    query = "rules", "--min-count=2", "--measures=adjusted_p"
    expected = get_values(query_proxy(deployment, *query))
    deployment.fedmine("down", deployment.root)
    with closing(sqlite3.connect(deployment.root / "proxy/state/cache.db")) as cache:
        update = cache.execute(
            "UPDATE result SET packed = ?"
            " WHERE entry IN (SELECT id FROM entry WHERE question LIKE 'rules %')",
            [RELEASED_CACHE_ENTRY],
        )
        assert update.rowcount == 1
        # Format 1 has no checksums, so the migration computes one that accepts the entry.
        cache.executescript(
            "DROP TABLE usage; ALTER TABLE result DROP checksum; PRAGMA user_version = 1"
        )
    deployment.fedmine("up", deployment.root)
    assert query_proxy(deployment, "itemsets", "--min-count=2")["cached"]
    assert get_values(query_proxy(deployment, *query)) == expected
