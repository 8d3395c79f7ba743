"""Query semantics with case folding, hierarchies and edge-case data."""

import random
import re

import pytest
from command_line import ROOT, run_json_query, parse_baskets, run, write_sites

PAGE = (ROOT / "docs/reference/queries.md").read_text(encoding="utf-8")
FORTY = " ".join(map(str, range(10, 50)))


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_manual_defines_every_measure(tmp_path):
    files = write_sites(tmp_path, ["a b"])
    rule = run_json_query("rules", *files, "--measures", "all")["rules"][0]
    table = PAGE.split("### Measures")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \| (.*?) \|(?: |$)", table, re.M)
    assert [name for name, _ in rows] == list(rule)[2:]
    usage = " ".join(run("rules", "--help").stdout.split())
    assert all(f"{name} {text}".replace("\\", "") in usage for name, text in rows)


def get_itemset_counts(result):
    return {" ".join(itemset["items"]): itemset["count"] for itemset in result["itemsets"]}


def list_recommendations(result):
    return [rule["consequent"][0] for rule in result["rules"]]


MIXED_CASE = {"north": ["Milk Bread", "MILK bread", "Tea"], "south": ["milk ČAJ", "Čaj tea"]}
GROUPS = "item,Aisle\nMilk,Dairy\nBREAD,Bakery\nČaj,Drinks\nTea,drinks\n"


@pytest.fixture(params=["files", "proxy"])
def folding(request, deployment):
    """Returns the arguments that select a case-folded dataset."""
    (deployment.directory / "groups.csv").write_text(GROUPS, encoding="utf-8")
    options = ["--fold-case", "--hierarchy", "groups.csv"]
    if request.param == "files":
        return write_sites(deployment.directory, sum(MIXED_CASE.values(), []), 2) + options
    deployment.up(MIXED_CASE, *options)
    return ["--config", deployment.config_path("client"), "--dataset", "shop"]


def test_a_query_is_folded_like_its_data(folding):
    arguments = ["itemsets", *folding, "--min-count=1"]
    assert get_itemset_counts(run_json_query(*arguments, "--with=MILK", "--without=Čaj")) == {
        "milk": 3,
        "bread milk": 2,
    }
    assert get_itemset_counts(run_json_query("count", *folding, "--itemset=Milk,BREAD,milk")) == {
        "bread milk": 2
    }
    assert list_recommendations(run_json_query("recommend", *folding, "--basket=Milk")) == [
        "bread",
        "čaj",
    ]
    assert get_itemset_counts(
        run_json_query(*arguments, "--level=AISLE", "--with=Aisle:DRINKS")
    ) == {
        "aisle:drinks": 3,
        "aisle:dairy aisle:drinks": 1,
    }
    assert (
        "both require and exclude"
        in run(*arguments, "--with=Tea", "--without=TEA", status=2).stderr
    )


def test_case_matters_otherwise_and_an_unknown_item_is_reported(tmp_path):
    files = write_sites(tmp_path, parse_baskets("milk bread*2|milk jam"), 2)
    completed = run("recommend", *files, "--basket=Milk", "--basket=jam", "--basket=bread")
    assert "milk <= " in completed.stdout and 'no basket contains "Milk";' in completed.stderr
    assert (
        "no basket contains" not in run("itemsets", *files, "--min-count=2", "--without=jam").stderr
    )
    completed = run("count", *files, "--itemset=bread,jam", "--itemset=a,b,c,d,e,f,g")
    assert 'contains "a", "b", "c", "d", "e" and 2 more;' in completed.stderr


def test_basket_is_rolled_up_to_the_mined_level(tmp_path):
    files = write_sites(tmp_path, parse_baskets("milk bread*2|butter bread"), 2)
    (tmp_path / "groups.csv").write_text("item,aisle\nmilk,dairy\nbutter,dairy\nbread,bakery\n")
    arguments = ["recommend", *files, "--hierarchy=groups.csv", "--basket=milk"]
    assert list_recommendations(run_json_query(*arguments, "--level=aisle")) == ["aisle:bakery"]
    assert list_recommendations(run_json_query(*arguments, "--level=all")) == [
        "aisle:bakery",
        "bread",
    ]


@pytest.mark.parametrize("n_sites", [1, 2])
@pytest.mark.parametrize(
    "arguments, size",
    [
        (["itemsets"], 20),
        (["itemsets", "--min-size=20"], 20),
        (["itemsets", "--kind=generators"], 20),
        (["itemsets", "--kind=maximal"], 2),
        (["rules"], 20),
        (["rules", "--kind=closed"], 20),
        (["recommend", *(f"--basket={item}" for item in range(10, 45))], 5),
    ],
)
def test_forty_correlated_items_give_a_small_result(tmp_path, arguments, size, n_sites):
    files = write_sites(tmp_path, [FORTY, "other", FORTY], n_sites)
    result = run_json_query(*arguments, *files, "--max-memory=200M")
    assert len(result.get("itemsets", result.get("rules"))) == size


