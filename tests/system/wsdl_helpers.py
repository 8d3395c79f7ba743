"""Builds SOAP requests from the proxy's WSDL."""

from lxml import etree

from command_line import FEDMINE
from daemons import build_operation

WSDL = etree.parse(str(FEDMINE.parents[1] / "generated/wsdl/fedmine.wsdl"))
SCHEMA = WSDL.find(".//{*}schema")
OPERATIONS = [entry.get("name") for entry in WSDL.iterfind("{*}portType/{*}operation")]

DEFAULTS_BY_NAME = {
    "dataset": "shop",
    "site": "north",
    "path": "shop/rules",
    "name": "admin",
    "on": "shop",
    "right": "read",
    "question": "itemsets",
    "xpath": "//*",
    "item": "bread",
    "basket": "bread",
    "source": "return",
    "fileName": "more.dat",
}
DEFAULTS_BY_TYPE = {
    "string": "bread",
    "boolean": "false",
    "base64Binary": "YQo=",
    "dateTime": "2025-01-01T00:00:00Z",
}


def find_declaration(kind, reference):
    return SCHEMA.find(f"{{*}}{kind}[@name='{reference.split(':')[-1]}']")


def get_default_text(name, kind, values):
    choice = SCHEMA.find(f"{{*}}simpleType[@name='{kind}']//{{*}}enumeration")
    default = DEFAULTS_BY_TYPE.get(kind, "1") if choice is None else choice.get("value")
    return values.get(name, default) if kind == "string" else default


def list_members(complex_type):
    """Yields (name, declaration, is_optional) for each element of a type, expanding groups."""
    for member in complex_type.iter("{*}element", "{*}group"):
        if member is complex_type:
            continue
        if member.tag.endswith("group"):
            yield from list_members(find_declaration("group", member.get("ref")))
        else:
            target = find_declaration("element", member.get("ref")) if member.get("ref") else member
            yield target.get("name"), target, member.get("minOccurs") == "0"


def build_content(declaration, get_occurrences, get_text):
    kind = declaration.get("type", "").split(":")[-1]
    complex_type = find_declaration("complexType", kind) if kind else declaration
    if complex_type is None:
        return get_text(declaration.get("name"), kind)
    return "".join(
        f"<{name}>{build_content(member, get_occurrences, get_text)}</{name}>"
        for name, member, optional in list_members(complex_type)
        for _ in range(get_occurrences(name, optional))
    )


def build_request(name, get_occurrences, get_text):
    """Builds a request for the operation `name`.

    Each element occurs `get_occurrences(name, optional)` times and contains `get_text(name, type)`.
    """
    return build_operation(
        name, build_content(find_declaration("element", name), get_occurrences, get_text)
    )
