"""Submitted jobs: scheduling, results, and recovery from a crash or a full disk."""

import contextlib
import itertools
import json
import random
import resource
import sqlite3
import time

import pytest

from accounts import suspend_process
from daemons import get_fault_detail, wait_until
from test_jobs import generate_dense_sites

LONG_RUNNING_QUERY = ["itemsets", "--min-count=100"]


def submit_job(deployment, *arguments):
    return deployment.fedmine(*arguments, "--submit").stdout.strip()


def get_jobs(deployment):
    rows = json.loads(deployment.fedmine("jobs", "--format=json").stdout)["jobs"]
    return {row["id"]: row for row in rows}


def get_job_state(deployment, job):
    return get_jobs(deployment)[job]["state"]


def fetch_result(deployment, job, *arguments):
    return deployment.fedmine("job", "fetch", job, "--format=csv", *arguments).stdout


def crash_and_restart(deployment):
    deployment.kill("proxy")
    deployment.fedmine("up", deployment.root)


@pytest.fixture
def running_job(deployment):
    """Returns a non-terminating job that occupies the only queue slot. Calls have another slot."""
    deployment.up(generate_dense_sites(10_000))
    deployment.edit("proxy", "jobs", {"max-results": 10**12, "max-jobs": 1})
    deployment.configure("proxy", "queue", {"max-running": 1, "max-queued": 3})
    job = submit_job(deployment, *LONG_RUNNING_QUERY)
    wait_until(lambda: get_jobs(deployment)[job]["rounds"] > 0)
    return job


@pytest.mark.parametrize("query", [["rules", "--per-site"], ["itemsets"]])
def test_job_result_is_fetched_in_full_or_in_pages(shop, query):
    arguments = [*query, "--min-count=1", "--without=it's odd"]
    job = submit_job(shop, *arguments)
    head, *rows = shop.fedmine(*arguments, "--format=csv", "--refresh").stdout.splitlines()
    assert fetch_result(shop, job).splitlines() == [head, *rows]
    assert fetch_result(shop, job, "--offset=2", "--limit=3").splitlines() == [head, *rows[2:5]]
    assert fetch_result(shop, job, "--offset=999").splitlines() == [head]
    assert (get_job_state(shop, job), get_jobs(shop)[job]["patterns"]) == ("done", len(rows))
    assert (
        "is not one of table, csv, json"
        in shop.fedmine("job", "delete", job, "--format=xml", check=False).stderr
    )
    assert "done" in shop.fedmine("job", "cancel", job).stdout
    shop.fedmine("job", "delete", job)
    assert "not found; jobs are retained" in shop.fedmine("job", "show", job, check=False).stderr


def test_graph_results_are_cached_and_fetched(deployment):
    (deployment.directory / "lab.tlf").write_text("t # 0\nv 0 A\nv 1 B\nv 2 C\ne 0 1 x\ne 1 2 y\n")
    deployment.fedmine("up", deployment.root, "--dataset", "lab", "lab.tlf")
    head, *rows = deployment.fedmine("graphs", "--min-count=1", "--format=csv").stdout.splitlines()
    job = submit_job(deployment, "graphs", "--min-count=1")
    assert fetch_result(deployment, job, "--offset=1", "--limit=1").splitlines() == [head, rows[1]]
    assert deployment.fedmine("job", "fetch", job, "--format=gspan").stdout.count("t #") == 3
    assert deployment.zeep().GetJobResult(job).cached


def test_jobs_over_soap(isolated_shop):
    service = isolated_shop.zeep()
    job = service.SubmitJob(MineRules={"minCount": 1, "options": {"save": "kept"}}, priority=3)
    assert (job.dataset, job.priority, job.state) == ("shop", 3, "queued")
    assert service.GetJob(job.id, waitSeconds=30).state == "done"
    assert [entry.id for entry in service.ListJobs()] == [job.id]
    page = service.GetJobResult(job.id, pageSize=4)
    assert page.note == ["saved as kept@1"]
    rules = list(page.rule)
    while page.nextPage:
        page = service.GetPage(page.nextPage)
        rules += page.rule
    assert rules == service.MineRules(minCount=1).rule
    assert get_fault_detail(service.SubmitJob)["code"] == "BadRequest"
    assert get_fault_detail(service.SubmitJob, MineRules={"dataset": "none"})["code"] == "NotFound"

    password_hash = isolated_shop.config("proxy")["user admin"]["password-hash"]
    isolated_shop.configure("proxy", "user other", {"password-hash": password_hash, "read": "*"})
    other = isolated_shop.zeep(credentials=("other", isolated_shop.credentials[1]))
    assert not other.ListJobs()
    for call in (other.GetJob, other.GetJobResult, other.CancelJob, other.DeleteJob):
        assert get_fault_detail(call, job.id)["code"] == "NotFound"


def test_failed_job_retains_its_error(isolated_shop):
    isolated_shop.kill("south")
    job = submit_job(isolated_shop, "itemsets")
    assert "site south" in isolated_shop.fedmine("job", "wait", job, check=False).stderr
    crash_and_restart(isolated_shop)
    fault_detail = get_fault_detail(isolated_shop.zeep().GetJobResult, job)
    assert (fault_detail["code"], fault_detail["site"]) == ("Unreachable", "south")


def test_jobs_start_by_priority_and_do_not_block_calls(deployment, running_job):
    low, high, middle = [
        submit_job(deployment, "count", "--itemset=1", "--refresh", f"--priority={n}")
        for n in (-1, 9, 3)
    ]
    assert "max-queued" in deployment.fedmine(*LONG_RUNNING_QUERY, "--submit", check=False).stderr
    service = deployment.zeep()
    assert service.MineItemsets(minCount=1, maxSize=1).total == 60
    assert get_fault_detail(service.GetJobResult, low)["code"] == "Busy"
    assert service.CancelJob(middle).state == service.CancelJob(running_job).state == "cancelled"
    deployment.fedmine("job", "wait", low)
    log = deployment.log("north")
    assert log.index(f"job {high}") < log.index(f"job {low}") and middle not in log
    wait_until(lambda: deployment.agent("north").Ping().openJobs == 0)


