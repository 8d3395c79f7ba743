"""Durability of the proxy's state across backups, crashes and a full disk."""

import contextlib
import json
import re
import resource
import sqlite3
import subprocess
import threading

import requests

import stream_helpers
import watch_helpers
from daemons import BIN, build_operation, wait_until

SAVE = build_operation("MineRules", "<minCount>1</minCount><options><save>r</save></options>")


def list_versions(deployment):
    listed = deployment.fedmine("knowledge", "list", "--format", "json").stdout
    return [f"{row['path']}@{row['version']}" for row in json.loads(listed)["versions"]]


def save_rules(deployment, path, check=True):
    return deployment.fedmine("rules", "--min-count", 1, "--save", path, check=check)


def test_restore_recovers_the_state_and_can_be_undone(isolated_shop):
    save_rules(isolated_shop, "old")
    job = isolated_shop.fedmine("itemsets", "--min-count", 2, "--submit").stdout.strip()
    result = isolated_shop.fedmine("job", "fetch", job).stdout
    isolated_shop.fedmine("down", isolated_shop.root)
    isolated_shop.fedmine("up", isolated_shop.root)
    cached = isolated_shop.fedmine("cache").stdout
    isolated_shop.fedmine("backup", "monday")
    isolated_shop.fedmine("job", "delete", job)
    assert (isolated_shop.directory / "monday").stat().st_mode & 0o777 == 0o600
    isolated_shop.fedmine("knowledge", "delete", "old")
    save_rules(isolated_shop, "new")
    isolated_shop.fedmine("recommend", "--saved", "new", "--basket", "bread")
    pid = isolated_shop.pid("proxy")

    isolated_shop.fedmine("restore", "monday")
    assert (list_versions(isolated_shop), isolated_shop.pid("proxy")) == (["old@1"], pid)
    assert isolated_shop.fedmine("job", "fetch", job).stdout == result
    assert isolated_shop.fedmine("cache").stdout == cached
    isolated_shop.fedmine("recommend", "--saved", "new", "--basket", "bread", check=False)
    assert "old@2" in save_rules(isolated_shop, "old").stderr
    isolated_shop.fedmine("restore", isolated_shop.root / "proxy/state/replaced.backup")
    assert list_versions(isolated_shop) == ["new@1"]


def test_undoing_a_restore_recovers_watches_without_stored_patterns(isolated_shop):
    stream_helpers.append(isolated_shop, "live", "tea\n")
    isolated_shop.fedmine("backup", "monday")
    isolated_shop.fedmine("watch", "add", "itemsets", "all", "--dataset=live", "--min-count=1")
    wait_until(lambda: watch_helpers.get_watches(isolated_shop)["all"]["updates"])
    stream_helpers.append(isolated_shop, "live", "marzipan\n")
    wait_until(lambda: "marzipan" in str(watch_helpers.list_events(isolated_shop)))
    isolated_shop.fedmine("restore", "monday")
    assert watch_helpers.get_watches(isolated_shop) == {}
    replaced = isolated_shop.root / "proxy/state/replaced.backup"
    assert b"marzipan" not in replaced.read_bytes()
    isolated_shop.fedmine("restore", replaced)
    wait_until(lambda: watch_helpers.get_watches(isolated_shop)["all"]["patterns"] == 2)


def test_restore_preserves_sites_that_have_uploads(isolated_shop):
    def upload(dataset, site):
        isolated_shop.fedmine(
            "upload", "--dataset", dataset, "--site", site, "--id", "one", "one.dat"
        )

    def list_sites(dataset):
        result = isolated_shop.fedmine("itemsets", "--dataset", dataset, "--format", "json").stdout
        return [site["name"] for site in json.loads(result)["sites"]]

    (isolated_shop.directory / "one.dat").write_text("tea milk\n")
    upload("grows", "north")
    upload("shrinks", "north")
    upload("shrinks", "south")
    isolated_shop.fedmine("backup", "monday")
    upload("grows", "south")
    upload("new", "south")
    isolated_shop.fedmine("uploads", "remove", "one", "--dataset", "shrinks", "--site", "south")
    expected = {"grows": ["north", "south"], "new": ["south"], "shrinks": ["north"]}
    isolated_shop.fedmine("restore", "monday")
    assert {dataset: list_sites(dataset) for dataset in expected} == expected

    isolated_shop.fedmine("backup", "tuesday")
    isolated_shop.fedmine("down", isolated_shop.root)
    (isolated_shop.root / "proxy/state").rename(isolated_shop.directory / "damaged")
    isolated_shop.fedmine("up", isolated_shop.root)
    isolated_shop.fedmine("restore", "tuesday")
    assert {dataset: list_sites(dataset) for dataset in expected} == expected


