"""Graph mining on files: published cases, highly symmetric graphs, and output formats."""

import csv
import io
import itertools
import json
import re
import subprocess

import pytest
from lxml import etree

from command_line import ROOT, run_json_query, run
from graph_files import parse_graphs, format_gspan, list_patterns

SPECIAL_LABELS = [
    'say "hi"',
    "",
    "a\tb\\n",
    "<b>&amp;",
    "=1+1,x",
    '"q"',
    "čaj 😀",
    "(0:x)-[",
    "$n%s",
]


@pytest.fixture
def save(tmp_path):
    def write(*graphs, name="graphs.txt"):
        (tmp_path / name).write_text(format_gspan(*graphs))
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text, n_patterns",
    [
        ("2*AA 01a; AABBBB 01a 23b 45b; AAAAAA 01b 23b 45b", 1),
        ("ABCD 01a 12b 13c; ABCE 01a 12b 13c; ABCE 01a 12d 13c", 5),
        ("2*AA 01a 10a; AAA 01a 12a", 2),
        ("3*AA 00a 01a; AAA 01a 12a", 3),
        ("3*AAAA 01a 02a 13a 23a", 7),
        ("3*AAAB 01a 12a 20a 03b", 10),
    ],
)
def test_published_gradoop_cases(save, text, n_patterns):
    graphs = parse_graphs(text)
    site_files = [save(graph, name=f"site{i}.tlf") for i, graph in enumerate(graphs)]
    combined, split = (
        list_patterns(run_json_query("graphs", *files, "--directed", "--min-support=60%"))
        for files in ([save(*graphs)], [*site_files, save(name="empty.tlf")])
    )
    assert len(combined) == n_patterns and combined == split


def test_long_patterns_many_labels_and_gaps_in_ids(tmp_path):
    n = 140
    path = "".join(f"v {7 * v + 3} atom {v}\n" for v in range(n))
    path += "".join(f"e {7 * v + 3} {7 * v + 10} bond {v}\n" for v in range(n - 1))
    (tmp_path / "paths").write_text(f"t # 4\n{path}t # 90\n{path}t # -1\n")
    query = "graphs", tmp_path / "paths", "--min-count=2"
    assert run(*query, "--format=gspan").stdout.count("t #") == n * (n - 1) // 2
    result = run_json_query(*query, "--kind=closed")
    ((labels, edges, count),) = list_patterns(result)
    assert (result["baskets"], len(set(labels)), len(edges), count) == (2, n, n - 1, 2)


def test_edges_listed_in_both_directions_are_reported(save):
    (note,) = run_json_query(
        "graphs", save(*parse_graphs("AB 01a 10a; ABC 12b 00a 21b")), "--min-count=1"
    )["notes"]
    assert "list each once" in note
    assert not run_json_query(
        "graphs", save(*parse_graphs("AB 01a 10a; AB 01a 10b")), "--min-count=1"
    )["notes"]


def build_unlabelled(n_vertices, pairs):
    return "A" * n_vertices, [(start, end, "x") for start, end in pairs]


def build_star(leaves):
    return build_unlabelled(leaves + 1, [(0, leaf + 1) for leaf in range(leaves)])


def build_clique(n):
    return build_unlabelled(n, itertools.combinations(range(n), 2))


def build_grid(n):
    across = [(v, v + 1) for v in range(n * n) if v % n < n - 1]
    return build_unlabelled(n * n, across + [(v, v + n) for v in range(n * n - n)])


@pytest.mark.parametrize(
    "graph, options, n_patterns",
    [
        (build_star(200), [], 200),
        (build_unlabelled(2, [(0, 1)] * 100), [], 100),
        (build_clique(7), [], 1 + 2 + 6 + 21 + 112 + 853),
        (build_clique(30), ["--max-edges=7"], 1 + 1 + 3 + 5 + 12 + 30 + 79),
        (build_grid(20), ["--max-edges=5"], 1 + 1 + 2 + 4 + 6),
    ],
    ids=["star", "bundle", "clique", "large clique", "large grid"],
)
def test_symmetric_graphs_finish(save, graph, options, n_patterns):
    actual = list_patterns(run_json_query("graphs", save(graph, graph), "--min-count=2", *options))
    assert [count for _, _, count in actual] == [2] * n_patterns


