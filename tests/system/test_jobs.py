"""Jobs that lose a site, are cancelled, or exceed their budgets."""

import contextlib
import random
import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from accounts import suspend_process
from command_line import FEDMINE
from daemons import get_fault_detail, wait_until

QUERY = {"question": "itemsets"}


def generate_dense_sites(n_baskets):
    rng = random.Random(1)
    return {
        name: [" ".join(map(str, rng.sample(range(60), 40))) for _ in range(n_baskets)]
        for name in ("north", "south")
    }


def start_query(deployment, *options):
    config = deployment.config_path("client")
    command = [FEDMINE, "itemsets", "--config", config, "--dataset=shop", *options]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def get_cpu_ticks(pid):
    with open(f"/proc/{pid}/stat") as status:
        return sum(map(int, status.read().rsplit(")", 1)[1].split()[11:13]))


@pytest.fixture
def endless_job(deployment):
    """Yields a running query for billions of itemsets, once the sites have started counting."""
    deployment.up(generate_dense_sites(10_000))
    deployment.configure("proxy", "jobs", {"max-results": 10**12})
    before = get_cpu_ticks(deployment.pid("north"))
    with start_query(deployment, "--min-count=100") as client:
        try:
            wait_until(lambda: get_cpu_ticks(deployment.pid("north")) > before + 10)
            yield client
        finally:
            client.kill()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_killing_the_client_cancels_work_at_all_sites(deployment, endless_job, signal_number):
    agents = [deployment.agent(site) for site in ("north", "south")]
    wait_until(lambda: [agent.Ping().openJobs for agent in agents] == [1, 1])
    endless_job.send_signal(signal_number)
    assert endless_job.communicate()[0] == "" and endless_job.returncode != 0
    wait_until(lambda: "Cancelled" in deployment.log("proxy"))
    wait_until(lambda: [agent.Ping().openJobs for agent in agents] == [0, 0])


def test_long_job_does_not_block_other_jobs(deployment, endless_job):
    assert deployment.zeep().MineItemsets(minCount=1, maxSize=1).total == 60
    assert endless_job.poll() is None


def test_a_site_that_dies_during_a_job_is_reported(deployment, endless_job):
    deployment.kill("south")
    output, errors = endless_job.communicate()
    assert output == "" and endless_job.returncode != 0 and "south" in errors
    wait_until(lambda: deployment.agent("north").Ping().openJobs == 0)


def test_daemons_stop_cleanly_during_a_job(deployment, endless_job):
    deployment.fedmine("down", deployment.root)
    assert endless_job.communicate()[0] == "" and endless_job.returncode != 0
    assert all(deployment.log(n).endswith("has stopped\n") for n in ("proxy", "north", "south"))


def test_a_missing_site_fails_the_query_unless_allowed(isolated_shop):
    service = isolated_shop.zeep()
    isolated_shop.kill("south")
    fault_detail = get_fault_detail(service.MineItemsets, minCount=1)
    assert (fault_detail["code"], fault_detail["site"]) == ("Unreachable", "south")
    result = service.MineItemsets(minCount=1, options={"allowMissing": True})
    assert (result.complete, result.baskets) == (False, 6)
    assert [site.problem is None for site in result.site] == [True, False]
    assert [site.problem is None for site in service.ListSites()] == [True, False]
    isolated_shop.fedmine("up", isolated_shop.root)
    assert service.MineItemsets(minCount=1).baskets == 10


def test_suspended_site_times_out_and_jobs_are_serialized(isolated_shop):
    isolated_shop.edit("proxy", "jobs", {"max-jobs": 1})
    isolated_shop.configure("proxy", "sites", {"site-timeout": 2})
    first, second = isolated_shop.zeep(), isolated_shop.zeep()
    suspend_process(isolated_shop.pid("south"))
    start_time = time.monotonic()
    with ThreadPoolExecutor(1) as pool:
        blocked_call = pool.submit(get_fault_detail, first.MineItemsets, minCount=1)
        wait_until(lambda: "opened" in isolated_shop.log("north"))
        assert second.MineRules(minCount=1, options={"site": ["north"]}).baskets == 6
        assert time.monotonic() - start_time > 1.5
    assert (
        blocked_call.result()["site"] == "south"
        and "site-timeout" in blocked_call.result()["message"]
    )


