"""Continuous queries: results, events and rejected definitions."""

import json
import os
import random
import select
import signal
import subprocess

import pytest

from command_line import FEDMINE
from daemons import find_files_containing, get_fault_detail, wait_until
from watch_helpers import (
    LIVE,
    append,
    append_and_wait,
    run_json_command,
    generate_baskets,
    list_events,
    get_pattern_key,
    get_watch_counts,
    get_watches,
)


@pytest.fixture
def live_deployment(deployment):
    deployment.up({"north": ["a"] * 50, "south": ["a"]})
    deployment.configure("proxy", "watches", {"interval-ms": 5})
    rng = random.Random(0)
    for site in ("north", "south"):
        append(deployment, site, generate_baskets(rng, 2000))
    return deployment


def add_watch(deployment, line, check=True):
    return deployment.fedmine("watch", "add", *line.split(), *LIVE, check=check)


def mine_counts(deployment, line):
    query, _, *options = line.split()
    result = run_json_command(deployment, query, *options, *LIVE, "--refresh")
    patterns = result["rules" if query == "rules" else "itemsets"]
    return {get_pattern_key(pattern): pattern["count"] for pattern in patterns}


def get_statuses(event):
    return {" ".join(entry["items"]): entry["status"] for entry in event["patterns"]}


def test_results_equal_batch_mining_and_events_add_up_to_them(live_deployment):
    lines = {
        line.split()[1]: line
        for line in [
            "itemsets all --last 2000 --min-support 3%",
            "itemsets closed --last 2000 --min-count 150 --kind closed --without i1",
            "itemsets top --last 2000 --top 25",
            "rules rules --last 2000 --min-support 4% --min-confidence 50%",
            "rules any --last 2000 --min-support 3% --consequent-any i2 --consequent-any *3",
            "count named --last 2000 --itemset i0,i13 --itemset x,y",
            "itemsets grows --min-support 5% --max-size 2",
        ]
    }
    for line in lines.values():
        add_watch(live_deployment, line)
    rebuilt = set(get_watch_counts(live_deployment, "all"))
    rng = random.Random(1)
    for iteration in range(9):
        batch = generate_baskets(
            rng, rng.choice([1, 20, 60, 200]), "x y", 0.9 * (iteration in (3, 4))
        )
        append_and_wait(live_deployment, rng.choice(["north", "south"]), batch)
        for name, line in lines.items():
            assert get_watch_counts(live_deployment, name) == mine_counts(live_deployment, line), (
                name,
                iteration,
            )
    for event in list_events(live_deployment, "all"):
        for pattern in event["patterns"] * (event["kind"] == "change"):
            assert (get_pattern_key(pattern) in rebuilt) == (pattern["status"] == "faded")
            rebuilt ^= {get_pattern_key(pattern)}
    assert rebuilt == set(get_watch_counts(live_deployment, "all"))
    for name, watch in get_watches(live_deployment).items():
        assert watch["minings"] < watch["updates"] / 2, name


def test_results_are_exact_for_dense_baskets_and_append_bursts(live_deployment):
    live_deployment.configure("proxy", "watches", {"max-patterns": 2000})
    lines = [
        "itemsets closed --last 2000 --min-support 5% --kind closed",
        "itemsets pairs --last 1500 --min-support 5% --max-size 2",
    ]
    for line in lines:
        add_watch(live_deployment, line)
    rng = random.Random(4)
    long_basket = " ".join(f"z{item}" for item in range(50))
    for _ in range(15):
        append(live_deployment, "north", generate_baskets(rng, 40, long_basket, 0.5))
    for line in lines:
        expected = mine_counts(live_deployment, line)
        wait_until(lambda: get_watch_counts(live_deployment, line.split()[1]) == expected)
        assert any("z0" in key[0] for key in expected)


def test_watches_of_one_window_share_each_job(live_deployment):
    for line in ("itemsets a --min-support 5%", "rules b --min-support 8%", "count c --itemset i0"):
        add_watch(live_deployment, line + " --last 2000")
    before = live_deployment.log("north").count("opened")
    append_and_wait(live_deployment, "north", generate_baskets(random.Random(1), 20))
    assert live_deployment.log("north").count("opened") == before + 1


