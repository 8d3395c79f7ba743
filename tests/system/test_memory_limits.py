"""One memory limit bounds each daemon, and its default derives from the system's limits."""

import hashlib
import http.client
import json
import random
import resource
import socket
import subprocess
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from lxml import etree

from accounts import run_json_query
from command_line import FEDMINE, run
from daemons import build_operation, get_fault_detail, wait_until
from measurements import IS_SANITIZED, MIB, get_call_count, get_metrics, get_peak_resident_bytes


def generate_sites(basket_count, item_count, basket_size, item_format="{}"):
    generator = random.Random(1)
    items = [item_format.format(index) for index in range(item_count)]
    return {
        name: [" ".join(generator.sample(items, basket_size)) for _ in range(basket_count)]
        for name in ("north", "south")
    }


def mine_files(deployment, *options):
    """Returns the reference itemsets: those of the sites' files, mined without daemons."""
    files = sorted(deployment.directory.glob("shop?.dat"))
    return list_itemsets(json.loads(run("itemsets", *files, *options, "--format=json").stdout))


def assert_peak_within(deployment, node, limit_mib):
    peak_bytes = get_peak_resident_bytes(deployment.pid(node))
    print(f"{node}: peak {peak_bytes / MIB:.0f} MiB of {limit_mib} MiB")
    assert IS_SANITIZED or peak_bytes <= limit_mib * MIB


def send_without_reading(deployment, body, segment_bytes=0):
    """Returns the response once its headers have arrived. The proxy then blocks on the body."""
    address = urlsplit(deployment.url)
    connection = http.client.HTTPConnection(address.hostname, address.port)
    connection.sock = socket.socket()
    connection.sock.settimeout(240)
    if segment_bytes:
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 * segment_bytes)
        connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, segment_bytes)
    connection.sock.connect((address.hostname, address.port))
    credentials = b64encode(":".join(deployment.credentials).encode()).decode()
    headers = {"Authorization": f"Basic {credentials}", "Content-Type": "text/xml"}
    connection.request("POST", "/", body, {**headers, "Connection": "close"})
    return connection.getresponse()


def digest_rows(body):
    return hashlib.sha256(
        body[body.index(b"<fm:itemset>") : body.rindex(b"</fm:itemset>")]
    ).digest()


def build_query(min_count, page_size, refresh="false"):
    return build_operation(
        "MineItemsets",
        f"<minCount>{min_count}</minCount><options><refresh>{refresh}</refresh></options>"
        f"<pageSize>{page_size}</pageSize>",
    )


def parse_itemsets(body):
    return [
        (sorted(item.text for item in row.iterfind("{*}item")), int(row.findtext("{*}count")))
        for row in etree.fromstring(body).iterfind(".//{*}itemset")
    ]


def list_itemsets(result):
    return [(sorted(row["items"]), row["count"]) for row in result["itemsets"]]


def configure_memory(deployment, limits_mib):
    for node, limit_mib in limits_mib.items():
        section = "jobs" if node == "proxy" else "agent"
        deployment.edit(node, section, {"max-memory": f"{limit_mib}M"})
    deployment.configure("proxy", "server", {"request-timeout": 600})