def test_agents_limit_and_expire_jobs(isolated_shop):
    isolated_shop.configure("north", "agent", {"max-jobs": 1})
    agent = isolated_shop.agent("north")
    assert agent.OpenJob("first", "shop", "someone", QUERY).state.baskets == 6
    assert get_fault_detail(agent.OpenJob, "second", "shop", "someone", QUERY)["code"] == "Busy"
    step = {"size": 3, "bytes": b"abc"}
    assert get_fault_detail(agent.Step, "first", step)["code"] == "BadRequest"

    isolated_shop.configure("north", "agent", {"job-expiry": 1})
    agent = isolated_shop.agent("north")
    agent.OpenJob("first", "shop", "someone", QUERY)
    wait_until(lambda: agent.Ping().openJobs == 0)
    assert "job-expiry" in get_fault_detail(agent.Step, "first", step)["message"]


@pytest.mark.parametrize(
    "setting, value, code",
    [("max-results", 1000, "ResultLimit"), ("max-memory", "8M", "MemoryLimit")],
)
def test_job_over_budget_fails_in_isolation(deployment, setting, value, code):
    deployment.up(generate_dense_sites(100)).configure("proxy", "jobs", {setting: value})
    service = deployment.zeep()
    fault_detail = get_fault_detail(service.MineItemsets, minCount=25)
    assert fault_detail["code"] == code and setting in fault_detail["message"]
    assert service.MineItemsets(minCount=1, maxSize=1).total == 60


def test_a_site_over_its_own_budget_is_reported(deployment):
    deployment.up(generate_dense_sites(5000)).configure(
        "south", "agent", {"max-memory": "64K"}, check=False
    )
    fault_detail = get_fault_detail(deployment.zeep().MineItemsets, minCount=5000)
    assert (fault_detail["code"], fault_detail["site"]) == ("MemoryLimit", "south")


def test_next_result_reflects_changed_data(isolated_shop):
    service = isolated_shop.zeep()
    before = service.MineItemsets(minCount=1)
    (isolated_shop.directory / "shop1.dat").write_text("tea\n")
    after = service.MineItemsets(minCount=1)
    assert after.baskets == 7
    assert [a.version == b.version for a, b in zip(before.site, after.site)] == [True, False]
    (isolated_shop.directory / "shop1.dat").unlink()
    fault_detail = get_fault_detail(service.MineItemsets, minCount=1)
    assert fault_detail["site"] == "south" and "shop1.dat" in fault_detail["message"]


def test_an_interrupt_stops_a_read_of_the_source(deployment):
    def count_up_to(limit):
        with contextlib.closing(sqlite3.connect(deployment.directory / "north.sqlite")) as database:
            database.executescript(f"DROP TABLE IF EXISTS t; CREATE TABLE t AS SELECT {limit} AS n")

    count_up_to(1)
    sql = (
        "WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c, t WHERE i < n) "
        "SELECT max(i), 'tea' FROM c"
    )
    deployment.fedmine("up", deployment.root, "--dataset=shop", "north.sqlite", "--sql", sql)
    count_up_to(10**15)
    before = get_cpu_ticks(deployment.pid("north"))
    with start_query(deployment) as client:
        wait_until(lambda: get_cpu_ticks(deployment.pid("north")) > before + 10)
        client.send_signal(signal.SIGINT)
        assert client.communicate()[0] == ""
    wait_until(lambda: "Cancelled" in deployment.log("north"))
    count_up_to(1)
    assert "tea" in deployment.fedmine("itemsets", "--dataset=shop").stdout
