"""Patterns too large for brute force, in graphs whose pattern count has a closed form."""

import subprocess

import pytest

from command_line import FEDMINE


def build_path(labels):
    return labels, [(i, i + 1) for i in range(len(labels) - 1)]


def build_star(leaves):
    return ["hub", *leaves], [(0, i + 1) for i in range(len(leaves))]


def generate_labels(count):
    return [f"L{i}" for i in range(count)]


def mine(directory, graph, *options):
    """Mines `graph` at two sites that list it in opposite orders, and at one empty site."""
    labels, edges = graph
    vertex_lines = [f"v {i} {label}\n" for i, label in enumerate(labels)]
    edge_lines = [f"e {start} {end} x\n" for start, end in edges]
    for name, step in (("a.tlf", 1), ("b.tlf", -1)):
        (directory / name).write_text(
            "".join(["t # 0\n", *vertex_lines[::step], *edge_lines[::step]])
        )
    (directory / "c.tlf").write_text("")
    arguments = [FEDMINE, "graphs", "a.tlf", "b.tlf", "c.tlf", "--min-count=2", "--format=gspan"]
    return subprocess.run(
        [*arguments, *options], cwd=directory, capture_output=True, text=True, timeout=60
    )


@pytest.mark.parametrize(
    "graph, options, expected",
    [
        (build_path(generate_labels(70)), [], 70 * 69 // 2),
        (build_path(generate_labels(70)), ["--with=L0", "--without=L50"], 49),
        (build_path(["A"] * 260), ["--directed", "--max-edges=70"], 70),
        ((["A"] * 70, [(i, (i + 1) % 70) for i in range(70)]), [], 70),
        (build_star(generate_labels(300)), ["--max-edges=2"], 300 * 301 // 2),
        (build_star(generate_labels(70)), ["--top=100"], 100),
        ((["A", "B"], [(0, 1)] * 20 + [(1, 0)] * 9 + [(0, 0)] * 4), ["--directed"], 1049),
        ((["A", "A"], [(0, 1)] * 300), ["--kind=closed"], 1),
        (build_star(["A"] * 200), ["--kind=maximal"], 1),
    ],
)
def test_large_patterns(tmp_path, graph, options, expected):
    completed = mine(tmp_path, graph, *options)
    heads = [line for line in completed.stdout.splitlines() if line.startswith("t #")]
    assert [head.split()[-1] for head in heads] == ["2"] * expected, completed.stderr


def test_limit_error_gives_graph_specific_advice(tmp_path):
    completed = mine(tmp_path, build_path(generate_labels(20)), "--kind=closed", "--max-results=10")
    assert "(max-results); raise the threshold or set --max-edges" in completed.stderr
