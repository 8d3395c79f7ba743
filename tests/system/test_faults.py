"""After a site fault in any round, a query is exact or fails in time and names the site.

One query is run for each message of a job, with the fault injected at that message.
"""

import asyncio
import collections
import contextlib
import itertools
import json
import os
import random
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from accounts import suspend_process
from command_line import FEDMINE
from daemons import Deployment, wait_until
from fault_injection_proxy import FaultInjectionProxy

SITE_TIMEOUT_S = 2
# Two seconds before the first ping, the timeout, one second to close the job, and a load margin.
DEADLINE_S = 2 + SITE_TIMEOUT_S + 1 + 15
MIN_COUNT = 8


def make_baskets(seed):
    rng = random.Random(seed)
    return [[item for item in "abcdefghij" if rng.random() < 0.6] or ["a"] for _ in range(40)]


SITES = {"north": make_baskets(1), "south": make_baskets(2)}
SUBSETS = collections.Counter(
    subset
    for basket in SITES["north"] + SITES["south"]
    for size in range(1, len(basket) + 1)
    for subset in itertools.combinations(basket, size)
)
EXACT = {subset: count for subset, count in SUBSETS.items() if count >= MIN_COUNT}


class FaultHarness:
    def __init__(self, deployment, fault_proxy):
        self.deployment, self.fault_proxy = deployment, fault_proxy
        assert self.run_json_query(0) == "exact"
        self.n_messages = fault_proxy.counts[0]
        assert self.n_messages >= 10

    def run_json_query(self, variant):
        """Runs the query. `variant` sets a non-binding limit, so that queries are not coalesced."""
        command = [FEDMINE, "itemsets", "--dataset=shop", f"--min-count={MIN_COUNT}", "--refresh"]
        command += [f"--max-size={20 + variant}", "--threads=1", "--format=json"]
        command += ["--config", self.deployment.config_path("client")]
        completed = subprocess.run(command, capture_output=True, timeout=60)
        if completed.returncode != 0:
            assert completed.stdout == b"" and b"site south: " in completed.stderr, completed.stderr
            return "failed"
        result = json.loads(completed.stdout)
        assert result["complete"] and result["baskets"] == 80
        assert {tuple(sorted(row["items"])): row["count"] for row in result["itemsets"]} == EXACT
        return "exact"

    def inject_at_each_message(
        self, inject_fault=lambda: None, alter=lambda message: message, step=1
    ):
        """Blocks each query at its message, calls `inject_fault`, then applies `alter`."""
        indexes = range(step - 1, self.n_messages, step)
        held, release = [], asyncio.Event()

        async def intercept(job, number, message):
            if number != indexes[job]:
                return message
            held.append(job)
            await release.wait()
            return alter(message)

        self.fault_proxy.reset(intercept)
        with ThreadPoolExecutor(len(indexes)) as pool:
            queries = [pool.submit(self.run_json_query, index) for index in indexes]
            try:
                wait_until(lambda: len(held) + sum(q.done() for q in queries) == len(indexes))
                inject_fault()
            finally:
                self.fault_proxy.loop.call_soon_threadsafe(release.set)
            start_time = time.monotonic()
            outcomes = collections.Counter(query.result() for query in queries)
        assert time.monotonic() - start_time < DEADLINE_S
        # A job with slow sites uses fewer rounds, and may finish before the selected message.
        assert len(held) > len(indexes) / 2
        outcomes["exact"] -= len(indexes) - len(held)
        return outcomes

    def restart(self):
        self.deployment.fedmine("up", self.deployment.root)


@pytest.fixture(scope="module", params=["direct", "call-home"])
def shared_harness(request, tmp_path_factory):
    is_reverse = request.param == "call-home"
    with contextlib.closing(Deployment(tmp_path_factory.mktemp("faults"))) as deployment:
        lines = {site: [" ".join(basket) for basket in baskets] for site, baskets in SITES.items()}
        deployment.up(lines, *["--call-home"] * is_reverse)
        with contextlib.closing(
            FaultInjectionProxy(deployment, "south", is_reverse)
        ) as fault_proxy:
            deployment.edit("proxy", "jobs", {"max-jobs": 100})
            deployment.configure("proxy", "sites", {"site-timeout": SITE_TIMEOUT_S})
            yield FaultHarness(deployment, fault_proxy)


@pytest.fixture
def harness(shared_harness):
    """Yields the harness, then checks that the same proxy process returns exact results."""
    pid = shared_harness.deployment.pid("proxy")
    yield shared_harness
    shared_harness.fault_proxy.reset()
    shared_harness.restart()
    assert (
        shared_harness.run_json_query(0) == "exact"
        and shared_harness.deployment.pid("proxy") == pid
    )


