"""Formats graphs as gSpan text, and extracts the patterns from a query result."""

import json


def format_gspan(*graphs):
    """Formats `graphs`, each a pair of vertex labels and (start, end, label) edges."""
    lines = []
    for number, (labels, edges) in enumerate(graphs):
        lines.append(f"t # {number}")
        lines += [f"v {vertex} {json.dumps(label)}" for vertex, label in enumerate(labels)]
        lines += [f"e {start} {end} {json.dumps(label)}" for start, end, label in edges]
    return "".join(f"{line}\n" for line in lines)


def parse_graphs(text):
    """Parses a compact graph list, with one character per label and vertex index.

    For example, `2*AAB 01a 12b; AB 01a` is three graphs.
    """
    graphs = []
    for part in text.split("; "):
        times, _, graph = part.rpartition("*")
        labels, *edges = graph.split()
        graphs += [(labels, edges)] * int(times or 1)
    return graphs


def list_patterns(result):
    return [
        (
            entry["vertices"],
            [(e["from"], e["to"], e["label"]) for e in entry["edges"]],
            entry["count"],
        )
        for entry in result["graphs"]
    ]
