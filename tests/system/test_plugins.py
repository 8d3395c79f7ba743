"""Plug-ins, built outside the tree from the installed header alone."""

import collections
import contextlib
import itertools
import json
import os
import random
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import pytest

import scripts
import stream_helpers
from accounts import get_denial_message, set_policy
from conftest import SHOP
from daemons import BIN, Deployment, get_fault_detail, wait_until

ROOT = Path(__file__).parents[2]
NODES = ["proxy", "north", "south"]
PLUGIN_QUERY = ["plugin", "--name", "hypercliques"]


@pytest.fixture(scope="module")
def plugin_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("plugins")
    shutil.copy(ROOT / "examples/plugin/hypercliques.c", directory)
    make = ["make", "-C", ROOT, "install-header", f"PREFIX={directory}"]
    subprocess.run(make, check=True, capture_output=True)
    example = ["-Iinclude", "-Wall", "-Werror", "hypercliques.c"]
    for name, arguments in {
        "1.0": ["cc", *example],
        "1.9": ["c++", '-DVERSION="1.9"', "-fvisibility=hidden", *example],
        "1.10": ["cc", '-DVERSION="1.10"', *example],
        "changed": ["cc", "-O1", *example],
        "faulty": ["cc", f"-I{ROOT}", "-D_GNU_SOURCE", ROOT / "tests/system/faulty_plugin.c"],
    }.items():
        subprocess.run(
            [*arguments, "-shared", "-fPIC", "-o", f"{name}.so"], cwd=directory, check=True
        )
    return directory


def run_plugin_command(deployment, node, *arguments):
    daemon = BIN / ("fedmine-proxy" if node == "proxy" else "fedmine-agent")
    command = [daemon, "plugin", *arguments, "--config", deployment.config_path(node)]
    return subprocess.run(command, capture_output=True, text=True)


def install_plugin(deployment, library, nodes=NODES):
    for node in nodes:
        completed = run_plugin_command(deployment, node, "install", library)
        assert completed.returncode == 0, completed.stderr


def run_json_query(deployment, *arguments):
    return json.loads(deployment.fedmine(*arguments, "--format", "json").stdout)


def list_rows(result):
    return [(tuple(row["items"]), row["count"], row["score"]) for row in result["itemsets"]]


def brute_force(baskets, cohesion, min_count):
    counts = collections.Counter(
        subset
        for basket in baskets
        for size in range(1, len(basket) + 1)
        for subset in itertools.combinations(sorted(basket), size)
    )
    scores = {s: Fraction(n, max(counts[(i,)] for i in s)) for s, n in counts.items() if s[1:]}
    retained = [s for s in scores if scores[s] >= cohesion and counts[s] >= min_count]
    retained.sort(key=lambda s: (-scores[s], -counts[s], len(s), s))
    return [(s, counts[s], float(scores[s])) for s in retained]


@pytest.mark.parametrize("seed", range(12))
def test_example_equals_brute_force(seed, plugin_directory, deployment):
    rng = random.Random(seed)
    kits = [rng.sample("abcdefghijč茶", rng.randint(1, 4)) for _ in range(7)]
    baskets = [{*rng.choice(kits), *rng.choice(kits[:3])} for _ in range(rng.randint(5, 80))]
    cuts = [0, *sorted(rng.sample(range(1, len(baskets)), seed % 4)), len(baskets)]
    for site, (start, end) in enumerate(zip(cuts, cuts[1:])):
        lines = [" ".join(sorted(basket)) + "\n" for basket in baskets[start:end]]
        (deployment.directory / f"{site}.dat").write_text("".join(lines))
    percent, min_count = rng.choice([5, 20, 40]), rng.randint(1, 3)
    files = [f"{site}.dat" for site in range(len(cuts) - 1)]
    arguments = ["--set", f"min-cohesion={percent}%", "--min-count", min_count]
    result = run_json_query(
        deployment, "plugin", "--name", plugin_directory / "1.0.so", *files, *arguments
    )
    assert list_rows(result) == brute_force(baskets, Fraction(percent, 100), min_count) != []


