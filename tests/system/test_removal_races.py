"""Queries concurrent with the removal or creation of data return the old or the new result."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

from lxml import etree

import stream_helpers
from accounts import parse_fault
from daemons import new_session, build_operation

DATASET = "<dataset>shared</dataset>"
REQUESTS = [
    build_operation("MineItemsets", f"{DATASET}<minCount>1</minCount>"),
    build_operation("DescribeDataset", DATASET),
]


@contextlib.contextmanager
def record_outcomes(deployment):
    """Yields a set that collects the basket count or fault of queries that run during the block."""
    outcomes = set()
    stop_event = threading.Event()
    url, credentials = deployment.url, deployment.credentials

    def query_until_stopped(request):
        session = new_session()
        while not stop_event.is_set():
            response = session.post(url, data=request, auth=credentials, timeout=60)
            baskets = etree.fromstring(response.content).findtext(".//{*}baskets")
            outcomes.add(int(baskets) if response.ok else parse_fault(response))

    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(query_until_stopped, request) for request in REQUESTS]
        try:
            yield outcomes
        finally:
            stop_event.set()
        for future in futures:
            future.result()


def test_queries_during_the_removal_of_a_last_upload(isolated_shop):
    (isolated_shop.directory / "one.dat").write_text("tea\n")
    isolated_shop.fedmine("upload", "--dataset=shared", "--site=north", "one.dat")
    service = isolated_shop.zeep()
    with record_outcomes(isolated_shop) as outcomes:
        for _ in range(15):
            isolated_shop.fedmine("upload", "--dataset=shared", "--site=south", "--id=x", "one.dat")
            service.RemoveUpload(dataset="shared", site="south", id="x")
    assert outcomes == {1, 2}


def test_queries_during_the_creation_and_removal_of_a_stream(isolated_shop):
    stream_helpers.append(isolated_shop, "shared", "tea\n")
    with record_outcomes(isolated_shop) as outcomes:
        for _ in range(15):
            stream_helpers.append(isolated_shop, "shared", "tea\n", site="south")
            isolated_shop.fedmine("streams", "remove", "--dataset=shared", "--site=south")
    assert outcomes == {1, 2}


def test_queries_never_count_a_partly_erased_stream(isolated_shop):
    batch_count = 150  # A site erases 16 batches per commit.
    stream_helpers.append(isolated_shop, "shared", "tea\n")
    service = isolated_shop.zeep()
    for _ in range(batch_count):
        service.Append(dataset="shared", site="south", event=[{"item": ["tea"]}])
    with record_outcomes(isolated_shop) as outcomes:
        isolated_shop.fedmine("streams", "remove", "--dataset=shared", "--site=south")
    assert outcomes and outcomes <= {1, 1 + batch_count}
