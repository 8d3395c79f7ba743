"""All output formats agree, preserve special characters and pass their validators."""

import csv
import io
import json
import math
import re
import shutil
import subprocess
from xml.sax.saxutils import escape

import pytest
from command_line import ROOT, SHARED, run_json_query, parse_baskets, run, write_sites
from lxml import etree

RESULT_NAMESPACE = "{urn:fedmine:answer:1}"
PMML = "{http://www.dmg.org/PMML-4_4}"
LISTS = ("items", "antecedent", "consequent")
SPECIAL_ITEMS = [
    "=1+1",
    "-2",
    "@sum",
    "a;=b",
    'say "hi"',
    "1,234",
    "back\\",
    "<&>",
    "x\n=y",
    "}",
    "čaj",
    "茶",
]
QUERIES = {
    "itemsets": ["--min-count", 1, "--per-site"],
    "rules": ["--min-count", 1, "--min-confidence", 0, "--measures", "all", "--per-site"],
    "recommend": ["--min-count", 1, "--basket", "čaj"],
    "count": ["--itemset", '"1,234",back\\', "--itemset", "unknown", "--per-site"],
    "contrast": ["--min-count", 2],
}


@pytest.fixture(scope="module")
def special_sites(tmp_path_factory):
    """One item occurs in every basket, so that some measures are infinite or undefined."""
    directory = tmp_path_factory.mktemp("awkward")
    arguments = []
    for site, items in {'+a;="b"': SPECIAL_ITEMS[:6], "<č>": SPECIAL_ITEMS[6:]}.items():
        baskets = [["always", *items[i : i + 2]] for i in range(0, 6, 2)] * 9 + [
            ["always", items[0]]
        ]
        tags = ("".join(f"<item>{escape(item)}</item>" for item in basket) for basket in baskets)
        body = "".join(f"<transaction>{tag}</transaction>" for tag in tags)
        path = directory / f"{len(arguments)}.xml"
        path.write_text(f"<transactions>{body}</transactions>", encoding="utf-8")
        arguments.append(f"{site.replace('=', '-')}={path}")
    return arguments


def normalize_number(value):
    """Converts `value` to a float, or to None if it is undefined, for any output format."""
    value = math.nan if value in (None, "") else float(value)
    return None if math.isnan(value) else value


def from_json(text):
    result = json.loads(text, parse_constant=pytest.fail)
    for pattern in result.get("rules", result.get("itemsets")):
        counts = {f"count_{site}": n for site, n in pattern.pop("site_counts", {}).items()}
        yield {
            name: value if name in (*LISTS, "site") else normalize_number(value)
            for name, value in {**pattern, **counts}.items()
        }


def from_csv(text):
    def unescape_cell(cell):
        return re.sub(r"(?s)\\(.)", r"\1", cell)

    def parse_cell(name, cell):
        if name in LISTS:
            return [unescape_cell(item) for item in re.findall(r"(?s)(?:\\.|[^,\\])+", cell[1:-1])]
        return unescape_cell(cell) if name == "site" else normalize_number(cell)

    for row in csv.DictReader(io.StringIO(text, newline="")):
        yield {unescape_cell(name): parse_cell(name, cell) for name, cell in row.items()}


def parse_patterns(result):
    etree.XMLSchema(file=str(ROOT / "xml" / "answer.xsd")).assertValid(result)
    for element in result.iterchildren(f"{RESULT_NAMESPACE}itemset", f"{RESULT_NAMESPACE}rule"):
        pattern = {
            name: entry if name == "site" else normalize_number(entry)
            for name, entry in element.items()
        }
        for child in element:
            if child.tag == f"{RESULT_NAMESPACE}site_count":
                pattern[f"count_{child.get('site')}"] = normalize_number(child.text)
            else:
                pattern[etree.QName(child).localname] = [item.text for item in child]
        yield pattern


def from_xml(text):
    return parse_patterns(etree.fromstring(text.encode()))


def run_query(query, sites, output):
    return run(query, *sites, *QUERIES[query], "--format", output).stdout


@pytest.mark.parametrize("output, read", [("csv", from_csv), ("xml", from_xml)])
@pytest.mark.parametrize("query", QUERIES)
def test_formats_agree(special_sites, query, output, read):
    expected = list(from_json(run_query(query, special_sites, "json")))
    assert expected
    assert list(read(run_query(query, special_sites, output))) == expected


