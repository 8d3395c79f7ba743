"""A mixed load on 1,000 connections. FEDMINE_LOAD_SECONDS sets its duration for `make soak`."""

import asyncio
import contextlib
import os
import random
import resource
import statistics
import time
from pathlib import Path

import pytest

from load_generator import SCRIPT, LoadGenerator, PersistentConnection
from daemons import wait_until
from scripts import deploy_script

IS_SOAK = "FEDMINE_LOAD_SECONDS" in os.environ
SECONDS = int(os.environ.get("FEDMINE_LOAD_SECONDS", 10))
NODES = ["proxy", "north", "south"]
N_SAMPLES = 30

# Each entry is a scenario, its client count, and the mean pause in seconds.
CALLERS = [
    (LoadGenerator.query_cached, 800, 60),
    (LoadGenerator.query_cached, 30, 0.4),
    (LoadGenerator.send_throttled, 100, 1),
    (LoadGenerator.read_throttled, 10, 6),
    (LoadGenerator.wait_for_events, 30, 0.1),
    (LoadGenerator.query_uncached, 10, 1),
    (LoadGenerator.disconnect_early, 6, 1),
    (LoadGenerator.append, 6, 1),
    (LoadGenerator.submit, 3, 1),
    (LoadGenerator.save, 3, 1),
    (LoadGenerator.run_process, 2, 2),
]


def count_descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def get_memory_mb(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


async def run_client(load, connection, scenario, pause_s, stop_event):
    while not stop_event.is_set():
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(stop_event.wait(), pause_s * load.random.uniform(0, 2))
        if not stop_event.is_set():
            await scenario(load, connection)


async def run_load(load, pids):
    """Returns the samples of each daemon's descriptors and memory."""
    samples = {node: [] for node in pids}
    stop_event = asyncio.Event()
    async with contextlib.AsyncExitStack() as connections:
        callers = []
        for scenario, number, pause_s in CALLERS:
            for start in range(0, number, 50):
                batch = [PersistentConnection(load) for _ in range(min(50, number - start))]
                await asyncio.gather(*map(connections.enter_async_context, batch))
                await asyncio.gather(*(load.mine(connection, 200) for connection in batch))
                callers += [(connection, scenario, pause_s) for connection in batch]
        assert len(callers) == 1000 < count_descriptors(pids["proxy"])
        async with asyncio.TaskGroup() as tasks:
            for caller in callers:
                tasks.create_task(run_client(load, *caller, stop_event))
            for _ in range(N_SAMPLES):
                await asyncio.sleep(SECONDS / N_SAMPLES)
                for node, pid in pids.items():
                    samples[node].append((count_descriptors(pid), get_memory_mb(pid)))
            stop_event.set()
        # Connections that were idle must still be served.
        for start in range(0, len(callers), 50):
            await asyncio.gather(*(load.mine(entry[0], 200) for entry in callers[start:][:50]))
    return samples


def medians_by_third(values):
    third = len(values) // 3
    return [statistics.median(values[start : start + third]) for start in (0, third, 2 * third)]


@pytest.mark.heavy
def test_a_mixed_load_shows_no_error_or_leak(deployment):
    _, max_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max_files, max_files))
    rng = random.Random(1)
    baskets = [{f"i{int(rng.expovariate(0.2))}" for _ in range(7)} for _ in range(600)]
    texts = [" ".join(sorted(basket)) for basket in baskets]
    deployment.up({"north": texts[:250], "south": texts[250:]})
    deploy_script(deployment, "count", SCRIPT)
    pids = {node: deployment.pid(node) for node in NODES}
    idle_descriptors = {node: count_descriptors(pid) for node, pid in pids.items()}

    load = LoadGenerator(deployment, baskets)
    started = time.monotonic()
    samples = asyncio.run(run_load(load, pids))
    median_s, slow_s = (statistics.quantiles(load.latencies_s, n=100)[index] for index in (49, 98))
    print(f"\n{load.calls.total()} calls in {time.monotonic() - started:.0f} s: {load.calls}")
    print(
        f"quick calls: median {median_s:.4f}, 99% {slow_s:.3f}, most {max(load.latencies_s):.3f} s"
    )
    thirds = {node: list(map(medians_by_third, zip(*samples[node]))) for node in NODES}
    for node, (files, memory) in thirds.items():
        print(f"{node}, by thirds: descriptors {files}, MB {[round(entry, 1) for entry in memory]}")

    assert len(load.calls) == 12
    # A call blocked by a slow client would take seconds. Only a soak test has the machine to
    # itself.
    assert not IS_SOAK or (median_s < 0.25 and slow_s < 2.5)
    for node, (files, memory) in thirds.items():
        assert files[2] <= files[1] + 32, node
        assert memory[2] <= memory[1] * 1.1 + 16, node
        # Pooled connections to sites and databases remain open.
        wait_until(lambda: count_descriptors(pids[node]) <= idle_descriptors[node] + 128)
    # A client that disconnects while a job is opening must not leak the job.
    for site in NODES[1:]:
        agent = deployment.agent(site)
        wait_until(lambda: agent.Ping().openJobs == 0)
