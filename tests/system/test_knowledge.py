"""The knowledge base, at a proxy and in a local file, through the command line and SOAP."""

import gzip
import json
import resource
import subprocess

import pytest
from lxml import etree

from command_line import FEDMINE, ROOT, run_json_query, parse_baskets, run
from daemons import Deployment, get_fault_detail

SCHEMA = etree.XMLSchema(etree.parse(str(ROOT / "xml" / "container.xsd")))
MARCH = "a b*4|a c*2|b*1|c d*3"
APRIL = "a b*2|a c*4|b*1|c e*3"


def parse_and_validate(text):
    document = etree.fromstring(text.encode())
    SCHEMA.assertValid(document)
    return document


def query_rows(deployment, *arguments):
    printed = json.loads(deployment.fedmine("knowledge", *arguments, "--format", "json").stdout)
    return next(iter(printed.values()))


def list_version_names(listed):
    return [f"{row['path']}@{row['version']}" for row in listed]


@pytest.fixture(scope="module")
def knowledge_base(tmp_path_factory):
    """Yields a deployment with two months of results, saved out of order, and no running site."""
    instance = Deployment(tmp_path_factory.mktemp("kept"))
    try:
        instance.up({"north": parse_baskets(MARCH)})
        march = ["--period-start", "2024-03-01", "--period-end", "2024-03-31"]
        april = ["--period-start", "2024-04-01", "--period-end", "2024-04-30"]
        instance.fedmine("rules", "--min-count", 2, "--save", "shop/rules", *march)
        (instance.directory / "march.dat").write_text(
            (instance.directory / "shop0.dat").read_text()
        )
        instance.up({"north": parse_baskets(APRIL)})
        instance.fedmine("rules", "--min-count", 2, "--save", "/shop/ rules/", *april)
        sets = ["itemsets", "--min-support", "20%", "--save"]
        instance.fedmine(*sets, "shop/sets/april", "--algorithm", "apriori", *april)
        instance.fedmine(*sets, "shop/sets/march", "march.dat", "--format", "fimi", *march)
        (instance.directory / "t.csv").write_text(
            "Month;Takings;Code\nMarch;10,5;007\n<April>;;8\n"
        )
        instance.fedmine("knowledge", "store", "t.csv", "shop & co")
        instance.kill("north")
        instance.fedmine("knowledge", "export", "--output", "all.xml")
        yield instance
    finally:
        instance.close()


@pytest.fixture(params=["proxy", "file"])
def location_options(request):
    return [] if request.param == "proxy" else ["--container", "all.xml"]


RULES = ["shop/rules@1", "shop/rules@2"]
SETS = ["shop/sets/april@1", "shop/sets/march@1"]


@pytest.mark.parametrize(
    "arguments, expected",
    [
        ([], RULES + SETS + ["shop & co@1"]),
        (["shop"], RULES + SETS),
        (["shop", "--latest"], RULES[1:] + SETS),
        (["--question", "table"], ["shop & co@1"]),
        (["--algorithm", "apriori"], SETS[:1]),
        (["--algorithm", "auto"], RULES + SETS[1:]),
        (["--parameter", "min-support=0.20"], SETS),
        (["--parameter", "min-count"], RULES),
        (["--item", "d", "--item", "c"], [RULES[0], SETS[1]]),
        (["--covers", "2024-03-31"], [RULES[0], SETS[1]]),
        (["--covers", "2024-03-31T23:30:00-01:00"], [RULES[1], SETS[0]]),
        (["--until", "2020-01-01"], []),
        (["shop/sets", "--since", "2020-01-01"], SETS),
    ],
)
def test_listing(knowledge_base, location_options, arguments, expected):
    assert (
        list_version_names(query_rows(knowledge_base, "list", *arguments, *location_options))
        == expected
    )


def test_version_records_its_provenance(knowledge_base):
    document = parse_and_validate((knowledge_base.directory / "all.xml").read_text())
    first, second = document.findall(".//{*}container[@name='rules']/{*}version")
    attributes = {"user": "admin", "dataset": "shop", "algorithm": "auto"}
    assert (
        dict(first.attrib).items() >= {**attributes, "period_end": "2024-03-31T23:59:59Z"}.items()
    )
    assert [(o.get("name"), o.text) for o in first.iter("{*}option")] == [("min-count", "2")]
    assert first.find(".//{*}site").get("version") != second.find(".//{*}site").get("version")


