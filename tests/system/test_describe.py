"""Time ranges, labels, shared bins and `describe`, on files and through a proxy."""

import datetime
import json
import random
from collections import Counter

import pytest
from lxml import etree

from command_line import ROOT, run_json_query, run
from daemons import Deployment, get_fault_detail

HEADER = "invoice,sku,name,day\n"
FILES = {
    "north.csv": HEADER
    + "1,A,Tea,2024-03-01 00:00\n1,B,Jam,2024-03-02 09:00\n2,A,Tea,2024-03-01 23:59\n"
    + "3,A,Chai,2024-03-02 00:00\n4,N,<Nuts>,\n,A,Tea,2024-03-01\n",
    "south.csv": HEADER
    + "1,A,Chai,2024-02-29 23:59\n2,A,Chai,2024-03-01 12:00\n2,B,Honey,2024-03-01 12:00\n"
    + "2,S,,2024-03-01 12:00\n",
}
COLUMNS = ["--basket-column=invoice", "--item-column=sku", "--time-column=day"]
LABELLED = [*COLUMNS, "--label-column=name"]


@pytest.fixture(scope="module")
def sales(tmp_path_factory):
    instance = Deployment(tmp_path_factory.mktemp("sales"))
    for name, text in FILES.items():
        (instance.directory / name).write_text(text)
    try:
        instance.fedmine("up", instance.root, "--dataset", "sales", *FILES, *LABELLED)
        yield instance
    finally:
        instance.close()


@pytest.fixture(params=["files", "proxy"])
def target(request, sales):
    if request.param == "files":
        return [*(sales.directory / name for name in FILES), *LABELLED]
    return ["--config", sales.config_path("client")]


def get_counts(result):
    return result["baskets"], {
        "".join(entry["items"]): entry["count"] for entry in result["itemsets"]
    }


def test_a_range_includes_its_start_and_not_its_end(target):
    def mine_range(*bounds):
        return run_json_query("itemsets", *target, "--min-count", 2, *bounds)

    assert get_counts(mine_range())[0] == 6
    day = mine_range("--from", "2024-03-01", "--before", "2024-03-02")
    assert get_counts(day) == (3, {"A": 3, "B": 2, "AB": 2})
    assert "north: 1 basket has no time; excluded from the range" in day["notes"]
    assert get_counts(mine_range("--from", "2024-03-02T00:59:00+01:00")) == (2, {"A": 2})
    assert get_counts(mine_range("--before", "2024-03-01")) == (1, {})
    assert get_counts(mine_range("--from", "2030-01-01")) == (0, {})
    assert get_counts(mine_range())[0] == 6


def test_ranges_equal_mining_the_rows_within_them(tmp_path):
    rng = random.Random(5)
    rows = [(rng.randrange(300), rng.choice("abcdefg")) for _ in range(1200)]
    for name, part in (("all", rows), ("some", [row for row in rows if 9 <= row[0] % 28 < 19])):
        lines = (f"{basket},{item},,2024-02-{basket % 28 + 1:02}\n" for basket, item in part)
        (tmp_path / f"{name}.csv").write_text(HEADER + "".join(lines))
    bounds = ["--from", "2024-02-10", "--before", "2024-02-20"]
    within = run_json_query("itemsets", tmp_path / "all.csv", *COLUMNS, "--min-count", 2, *bounds)
    expected = run_json_query("itemsets", tmp_path / "some.csv", *COLUMNS, "--min-count", 2)
    assert get_counts(within) == get_counts(expected) and len(expected["itemsets"]) > 50


def test_invalid_time_ranges_are_rejected(shop, target):
    completed = shop.fedmine("itemsets", "--from", "2024-03-01", check=False)
    assert "north" in completed.stderr and "time-column" in completed.stderr
    assert "such as 2024-03-01" in run("rules", *target, "--from", "01/02/2024", status=2).stderr
    same = ["--from", "2024-03-01", "--before", "2024-03-01"]
    assert "empty" in run("rules", *target, *same, status=2).stderr


def test_most_frequent_label_across_sites_is_used(target):
    # North alone would choose the label Tea, and the labels of B are tied.
    assert run_json_query("itemsets", *target, "--min-count", 2)["labels"] == {
        "A": "Chai",
        "B": "Honey",
    }
    assert run_json_query("itemsets", *target, "--top", 1)["labels"] == {"A": "Chai"}
    assert run_json_query("count", *target, "--itemset", "N,S,Z")["labels"] == {"N": "<Nuts>"}
    rules = ["rules", *target, "--min-count", 2, "--min-confidence", "100%", "--format"]
    assert "Honey [B] => Chai [A]" in run(*rules, "table").stdout
    head, row = run(*rules, "csv").stdout.splitlines()
    assert head.endswith(",antecedent_labels,consequent_labels")
    assert row.startswith('"{B}","{A}",') and row.endswith(',"{Honey}","{Chai}"')
    assert 'value="A" mappedValue="Chai"' in run(*rules, "pmml").stdout
    text = run("itemsets", *target, "--min-count", 1, "--format", "xml").stdout
    etree.XMLSchema(file=str(ROOT / "xml/answer.xsd")).assertValid(etree.fromstring(text.encode()))
    assert '<label item="N">&lt;Nuts&gt;</label>' in text


