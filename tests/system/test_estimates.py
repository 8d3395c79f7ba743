"""Differentially private results are marked as estimates in every format and interface."""

# flake8: noqa: F401, F811

import csv
import io
import json
import math
import shutil
import subprocess
import zipfile

import pytest
import zeep
from lxml import etree

from command_line import ROOT, run
from conda_python import require_conda_python
from console_fixtures import chromium
from daemons import Deployment
from test_formats import PMML, READ_IN_ARULES, SHARED, from_csv, from_json, from_xml
from test_released_wsdl import create_service, released_wsdl

BASKETS = (
    ["bread butter"] * 900
    + ["bread butter jam"] * 500
    + ["bread milk"] * 400
    + ["milk tea"] * 700
    + ["bread"] * 500
)
PRIVACY = {"epsilon": 1, "delta": 1e-6}
RULES = ["rules", "--min-count", 600, "--min-confidence", "10%", "--max-consequent", 2]
QUERIES = {
    "itemsets": ["itemsets", "--min-count", 600],
    "rules": RULES,
    "recommend": ["recommend", "--basket", "bread", "--min-count", 600, "--min-confidence", "10%"],
    "count": ["count", "--itemset", "bread,butter"],
}


@pytest.fixture(scope="module")
def private_shop(tmp_path_factory):
    deployment = Deployment(tmp_path_factory.mktemp("estimates"))
    try:
        sites = dict.fromkeys(["north", "south", "west"], BASKETS)
        deployment.up(sites, "--private", "--epsilon", 1)
        deployment.fedmine(*RULES, "--save", "shop/rules")
        yield deployment
    finally:
        deployment.close()


def get_output(deployment, *arguments, output_format="json"):
    return deployment.fedmine(*arguments, "--format", output_format).stdout


def get_json(deployment, *arguments):
    return json.loads(get_output(deployment, *arguments))


def remove_fields(rows, *names):
    return [{name: value for name, value in row.items() if name not in names} for row in rows]


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_text_formats_agree_on_privacy_and_intervals(private_shop, query):
    json_text, csv_text, xml_text, pmml_text, table_text = (
        get_output(private_shop, *query, output_format=name)
        for name in ["json", "csv", "xml", "pmml", "table"]
    )
    result, expected = json.loads(json_text), list(from_json(json_text))
    assert result["privacy"] == PRIVACY and expected
    assert (result["release"]["number"], result["release"]["unit"]) == (1, "basket")
    assert result["baskets_low"] < result["baskets"] < result["baskets_high"]
    for row in expected:
        for name in {"count", "support", "confidence"} & set(row):
            assert row[f"{name}_low"] < row[name] <= row[f"{name}_high"]
    assert list(from_csv(csv_text)) == [row | PRIVACY for row in expected]
    error_names = ["count_se", "antecedent_se", "consequent_se"]
    assert remove_fields(from_xml(xml_text), *error_names) == expected
    model = etree.fromstring(pmml_text.encode())
    assert "(epsilon 1, delta 1e-06)" in model.find(f"{PMML}Header").get("description")
    for root in [etree.fromstring(xml_text.encode()), model.find(f".//{PMML}Extension")[0]]:
        assert {name: float(root.find("{*}privacy").get(name)) for name in PRIVACY} == PRIVACY
    heading, first_row, *_, summary = table_text.splitlines()
    assert heading.split()[:6] == ["count", "low", "high", "support", "low", "high"]
    assert [float(cell) for cell in first_row.split()[:3]] == [
        expected[0][name] for name in ["count", "count_low", "count_high"]
    ]
    assert summary.startswith("ESTIMATES: differential privacy with epsilon 1 and delta 1e-06")


def test_fimi_and_exact_measures_are_refused(private_shop):
    failure = private_shop.fedmine(*RULES, "--format", "fimi", check=False)
    assert "fimi cannot mark counts" in failure.stderr and failure.stdout == ""
    for query in [RULES, ["recommend", "--saved", "shop/rules", "--basket", "bread"]]:
        for option, measure in [("--measures", "p_value"), ("--sort", "odds_ratio")]:
            failure = private_shop.fedmine(*query, option, measure, check=False)
            assert f"do not support the measure {measure}" in failure.stderr


def test_xlsx_has_privacy_and_interval_columns(private_shop):
    private_shop.fedmine(*RULES, "--output", "rules.xlsx")
    with zipfile.ZipFile(private_shop.directory / "rules.xlsx") as workbook:
        sheet = etree.fromstring(workbook.read("xl/worksheets/sheet1.xml"))
    headings, first_row = (
        ["".join(cell.itertext()) for cell in row] for row in sheet.find("{*}sheetData")[:2]
    )
    expected = get_json(private_shop, *RULES)["rules"][0] | PRIVACY
    assert headings == list(expected)
    assert [float(cell) for cell in first_row[2:]] == pytest.approx(list(expected.values())[2:])


