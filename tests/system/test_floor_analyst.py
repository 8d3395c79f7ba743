"""Simulates a differencing attack: random queries under a floor while the data changes.

Basket i contains the item "not-j" for every j other than i. The count of "not-i" is therefore less
than the number of baskets exactly if basket i contributes to the result, although no count is
small.
"""

import contextlib
import os
import random
import sqlite3
from datetime import datetime, timedelta, timezone

import pytest

from accounts import add_user, run_json_query
from daemons import wait_until
from watch_helpers import get_watch_counts

FLOOR = 4
BASKET_LIMIT = 180
STEP_COUNT = 45
START = datetime(2025, 3, 1, tzinfo=timezone.utc)
SITES = ["north", "south", "west"]
COLUMNS = ["--basket-column=basket", "--item-column=item", "--time-column=time"]
SINGLE_ITEMS = ["--max-size=1", f"--min-count={FLOOR}"]
SEEDS = range(int(os.environ.get("FEDMINE_FLOOR_SEEDS", 1)))


def list_items(basket):
    return [f"not-{other}" for other in range(BASKET_LIMIT) if other != basket]


def recover_baskets(basket_count, item_counts):
    baskets = frozenset(
        basket
        for basket in range(BASKET_LIMIT)
        if basket_count > 0 and item_counts.get(f"not-{basket}") != basket_count
    )
    assert len(baskets) == basket_count
    return baskets


def recover_from_itemsets(result):
    counts = {itemset["items"][0]: itemset["count"] for itemset in result["itemsets"]}
    return recover_baskets(result["baskets"], counts)


class Simulation:
    """Interleaves data changes with an analyst's queries. Subclasses store the baskets."""

    def __init__(self, deployment, seed):
        self.deployment = deployment
        self.random = random.Random(seed)
        self.times = {}  # Timestamp of every basket ever created.
        self.sites = {}  # Site of every existing basket.
        self.clock = START
        self.results = {}  # Maps a set of baskets to the first query over it.
        self.saved_count = 0

    def create_baskets(self, site, count):
        """Creates `count` baskets at `site`, of which 20% have a late timestamp."""
        baskets = range(len(self.times), len(self.times) + count)
        assert baskets.stop < BASKET_LIMIT
        for basket in baskets:
            self.clock += timedelta(seconds=self.random.randint(1, 5000))
            is_late = self.random.random() < 0.2
            self.times[basket] = self.choose_time() if is_late else self.clock
            self.sites[basket] = site
        return list(baskets)

    def choose_time(self):
        span_seconds = int((self.clock - START).total_seconds())
        return START + timedelta(seconds=self.random.randint(0, span_seconds))

    def choose_range(self):
        start, end = sorted([self.choose_time(), self.choose_time()])
        bounds = [
            f"--from={start.isoformat()}",
            f"--before={(end + timedelta(hours=9)).isoformat()}",
        ]
        return self.random.choice([[], bounds, bounds[:1], bounds[1:]])

    def choose_scope(self):
        sites = self.random.choice([[], ["--sites=north"], ["--sites=south,west"]])
        return sites + self.choose_range()

    def record_result(self, baskets, query):
        for other, other_query in self.results.items():
            assert len(baskets ^ other) == 0 or len(baskets ^ other) >= FLOOR, (query, other_query)
        self.results.setdefault(baskets, query)

    def check_stated_ranges(self, result, baskets, published):
        """Checks the time range in each site's note against the baskets in the result."""
        for note in result.get("notes", []):
            if "the range to blocks: from" not in note:
                continue
            arguments = note.replace(",", "").split()
            start, end = (
                datetime.fromisoformat(arguments[arguments.index(w) + 1])
                for w in ("from", "before")
            )
            at_site = {basket for basket in published if self.sites[basket] + ":" == arguments[0]}
            in_range = {basket for basket in at_site if start <= self.times[basket] < end}
            assert baskets & at_site <= in_range, note
            assert "excluding" in note or baskets & at_site == in_range, note

    def query_itemsets(self, *options):
        result = run_json_query(self.analyst, "itemsets", "--dataset=data", *SINGLE_ITEMS, *options)
        baskets = recover_from_itemsets(result)
        assert baskets <= self.sites.keys(), f"an erased basket is in {options}"
        self.record_result(baskets, options)
        return result, baskets

    def run_queries(self):
        _, published = self.query_itemsets("--max-age=1d")
        for _ in range(2):
            options = self.choose_scope() + self.random.choice(
                [[], ["--max-age=1d"], ["--refresh"]]
            )
            if self.random.random() < 0.15:
                options.append("--save=results")
                self.saved_count += 1
            self.check_stated_ranges(*self.query_itemsets(*options), published)
        return published

    def restart_daemon(self):
        self.deployment.kill(self.random.choice(["proxy", *SITES]))
        self.deployment.fedmine("up", self.deployment.root)

    def run(self):
        self.analyst = add_user(self.deployment, "analyst", "read=data", "write=/results")
        for step in range(STEP_COUNT):
            self.run_queries()
            if step % 15 == 14:
                self.restart_daemon()
            self.change_data(self.random.choice(SITES))
        for version in range(1, self.saved_count + 1):
            saved = run_json_query(self.analyst, "knowledge", "show", f"results@{version}")
            self.record_result(recover_from_itemsets(saved), "a saved result")
        assert len(self.results) > 10 and self.saved_count > 0