def test_a_container_keeps_its_labels(sales):
    sales.fedmine("rules", "--min-count", 2, "--save", "labelled")
    assert "Chai [A]" in sales.fedmine("knowledge", "show", "labelled").stdout
    assert "Chai [A]" in sales.fedmine("recommend", "--saved", "labelled", "--basket", "B").stdout


def test_only_labels_add_a_round(sales):
    query = ["itemsets", *(sales.directory / name for name in FILES), "--min-count", 1]
    plain = run_json_query(*query, *COLUMNS)
    assert "labels" not in plain
    assert run_json_query(*query, *COLUMNS, "--from", "2000-01-01")["rounds"] <= plain["rounds"]
    assert run_json_query(*query, *LABELLED)["rounds"] == plain["rounds"] + 1


def test_over_soap(sales, shop):
    service = sales.zeep()
    day = {"from": datetime.datetime(2024, 3, 1), "before": datetime.datetime(2024, 3, 2)}
    result = service.MineItemsets(minCount=2, options=day, pageSize=1)
    assert (result.baskets, [(entry.item, entry.text) for entry in result.label]) == (
        3,
        [("A", "Chai")],
    )
    fault_detail = get_fault_detail(shop.zeep().MineRules, options=day)
    assert (fault_detail["code"], fault_detail["site"]) == ("BadRequest", "north")
    described = service.DescribeDataset(top=1)
    assert (described.figures.baskets, described.partialItems) == (6, 2)
    assert [(entry.item, entry.label, entry.knownAt) for entry in described.partialItem] == [
        ("N", "<Nuts>", ["north"])
    ]


def test_describe(target):
    actual = run_json_query("describe", *target)
    statistic_names = ("baskets", "empty_baskets", "items", "shortest", "median", "mean", "longest")
    assert [actual[name] for name in statistic_names] == [6, 0, 4, 1, 1, 1.5, 3]
    north, south = actual["sites"]
    assert [south[name] for name in (*statistic_names, "own_items")] == [2, 0, 3, 1, 1, 2, 3, 1]
    assert any("1 row" in note and "basket" in note for note in north["notes"])
    both = ["north", "south"]
    assert actual["top"][0] == {"item": "A", "label": "Chai", "count": 5, "known_at": both}
    assert [(entry["item"], entry["known_at"]) for entry in actual["partial"]] == [
        ("N", ["north"]),
        ("S", ["south"]),
    ]
    assert (
        run_json_query("describe", *target, "--sites", "south", "--before", "2024-03-01")["baskets"]
        == 1
    )
    table = run("describe", *target).stdout
    assert "(all)" in table and "codes differ: 2 of 4" in table and "north: 1 row" in table


def test_describe_agrees_with_counting(tmp_path):
    rng = random.Random(7)
    sites = [
        [{str(rng.randrange(low, low + 40)) for _ in range(9)} for _ in range(99)]
        for low in (0, 5, 20)
    ]
    for index, baskets in enumerate(sites):
        (tmp_path / f"{index}.dat").write_text("".join(" ".join(b) + "\n" for b in baskets))
    actual = run_json_query("describe", *sorted(tmp_path.iterdir()), "--top", 1000)
    totals = Counter(item for baskets in sites for basket in baskets for item in basket)
    ranked = sorted(totals.items(), key=lambda pair: (-pair[1], pair[0]))
    assert [(entry["item"], entry["count"]) for entry in actual["top"]] == ranked
    assert (actual["partial_items"], [site["own_items"] for site in actual["sites"]]) == (
        40,
        [5, 0, 15],
    )
    assert actual["median"] == sorted(len(b) for baskets in sites for b in baskets)[148]


def test_describe_names_a_missing_site(isolated_shop):
    isolated_shop.kill("north")
    assert "north" in isolated_shop.fedmine("describe", check=False).stderr
    actual = json.loads(
        isolated_shop.fedmine("describe", "--allow-missing", "--format=json").stdout
    )
    assert (actual["complete"], actual["baskets"], "missing" in actual["sites"][0]) == (
        False,
        4,
        True,
    )


def test_all_sites_and_uploads_must_share_their_bins(deployment):
    for name in ("a", "b"):
        (deployment.directory / f"{name}.csv").write_text("Age,smoker\n17,no\n40,yes\n")
    options = ["--layout=attributes", "--bins=age=18,65"]
    deployment.fedmine("up", deployment.root, "--dataset", "ward", "a.csv", "b.csv", *options)
    assert "age=[18,65)" in deployment.fedmine("itemsets", "--min-count", 2).stdout
    upload = ["upload", "--dataset", "ward", "--site", "a", "b.csv", "--bins", "Age=21"]
    assert "the source has bin edges 18,65" in deployment.fedmine(*upload, check=False).stderr
    deployment.configure("b", "dataset ward", {"bins": "AGE=18.0,60"})
    completed = deployment.fedmine("itemsets", "--min-count", 2, check=False)
    assert "a has bin edges 18,65 and b has bin edges 18,60" in completed.stderr


def test_case_stays_folded_for_scattered_rows_and_in_a_range(tmp_path):
    rows = ["1,Tea,,2024-03-01", "2,TEA,,2024-03-01", "1,jam,,2024-03-01"]
    (tmp_path / "a.csv").write_text(HEADER + "\n".join(rows))
    query = ["count", tmp_path / "a.csv", *COLUMNS, "--fold-case", "--itemset", "Tea"]
    for bounds in ([], ["--from", "2024-01-01"]):
        assert get_counts(run_json_query(*query, *bounds)) == (2, {"tea": 2})
