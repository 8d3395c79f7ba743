"""Tests every combination of query, source, deployment and submission method.

Each must return the result of mining the pooled files, or be rejected with a reason. The table is
in docs/reference/queries.md.
"""

import contextlib
import functools
import json
import random
import subprocess

import pytest

from accounts import set_policy
from command_line import ROOT, run_json_query
from daemons import BIN, Deployment
from graph_files import parse_graphs, format_gspan

from tests.nats_broker import Broker

SITES = ["north", "south", "west"]
WINDOW = 60
DEPLOYMENTS = {
    "plain": "",
    "call-home": "--call-home",
    "floor": "",
    "private": "--private",
    "workers": "--workers=2 --nats={}",
}

# Maps each source to its dataset, its options and the name pattern of equivalent files.
SOURCES = {
    "files": ("files", [], "{}.dat"),
    "uploads": ("uploads", [], "{}.dat"),
    "stream": ("stream", [], "{}.dat"),
    "window": ("stream", [f"--last={WINDOW}"], "{}-last.dat"),
    "graph files": ("molecules", [], "{}.tlf"),
    "graph uploads": ("sent", [], "{}.tlf"),
}

# Maps each query to its command and the result key to compare.
QUERIES = {
    "all": ("itemsets --min-support=20%", "itemsets"),
    "closed": ("itemsets --min-support=20% --kind=closed", "itemsets"),
    "maximal": ("itemsets --min-support=20% --kind=maximal", "itemsets"),
    "generators": ("itemsets --min-support=20% --kind=generators", "itemsets"),
    "rules": ("rules --min-support=20% --min-confidence=60%", "rules"),
    "recommend": ("recommend --basket=a --min-support=20%", "rules"),
    "combined": ("recommend --basket=a --ranking=combined", "recommendations"),
    "evaluate": ("evaluate --holdout=50% --top=2", "evaluations"),
    "count": ("count --itemset=a,b --itemset=c", "itemsets"),
    "contrast": ("contrast --min-support=35%", "itemsets"),
    "graphs": ("graphs --min-count=6", "graphs"),
    "plugin": ("plugin --name=hypercliques --min-count=6", "itemsets"),
    "describe": ("describe", "top"),
    "aggregate": ("aggregate", "aggregates"),
}


def get_rejection_reason(deployment, source, query):
    """Returns a substring of the expected error, or None if the query must succeed."""
    if deployment == "private" and query in (
        "contrast",
        "evaluate",
        "graphs",
        "plugin",
        "describe",
        "aggregate",
    ):
        return "a private dataset does not allow"
    if deployment == "floor" and query == "evaluate":
        return "differencing attack"
    if deployment == "workers" and query == "plugin":
        return "distributed over workers"
    if query == "aggregate" and source not in ("stream", "window"):
        return "is not a stream"
    if query == "graphs" and not source.startswith("graph"):
        return "has no option --last" if source == "window" else "not graphs"
    return None


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    directory = tmp_path_factory.mktemp("combinations")
    rng = random.Random(9)
    for number, site in enumerate(SITES):
        lines = [
            " ".join(item for item in "abcde" if rng.random() < 0.6 + number / 10) or "a"
            for _ in range(100 + 10 * number)
        ]
        lines = [command.replace("b", "b bb") + "\n" for command in lines]
        (directory / f"{site}.dat").write_text("".join(lines))
        (directory / f"{site}-last.dat").write_text("".join(lines[-WINDOW:]))
        graphs = parse_graphs(f"{5 + number}*aab 01x 12y; {6 + 3 * number}*ac 01y; 8*abc 01y 12x")
        (directory / f"{site}.tlf").write_text(format_gspan(*graphs))
    for _, _, name in SOURCES.values():
        parts = [(directory / name.format(site)).read_text() for site in SITES]
        (directory / name.format("pooled")).write_text("".join(parts))
    source = ROOT / "examples/plugin/hypercliques.c"
    command = ["cc", "-shared", "-fPIC", f"-I{ROOT}/common/include", "-o", "plugin.so", source]
    subprocess.run(command, cwd=directory, check=True)
    return directory


