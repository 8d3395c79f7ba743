"""Tests that cached results are updated incrementally, and equal the results of mining."""

import contextlib
import hashlib
import itertools
import json
import random
import re
import sqlite3

import pytest
import requests

from accounts import reload_config
from daemons import wait_until
from fault_injection_proxy import FaultInjectionProxy
from release_client import ReleaseClient, encode_step

SITES = ["north", "south", "east"]
ITEMS = [f"i{index}" for index in range(60)]
ITEM_WEIGHTS = [1 / (index + 2) for index in range(len(ITEMS))]
COUNT_QUERY = "itemsets --min-count 50"
DERIVED_QUERIES = [
    "rules --min-count 50 --min-confidence 40%",
    "recommend --min-count 50 --basket i3 --basket i5",
    "itemsets --min-count 50 --kind closed",
    "itemsets --top 30",
]


def generate_baskets(generator, count):
    return [
        " ".join(sorted(set(generator.choices(ITEMS, ITEM_WEIGHTS, k=generator.randint(1, 9)))))
        for _ in range(count)
    ]


def write_baskets(path, baskets):
    path.write_text("".join(f"{basket}\n" for basket in baskets))
    return path


class Shop:
    """A deployment with a file at each site, and a copy of all baskets for mining them locally."""

    def __init__(self, deployment, seed, *up_options):
        self.deployment = deployment
        self.generator = random.Random(seed)
        self.files = {site: generate_baskets(self.generator, 1000) for site in SITES}
        self.uploaded_baskets = []
        deployment.up(self.files, *up_options)
        # A background refresh would perform the updates that the tests count.
        deployment.configure("proxy", "cache", {"refresh-check": 3600})

    def rewrite_file(self, site, added_baskets=(), removed_count=0):
        baskets = self.files[site]
        for _ in range(removed_count):
            baskets.pop(self.generator.randrange(len(baskets)))
        for basket in added_baskets:
            baskets.insert(self.generator.randrange(len(baskets)), basket)
        write_baskets(self.deployment.directory / f"shop{SITES.index(site)}.dat", baskets)

    def upload(self, site, baskets, *options):
        path = write_baskets(self.deployment.directory / "upload.dat", baskets)
        self.deployment.fedmine("upload", "--dataset", "shop", "--site", site, path, *options)
        self.uploaded_baskets += baskets

    def run_query(self, query, *options):
        return run_query(self.deployment, f"{query} --dataset shop", *options)

    def check_query(self, query):
        """Asserts that `query` is exact, and returns whether it updated a cached result."""
        baskets = [basket for site in SITES for basket in self.files[site]]
        return check_query(self.deployment, query, "shop", baskets + self.uploaded_baskets)


def run_query(deployment, query, *options):
    return deployment.fedmine(*query.split(), *options, "--format", "csv").stdout


def get_update_count(deployment):
    url = deployment.url.rsplit("/", 1)[0] + "/metrics"
    text = requests.get(url, auth=deployment.credentials, timeout=30).text
    return int(re.search(r"(?m)^fedmine_answers_updated_total (\d+)", text)[1])


def check_query(deployment, query, dataset, baskets, *proxy_options):
    """Asserts that `query` equals mining `baskets`, and returns whether it was an update."""
    previous_count = get_update_count(deployment)
    actual = run_query(deployment, query, "--dataset", dataset, *proxy_options)
    pooled_path = write_baskets(deployment.directory / "pooled.dat", baskets)
    assert actual == run_query(deployment, query, pooled_path)
    assert actual.count("\n") > 3
    return get_update_count(deployment) == previous_count + 1


