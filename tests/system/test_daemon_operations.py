"""Metrics, connection limits, reloading and draining."""

import asyncio
import contextlib
import os
import resource
import signal
from concurrent.futures import ThreadPoolExecutor

from prometheus_client.parser import text_string_to_metric_families

from accounts import run_json_query, parse_fault, suspended_process, reload_config
from daemons import new_session, build_operation, wait_until
from manual_deployment import ManualDeployment
from fault_injection_proxy import FaultInjectionProxy

LIST = build_operation("ListSites")
MINE = ("itemsets", "--dataset=shop", "--min-count=2")


def fetch_metrics(deployment):
    text = new_session().get(deployment.url + "metrics").text
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def has_stopped(deployment, node):
    return deployment.log(node).endswith("has stopped\n")


@contextlib.contextmanager
def stalled_query(deployment):
    """Yields a query that is open at north and blocked on south until the block exits."""
    with ThreadPoolExecutor(1) as pool, suspended_process(deployment.pid("south")):
        pending_query = pool.submit(
            deployment.post, build_operation("MineItemsets", "<minCount>2</minCount>")
        )
        wait_until(lambda: ": opened" in deployment.log("north"))
        yield pending_query


def test_metrics_count_calls_and_contain_no_names(isolated_shop):
    for _ in range(3):
        isolated_shop.fedmine(*MINE)
    isolated_shop.post(LIST, auth=None)
    # A call is counted after its response has been sent.
    wait_until(
        lambda: fetch_metrics(isolated_shop).get(("fedmine_faults_total", "Unauthorized")) == 1
    )
    wait_until(lambda: fetch_metrics(isolated_shop)["fedmine_call_seconds_count", "AskPacked"] == 3)
    actual = fetch_metrics(isolated_shop)
    assert actual["fedmine_call_seconds_bucket", "AskPacked", "+Inf"] == 3
    assert (actual["fedmine_answers_mined_total",], actual["fedmine_answers_cached_total",]) == (
        1,
        2,
    )
    assert actual["process_resident_memory_bytes",] > 1e6
    assert not any(name in str(actual) for name in ("shop", "north", "admin"))


def test_reload_applies_users_and_limits_and_lists_restart_settings(isolated_shop):
    guest = ("guest", isolated_shop.credentials[1])
    password_hash = isolated_shop.config("proxy")["user admin"]["password-hash"]
    isolated_shop.edit("proxy", "user guest", {"password-hash": password_hash, "read": "shop"})
    isolated_shop.edit("proxy", "server", {"max-request": "1K"})
    isolated_shop.edit("proxy", "cache", {"half-life": 5})
    isolated_shop.edit("proxy", "sites", {"certificate-lifetime": 99, "certificate": "other.crt"})
    assert reload_config(isolated_shop, "proxy").endswith(
        "; restart to change [sites] certificate-lifetime, [sites] certificate, [cache] half-life"
    )
    large = build_operation("ListSites", " " * 2000)
    assert isolated_shop.post(LIST, auth=guest).status_code == 200
    assert "max-request" in parse_fault(isolated_shop.post(large))[1]

    isolated_shop.edit("proxy", "server", {"max-request": "1M"})
    isolated_shop.edit("proxy", "user guest", {"raed": "shop"})
    assert 'unknown setting in [user]: "raed"' in reload_config(isolated_shop, "proxy")
    assert isolated_shop.post(LIST, auth=guest).status_code == 200
    assert "max-request" in parse_fault(isolated_shop.post(large))[1]


def test_connections_are_limited_but_a_thousand_work(isolated_shop):
    _, max_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max_files, max_files))
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(isolated_shop.connect()) for _ in range(1000)]
        for connection in connections:
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: here\r\n\r\n")
        assert all(entry.recv(4096).startswith(b"HTTP/1.1 200") for entry in connections)
        isolated_shop.edit("proxy", "server", {"max-per-address": 1000})
        reload_config(isolated_shop, "proxy")
        assert stack.enter_context(isolated_shop.connect()).recv(1) == b""
    assert "(max-per-address)" in isolated_shop.log("proxy")


def test_query_needs_only_one_connection(tmp_path):
    with ThreadPoolExecutor(1) as pool, contextlib.closing(ManualDeployment(tmp_path)) as cluster:
        cluster.init(settings="site-timeout = 100").join("north")
        with suspended_process(cluster.running["north"].pid):
            cluster.stop("proxy")
            cluster.replace("proxy", "[server]\n", "[server]\nmax-per-address = 1\n")
            pending_query = pool.submit(cluster.start("proxy").count_bread_baskets)
            wait_until(lambda: "(max-per-address)" in cluster.log("proxy"))
        assert pending_query.result() == 6


def test_drain_completes_active_requests_and_rejects_new_ones(isolated_shop):
    with stalled_query(isolated_shop) as pending_query:
        for node in ("proxy", "north"):
            os.kill(isolated_shop.pid(node), signal.SIGTERM)
            wait_until(lambda: "is draining" in isolated_shop.log(node))
        assert new_session().get(isolated_shop.url + "healthz").status_code == 503
        assert parse_fault(isolated_shop.post(LIST))[0] == "Busy"
    assert "<fm:total>6<" in pending_query.result().text
    wait_until(lambda: has_stopped(isolated_shop, "proxy") and has_stopped(isolated_shop, "north"))


def test_a_job_that_is_cancelled_while_it_opens_is_closed_at_every_site(isolated_shop):
    with contextlib.closing(FaultInjectionProxy(isolated_shop, "south", False)) as fault_proxy:
        isolated_shop.configure("proxy", "sites", {})

        async def block_first_reply(_job, number, message):
            return await asyncio.Future() if number == 1 else message

        fault_proxy.reset(block_first_reply)
        job = isolated_shop.fedmine(*MINE, "--submit").stdout.strip()
        wait_until(lambda: fault_proxy.counts[0] == 2)
        isolated_shop.fedmine("job", "cancel", job)
        agent = isolated_shop.agent("south")
        wait_until(lambda: agent.Ping().openJobs == 0)


def test_draining_ends_at_its_timeout(isolated_shop):
    isolated_shop.edit("proxy", "server", {"drain-timeout": 1})
    reload_config(isolated_shop, "proxy")
    with stalled_query(isolated_shop) as pending_query:
        os.kill(isolated_shop.pid("proxy"), signal.SIGTERM)
        wait_until(lambda: has_stopped(isolated_shop, "proxy"))
    assert pending_query.exception() is not None and "exceeded drain-timeout" in isolated_shop.log(
        "proxy"
    )
    isolated_shop.fedmine("down", isolated_shop.root)
    isolated_shop.fedmine("up", isolated_shop.root)
    assert len(run_json_query(isolated_shop, *MINE)["itemsets"]) == 6