class TableSimulation(Simulation):
    """Each site has a table in a database."""

    def __init__(self, deployment, seed, *options):
        super().__init__(deployment, seed)
        self.deleted = {}
        for site in SITES:
            self.create_baskets(site, 13)
            self.write_source(site)
        sources = [f"{site}={site}.sqlite" for site in SITES]
        query = "--sql=SELECT * FROM lines"
        up = ["up", deployment.root, "--dataset=data", f"--floor={FLOOR}"]
        deployment.fedmine(*up, *sources, query, *COLUMNS, *options)

    def list_source_baskets(self, site):
        return [basket for basket in self.sites if self.sites[basket] == site]

    def list_rows(self, baskets):
        return [(b, item, self.times[b].isoformat()) for b in baskets for item in list_items(b)]

    def write_source(self, site):
        path = self.deployment.directory / f"{site}.sqlite"
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE IF NOT EXISTS lines (basket, item, time)")
            database.execute("DELETE FROM lines")
            rows = self.list_rows(self.list_source_baskets(site))
            database.executemany("INSERT INTO lines VALUES (?, ?, ?)", rows)

    def change_data(self, site):
        action = self.random.choice(["insert", "insert", "delete", "reinsert"])
        count = self.random.choice([1, 1, 2, FLOOR + 1])
        if action == "insert":
            self.create_baskets(site, count)
        elif action == "delete":
            baskets = self.list_source_baskets(site)
            for basket in self.random.sample(baskets, min(count, len(baskets))):
                self.deleted[basket] = self.sites.pop(basket)
        else:
            for basket in [b for b in self.deleted if self.deleted[b] == site][-count:]:
                self.sites[basket] = self.deleted.pop(basket)
        self.write_source(site)

    def check_liveness(self):
        """Checks that adding FLOOR new baskets publishes all pending baskets."""
        for site in SITES:
            self.create_baskets(site, FLOOR)
            self.write_source(site)
        assert self.run_queries() == self.sites.keys()