@pytest.mark.parametrize("seed", [1, 2])
def test_random_insertions_and_deletions_give_exact_updates(deployment, seed):
    shop = Shop(deployment, seed)
    assert not shop.check_query(COUNT_QUERY)
    were_updates = []
    for step, query in enumerate([COUNT_QUERY, *DERIVED_QUERIES] * 3):
        for site in shop.generator.sample(SITES, shop.generator.randint(1, 3)):
            added_baskets = generate_baskets(shop.generator, shop.generator.randint(0, 6))
            if step % 4 == 1:
                shop.upload(site, [*added_baskets, f"i0 step{step}"])
            else:
                shop.rewrite_file(site, added_baskets, shop.generator.randint(1, 6))
        were_updates.append(shop.check_query(query))
        shop.check_query(COUNT_QUERY)
    # A query is mined when the accumulated changes have exhausted the margin.
    assert were_updates[0] and were_updates.count(False) <= 3, were_updates


@pytest.mark.parametrize("items", ["new1 new2 i0", "i0 i50 i51"])
def test_itemsets_that_outgrow_the_margin_are_mined(deployment, items):
    shop = Shop(deployment, 3)
    for query in [f"{COUNT_QUERY} --max-size 2", COUNT_QUERY]:
        shop.check_query(query)
        were_updates = []
        for site in SITES * 2:
            shop.rewrite_file(site, [items] * 3)
            were_updates.append(shop.check_query(query))
        assert set(were_updates) == {True, False}


def test_falling_threshold_is_updated_within_the_margin(deployment):
    shop = Shop(deployment, 4)
    query = "itemsets --min-support 2%"
    shop.check_query(query)
    # The minimum count starts at 60 with a margin of 5, and falls by 2 in each step.
    were_updates = []
    for site in [*SITES, "north"]:
        shop.rewrite_file(site, removed_count=100)
        were_updates.append(shop.check_query(query))
    assert were_updates == [True, True, False, True]


def test_margin_does_not_count_towards_the_result_limit(deployment):
    shop = Shop(deployment, 10)
    shop.upload("north", [" ".join(f"long{index}" for index in range(20))] * 49)
    deployment.configure("proxy", "jobs", {"max-results": 5000})
    shop.check_query(COUNT_QUERY)


@pytest.mark.parametrize("min_count", [10, 20])
def test_first_repeat_at_a_low_threshold_is_updated(deployment, min_count):
    shop = Shop(deployment, 12)
    query = f"itemsets --min-count {min_count}"
    shop.check_query(query)
    shop.rewrite_file("north", generate_baskets(shop.generator, 3))
    assert shop.check_query(query)


def test_margin_does_not_count_towards_the_memory_limit(deployment):
    generator = random.Random(13)
    baskets = generate_baskets(generator, 2000)
    # Only the margin contains these items. The agent uses 4 MB without them, and 7 MB with them.
    for item_index in range(3000):
        for basket_index in generator.sample(range(len(baskets)), 49):
            baskets[basket_index] += f" rare{item_index}"
    deployment.up({"north": baskets})
    deployment.configure("north", "agent", {"max-memory": "5500K", "threads": 1})
    check_query(deployment, COUNT_QUERY, "shop", baskets)


def test_unchanged_site_receives_no_step_of_an_update(deployment):
    shop = Shop(deployment, 11)
    with contextlib.closing(FaultInjectionProxy(deployment, "south", False)) as relay:
        deployment.configure("proxy", "sites", {})
        shop.check_query(COUNT_QUERY)
        messages = []

        async def record_message(_job, _number, message):
            messages.append(message)
            return message

        relay.reset(record_message)
        shop.rewrite_file("north", ["i20 i21 i22 i23"])
        assert shop.check_query(COUNT_QUERY)
        assert any(b"<site:OpenJob" in message for message in messages)
        assert not any(b"<site:Step" in message for message in messages)


def encode_string(text):
    return bytes([len(text)]) + text.encode() + b"\0"


def pack_single_item(item):
    """Returns the packed form of a tracked set that contains only the itemset of `item`."""
    return b"\1" + encode_string(item) + b"\1\1\0"


