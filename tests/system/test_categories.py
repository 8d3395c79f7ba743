"""Characteristic patterns and label hierarchies, from files and through daemons."""

import csv
import json
import random
import subprocess
from collections import Counter, defaultdict
from fractions import Fraction
from itertools import chain, combinations
from math import comb, prod

import pytest
from lxml import etree

from accounts import get_denial_message, set_policy
from command_line import FEDMINE, ROOT, run_json_query, run
from daemons import new_session, build_operation, get_fault_detail, wait_until
from graph_files import parse_graphs, format_gspan

DEALS = parse_graphs("18*QAC 01s 02t; 2*QBC 01s 02t; 4*QAC 01s 02t; 36*QBC 01s 02t")
CLASSES = ["lost"] * 20 + ["won"] * 40


def write_labelled_graphs(directory, name, graphs, classes):
    (directory / f"{name}.tlf").write_text(format_gspan(*graphs))
    (directory / f"{name}.labels").write_text("".join(f"{entry}\n" for entry in classes))
    return directory / f"{name}.tlf", "--categories", directory / f"{name}.labels"


def list_categorized(result):
    return [
        (entry["category"], entry["vertices"], entry["category_counts"])
        for entry in result["graphs"]
    ]


EXPECTED_PATTERNS = [
    ("lost", ["A", "Q"], {"lost": 18, "won": 4}),
    ("won", ["B", "Q"], {"lost": 2, "won": 36}),
]


def is_expected(result):
    return sorted(list_categorized(result), key=str) == EXPECTED_PATTERNS


@pytest.fixture
def deals(tmp_path):
    return *write_labelled_graphs(tmp_path, "deals", DEALS, CLASSES), "--min-support=10%"


def test_measures_follow_their_definitions(deals):
    result = run_json_query("graphs", *deals, "--category=lost")
    assert result["categories"] == [
        {"name": "lost", "graphs": 20, "min_count": 2},
        {"name": "won", "graphs": 40, "min_count": 4},
    ]
    [pattern] = result["graphs"]

    def compute_tail_probability(min_count):
        return Fraction(
            sum(comb(22, k) * comb(38, 20 - k) for k in range(min_count, 21)), comb(60, 20)
        )

    assert result["tests"] == 5 * 2
    assert pattern["adjusted_p"] == pytest.approx(
        float(3 * 2 * 2 * compute_tail_probability(18)), rel=1e-9, abs=0
    )
    assert pattern["interestingness"] == pytest.approx(1.8)
    assert is_expected(run_json_query("graphs", *deals, "--min-interestingness=1.8"))
    assert (
        list_categorized(run_json_query("graphs", *deals, "--min-interestingness=1.80000000000001"))
        == []
    )
    assert len(run_json_query("graphs", *deals, "--keep-redundant")["graphs"]) == 4
    assert (
        len(run_json_query("graphs", *deals, "--keep-redundant", "--significance=100%")["graphs"])
        == 5
    )
    assert "categories" not in run_json_query("graphs", *deals, "--ignore-categories")


def generate_deals(directory, seed, effect_size):
    """Generates deals in which Alice and any fruit add `effect_size` to the loss probability.

    The other labels are noise.
    """
    rng = random.Random(seed)
    graphs, classes = [], []
    for _ in range(3000):
        people = rng.choices(["Alice", "Bob", "Carol", "Dave"], k=2)
        products = rng.choices(["apple", "pear", "plum", "nail", "rope", "salt", "tar", "wax"], k=2)
        labels = ["Quote", "Order", *people, *products, f"client {rng.randrange(60)}"]
        edges = [(0, 2, "sentBy"), (1, 0, "of"), (1, 3, "packedBy"), (0, 4, "for"), (0, 6, "to")]
        graphs.append((labels, edges + [(1, 5, "gift")] * rng.randrange(2)))
        n_causes = (people[0] == "Alice") + (products[0] in ("apple", "pear", "plum"))
        classes.append("lost" if rng.random() < 0.05 + effect_size * n_causes else "won")
    (directory / "groups.csv").write_text("item,kind\napple,fruit\npear,fruit\nplum,fruit\n")
    levels = "--hierarchy", directory / "groups.csv", "--level=all"
    return (
        *write_labelled_graphs(directory, "random", graphs, classes),
        *levels,
        "--min-support=5%",
        "--directed",
    )


