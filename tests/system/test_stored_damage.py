"""Damaged, missing or outdated state is reported with a remedy, and never changes a result."""

import json
import shutil

import pytest

from daemons import wait_until
from site_data import append_baskets, count_items, get_startup_error, replace_bytes, run_daemon
from site_data import run_sql, upload_baskets
from upgrade_fixture_writer import extract_state


@pytest.fixture
def site(deployment):
    return deployment.up({"north": ["bread"]})


def get_command_error(deployment, *arguments):
    return deployment.fedmine(*arguments, check=False).stderr


def test_uploads_survive_a_missing_or_stale_index(site):
    state = site.root / "north/state"
    index, older, current = (
        state / "uploads.db",
        site.directory / "older",
        site.directory / "current",
    )
    upload_baskets(site, "first", "tea\n")
    site.fedmine("down", site.root)
    shutil.copy(index, older)
    site.fedmine("up", site.root)
    upload_baskets(site, "second", "gin\n")
    site.fedmine("down", site.root)
    files = set((state / "uploads").iterdir())

    index.rename(current)
    assert f"{index} is missing; restore the file" in get_startup_error(site, "north")
    (state / "uploads.db-created").unlink()
    assert f"{index} does not list 2 of the uploads" in get_startup_error(site, "north")
    older.rename(index)
    assert f"{index} does not list 1 of the uploads" in get_startup_error(site, "north")
    assert set((state / "uploads").iterdir()) == files

    # A crash leaves pending files: one that the index lists, and one that it does not.
    current.rename(index)
    interrupted = next(iter(files))
    interrupted.rename(f"{interrupted}-pending")
    (state / "uploads/0123.upload-pending").write_text("rum\n")
    site.fedmine("up", site.root)
    assert set((state / "uploads").iterdir()) == files
    assert count_items(site, "shop") == {"bread": 1, "tea": 1, "gin": 1}


def test_a_state_directory_has_one_daemon(deployment):
    deployment.up({"north": ["bread"]}, "--call-home")
    append_baskets(deployment, "clicks", "tea\n")
    for node in "north", "proxy":
        expected = f"{deployment.root / node}/state is locked by process {deployment.pid(node)}"
        assert expected in get_startup_error(deployment, node)
        assert run_daemon(deployment, node, "--check").returncode == 0
    receiving = deployment.root / "north/state/uploads/0123.upload-pending"
    receiving.write_text("rum\n")
    assert "tea" in run_daemon(deployment, "north", "preview").stdout
    assert run_daemon(deployment, "north", "audit").returncode == 0
    assert receiving.exists()
    deployment.kill("north")
    deployment.fedmine("up", deployment.root)
    append_baskets(deployment, "clicks", "tea\n")
    assert count_items(deployment, "clicks") == {"tea": 2}


def test_inspection_leaves_older_formats_unmigrated(deployment):
    extract_state(deployment, "0.1.0")
    contents = {path: path.read_bytes() for path in deployment.root.rglob("*.db")}
    for node in "north", "proxy":
        result = run_daemon(deployment, node, "--check")
        assert result.returncode == 0, result.stderr
    assert "cart" in run_daemon(deployment, "north", "preview", "--dataset=clicks").stdout
    assert (
        run_daemon(deployment, "north", "backup", deployment.directory / "backup").returncode == 0
    )
    assert {path: path.read_bytes() for path in contents} == contents
    deployment.fedmine("up", deployment.root)
    assert run_sql(deployment.root / "north/state/streams.db", "PRAGMA user_version") > [(1,)]
    assert all(run_sql(path, "PRAGMA auto_vacuum") == [(2,)] for path in contents)


def test_a_damaged_upload_is_reported_and_repaired_by_uploading_it_again(site):
    upload_baskets(site, "march", "tea\n" * 10)
    (path,) = (site.root / "north/state/uploads").iterdir()
    for content in "tea\n" * 5, "tea\n" * 9 + "tee\n", None:
        site.fedmine("down", site.root)
        path.write_text(content) if content else path.unlink()
        assert "cannot serve shop" in get_command_error(site, "up", site.root)
        message = get_command_error(site, "itemsets", "--min-count=1")
        assert "upload march" in message and "is corrupt" in message and "again" in message
        upload_baskets(site, "march", "tea\n" * 10)
        assert count_items(site, "shop") == {"bread": 1, "tea": 10}