class HistoryClient(ReleaseClient):
    """Sends the steps of an update to an agent."""

    ADVANCE_WINDOW, SELECT_PART, COMPARE_VERSION, COUNT_DELTA, RETAIN_VERSION = 0, 1, 6, 7, 8
    RETAINED_HASH = hashlib.sha256(pack_single_item("milk")).hexdigest()

    def open_itemsets_job(self, job):
        return self.open_job(job, operation="itemsets").get_element("version")

    def send_history_step(self, job, code, fields):
        step = encode_step("STEP_HISTORY", code) + fields
        return self.call_operation("Step", f"<job>{job}</job>", step=step)

    def retain_version(self, job):
        fields = encode_string(self.RETAINED_HASH)
        assert self.send_history_step(job, self.RETAIN_VERSION, fields).status == 200

    def compare_version(self, job, version, itemsets_hash=RETAINED_HASH):
        """Opens `job`, and returns whether the agent has retained `version`."""
        self.open_itemsets_job(job)
        fields = encode_string(version) + encode_string(itemsets_hash)
        return self.send_history_step(job, self.COMPARE_VERSION, fields).attachment[0] == 1

    def advance_window(self, job, serial):
        """Returns whether the agent had the checkpoint `serial`, for the open `job`."""
        fields = encode_string("watch") + bytes([serial])
        return self.send_history_step(job, self.ADVANCE_WINDOW, fields).attachment[0] == 1

    def count_item(self, job, item):
        limits = bytes([32, 127])
        return self.send_history_step(job, self.COUNT_DELTA, limits + pack_single_item(item))


def test_deleted_rows_are_counted_only_for_the_retained_itemsets(deployment):
    deployment.up({"north": ["milk bread", "milk insulin", "bread"]})
    client = HistoryClient(deployment, "north")
    version = client.open_itemsets_job("first")
    client.retain_version("first")
    write_baskets(deployment.directory / "shop0.dat", ["milk bread", "bread"])

    assert client.compare_version("update", version)
    # The reply has no count in the added baskets, and a count of 1 in the deleted baskets.
    assert client.count_item("update", "milk").attachment == bytes([1, 0, 1, 1, 0, 0])
    assert client.count_item("update", "insulin").status != 200

    assert client.compare_version("select", version)
    expired_part = bytes([2])
    assert client.send_history_step("select", client.SELECT_PART, expired_part).status != 200

    other_hash = hashlib.sha256(pack_single_item("insulin")).hexdigest()
    assert not client.compare_version("other", version, other_hash)


def test_job_opened_before_a_removal_cannot_retain_its_version(deployment):
    deployment.up({"north": ["milk bread"]})
    path = write_baskets(deployment.directory / "upload.dat", ["milk insulin"])
    deployment.fedmine("upload", "--dataset=shop", "--site=north", "--id=batch", path)
    client = HistoryClient(deployment, "north")
    version = client.open_itemsets_job("first")
    deployment.fedmine("uploads", "remove", "--dataset=shop", "--site=north", "batch")
    client.retain_version("first")
    assert not client.compare_version("update", version)


def test_removals_release_the_checkpoints_of_watches(deployment):
    deployment.up({"north": ["milk bread"]})
    site_options = ["--dataset=shop", "--site=north"]
    client = HistoryClient(deployment, "north")
    serials = itertools.count()

    def upload_batch(basket, *options):
        path = write_baskets(deployment.directory / "upload.dat", [basket])
        deployment.fedmine("upload", *site_options, "--id=batch", path, *options)

    def has_checkpoint():
        serial = next(serials)
        client.open_itemsets_job(f"job{serial}")
        return client.advance_window(f"job{serial}", serial)

    upload_batch("milk insulin")
    assert [has_checkpoint(), has_checkpoint()] == [False, True]
    upload_batch("milk aspirin", "--replace")
    assert [has_checkpoint(), has_checkpoint()] == [False, True]
    reload_config(deployment, "north")
    assert [has_checkpoint(), has_checkpoint()] == [False, True]

    client.open_itemsets_job("early")
    deployment.fedmine("uploads", "remove", *site_options, "batch")
    assert not client.advance_window("early", next(serials))
    assert not has_checkpoint(), "a job from before the removal has stored its window"


