"""The work for a page, a job or an upload is independent of what else is stored."""

import contextlib
import json
import random
import re
import sqlite3
from pathlib import Path

import pytest
from zeep.helpers import serialize_object

from accounts import add_user
from daemons import Deployment, get_fault_detail

RULES_QUERY = ["rules", "--min-count=8", "--per-site", "--measures=adjusted_p"]


def count_read_bytes(deployment):
    text = Path(f"/proc/{deployment.pid('proxy')}/io").read_text()
    return int(re.search(r"rchar: (\d+)", text)[1])


def count_page_faults(deployment, node):
    fields = Path(f"/proc/{deployment.pid(node)}/stat").read_text().rpartition(")")[2].split()
    return int(fields[7])


def execute_sql(deployment, file_name, statement):
    with contextlib.closing(sqlite3.connect(deployment.root / "proxy/state" / file_name)) as store:
        with store:
            return store.execute(statement).fetchall()


def restart_proxy(deployment):
    deployment.kill("proxy")
    deployment.fedmine("up", deployment.root)


def run_job(deployment, *arguments):
    job = deployment.fedmine(*arguments, "--submit").stdout.strip()
    deployment.fedmine("job", "wait", job)
    return job


def fetch_rows(deployment, job, *options):
    return deployment.fedmine("job", "fetch", job, "--format=csv", *options).stdout.splitlines()


@pytest.fixture(scope="module", name="dense_shop")
def start_dense_shop(tmp_path_factory):
    generator = random.Random(3)
    baskets = [" ".join(f"i{i}" for i in range(15) if generator.random() < 0.8) for _ in range(90)]
    with contextlib.closing(Deployment(tmp_path_factory.mktemp("dense"))) as instance:
        yield instance.up({"north": baskets[:40], "south": baskets[40:]})


@pytest.mark.parametrize("query", [RULES_QUERY, ["itemsets", "--min-count=2"]])
def test_a_page_of_a_job_reads_only_its_own_rows(dense_shop, query):
    job = run_job(dense_shop, *query)
    header, *rows = fetch_rows(dense_shop, job)
    assert len(rows) > 20_000
    restart_proxy(dense_shop)
    for offset, limit in (0, 10), (1020, 2100), (len(rows) - 3, 10), (len(rows) + 5, 1):
        initial_bytes = count_read_bytes(dense_shop)
        page = fetch_rows(dense_shop, job, f"--offset={offset}", f"--limit={limit}")
        assert page == [header, *rows[offset : offset + limit]]
        assert count_read_bytes(dense_shop) - initial_bytes < 250_000

    # A result without an index, as version 0.1.0 stored it, or with a corrupt one, is reindexed.
    for statement in "DELETE FROM page", "UPDATE page SET checksum = 0":
        execute_sql(dense_shop, "jobs.db", statement)
        assert fetch_rows(dense_shop, job, "--offset=7", "--limit=2") == [header, *rows[7:9]]
        assert execute_sql(dense_shop, "jobs.db", "SELECT count(*) FROM page WHERE checksum")[0][0]

    dense_shop.fedmine("job", "delete", job)
    assert execute_sql(dense_shop, "jobs.db", "SELECT * FROM space_usage") == []


def test_soap_pages_of_jobs_and_saved_versions_equal_those_of_the_query(dense_shop):
    def read_two_pages(first_page):
        second_page = service.GetPage(first_page.nextPage, pageSize=30)
        return [
            (page.offset, page.total, serialize_object(page.rule))
            for page in (first_page, second_page)
        ]

    job = run_job(dense_shop, "rules", "--min-count=12", "--save=dense/v1.2")
    restart_proxy(dense_shop)
    service = dense_shop.zeep()
    expected = read_two_pages(service.MineRules(dataset="shop", minCount=12, pageSize=20))
    assert expected[0][1] > 20_000
    initial_bytes = count_read_bytes(dense_shop)
    job_page = service.GetJobResult(job, pageSize=20)
    saved_page = service.GetKnowledge("dense/v1.2", pageSize=20).result
    assert read_two_pages(job_page) == read_two_pages(saved_page) == expected
    assert saved_page.note == []
    assert count_read_bytes(dense_shop) - initial_bytes < 250_000

    execute_sql(dense_shop, "knowledge.db", "DELETE FROM page")
    for _ in range(2):
        assert read_two_pages(service.GetKnowledge("dense/v1.2", pageSize=20).result) == expected
    assert execute_sql(dense_shop, "knowledge.db", "SELECT count(*) FROM page")[0][0] > 0

    other_user = add_user(dense_shop, "lee", "read=shop").zeep()
    assert get_fault_detail(other_user.GetPage, job_page.nextPage)["code"] == "NotFound"
    assert get_fault_detail(other_user.GetPage, saved_page.nextPage)["code"] == "Forbidden"
    dense_shop.fedmine("knowledge", "delete", "dense", "--recursive")
    dense_shop.fedmine("rules", "--min-count=60", "--save=dense/v1.2")
    assert get_fault_detail(service.GetPage, saved_page.nextPage)["code"] == "NotFound"


def test_a_job_reads_no_other_jobs(isolated_shop):
    run_job(isolated_shop, "itemsets", "--min-count=1")
    isolated_shop.kill("proxy")
    copies = "WITH copy(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy WHERE n < 10000)"
    for statement in (
        "INSERT INTO job SELECT 'copy' || n, user, dataset, question, priority, submitted_us,"
        " state,"
        " started_us, ended_us, rounds, patterns, starts, NULL, NULL, NULL FROM job, copy",
        "INSERT INTO part SELECT 'copy' || n, offset, bytes, checksum FROM part, copy",
    ):
        execute_sql(isolated_shop, "jobs.db", f"{copies} {statement}")
    isolated_shop.fedmine("up", isolated_shop.root)
    initial_bytes = count_read_bytes(isolated_shop)
    run_job(isolated_shop, "itemsets", "--min-count=2")
    assert count_read_bytes(isolated_shop) - initial_bytes < 500_000


def test_an_upload_does_not_rebuild_the_dataset(isolated_shop):
    def upload_text(name, text, *options, check=True):
        (isolated_shop.directory / name).write_text(text)
        arguments = ["upload", "--dataset=words", "--site=north", name, *options]
        return isolated_shop.fedmine(*arguments, check=check)

    upload_text("large.dat", "".join(f"word{i} tea\n" for i in range(300_000)))
    upload_text("first.dat", "tea jam\n")
    initial_faults = count_page_faults(isolated_shop, "north")
    for index in range(5):
        upload_text(f"small{index}.dat", f"tea jam new{index}\n")
    assert count_page_faults(isolated_shop, "north") - initial_faults < 2000
    assert "fold-case" in upload_text("folded.dat", "Tea\n", "--fold-case", check=False).stderr
    counts = isolated_shop.fedmine("itemsets", "--dataset=words", "--min-count=2", "--format=fimi")
    assert sorted(counts.stdout.splitlines())[0] == "jam (6)"


def test_the_cache_finds_a_basis_by_its_required_item(isolated_shop):
    def is_cached(*arguments):
        completed = isolated_shop.fedmine(*arguments, "--dataset=shop", "--format=json")
        return json.loads(completed.stdout)["cached"]

    assert not is_cached("itemsets", "--min-count=1", "--with=butter")
    assert is_cached("itemsets", "--min-count=2", "--with=bread", "--with=butter")
    assert is_cached("count", "--itemset=bread,butter")
    assert not is_cached("itemsets", "--min-count=2", "--with=bread")