@pytest.mark.heavy
def test_parquet_has_privacy_and_interval_columns(private_shop):
    private_shop.fedmine(*RULES, "--output", "rules.parquet")
    script = """import json, pyarrow.parquet
table = pyarrow.parquet.read_table("rules.parquet")
print(json.dumps([table.to_pylist(), json.loads(table.schema.metadata[b"fedmine"])]))"""
    rows, metadata = json.loads(
        subprocess.check_output([require_conda_python(), "-c", script], cwd=private_shop.directory)
    )
    assert rows == [rule | PRIVACY for rule in get_json(private_shop, *RULES)["rules"]]
    assert metadata["privacy"] == PRIVACY


@pytest.mark.reference
def test_pmml_passes_its_schema(private_shop):
    text = get_output(private_shop, *RULES, output_format="pmml")
    schema = etree.XMLSchema(file=str(SHARED / "schemas" / "pmml-4-4.xsd"))
    schema.assertValid(etree.fromstring(text.encode()))


@pytest.mark.heavy
@pytest.mark.skipif(not shutil.which("Rscript"), reason="R with arules is not installed")
def test_pmml_loads_in_arules(private_shop):
    private_shop.fedmine(*RULES, "--output", "model.pmml")
    (private_shop.directory / "read.R").write_text(READ_IN_ARULES)
    output = subprocess.check_output(
        ["Rscript", "read.R", "model.pmml"], cwd=private_shop.directory
    )
    assert [float(line.split(b"\t")[1]) for line in output.splitlines()] == pytest.approx(
        [rule["support"] for rule in get_json(private_shop, *RULES)["rules"]]
    )


def test_estimates_survive_jobs_export_import_and_backup(private_shop):
    expected = get_json(private_shop, *RULES)
    job = private_shop.fedmine(*RULES, "--submit").stdout.strip()
    assert private_shop.zeep().GetJob(job, waitSeconds=30).state == "done"
    private_shop.fedmine("knowledge", "export", "shop/rules", "--output", "export.xml")
    schema = etree.XMLSchema(file=str(ROOT / "xml" / "container.xsd"))
    schema.assertValid(etree.parse(str(private_shop.directory / "export.xml")))
    private_shop.fedmine("knowledge", "import", "export.xml", "copy")
    private_shop.fedmine("backup", "estimates.backup")
    private_shop.fedmine("restore", "estimates.backup")
    for command in [
        ["job", "fetch", job],
        ["knowledge", "show", "shop/rules"],
        ["knowledge", "show", "copy"],
        ["knowledge", "show", "--container", "export.xml"],
    ]:
        actual = get_json(private_shop, *command)
        for name in ["privacy", "release", "baskets_low", "baskets_high", "rules"]:
            assert actual[name] == expected[name], command
    (version,) = get_json(private_shop, "knowledge", "list", "copy")["versions"]
    assert "epsilon=1" in version["parameters"]


@pytest.mark.parametrize("options", [[], ["--sort", "count"], ["--sort", "lift", "--top", 2]])
def test_saved_rules_recommend_with_the_same_intervals(private_shop, options):
    query = [*QUERIES["recommend"], "--basket", "jam", *options]
    expected = get_json(private_shop, *query)
    actual = get_json(private_shop, *query, "--saved", "shop/rules")
    assert len(actual["rules"]) == 2
    assert (actual["privacy"], actual["rules"]) == (PRIVACY, expected["rules"])
    assert any("counts are estimates" in note for note in actual["notes"])


def test_soap_responses_have_privacy_and_intervals(private_shop):
    service = private_shop.zeep()
    first_page = service.MineItemsets(minCount=600, pageSize=2)
    job = service.SubmitJob(MineItemsets={"minCount": 600})
    assert service.GetJob(job.id, waitSeconds=30).state == "done"
    expected = get_json(private_shop, *QUERIES["itemsets"])["itemsets"]
    for page in [first_page, service.GetPage(first_page.nextPage), service.GetJobResult(job.id)]:
        assert {name: page.privacy[name] for name in PRIVACY} == PRIVACY
        interval = page.itemset[0].interval
        assert [interval.countLow, interval.supportHigh, interval.confidenceLow] == [
            expected[page.offset].get(name)
            for name in ["count_low", "support_high", "confidence_low"]
        ]
    expected_rule = get_json(private_shop, *QUERIES["recommend"])["rules"][0]
    response = service.RecommendSaved("shop/rules", {"basket": ["bread"]})
    assert response.privacy.epsilon == 1
    assert response.rule[0].interval.confidenceLow == expected_rule["confidence_low"]
    (history_point,) = service.FollowPattern("shop/rules", ["bread"], ["butter"])
    assert history_point.epsilon == 1
    assert history_point.confidenceLow == expected_rule["confidence_low"]


