"""A packed result counts as leased memory until it has been sent."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from daemons import build_operation, wait_until
from measurements import get_metrics
from test_memory_limits import configure_memory, generate_sites, send_without_reading


@pytest.mark.heavy
def test_a_job_waits_for_the_memory_of_unread_packed_cache_hits(deployment):
    configure_memory(deployment.up(generate_sites(100, 60, 40)), {"proxy": 64})
    query = build_operation(
        "AskPacked",
        "<query><question>itemsets</question>"
        "<setting><name>min-count</name><value>32</value></setting></query>",
    )
    with send_without_reading(deployment, query) as first_response:
        assert first_response.status == 200
        result_bytes = len(first_response.read())

    def get_restart_count():
        return get_metrics(deployment)["fedmine_job_restarts_total"]

    futures = []
    with ThreadPoolExecutor(1) as pool:
        while get_restart_count() == 0:
            assert len(futures) < 40
            futures.append(pool.submit(send_without_reading, deployment, query, 1024))
            wait_until(lambda: futures[-1].done() or get_restart_count() > 0, 120)
        assert get_metrics(deployment)["fedmine_answers_cached_total"] >= len(futures) - 1 > 0
        for future in futures[:-1]:
            with future.result() as response:
                assert response.status == 200
        with futures[-1].result() as response:
            assert response.status == 200
            assert response.length == pytest.approx(result_bytes, abs=1024)
