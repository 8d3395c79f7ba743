"""Creates small databases and mapping files, and mines the resulting graphs."""

import contextlib
import re
import sqlite3

from command_line import run_json_query
from graph_files import list_patterns


def execute(path, script):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA synchronous = OFF;" + script)
    return path


def set_class_kinds(draft, *transactional):
    """Sets the kind of the `transactional` classes, and makes all other classes master data."""

    def replace_kind(match):
        return match[1] + ("transactional" if match[2] in transactional else "master")

    return re.sub(r"(?ms)^(\[class ([^\n]*)\]\n(?:[^\n]+\n)*?kind = )\?", replace_kind, draft)


def get_edge_counts(result):
    return {
        f"{labels[start]} {label} {labels[end]}": count
        for labels, ((start, end, label),), count in list_patterns(result)
    }


EDGES = ["graphs", "--directed", "--min-count=1", "--max-edges=1"]


def mine_edge_counts(*source):
    """Returns the number of graphs that contain each edge type, keyed by "FROM LABEL TO"."""
    return get_edge_counts(run_json_query(*EDGES, *source))
