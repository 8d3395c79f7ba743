"""Closed and maximal patterns of dense graphs, whose frequent patterns are too many to list."""

import itertools
import json

import pytest

from tests.dense_graphs import DenseSpec, format_graph, generate_edge_sets

# The bound on a query's work, as site traffic. It suffices for a few million frequent patterns.
MAX_WIRE_BYTES = 100_000_000


def list_components(edges):
    """Returns the edge set of each connected component of `edges`."""
    components = []
    for edge in edges:
        adjacent = [entry for entry in components if entry[0] & set(edge)]
        components = [entry for entry in components if entry not in adjacent]
        vertices = set(edge).union(*(entry[0] for entry in adjacent))
        components.append((vertices, frozenset([edge]).union(*(entry[1] for entry in adjacent))))
    return [component_edges for _, component_edges in components]


def compute_closed_patterns(edge_sets):
    """With distinct labels, the closed patterns are the components of the graphs' intersections."""
    return {
        component: sum(component <= edges for edges in edge_sets)
        for size in range(2, len(edge_sets) + 1)
        for subset in itertools.combinations(edge_sets, size)
        for component in list_components(set.intersection(*subset))
    }


def write_sites(deployment, spec):
    """Writes each graph of `spec` to its own file, and returns the file names."""
    names = [f"site{number}.tlf" for number in range(spec.graph_count)]
    for name, edges in zip(names, generate_edge_sets(spec)):
        (deployment.directory / name).write_text(format_graph(spec, edges))
    return names


def mine_patterns(deployment, *arguments):
    """Returns the count of each pattern, which is represented by the label pairs of its edges."""
    result = json.loads(deployment.fedmine("graphs", *arguments, "--format=json").stdout)
    assert result["wire_bytes"] < MAX_WIRE_BYTES
    patterns = {
        frozenset(
            tuple(sorted(int(graph["vertices"][edge[end]]) for end in ("from", "to")))
            for edge in graph["edges"]
        ): graph["count"]
        for graph in result["graphs"]
    }
    assert len(patterns) == len(result["graphs"])
    return patterns


@pytest.mark.parametrize(
    "spec, options",
    [
        (DenseSpec(), ["--min-count=2"]),
        (DenseSpec(), ["--top=1"]),
        (DenseSpec(), ["--min-count=2", "--directed"]),
        (DenseSpec(edge_count=1800), ["--min-count=2"]),
        (DenseSpec(graph_count=3, shared_edge_count=100), ["--min-count=2"]),
    ],
)
def test_closed_patterns_are_components_of_intersections(deployment, spec, options):
    patterns = mine_patterns(deployment, *write_sites(deployment, spec), "--kind=closed", *options)
    expected = compute_closed_patterns(generate_edge_sets(spec))
    assert patterns == ({max(expected, key=len): 2} if "--top=1" in options else expected)


def test_maximal_patterns_without_threshold(deployment):
    spec = DenseSpec()
    patterns = mine_patterns(deployment, *write_sites(deployment, spec), "--kind=maximal")
    assert patterns == compute_closed_patterns(generate_edge_sets(spec))


def test_constraints_and_maximal_patterns_through_proxy(deployment):
    spec = DenseSpec(graph_count=3)
    deployment.fedmine("up", deployment.root, "--dataset=dense", *write_sites(deployment, spec))
    closed_patterns = compute_closed_patterns(generate_edge_sets(spec))
    label = min(max(closed_patterns, key=len))[0]
    predicates = {
        "--kind=maximal": lambda edges: not any(edges < other for other in closed_patterns),
        "--kind=closed --min-edges=2 --max-edges=8": lambda edges: 2 <= len(edges) <= 8,
        f"--kind=closed --with={label}": lambda edges: any(label in edge for edge in edges),
        f"--kind=closed --without={label}": lambda edges: all(label not in edge for edge in edges),
    }
    for options, is_selected in predicates.items():
        expected = {edges: count for edges, count in closed_patterns.items() if is_selected(edges)}
        assert expected
        assert (
            mine_patterns(deployment, "--dataset=dense", "--min-count=2", *options.split())
            == expected
        )