def test_a_private_dataset_rejects_plugins(plugin_directory, deployment):
    sites = dict.fromkeys(["north", "south", "west"], ["a b"])
    install_plugin(
        deployment.up(sites, "--private"), plugin_directory / "1.0.so", ["proxy", *sites]
    )
    assert (
        "a private dataset does not allow plugin"
        in deployment.fedmine(*PLUGIN_QUERY, check=False).stderr
    )


def test_results_are_cached_saved_and_paged_under_their_version(plugin_directory, isolated_shop):
    install_plugin(isolated_shop, plugin_directory / "1.0.so")
    arguments = [*PLUGIN_QUERY, "--set", "min-cohesion=0.5"]
    expected = [(("bread", "butter"), 5, 5 / 8)]
    first = run_json_query(isolated_shop, *arguments, "--save", "shop/cliques")
    assert list_rows(first) == expected and not first["cached"]
    assert run_json_query(isolated_shop, *arguments)["cached"]
    assert list_rows(run_json_query(isolated_shop, "knowledge", "show", "shop/cliques")) == expected
    isolated_shop.fedmine("knowledge", "export", "shop/cliques", "--output", "kept.xml")
    assert (
        '<option name="plugin-version">1.0<' in (isolated_shop.directory / "kept.xml").read_text()
    )
    isolated_shop.fedmine("knowledge", "import", "kept.xml", "copy")
    assert list_rows(run_json_query(isolated_shop, "knowledge", "show", "copy")) == expected

    install_plugin(isolated_shop, plugin_directory / "1.9.so")
    assert not run_json_query(isolated_shop, *arguments)["cached"]
    assert run_json_query(isolated_shop, *arguments, "--plugin-version", "1.0")["cached"]

    low_threshold_query = [*PLUGIN_QUERY, "--set", "min-cohesion=1%"]
    job = isolated_shop.fedmine(*low_threshold_query, "--submit").stdout.strip()
    isolated_shop.fedmine("job", "wait", job)
    page = run_json_query(isolated_shop, "job", "fetch", job, "--offset", 1, "--limit", 2)
    assert list_rows(page) == list_rows(run_json_query(isolated_shop, *low_threshold_query))[1:3]

    soap = isolated_shop.zeep()
    result = soap.RunPlugin(name="hypercliques", parameter=[{"name": "max-size", "value": "2"}])
    assert [(tuple(s.item), s.count, s.score) for s in result.itemset] == expected
    assert get_fault_detail(soap.RunPlugin, name="../x")["code"] == "NotFound"


def test_upgrade_under_load_fails_no_query(plugin_directory, isolated_shop):
    install_plugin(isolated_shop, plugin_directory / "1.9.so")
    outcomes, stop = [], threading.Event()

    def query_repeatedly():
        while not stop.is_set():
            try:
                outcomes.append(run_json_query(isolated_shop, *PLUGIN_QUERY, "--refresh"))
            except AssertionError as failure:
                outcomes.append({"notes": [str(failure)], "itemsets": []})

    def wait_and_get_notes():
        observed = len(outcomes)
        wait_until(lambda: len(outcomes) > observed + 2)
        return " ".join(run_json_query(isolated_shop, *PLUGIN_QUERY)["notes"])

    query_threads = [threading.Thread(target=query_repeatedly) for _ in range(2)]
    for thread in query_threads:
        thread.start()
    try:
        install_plugin(isolated_shop, plugin_directory / "1.10.so", ["proxy", "north"])
        pending_note = "used hypercliques 1.9: the proxy has 1.10, 1.9; south has 1.9"
        assert pending_note in wait_and_get_notes()
        listed = run_json_query(isolated_shop, "plugins")["plugins"]
        assert [(p["version"], p["lacking_at"]) for p in listed] == [
            ("1.10", "south"),
            ("1.9", None),
        ]
        install_plugin(isolated_shop, plugin_directory / "1.10.so", ["south"])
        assert "hypercliques 1.10" in wait_and_get_notes()
        for node in NODES:
            assert (
                run_plugin_command(isolated_shop, node, "remove", "hypercliques", "1.9").returncode
                == 0
            )
        wait_and_get_notes()
    finally:
        stop.set()
        for thread in query_threads:
            thread.join()
    assert all(
        list_rows(entry) == [(("bread", "butter"), 5, 5 / 8)] for entry in outcomes
    ), outcomes