def test_job_resumes_a_limited_number_of_times(deployment, running_job):
    waiting = submit_job(deployment, "count", "--itemset=1")
    deployment.fedmine("down", deployment.root)
    deployment.fedmine("up", deployment.root)
    for _ in range(3):
        wait_until(lambda: get_jobs(deployment)[running_job]["rounds"] > 0)
        assert [job["state"] for job in get_jobs(deployment).values()] == ["running", "queued"]
        crash_and_restart(deployment)
    assert "killed 3 times" in get_jobs(deployment)[running_job]["problem"]
    assert fetch_result(deployment, waiting).count("\n") == 2


def test_a_resumed_job_waits_for_its_sites(isolated_shop):
    suspend_process(isolated_shop.pid("south"))
    job = submit_job(isolated_shop, "rules", "--min-count=1")
    isolated_shop.kill("proxy")
    isolated_shop.kill("south")
    isolated_shop.fedmine("up", isolated_shop.root)
    assert (
        fetch_result(isolated_shop, job)
        == isolated_shop.fedmine("rules", "--min-count=1", "--format=csv").stdout
    )


def test_kill_at_any_moment_loses_no_job_and_truncates_no_result(deployment):
    deployment.up(generate_dense_sites(100))
    service = deployment.zeep()
    rng = random.Random(4)
    submitted = {}
    for _ in range(8):
        for min_count in rng.sample(range(45, 90), 3):
            query = {"minCount": min_count, "options": {"refresh": True}}
            submitted[service.SubmitJob(MineItemsets=query).id] = min_count
        time.sleep(rng.uniform(0, 0.02))
        crash_and_restart(deployment)
        service = deployment.zeep()
    assert list(get_jobs(deployment)) == list(submitted)
    for job, min_count in submitted.items():
        if service.GetJob(job, waitSeconds=60).state == "failed":
            assert "killed 3 times" in service.GetJob(job).problem
            continue
        uncached = deployment.fedmine("itemsets", f"--min-count={min_count}", "--format=csv")
        assert fetch_result(deployment, job) == uncached.stdout


def test_job_that_exceeds_its_memory_share_runs_exclusively(deployment):
    deployment.up(generate_dense_sites(100))
    deployment.edit("proxy", "jobs", {"max-memory": "128M"})
    deployment.configure("proxy", "queue", {"max-running": 128})
    deployment.fedmine("job", "wait", submit_job(deployment, "rules", "--min-count=45"))
    assert "MemoryLimit" in deployment.log("proxy")
    job = submit_job(deployment, "rules", "--min-count=15")
    assert "128.0" in deployment.fedmine("job", "wait", job, check=False).stderr


def test_full_disk_fails_jobs_explicitly_and_loses_nothing(deployment):
    deployment.up(generate_dense_sites(100))
    retained = submit_job(deployment, "itemsets", "--top=3")
    before = fetch_result(deployment, retained)
    pid = deployment.pid("proxy")
    original_limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    size = (deployment.root / "proxy/state/jobs.db-wal").stat().st_size
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (size + 100_000, original_limits[1]))
    large = submit_job(deployment, "rules", "--min-count=40")
    assert "cannot write jobs.db" in deployment.fedmine("job", "wait", large, check=False).stderr
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, original_limits[1]))
    assert "cannot write jobs.db" in deployment.fedmine("rules", "--submit", check=False).stderr
    assert fetch_result(deployment, retained) == before
    crash_and_restart(deployment)
    assert (
        list(get_jobs(deployment)) == [retained, large]
        and fetch_result(deployment, retained) == before
    )


def test_ended_jobs_expire(isolated_shop):
    isolated_shop.configure("proxy", "queue", {"keep-jobs": 1})
    submit_job(isolated_shop, "itemsets")
    wait_until(lambda: get_jobs(isolated_shop) == {})


def test_user_results_are_limited_by_quota(isolated_shop):
    isolated_shop.configure("proxy", "queue", {"result-space": "1K"})
    service = isolated_shop.zeep()

    def submit_and_wait():
        return service.GetJob(service.SubmitJob(MineRules={"minCount": 1}).id, waitSeconds=30)

    retained = list(
        itertools.takewhile(lambda job: job.state == "done", (submit_and_wait() for _ in range(9)))
    )
    rejected = submit_and_wait()
    assert rejected.problemCode == "ResultLimit" and "result-space" in rejected.problem
    assert service.GetJobResult(retained[0].id).total > 0
    for job in retained:
        service.DeleteJob(job.id)
    assert submit_and_wait().state == "done"


def test_restarted_job_saves_once(isolated_shop):
    job = submit_job(isolated_shop, "rules", "--min-count=1", "--save=r")
    before = fetch_result(isolated_shop, job)
    isolated_shop.kill("proxy")
    # Simulate a crash between the save and the completion of the job.
    with contextlib.closing(sqlite3.connect(isolated_shop.root / "proxy/state/jobs.db")) as file:
        file.executescript("DELETE FROM part; UPDATE job SET state = 'running', ended_us = 0")
    isolated_shop.fedmine("up", isolated_shop.root)
    repeated = isolated_shop.fedmine("job", "fetch", job, "--format=csv")
    assert repeated.stdout == before and "saved as r@1 before the job restarted" in repeated.stderr
    assert [version.version for version in isolated_shop.zeep().ListKnowledge()] == [1]