class UploadSimulation(TableSimulation):
    def __init__(self, deployment, seed):
        self.uploads = {}  # Maps an upload ID to its site and baskets.
        super().__init__(deployment, seed)

    def list_source_baskets(self, site):
        uploaded = {basket for _, baskets in self.uploads.values() for basket in baskets}
        return [basket for basket in super().list_source_baskets(site) if basket not in uploaded]

    def change_data(self, site):
        action = self.random.choice(["source"] * 4 + ["upload", "remove"])
        if action == "source" or (action == "remove" and not self.uploads):
            super().change_data(site)
        elif action == "upload":
            baskets = self.create_baskets(site, self.random.choice([1, FLOOR + 1]))
            rows = [("basket", "item", "time"), *self.list_rows(baskets)]
            text = "".join(f"{basket},{item},{time}\n" for basket, item, time in rows)
            (self.deployment.directory / "upload.csv").write_text(text)
            name = f"upload-{baskets[0]}"
            target = ["--dataset=data", f"--site={site}", f"--id={name}"]
            self.deployment.fedmine("upload", *target, "upload.csv", *COLUMNS)
            self.uploads[name] = site, baskets
        else:
            name = self.random.choice(sorted(self.uploads))
            site, baskets = self.uploads.pop(name)
            self.deployment.fedmine("uploads", "remove", name, "--dataset=data", f"--site={site}")
            for basket in baskets:
                del self.sites[basket]

    def run_queries(self):
        options = [f"--top={BASKET_LIMIT}", *self.choose_scope()]
        described = run_json_query(self.analyst, "describe", "--dataset=data", *options)
        counts = {row["item"]: row["count"] for row in described["top"]}
        self.record_result(recover_baskets(described["baskets"], counts), options)
        return super().run_queries()


class PrivateSimulation(TableSimulation):
    def choose_scope(self):
        return []


class StreamSimulation(Simulation):
    """The site south drops old events, and a watch covers a window of all sites."""

    def __init__(self, deployment, seed):
        super().__init__(deployment, seed)
        deployment.up({site: ["a"] for site in SITES}, f"--floor={FLOOR}")
        deployment.edit("proxy", "watches", {"interval-ms": 5})
        deployment.configure("south", "stream data", {"keep-baskets": 18})
        for site in SITES:
            self.append_events(site, 10)
        deployment.fedmine(
            "watch", "add", "itemsets", "recent", "--dataset=data", "--last=14", *SINGLE_ITEMS
        )

    def append_events(self, site, count):
        """The field `bit` identifies the first 50 events in a sum."""
        rows = [
            f"{self.times[b].isoformat()},{2**b if b < 50 else 0},{' '.join(list_items(b))}\n"
            for b in self.create_baskets(site, count)
        ]
        (self.deployment.directory / "events.csv").write_text("time,bit,items\n" + "".join(rows))
        columns = ["--time-column=time", "--field-column=bit", "--item-column=items"]
        target = ["--dataset=data", f"--site={site}"]
        self.deployment.fedmine("append", *target, "events.csv", *columns, "--item-separator= ")

    def change_data(self, site):
        self.append_events(site, self.random.choice([1, 1, 1, 3]))

    def choose_range(self):
        hours = self.random.randint(1, 30)
        windows = [
            f"--last={self.random.randint(1, 15)}",
            f"--within={hours}h",
            f"--tumbling={hours}h",
        ]
        return self.random.choice([super().choose_range(), [self.random.choice(windows)]])

    def run_queries(self):
        if len(self.times) <= 50:
            options = self.choose_scope() + self.random.choice([[], ["--every=6h"]])
            rows = run_json_query(
                self.analyst, "aggregate", "--dataset=data", "--field=bit", *options
            )
            for row in rows["aggregates"]:
                baskets = frozenset(b for b in range(50) if int(row["sum"]) >> b & 1)
                assert len(baskets) == row["count"]
                self.record_result(baskets, options)
        wait_until(self.record_watch)
        return super().run_queries()

    def record_watch(self):
        """Records the watch's result. Returns False if there is none yet after a restart."""
        try:
            counts = {
                key[0][0]: count
                for key, count in get_watch_counts(self.deployment, "recent").items()
            }
        except AssertionError:
            return False
        self.record_result(recover_baskets(max(counts.values()), counts), "a watch")
        return True


@pytest.mark.parametrize("seed", SEEDS)
def test_results_over_tables_and_uploads_differ_by_the_floor(deployment, seed):
    simulation = UploadSimulation(deployment, seed)
    simulation.run()
    simulation.check_liveness()


@pytest.mark.parametrize("seed", SEEDS)
def test_results_over_a_private_dataset_differ_by_the_floor(deployment, seed):
    simulation = PrivateSimulation(deployment, seed, "--private")
    simulation.run()
    simulation.check_liveness()


@pytest.mark.parametrize("seed", SEEDS)
def test_results_over_a_stream_differ_by_the_floor(deployment, seed):
    StreamSimulation(deployment, seed).run()