def test_comparing(knowledge_base, location_options):
    def list_changes(*arguments):
        return [
            (row["change"], *row["antecedent"], *row["consequent"], row["count_after"])
            for row in query_rows(knowledge_base, "compare", *arguments, *location_options)
        ]

    assert list_changes("shop/rules") == [
        ("was_below_threshold", "e", "c", 3),
        ("was_below_threshold", "c", "e", 3),
        ("now_below_threshold", "d", "c", None),
        ("now_below_threshold", "c", "d", None),
        ("stronger", "a", "c", 4),
        ("stronger", "c", "a", 4),
        ("weaker", "a", "b", 2),
        ("weaker", "b", "a", 2),
    ]
    assert list_changes("shop/rules@2", "shop/rules") == []
    sets = query_rows(
        knowledge_base, "compare", "shop/sets/march", "shop/sets/april", *location_options
    )
    change = next(row for row in sets if row["items"] == ["c"])
    assert (change["change"], change["before"], change["after"]) == ("stronger", 0.5, 0.7)


def test_following(knowledge_base, location_options):
    observed = query_rows(
        knowledge_base, "follow", "shop", "--item", "d", "--item", "c", *location_options
    )
    assert (list_version_names(observed), [row["count"] for row in observed]) == (
        SETS[::-1],
        [3, None],
    )
    observed = query_rows(
        knowledge_base, "follow", "--item", "a", "--consequent", "b", *location_options
    )
    assert [row["confidence"] for row in observed] == [4 / 6, 2 / 6]


def test_xpath(knowledge_base, location_options):
    actual = query_rows(
        knowledge_base,
        "query",
        "//rule[@confidence = 1]/antecedent/item",
        "shop",
        *location_options,
    )
    assert (list_version_names(actual), [row["value"] for row in actual]) == (RULES, ["d", "e"])
    assert (
        query_rows(knowledge_base, "query", "count(//rule)", "shop", "--latest", *location_options)[
            0
        ]["value"]
        == "6"
    )
    assert (
        query_rows(knowledge_base, "query", "sum(//cell[2][. != ''])", *location_options)[0][
            "value"
        ]
        == "10.5"
    )


def test_a_table_keeps_its_text(knowledge_base, location_options):
    assert query_rows(knowledge_base, "show", "shop & co", *location_options) == [
        {"Month": "March", "Takings": 10.5, "Code": "007"},
        {"Month": "<April>", "Takings": None, "Code": "8"},
    ]


@pytest.mark.parametrize(
    "text, expected",
    [
        ('a,b\nx,"1,234.25"\ny,7\n', [1234.25, 7]),
        ("a;b\nx;1.234,25\ny;1.500\n", [1234.25, 1500]),
        ("a;b\n0,5;1.200\n2;7\n", [1200, 7]),
        ("a;b\n0,5;0.125\n2;1.250\n", [0.125, 1.25]),
        ("a;b\nx,y;1.200\n", [1.2]),
        ("a,b\nx,12345678901234567890\ny,-1\n", [12345678901234567890, -1]),
        ('a,b\nx,"1,500"\ny,7\n', ["1,500", "7"]),
    ],
)
def test_numbers_in_a_table(tmp_path, text, expected):
    file = ["--container", tmp_path / "kept.xml"]
    run("knowledge", "store", "-", "t", *file, input=text.encode())
    assert [row["b"] for row in run_json_query("knowledge", "show", *file)["rows"]] == expected


def test_empty_file_is_not_a_container(tmp_path):
    arguments = "knowledge", "import", "-", "t", "--container", tmp_path / "kept.xml"
    assert "is empty" in run(*arguments, input=b"", status=3).stderr


