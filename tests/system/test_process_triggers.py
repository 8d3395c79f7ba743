"""Triggers of script runs, and the permissions of a run."""

import random
import subprocess
import time
from datetime import datetime

import pytest

from daemons import BIN, get_fault_detail, wait_until
from scripts import (
    EXAMPLES,
    wait_for_runs,
    deploy_script,
    get_run_history,
    get_run_output,
    query_rows,
    run_script,
    get_run_states,
)
from watch_helpers import LIVE, append, append_and_wait, generate_baskets, list_events


def list_alerts(deployment, name="nightly"):
    actual = list_events(deployment, f"process:{name}")
    return [event["message"] for event in actual if event["kind"] == "alert"]


def add_baskets(deployment, lines):
    with open(deployment.directory / "shop0.dat", "a") as file:
        file.write("".join(f"{line}\n" for line in lines))


def parse_timestamp(text):
    return datetime.fromisoformat(text).timestamp()


def test_the_nightly_example_alerts_only_when_rules_differ(isolated_shop):
    arguments = ["--schedule=every 1s", "--param=support=20%"]
    isolated_shop.fedmine("process", "deploy", EXAMPLES / "nightly.lua", *arguments)
    first, second, *_ = wait_for_runs(isolated_shop, "nightly", 2)
    assert get_run_output(isolated_shop, second["id"]).endswith("as nightly/rules@2\n")
    assert first["trigger"] == "schedule" and parse_timestamp(first["cause"]) < parse_timestamp(
        second["cause"]
    )
    assert list_alerts(isolated_shop) == []
    add_baskets(isolated_shop, ["tea scone"] * 5)
    wait_until(lambda: list_alerts(isolated_shop))
    wait_for_runs(isolated_shop, "nightly", len(get_run_history(isolated_shop, "nightly")) + 1)
    (alert,) = list_alerts(isolated_shop)
    assert "differ from the last run, such as was_below_threshold: scone => tea" in alert


def test_schedule_survives_a_restart_and_coalesces_missed_runs(isolated_shop):
    deploy_script(isolated_shop, "tick", "print(fedmine.trigger.due)", "--schedule=every 1s")
    deploy_script(isolated_shop, "tick", "print(fedmine.trigger.schedule, fedmine.trigger.due)")
    isolated_shop.kill("proxy")
    killed = time.time()
    wait_until(lambda: time.time() > int(killed) + 3)
    isolated_shop.fedmine("up", isolated_shop.root)

    def list_due_runs():
        return [
            row
            for row in get_run_history(isolated_shop, "tick")
            if parse_timestamp(row["cause"]) > killed
        ]

    wait_until(lambda: len(list_due_runs()) >= 2)
    missed = [row for row in list_due_runs() if parse_timestamp(row["cause"]) <= int(killed) + 3]
    assert len(missed) <= 1
    late = list_due_runs()[0]
    assert get_run_output(isolated_shop, late["id"]) == f"every 1s\t{late['cause']}\n"


def test_a_change_of_data_starts_one_run_even_across_a_restart(isolated_shop):
    isolated_shop.configure("proxy", "processes", {"change-check": 1})
    source = "print(fedmine.itemsets{dataset=fedmine.trigger.dataset, top=1}.baskets)"
    deploy_script(isolated_shop, "changed", source, "--on-change=shop")
    add_baskets(isolated_shop, ["jam"])
    assert (
        get_run_output(isolated_shop, wait_for_runs(isolated_shop, "changed", 1)[0]["id"]) == "11\n"
    )
    isolated_shop.fedmine("down", isolated_shop.root)
    add_baskets(isolated_shop, ["jam"])
    isolated_shop.fedmine("up", isolated_shop.root)
    runs = wait_for_runs(isolated_shop, "changed", 2)
    assert [(row["trigger"], row["cause"]) for row in runs] == [("change", "shop")] * 2
    assert get_run_output(isolated_shop, "changed") == "12\n"


