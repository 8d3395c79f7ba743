"""Deleting data and upgrading on a file system that is really full.

Each scenario runs in a child process with its own mount namespace, where it mounts a small tmpfs.
"""

import contextlib
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from daemons import Deployment, find_files_containing
from site_data import append_baskets, count_items, get_startup_error, run_sql, upload_baskets
from upgrade_fixture_writer import extract_state

MEBIBYTE = 1 << 20
PID_AND_LOG_BYTES = 64 << 10


def generate_baskets(prefix, basket_count, basket_size):
    """Returns lines of distinct, incompressible items."""
    generator = random.Random(prefix)
    return "".join(
        " ".join(prefix + generator.randbytes(500).hex() for _ in range(basket_size)) + "\n"
        for _ in range(basket_count)
    )


def fill_disk(directory):
    with open(directory / "filler", "ab", buffering=0) as filler, contextlib.suppress(OSError):
        while True:
            filler.write(bytes(MEBIBYTE))
    assert shutil.disk_usage(directory).free == 0


def get_stored_bytes(deployment):
    paths = [*deployment.root.rglob("*.db"), *deployment.root.rglob("*.upload")]
    return sum(path.stat().st_size for path in paths)


def run_scenario(deployment):
    disk, run = deployment.root.parent, deployment.fedmine
    deployment.up({"north": ["bread"]})
    # Each item to delete exceeds the 4 MiB of reserved space that a deletion may use, and is
    # followed in its file by an item that must be preserved.
    upload_baskets(deployment, "source", generate_baskets("mined", 10000, 1), dataset="wide")
    query = ["itemsets", "--dataset=wide", "--min-count=1"]
    jobs = [run(*query, "--submit").stdout.strip()]
    run("job", "wait", jobs[0])
    jobs.append(run(*query, "--submit").stdout.strip())
    run("job", "wait", jobs[1])
    run(*query, "--save=large")
    run("itemsets", "--dataset=shop", "--min-count=1", "--save=small")
    upload_baskets(deployment, "large", generate_baskets("uploaded", 1000, 10))
    append_baskets(deployment, "large", generate_baskets("streamed", 1000, 10))
    append_baskets(deployment, "small", "tea\n")

    def check_deletion(*arguments):
        # The daemons start on the full disk, with no log whose space they could reuse.
        run("down", deployment.root)
        fill_disk(disk)
        os.truncate(disk / "filler", (disk / "filler").stat().st_size - PID_AND_LOG_BYTES)
        run("up", deployment.root)
        fill_disk(disk)
        assert "space" in upload_baskets(deployment, "more", "gin\n" * MEBIBYTE, check=False).stderr
        stored_bytes = get_stored_bytes(deployment)
        run(*arguments)
        assert shutil.disk_usage(disk).free > 4 * MEBIBYTE, arguments
        assert get_stored_bytes(deployment) < stored_bytes - 4 * MEBIBYTE, arguments

    check_deletion("job", "delete", jobs[0])
    check_deletion("knowledge", "delete", "large")
    check_deletion("uploads", "remove", "--dataset=shop", "--site=north", "large")
    check_deletion("streams", "remove", "--dataset=large", "--site=north")
    assert not find_files_containing(disk, "streamed", "*.db*") and not find_files_containing(
        disk, "uploaded"
    )

    # The daemons' own writes fill the rest, with committed data in their logs.
    batch = generate_baskets("overflow", 100, 10)
    with pytest.raises(AssertionError, match="full|No space"):
        for _ in range(100):
            append_baskets(deployment, "overflow", batch)
    run("itemsets", "--dataset=wide", "--top=9999", "--refresh")  # The cache cannot store it.
    run("streams", "remove", "--dataset=overflow", "--site=north")
    assert shutil.disk_usage(disk).free > 4 * MEBIBYTE

    assert len(run("job", "fetch", jobs[1], "--format=fimi").stdout.splitlines()) == 10000
    assert "bread" in run("knowledge", "show", "small").stdout
    append_baskets(deployment, "small", "tea\n")
    assert count_items(deployment, "small") == {"tea": 2}


def run_upgrade_scenario(deployment):
    disk, path = deployment.root.parent, deployment.root / "north/state/streams.db"
    extract_state(deployment, "0.1.0")
    run_sql(path, "CREATE TABLE padding AS SELECT zeroblob(30 << 20)")
    fill_disk(disk)
    message = get_startup_error(deployment, "north")
    print(message)
    assert str(path.parent) in message and ("No space left" in message or "is full" in message)

    # With room to migrate but not to rewrite, the rewrite is left to a later start.
    filler_bytes = (disk / "filler").stat().st_size
    for free_bytes, expected_vacuum_mode in (40 * MEBIBYTE, 0), (filler_bytes, 2):
        os.truncate(disk / "filler", filler_bytes - free_bytes)
        deployment.fedmine("up", deployment.root)
        assert count_items(deployment, "clicks", "--refresh") == {"home": 3, "cart": 2, "pay": 1}
        assert count_items(deployment, "bills", "--refresh") == {"tea": 2, "jam": 1}
        deployment.fedmine("down", deployment.root)
        assert run_sql(path, "PRAGMA auto_vacuum") == [(expected_vacuum_mode,)]
    assert (
        deployment.log("north").count(
            f"cannot rewrite {path} (the rewrite requires free space of twice the file size"
        )
        == 1
    )


SCENARIOS = {"deletion": run_scenario, "upgrade": run_upgrade_scenario}


def main(directory, scenario_name):
    disk = directory / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200M", "tmpfs", disk], check=True)
    deployment = Deployment(directory)
    deployment.root = disk / "deployment"
    try:
        SCENARIOS[scenario_name](deployment)
    finally:
        deployment.close()


@pytest.mark.heavy
@pytest.mark.parametrize("scenario_name", SCENARIOS)
def test_full_disk(tmp_path, scenario_name):
    unshare = ["unshare", "--mount"] + ([] if os.geteuid() == 0 else ["--map-root-user"])
    subprocess.run([*unshare, sys.executable, __file__, tmp_path, scenario_name], check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