def test_strict_released_client_rejects_estimates(private_shop, released_wsdl):
    service = create_service(released_wsdl, private_shop)
    for send_request in [
        lambda: service.MineItemsets(minCount=600),
        lambda: service.MineRules(minCount=10**6),
        lambda: service.GetKnowledge("shop/rules"),
        lambda: service.RecommendSaved("shop/rules", {"basket": ["bread"]}),
        lambda: service.FollowPattern("shop/rules", ["bread"], ["butter"]),
    ]:
        with pytest.raises(zeep.exceptions.XMLParseError, match="privacy|epsilon"):
            send_request()


def test_lua_results_have_privacy_and_intervals(private_shop):
    (private_shop.directory / "estimates.lua").write_text(
        """local result = fedmine.itemsets{min_count = 600}
        local saved = fedmine.knowledge.show(fedmine.save(result, "script"))
        print(saved.privacy.epsilon, saved.itemsets[1].count_low, #fedmine.compare(result, saved))"""
    )
    private_shop.fedmine("process", "deploy", "estimates.lua")
    expected = get_json(private_shop, *QUERIES["itemsets"])["itemsets"][0]["count_low"]
    output = private_shop.fedmine("process", "run", "estimates").stdout
    assert [float(cell) for cell in output.split()] == [1, expected, 0]


def format_itemset(item, count):
    return (
        f'<itemset count="{count}" support="0" count_se="10">'
        f"<items><item>{item}</item></items></itemset>"
    )


def format_rule(item, count, antecedent_count, consequent_count=5000):
    confidence = count / antecedent_count
    return (
        f'<rule count="{count}" support="0" confidence="{confidence}"'
        f' lift="{confidence * 10000 / consequent_count}" count_se="10" antecedent_se="20"'
        f' consequent_se="5"><antecedent><item>{item}</item></antecedent>'
        "<consequent><item>z</item></consequent></rule>"
    )


def format_container(query_kind, options, *versions):
    """Returns a container of estimates from 10,000 baskets. Each version is a list of elements."""
    option_text = "".join(
        f'<option name="{name}">{value}</option>' for name, value in options.items()
    )
    version_text = "".join(
        f"""<version number="{number}" user="admin" saved="2026-01-0{number}T00:00:00Z">
        <answer xmlns="urn:fedmine:answer:1" question="{query_kind}" baskets="10000"
          min_count="100" complete="true" cached="false" access_count="1" rounds="0" wire_bytes="0">
        <privacy epsilon="1" delta="1e-6" unit="person" release="{number}" min_count="100"
          released="2026-01-01T00:00:00Z" baskets_se="30"/>{option_text}
        <site name="north" as_of="2026-01-01T00:00:00Z" version="1"/>
        {"".join(patterns)}</answer></version>"""
        for number, patterns in enumerate(versions, 1)
    )
    return (
        '<container xmlns="urn:fedmine:container:1" format="1" name="versions">'
        f"{version_text}</container>"
    )


def run_on_container(tmp_path, text, *arguments, status=0):
    (tmp_path / "versions.xml").write_text(text)
    options = ["--container", tmp_path / "versions.xml", "--format", "json"]
    completed = run("knowledge", *arguments, *options, status=status)
    return json.loads(completed.stdout) if status == 0 else completed.stderr


def test_intervals_match_their_definitions(tmp_path):
    """The sides of the first rule exceed the basket count together, which noise permits."""
    rules = [format_rule("a", 4000, 9500), format_rule("b", 10, 30)]
    rule, rare_rule = run_on_container(tmp_path, format_container("rules", {}, rules), "show")[
        "rules"
    ]
    assert (rule["count_low"], rule["count_high"]) == (3980, 4020)
    for name, denominator, denominator_error in [("support", 10000, 30), ("confidence", 9500, 20)]:
        z_scores = [
            (4000 - ratio * denominator) / math.hypot(10, ratio * denominator_error)
            for ratio in [rule[f"{name}_low"], rule[f"{name}_high"]]
        ]
        assert z_scores == pytest.approx([1.959964, -1.959964])
    assert [rare_rule[name] for name in ["count_low", "confidence_low", "confidence_high"]] == [
        0,
        0,
        1,
    ]


