"""Worker and broker failures during a job, and memory exhaustion."""

import contextlib
import re
import shutil
import signal
from pathlib import Path

import pytest
from command_line import FEDMINE
from daemons import wait_until
from worker_fixtures import generate_baskets, open_worker_deployment, write_baskets, write_graphs

JOBS = {
    "baskets": ["itemsets", "--min-count", 10, "--format=csv"],
    "apriori": ["itemsets", "--min-count", 20, "--format=csv", "--algorithm", "apriori"],
    "graphs": ["graphs", "--min-count", 8, "--format=csv"],
}
FAST_SETTINGS = {"bucket_size": "16K", "task_size": "4K", "task_timeout": 1, "worker_timeout": 30}


@pytest.fixture
def pool(tmp_path):
    with open_worker_deployment(tmp_path) as instance:
        yield instance


def start_workers(pool, job, **settings):
    """Starts the workers. Returns the query and the result of mining the file directly."""
    name = "north.tlf" if job == "graphs" else "north.dat"
    if job == "graphs":
        write_graphs(pool.directory / name, 3, 600, size=10)
    else:
        write_baskets(pool.directory / name, generate_baskets(1, 2000))
    pool.start_with_workers(f"north={name}", **{**FAST_SETTINGS, **settings})
    return [*JOBS[job], "--dataset", "shop"], pool.fedmine(*JOBS[job], name).stdout


def has_search_progressed(pool):
    """Checks the size of the job's blob store, which is separate from the dataset's."""
    sizes = pool.get_blob_store_sizes().values()
    return len(sizes) > 1 and min(sizes) > 3000


@contextlib.contextmanager
def during_a_job(pool, query, busy=(1, 2)):
    """Yields the client process once the search has progressed beyond its first rounds."""
    # The job is not blocked, so retry if it finishes before its progress is observed.
    for _ in range(5):
        with pool.start_query(*query, busy_workers=busy) as client:
            wait_until(lambda: client.poll() is not None or has_search_progressed(pool))
            if client.poll() is None:
                yield client
                return
            assert client.returncode == 0, client.stderr.read()
    pytest.fail("the job is too short to be disturbed")


def check_result(pool, client, expected):
    assert client.wait(60) == 0, client.stderr.read()
    assert (pool.directory / "answer").read_text() == expected


@pytest.mark.parametrize(
    "job, signal_number",
    [
        pytest.param("baskets", signal.SIGKILL, marks=pytest.mark.heavy),
        ("graphs", signal.SIGKILL),
        ("apriori", signal.SIGTERM),
        pytest.param("baskets", signal.SIGSTOP, marks=pytest.mark.heavy),
    ],
)
def test_a_worker_is_lost(pool, job, signal_number):
    query, expected = start_workers(pool, job)
    with during_a_job(pool, query) as client:
        pool.signal(1, signal_number)
        check_result(pool, client, expected)


@pytest.mark.heavy
def test_resumed_worker_repeats_a_task_while_another_joins(pool):
    query, expected = start_workers(pool, "baskets")
    pool.signal(2, signal.SIGSTOP)
    with during_a_job(pool, query, busy=(1,)) as client:
        pool.signal(1, signal.SIGSTOP)
        pool.signal(2, signal.SIGCONT)
        later = sum(pool.broker.streams().values()) + 20000
        wait_until(lambda: client.poll() is not None or sum(pool.broker.streams().values()) > later)
        pool.signal(1, signal.SIGCONT)
        check_result(pool, client, expected)


@pytest.mark.heavy
def test_broker_restarts_repeatedly(pool):
    """Each restart interrupts the agent and the workers at different requests."""
    query, expected = start_workers(pool, "baskets")
    with pool.start_query(*query, busy_workers=(1, 2)) as client:
        for method in [signal.SIGKILL, signal.SIGINT] * 2:
            pool.broker.kill(method)
            pool.broker.start()
            stored = pool.broker.streams()
            wait_until(lambda: client.poll() is not None or pool.broker.streams() != stored)
        check_result(pool, client, expected)


def test_the_broker_restarts_and_then_loses_its_disk(pool):
    query, expected = start_workers(pool, "baskets")
    with during_a_job(pool, query) as client:
        pool.broker.kill()
        pool.signal(1, signal.SIGKILL)
        pool.broker.start()
        check_result(pool, client, expected)
    pool.broker.kill()
    shutil.rmtree(pool.broker.directory / "store")
    pool.broker.start()
    assert pool.fedmine(*query, "--refresh").stdout == expected


@pytest.mark.heavy
def test_no_worker_is_left(pool):
    query, expected = start_workers(pool, "baskets", worker_timeout=2)
    with pool.start_query(
        "itemsets", "--min-count=2", "--dataset=shop", busy_workers=(1, 2)
    ) as client:
        pool.signal(1, signal.SIGKILL)
        pool.signal(2, signal.SIGKILL)
        assert client.wait(60) != 0
        assert re.search("north.*no worker .* for 2 s .worker-timeout", client.stderr.read())
    wait_until(lambda: len(pool.list_blob_stores()) == 1)
    assert "started 2 daemons" in pool.fedmine("up", pool.root).stdout
    assert pool.fedmine(*query, "--refresh").stdout == expected


def test_oversized_task_is_reported(pool):
    query, _ = start_workers(pool, "baskets", max_memory="8K")
    assert "lower bucket-size" in pool.fedmine(*query, check=False).stderr


def peak_bytes(pid):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


@pytest.mark.heavy
def test_dataset_four_times_the_memory_limit(pool):
    """Replicating the baskets preserves the itemsets and multiplies their counts."""
    # A sanitizer is slow and dominates memory use, so only the budgets enforce a lower cap.
    sanitized = b"__asan_init" in Path(FEDMINE).read_bytes()
    copies, cap = (125, 6 << 20) if sanitized else (1000, 48 << 20)
    rows = generate_baskets(7, 4000)
    write_baskets(pool.directory / "once.dat", rows)
    write_baskets(pool.directory / "north.dat", rows[:10])
    pool.start_with_workers(
        "north=north.dat", bucket_size=cap // 48, task_size=cap // 48, max_memory=cap // 2
    )
    pool.configure("north", "agent", {"max-memory": cap // 2})
    text = (pool.directory / "once.dat").read_bytes()
    with open(pool.directory / "north.dat", "wb") as out:
        out.writelines([text] * copies)
    assert 4 * copies * sum(len(row) + 1 for row in rows) >= 4 * cap
    query = ["itemsets", "--min-support", "4%"]
    actual = pool.run_json_query(*query, "--dataset", "shop")["itemsets"]
    (pool.directory / "north.dat").unlink()
    once = pool.run_json_query(*query, "once.dat")["itemsets"]
    assert len(actual) > 100 and actual == [
        {**entry, "count": entry["count"] * copies} for entry in once
    ]
    peaks = [peak_bytes(pool.pid(node)) for node in ("north", "north/worker-1", "north/worker-2")]
    print("peaks:", peaks, "broker:", peak_bytes(pool.broker.process.pid))
    assert max(peaks) < cap or sanitized
