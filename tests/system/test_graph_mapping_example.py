"""Mines a generated food broker's database and checks that the planted causes are found."""

import json
import os
import re
import subprocess
import sys

import pytest

from command_line import FEDMINE, ROOT, run_json_query
from graph_files import list_patterns

QUERY = ["graphs", "--directed", "--min-support=5%", "--max-edges=5"]
CAUSES = {
    "loss": {("processed_by", "Bob"), ("placed_at", "Barley"), ("carried_by", "Bison")},
    "profit": {("processed_by", "Alice"), ("placed_at", "Acorn"), ("carried_by", "Albatross")},
}


def generate_database(directory, *options, orders=10_000):
    command = [sys.executable, ROOT / "examples" / "foodbroker.py", directory, f"--orders={orders}"]
    subprocess.run([*command, *map(str, options)], check=True)
    return directory / "foodbroker.mapping"


@pytest.fixture(scope="module")
def ledger_mapping(tmp_path_factory):
    return generate_database(tmp_path_factory.mktemp("books") / "all")


def list_edge_targets(result):
    """Returns each pattern's edges as a set of (edge label, target vertex label) pairs."""
    return [
        {(label, labels[end]) for _, end, label in edges}
        for labels, edges, _ in list_patterns(result)
    ]


@pytest.mark.parametrize("category", CAUSES)
def test_planted_causes_rank_first(ledger_mapping, category):
    first = list_edge_targets(run_json_query(*QUERY, ledger_mapping, "--category", category))[:3]
    assert sorted(map(sorted, first)) == sorted(
        [expected_error] for expected_error in CAUSES[category]
    )


@pytest.mark.parametrize("seed", [1, 2])
def test_no_patterns_without_planted_causes(tmp_path, seed):
    result = run_json_query(
        *QUERY, generate_database(tmp_path / "none", "--plant-nothing", "--seed", seed)
    )
    assert result["baskets"] == 10_000 and result["tests"] > 1000
    assert result["graphs"] == []


def test_hidden_classes_preserve_the_cause_of_lost_quotations(ledger_mapping):
    text = re.sub(r"(?s)\[graphs\].*?profit = true", "", ledger_mapping.read_text())
    for name in "SalesOrder SalesInvoice PurchaseOrder PurchaseInvoice Delivery Ticket".split():
        text = text.replace(f"[class {name}]", f"[class {name}]\nhidden = true")
    mapping = ledger_mapping.with_name("quotations.mapping")
    mapping.write_text(f"{text}[categories]\nwon = exists(SalesOrder)\nlost = true\n")
    assert list_edge_targets(run_json_query(*QUERY, mapping, "--category=lost"))[0] == {
        ("sent_by", "Bob")
    }
    assert list_edge_targets(run_json_query(*QUERY, mapping, "--category=won"))[0] == {
        ("sent_by", "Alice")
    }


def test_federated_equals_pooled(ledger_mapping, deployment):
    sites = [
        generate_database(deployment.directory / f"site{n}", "--site", n, 3) for n in (1, 2, 3)
    ]
    deployment.fedmine("up", deployment.root, "--dataset=books", *sites)
    query = [*QUERY, "--keep-redundant"]
    served = json.loads(deployment.fedmine(*query, "--dataset=books", "--format=json").stdout)
    pooled = run_json_query(*query, ledger_mapping)
    assert len(served["sites"]) == 3 and len(pooled["graphs"]) > 100
    for part in "baskets", "categories", "tests", "graphs":
        assert served[part] == pooled[part]


def test_the_worked_example_runs_as_printed(tmp_path):
    page = (ROOT / "docs/reference/graph-mapping.md").read_text()
    commands, printed = re.findall(r"(?ms)^```\w*\n(.*?)^```", page)[:2]
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    directories = [FEDMINE.parent, os.path.dirname(sys.executable), os.environ["PATH"]]
    completed = subprocess.run(
        ["sh", "-ec", commands],
        cwd=tmp_path,
        env={**os.environ, "PATH": ":".join(map(str, directories))},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    assert completed.stdout == printed
    images = [image.read_text() for image in tmp_path.glob("top.dot*.svg")]
    assert len(images) == 6 and any("Bison" in image for image in images)
    assert "kind = relation" in (tmp_path / "broker" / "draft.mapping").read_text()
