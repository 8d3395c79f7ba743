"""A failing script run ends with a clear error and does not affect other work."""

import contextlib
import os
import resource
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest

from command_line import FEDMINE
from conftest import SHOP
from daemons import Deployment, wait_until
from scripts import (
    deploy_script,
    get_run_history,
    get_run_output,
    query_rows,
    run_script,
    get_run_states,
    submit_run,
)

LOOP = "print('looping') while true do pcall(function() while true do end end) end"


@pytest.fixture(scope="module")
def limited_deployment(tmp_path_factory):
    instance = Deployment(tmp_path_factory.mktemp("strict"))
    limits = {"script-cpu": 1, "script-memory": "8M", "script-output": "4K", "keep-runs": 3}
    try:
        instance.up({**SHOP, "wide": [" ".join(f"i{n}" for n in range(17))]})
        instance.configure("proxy", "processes", {**limits, "script-requests": 50})
        yield instance
    finally:
        instance.close()


def list_child_pids(deployment):
    actual = []
    for thread in Path(f"/proc/{deployment.pid('proxy')}/task").iterdir():
        # A thread exits when its connection closes.
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            actual += map(int, (thread / "children").read_text().split())
    return actual


def start_looping(deployment, name="loop"):
    deploy_script(deployment, name, LOOP)
    started = submit_run(deployment, name)
    assert deployment.zeep().GetProcessRun(id=started, waitSeconds=30).output == "looping\n"
    return started


@pytest.mark.parametrize(
    "source, message",
    [
        (LOOP, "limit of 1 s (script-cpu)"),
        ("local t = {} for i = 1, 1e9 do t[i] = {i} end", "8.0 MiB (script-memory)"),
        ("local s = ('x'):rep(1 << 30)", "8.0 MiB (script-memory)"),
        ("fedmine.itemsets{min_count=1}", "the result exceeds the memory limit of 8.0 MiB"),
        ("while true do pcall(print, 'word') end", "4.0 KiB (script-output)"),
        ("while true do pcall(require, 'absent') end", "50 requests (script-requests)"),
        ("local function f() return tostring(setmetatable({}, {__tostring=f})) end f()", "stack"),
    ],
)
def test_script_over_a_limit_fails_in_isolation(limited_deployment, source, message):
    assert message in run_script(limited_deployment, source, check=False).stderr.replace(
        "\N{NO-BREAK SPACE}", " "
    )
    assert list_child_pids(limited_deployment) == []
    assert (
        run_script(limited_deployment, "print(#fedmine.itemsets{top=2}.itemsets)").stdout == "2\n"
    )
    assert get_run_states(limited_deployment, "script")[-2:] == ["failed", "done"]
    assert len(get_run_history(limited_deployment, "script")) <= 3


def test_script_continues_after_an_oversized_result(limited_deployment):
    source = """
        for _, top in ipairs{131000, 30000} do
          print(pcall(fedmine.itemsets, {top=top}))
        end
        print(collectgarbage("isrunning"), #fedmine.itemsets{top=3000}.itemsets)
    """
    rejected, unread, after = run_script(limited_deployment, source).stdout.splitlines()
    assert "MemoryLimit" in rejected and unread == "false\tnot enough memory"
    assert after == "true\t3000"


def test_script_cannot_access_files_or_commands(limited_deployment):
    source = r"""
        print(io, package, debug, dofile, loadfile, string.dump, os.execute, os.getenv, os.remove)
        print(select(2, load("\27Lua", "x", "b")), load("return 1 + 1")())
        print(os.date("%Y-%m-%d", 0), os.time{year=1970, month=1, day=2, hour=0}, os.clock() >= 0)
    """
    missing, loaded, times = run_script(limited_deployment, source).stdout.splitlines()
    assert missing.split() == ["nil"] * 9
    assert "binary chunk" in loaded and loaded.endswith("\t2")
    assert times == "1970-01-01\t86400\ttrue"