def test_top_k_query_is_updated_from_its_own_result(deployment):
    shop = Shop(deployment, 5)
    were_updates = []
    for _ in range(5):
        were_updates.append(shop.check_query("itemsets --top 40"))
        shop.rewrite_file("north", generate_baskets(shop.generator, 1))
    assert were_updates[2:] == [True] * 3


def test_appends_and_new_rows_are_updated(deployment):
    generator = random.Random(6)
    rows = []

    def insert_rows(baskets):
        with contextlib.closing(sqlite3.connect(deployment.directory / "shop.sqlite")) as database:
            database.execute("CREATE TABLE IF NOT EXISTS sales (basket INTEGER, item TEXT)")
            for basket in baskets:
                rows.append(basket)
                values = [(len(rows), item) for item in basket.split()]
                database.executemany("INSERT INTO sales VALUES (?, ?)", values)
            database.commit()

    insert_rows(generate_baskets(generator, 3000))
    source_options = [
        "--sql=SELECT basket, item FROM sales",
        "--increasing-column=basket",
        "--basket-column=basket",
        "--item-column=item",
    ]
    deployment.fedmine("up", deployment.root, "--dataset=shop", "a=shop.sqlite", *source_options)
    deployment.configure("proxy", "cache", {"refresh-check": 3600})
    events = []
    for step, count in enumerate([3000, 5, 5]):
        events += generate_baskets(generator, count)
        path = write_baskets(deployment.directory / "events.dat", events[-count:])
        deployment.fedmine("append", "--dataset=live", "--site=a", path)
        insert_rows(generate_baskets(generator, 5))
        assert [
            check_query(deployment, COUNT_QUERY, "shop", rows),
            check_query(deployment, COUNT_QUERY, "live", events),
            check_query(deployment, COUNT_QUERY, "live", events[-2500:], "--last=2500"),
        ] == [step > 0] * 3


def test_query_is_mined_when_an_update_does_not_apply(deployment):
    shop = Shop(deployment, 7)
    shop.check_query(COUNT_QUERY)
    shop.rewrite_file("north", generate_baskets(shop.generator, 900))
    assert not shop.check_query(COUNT_QUERY), "a large change"

    shop.rewrite_file("north", removed_count=1)
    shop.run_query(COUNT_QUERY, "--refresh")
    assert get_update_count(deployment) == 0

    deployment.kill("north")
    shop.rewrite_file("north", removed_count=1)
    deployment.fedmine("up", deployment.root)
    assert not shop.check_query(COUNT_QUERY), "the agent no longer has the earlier version"

    reload_config(deployment, "north")
    shop.rewrite_file("north", removed_count=1)
    assert not shop.check_query(COUNT_QUERY), "the reload has released the earlier version"

    shop.upload("south", ["i1 i2"], "--id=batch")
    assert shop.check_query(COUNT_QUERY)
    deployment.fedmine("uploads", "remove", "--dataset=shop", "--site=south", "batch")
    shop.uploaded_baskets.clear()
    assert not shop.check_query(COUNT_QUERY), "the removal has purged the cache"


@pytest.mark.parametrize("up_option", ["--floor=3", "--private"])
def test_sites_that_hide_counts_are_never_updated(deployment, up_option):
    shop = Shop(deployment, 8, up_option)
    previous_output = shop.run_query(COUNT_QUERY)
    shop.rewrite_file("north", ["i0 i1"] * 6)
    assert (
        previous_output != shop.run_query(COUNT_QUERY) == shop.run_query(COUNT_QUERY, "--refresh")
    )
    assert get_update_count(deployment) == 0