def test_a_bad_backup_changes_nothing(isolated_shop):
    isolated_shop.fedmine("backup", "good")
    save_rules(isolated_shop, "r")
    valid_content = (isolated_shop.directory / "good").read_bytes()
    for content, message in [
        (b"", "not written by `fedmine backup`"),
        (valid_content[:-4096], "corrupt or truncated"),
        (
            valid_content[:5000] + bytes([valid_content[5000] ^ 1]) + valid_content[5001:],
            "corrupt or truncated",
        ),
        (valid_content.replace(b"backup\n\1", b"backup\n\2", 1), "the backup has format 2"),
    ]:
        (isolated_shop.directory / "bad").write_bytes(content)
        assert message in isolated_shop.fedmine("restore", "bad", check=False).stderr
    assert list_versions(isolated_shop) == ["r@1"]


def test_newer_schema_version_is_rejected(isolated_shop):
    def set_schema_version(number):
        database = sqlite3.connect(isolated_shop.root / "proxy/state/knowledge.db")
        database.execute(f"PRAGMA user_version = {number}")
        database.close()

    set_schema_version(7)
    isolated_shop.fedmine("backup", "newer")
    check = [BIN / "fedmine-proxy", "--check", "--config", isolated_shop.config_path("proxy")]
    assert (
        "knowledge.db has format 7" in subprocess.run(check, capture_output=True, text=True).stderr
    )
    set_schema_version(1)
    assert (
        "knowledge.db has format 7" in isolated_shop.fedmine("restore", "newer", check=False).stderr
    )


def test_only_named_users_back_up_and_restore(isolated_shop):
    isolated_shop.fedmine("backup", "file")
    isolated_shop.configure("proxy", "user admin", {"administer": "shop"})
    for command in ("backup", "restore"):
        assert (
            "this operation requires an administrator"
            in isolated_shop.fedmine(command, "file", check=False).stderr
        )


def test_restore_interrupted_by_a_crash_is_completed(isolated_shop):
    state = isolated_shop.root / "proxy/state"
    save_rules(isolated_shop, "old")
    isolated_shop.fedmine("down", isolated_shop.root)
    old = (state / "knowledge.db").read_bytes()
    isolated_shop.fedmine("up", isolated_shop.root)
    save_rules(isolated_shop, "new")
    isolated_shop.kill("proxy")
    (state / "restore").mkdir()
    (state / "restore/knowledge.db").write_bytes(old)
    isolated_shop.fedmine("up", isolated_shop.root)
    assert list_versions(isolated_shop) == ["old@1"]


def test_neither_a_check_nor_a_second_proxy_finishes_a_restore(isolated_shop):
    pending = isolated_shop.root / "proxy/state/restore"
    pending.mkdir()
    command = [BIN / "fedmine-proxy", "--config", isolated_shop.config_path("proxy")]
    subprocess.run([*command, "--check"], check=True)
    second = [*command, "--pid-file", isolated_shop.root / "proxy/pid"]
    assert b"another daemon" in subprocess.run(second, capture_output=True, timeout=60).stderr
    assert pending.exists()


def test_killing_a_proxy_that_saves_loses_nothing_acknowledged(isolated_shop):
    acknowledged = []

    def save_repeatedly():
        # SIGKILL can also truncate a response.
        with contextlib.suppress(requests.RequestException):
            while saved := re.search("saved as ([^<]+)<", isolated_shop.post(SAVE).text):
                acknowledged.append(saved[1])

    for _ in range(4):
        target_count = len(acknowledged) + 6
        savers = [threading.Thread(target=save_repeatedly) for _ in range(3)]
        for saver in savers:
            saver.start()
        wait_until(lambda: len(acknowledged) >= target_count)
        isolated_shop.kill("proxy")
        for saver in savers:
            saver.join()
        isolated_shop.fedmine("up", isolated_shop.root)
    actual = list_versions(isolated_shop)
    assert len(set(acknowledged)) == len(acknowledged) and set(acknowledged) <= set(actual)
    service = isolated_shop.zeep()
    complete_versions_xpath = (
        f"count(//version[count(answer/rule) = {service.MineRules(minCount=1).total}])"
    )
    assert service.QueryKnowledge(complete_versions_xpath)[0].value == str(len(actual))


def test_write_failure_is_reported_and_the_proxy_recovers(isolated_shop):
    save_rules(isolated_shop, "r")
    pid = isolated_shop.pid("proxy")
    original_limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    log_bytes = (isolated_shop.root / "proxy/state/knowledge.db-wal").stat().st_size
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (log_bytes + 10_000, original_limits[1]))
    assert "the result was not saved" in save_rules(isolated_shop, "r", check=False).stderr
    assert list_versions(isolated_shop) == ["r@1"]
    resource.prlimit(pid, resource.RLIMIT_FSIZE, original_limits)
    assert "r@2" in save_rules(isolated_shop, "r").stderr
    isolated_shop.kill("proxy")
    isolated_shop.fedmine("up", isolated_shop.root)
    assert list_versions(isolated_shop) == ["r@1", "r@2"]