def test_showing_and_recommending_need_no_site(knowledge_base, location_options):
    for saved, live in [
        (["knowledge", "show", "shop/rules@1"], ["rules"]),
        (["recommend", "--saved", "shop/rules@1", "--basket", "a"], ["recommend", "--basket", "a"]),
    ]:
        expected = knowledge_base.fedmine(
            *live, "march.dat", "--min-count", 2, "--format", "csv"
        ).stdout
        assert (
            knowledge_base.fedmine(*saved, *location_options, "--format", "csv").stdout == expected
        )
    displayed = knowledge_base.fedmine(
        "knowledge", "show", "shop/rules", "--format", "container", *location_options
    )
    assert [version.get("number") for version in parse_and_validate(displayed.stdout)] == ["2"]


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("knowledge show nothing", 'container "nothing" not found'),
        ("knowledge show shop/rules@3", "has no version 3"),
        ("knowledge show shop", "no versions at that exact path"),
        ("knowledge show", "multiple containers"),
        ("knowledge compare shop/rules@1", "no earlier version"),
        ("knowledge compare shop/rules shop/sets/april", "both versions must contain"),
        ("knowledge follow shop/rules --item a", "--consequent"),
        ("knowledge query //rule[", "XPath: "),
        ("knowledge list --since 01/02/2024", "not a date or time"),
        ("knowledge list --parameter colour=red", 'option "colour"'),
        ("knowledge delete shop", "--recursive"),
        ("knowledge delete / --recursive", "specify the path"),
        ("knowledge delete shop/rules --format pmml", "is not one of table, csv, json"),
        ("knowledge store t.csv t --output t.csv", "is an input"),
        ("knowledge store t.csv shop/t@1", "versions are immutable"),
        ("recommend --saved shop/sets/april --basket a", "not rules"),
        ("recommend --saved shop/rules --basket a --from 2024-01-01", "do not apply to saved"),
        ("rules march.dat --save a/../b", "container name"),
        (
            "rules march.dat --save a --period-start 2024-02-02 --period-end 2024-02-01",
            "before the period start",
        ),
    ],
)
def test_errors_are_reported_and_change_nothing(
    knowledge_base, location_options, arguments, message
):
    assert (
        message in knowledge_base.fedmine(*arguments.split(), *location_options, check=False).stderr
    )
    assert len(query_rows(knowledge_base, "list", *location_options)) == 5


def test_soap_reads(knowledge_base):
    service = knowledge_base.zeep()
    (version,) = service.ListKnowledge(algorithm="apriori", item=["e"])
    assert (version.version, version.periodStart.month, version.complete) == (1, 4, True)
    assert version.parameter == ["algorithm=apriori", "min-support=0.2"]
    page = service.GetKnowledge("shop/rules@1", pageSize=4).result
    assert (page.total, len(service.GetPage(page.nextPage).rule)) == (6, 2)
    assert service.GetKnowledge("shop & co").table.row[0].cell == ["March", "10.5", "007"]
    assert service.QueryKnowledge("count(//version)")[0].value == "5"
    change = service.CompareVersions("shop/rules", measure="count")[-1]
    assert (change.kind, change.before, change.countAfter) == ("weaker", 4, 2)
    assert [entry["count"] for entry in service.FollowPattern("shop", ["a"], ["c"])] == [2, 4]
    recommendations = service.RecommendSaved(
        "shop/rules", {"basket": ["a"], "measure": ["jaccard"]}
    )
    assert recommendations.saved == "shop/rules@2"
    assert [(r.consequent, r.confidence) for r in recommendations.rule] == [
        (["c"], 4 / 6),
        (["b"], 2 / 6),
    ]
    assert recommendations.rule[0].measure[0].value == 4 / 9
    assert service.ExportKnowledge() == (knowledge_base.directory / "all.xml").read_text()
    assert get_fault_detail(service.GetKnowledge, "nothing")["code"] == "NotFound"