@pytest.mark.heavy
def test_heavy_queries_and_slow_readers_stay_within_the_limit(deployment):
    limits_mib = {"proxy": 300, "north": 100, "south": 100}
    deployment.up(generate_sites(100, 60, 40, "{:080}"))
    configure_memory(deployment, limits_mib)

    def send(body):
        return send_without_reading(deployment, body)

    # Half of the readers hold a result of their own, and half share one that is kept for paging.
    token = etree.fromstring(send(build_query(44, 1)).read()).findtext(".//{*}nextPage")
    next_page = build_operation("GetPage", f"<token>{token}</token><pageSize>100000</pageSize>")
    min_counts = [29, 30, 31, 32] * 4
    with ThreadPoolExecutor(40) as pool:
        readers = list(pool.map(send, [build_query(44, 100_000), next_page] * 20))
        assert min(reader.length for reader in readers) > 40_000_000
        print("readers hold", get_metrics(deployment)["fedmine_memory_used_bytes"] // MIB, "MiB")
        queries = [build_query(min_count, 1000, "true") for min_count in min_counts]
        futures = [pool.submit(lambda query: send(query).read(), query) for query in queries]
        # The readers stall until jobs have run out of memory, and then finish one at a time.
        wait_until(lambda: get_metrics(deployment)["fedmine_job_restarts_total"] > 0, 120)
        expected = mine_files(deployment, "--min-count=44")
        for offset in (0, 1):
            body = readers[offset].read()
            assert parse_itemsets(body) == expected[offset : offset + 100_000]
            digests = {digest_rows(reader.read()) for reader in readers[offset + 2 :: 2]}
            assert digests == {digest_rows(body)}
        results = [future.result() for future in futures]
    print("restarts:", get_metrics(deployment)["fedmine_job_restarts_total"])
    # Short item names give the same counts in a twentieth of the output.
    baskets = sum(generate_sites(100, 60, 40).values(), [])
    reference_path = deployment.directory / "reference.dat"
    reference_path.write_text("\n".join(baskets))
    lines = run(
        "itemsets", reference_path, f"--min-count={min(min_counts)}", "--format=fimi"
    ).stdout
    for result, min_count in zip(results, min_counts):
        rarer_count = sum(lines.count(f"({count})") for count in range(min(min_counts), min_count))
        total = int(etree.fromstring(result).findtext(".//{*}total"))
        assert total == lines.count("\n") - rarer_count
        assert parse_itemsets(result) == expected[:1000]
    for node, limit_mib in limits_mib.items():
        assert_peak_within(deployment, node, limit_mib)


@pytest.mark.heavy
def test_jobs_queue_for_memory_at_several_sites(deployment):
    deployment.up(generate_sites(100_000, 60, 10))
    configure_memory(deployment, {"north": 64, "south": 64})
    with ThreadPoolExecutor(16) as pool:
        arguments = [
            "itemsets",
            "--dataset=shop",
            "--refresh",
            "--allow-missing",
            "--min-count=900",
        ]
        results = list(pool.map(lambda _: run_json_query(deployment, *arguments), range(16)))
    expected = mine_files(deployment, "--min-count=900")
    assert expected and all(
        entry["complete"] and list_itemsets(entry) == expected for entry in results
    )
    assert get_metrics(deployment)["fedmine_job_restarts_total"] > 0
    for site in ("north", "south"):
        assert_peak_within(deployment, site, 64)


@pytest.mark.heavy
def test_a_trickling_reader_is_disconnected_only_while_a_job_waits(deployment):
    deployment.up(generate_sites(100, 60, 40, "{:080}"))
    deployment.edit("proxy", "jobs", {"max-memory": "40M"})
    deployment.configure("proxy", "server", {"request-timeout": 3})
    query = build_query(44, 100_000, "true")
    readers = []

    def trickle(is_finished):
        """Reads at most 40 KiB/s. Small segments let the proxy send within each timeout."""
        reader = send_without_reading(deployment, query, segment_bytes=1024)
        readers.append(reader)
        for read_count in range(600):
            if is_finished(read_count) or not reader.read(4096):
                return reader
            time.sleep(0.1)
        pytest.fail("jobs are still waiting for the memory of slow readers")

    with trickle(lambda read_count: read_count == 50):
        assert get_call_count(deployment, "MineItemsets") == 0
    # The results of eight readers do not fit together, so the last needs others to be disconnected.
    readers.clear()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(trickle, [lambda _: len(readers) == 8] * 8))
    assert [reader.status for reader in readers] == [200] * 8
    # A call is counted when its response ends, and none of the eight was read to its end.
    assert get_call_count(deployment, "MineItemsets") > 1


def test_unread_pages_are_evicted_for_a_job_that_needs_their_memory(deployment):
    configure_memory(deployment.up(generate_sites(100, 60, 40)), {"proxy": 16})
    service = deployment.zeep()
    results = [service.MineItemsets(minCount=50, pageSize=1) for _ in range(12)]
    assert service.GetPage(results[-1].nextPage).offset == 1
    fault_detail = get_fault_detail(service.GetPage, results[0].nextPage)
    assert fault_detail["code"] == "NotFound" and "max-memory" in fault_detail["message"]