def test_a_running_job_finishes_on_a_version_that_is_removed(plugin_directory, deployment):
    nodes = ["proxy", "north"]
    install_plugin(deployment.up({"north": ["a"]}), plugin_directory / "1.9.so", nodes)
    source = deployment.directory / "shop0.dat"
    source.unlink()
    os.mkfifo(source)  # Blocks the job before the site or merge phase starts.
    job = deployment.fedmine(*PLUGIN_QUERY, "--submit").stdout.strip()
    with open(source, "w") as baskets:
        install_plugin(deployment, plugin_directory / "1.10.so", nodes)
        for node in nodes:
            assert (
                run_plugin_command(deployment, node, "remove", "hypercliques", "1.9").returncode
                == 0
            )
        baskets.write("a b\na b\n")
    deployment.fedmine("job", "wait", job)
    result = run_json_query(deployment, "job", "fetch", job)
    assert list_rows(result) == [(("a", "b"), 2, 1)] and "hypercliques 1.9" in result["notes"][-1]


def test_queued_query_uses_the_upgraded_plugin(plugin_directory, deployment):
    nodes = ["proxy", "north"]
    deployment.up({"north": ["a b"]}).up({"north": ["a"]}, dataset="slow")
    deployment.configure("proxy", "jobs", {"max-jobs": 1})
    install_plugin(deployment, plugin_directory / "1.9.so", nodes)
    source = deployment.directory / "slow0.dat"
    source.unlink()
    os.mkfifo(source)

    def is_plugin_open():
        files = Path(f"/proc/{deployment.pid('proxy')}/fd").iterdir()
        with contextlib.suppress(FileNotFoundError):
            return any(os.readlink(file).endswith("@1.9.so") for file in files)

    with ThreadPoolExecutor() as pool:
        pool.submit(deployment.fedmine, "itemsets", "--dataset=slow")
        with open(source, "w") as baskets:
            waiting = pool.submit(run_json_query, deployment, *PLUGIN_QUERY, "--dataset=shop")
            wait_until(is_plugin_open)
            install_plugin(deployment, plugin_directory / "1.10.so", nodes)
            assert (
                run_plugin_command(deployment, "north", "remove", "hypercliques", "1.9").returncode
                == 0
            )
            baskets.write("a\n")
        assert "hypercliques 1.10" in waiting.result()["notes"][-1]


def test_plugins_combine_with_scripts_levels_windows_and_floors(plugin_directory, deployment):
    aisles = {"bread": "bakery", "butter": "dairy", "milk": "dairy", "čaj": "drinks"}
    lines = "".join(f"{item},{aisle}\n" for item, aisle in aisles.items())
    (deployment.directory / "groups.csv").write_text("item,aisle\n" + lines)
    install_plugin(deployment.up(SHOP, "--hierarchy", "groups.csv"), plugin_directory / "1.0.so")
    baskets = [set(line.split()) for site in SHOP.values() for line in site]
    tenth = Fraction(1, 10)
    arguments = *PLUGIN_QUERY, "--set", "min-cohesion=10%"
    grouped = [{f"aisle:{aisles[item]}" for item in basket} for basket in baskets]
    assert list_rows(run_json_query(deployment, *arguments, "--level=aisle")) == brute_force(
        grouped, tenth, 1
    )

    script = """local result = fedmine.plugin {name = "hypercliques", set = {"min-cohesion=0.1"}}
        for _, it in ipairs(result.itemsets) do
          print(table.concat(it.items, " "), it.count, it.score)
        end
        fedmine.save(result, "cliques")"""
    printed = [
        line.split("\t") for line in scripts.run_script(deployment, script).stdout.splitlines()
    ]
    expected = brute_force(baskets, tenth, 1)
    assert [(tuple(s.split()), int(n), pytest.approx(float(x))) for s, n, x in printed] == expected
    assert list_rows(run_json_query(deployment, "knowledge", "show", "cliques")) == expected

    for site, lines in SHOP.items():
        for line in lines:
            stream_helpers.append(deployment, "live", line + "\n", site=site)
    window = [set(line.split()) for site in SHOP.values() for line in site[-3:]]
    result = run_json_query(deployment, *arguments, "--dataset=live", "--last=3")
    assert list_rows(result) == brute_force(window, tenth, 1)

    set_policy(deployment, "south", floor=3)
    result = run_json_query(deployment, *arguments, "--dataset=shop")
    assert (
        list_rows(result) == brute_force(baskets, tenth, 3) and "floor of 3" in result["notes"][-1]
    )
    assert "floor of 3" in get_denial_message(
        deployment, *arguments, "--dataset=shop", "--min-count=2"
    )


