"""Serializes NetworkX graphs as GraphML, whose reader selects the label attributes."""

import html
import numbers
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fedmine.errors import BadDataError

_WHITESPACE_REFERENCES = {ord(character): f"&#{ord(character)};" for character in "\t\n\r"}


def _escape_text(value: object) -> str:
    return html.escape(str(value)).translate(_WHITESPACE_REFERENCES)


class _KeyTable:
    """Assigns an id to each pair of element name and attribute name, and infers its type."""

    def __init__(self) -> None:
        self._key_ids: dict[tuple[str, object], int] = {}
        self._non_real_key_ids: set[int] = set()

    def format_data(self, element_name: str, attributes: Mapping[object, object]) -> str:
        """Returns the <data> elements for `attributes`, except for missing values and arrays."""
        elements = []
        for name, value in attributes.items():
            is_array = isinstance(value, Iterable) and not isinstance(value, str)
            if value is None or is_array or value != value:
                continue
            key_id = self._key_ids.setdefault((element_name, name), len(self._key_ids))
            if isinstance(value, numbers.Integral) or not isinstance(value, numbers.Real):
                self._non_real_key_ids.add(key_id)
            elements.append(f'<data key="key:{key_id}">{_escape_text(value)}</data>')
        return "".join(elements)

    def format_declarations(self) -> str:
        """Returns the <key> elements for all attributes that have been formatted."""
        return "".join(
            f'<key id="key:{key_id}" for="{element_name}" attr.name="{_escape_text(name)}" '
            f'attr.type="{"string" if key_id in self._non_real_key_ids else "double"}"/>'
            for (element_name, name), key_id in self._key_ids.items()
        )


def _format_graph(graph: Any, key_table: _KeyTable) -> str:
    vertex_ids = {vertex: _escape_text(vertex) for vertex in graph}
    vertices = "".join(
        f'<node id="{vertex_ids[vertex]}">{key_table.format_data("node", attributes)}</node>'
        for vertex, attributes in graph.nodes(data=True)
    )
    edges = "".join(
        f'<edge source="{vertex_ids[source]}" target="{vertex_ids[target]}">'
        f"{key_table.format_data('edge', attributes)}</edge>"
        for source, target, attributes in graph.edges(data=True)
    )
    return f"<graph>{vertices}{edges}</graph>\n"


def write_graphml(graphs: Iterable[Any], path: Path) -> None:
    """Writes `graphs` to `path`, with graph i on line i, so that error messages identify it."""
    key_table, lines = _KeyTable(), []
    for index, graph in enumerate(graphs):
        if not hasattr(graph, "nodes"):
            raise BadDataError(f"element {index} is a {type(graph).__name__}, not a NetworkX graph")
        lines.append(_format_graph(graph, key_table))
    with path.open("w", encoding="utf-8") as graphml_file:
        graphml_file.write('<graphml xmlns="http://graphml.graphdrawing.org/xmlns">')
        graphml_file.writelines([key_table.format_declarations(), *lines, "</graphml>"])


def write_categories(categories: Iterable[object], path: Path) -> None:
    """Writes the category of each graph to `path`, one per line."""
    path.write_text("".join(f"{category}\n" for category in categories), encoding="utf-8")
