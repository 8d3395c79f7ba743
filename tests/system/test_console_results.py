"""The web console's query forms and result views."""

# flake8: noqa: F401, F811

import csv
import io
import json
import subprocess
from pathlib import Path

import pytest

from console_fixtures import RULES, SITES, send_file, run_script, run_shown_command
from console_fixtures import chromium, page, proxy  # flake8 takes these fixtures for unused.
from daemons import BIN

pytestmark = pytest.mark.heavy

ROOT = Path(__file__).parents[2]


def test_mining_filtering_and_sorting_by_keyboard(page, proxy):
    page.open_page("explore", dataset="shop")
    page.find_element("[name=without]").send_keys("čaj\n")
    page.wait_until(lambda: len(page.get_texts("#items option")) == 4)
    page.fill_form(min_confidence="10%", min_support="most\n")
    page.wait_for_text("Min support must be a share such as 2%", ".problem")
    page.fill_form(min_support="20%\n")
    rows = page.get_rows()
    assert page.driver.switch_to.active_element.accessible_name == "Answer"
    expected = run_shown_command(page, proxy)["rules"]
    assert len(rows) == 4
    assert [(row[0], row[1], int(row[2])) for row in rows] == [
        (rule["antecedent"][0], rule["consequent"][0], rule["count"]) for rule in expected
    ]

    page.find_element("[title='Sort by If']").send_keys("\n")
    assert [row[0] for row in page.get_rows()] == ["bread", "bread", "butter", "milk"]
    page.find_element("[type=search]").send_keys("-butter confidence>=50%")
    assert [row[:2] for row in page.get_rows()] == [["milk", "bread"]]
    page.find_element(".grid").send_keys("\ue015")  # The down arrow.
    page.wait_for_text("In 2 baskets (20.00%)", ".detail")


def test_plot_network_sites_and_basket(page):
    page.open_page("explore", **RULES, view="plot")
    is_painted_script = """const c = arguments[0];
        return c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean)"""
    assert page.run(is_painted_script, page.find_element("canvas"))
    page.click_button("Network")
    page.find_element(".node")
    assert sorted(page.get_texts(".node text")) == ["bread", "butter", "milk"]
    page.click_button("Sites")
    page.find_element(".heat")
    assert page.get_texts(".heat") == ["83.33%", "0.00%"] * 2 + ["0.00%", "50.00%"] * 2
    page.click_button("Basket")
    page.find_element("[name=trying]").send_keys("milk\n")
    page.wait_for_text("+ bread", "td")
    page.click_button("+ bread")
    page.wait_for_text("+ butter", "td")


@pytest.mark.parametrize(
    "query",
    [
        {"question": "itemsets", "min-count": 2, "kind": "closed", "sites": "north,south"},
        {"question": "recommend", "basket": "bread", "min-count": 1, "measures": "all"},
        {"question": "count", "itemset": ["bread,čaj", '"milk"'], "per-site": "true"},
        {"question": "contrast", "site": "north", "min-support": "0.2"},
        {"question": "rules", "top": 3, "consequent": "bread", "filter": "lift>=0.5"},
    ],
    ids=lambda query: query["question"],
)
def test_each_query_matches_its_cli_command(page, proxy, query):
    page.open_page("explore", dataset="shop", **query)
    index = page.wait_until(lambda: page.get_texts(".head button")).index("Count")
    result = run_shown_command(page, proxy)
    expected = [entry["count"] for entry in result.get("rules") or result["itemsets"]]
    assert [int(row[index]) for row in page.get_rows()] == expected


def test_an_infinite_measure_is_exported_as_the_command_writes_it(page, proxy):
    page.open_page("explore", **RULES, measures="conviction")
    page.get_rows()
    exported = json.loads(page.download_file("↓ JSON", "rules.json"))["rules"]
    expected = [rule["conviction"] for rule in run_shown_command(page, proxy)["rules"]]
    assert [rule["measure"][0]["value"] for rule in exported] == expected
    assert "Infinity" in expected


def test_a_plugin(page, proxy):
    library = proxy.directory / "hypercliques.so"
    source = ROOT / "examples/plugin/hypercliques.c"
    build = ["cc", "-shared", "-fPIC", f"-I{ROOT}/common/include", "-o", library, source]
    subprocess.run(build, check=True)
    for node in ["proxy", *SITES]:
        daemon = BIN / ("fedmine-proxy" if node == "proxy" else "fedmine-agent")
        install = [daemon, "plugin", "install", library, "--config", proxy.config_path(node)]
        subprocess.run(install, check=True, capture_output=True)
    page.open_page("explore", dataset="shop")
    page.fill_form(question="Plug-in")
    page.wait_for_text("min-cohesion", "small")
    page.fill_form(set="min-cohesion=60%\n\n")
    assert [(row[0], row[-1]) for row in page.get_rows()] == [("bread, butter", "0.625")]


def test_graphs_are_drawn_with_their_categories(page, proxy):
    edges = "graph,from,to,from_label,to_label,label,class\n" + "".join(
        f"{index},1,2,Quote,{clerk},sentBy,{outcome}\n"
        for index, (clerk, outcome) in enumerate([("Bob", "won"), ("<i>Al</i>", "lost")] * 12)
    )
    columns = "graph-column=graph from-column=from to-column=to from-label=from_label"
    columns += " to-label=to_label edge-label=label category-column=class layout=edges"
    send_file(
        proxy, "upload", "deals", "deals.csv", edges, *[f"--{entry}" for entry in columns.split()]
    )
    page.open_page("explore", dataset="deals", question="graphs", directed="true", category="lost")
    page.find_element(".graph")
    assert sorted(page.get_texts(".graph text")) == ["<i>Al</i>", "Quote", "sentBy"]
    assert page.get_texts(".graph .shares") == ["lost100.00%won0.00%"]


