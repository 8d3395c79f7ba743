"""The steps of docs/guide/private-roster.md, and the disclosure options of `enrol`."""

import contextlib
import os
import re
import shutil
import signal
import subprocess

import pytest
from command_line import ROOT
from daemons import BIN, wait_until
from manual_deployment import ManualDeployment

SITES = ["north", "south", "west"]
GUIDE = (ROOT / "docs/guide/private-roster.md").read_text()
CATALOG_STEP, ENROLLMENT_STEP, ROSTER_STEP = re.search(r"(?s)```sh\n(.*?)```", GUIDE)[1].split(
    "\n\n"
)


@pytest.fixture
def cluster(tmp_path):
    with contextlib.closing(ManualDeployment(tmp_path)) as instance:
        yield instance.init()


def run_guide_step(cluster, script, site="north"):
    """Runs `script` for `site`, except for the command that starts the agent."""
    script = re.sub(r"(?m)^fedmine-agent --config.*", "", script).replace("north", site)
    completed = subprocess.run(
        ["bash", "-e", "-c", script],
        cwd=cluster.directory,
        env={**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert completed.returncode == 0, completed.stderr
    return completed.stdout


def list_sites(cluster, *keys):
    return [tuple(row[key] for key in keys) for row in cluster.json("sites")["sites"]]


def test_the_guide_sets_up_a_roster_without_an_unprotected_state(cluster):
    products = 'sku,name\nbread,"Bread, white"\nbutter,Butter\nmilk,Milk\ntea,Tea\n'
    (cluster.directory / "products.csv").write_text(products)
    run_guide_step(cluster, CATALOG_STEP)
    assert (cluster.directory / "catalogue.csv").read_text().split() == [
        f'"{item}"' for item in ("bread", "butter", "milk", "tea")
    ]
    for site in SITES:
        (cluster.directory / f"{site}.dat").write_text("bread butter\nbread\n" * 2000 + "rabies\n")
        (cluster.directory / f"{site}.token").write_text(cluster.invite(site, "shop"))
        run_guide_step(cluster, ENROLLMENT_STEP, site)
        cluster.start(site)
    wait_until(lambda: str(list_sites(cluster, "problem")).count("no catalogue") == 3)
    assert "no catalogue" in cluster.get_query_error()

    fingerprints = set()
    for site in SITES:
        output = run_guide_step(cluster, ROSTER_STEP, site)
        assert re.search(r"Roster: +north, south, west", output)
        fingerprints |= set(re.findall(r"(?i)fingerprint:? +([0-9a-f]{8,})", output))
        cluster.running[site].send_signal(signal.SIGHUP)
        cluster.wait_for_site(site)
    assert len(fingerprints) == 1
    terms = ("disclosure", "epsilon", "delta", "unit", "releases_left", "baskets", "items")
    assert list_sites(cluster, *terms) == [("dp", 1, 1e-6, "basket", 1, None, None)] * 3
    result = cluster.json("itemsets", "--dataset=shop", "--top=3")
    assert result["privacy"]["epsilon"] == 1 and result["itemsets"][0]["items"] == ["bread"]
    assert result["itemsets"][0]["count"] == pytest.approx(12000, rel=0.1)
    assert list_sites(cluster, "releases_left") == [(0,)] * 3
    refusal = cluster.fedmine("release", "create", "--dataset=shop", check=False)
    assert "budget" in refusal.stderr
    assert cluster.json("itemsets", "--dataset=shop", "--top=3")["itemsets"] == result["itemsets"]
    for command in ("upload", "append"):
        arguments = [command, "--dataset=other", "--site=north", "north.dat"]
        assert "differential privacy" in cluster.fedmine(*arguments, check=False).stderr
    assert (
        "differential privacy" in cluster.fedmine("describe", "--dataset=shop", check=False).stderr
    )


def test_rejected_disclosure_options_leave_the_token_unused(cluster):
    token = cluster.invite("north", "shop")
    noisy_options = ["--disclosure=dp", "--epsilon=1"]
    for options, reason in [
        ([], "--disclosure exact [--floor N]"),
        (["--epsilon=1"], "--disclosure dp --epsilon E"),
        (["--disclosure=noisy"], "exact"),
        (["--disclosure=dp"], "requires epsilon"),
        (["--disclosure=exact", "--epsilon=1"], "require --disclosure dp"),
        ([*noisy_options, "--delta=0.5"], "delta must be a number"),
        ([*noisy_options, "--floor=5"], "--floor conflicts"),
        ([*noisy_options, "--accept-uploads=shop"], "require --disclosure exact"),
    ]:
        completed = cluster.run("fedmine-agent", "enrol", "north", token, *options, check=False)
        assert reason in completed.stderr and not (cluster.directory / "north").exists()
    cluster.enroll("north", token)
    cluster.start("north").wait_for_site("north")
    assert list_sites(cluster, "disclosure", "floor", "epsilon") == [("exact", 5, None)]


def test_enrolling_again_does_not_replace_a_lost_ledger(cluster):
    options = ["--disclosure=dp", "--epsilon=1"]
    cluster.enroll("north", cluster.invite("north", "shop"), *options)
    shutil.rmtree(cluster.directory / "north/state")
    (cluster.directory / "north/ledger.checkpoint").unlink()
    cluster.fedmine("site", "revoke", "north")
    cluster.enroll("north", cluster.invite("north", "shop"), *options)
    completed = cluster.run("fedmine-agent", "--config=north/agent.conf", "--check", check=False)
    assert "--spent-epsilon" in completed.stderr


def test_catalog_drafts_and_roster_validation(cluster):
    def run_agent(*arguments, check=True):
        return cluster.run("fedmine-agent", *arguments, check=check)

    cluster.enroll("north", cluster.invite("north", "shop"), "--disclosure=dp", "--epsilon=1")
    options = ["--config=north/agent.conf", "--dataset=shop"]
    assert "public list" in run_agent("catalogue", *options, check=False).stderr
    assert "--min-count" in run_agent("catalogue", "--from-data", *options, check=False).stderr
    draft = run_agent("catalogue", "--from-data", *options, "--min-count=6")
    assert draft.stdout == '"bread"\n"butter"\n' and "not differentially private" in draft.stderr
    (cluster.directory / "catalogue.csv").write_text(draft.stdout)
    (cluster.directory / "north.member").write_text(
        run_agent("make-key", "north", "north/mask.key").stdout
    )
    config_text = cluster.config_path("north").read_text()
    roster_command = ["roster", *options, "--catalogue=catalogue.csv"]
    assert "at least 3" in run_agent(*roster_command, "north.member", check=False).stderr
    assert "make-key" in run_agent(*roster_command, "catalogue.csv", check=False).stderr
    assert cluster.config_path("north").read_text() == config_text
    run_agent(*roster_command)
    cluster.start("north").wait_for_site("north")
    assert list_sites(cluster, "disclosure", "baskets", "items") == [("dp", None, None)]
    assert "adds all of the noise" in run_agent("preview", *options).stdout
