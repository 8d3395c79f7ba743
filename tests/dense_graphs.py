"""Generates random dense graphs that share a subgraph, for tests and benchmarks."""

import itertools
import random
from dataclasses import dataclass

Edge = tuple[int, int]


@dataclass(frozen=True)
class DenseSpec:
    graph_count: int = 2
    vertex_count: int = 200
    edge_count: int = 3000  # edges per graph
    shared_edge_count: int = 30  # edges in every graph, in addition to chance overlaps
    repeated_label_count: int = 0  # labels that occur on two vertices of each graph


def generate_edge_sets(spec: DenseSpec) -> list[set[Edge]]:
    rng = random.Random(1)
    pairs = list(itertools.combinations(range(spec.vertex_count), 2))
    rng.shuffle(pairs)
    shared_edges, other_edges = pairs[: spec.shared_edge_count], pairs[spec.shared_edge_count :]
    return [
        {*shared_edges, *rng.sample(other_edges, spec.edge_count - spec.shared_edge_count)}
        for _ in range(spec.graph_count)
    ]


def format_graph(spec: DenseSpec, edges: set[Edge]) -> str:
    """Returns one graph as gSpan text. Vertex labels are numbers, and every edge has label x."""
    label_count = spec.vertex_count - spec.repeated_label_count
    vertex_lines = [f"v {vertex} {vertex % label_count}\n" for vertex in range(spec.vertex_count)]
    return "".join(["t # 0\n", *vertex_lines, *(f"e {a} {b} x\n" for a, b in sorted(edges))])