def test_run_is_a_sandboxed_process_whose_crash_is_isolated(shop):
    started = start_looping(shop)
    (child,) = list_child_pids(shop)
    assert "Seccomp:\t2" in Path(f"/proc/{child}/status").read_text()
    assert sorted(os.listdir(f"/proc/{child}/fd")) == ["0", "1", "2"]
    assert b"FEDMINE" not in Path(f"/proc/{child}/environ").read_bytes()
    assert shop.fedmine("itemsets", "--top=1", "--refresh").stdout
    os.kill(child, signal.SIGILL)
    failed = shop.fedmine("process", "output", started, check=False)
    assert failed.stdout == "looping\n" and "crashed or was killed" in failed.stderr
    assert run_script(shop, "print('well')").stdout == "well\n"


def test_ctrl_c_stops_the_run(shop):
    deploy_script(shop, "interrupted", LOOP)
    arguments = ["process", "run", "interrupted", "--config", shop.config_path("client")]
    with subprocess.Popen([FEDMINE, *arguments], stdout=subprocess.PIPE) as client:
        assert client.stdout.readline() == b"looping\n"
        client.send_signal(signal.SIGINT)
    assert get_run_states(shop, "interrupted") == ["cancelled"]


def test_runs_are_queued_and_survive_a_crash(isolated_shop):
    isolated_shop.configure("proxy", "queue", {"max-running": 1, "max-queued": 2})
    deploy_script(isolated_shop, "asks", "print(#fedmine.rules{min_count=3, refresh=true}.rules)")
    looping = start_looping(isolated_shop)
    (child,) = list_child_pids(isolated_shop)
    withdrawn, waiting = submit_run(isolated_shop, "asks"), submit_run(isolated_shop, "asks")
    assert "max-queued" in isolated_shop.fedmine("process", "run", "asks", check=False).stderr
    assert [(row["question"], row["state"]) for row in query_rows(isolated_shop, "jobs")] == [
        ("process loop", "running"),
        *[("process asks", "queued")] * 2,
    ]
    assert (
        "process output|stop" in isolated_shop.fedmine("job", "cancel", looping, check=False).stderr
    )
    assert query_rows(isolated_shop, "process", "stop", withdrawn)[0]["state"] == "cancelled"

    with contextlib.closing(
        sqlite3.connect(isolated_shop.root / "proxy/state/processes.db")
    ) as file:
        wait_until(lambda: file.execute("SELECT 1 FROM run WHERE output <> ''").fetchall())
    isolated_shop.kill("proxy")
    wait_until(lambda: not is_running(child))
    isolated_shop.fedmine("up", isolated_shop.root)
    assert get_run_output(isolated_shop, waiting) == "2\n"
    assert "not be retried" in get_run_history(isolated_shop, "loop")[0]["problem"]
    assert get_run_output(isolated_shop, looping, check=False) == "looping\n"

    start_looping(isolated_shop)
    isolated_shop.configure("proxy", "processes", {"run-timeout": 1})
    assert get_run_output(isolated_shop, "loop", check=False) == "looping\n"
    assert "(run-timeout)" in isolated_shop.fedmine("process", "run", "loop", check=False).stderr


def test_a_queued_run_waits_for_sites_that_restart_with_the_proxy(isolated_shop):
    isolated_shop.configure("proxy", "queue", {"max-running": 1})
    deploy_script(isolated_shop, "asks", "print(#fedmine.rules{min_count=3}.rules)")
    start_looping(isolated_shop)
    waiting = submit_run(isolated_shop, "asks")
    with isolated_shop.restart_all_except("south"):
        wait_until(lambda: get_run_states(isolated_shop, "asks") != ["queued"])
    assert get_run_output(isolated_shop, waiting) == "2\n"


def is_running(pid):
    try:
        return "State:\tR" in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def test_removing_a_process_stops_its_run(shop):
    start_looping(shop, "doomed")
    shop.fedmine("process", "remove", "doomed")
    assert list_child_pids(shop) == []


def test_full_disk_rejects_runs_and_loses_no_outcome(isolated_shop):
    started = start_looping(isolated_shop)
    pid = isolated_shop.pid("proxy")
    original_limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, original_limits[1]))
    rejected = isolated_shop.fedmine("process", "run", "loop", check=False)
    assert "cannot write processes.db" in rejected.stderr
    assert query_rows(isolated_shop, "process", "stop", "loop")[0]["state"] == "cancelled"
    resource.prlimit(pid, resource.RLIMIT_FSIZE, original_limits)
    wait_until(lambda: get_run_states(isolated_shop, "loop") == ["cancelled"])
    assert get_run_output(isolated_shop, started, check=False) == "looping\n"