def test_a_source_is_reread_even_if_two_versions_do_not_fit(deployment):
    line = " ".join(map(str, range(100)))
    configure_memory(deployment.up({"north": [line] * 12_000}), {"north": 18})
    query = ["itemsets", "--dataset=shop", "--min-count=20000"]
    assert run_json_query(deployment, *query)["baskets"] == 12_000
    with open(deployment.directory / "shop0.dat", "a") as file:
        file.write("1\n")
    assert run_json_query(deployment, *query)["baskets"] == 12_001


def write_oversized_query(directory):
    """Returns the arguments of a query whose ranked result takes gigabytes."""
    (directory / "dense.dat").write_text(" ".join(map(str, range(26))) + "\n")
    return ["itemsets", directory / "dense.dat", "--min-count=1", "--format=csv"]


@pytest.mark.heavy
@pytest.mark.parametrize("limit", [resource.RLIMIT_AS, resource.RLIMIT_DATA])
def test_the_default_limit_is_half_of_an_rlimit(tmp_path, limit):
    completed = run(
        *write_oversized_query(tmp_path),
        status=7,
        preexec_fn=lambda: resource.setrlimit(limit, (600 * MIB, 600 * MIB)),
    )
    assert "its memory limit of 300.0" in completed.stderr


@pytest.mark.heavy
def test_daemons_follow_an_address_space_limit(deployment):
    deployment.up(generate_sites(100, 60, 40)).fedmine("down", deployment.root)
    limits = (1024 * MIB, 1024 * MIB)
    run("up", deployment.root, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, limits))
    with ThreadPoolExecutor(16) as pool:
        query = build_query(32, 1, "true")
        results = pool.map(lambda _: send_without_reading(deployment, query).read(), range(16))
        assert {etree.fromstring(entry).findtext(".//{*}total") for entry in results} == {"797738"}
    fault_detail = get_fault_detail(deployment.zeep().MineItemsets, minCount=15)
    assert fault_detail["code"] == "MemoryLimit" and "512.0" in fault_detail["message"]


def run_in_cgroup(directory, cgroup_files, *arguments):
    """Runs fedmine with the test's own cgroup files bound in its mount namespace.

    Returns the finished process and the number of threads that it started.
    """
    mounts = f"1 0 0:1 / {directory} rw - cgroup2 cgroup2 rw"
    for name, text in {"cgroup": "0::/", "mountinfo": mounts, **cgroup_files}.items():
        (directory / name).write_text(f"{text}\n")
    script = 'for name in cgroup mountinfo; do mount --bind $name /proc/$$/$name; done; exec "$@"'
    tracer = ["strace", "--output=trace", "--trace=clone,clone3"]
    command = [*tracer, "unshare", "--mount", "sh", "-ec", script, "sh", FEDMINE, *arguments]
    completed = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    return completed, (directory / "trace").read_text().count("CLONE_THREAD")


@pytest.mark.heavy
def test_the_default_limit_is_half_of_a_cgroup_limit(tmp_path):
    completed, _ = run_in_cgroup(
        tmp_path, {"memory.max": 80 * MIB}, *write_oversized_query(tmp_path)
    )
    assert (
        completed.returncode == 7 and "its memory limit of 40.0" in completed.stderr
    ), completed.stderr


@pytest.mark.heavy
def test_the_default_thread_count_follows_a_cpu_quota(tmp_path):
    (tmp_path / "dense.dat").write_text("\n".join(generate_sites(200, 60, 40)["north"]))

    def count_threads(*options):
        query = ["itemsets", "dense.dat", "--min-count=44", "--format=csv", *options]
        completed, thread_count = run_in_cgroup(tmp_path, {"cpu.max": "50000 100000"}, *query)
        assert completed.returncode == 0, completed.stderr
        return thread_count

    assert count_threads() == count_threads("--threads=1") < count_threads("--threads=2")
