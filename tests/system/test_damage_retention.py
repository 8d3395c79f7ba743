"""Damage stops neither retention nor backups, and leaves no unreported gap in a summary."""

import shutil
from datetime import datetime, timedelta, timezone

import pytest

from daemons import find_files_containing, wait_until
from site_data import append_baskets, count_items, get_startup_error, replace_bytes, run_daemon
from site_data import run_sql, upload_baskets

START_TIME = datetime(2024, 3, 1, tzinfo=timezone.utc)
GAP_MESSAGE = "the summary of stream clicks lacks baskets"


@pytest.fixture
def site(deployment):
    return deployment.up({"north": ["bread"]})


def append_event(service, item, offset_s):
    event = {"item": [item], "time": START_TIME + timedelta(seconds=offset_s)}
    service.Append(dataset="clicks", site="north", event=[event])


def run_summary(site, check=False):
    return site.fedmine("summary", "items", "--top=9", "--dataset=clicks", check=check)


def is_erased(site, basket_count):
    sql = "SELECT id FROM batches WHERE first < ?"
    return not run_sql(site.root / "north/state/streams.db", sql, basket_count)


@pytest.mark.parametrize(
    "sql",
    [None, "UPDATE batches SET size = 1 << 40 WHERE id = 1", "DELETE FROM batches WHERE id = 1"],
    ids=["content", "header", "row"],
)
def test_expired_batches_are_erased_after_a_damaged_one(site, sql):
    state = site.root / "north/state"
    site.configure("north", "stream clicks", {"keep-seconds": 100})
    service = site.zeep()
    append_event(service, "expired-first", 0)
    site.fedmine("down", site.root)
    if sql:
        run_sql(state / "streams.db", sql)
    else:
        replace_bytes(state / "streams.db", b"expired-first", b"expired-firsu")
    site.fedmine("up", site.root, check=False)
    service = site.zeep()
    append_event(service, "expired-second", 10)
    assert find_files_containing(state, "expired-second", "*.db*")
    assert "streams.db is corrupt" in run_summary(site).stderr
    append_event(service, "tea", 200)
    wait_until(lambda: not find_files_containing(state, "expired-", "*.db*"))
    assert count_items(site, "clicks") == {"tea": 1}
    assert run_daemon(site, "north", "backup", site.directory / "backup").returncode == 0

    site.fedmine("down", site.root)
    site.fedmine("up", site.root)
    assert GAP_MESSAGE in run_summary(site).stderr
    site.fedmine("streams", "remove", "--dataset=clicks", "--site=north")
    append_baskets(site, "clicks", "rum\n")
    assert "rum" in run_summary(site, check=True).stdout


def test_an_outdated_summary_does_not_skip_erased_baskets(site):
    path, copy = site.root / "north/state/summaries.db", site.directory / "copy"
    site.configure("north", "stream clicks", {"keep-seconds": 100})
    service = site.zeep()
    append_event(service, "first", 0)
    append_event(service, "second", 200)
    wait_until(lambda: is_erased(site, 1))
    site.fedmine("down", site.root)
    shutil.copy(path, copy)
    site.fedmine("up", site.root)
    service = site.zeep()
    append_event(service, "third", 400)
    append_event(service, "fourth", 600)
    wait_until(lambda: is_erased(site, 3))
    site.fedmine("down", site.root)
    shutil.copy(copy, path)
    site.fedmine("up", site.root)
    assert GAP_MESSAGE in run_summary(site).stderr
    assert count_items(site, "clicks") == {"fourth": 1}


def test_damaged_upload_options_are_reported(site):
    path = site.root / "north/state/uploads.db"
    upload_baskets(site, "march", "tea\n")
    site.fedmine("down", site.root)
    replace_bytes(path, b"/uploads/shop/", b"/uploads/shoq/")
    message = get_startup_error(site, "north")
    assert f"{path} is corrupt" in message and "fails its checksum" in message
    assert run_daemon(site, "north", "backup", site.directory / "backup").returncode != 0
    replace_bytes(path, b"/uploads/shoq/", b"/uploads/shop/")
    site.fedmine("up", site.root)
    assert count_items(site, "shop") == {"bread": 1, "tea": 1}
