"""The clients in examples/clients, run with the commands of docs/reference/soap.md."""

import json
import os
import subprocess
import sys

import pytest
from command_line import ROOT
from daemons import Deployment
from examples import shop as invented
from doc_examples import list_blocks

QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    instance = Deployment(tmp_path_factory.mktemp("clients"))
    invented.main(instance.directory)
    try:
        instance.fedmine("up", instance.root, "--dataset=shop", "station.xml", "suburb.csv")
        yield instance
    finally:
        instance.close()


def check_client(example, demo, tmp_path):
    """Checks that the example client pages through the rules and reports a fault."""
    (block,) = (
        b for b in list_blocks(ROOT / "docs/reference/soap.md") if f"clients/{example}" in b.text
    )
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    environment = {
        **os.environ,
        "PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"],
        "JAVA_TOOL_OPTIONS": QUICK_JAVA,
        "url": demo.url,
        "FEDMINE_PASSWORD": demo.credentials[1],
    }
    last, _ = block.commands[-1]
    script = block.text + last.replace(" shop", " other")
    completed = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    query = ["--dataset=shop", "--min-support=2%", "--min-confidence=60%", "--format=json"]
    expected = [
        f"{', '.join(rule['antecedent'])} => {', '.join(rule['consequent'])} ({rule['count']})"
        for rule in json.loads(demo.fedmine("rules", *query).stdout)["rules"]
    ]
    assert len(expected) > 20 and completed.stdout.splitlines() == expected, completed.stderr
    assert completed.returncode == 1 and completed.stderr.splitlines()[-1].startswith("NotFound: ")


def test_python(demo, tmp_path):
    check_client("rules.py", demo, tmp_path)


@pytest.mark.heavy
def test_php(demo, tmp_path):
    check_client("rules.php", demo, tmp_path)


@pytest.mark.heavy
def test_java(demo, shop, tmp_path):
    check_client("Rules.java", demo, tmp_path)
    # The generated classes also support SOAP 1.2, and parse an infinite measure.
    jars = "/usr/share/java/jaxws-rt.jar:/usr/share/java/jaxws-api.jar:."
    java = ["java", *QUICK_JAVA.split(), "-cp", jars, ROOT / "tests/system/ShopClient.java"]
    printed = subprocess.check_output([*java, *shop.credentials, shop.url], cwd=tmp_path, text=True)
    expected = ["[butter] [bread] 1.0 Infinity", "[bread] [butter] 0.625 1.3", "NotFound"]
    assert printed.splitlines() == expected * 2