def get_watch_patterns(deployment):
    output = deployment.fedmine("watch", "show", "trends", "--format=json").stdout
    return {tuple(sorted(row["items"])): row["count"] for row in json.loads(output)["patterns"]}


def test_watch_is_mined_again_only_when_the_margin_is_exhausted(deployment):
    shop = Shop(deployment, 9)
    shop.upload("north", ["i0"])
    query = ["itemsets", "trends", "--dataset=shop", "--min-count=40"]
    deployment.fedmine("watch", "add", *query)

    count = get_watch_patterns(deployment)[("i0", "i1")]
    shop.upload("north", ["i0 i1 new1"] * 5)
    wait_until(lambda: get_watch_patterns(deployment)[("i0", "i1")] == count + 5)
    assert deployment.zeep().ListWatches()[0].minings == 1
    shop.upload("north", ["new1 new2 i0"] * 40)
    wait_until(lambda: get_watch_patterns(deployment).get(("i0", "new1", "new2")) == 40)
    assert deployment.zeep().ListWatches()[0].minings == 2


def test_watch_sends_no_site_the_items_added_at_another(deployment):
    shop = Shop(deployment, 14)
    shop.rewrite_file("north", generate_baskets(shop.generator, 4000))
    messages = []

    async def record_message(_job, _number, message):
        messages.append(message)
        return message

    def upload_and_wait(baskets):
        """Uploads `baskets` to north, and returns how often the watch has been mined."""
        shop.upload("north", baskets)
        all_baskets = itertools.chain(*shop.files.values(), shop.uploaded_baskets)
        expected_count = sum("i0" in basket.split() for basket in all_baskets)
        wait_until(lambda: get_watch_patterns(deployment)[("i0",)] == expected_count)
        return deployment.zeep().ListWatches()[0].minings

    with contextlib.closing(FaultInjectionProxy(deployment, "south", False)) as relay:
        deployment.configure("proxy", "sites", {})
        deployment.fedmine(
            "watch", "add", "itemsets", "trends", "--dataset=shop", "--min-count=400"
        )
        relay.reset(record_message)
        # A change of more than 2,048 baskets is searched, and a smaller change is counted.
        assert upload_and_wait(["i0 insulin"] * 20) == 1
        assert upload_and_wait(["i0 insulin"] * 150 + ["i0"] * 2000) == 1
        assert not any(b"insulin" in message for message in messages)
        assert upload_and_wait(["i0 insulin"] * 400) == 2
        assert any(b"insulin" in message for message in messages), "a frequent item is sent"


def test_incremental_reads_keep_each_basket_whole(deployment):
    generator = random.Random(15)
    baskets = []

    def insert_rows(rows):
        with contextlib.closing(sqlite3.connect(deployment.directory / "shop.sqlite")) as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS sales (id INTEGER PRIMARY KEY, basket, item)"
            )
            database.executemany("INSERT INTO sales (basket, item) VALUES (?, ?)", rows)
            database.commit()

    def insert_baskets(count):
        first_index = len(baskets)
        baskets.extend(generate_baskets(generator, count))
        indexes = range(first_index, len(baskets))
        insert_rows([(index, item) for index in indexes for item in baskets[index].split()])

    insert_baskets(3000)
    source_options = [
        "--sql=SELECT id, basket, item FROM sales",
        "--increasing-column=id",
        "--basket-column=basket",
        "--item-column=item",
    ]
    deployment.fedmine("up", deployment.root, "--dataset=shop", "a=shop.sqlite", *source_options)
    for step in range(8):
        check_query(deployment, COUNT_QUERY, "shop", baskets)
        insert_baskets(1)
        if step == 5:
            # These rows extend baskets in the first segment and in a later segment.
            for index in [7, 3002]:
                insert_rows([(index, "i0"), (index, "i1")])
                baskets[index] = " ".join({*baskets[index].split(), "i0", "i1"})
