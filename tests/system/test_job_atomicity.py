"""A job's save is atomic, and a shutdown loses no queued run."""

import contextlib
import os
import signal
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import scripts
import stream_helpers
from accounts import run_json_query, suspended_process
from daemons import new_session, build_operation, wait_until

SAVE = ("rules", "--dataset=shop", "--min-count=1", "--save=r", "--submit")


def open_store(deployment, name):
    return contextlib.closing(sqlite3.connect(deployment.root / "proxy/state" / name, timeout=30))


def get_job_states(deployment):
    return {job["id"]: job["state"] for job in run_json_query(deployment, "jobs")["jobs"]}


def test_a_job_rejected_by_result_space_saves_nothing(isolated_shop):
    isolated_shop.configure("proxy", "queue", {"result-space": 10})
    job = isolated_shop.fedmine(*SAVE).stdout.strip()
    message = isolated_shop.fedmine("job", "fetch", job, check=False).stderr
    assert "result-space" in message and "the result was not saved" in message
    assert run_json_query(isolated_shop, "knowledge", "list")["versions"] == []


def test_a_job_that_saved_before_a_crash_is_done_without_its_sites(isolated_shop):
    job = isolated_shop.fedmine(*SAVE).stdout.strip()
    expected = isolated_shop.fedmine("job", "fetch", job)
    assert "saved as r@1" in expected.stderr
    isolated_shop.kill("proxy")
    with open_store(isolated_shop, "jobs.db") as store:
        store.executescript("UPDATE job SET state = 'running', ended_us = 0")
    with isolated_shop.restart_all_except("south"):
        assert get_job_states(isolated_shop) == {job: "done"}
        assert isolated_shop.fedmine("job", "fetch", job).stdout == expected.stdout


def queue_run_behind_job(deployment):
    """Returns the IDs of a job blocked on the suspended site north and a run queued after it."""
    query = ("itemsets", "--dataset=shop", "--sites=north", "--top=1")
    job = deployment.fedmine(*query, "--submit").stdout.strip()
    wait_until(lambda: get_job_states(deployment)[job] == "running")
    return job, scripts.submit_run(deployment, "hello")


def is_site_port_closed(deployment):
    address = urlsplit(deployment.config("proxy")["sites"]["listen"])
    with socket.socket() as probe:
        return probe.connect_ex((address.hostname, address.port)) != 0


def assert_run_completes_after_restart(deployment):
    deployment.fedmine("down", deployment.root)
    deployment.fedmine("up", deployment.root)
    wait_until(lambda: scripts.get_run_states(deployment, "hello")[0] not in ("queued", "running"))
    assert scripts.get_run_states(deployment, "hello") == ["done"]


def test_a_run_that_is_dequeued_as_the_proxy_stops_is_not_lost(isolated_shop):
    isolated_shop.configure("proxy", "queue", {"max-running": 1})
    scripts.deploy_script(isolated_shop, "hello", "print('hello')")
    with open_store(isolated_shop, "processes.db") as store:
        with suspended_process(isolated_shop.pid("north")):
            _, run = queue_run_behind_job(isolated_shop)
            # The write lock holds the run between its dequeuing and the commit of its start.
            store.execute("BEGIN IMMEDIATE")
        wait_until(lambda: get_job_states(isolated_shop)[run] == "running")
        os.kill(isolated_shop.pid("proxy"), signal.SIGINT)
        wait_until(lambda: is_site_port_closed(isolated_shop))
    assert_run_completes_after_restart(isolated_shop)


def test_a_draining_proxy_starts_no_queued_run(isolated_shop):
    isolated_shop.configure("proxy", "queue", {"max-running": 1})
    stream_helpers.append(isolated_shop, "live", "tea\n", site="south")
    scripts.deploy_script(isolated_shop, "hello", "fedmine.itemsets{dataset = 'live', top = 1}")
    blocked_call = build_operation("MineItemsets", "<dataset>live</dataset><top>1</top>")
    with ThreadPoolExecutor() as pool, suspended_process(isolated_shop.pid("south")):
        # This call prolongs the drain, and the suspended site would block the run.
        pool.submit(isolated_shop.post, blocked_call)
        wait_until(
            lambda: "\nfedmine_jobs 1" in new_session().get(isolated_shop.url + "metrics").text
        )
        with suspended_process(isolated_shop.pid("north")):
            job, _ = queue_run_behind_job(isolated_shop)
            os.kill(isolated_shop.pid("proxy"), signal.SIGTERM)
            wait_until(lambda: "is draining" in isolated_shop.log("proxy"))
        with open_store(isolated_shop, "jobs.db") as store:
            query = "SELECT 1 FROM job WHERE id = ? AND state = 'done'"
            wait_until(lambda: store.execute(query, [job]).fetchall())
        os.kill(isolated_shop.pid("proxy"), signal.SIGINT)
        wait_until(lambda: is_site_port_closed(isolated_shop))
    assert_run_completes_after_restart(isolated_shop)