def test_windows_by_time_follow_late_and_new_events(isolated_shop):
    rng = random.Random(2)

    def send(site, seconds):
        rows = [
            f"{basket},2024-03-01T10:{second // 60:02}:{second % 60:02}Z,{item}\n"
            for basket, (second, line) in enumerate(
                zip(seconds, generate_baskets(rng, len(seconds)))
            )
            for item in line.split()
        ]
        (isolated_shop.directory / "timed.csv").write_text("basket,time,item\n" + "".join(rows))
        columns = "--basket-column basket --item-column item --time-column time".split()
        isolated_shop.fedmine("append", *LIVE, "--site", site, "timed.csv", *columns)

    for site in ("north", "south"):
        send(site, [rng.randrange(600) for _ in range(1500)])
    lines = ["itemsets w --within 8m --min-support 4%", "itemsets t --tumbling 5m --top 20"]
    for line in lines:
        add_watch(isolated_shop, line)
    for iteration in range(3):
        send("south", [590 + 8 * iteration + rng.randrange(-20, 8) for _ in range(40)])
        for line in lines:
            wait_until(
                lambda: get_watch_counts(isolated_shop, line.split()[1])
                == mine_counts(isolated_shop, line)
            )
    assert get_watches(isolated_shop)["w"]["minings"] == 1


def test_planted_drift_is_reported_and_a_stationary_stream_is_not(live_deployment):
    add_watch(live_deployment, "itemsets all --last 2000 --min-support 5%")
    add_watch(
        live_deployment, "count named --last 2000 --itemset x,y --itemset i0 --above 90% --below 1%"
    )
    assert [(entry["kind"], get_statuses(entry)) for entry in list_events(live_deployment)] == [
        ("alert", {"x y": "below"})
    ]
    rng = random.Random(3)
    for iteration in range(10):
        append_and_wait(
            live_deployment, ("north", "south")[iteration % 2], generate_baskets(rng, 300)
        )
    steady = list_events(live_deployment)
    assert not [entry for entry in steady if entry["kind"] == "drift"]

    append_and_wait(live_deployment, "south", generate_baskets(rng, 300, "x y i5", 0.9))
    actual = {
        (entry["source"], entry["kind"]): entry
        for entry in list_events(live_deployment, after=len(steady))
    }
    assert get_statuses(actual["all", "change"])["x y"] == "emerged"
    assert get_statuses(actual["all", "drift"])["x y"] == "rose"
    assert (actual["named", "drift"]["site"], get_statuses(actual["named", "drift"])) == (
        "south",
        {"x y": "rose"},
    )
    assert get_statuses(actual["named", "cleared"]) == {"x y": "within"}

    observed = len(list_events(live_deployment))
    append_and_wait(live_deployment, "south", ["i0"] * 2000)
    append_and_wait(live_deployment, "north", ["i0"] * 2000)
    later = list_events(live_deployment, after=observed)
    assert any(
        get_statuses(entry).get("x y") == "faded" for entry in later if entry["source"] == "all"
    )
    alerts = [get_statuses(entry) for entry in later if entry["kind"] == "alert"]
    assert alerts == [{"x y": "below"}, {"i0": "above"}]


def test_watches_and_followers_survive_crashes(live_deployment):
    line = "itemsets all --last 2000 --min-support 5%"
    add_watch(live_deployment, line)
    add_watch(live_deployment, "count named --last 2000 --itemset i0 --above 10%")
    arguments = [
        "watch",
        "follow",
        "--after=0",
        "--format=json",
        "--config",
        live_deployment.config_path("client"),
    ]
    with subprocess.Popen([FEDMINE, *arguments], stdout=subprocess.PIPE, bufsize=0) as follower:

        def next_event():
            assert select.select([follower.stdout], [], [], 30)[0]
            return json.loads(follower.stdout.readline())

        try:
            followed = [next_event()]
            live_deployment.kill("north")
            followed.append(next_event())
            assert (followed[-1]["kind"], followed[-1]["site"]) == ("problem", "north")
            live_deployment.kill("proxy")
            live_deployment.fedmine("up", live_deployment.root)
            append(live_deployment, "north", ["x y"] * 400)
            while get_statuses(followed[-1]).get("x y") != "emerged":
                followed.append(next_event())
        finally:
            follower.terminate()
    assert followed == list_events(live_deployment)[: len(followed)]
    assert get_watch_counts(live_deployment, "all") == mine_counts(live_deployment, line)
    assert [entry["kind"] for entry in list_events(live_deployment)].count("alert") == 1


def test_site_starting_just_after_the_proxy_causes_no_error(live_deployment):
    line = "itemsets all --last 2000 --min-support 5%"
    add_watch(live_deployment, line)
    # Stop the proxy first, or it would correctly report the stopped site.
    live_deployment.kill("proxy")
    with live_deployment.restart_all_except("south"):
        assert get_watches(live_deployment)["all"]["problem"] is None
    assert (
        get_watch_counts(live_deployment, "all") == mine_counts(live_deployment, line)
        and list_events(live_deployment) == []
    )