@pytest.mark.parametrize(
    "sql, expected",
    [
        (None, "batch 1 of stream clicks fails its checksum"),
        ("UPDATE batches SET latest_us = 0 WHERE id = 1", "batch 1 of stream clicks fails"),
        ("DELETE FROM batches WHERE id = 1", "a batch of stream clicks is missing"),
    ],
    ids=["content", "header", "row"],
)
def test_a_damaged_batch_is_reported_and_blocks_no_append(site, sql, expected):
    path = site.root / "north/state/streams.db"
    append_baskets(site, "clicks", "teapot\n" * 10)
    site.fedmine("down", site.root)
    run_sql(path, sql) if sql else replace_bytes(path, b"teapot", b"teapos")
    assert expected in get_command_error(site, "up", site.root)
    # The fifteenth append would merge the damaged batch with its successors.
    service = site.zeep()
    for _ in range(16):
        service.Append(dataset="clicks", site="north", event=[{"item": ["gin"]}])
    for arguments in ["itemsets", "--min-count=1"], ["summary", "items", "--top=1"]:
        message = get_command_error(site, *arguments, "--dataset=clicks")
        assert expected in message and "restore a backup" in message
    assert count_items(site, "clicks", "--last=16") == {"gin": 16}
    site.fedmine("streams", "remove", "--dataset=clicks", "--site=north")
    append_baskets(site, "clicks", "rum\n")
    assert count_items(site, "clicks") == {"rum": 1}


def test_a_stream_version_depends_on_content(site):
    state, copy = site.root / "north/state", site.directory / "copy"
    append_baskets(site, "clicks", "rum\n")
    site.fedmine("down", site.root)
    shutil.copytree(state, copy)
    for item in "tea", "gin":
        site.fedmine("down", site.root)
        shutil.rmtree(state)
        shutil.copytree(copy, state)
        site.fedmine("up", site.root)
        append_baskets(site, "clicks", f"{item}\n" * 100)
        assert count_items(site, "clicks") == {"rum": 1, item: 100}


def list_damaged_contents(content):
    """Returns corrupted variants of a database file. None represents a missing file."""
    last_page = len(content) - 4096
    return [b"", b"x" * 100 + content[100:], content[:last_page] + b"x" * 4096, None]


def write_or_remove(path, content):
    path.unlink() if content is None else path.write_bytes(content)


def test_a_damaged_database_is_reported_with_a_remedy_that_works(site):
    site.fedmine("down", site.root)
    paths = [path for path in site.root.rglob("*.db") if path.name != "cache.db"]
    assert len(paths) >= 9
    for path in paths:
        node = path.relative_to(site.root).parts[0]
        original = path.read_bytes()
        for content in list_damaged_contents(original):
            write_or_remove(path, content)
            message = get_startup_error(site, node)
            assert f"{path} is {'missing' if content is None else 'corrupt'}" in message
            assert f"move {path}" in message and "restore a backup" in message
            assert (path.read_bytes() if path.exists() else None) == content
        for companion in path.parent.glob(f"{path.name}*"):
            companion.unlink()
    site.fedmine("up", site.root)
    assert count_items(site, "shop") == {"bread": 1}


def test_a_damaged_cache_is_rebuilt(site):
    path = site.root / "proxy/state/cache.db"
    site.fedmine("down", site.root)
    for content in list_damaged_contents(path.read_bytes()):
        write_or_remove(path, content)
        assert run_daemon(site, "proxy", "--check").returncode == 0
        site.fedmine("up", site.root)
        result = json.loads(site.fedmine("itemsets", "--min-count=1", "--format=json").stdout)
        assert (result["baskets"], result["cached"]) == (1, False)
        site.fedmine("down", site.root)
        assert run_sql(path, "SELECT count(*) FROM result") == [(1,)]
    assert site.log("proxy").count(f"{path} is corrupt") == 4


def test_damaged_results_and_summaries_are_never_shown(deployment):
    deployment.up({"north": ["teapot"]})
    deployment.configure("north", "agent", {"version-key": "the same after a restart"})
    job = deployment.fedmine("itemsets", "--min-count=1", "--submit").stdout.strip()
    deployment.fedmine("job", "wait", job)
    assert count_items(deployment, "shop") == {"teapot": 1}
    append_baskets(deployment, "clicks", "homepage\n" * 100000)
    summaries = deployment.root / "north/state/summaries.db"
    wait_until(lambda: summaries.exists() and run_sql(summaries, "SELECT stream FROM summary"))
    deployment.fedmine("down", deployment.root)
    for name in "jobs.db", "cache.db":
        replace_bytes(deployment.root / "proxy/state" / name, b"teapot", b"teapos")
    run_sql(summaries.with_name("streams.db"), "UPDATE streams SET past = 0")
    assert "and streams.db only 0" in get_startup_error(deployment, "north")
    run_sql(summaries.with_name("streams.db"), "UPDATE streams SET past = 100000")
    replace_bytes(summaries, b"homepage", b"homepagf")
    assert "the summary of clicks is corrupt" in get_startup_error(deployment, "north")
    for path in summaries.parent.glob("summaries.db*"):
        path.unlink()
    deployment.fedmine("up", deployment.root)
    assert f"job {job} fails its checksum" in get_command_error(deployment, "job", "fetch", job)
    assert count_items(deployment, "shop") == {"teapot": 1}