def test_each_alert_and_drift_of_a_watch_starts_one_run(isolated_shop):
    isolated_shop.configure("proxy", "watches", {"interval-ms": 5})
    rng = random.Random(0)
    append(isolated_shop, "north", generate_baskets(rng, 2000))
    query = ["--last=2000", "--itemset=x,y", "--above=5%"]
    isolated_shop.fedmine("watch", "add", "count", "pair", *LIVE, *query)
    source = """
        local trigger = fedmine.trigger
        local pattern = trigger.patterns[1]
        print(trigger.event, trigger.watch, trigger.dataset, pattern.status, pattern.items[2])
        fedmine.alert("seen " .. trigger.event)
    """
    deploy_script(isolated_shop, "named", source, "--on-alert=pair")
    deploy_script(isolated_shop, "any", source, "--on-alert=*")
    for _ in range(3):
        append_and_wait(isolated_shop, "north", generate_baskets(rng, 300))
    append_and_wait(isolated_shop, "north", generate_baskets(rng, 600, "x y", 0.9))
    for name in ("named", "any"):
        runs = wait_for_runs(isolated_shop, name, 2)
        assert sorted(get_run_output(isolated_shop, row["id"]).split() for row in runs) == [
            ["alert", "pair", "live", "above", "y"],
            ["drift", "pair", "live", "rose", "y"],
        ]
    isolated_shop.fedmine("down", isolated_shop.root)
    isolated_shop.fedmine("up", isolated_shop.root)
    deploy_script(isolated_shop, "clock", "return", "--schedule=every 1s")
    wait_for_runs(isolated_shop, "clock", 1)
    assert sorted(list_alerts(isolated_shop, "any")) == ["seen alert", "seen drift"]
    assert (
        len(get_run_history(isolated_shop, "any"))
        == len(get_run_history(isolated_shop, "named"))
        == 2
    )


@pytest.mark.parametrize(
    "option, message",
    [
        ("--schedule=0 25 * * *", "hour"),
        ("--on-change=none", "none"),
        ("--on-alert=none", "none"),
        ("--param=x", "NAME=VALUE"),
    ],
)
def test_a_bad_trigger_deploys_nothing(shop, option, message):
    assert message in deploy_script(shop, "unborn", "return", option, check=False).stderr
    assert "unborn" not in [row["name"] for row in query_rows(shop, "process", "list")]


def test_a_backup_holds_scripts_triggers_and_history(isolated_shop):
    deploy_script(isolated_shop, "kept", "print('kept')", "--schedule=0 0 29 2 * Europe/Berlin")
    isolated_shop.fedmine("process", "run", "kept")
    before = query_rows(isolated_shop, "process", "list")
    isolated_shop.fedmine("backup", "b")
    isolated_shop.fedmine("process", "remove", "kept")
    deploy_script(isolated_shop, "later", "print('later')")
    isolated_shop.fedmine("restore", "b")
    assert query_rows(isolated_shop, "process", "list") == before
    assert (
        get_run_output(isolated_shop, "kept")
        == isolated_shop.fedmine("process", "run", "kept").stdout
        == "kept\n"
    )
    isolated_shop.fedmine("restore", isolated_shop.root / "proxy/state/replaced.backup")
    assert [row["name"] for row in query_rows(isolated_shop, "process", "list")] == ["later"]


def test_run_uses_the_current_permissions_of_its_owner(isolated_shop):
    password_hash = subprocess.run(
        [BIN / "fedmine-proxy", "hash-password"], input="secret\n", capture_output=True, text=True
    ).stdout.strip()
    isolated_shop.configure("proxy", "user bob", {"password-hash": password_hash, "read": "shop"})
    bob = isolated_shop.zeep(credentials=("bob", "secret"))
    run_script(isolated_shop, "fedmine.rules{top=1, save='private'}", name="admins")
    source = """
        local result = fedmine.rules{dataset='shop', top=1}
        for _, try in ipairs{
          function() fedmine.save(result, 'x') end,
          function() fedmine.rules{top=1, save='x'} end,
          function() fedmine.knowledge.delete('private') end,
          function() require('admins') end,
        } do print(select(2, pcall(try)):match('%d: (%a+)')) end
    """

    def run_and_wait():
        started = bob.RunProcess(name="bobs")
        wait_until(lambda: bob.GetProcessRun(id=started.id).run.ended)
        return bob.GetProcessRun(id=started.id)

    bob.DeployProcess(name="bobs", source=source)
    assert run_and_wait().output.split() == ["Forbidden"] * 3 + ["NotFound"]
    assert [process.name for process in bob.ListProcesses()] == ["bobs"]
    admins_run = get_run_history(isolated_shop, "admins")[0]["id"]
    assert get_fault_detail(bob.GetProcessRun, id=admins_run)["code"] == "NotFound"
    assert get_fault_detail(bob.StopProcess, id=admins_run)["code"] == "NotFound"
    isolated_shop.configure("proxy", "user bob", {"read": "other"})
    assert run_and_wait().run.problemCode == "Forbidden"
    change = {"onChange": ["shop"]}
    assert (
        get_fault_detail(bob.SetProcessTriggers, name="bobs", triggers=change)["code"]
        == "Forbidden"
    )
    assert get_run_states(isolated_shop, "admins") == ["done"]
