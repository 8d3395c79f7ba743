"""Prints the C code that relates query options to the elements of fedmine.wsdl.

Usage: generate_query_fields.py readers|writer|console TEMPLATE

readers  the functions that read each query operation's request, for proxy/soap/soap_query.c
writer   the assignments that fill in an fm:Options element, for client/cli/soap_options.c
console  a JSON description of the elements, as a C string, for proxy/console/option_module.c

An element sets the option whose name is its own in kebab case: minLift sets min-lift.
"""

import dataclasses
import json
import re
import sys
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

# The exceptions to the naming rule, keyed by element path.
OPTION_NAMES = {
    "withItem": "with",
    "withLabel": "with",
    "withoutItem": "without",
    "withoutLabel": "without",
    "antecedent.minSize": "min-antecedent",
    "antecedent.maxSize": "max-antecedent",
    "antecedent.withItem": "antecedent",
    "antecedent.withoutItem": "not-antecedent",
    "antecedent.withAny": "antecedent-any",
    "antecedent.withoutAny": "not-antecedent-any",
    "consequent.minSize": "min-consequent",
    "consequent.maxSize": "max-consequent",
    "consequent.withItem": "consequent",
    "consequent.withoutItem": "not-consequent",
    "consequent.withAny": "consequent-any",
    "consequent.withoutAny": "not-consequent-any",
    "measure": "measures",
    "parameter": "set",
    "version": "plugin-version",
    "options.site": "sites",
}
NON_OPTION_ELEMENTS = {"dataset", "pageSize"}


@dataclasses.dataclass(frozen=True)
class Field:
    """An element of a request that sets an option."""

    option: str
    parent: str | None
    element: str
    type: str
    is_repeated: bool
    choices: list[str]


def find_declaration(schema: Element, kind: str, reference: str) -> Element | None:
    return schema.find(f"{{*}}{kind}[@name='{reference.rpartition(':')[2]}']")


def list_elements(schema: Element, node: Element) -> Iterator[Element]:
    """Yields the element declarations in `node`, expanding references to groups."""
    for child in node:
        if child.tag.endswith("}element"):
            yield child
        else:
            group = find_declaration(schema, "group", child.get("ref", ""))
            yield from list_elements(schema, child if group is None else group)


def list_fields(schema: Element, node: Element, parent: str | None = None) -> Iterator[Field]:
    """Yields the fields of `node`. A non-repeated complex element only groups other fields."""
    for element in list_elements(schema, node):
        name, type_name = element.attrib["name"], element.attrib["type"].rpartition(":")[2]
        is_repeated = element.get("maxOccurs") == "unbounded"
        complex_type = find_declaration(schema, "complexType", type_name)
        if complex_type is not None and not is_repeated and parent is None:
            yield from list_fields(schema, complex_type, name)
        elif name not in NON_OPTION_ELEMENTS:
            default_option = re.sub("(?=[A-Z])", "-", name).lower()
            option = OPTION_NAMES.get(f"{parent}.{name}" if parent else name, default_option)
            values = schema.iterfind(f"{{*}}simpleType[@name='{type_name}']//{{*}}enumeration")
            choices = [value.attrib["value"] for value in values]
            yield Field(option, parent, name, type_name, is_repeated, choices)


# Maps a query kind to the name of its operation and the fields of its request.
Queries = dict[str, tuple[str, list[Field]]]


def read_queries(path: str) -> Queries:
    root = ElementTree.parse(path).getroot()
    (schema,) = root.iterfind("{*}types/{*}schema")
    queries: Queries = {}
    for operation in root.iterfind("{*}operations/{*}operation[@query]"):
        name = operation.attrib["name"]
        (request,) = schema.iterfind(f"{{*}}element[@name='{name}']")
        queries[operation.attrib["query"]] = name, list(list_fields(schema, request))
    return queries


def format_read(field: Field) -> str:
    owner = f"request->{field.parent}" if field.parent else "request"
    macro = "READ_REPEATED_FIELD" if field.is_repeated else "READ_FIELD"
    condition = f"if ({owner} != nullptr) " if field.parent else ""
    return f'    {condition}{macro}(builder, "{field.option}", {owner}, {field.element});'


def format_readers(queries: Queries) -> Iterator[str]:
    for kind, (operation, fields) in queries.items():
        yield f"static void read_{kind}(SoapQueryBuilder *builder, const void *element)\n{{"
        yield f"    const struct _fm__{operation} *request = element;"
        yield "    builder->soap_query.dataset = request->dataset;"
        yield "    builder->soap_query.page_size = request->pageSize;"
        yield from map(format_read, fields)
        yield "}\n"
    yield "static void (*const readers[N_QUERY_KINDS])(SoapQueryBuilder *, const void *) = {"
    yield from (f"    [QUERY_KIND_{kind.upper()}] = read_{kind}," for kind in queries)
    yield "};"


def format_writer(queries: Queries) -> Iterator[str]:
    _, fields = queries["itemsets"]
    for field in (field for field in fields if field.parent == "options"):
        macro = "WRITE_REPEATED_FIELD" if field.is_repeated else "WRITE_FIELD"
        yield f'{macro}("{field.option}", {field.element});'


def format_console(queries: Queries) -> Iterator[str]:
    description = {
        kind: {"operation": operation, "fields": [dataclasses.asdict(field) for field in fields]}
        for kind, (operation, fields) in queries.items()
    }
    yield json.dumps(json.dumps(description, separators=(",", ":")))


if __name__ == "__main__":
    FORMATTERS = {"readers": format_readers, "writer": format_writer, "console": format_console}
    print(*FORMATTERS[sys.argv[1]](read_queries(sys.argv[2])), sep="\n")
