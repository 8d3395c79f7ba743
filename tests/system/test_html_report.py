"""HTML reports, parsed and compared with the JSON result of the same query."""

import json
import re
from xml.etree import ElementTree

import pytest

from daemons import Deployment

MARKUP = "</bdi><script>alert(1)</script>\"'&amp;"
SALES = [("1", "a", 1200.5), ("1", "b", 2), ("2", "a", 3), ("2", "b", -4), ("3", "c", 5)]
SALES_OPTIONS = ["--layout=long", "--basket-column=basket", "--item-column=item"]
ALLOWED_TAGS = set(
    "br html head meta title style body header footer section figure figcaption h1 h2 p b bdi code "
    "time span small sub div dl dt dd table thead tbody tr th td svg rect circle path text".split()
)


def parse_report(text: str) -> ElementTree.Element:
    """Parses `text`, and asserts that it is well-formed and refers to no script or resource."""
    root = ElementTree.fromstring(re.sub(r"<(meta [^>]*)>", r"<\1/>", text))
    assert {element.tag for element in root.iter()} <= ALLOWED_TAGS
    assert not re.search(r"src=|href=|url\(|@import", text)
    return root


def get_text(root: ElementTree.Element, element_id: str) -> str | None:
    element = root.find(f".//*[@id='{element_id}']")
    return None if element is None else "".join(element.itertext())


def read_rows(root: ElementTree.Element) -> list[dict[str, str]]:
    headings, *rows = (
        ["".join(cell.itertext()) for cell in row]
        for row in root.findall(".//*[@id='patterns']//tr")
    )
    return [dict(zip(headings, row, strict=True)) for row in rows]


def create_report(deployment: Deployment, *arguments: str) -> ElementTree.Element:
    return parse_report(deployment.fedmine(*arguments, "--format=html").stdout)


@pytest.mark.parametrize(
    "query",
    [
        "itemsets --min-count=1 --per-site",
        "itemsets --top=3 --sort=none",
        "rules --min-count=1 --measures=all --sort=lift",
        "recommend --basket=bread --min-count=1",
        "contrast --min-count=1",
        "count --itemset=bread,milk",
    ],
)
def test_report_from_the_proxy_matches_json(shop, query):
    arguments = [*query.split(), "--dataset=shop"]
    expected = json.loads(shop.fedmine(*arguments, "--format=json").stdout)
    patterns = expected.get("itemsets") or expected["rules"]
    root = create_report(shop, *arguments)
    assert [(row["Count"], row["Support"]) for row in read_rows(root)] == [
        (str(pattern["count"]), f"{pattern['support']:.2%}") for pattern in patterns
    ]
    assert [list(row.values())[1] for row in read_rows(root)] == [
        " ⇒\xa0".join(
            " + ".join(p[key]) for key in ("items", "antecedent", "consequent") if p.get(key)
        )
        for p in patterns
    ]
    assert len(root.findall(".//*[@class='bar-row']")) == min(len(patterns), 10)
    assert len(root.findall(".//*[@id='sites']//time")) == len(expected["sites"])
    assert get_text(root, "query").startswith(arguments[0])
    assert root.find(".//*[@class='warning']") is None


def test_jobs_and_saved_results_have_reports(isolated_shop):
    query = ["rules", "--dataset=shop", "--min-count=1"]
    expected_rows = read_rows(create_report(isolated_shop, *query, "--save=reports/rules"))
    job_id = isolated_shop.fedmine(*query, "--submit").stdout.strip()
    for command in ["job", "fetch", job_id], ["knowledge", "show", "reports/rules"]:
        assert read_rows(create_report(isolated_shop, *command)) == expected_rows
    page = create_report(isolated_shop, "job", "fetch", job_id, "--limit=1")
    assert f"of the job's {len(expected_rows)}" in page.findtext(".//*[@class='warning']/bdi")

    isolated_shop.kill("south")
    root = create_report(isolated_shop, *query, "--allow-missing", "--refresh")
    assert "south" in get_text(root, "incomplete") and "incomplete" in root.findtext(".//title")