@pytest.mark.parametrize("seed", range(3))
def test_only_planted_causes_are_reported(tmp_path, seed):
    arguments = generate_deals(tmp_path, seed, 0.3)
    result = run_json_query("graphs", *arguments, "--category=lost")
    causes = [set(entry["vertices"]) - {"Quote"} for entry in result["graphs"]]
    assert sorted(map(sorted, causes)) == [["Alice"], ["Alice", "kind:fruit"], ["kind:fruit"]]
    assert (
        len(run_json_query("graphs", *arguments, "--category=lost", "--keep-redundant")["graphs"])
        > 20
    )


def test_note_reports_omitted_general_patterns(tmp_path):
    arguments = "graphs", *generate_deals(tmp_path, 0, 0), "--ignore-categories", "--max-edges=1"
    for extra_options, hidden in ([], True), (["--keep-redundant"], False):
        result = run_json_query(*arguments, *extra_options)
        assert any("kind:fruit" in entry["vertices"] for entry in result["graphs"]) != hidden
        assert any("most specific" in note for note in result["notes"]) == hidden


@pytest.mark.parametrize("seed", range(5))
def test_random_data_yields_no_patterns(tmp_path, seed):
    result = run_json_query("graphs", *generate_deals(tmp_path, seed, 0))
    assert result["tests"] > 150 and result["graphs"] == []
    assert "--significance" in result["notes"][-1]