@functools.cache
def compute_expected(data, name, query):
    command, part = QUERIES[query]
    if query == "aggregate":
        return [len((data / name.format("pooled")).read_text().splitlines())]
    arguments = command.replace("hypercliques", str(data / "plugin.so")).split()
    sites = SITES if query == "contrast" else ["pooled"]
    return extract_comparable(
        run_json_query(*arguments, *(f"{site}={data / name.format(site)}" for site in sites)), query
    )


def extract_comparable(result, query):
    rows = result[QUERIES[query][1]]
    assert rows
    if query == "aggregate":
        return [row["count"] for row in rows]
    if query == "describe":
        return [(row["item"], row["count"]) for row in rows]
    return rows


def populate_deployment(instance, kind, options, data):
    """Creates the datasets, and returns the sources that this deployment `kind` supports."""

    def list_operands(suffix):
        return [f"{site}={data / site}.{suffix}" for site in SITES]

    instance.fedmine("up", instance.root, "--dataset=files", *list_operands("dat"), *options)
    for node in ["proxy", *SITES]:
        program = BIN / ("fedmine-proxy" if node == "proxy" else "fedmine-agent")
        command = [
            program,
            "plugin",
            "install",
            data / "plugin.so",
            "--config",
            instance.config_path(node),
        ]
        subprocess.run(command, check=True, capture_output=True)
    if kind == "private":
        return ["files"]
    instance.fedmine("up", instance.root, "--dataset=molecules", *list_operands("tlf"), *options)
    if kind == "workers":
        return ["files", "graph files"]
    for site in SITES:
        instance.fedmine("upload", "--dataset=uploads", "--site", site, data / f"{site}.dat")
        instance.fedmine("upload", "--dataset=sent", "--site", site, data / f"{site}.tlf")
        instance.fedmine("append", "--dataset=stream", "--site", site, data / f"{site}.dat")
    if kind == "floor":
        set_policy(instance, "south", floor=5)
    return list(SOURCES)


def check_cell(instance, arguments, query, reason, get_expected):
    def query_json(*command):
        return json.loads(instance.fedmine(*command, "--format=json").stdout)

    def submit(*command):
        return instance.fedmine(*command, "--submit").stdout.strip()

    is_job = query not in ("describe", "aggregate")
    if reason is not None:
        assert reason in instance.fedmine(*arguments, check=False).stderr
        if is_job and "no option" not in reason:
            assert (
                reason in instance.fedmine("job", "fetch", submit(*arguments), check=False).stderr
            )
        return
    if not is_job:
        assert extract_comparable(query_json(*arguments), query) == get_expected()
        for option in ("--save=kept", "--submit"):
            assert option.split("=")[0] in instance.fedmine(*arguments, option, check=False).stderr
        return
    # The first run may be derived from the cache entries of earlier queries.
    variants = [query_json(*arguments), query_json(*arguments, "--save", query)]
    assert variants[1]["cached"]
    variants.append(query_json("knowledge", "show", query))
    variants.append(query_json("job", "fetch", submit(*arguments, "--refresh")))
    assert not variants[3]["cached"]
    for variant in variants:
        assert extract_comparable(variant, query) == get_expected()


@pytest.mark.parametrize("kind", DEPLOYMENTS)
def test_each_combination_matches_pooled_mining_or_is_rejected(kind, data, tmp_path):
    failures = []
    with contextlib.ExitStack() as stack:
        url = stack.enter_context(Broker(tmp_path)).url if kind == "workers" else None
        instance = stack.enter_context(contextlib.closing(Deployment(tmp_path)))
        for source in populate_deployment(
            instance, kind, DEPLOYMENTS[kind].format(url).split(), data
        ):
            dataset, options, name = SOURCES[source]
            for query, (command, _) in QUERIES.items():
                # The holdout hash includes a stream's arrival times, which the files lack.
                if query == "evaluate" and source in ("stream", "window"):
                    continue
                arguments = [*command.split(), "--dataset", dataset, *options]
                get_expected = functools.partial(compute_expected, data, name, query)
                try:
                    check_cell(
                        instance,
                        arguments,
                        query,
                        get_rejection_reason(kind, source, query),
                        get_expected,
                    )
                except AssertionError as fault:
                    failures.append(f"{query} of {source}: {fault}")
    assert not failures, "\n".join(failures)