def test_labels_and_values_are_escaped_and_exact(deployment):
    label = MARKUP.replace('"', '""')
    lines = [f'{basket},{item},"{label}{item}",{value}\n' for basket, item, value in SALES]
    (deployment.directory / "s.csv").write_text("basket,item,label,amount\n" + "".join(lines))
    options = ["--label-column=label", "--value-column=amount", "--sort=value", "--top=3"]
    deployment.fedmine(
        "itemsets", "s.csv", *SALES_OPTIONS, *options, "--without=<i>", "--output=r.htm"
    )
    root = parse_report((deployment.directory / "r.htm").read_text())
    assert [(row["Itemset"], row["Value"]) for row in read_rows(root)[:2]] == [
        (f"{MARKUP}a a", "1,203.5"),
        (f"{MARKUP}a a + {MARKUP}b b", "1,201.5"),
    ]
    assert "<i>" in get_text(root, "query")
    assert get_text(root, "bar-chart").startswith("Value of the 3 itemsets")
    assert root.find(".//rect").get("width") == "100.0%"


@pytest.mark.parametrize(
    "command, file_name, content, expected_pattern",
    [
        ("sequences", "s.spmf", "1 2 -1 3 -1 -2\n", "1 + 2 then 3"),
        ("graphs", "g.tlf", "t # 0\nv 0 <C>\nv 1 <C>\ne 0 1 a&b\n", " <C>0 —a&b— <C>1"),
    ],
)
def test_structured_patterns(deployment, command, file_name, content, expected_pattern):
    (deployment.directory / file_name).write_text(content)
    rows = read_rows(create_report(deployment, command, file_name, "--min-count=1"))
    assert expected_pattern in [row["Pattern"] for row in rows]


def test_large_and_empty_results_state_their_size(deployment):
    (deployment.directory / "b.dat").write_text(" ".join(map(str, range(14))) + "\n")
    root = create_report(deployment, "itemsets", "b.dat", "--min-count=1")
    assert len(read_rows(root)) == 1000
    assert "only the first 1,000 of 16,383 itemsets" in get_text(root, "truncated")
    root = create_report(deployment, "itemsets", "b.dat", "--min-count=2")
    assert root.findtext(".//h1") == "0 itemsets from 1 basket"


def test_comparison_charts_both_sides(shop):
    arguments = "compare --dataset=shop --group=north --against=south --min-count=1".split()
    expected = json.loads(shop.fedmine(*arguments, "--format=json").stdout)["comparisons"]
    root = create_report(shop, *arguments)
    assert [row["Change"] for row in read_rows(root)] == [f"{p['change']:.2%}" for p in expected]
    assert [bar.text for bar in root.find(".//*[@class='bars']").findall("b")] == [
        f"{expected[0][name]:.2%}" for name in ("support", "baseline_support")
    ]


def test_estimates_are_marked(deployment):
    sites = dict.fromkeys(["north", "south", "west"], ["bread butter", "bread"] * 1000)
    deployment.up(sites, "--private", "--epsilon", 1)
    root = create_report(deployment, "itemsets", "--dataset=shop", "--min-support=30%")
    assert "epsilon 1," in get_text(root, "estimates") and "estimates" in root.findtext(".//title")
    assert {"Count low", "Count high"} <= read_rows(root)[0].keys()
    assert get_text(root, "sites").count("private") == len(sites)


def test_evaluation_charts_the_hit_rate_of_each_ranking(deployment):
    baskets = (f"a{index % 20} b{index % 20} c{index}\n" for index in range(300))
    (deployment.directory / "b.dat").write_text("".join(baskets))
    result = json.loads(deployment.fedmine("evaluate", "b.dat", "--format=json").stdout)
    rankings = list(result.values())[-1]
    root = create_report(deployment, "evaluate", "b.dat")
    assert [list(row.itertext()) for row in root.findall(".//*[@class='bar-row']")] == [
        [ranking["ranking"], f"{ranking['hit_rate']:.2%}"] for ranking in rankings
    ]