@pytest.mark.parametrize("graph", [build_clique(14), build_grid(9)], ids=["clique", "grid"])
def test_symmetric_graphs_stop_at_a_limit(save, graph):
    query = "graphs", save(graph, graph), "--min-count=2"
    completed = run(*query, "--max-results=3000", status=7)
    assert "limit of 3000 graph patterns (max-results)" in completed.stderr and not completed.stdout


def test_incompatible_queries_and_formats(save, tmp_path):
    graphs = save(*parse_graphs("AB 01a"))
    (tmp_path / "baskets.dat").write_text("a b\n")
    assert "graphml" in run("graphs", graphs, "--format=pmml", status=2).stderr
    assert "fimi" in run("itemsets", graphs, "--format=dot", status=2).stderr
    assert len(run_json_query("itemsets", graphs, "--min-count=1")["itemsets"]) == 7
    completed = run("graphs", graphs, tmp_path / "baskets.dat", "--vertex-file", graphs, status=2)
    assert "a single source" in completed.stderr
    assert "line 3" in run("graphs", save(("A", ["01a"])), status=3).stderr


@pytest.fixture
def special_label_query(save):
    """Returns a query for one maximal pattern: a path with a loop, whose labels need escaping."""
    edges = [(v, v + 1, label) for v, label in enumerate(SPECIAL_LABELS[1:])] + [
        (0, 0, SPECIAL_LABELS[0])
    ]
    return "graphs", save((SPECIAL_LABELS, edges)), "--min-count=1", "--kind=maximal", "--directed"


def test_json_keeps_labels(special_label_query):
    ((labels, edges, _),) = list_patterns(run_json_query(*special_label_query))
    assert sorted(labels) == sorted(SPECIAL_LABELS)
    assert all(label == labels[end] for _, end, label in edges) and len(edges) == len(
        SPECIAL_LABELS
    )


@pytest.mark.parametrize("name", ["out.gspan", "out.graphml"])
def test_output_round_trips(special_label_query, tmp_path, name):
    run(*special_label_query, "--output", tmp_path / name)
    assert list_patterns(
        run_json_query("graphs", tmp_path / name, *special_label_query[2:])
    ) == list_patterns(run_json_query(*special_label_query))


def test_xml_and_containers(special_label_query, tmp_path):
    result = etree.fromstring(run(*special_label_query, "--format=xml").stdout.encode())
    etree.XMLSchema(file=str(ROOT / "xml/answer.xsd")).assertValid(result)
    assert sorted(entry.text or "" for entry in result.iter("{*}vertex")) == sorted(SPECIAL_LABELS)
    container = tmp_path / "container.xml"
    run(*special_label_query, "--format=container", "--output", container)
    etree.XMLSchema(file=str(ROOT / "xml/container.xsd")).assertValid(etree.parse(str(container)))
    show = "knowledge", "show", "--container", container
    assert list_patterns(run_json_query(*show)) == list_patterns(
        run_json_query(*special_label_query)
    )
    container.write_text(container.read_text().replace('to="1"', 'to="9"'))
    assert "line" in run(*show, status=3).stderr


@pytest.mark.parametrize("directed", [False, True])
def test_graphviz_draws_the_labels(special_label_query, directed):
    dot = run(*special_label_query[: 4 + directed], "--format=dot").stdout
    drawn = json.loads(subprocess.check_output(["dot", "-Tjson"], input=dot.encode()))
    texts = [
        step["text"]
        for entry in drawn["objects"]
        for step in entry.get("_ldraw_", [])
        if "text" in step
    ]
    assert sorted(texts) == sorted(filter(None, SPECIAL_LABELS))
    assert (drawn["directed"], len(drawn["edges"])) == (directed, len(SPECIAL_LABELS))


def test_csv_holds_no_formula(special_label_query):
    (row,) = csv.DictReader(io.StringIO(run(*special_label_query, "--format=csv").stdout))
    assert row["vertices"][0] == row["edges"][0] == "{"
    entries = re.findall(r"((?:\\.|[^\\,])*)[,}]", row["vertices"][1:], re.S)
    assert sorted(re.sub(r"\\(.)", r"\1", entry) for entry in entries) == sorted(SPECIAL_LABELS)


def test_table(save):
    graphs = save((["C", "O (2)"], ["01="]), ("C", []))
    assert run("graphs", graphs, "--min-count=1").stdout.splitlines() == [
        "count  support  edges",
        '    1   50.00%  (0:C)-[=]-(1:"O (2)")',
        "",
        "1 pattern from 2 graphs at 1 site, minimum count 1",
    ]