def test_special_characters_are_preserved(special_sites):
    actual = run_json_query("itemsets", *special_sites, "--min-count", 1, "--max-size", 1)[
        "itemsets"
    ]
    assert {entry["items"][0] for entry in actual} == {"always", *SPECIAL_ITEMS}


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("query", QUERIES)
def test_no_csv_cell_is_a_formula_whatever_the_delimiter(special_sites, query, delimiter):
    text = io.StringIO(run_query(query, special_sites, "csv"), newline="")
    cells = [cell for row in csv.reader(text, delimiter=delimiter) for cell in row]
    formula_like_cells = [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    assert [cell for cell in formula_like_cells if not re.fullmatch(r"-[\d.]+(e-\d+)?", cell)] == []


@pytest.mark.parametrize("query", QUERIES)
def test_table_has_one_line_per_pattern(special_sites, query):
    n_patterns = len(list(from_json(run_query(query, special_sites, "json"))))
    _, *rows, blank, summary = run_query(query, special_sites, "table").splitlines()
    assert (len(rows), blank) == (n_patterns, "")
    assert summary.startswith(f"{n_patterns} ")


def test_a_table_is_aligned(tmp_path):
    files = write_sites(tmp_path, parse_baskets("a b*2|a|b*3|c*4"), 2)
    assert run("rules", *files, "--min-count", 2, "--min-confidence", 0, "--per-site").stdout == (
        "count  support  confidence  lift  at site1  at site2  rule\n"
        "    2   20.00%      66.67%  1.33         2         0  a => b\n"
        "    2   20.00%      40.00%  1.33         2         0  b => a\n"
        "\n2 rules from 10 baskets at 2 sites, minimum count 2\n"
    )


@pytest.mark.parametrize(
    "output, read", [("json", from_json), ("csv", from_csv), ("xml", from_xml)]
)
def test_many_rows_keep_their_order_on_many_threads(tmp_path, output, read):
    files = write_sites(tmp_path, [" ".join("abcdefghijklmn"), "a b c"])
    text = run("itemsets", *files, "--min-count", 1, "--threads", 5, "--format", output).stdout
    keys = [(-entry["count"], len(entry["items"]), tuple(entry["items"])) for entry in read(text)]
    assert len(keys) == 2**14 - 1
    assert keys == sorted(set(keys))


@pytest.mark.parametrize(
    "output, read", [("json", from_json), ("csv", from_csv), ("xml", from_xml)]
)
def test_an_empty_result_is_well_formed(tmp_path, output, read):
    files = write_sites(tmp_path, ["a", "b"])
    assert list(read(run("rules", *files, "--min-count", 2, "--format", output).stdout)) == []


@pytest.mark.parametrize("query", QUERIES)
def test_pmml_holds_the_same_patterns(special_sites, query):
    expected = list(from_json(run_query(query, special_sites, "json")))
    document = etree.fromstring(run_query(query, special_sites, "pmml").encode())
    model = document.find(f"{PMML}AssociationModel")
    items = {item.get("id"): item.get("value") for item in model.iter(f"{PMML}Item")}
    sets = {entry.get("id"): entry for entry in model.iter(f"{PMML}Itemset")}
    rules = model.findall(f"{PMML}AssociationRule")
    declared = [int(model.get(f"numberOf{what}")) for what in ("Items", "Itemsets", "Rules")]
    assert declared == [len(items), len(sets), len(rules)]

    def get_item_names(itemset):
        return [items[reference.get("itemRef")] for reference in itemset]

    for element, pattern in zip(rules or sets.values(), expected, strict=True):
        assert float(element.get("support")) == pattern["support"]
        if rules:
            assert get_item_names(sets[element.get("antecedent")]) == pattern["antecedent"]
            assert get_item_names(sets[element.get("consequent")]) == pattern["consequent"]
            assert float(element.get("lift")) == pattern["lift"]
        else:
            assert get_item_names(element) == pattern["items"]
    if query != "recommend":
        assert list(parse_patterns(model.find(f"{PMML}Extension")[0])) == expected


@pytest.mark.reference
@pytest.mark.parametrize("query", QUERIES)
def test_pmml_passes_its_schema(special_sites, query):
    schema = etree.XMLSchema(file=str(SHARED / "schemas" / "pmml-4-4.xsd"))
    schema.assertValid(etree.fromstring(run_query(query, special_sites, "pmml").encode()))


READ_IN_ARULES = """
suppressMessages(library(arules))
found <- read.PMML(commandArgs(TRUE))
writeLines(paste(labels(found), quality(found)$support, sep = "\\t"), useBytes = TRUE)
"""


@pytest.mark.heavy
@pytest.mark.skipif(not shutil.which("Rscript"), reason="R with arules is not installed")
@pytest.mark.parametrize("query", ["itemsets", "rules"])
def test_pmml_loads_in_arules(tmp_path, query):
    files = write_sites(tmp_path, parse_baskets("čaj R&D*4|čaj 茶 R&D*2|茶*2"), 2)
    arguments = [query, *files, *QUERIES[query]]
    run(*arguments, "--output", tmp_path / "model.pmml")
    (tmp_path / "read.R").write_text(READ_IN_ARULES)
    loaded = subprocess.check_output(["Rscript", "read.R", "model.pmml"], cwd=tmp_path)
    assert loaded.decode().splitlines() == [
        " => ".join("{" + ",".join(entry[side]) + "}" for side in LISTS if side in entry)
        + f"\t{entry['support']:g}"
        for entry in run_json_query(*arguments)[query]
    ]