def test_soap_writes_are_immediately_visible(isolated_shop):
    service = isolated_shop.zeep()

    def get_recommendations():
        recommendations = service.RecommendSaved("r", {"basket": ["bread"]})
        return recommendations.saved, [rule.consequent[0] for rule in recommendations.rule]

    assert "saved as r@1" in service.MineRules(minCount=1, options={"save": "r"}).note
    assert get_recommendations() == ("r@1", ["butter", "milk", "čaj"])
    text = service.GetContainer(MineRules={"minCount": 3, "options": {"save": "r"}})
    assert len(parse_and_validate(text).findall(".//{*}rule")) == 2
    assert get_recommendations() == ("r@2", ["butter"])
    assert service.DeleteKnowledge("r@2") == ["r@2"]
    assert get_recommendations()[0] == "r@1"
    assert service.ImportKnowledge(text, "r") == ["r@3"]
    assert get_recommendations() == ("r@3", ["butter"])
    assert service.ImportKnowledge(text, "r") == []
    table = {"column": ["x", "y"], "row": [{"cell": ["1", "čaj"]}]}
    assert service.SaveTable("r/t", table) == "r/t@1"
    assert query_rows(isolated_shop, "show", "r/t") == [{"x": 1, "y": "čaj"}]
    assert service.DeleteKnowledge("r", recursive=True) == ["r@1", "r@3", "r/t@1"]
    assert get_fault_detail(get_recommendations)["code"] == "NotFound"


def test_cached_results_and_jobs_are_saved_too(isolated_shop):
    query = ["itemsets", "--min-count", 2, "--format", "csv"]
    expected = isolated_shop.fedmine(*query).stdout
    isolated_shop.fedmine(*query, "--save", "s")
    assert query_rows(isolated_shop, "query", "//answer/@cached")[0]["value"] == "true"
    assert "saved" not in isolated_shop.fedmine(*query).stderr
    saving = ["--save", "s", "--period-end", "2024-03-31"]
    job = isolated_shop.fedmine(*query[:3], *saving, "--submit").stdout.strip()
    fetched = isolated_shop.fedmine("job", "fetch", job, "--format", "container")
    assert "saved as s@2" in fetched.stderr
    for version in ("s@1", "s@2"):
        assert (
            isolated_shop.fedmine("knowledge", "show", version, "--format", "csv").stdout
            == expected
        )
    for text in (fetched.stdout, isolated_shop.zeep().GetContainer(job=job)):
        assert len(parse_and_validate(text).findall(".//{*}itemset")) == expected.count("\n") - 1
        assert parse_and_validate(text)[0].get("period_end") == "2024-03-31T23:59:59Z"


def test_subtree_export_and_import_round_trip(knowledge_base, isolated_shop):
    exported = knowledge_base.fedmine("knowledge", "export", "shop").stdout
    (isolated_shop.directory / "shop.xml.gz").write_bytes(gzip.compress(exported.encode("utf-16")))
    assert len(query_rows(isolated_shop, "import", "shop.xml.gz", "old/shop")) == 4
    assert query_rows(isolated_shop, "import", "shop.xml.gz", "old/shop") == []
    repeated = isolated_shop.fedmine("knowledge", "export", "old/shop").stdout
    mark = ' imported_by="admin"'
    assert (repeated.count(mark), repeated.replace(mark, "")) == (4, exported.replace(mark, ""))


@pytest.mark.parametrize(
    "old, new, message",
    [
        ('format="1"', 'format="2"', "has format 2, and this version of fedmine reads format 1"),
        ("<container xmlns", '<!DOCTYPE c [<!ENTITY e SYSTEM "t.csv">]><container xmlns', "entity"),
        ('confidence="0.8"', 'confidence="0.81"', "rounded or edited"),
        ('count="4"', 'count="40"', "from 0 to 10"),
        ("<item>b</item>", "<item>b</item><item> b</item>", 'duplicate item "b"'),
        ("<item>b</item>", "<item/>", "an item is empty"),
        ("<item>b</item>", "<b/>", "unexpected element"),
        ('name="north" baskets="10"', 'name="north" baskets="9"', "do not sum"),
        ('name="sets"', 'name="a/b"', "requires a name"),
        ('<container name="sets">', '<container name="n">' * 40, "limit of 32"),
        ("<cell>10.5</cell>", "<cell>ten</cell>", "not a number"),
        ("<cell>007</cell>", "", "a row has 2 cells"),
        ("</table>", "", "end tag"),
    ],
)
def test_a_bad_document_adds_nothing(knowledge_base, old, new, message):
    text = (knowledge_base.directory / "all.xml").read_text()
    assert old in text
    (knowledge_base.directory / "bad.xml").write_text(text.replace(old, new, 1))
    output_text = knowledge_base.fedmine(
        "knowledge", "import", "bad.xml", "new", check=False
    ).stderr
    assert message in output_text and "bad.xml, line" in output_text
    assert len(query_rows(knowledge_base, "list")) == 5