@pytest.mark.parametrize("seed, n_graphs", [(0, 30), (1, 200), (2, 1500)])
def test_p_values_match_exact_arithmetic(tmp_path, seed, n_graphs):
    """Each graph is a star with distinct leaves, so a pattern can be counted as a set of leaves."""
    rng = random.Random(seed)
    classes = rng.choices("xyz", [5, 3, 2], k=n_graphs)
    probabilities = {
        (c, leaf): rng.choice([0.05, 0.3, 0.35, 0.9]) for c in "xyz" for leaf in "ABCDE"
    }
    stars = [[leaf for leaf in "ABCDE" if rng.random() < probabilities[c, leaf]] for c in classes]
    graphs = [(["Q", *star], [(0, n + 1, "s") for n in range(len(star))]) for star in stars]
    sizes = Counter(classes)
    min_count = {c: -(-size // 10) for c, size in sizes.items()}
    counts = defaultdict(Counter)
    for star, c in zip(stars, classes):
        for leaves in chain(*(combinations(star, n) for n in range(1, 6))):
            counts[leaves][c] += 1
    frequent = {entry: [c for c in "xyz" if counts[entry][c] >= min_count[c]] for entry in counts}
    candidates = [entry for entry in counts if frequent[entry]]

    def compute_tail_probability(count, c, start):
        remainder = n_graphs - sizes[c]
        combination_count = sum(
            comb(sizes[c], k) * comb(remainder, count - k) for k in range(start, count + 1)
        )
        return Fraction(combination_count, comb(n_graphs, count))

    kind_count = sum(counts[leaf,].total() >= min(min_count.values()) for leaf in "ABCDE")
    expected = {}
    for entry in candidates:
        c = max(frequent[entry], key=lambda c: Fraction(counts[entry][c], sizes[c]))
        count = counts[entry].total()
        size = len(entry)
        space_size = kind_count * prod(kind_count * comb(k + 1, 2) for k in range(2, size + 1))
        p = (
            compute_tail_probability(count, c, counts[entry][c])
            * 3
            * space_size
            * size
            * (size + 1)
        )
        expected[entry] = c, float(min(p, 1))
    arguments = (
        *write_labelled_graphs(tmp_path, "stars", graphs, classes),
        "--min-support=10%",
        "--keep-redundant",
    )
    displayed = {
        tuple(sorted(set(entry["vertices"]) - {"Q"})): (entry["category"], entry["adjusted_p"])
        for entry in run_json_query("graphs", *arguments, "--significance=100%")["graphs"]
    }
    assert displayed == {
        entry: (c, pytest.approx(p, rel=1e-8, abs=1e-300)) for entry, (c, p) in expected.items()
    }
    ranked = [p for _, p in displayed.values()]
    assert ranked == sorted(ranked)
    significant = sum(p <= 0.05 for _, p in expected.values())
    assert len(run_json_query("graphs", *arguments)["graphs"]) == significant


def test_formats(tmp_path):
    special_name = '=l"<o>\\N'
    classes = ['"' + special_name.replace('"', '""') + '"'] * 20 + CLASSES[20:]
    arguments = (
        "graphs",
        *write_labelled_graphs(tmp_path, "odd", DEALS, classes),
        "--min-count=5",
        "--category",
        special_name,
    )
    head, row, _, summary = run(*arguments).stdout.splitlines()
    assert (
        head.split()[2:]
        == f"category interestingness adjusted_p in {special_name} in won edges".split()
    )
    assert row.split()[:4] + row.split()[5:7] == ["22", "36.67%", special_name, "1.80", "18", "4"]
    assert summary.endswith(f"minimum count 5 of 20 in {special_name}, 5 of 40 in won")
    [row] = csv.DictReader(run(*arguments, "--format=csv").stdout.splitlines())
    assert row["count_won"] == "4" and row["category"].startswith("\\=")
    document = etree.fromstring(run(*arguments, "--format=xml").stdout.encode())
    etree.XMLSchema(etree.parse(ROOT / "xml" / "answer.xsd")).assertValid(document)
    counts = document.iterfind(".//{*}category_count")
    assert {entry.get("category"): entry.text for entry in counts} == {
        special_name: "18",
        "won": "4",
    }
    document = etree.fromstring(run(*arguments, "--format=graphml").stdout.encode())
    names = {key.get("id"): key.get("attr.name") for key in document.iterfind("{*}key")}
    data = {names[entry.get("key")]: entry.text for entry in document.iterfind("{*}graph/{*}data")}
    assert (data["category"], data[f"count_{special_name}"]) == (special_name, "18")
    dot = run(*arguments, "--format=dot").stdout.encode()
    svg = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, check=True).stdout
    drawn = " ".join("".join(etree.fromstring(svg).itertext()).split())
    assert (
        f"{special_name}: interestingness 1.80" in drawn
        and f"{special_name}: 18 of 20, won: 4 of 40" in drawn
    )


def test_files_for_several_sites(tmp_path, deals):
    north, _, north_classes = write_labelled_graphs(tmp_path, "north", DEALS[:19], CLASSES[:19])
    south, _, south_classes = write_labelled_graphs(tmp_path, "south", DEALS[19:], CLASSES[19:])
    arguments = "graphs", north, south, "--min-support=10%"
    pooled = run_json_query("graphs", *deals)["graphs"]
    for files in (
        [deals[2]],
        [north_classes, south_classes],
        [f"south={south_classes}", f"north={north_classes}"],
    ):
        assert (
            run_json_query(*arguments, *(f"--categories={entry}" for entry in files))["graphs"]
            == pooled
        )
    error_text = run(*arguments, f"--categories=north={north_classes}", status=3).stderr
    assert "south" in error_text and "no categories" in error_text


@pytest.mark.parametrize(
    "text", ["\ufeffClass\r\n" + "\r\n".join(CLASSES), '"' + '"\n"'.join(CLASSES) + '"\n\n']
)
def test_category_file_variants(deals, text):
    deals[2].write_bytes(text.encode())
    assert is_expected(run_json_query("graphs", *deals))


@pytest.mark.parametrize(
    "classes, arguments, expected_error",
    [
        (CLASSES[1:], [], "59 classes for 60 graphs"),
        ([f"{n},{entry}" for n, entry in enumerate(CLASSES)], [], "only the class"),
        (["won"] * 60, [], "fewer than two categories"),
        (CLASSES, ["--category=open"], "not one of lost, won"),
        (CLASSES, ["--kind=closed"], "closed or maximal"),
        (CLASSES, ["--significance=0"], "above 0"),
        (CLASSES, ["--ignore-categories", "--min-interestingness=2"], "have none"),
    ],
)
def test_rejections(tmp_path, classes, arguments, expected_error):
    command = [
        FEDMINE,
        "graphs",
        *write_labelled_graphs(tmp_path, "bad", DEALS, classes),
        *arguments,
    ]
    completed = subprocess.run(command, capture_output=True, text=True)
    assert completed.returncode != 0 and expected_error in completed.stderr and not completed.stdout


def test_tables_of_edges(tmp_path, deals):
    """Graph IDs descend and overlap the vertex IDs. A category file follows the row order."""
    rows = [
        f"{59 - n},{start},{end},{label},{labels[int(start)]},{labels[int(end)]},{CLASSES[n]}\n"
        for n, (labels, edges) in enumerate(DEALS)
        for start, end, label in edges
    ]
    table = tmp_path / "table.csv"
    head = "graph,from,to,label,from_label,to_label,result\n"
    table.write_text(head + "".join(rows))
    assert is_expected(run_json_query("graphs", table, *deals[1:]))
    assert is_expected(run_json_query("graphs", table, "--category-column=result", deals[3]))
    table.write_text(head + rows[0].replace("lost", "LOST") + "".join(rows[1:]))
    folded = run_json_query("graphs", table, "--category-column=result", "--fold-case", deals[3])
    assert [entry["graphs"] for entry in folded["categories"]] == [20, 40]


@pytest.mark.parametrize(
    "units, prefix", [("no.,start,end,kind", ""), ("[id],[id],[id],", "n"), ("id,text,text,", "n")]
)
def test_a_row_of_units_is_rejected(tmp_path, units, prefix):
    rows = "".join(f"{prefix}{n},{prefix}0,{prefix}1,s\n" for n in range(3))
    table = tmp_path / "table.csv"
    table.write_text(f"graph,from,to,label\n{units}\n{rows}")
    message = run("graphs", table, "--min-count=1", status=3).stderr
    assert "table.csv, line 2" in message and "units or types" in message
    table.write_text(f"graph,from,to,label\n{rows}{units}\n")
    assert run_json_query("graphs", table, "--min-count=1")["baskets"] == 4


def test_a_row_of_units_among_vertices_is_rejected(tmp_path):
    (tmp_path / "edges.csv").write_text("graph,from,to\n1,0,1\n2,0,1\n")
    rows = "1,0,A\n1,1,B\n2,0,A\n2,1,B\n"
    (tmp_path / "vertices.csv").write_text("graph,vertex,label\nno.,no.,name\n" + rows)
    assert "vertices.csv, line 2" in run("graphs", tmp_path / "edges.csv", status=3).stderr


def test_classes_that_differ_only_in_case_are_rejected_or_folded(tmp_path):
    north = write_labelled_graphs(tmp_path, "north", DEALS[:30], CLASSES[:30])
    south = write_labelled_graphs(tmp_path, "south", DEALS[30:], ["WON"] * 30)
    arguments = "graphs", north[0], south[0], *north[1:], *south[1:], "--min-support=10%"
    assert '"WON" and "won" differ only in case' in run(*arguments, status=3).stderr
    result = run_json_query(*arguments, "--fold-case", "--category=Won")
    assert list_categorized(result) == [("won", ["b", "q"], {"lost": 2, "won": 36})]


def test_an_empty_site_holds_no_graphs(tmp_path, deals):
    (tmp_path / "new.tlf").write_text("t # -1\n")
    result = run_json_query("graphs", tmp_path / "new.tlf", *deals)
    assert is_expected(result) and "new: the source contains no graphs" in result["notes"]


def test_levels(tmp_path):
    (tmp_path / "g.tlf").write_text(
        format_gspan(*parse_graphs("3*QA 01s; QB 01s; QC 01s; 2*QD 01s"))
    )
    (tmp_path / "h.csv").write_text("item,team\nA,red\nB,blue\nC,blue\n")

    def mine_labels(*arguments):
        result = run_json_query(
            "graphs", tmp_path / "g.tlf", "--hierarchy", tmp_path / "h.csv", *arguments
        )
        return [
            ("".join(set(entry["vertices"]) - {"Q"}), entry["count"]) for entry in result["graphs"]
        ]

    assert mine_labels("--level=all", "--min-count=2") == [("A", 3), ("D", 2), ("team:blue", 2)]
    assert mine_labels("--level=team", "--min-count=2") == [
        ("team:red", 3),
        ("D", 2),
        ("team:blue", 2),
    ]
    assert mine_labels("--level=all", "--min-count=3", "--without=A") == [("team:red", 3)]
    assert mine_labels("--level=all", "--min-count=2", "--with=team:blue") == [("team:blue", 2)]
    assert mine_labels("--level=all", "--top=1") == [("A", 3)]


def test_through_daemons(deployment):
    write_labelled_graphs(deployment.directory, "north", DEALS[:19], CLASSES[:19])
    write_labelled_graphs(deployment.directory, "south", DEALS[19:], CLASSES[19:])
    files = "north.tlf", "south.tlf", "--categories=north.labels", "--categories=south.labels"
    deployment.fedmine("up", deployment.root, "--dataset=deals", *files)

    def query_json(*arguments):
        return json.loads(deployment.fedmine(*arguments, "--format=json").stdout)

    first = query_json("graphs", "--dataset=deals", "--min-support=10%")
    repeated = query_json("graphs", "--dataset=deals", "--min-support=10%", "--save=deals/why")
    assert is_expected(first) and repeated["cached"] and repeated["graphs"] == first["graphs"]
    by_count = query_json("graphs", "--dataset=deals", "--min-count=6")
    assert [entry["min_count"] for entry in by_count["categories"]] == [6, 6]
    saved = query_json("knowledge", "show", "deals/why")
    assert (saved["graphs"], saved["categories"]) == (first["graphs"], first["categories"])

    service = deployment.zeep()
    job = service.SubmitJob(MineGraphs={"minSupport": "10%", "category": "lost"})
    wait_until(lambda: service.GetJob(job.id).state == "done")
    result = service.GetJobResult(job.id)
    [graph] = result.graph
    assert [(entry.name, entry.graphs) for entry in result.category] == [("lost", 20), ("won", 40)]
    assert (graph.category, [entry["count"] for entry in graph.categoryCount]) == ("lost", [18, 4])
    assert graph.interestingness == pytest.approx(1.8) and graph.adjustedP < 1e-6
    assert get_fault_detail(service.MineGraphs, category="open")["code"] == "BadRequest"
    wsdl = etree.fromstring(new_session().get(deployment.url + "?wsdl").content)
    schema = etree.XMLSchema(etree.fromstring(etree.tostring(wsdl.find(".//{*}schema"))))
    response = etree.fromstring(
        deployment.post(build_operation("MineGraphs", "<top>9</top>")).content
    )
    schema.assertValid(response.find("{*}Body/{*}MineGraphsResponse"))

    (deployment.directory / "north.labels").write_text("won\n" * 19)
    changed = query_json("graphs", "--dataset=deals", "--min-support=10%")
    assert not changed["cached"] and [entry["graphs"] for entry in changed["categories"]] == [1, 59]


def test_floor_suppresses_only_patterns_with_a_small_count(deployment):
    def write_deals(n_small, classes=["lost"] * 100 + ["won"] * 300):
        """Writes deals in which B characterizes "won" and occurs in `n_small` "lost" graphs."""
        a, b = parse_graphs("QA 01s; QB 01s")
        lost = [a] * 80 + [b] * n_small + [(["Q"], [])] * (20 - n_small)
        write_labelled_graphs(deployment.directory, "north", lost + [a] * 9 + [b] * 291, classes)

    def query_json(*arguments):
        result = json.loads(deployment.fedmine("graphs", *arguments, "--format=json").stdout)
        return list_categorized(result), result["graphs"], result["tests"], result["notes"]

    write_deals(5)
    files = "north.tlf", "--categories=north.labels"
    deployment.fedmine("up", deployment.root, "--dataset=deals", *files)
    exact = query_json("--dataset=deals", "--min-support=5%")
    set_policy(deployment, "north", floor=5)
    assert query_json("--dataset=deals", "--min-support=5%")[:3] == exact[:3] and len(exact[0]) == 2

    def publish_dataset(name):
        """Creates a new dataset, because the floor would withhold so small an update."""
        deployment.fedmine("up", deployment.root, f"--dataset={name}", *files)
        return (
            f"--dataset={name}",
            "--directed",
            "--min-support=2%",
        )  # 2% of 100 is below the floor.

    results = []
    for n_small in (0, 1, 4):
        write_deals(n_small)
        arguments = publish_dataset(f"deals{n_small}")
        results.append(
            [query_json(*arguments, *entry) for entry in ([], ["--min-interestingness=1.95"])]
        )
    assert results[0] == results[1] == results[2], "nothing may depend on the small count"
    displayed, _, _, notes = results[0][0]
    assert displayed == [("lost", ["A", "Q"], {"lost": 80, "won": 9})]
    assert "floor of 5" in notes[-2]
    assert notes[-1] == "withheld, and characteristic of won: (1:Q)-[s]->(0:B)"
    assert query_json(*arguments, "--top=1")[0] == displayed

    write_deals(0, ["lost"] * 100 + ["won"] * 298 + ["void"] * 2)
    message = get_denial_message(deployment, "graphs", *publish_dataset("rest"), "--category=other")
    assert "floor of 5" in message and "void" not in message