def test_aborted_search_is_reported(tmp_path):
    lines = [" ".join(str(item) for item in range(30) if item != omitted) for omitted in range(30)]
    completed = run("rules", *write_sites(tmp_path, lines), "--min-confidence=100%")
    assert "stopped lowering the minimum count" in completed.stderr


def test_top_larger_than_the_result_returns_all_rows(tmp_path):
    files = write_sites(tmp_path, parse_baskets("a b c*2|a"), 2)
    limits = ["--top", 2**31 - 1, "--max-memory=50M"]
    assert len(run_json_query("itemsets", *files, *limits)["itemsets"]) == 7
    assert len(run_json_query("rules", *files, *limits)["rules"]) == 9


def test_missing_site_does_not_shift_other_site_counts(tmp_path):
    first, second = write_sites(tmp_path, parse_baskets("a*2|a b|b"), 2)
    result = run_json_query(
        "contrast", first, "absent.dat", second, "--allow-missing", "--min-count=2"
    )
    assert [
        (entry["items"], entry["site"], entry["site_counts"]) for entry in result["itemsets"]
    ] == [
        (["b"], "site2", {"site1": 0, "site2": 2}),
        (["a"], "site1", {"site1": 2, "site2": 1}),
    ]


def test_a_password_that_others_can_read_is_rejected(shop, tmp_path):
    copy = tmp_path / "client.conf"
    copy.write_text(shop.config_path("client").read_text())
    copy.chmod(0o644)
    assert "chmod 600" in run("sites", "--config", copy, status=4).stderr
    copy.chmod(0o600)
    assert "north" in run("sites", "--config", copy).stdout


def test_short_generators_are_found_without_the_long_closed_sets(tmp_path):
    lines = [" ".join(str(item) for item in range(40) if item != omitted) for omitted in range(40)]
    arguments = ["--kind=generators", "--max-size=2", "--top=5000", "--max-memory=50M"]
    assert (
        len(run_json_query("itemsets", *write_sites(tmp_path, lines), *arguments)["itemsets"])
        == 40 + 780
    )


def test_items_with_different_case_in_the_hierarchy_are_reported(tmp_path):
    files = write_sites(tmp_path, parse_baskets("milk bread*2|rare"), 2)
    (tmp_path / "groups.csv").write_text("item,aisle\nMilk,dairy\nbread,bakery\n")
    completed = run("itemsets", *files, "--hierarchy=groups.csv", "--level=aisle", "--min-count=2")
    assert "aisle:bakery, milk" in completed.stdout and 'does not list "milk";' in completed.stderr


def test_a_hierarchy_without_its_header_is_rejected(tmp_path):
    files = write_sites(tmp_path, ["milk bread"])
    (tmp_path / "groups.csv").write_text("milk,dairy\nbread,bakery\nbutter,dairy\n")
    completed = run("itemsets", *files, "--hierarchy=groups.csv", "--level=all", status=3)
    assert "line 3" in completed.stderr and "no header" in completed.stderr
    (tmp_path / "groups.csv").write_text("Product,organic\nmilk,organic\nbread,usual\n")
    completed = run("itemsets", *files, "--hierarchy=groups.csv", "--level=organic")
    assert "organic:organic" in completed.stdout


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--antecedent=a", "--consequent=a"], "both sides"),
        (["--consequent=a", "--without=a"], "both require and exclude"),
        (["--max-size=1"], "more items than its size limit of 1"),
        (["--min-antecedent=2", "--min-consequent=2", "--max-size=3"], "limit of 3"),
    ],
)
def test_a_rule_that_cannot_exist_is_rejected(tmp_path, arguments, message):
    assert message in run("rules", *write_sites(tmp_path, ["a b"]), *arguments, status=2).stderr


def test_long_itemsets_are_counted_at_each_site_up_to_a_limit(tmp_path):
    def build_arguments(size):
        files = write_sites(tmp_path, [" ".join(map(str, range(size)))] * 2, 2)
        return ["itemsets", *files, "--kind=maximal", "--min-count=1", "--per-site"]

    (longest,) = run_json_query(*build_arguments(2000))["itemsets"]
    assert longest["site_counts"] == {"site1": 1, "site2": 1}
    assert "limit of 10000" in run(*build_arguments(10_001), status=7).stderr


@pytest.mark.parametrize("kind", ["all", "closed", "generators"])
@pytest.mark.parametrize("n_sites", [1, 3])
def test_top_long_itemsets_are_a_prefix_of_the_full_result(tmp_path, kind, n_sites):
    rng = random.Random(1)
    lines = [" ".join(map(str, rng.sample(range(15), rng.randint(11, 14)))) for _ in range(400)]
    arguments = ["itemsets", *write_sites(tmp_path, lines, n_sites), f"--kind={kind}"]
    listed = run_json_query(*arguments, "--min-count=20")["itemsets"]
    long = [itemset for itemset in listed if len(itemset["items"]) >= 12]
    assert (
        len(long) > 5
        and run_json_query(*arguments, "--min-size=12", "--top=5")["itemsets"] == long[:5]
    )
