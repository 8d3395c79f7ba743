"""Commands use a bounded number of calls, connections and bytes."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from accounts import add_user, run_json_query, suspended_process, set_policy
from command_line import FEDMINE
from daemons import wait_until
from measurements import MIB, get_call_count, get_metrics
from stream_helpers import append, mine_itemsets


def create_streams(deployment, count):
    """Stream N at the site north gets N % 3 + 1 baskets. Returns the counts by dataset."""
    expected = {f"s{index:04}": index % 3 + 1 for index in range(count)}
    service = deployment.zeep()
    for dataset, basket_count in expected.items():
        service.Append(dataset=dataset, site="north", event=[{"item": ["a"]}] * basket_count)
    return expected


# With the dataset shop, 999 streams reach the proxy's limit of 1,000 datasets.
@pytest.mark.parametrize("stream_count", [30, pytest.param(999, marks=pytest.mark.heavy)])
def test_listing_streams_costs_one_call_per_site(isolated_shop, stream_count):
    expected = create_streams(isolated_shop, stream_count)
    with ThreadPoolExecutor(3) as pool:
        listings = list(
            pool.map(lambda _: run_json_query(isolated_shop, "streams")["streams"], range(3))
        )
    for listing in listings:
        assert {row["dataset"]: row["baskets"] for row in listing} == expected
    wait_until(lambda: get_call_count(isolated_shop, "DescribeStreams", "north") == 3)

    sites = run_json_query(isolated_shop, "sites")["sites"]
    assert {row["dataset"]: row["baskets"] for row in sites if row["dataset"] != "shop"} == expected
    assert get_metrics(isolated_shop, "north")["fedmine_connections"] <= 12


def test_a_rejected_stream_does_not_hide_the_others(isolated_shop):
    create_streams(isolated_shop, 2)
    set_policy(isolated_shop, "north", dataset="s0001")
    rejected, offered = run_json_query(isolated_shop, "streams")["streams"]
    assert rejected["baskets"] is None and "s0000" in rejected["problem"]
    assert (offered["baskets"], offered["problem"]) == (2, None)


def test_progress_polls_do_not_count_against_max_rate(isolated_shop):
    lee = add_user(isolated_shop, "lee", "read=shop", "max-rate=1")
    with ThreadPoolExecutor(1) as pool, suspended_process(isolated_shop.pid("south")):
        result = pool.submit(run_json_query, lee, "itemsets", "--dataset=shop", "--min-count=2")
        wait_until(lambda: get_call_count(isolated_shop, "GetProgress") >= 8)
        job = lee.fedmine("itemsets", "--dataset=shop", "--min-count=1", "--submit").stdout.strip()
    lee.fedmine("job", "wait", job)
    assert len(result.result()["itemsets"]) == 6
    assert 'fedmine_faults_total{code="Busy"}' not in get_metrics(isolated_shop)


@pytest.mark.heavy
def test_appending_a_file_holds_one_batch_at_a_time(isolated_shop):
    lines = [" ".join(f"w{i:07}{j}" for j in range(10)) for i in range(390_000)]
    path = isolated_shop.directory / "words.dat"
    path.write_text("\n".join(lines))
    config = isolated_shop.config_path("client")
    command = [FEDMINE, "append", "--config", config, "--dataset=words", "--site=north", path]
    completed = subprocess.run(
        ["/usr/bin/time", "--format=%M", *command], capture_output=True, text=True, check=True
    )
    assert completed.stdout == f"appended {len(lines)} baskets\n"
    assert int(completed.stderr.splitlines()[-1]) * 1024 < 80 * MIB
    last_basket = mine_itemsets(isolated_shop, "words", "--last=1", "--max-size=1")
    assert last_basket == dict.fromkeys(lines[-1].split(), 1)


@pytest.mark.parametrize("last_line, basket_count", [("1 2", 100_001), ("tea cake", 100_002)])
def test_title_detection_reads_beyond_the_first_chunk(isolated_shop, last_line, basket_count):
    text = "tea cake\n" + "10 20 30\n" * 100_000 + last_line + "\n"
    assert append(isolated_shop, "titled", text).stdout == f"appended {basket_count} baskets\n"