def test_long_table_renders_only_visible_rows(page, proxy):
    send_file(proxy, "upload", "wide", "wide.dat", " ".join("abcdefghijklm") + "\n")
    page.open_page("explore", dataset="wide", question="itemsets", **{"min-count": 1})
    page.wait_for_text("8,191 of 8,191", ".tally")
    page.find_element(".grid").send_keys("\ue010")  # The End key.
    rows = page.get_rows()
    assert len(rows) < 40 and rows[-1][0] == ", ".join("abcdefghijklm")


HOLD_LATER_PAGES = """
const real = fetch;
const gate = Promise.withResolvers();
window.release = gate.resolve;
gate.promise.then(() => window.fetch = real);
window.fetch = async (url, init) => {
    if (!String(init.body).includes('GetPage')) return real(url, init);
    init.signal.addEventListener('abort', () => gate.resolve(true));
    if (!await gate.promise) throw new TypeError('the connection broke');
    return real(url, init);
};"""


@pytest.mark.parametrize("ending", ["arrives", "fails", "is stopped"])
def test_the_first_page_shows_while_the_rest_loads(page, proxy, ending):
    send_file(proxy, "upload", "wide", "wide.dat", " ".join("abcdefghijklm") + "\n")
    page.run(HOLD_LATER_PAGES)
    page.open_page("explore", dataset="wide", question="itemsets", find="a", **{"min-count": 1})
    page.wait_for_text("Still loading", ".note")
    page.wait_for_text("of 5,000 so far", ".tally")
    assert page.get_texts("button:disabled") == ["↓ CSV", "↓ JSON"]
    page.find_element(".grid").send_keys("\ue015")  # The down arrow.
    if ending == "is stopped":
        page.click_button("Stop loading")
    else:
        page.run("release(arguments[0])", ending == "arrives")
    page.wait_until(lambda: not page.get_texts(".loading, button:disabled"))
    if ending == "arrives":
        assert page.get_texts(".tally, .note") == ["4,096 of 8,191"]
    else:
        page.wait_for_text("Only the first 5,000", ".note")
    assert len(page.get_texts(".problem")) == (ending == "fails")
    assert page.get_texts(".line[aria-selected=true] .tag, .detail .tag") == ["a", "a"]


def test_network_node_filters_the_rows(page, proxy):
    items = ["ham", '12" pizza', "age > 30", "shampoo"]
    text = io.StringIO()
    csv.writer(text).writerows([[entry, "tea"] for entry in items])
    send_file(
        proxy, "upload", "alike", "alike.csv", text.getvalue(), "--layout=baskets", "--header=no"
    )
    for item in items[:3]:
        query = {"dataset": "alike", "question": "itemsets", "min-count": 1}
        page.open_page("explore", **query, view="network", find="size=2")
        page.find_element(".node")
        node = page.run(
            "return [...document.querySelectorAll('.node')].find(e => e.firstChild.textContent "
            "=== arguments[0])",
            f"Filter by {item}",
        )
        page.run("arguments[0].focus()", node)
        page.driver.switch_to.active_element.send_keys(" ")
        assert page.driver.switch_to.active_element.text == "Network"
        page.click_button("Table")
        assert [row[0] for row in page.get_rows()] == [f"{item}, tea"]


def test_saved_table_sorts_numerically(page, proxy):
    run_script(
        proxy,
        """fedmine.knowledge.store{path = "figures", columns = {"code", "A+", "A-"},
            rows = {{"007", 0.5, 3}, {"010", "", 4}, {"020", 0.25, 1}, {"030", -2, 2}}}""",
    )
    page.open_page("knowledge", path="figures")
    for column, codes in [
        ("A+", "007 020 030 010"),
        ("A+", "030 020 007 010"),
        ("A-", "010 007 030 020"),
    ]:
        page.click_button(column)
        assert [row[0] for row in page.get_rows()] == codes.split()


def test_basket_view_applies_the_query_filters(page):
    page.open_page("explore", **RULES, filter="lift>1", view="basket", trying="bread")
    page.find_element("td")
    assert page.get_texts("td button") == ["+ butter"]


def test_right_to_left_items_preserve_their_order(page, proxy):
    send_file(proxy, "upload", "hebrew", "hebrew.dat", "חלב לחם\n")
    page.open_page(
        "explore", dataset="hebrew", question="itemsets", **{"min-count": 1, "min-size": 2}
    )
    first, second = [
        page.find_element(f".grid .tag:nth-child({index})").rect["x"] for index in (1, 2)
    ]
    assert first < second


def test_sequence_results_name_the_command_that_shows_them(page, proxy):
    send_file(proxy, "upload", "visits", "visits.spmf", "1 -1 2 -1 -2\n")
    query = "sequences", "--dataset=visits", "--min-count=1"
    proxy.fedmine(*query, "--save=visits")
    page.open_page("explore", job=proxy.fedmine(*query, "--submit").stdout.strip())
    page.wait_for_text("fedmine job fetch", ".problem")
    page.open_page("knowledge", path="visits")
    page.wait_for_text("fedmine knowledge show", ".problem")