def test_baskets_appended_before_a_restart_count_for_drift_and_reports(deployment):
    deployment.up({"north": ["a"], "south": ["a"]})
    deployment.configure("proxy", "watches", {"interval-ms": 3_600_000})
    for site, size in (("north", 2000), ("south", 1000)):
        append(deployment, site, ["a"] * size)
    add_watch(deployment, "count named --last 2000 --itemset x --every 300")
    for total, size, expected in [
        (200, 200, [("drift", "south", 200)]),
        (299, 99, []),
        (300, 1, [("change", None, 300)]),
    ]:
        observed = len(list_events(deployment))
        append(deployment, "south", ["x"] * size)
        deployment.kill("proxy")
        deployment.fedmine("up", deployment.root)
        assert list(get_watch_counts(deployment, "named").values()) == [total]
        actual = list_events(deployment, after=observed)
        assert [(e["kind"], e["site"], e["patterns"][0]["count"]) for e in actual] == expected


def test_reports_by_baskets_are_saved_as_versions(live_deployment):
    add_watch(
        live_deployment, "itemsets all --last 2000 --min-support 5% --every 300 --save trends"
    )
    for _ in range(3):
        append_and_wait(live_deployment, "north", ["x y"] * 150)
    (report,) = [entry for entry in list_events(live_deployment) if entry["kind"] == "change"]
    assert report["message"].endswith("saved as trends@2")
    saved = run_json_command(live_deployment, "knowledge", "show", "trends@2")["itemsets"]
    assert {"items": ["x", "y"], "count": 300, "support": 0.075} in saved
    rows = run_json_command(live_deployment, "watch", "show", "all")["patterns"]
    assert {"status": "emerged", "count": 450, "earlier_count": None, "items": ["x", "y"]} in rows
    assert "stable" in {row["status"] for row in rows}


def test_soap_clients_poll_from_a_cursor(live_deployment):
    live_deployment.configure("proxy", "watches", {"max-log": "1K"})
    service = live_deployment.zeep()
    item = 'a<b>"é"&</b>'
    query = {"dataset": "live", "itemset": [{"item": [item]}], "options": {"last": 1}}
    cursor = first = service.AddWatch("odd", CountItemsets=query, above="0.5").cursor
    for iteration in range(8):
        append(live_deployment, "north", ["i0" if iteration % 2 else item])
        kinds = []
        while not {"alert", "cleared"} & set(kinds):
            polled = service.PollEvents(after=cursor, waitSeconds=30, limit=1)
            assert [entry.cursor for entry in polled.event] == [cursor + 1]
            assert polled.event[0].movement[0].pattern.item == [item]
            cursor = polled.cursor
            kinds.append(polled.event[0].kind)
        assert kinds == ["change", "cleared" if iteration % 2 else "alert"]
    assert "max-log" in get_fault_detail(service.PollEvents, after=first + 1)["message"]
    assert get_fault_detail(service.PollEvents, after=cursor + 1)["code"] == "NotFound"
    assert service.PollEvents().cursor == cursor
    assert service.GetWatch("odd").movement[0].status == "faded"
    service.RemoveWatch("odd")
    assert service.ListWatches() == []


