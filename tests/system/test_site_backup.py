"""`fedmine-agent backup` and `restore`."""

import itertools
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from accounts import set_policy
from site_data import append_baskets, count_items, get_startup_error, replace_bytes, run_daemon
from site_data import run_sql, upload_baskets


@pytest.fixture
def site(deployment):
    deployment.up({"north": ["bread"]})
    upload_baskets(deployment, "march", "tea\n" * 3)
    append_baskets(deployment, "clicks", "homepage\n" * 5)
    return deployment


def run_agent(deployment, *arguments, succeeds=True):
    result = run_daemon(deployment, "north", *arguments)
    assert (result.returncode == 0) == succeeds, result.stderr
    return result.stderr


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_a_backup_restores_uploads_streams_and_any_other_database(site):
    state, backup = site.root / "north/state", site.directory / "backup"
    set_policy(site, "north", floor=5)
    site.fedmine("describe", "--dataset=clicks")  # creates publications.db
    set_policy(site, "north", floor=1)
    for name in "other.db", "publications.db":
        run_sql(state / name, "CREATE TABLE number AS SELECT 1 AS value")
    run_agent(site, "backup", backup)
    assert "exists" in run_agent(site, "backup", backup, succeeds=False)
    subprocess.run(["sha256sum", "--check", "--strict", "SHA256SUMS"], cwd=backup, check=True)
    assert all(path.stat().st_mode & 0o077 == 0 for path in [backup, *backup.rglob("*")])

    site.fedmine("uploads", "remove", "--dataset=shop", "--site=north", "march")
    upload_baskets(site, "april", "gin\n")
    append_baskets(site, "clicks", "cart\n")
    assert count_items(site, "clicks") == {"homepage": 5, "cart": 1}
    for name in "other.db", "publications.db":
        run_sql(state / name, "UPDATE number SET value = 2")
    assert "is locked" in run_agent(site, "restore", "--replace", backup, succeeds=False)
    site.fedmine("down", site.root)
    assert "add --replace" in run_agent(site, "restore", backup, succeeds=False)
    run_agent(site, "restore", "--replace", backup)
    assert run_sql(state / "other.db", "SELECT value FROM number") == [(1,)]
    assert run_sql(state / "publications.db", "SELECT value FROM number") == [(2,)]
    assert "april" in run_daemon(site, "north", "audit").stdout

    shutil.rmtree(state)
    run_agent(site, "restore", backup)
    assert run_sql(state / "publications.db", "SELECT value FROM number") == [(1,)]
    site.fedmine("up", site.root)
    assert count_items(site, "shop") == {"bread": 1, "tea": 3}
    append_baskets(site, "clicks", "pay\n")
    assert count_items(site, "clicks") == {"homepage": 5, "pay": 1}


def test_backups_are_consistent_while_the_site_changes(site):
    stopped = threading.Event()

    def change_site():
        for number in itertools.takewhile(lambda _: not stopped.is_set(), itertools.count()):
            upload_baskets(site, "rolling", f"item{number}\n" * 20000, "--replace")
            append_baskets(site, "clicks", "cart\n" * 1000)

    backups = [site.directory / f"backup{number}" for number in range(12)]
    with ThreadPoolExecutor() as pool:
        changes = pool.submit(change_site)
        try:
            for backup in backups:
                run_agent(site, "backup", backup)
        finally:
            stopped.set()
        changes.result()
    for backup in backups:
        indexed = {name for (name,) in run_sql(backup / "uploads.db", "SELECT file FROM uploads")}
        assert {path.name for path in (backup / "uploads").iterdir()} == indexed
    site.fedmine("down", site.root)
    run_agent(site, "restore", "--replace", backups[-1])
    site.fedmine("up", site.root)
    assert sorted(count_items(site, "shop").values()) in ([1, 3], [1, 3, 20000])
    counts = count_items(site, "clicks")
    assert sum(counts.values()) % 1000 == 5
    summary = site.fedmine("summary", "items", "--dataset=clicks", "--top=1", "--format=csv")
    assert f"{max(counts.values())},{max(counts.values())}" in summary.stdout


def test_a_damaged_backup_changes_nothing(site):
    state, backup = site.root / "north/state", site.directory / "backup"
    site.fedmine("down", site.root)
    run_agent(site, "backup", backup)
    expected_files = read_files(state)
    for path, content in read_files(backup).items():
        for damaged in content[:-1], None:
            path.unlink() if damaged is None else path.write_bytes(damaged)
            assert str(path) in run_agent(site, "restore", "--replace", backup, succeeds=False)
        path.write_bytes(content)
    replace_bytes(backup / "SHA256SUMS", b"  streams.db", b"  ../streams.db")
    assert "expected a SHA-256" in run_agent(site, "restore", "--replace", backup, succeeds=False)
    assert read_files(state) == expected_files


def test_damaged_state_is_not_backed_up(site):
    state = site.root / "north/state"
    site.fedmine("down", site.root)
    (upload,) = (state / "uploads").iterdir()
    for path, damage, expected in [
        (upload, lambda: upload.write_text("tea\n"), f"{upload} is corrupt"),
        (upload, upload.unlink, f"cannot read {upload}"),
        (
            state / "uploads.db",
            (state / "uploads.db").unlink,
            "uploads.db: the database file is missing",
        ),
        (
            state / "streams.db",
            lambda: replace_bytes(state / "streams.db", b"homepage", b"homepagf"),
            "batch 1 of stream clicks",
        ),
    ]:
        content = path.read_bytes()
        damage()
        assert expected in run_agent(site, "backup", site.directory / "backup", succeeds=False)
        assert not list(site.directory.glob("backup*"))
        path.write_bytes(content)


def test_an_interrupted_restore_blocks_the_agent_until_it_is_repeated(site):
    state, backup = site.root / "north/state", site.directory / "backup"
    run_agent(site, "backup", backup)
    site.fedmine("down", site.root)
    (state / "restore").mkdir()
    (state / "streams.db").rename(state / "restore/streams.db")
    (state / "streams.db-created").unlink()
    assert "was interrupted" in get_startup_error(site, "north")
    run_agent(site, "restore", "--replace", backup)
    site.fedmine("up", site.root)
    assert count_items(site, "clicks") == {"homepage": 5}


def test_a_restored_stream_under_a_floor_results_from_its_new_baskets(deployment):
    backup = deployment.directory / "backup"
    deployment.up({"north": ["bread"] * 5}, "--floor=5")
    append_baskets(deployment, "clicks", "rum\n" * 10)
    assert count_items(deployment, "clicks", min_count=5) == {"rum": 10}
    run_agent(deployment, "backup", backup)
    for item in "tea", "gin":
        append_baskets(deployment, "clicks", f"{item}\n" * 10)
        assert count_items(deployment, "clicks", min_count=5) == {"rum": 10, item: 10}
        deployment.fedmine("down", deployment.root)
        run_agent(deployment, "restore", "--replace", backup)
        deployment.fedmine("up", deployment.root)
