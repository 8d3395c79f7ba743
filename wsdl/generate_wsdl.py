"""Prints the complete WSDL file for a template, which has the types and a list of operations.

Usage: generate_wsdl.py TEMPLATE

The operation NAME takes the schema element NAME, returns NAMEResponse, and fails with fm:Problem.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import escape

# Maps the suffix of a binding's name to the namespace prefix of its SOAP version.
BINDINGS = {"Soap11": "soap", "Soap12": "soap12"}
TRANSPORT = "http://schemas.xmlsoap.org/soap/http"
# soap_types_render_wsdl() replaces this with the daemon's URL.
PLACEHOLDER_URL = "https://fedmine.invalid/"


def format_message(name: str, part: str, element: str) -> str:
    return f"""\
  <message name="{name}">
    <part name="{part}" element="{element}"/>
  </message>"""


def format_abstract_operation(name: str, summary: str, prefix: str) -> str:
    return f"""\
    <operation name="{name}">
      <documentation>{escape(summary)}</documentation>
      <input message="{prefix}:{name}Request"/>
      <output message="{prefix}:{name}Response"/>
      <fault name="ServiceFault" message="{prefix}:ServiceFault"/>
    </operation>"""


def format_bound_operation(name: str, soap: str) -> str:
    return f"""\
    <operation name="{name}">
      <{soap}:operation soapAction=""/>
      <input><{soap}:body use="literal"/></input>
      <output><{soap}:body use="literal"/></output>
      <fault name="ServiceFault"><{soap}:fault name="ServiceFault" use="literal"/></fault>
    </operation>"""


def format_definitions(service: str, prefix: str, summaries: dict[str, str]) -> Iterator[str]:
    """Yields the lines that follow <types>. `summaries` is keyed by operation name."""
    for name in summaries:
        yield format_message(f"{name}Request", "parameters", f"{prefix}:{name}")
        yield format_message(f"{name}Response", "parameters", f"{prefix}:{name}Response")
    yield format_message("ServiceFault", "problem", "fm:Problem")
    yield f'\n  <portType name="{service}">'
    for name, summary in summaries.items():
        yield format_abstract_operation(name, summary, prefix)
    yield "  </portType>"
    for suffix, soap in BINDINGS.items():
        yield f'\n  <binding name="{service}{suffix}" type="{prefix}:{service}">'
        yield f'    <{soap}:binding style="document" transport="{TRANSPORT}"/>'
        yield from (format_bound_operation(name, soap) for name in summaries)
        yield "  </binding>"
    yield f'\n  <service name="{service}Service">'
    for suffix, soap in BINDINGS.items():
        yield f'    <port name="{service}{suffix}" binding="{prefix}:{service}{suffix}">'
        yield f'      <{soap}:address location="{PLACEHOLDER_URL}"/>'
        yield "    </port>"
    yield "  </service>"


def expand_template(path: Path) -> str:
    """Replaces <operations> in the text, so that the schema keeps its comments and layout."""
    root = ElementTree.parse(path).getroot()
    prefixes = {uri: prefix for _, (prefix, uri) in ElementTree.iterparse(path, ["start-ns"])}
    elements = {node.get("name") for node in root.iterfind("{*}types/{*}schema/{*}element")}
    summaries: dict[str, str] = {}
    for operation in root.iterfind("{*}operations/{*}operation"):
        name = operation.attrib["name"]
        if name in summaries or not {name, f"{name}Response"} <= elements:
            sys.exit(f"{path}: {name} must be listed once, with elements {name} and {name}Response")
        summaries[name] = " ".join((operation.text or "").split())
    prefix = prefixes[root.attrib["targetNamespace"]]
    head, tail = re.split(r"(?s) *<operations>.*</operations>", path.read_text(encoding="utf-8"))
    return head + "\n".join(format_definitions(root.attrib["name"], prefix, summaries)) + tail


if __name__ == "__main__":
    sys.stdout.buffer.write(expand_template(Path(sys.argv[1])).encode())