def test_floor_and_permissions_are_enforced(live_deployment):
    live_deployment.edit("north", "policy", {"floor": 50})
    password_hash = live_deployment.config("proxy")[f"user {live_deployment.credentials[0]}"][
        "password-hash"
    ]
    live_deployment.configure("proxy", "user bob", {"password-hash": password_hash, "read": "live"})
    assert "floor" in add_watch(live_deployment, "itemsets low --min-count 49", check=False).stderr
    add_watch(live_deployment, "count named --itemset x --above 0.1%")
    append(live_deployment, "north", ["x"] * 49)
    assert (
        list(get_watch_counts(live_deployment, "named").values()) == [None]
        and list_events(live_deployment) == []
    )
    append_and_wait(live_deployment, "north", ["x"])
    assert list(get_watch_counts(live_deployment, "named").values()) == [50]
    counts = [
        p[n]
        for e in list_events(live_deployment)
        for p in e["patterns"]
        for n in ("count", "earlier_count")
    ]
    assert set(counts) == {50, None}

    add_watch(live_deployment, "itemsets low --min-count 50")
    live_deployment.edit("north", "policy", {"floor": 51})
    os.kill(live_deployment.pid("north"), signal.SIGHUP)
    wait_until(lambda: list(get_watch_counts(live_deployment, "named").values()) == [None])
    wait_until(lambda: get_watches(live_deployment)["low"]["problem"])
    assert "floor" in live_deployment.fedmine("watch", "show", "low", check=False).stderr
    append(live_deployment, "north", ["x"] * 50)

    bob = live_deployment.zeep(credentials=("bob", live_deployment.credentials[1]))
    assert bob.PollEvents(after=0).event == []
    assert get_fault_detail(bob.RemoveWatch, "named")["code"] == "NotFound"
    saving = {"dataset": "live", "top": 5, "options": {"save": "mine"}}
    assert get_fault_detail(bob.AddWatch, "kept", MineItemsets=saving)["code"] == "Forbidden"
    bob.AddWatch("his", CountItemsets={"dataset": "live", "itemset": [{"item": ["x"]}]}, above=0.01)
    assert len(bob.PollEvents(after=0).event) == 1
    live_deployment.edit("proxy", "user bob", {"read": "shop"})
    os.kill(live_deployment.pid("proxy"), signal.SIGHUP)
    wait_until(lambda: bob.ListWatches()[0].problem is not None)
    assert bob.PollEvents(after=0).event == []
    assert get_fault_detail(bob.GetWatch, "his")["code"] in ("Forbidden", "NotFound")


def test_removing_an_upload_erases_what_watches_found_in_it(isolated_shop):
    isolated_shop.fedmine("watch", "add", "itemsets", "w", "--dataset=shop", "--min-count=3")
    (isolated_shop.directory / "more.dat").write_text("confidential\n" * 5)
    target = "--dataset=shop", "--site=north"
    isolated_shop.fedmine("upload", *target, "--id=more", "more.dat")
    wait_until(
        lambda: any("confidential" in get_statuses(entry) for entry in list_events(isolated_shop))
    )
    isolated_shop.fedmine("uploads", "remove", "more", *target)
    assert "confidential" not in str(
        [get_watch_counts(isolated_shop, "w"), list_events(isolated_shop)]
    )
    assert not find_files_containing(isolated_shop.root / "proxy", "confidential", "watches.db*")


def test_watch_error_clears_when_its_upload_is_removed(isolated_shop):
    isolated_shop.configure("proxy", "watches", {"max-patterns": 100})
    isolated_shop.fedmine("watch", "add", "itemsets", "w", "--dataset=shop", "--min-count=3")
    before = get_watch_counts(isolated_shop, "w")
    (isolated_shop.directory / "wide.dat").write_text("p q r s t u v w x y z\n" * 5)
    target = "--dataset=shop", "--site=north"
    isolated_shop.fedmine("upload", *target, "--id=wide", "wide.dat")
    wait_until(lambda: any(entry["kind"] == "problem" for entry in list_events(isolated_shop)))
    isolated_shop.fedmine("uploads", "remove", "wide", *target)
    assert get_watch_counts(isolated_shop, "w") == before


def test_invalid_watch_is_rejected_and_not_stored(live_deployment):
    live_deployment.configure("proxy", "watches", {"max-watches": 2, "max-patterns": 100})
    add_watch(live_deployment, "itemsets one --top 5")
    add_watch(live_deployment, "itemsets one --top 5")
    for line, reason in {
        "itemsets one --top 6": "already follows",
        "itemsets a/b": "name",
        "itemsets": "NAME",
        "itemsets two --below 1%": "requires a count watch",
        "itemsets two --above 1": "not a fraction",
        "itemsets two --every 0": "--every",
        "count two --itemset a --above 1% --below 2%": "must not exceed --above",
        "itemsets two --allow-missing": "a missing site would be reported",
        "itemsets two --per-site": "reports totals",
        "itemsets two --level 1": "does not support hierarchy levels",
        "itemsets two --refresh": "always current",
        "graphs two": "unknown command 'watch add graphs'",
        "itemsets two --sites west": "unknown site",
        "itemsets two --min-support 0.5%": "max-patterns",
    }.items():
        assert reason in add_watch(live_deployment, line, check=False).stderr, line
    add_watch(live_deployment, "itemsets two --top 5")
    assert "max-watches" in add_watch(live_deployment, "itemsets three", check=False).stderr
    live_deployment.fedmine("watch", "remove", "one")
    assert list(get_watches(live_deployment)) == ["two"]
    assert (
        "not found; see `fedmine watch list`"
        in live_deployment.fedmine("watch", "show", "one", check=False).stderr
    )