def test_plugin_version_mismatch_names_the_sites(plugin_directory, isolated_shop):
    assert "the proxy has none" in isolated_shop.fedmine(*PLUGIN_QUERY, check=False).stderr
    install_plugin(isolated_shop, plugin_directory / "1.9.so", ["proxy"])
    install_plugin(isolated_shop, plugin_directory / "1.0.so", ["north"])
    message = isolated_shop.fedmine(*PLUGIN_QUERY, "--allow-missing", check=False).stderr
    assert "the proxy has 1.9; north has 1.0; south has none" in message


def test_installing_checks_the_library(plugin_directory, isolated_shop):
    install_plugin(isolated_shop, plugin_directory / "1.0.so", ["north", "north"])
    assert run_plugin_command(isolated_shop, "north", "list").stdout.startswith(
        "hypercliques 1.0: Itemsets"
    )
    assert run_plugin_command(isolated_shop, "north", "remove", "hypercliques").returncode == 0
    assert (
        "a new version"
        in run_plugin_command(
            isolated_shop, "north", "install", plugin_directory / "changed.so"
        ).stderr
    )
    assert (
        "ELF"
        in run_plugin_command(
            isolated_shop, "north", "install", plugin_directory / "hypercliques.c"
        ).stderr
    )
    assert (
        "plug-in not found"
        in run_plugin_command(isolated_shop, "north", "remove", "hypercliques").stderr
    )


@pytest.fixture(scope="module")
def faulty_deployment(plugin_directory, tmp_path_factory):
    instance = Deployment(tmp_path_factory.mktemp("faulty"))
    try:
        instance.up({"north": ["a b"], "south": ["a"]})
        for node in NODES:
            instance.edit(node, "jobs" if node == "proxy" else "agent", {"max-memory": "200M"})
            instance.edit(node, "plugins", {"plugin-timeout": 1})
        instance.configure("proxy", "plugins", {})
        install_plugin(instance, plugin_directory / "faulty.so")
        yield instance
    finally:
        instance.close()


@pytest.mark.parametrize("phase", ["site", "merge"])
@pytest.mark.parametrize(
    "fault, message",
    [
        ("loop", "limit of 1 s (plugin-timeout)"),
        ("hunger", "200.0"),
        ("crash", "the process crashed"),
        ("file", "a system call that is forbidden to plug-ins"),
        ("exit", "exited before completing the job"),
        ("fail", "injected failure"),
    ],
)
def test_a_fault_fails_only_its_job(faulty_deployment, phase, fault, message):
    arguments = ["plugin", "--name", "faulty", "--refresh", "--set", f"half={phase}", "--set"]
    output_text = faulty_deployment.fedmine(*arguments, f"fault={fault}", check=False).stderr
    assert "plug-in faulty 1" in output_text and message in output_text
    assert ("north" in output_text or "south" in output_text) == (phase == "site")
    assert list_rows(run_json_query(faulty_deployment, *arguments, "fault=none")) == [
        (("a",), 2, -1.5)
    ]


def test_bad_parameters_and_patterns_are_explained(faulty_deployment, plugin_directory):
    for name, settings, message in [
        ("faulty", [], "add --set fault=VALUE"),
        ("faulty", ["fault=nonsense"], "ascending item ids"),
        ("faulty", ["fault=a", "fault=b"], "fault is set twice"),
        ("faulty", ["fault"], "NAME=VALUE"),
        ("faulty", ["flaw=x"], "declared parameters: fault, half"),
        (plugin_directory / "1.0.so", ["max-size=2.5"], "not a valid integer from 2 to 1000"),
        (plugin_directory / "1.0.so", ["min-cohesion=2"], "not a valid number from 0.001 to 1"),
    ]:
        arguments = [argument for setting in settings for argument in ("--set", setting)]
        files = [] if name == "faulty" else ["shop0.dat"]
        output_text = faulty_deployment.fedmine(
            "plugin", "--name", name, *files, *arguments, check=False
        ).stderr
        assert message in output_text