def test_a_killed_agent(harness):
    outcomes = harness.inject_at_each_message(lambda: harness.deployment.kill("south"))
    assert outcomes["failed"] > outcomes["exact"]


def test_an_agent_that_restarts_with_other_data(harness):
    source = harness.deployment.directory / "shop1.dat"
    baskets = source.read_text()

    def restart():
        harness.deployment.kill("south")
        source.write_text("a b c\n" * 40)
        harness.restart()

    # Skip the requests: a job that is not yet open would correctly count the new data.
    outcomes = harness.inject_at_each_message(restart, step=2)
    source.write_text(baskets)
    assert outcomes["failed"] > outcomes["exact"]


@pytest.mark.heavy
def test_suspended_agent(harness):
    pid = harness.deployment.pid("south")
    try:
        outcomes = harness.inject_at_each_message(lambda: suspend_process(pid))
    finally:
        os.kill(pid, signal.SIGCONT)
    assert outcomes["failed"] > outcomes["exact"]


def test_dropped_connection(harness):
    assert harness.inject_at_each_message(alter=lambda _: None)["exact"] == 0


@pytest.mark.heavy
def test_a_slow_site_is_waited_for_beyond_the_timeout(harness):
    def delay_past_timeout():
        until = time.monotonic() + 2 + SITE_TIMEOUT_S + 0.5
        wait_until(lambda: time.monotonic() > until)

    assert harness.inject_at_each_message(delay_past_timeout).keys() == {"exact"}


def corrupt_attachment(change):
    """Returns a function that applies `change` to a reply's attachment and fixes the lengths."""

    def alter(message):
        head, body = message.split(b"\r\n\r\n", 1)
        match = re.search(rb"(?s)<packed@fedmine>\r\n\r\n(.*)\r\n--\w+--", body)
        if match is None:
            return message.replace(b"baskets>40<", b"baskets>-4<")
        packed = change(match[1])
        xml = re.sub(rb'(size(?:="|>))\d+', b"\\g<1>%d" % len(packed), body[: match.start(1)])
        body = xml + packed + body[match.end(1) :]
        return re.sub(rb"(Content-Length: )\d+", b"\\g<1>%d" % len(body), head) + b"\r\n\r\n" + body

    return alter


def replace_last_block(reply, count):
    """Replaces the last block of counts (see count_vector.h) with one that starts with `count`."""
    for bit_count in range(15, -1, -1):
        header_index = len(reply) - 1 - 8 * bit_count
        if header_index > 0 and reply[header_index] == bit_count // 8 + 8 * (bit_count % 8):
            return reply[:header_index] + bytes([1, count]) + bytes(63)
    return reply[:-32] + bytes([count]) * len(reply[-32:])


CORRUPTIONS = {
    "noise": lambda message: random.Random(1).randbytes(len(message)),
    "a web page": lambda _: b"HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\n<html></html>",
    "another answer": lambda message: re.sub(rb"(Step|Job)Response", rb"\1Respond_", message),
    "noise for counts": corrupt_attachment(lambda old: random.Random(2).randbytes(len(old))),
    "too few counts": corrupt_attachment(lambda old: old[:-1]),
    "too many counts": corrupt_attachment(lambda old: old + b"\1"),
    "more than its baskets": corrupt_attachment(lambda old: replace_last_block(old, 127)),
}


def test_a_site_that_counts_more_graphs_than_it_has(deployment):
    graph = "t # 0\nv 0 A\nv 1 B\nv 2 C\ne 0 1 x\ne 1 2 x\n"
    for site, copies in [("north", 90), ("south", 3)]:
        (deployment.directory / f"{site}.tlf").write_text(graph * copies)
    deployment.fedmine("up", deployment.root, "--dataset=lab", "north.tlf", "south.tlf")
    arguments = ("graphs", "--min-count=2", "--refresh")

    with contextlib.closing(FaultInjectionProxy(deployment, "south", False)) as fault_proxy:
        deployment.configure("proxy", "sites", {})
        deployment.fedmine(*arguments)
        inflate = corrupt_attachment(lambda old: replace_last_block(old, 4))
        last = fault_proxy.counts[0] - 1

        async def intercept(job, number, message):
            return inflate(message) if number in (last, last - 2) else message

        fault_proxy.reset(intercept)
        message = deployment.fedmine(*arguments, check=False).stderr
        assert "site south: malformed reply to STEP_GROW: decoding failed at byte" in message


def test_malformed_reply(harness):
    for name, alter in CORRUPTIONS.items():
        # The reply to the plan step is empty, and some corruptions leave it unchanged.
        assert harness.inject_at_each_message(alter=alter, step=2)["exact"] <= 1, name