def test_xpath_is_bounded(isolated_shop):
    isolated_shop.configure("proxy", "knowledge", {"xpath-timeout": 1})
    isolated_shop.fedmine("rules", "--min-count", 1, "--save", "r")
    service = isolated_shop.zeep()
    expensive_xpath = "count(" + "//*[" * 8 + "false()" + "]" * 8 + ")"
    assert "xpath-timeout" in get_fault_detail(service.QueryKnowledge, expensive_xpath)["message"]
    isolated_shop.configure("proxy", "knowledge", {"xpath-timeout": 30, "xpath-memory": "1M"})
    service = isolated_shop.zeep()
    (isolated_shop.directory / "t.csv").write_text("a,b\n" + f"{'x' * 1000},1\n" * 20)
    isolated_shop.fedmine("knowledge", "store", "t.csv", "t")
    oversized_xpath = f"concat({','.join(['/'] * 200)})"
    assert "xpath-memory" in get_fault_detail(service.QueryKnowledge, oversized_xpath)["message"]
    assert service.QueryKnowledge("count(//row)")[0].value == "20"


def test_a_local_file_needs_no_daemon_and_loses_no_save(tmp_path):
    data, file = tmp_path / "march.dat", tmp_path / "rules.xml"
    data.write_text("\n".join(parse_baskets(MARCH)))
    run("rules", data, "--min-count", 2, "--format", "container", "--output", file)
    assert "b <= a" in run("recommend", "--container", file, "--basket", "a").stdout
    saving = ["rules", data, "--save", "rules", "--container", file]
    savers = [subprocess.Popen([FEDMINE, *saving], stdout=subprocess.DEVNULL) for _ in range(4)]
    assert [saver.wait() for saver in savers] == [0] * 4
    assert "would replace" in run(*saving, "--output", file, status=2).stderr
    size_limit = (file.stat().st_size + 100, resource.RLIM_INFINITY)
    full = run(
        *saving, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, size_limit)
    )
    assert "cannot write" in full.stderr and sorted(tmp_path.iterdir()) == [data, file]
    numbers = [
        version.get("number") for version in parse_and_validate(file.read_text()).iter("{*}version")
    ]
    assert numbers == list("12345")


@pytest.mark.parametrize("folded", [True, False])
def test_saved_patterns_preserve_case_folding(deployment, folded):
    def rows(name, *arguments):
        return json.loads(deployment.fedmine(*arguments, "--format=json").stdout)[name]

    sites = {"north": ["bread milk", "bread jam"], "south": ["bread jam"]}
    deployment.up(sites, *["--fold-case"] * folded)
    deployment.fedmine("itemsets", "--min-count=1")
    deployment.fedmine("rules", "--min-count=1", "--save=r")
    deployment.fedmine("knowledge", "export", "--output=r.xml")
    parse_and_validate((deployment.directory / "r.xml").read_text())
    basket = ["recommend", "--basket=Bread", "--without=MILK", "--min-count=1"]
    live = rows("rules", *basket)
    assert [rule["consequent"] for rule in live] == [["jam"]] * folded
    assert rows("rules", *basket, "--saved=r") == live
    assert rows("rules", *basket, "--container=r.xml") == live
    assert len(deployment.zeep().RecommendSaved("r", {"basket": ["Bread"]}).rule) == 2 * folded
    assert len(rows("versions", "knowledge", "list", "--item=Jam")) == folded
    (observed,) = rows("sightings", "knowledge", "follow", "--item=Bread", "--consequent=Jam")
    assert observed["count"] == (2 if folded else None)


def test_rules_saved_without_a_site_recommend_as_incomplete(isolated_shop):
    isolated_shop.fedmine("rules", "--min-count=1", "--save=r")
    isolated_shop.kill("south")
    isolated_shop.fedmine("rules", "--min-count=1", "--save=r", "--allow-missing")
    recommend = isolated_shop.zeep().RecommendSaved
    assert [recommend(entry, {"basket": ["bread"]}).complete for entry in ("r@1", "r")] == [
        True,
        False,
    ]
