"""Steps of the system clock, simulated by libfaketime for every process of a deployment."""

import contextlib
import os
from pathlib import Path

import pytest

from daemons import wait_until
from manual_deployment import ManualDeployment

# libfaketime cannot be preloaded together with AddressSanitizer's runtime.
pytestmark = pytest.mark.heavy


def set_clock(directory, offset):
    (directory / "offset.new").write_text(offset + "\n")
    os.replace(directory / "offset.new", directory / "offset")


@pytest.fixture(autouse=True)
def preload_faketime(tmp_path, monkeypatch):
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    set_clock(tmp_path, "+0")
    monkeypatch.setenv("LD_PRELOAD", str(library))
    monkeypatch.setenv("FAKETIME_TIMESTAMP_FILE", str(tmp_path / "offset"))
    for name in ("FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("FAKETIME_FORCE_MONOTONIC_FIX", "0")


@pytest.fixture(name="cluster")
def create_hub(tmp_path):
    with contextlib.closing(ManualDeployment(tmp_path)) as cluster:
        yield cluster


@pytest.mark.parametrize("offset_at_creation", ["+0", "+400d"])
def test_a_deployment_works_after_one_start_with_a_fast_clock(deployment, offset_at_creation):
    set_clock(deployment.directory, offset_at_creation)
    deployment.up({"north": ["tea"]})
    for offset in ("+400d", "+0"):
        deployment.fedmine("down", deployment.root)
        set_clock(deployment.directory, offset)
        deployment.fedmine("up", deployment.root)
    assert "tea" in deployment.fedmine("itemsets", "--min-count=1", "--refresh").stdout


def test_running_daemons_renew_certificates_that_are_not_yet_valid(cluster):
    cluster.init().join("north")
    cluster.stop("north")
    set_clock(cluster.directory, "+200d")
    wait_until(
        lambda: cluster.log("proxy").count("renewed certificate /")
        + cluster.log("proxy").count("renewed certificate proxy")
    )
    cluster.start("north")
    wait_until(lambda: cluster.log("north").count("renewed") == 1)
    set_clock(cluster.directory, "+0")
    wait_until(lambda: cluster.log("north").count("renewed") == 2)
    # New connections show that each daemon accepts the other's certificate.
    cluster.stop("north")
    cluster.start("north").wait_for_site("north")
    assert cluster.count_bread_baskets() == 6


@pytest.mark.parametrize("is_stopped_during_step", [False, True])
def test_a_backward_step_extends_no_expiry(cluster, is_stopped_during_step):
    set_clock(cluster.directory, "+10d")
    cluster.init().join("north")
    assert cluster.count_bread_baskets() == 6
    token = cluster.invite("south", "shop", "--valid-for=3600")
    job = cluster.fedmine("itemsets", "--dataset=shop", "--min-count=6", "--submit").stdout.strip()
    cluster.fedmine("job", "wait", job)
    (cluster.directory / "tick.lua").write_text("print('tick')")
    cluster.fedmine("process", "deploy", "tick.lua", "--schedule=every 1d")

    if is_stopped_during_step:
        cluster.stop("proxy")
    set_clock(cluster.directory, "+0")
    if is_stopped_during_step:
        cluster.start("proxy")
    wait_until(lambda: "clock moved backward" in cluster.log("proxy"))
    wait_until(lambda: "renewed" in cluster.log("north"))
    cluster.wait_for_site("north")
    (cluster.directory / "north.dat").write_text("bread\n" * 9)

    # A forward step simulates eight days, which exceeds every expiry period.
    set_clock(cluster.directory, "+8d")
    assert cluster.count_bread_baskets("--max-age=1h") == 9
    assert "expired" in cluster.enroll("south", token, check=False).stderr
    wait_until(lambda: job not in cluster.fedmine("jobs").stdout)
    wait_until(lambda: cluster.json("process", "history", "tick")["runs"])