COMPARISONS = {
    "threshold": (
        "itemsets",
        {},
        [("same", 1000), ("up", 900), ("down", 800), ("gone", 700), ("borderline", 115)],
        [("up", 1100), ("same", 1030), ("new", 700), ("down", 600), ("marginal", 120)],
        {"new": "new", "gone": "gone", "up": "stronger", "down": "weaker"},
    ),
    "top": (
        "itemsets",
        {"top": 3},
        [("gone", 2000), ("same", 1000), ("borderline", 510)],
        [("new", 2000), ("same", 990), ("marginal", 505)],
        {"new": "new", "gone": "gone"},
    ),
    "confidence": (
        "rules",
        {"min-confidence": "50%"},
        [("gone", 900, 1000), ("same", 700, 1000), ("up", 600, 1000), ("borderline", 510, 1000)],
        [("up", 800, 1000), ("same", 720, 1000), ("marginal", 520, 1000)],
        {"gone": "gone", "up": "stronger"},
    ),
    "filter": (
        "rules",
        {"filter": "lift &lt; 1.5"},
        [("borderline", 740, 1000), ("gone", 300, 1000)],
        [],
        {"gone": "gone"},
    ),
}


@pytest.mark.parametrize(
    "kind, options, before, after, expected", COMPARISONS.values(), ids=COMPARISONS
)
def test_comparison_omits_noise(tmp_path, kind, options, before, after, expected):
    format_pattern = format_rule if kind == "rules" else format_itemset
    versions = [[format_pattern(*pattern) for pattern in side] for side in [before, after]]
    changes = run_on_container(tmp_path, format_container(kind, options, *versions), "compare")[
        "changes"
    ]
    assert {
        row.get("items", row.get("antecedent"))[0]: row["change"] for row in changes
    } == expected
    for row in changes:
        side = "before" if row["change"] == "gone" else "after"
        assert row["epsilon"] == 1 and row[f"{side}_low"] < row[side] < row[f"{side}_high"]


@pytest.mark.parametrize(
    "old_text, new_text, command, message",
    [
        ('count_se="10"', 'count_se="-1"', "show", "count_se of <itemset> is not a number from 0"),
        ('count_se="10"', "", "show", "count_se"),
        ('epsilon="1"', 'epsilon="NaN"', "show", "epsilon of <privacy>"),
        ('unit="person"', 'unit="row"', "show", "must be basket or person"),
        (
            "<privacy ",
            '<site name="south" version="1" as_of="2026-01-01T00:00:00Z" ',
            "show",
            "requires a preceding <privacy>",
        ),
        ("</answer>", "<privacy/></answer>", "show", "may occur once"),
        ("<site ", '<option name="kind">maximal</option><site ', "compare", "noise changes which"),
    ],
)
def test_invalid_estimates_are_rejected(tmp_path, old_text, new_text, command, message):
    text = format_container("itemsets", {}, *[[format_itemset("a", 500)]] * 2)
    status = 2 if command == "compare" else 3
    assert message in run_on_container(
        tmp_path, text.replace(old_text, new_text), command, status=status
    )


@pytest.fixture(scope="module")
def compared_shop(private_shop):
    """Returns the deployment after importing two versions of itemset estimates as "versions"."""
    versions = [[format_itemset("a", count)] for count in [500, 900]]
    (private_shop.directory / "versions.xml").write_text(
        format_container("itemsets", {}, *versions)
    )
    private_shop.fedmine("knowledge", "import", "versions.xml")
    return private_shop


def test_soap_comparison_and_history_of_itemsets(compared_shop):
    service = compared_shop.zeep()
    (change,) = service.CompareVersions("versions", measure="count")
    assert (change.consequent, change.epsilon, change.beforeLow, change.afterHigh) == (
        [],
        1,
        480,
        920,
    )
    assert [
        (point.countLow, point.confidence, point.lift, point.epsilon)
        for point in service.FollowPattern("versions", ["a"])
    ] == [(480, None, None, 1), (880, None, None, 1)]


@pytest.mark.heavy
def test_console_marks_estimates_on_screen_and_in_downloads(compared_shop, chromium):
    expected = get_json(compared_shop, *RULES)["rules"][0]
    chromium.open_url(compared_shop.url)
    chromium.sign_in(*compared_shop.credentials)
    chromium.open_page("knowledge", path="shop/rules")
    chromium.wait_for_text("estimatesDifferential privacy with epsilon 1")
    count_text = "≈{count:,} ({count_low:,}–{count_high:,})".format(**expected)
    chromium.wait_for_text(count_text, ".grid")
    row = next(csv.DictReader(io.StringIO(chromium.download_file("↓ CSV", "rules.csv"))))
    assert (float(row["Confidence low"]), row["Epsilon"]) == (expected["confidence_low"], "1")
    document = json.loads(chromium.download_file("↓ JSON", "rules.json"))
    assert document["privacy"]["epsilon"] == 1
    assert document["rules"][0]["interval"]["countLow"] == expected["count_low"]
    chromium.open_page("knowledge", path="versions", tab="differences")
    chromium.wait_for_text("Differences within the noise are omitted")
    chromium.wait_for_text("≈5.00% (4.80%–", ".grid")
    chromium.open_page("knowledge", path="versions", tab="course", item="a")
    chromium.wait_for_text("≈900 (880–920)", "td")
    assert chromium.get_console_errors() == []
