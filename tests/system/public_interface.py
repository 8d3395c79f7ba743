"""Lists the names that users' programs depend on, one per line, by inspecting a running build.

For a release: FEDMINE_BIN=$PWD/build/bin python3 tests/system/public_interface.py
"""

import json
import re
import runpy
import subprocess
import tempfile
from pathlib import Path

from lxml import etree

import scripts
from command_line import FEDMINE, ROOT
from daemons import BIN, Deployment, new_session

RELEASED_NAMES_DIRECTORY = Path(__file__).parent / "public_names"
WSDL_ATTRIBUTES = ["name", "ref", "type", "base", "value", "element", "message", "binding"]
WSDL_ATTRIBUTES += ["minOccurs", "maxOccurs", "default", "use", "style", "soapAction"]

LUA_API_SCRIPT = """
local function print_names(prefix, members)
  for name, value in pairs(members) do
    print(prefix .. name)
    if type(value) == "table" then print_names(prefix .. name .. ".", value) end
  end
end
print_names("fedmine.", fedmine)
"""

SETUP_COMMANDS = """
upload --dataset flows --site north flows.tlf
append --dataset clicks --site north shop0.dat
rules --dataset shop --min-count 1 --save shop/rules
rules --dataset shop --min-count 2 --save shop/rules
itemsets --dataset shop --top 2 --submit
watch add itemsets trends --dataset clicks --last 3 --min-count 2
"""

JSON_COMMANDS = """
itemsets --dataset shop --min-count 1 --per-site
rules --dataset shop --min-count 1 --measures all
recommend --dataset shop --min-count 1 --basket bread
count --dataset shop --itemset bread
contrast --dataset shop --min-count 1 --site north
graphs --dataset flows --min-count 1
describe --dataset shop
summary items --dataset clicks --min-support 10%
knowledge list
knowledge compare shop/rules@1 shop/rules@2
watch list
process list
process history script
uploads --dataset flows
sites
streams
cache
jobs
users
audit
"""


def list_command_names():
    read_help_pages = runpy.run_path(str(ROOT / "conf/packaging/manuals.py"))["read_all"]
    for program in ["fedmine", "fedmine-agent", "fedmine-proxy"]:
        for page in read_help_pages(BIN / program, []):
            command = " ".join([program, *page.words])
            yield f"command {command}"
            yield from (f"option {command} {option.split()[0]}" for option in page.options)


def list_setting_names():
    """A unit test compares these samples with the tables of settings."""
    for path in (ROOT / "conf").glob("*.conf"):
        section = None
        for header, key in re.findall(r"(?m)^#?(?:\[([\w-]+)|([\w-]+) =)", path.read_text()):
            section = header or section
            if key:
                yield f"setting {path.name} [{section}] {key}"


def list_wsdl_names(element, parent_path="wsdl"):
    for child in element.iterchildren(etree.Element):
        tag = etree.QName(child).localname
        values = [f"{key}={child.get(key)}" for key in WSDL_ATTRIBUTES if key in child.attrib]
        if values:
            yield " ".join([parent_path, tag, *values])
        name = child.get("name")
        yield from list_wsdl_names(child, f"{parent_path} {name}" if name else parent_path)


def list_json_keys(value, parent_path):
    if isinstance(value, list):
        for member in value:
            yield from list_json_keys(member, parent_path)
    elif isinstance(value, dict):
        for key, member in value.items():
            yield f"{parent_path}.{key}"
            yield from list_json_keys(member, f"{parent_path}.{key}")


def list_plugin_declarations():
    (header,) = (ROOT / "common").glob("*/fedmine_plugin.h")
    code = re.sub(r"(?s)/\*.*?\*/", "", header.read_text())
    return (f"plugin {' '.join(line.split())}" for line in code.splitlines() if "#inc" not in line)


def list_public_names(deployment):
    deployment.up({"north": ["bread butter"] * 6 + ["milk"], "south": ["bread milk", "milk"] * 3})
    (deployment.directory / "flows.tlf").write_text("t # 1\nv 0 A\nv 1 B\ne 0 1 x\n")
    for command in SETUP_COMMANDS.strip().splitlines():
        deployment.fedmine(*command.split())
    names = {*list_command_names(), *list_setting_names(), *list_plugin_declarations()}
    names |= {
        f"lua {name}" for name in scripts.run_script(deployment, LUA_API_SCRIPT).stdout.split()
    }
    for command in JSON_COMMANDS.strip().splitlines():
        document = json.loads(deployment.fedmine(*command.split(), "--format", "json").stdout)
        names.update(list_json_keys(document, f"json {re.match(r'[a-z ]*[a-z]', command)[0]} "))
    session = new_session()
    names.update(list_wsdl_names(etree.fromstring(session.get(deployment.url + "?wsdl").content)))
    metrics = session.get(deployment.url + "metrics").text
    names |= {f"metric {name}" for name in re.findall(r"(?m)^# TYPE (.*)", metrics)}
    return {name.strip() for name in names}


def main():
    version = subprocess.check_output([FEDMINE, "--version"], text=True).split()[1]
    with tempfile.TemporaryDirectory() as directory:
        deployment = Deployment(Path(directory))
        try:
            names = list_public_names(deployment)
        finally:
            deployment.close()
    lines = (f"{name}\n" for name in sorted(names))
    (RELEASED_NAMES_DIRECTORY / f"{version}.txt").write_text("".join(lines))


if __name__ == "__main__":
    main()
