"""Result cache: invalidation, sharing between equivalent queries, and size limits."""

import json
import os
import resource
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from accounts import suspended_process
from daemons import BIN, find_files_containing, get_fault_detail, wait_until


def run_json_query(deployment, *arguments):
    return json.loads(deployment.fedmine(*arguments, "--format", "json").stdout)


def mine_itemsets(deployment, *arguments):
    return run_json_query(deployment, "itemsets", "--min-count", 1, *arguments)


def get_counts(result):
    return {" ".join(row["items"]): row["count"] for row in result["itemsets"]}


def list_entries(deployment, kind):
    rows = run_json_query(deployment, "cache")["cache"]
    return [(row["asked"], row["access_count"]) for row in rows if row["kind"] == kind]


def disable_background_refresh(deployment):
    deployment.configure("proxy", "cache", {"refresh-check": 3600})
    return deployment


def test_equivalent_queries_share_an_entry_and_its_count(isolated_shop):
    first = run_json_query(
        isolated_shop, "rules", "--min-support=20%", "--without=milk", "--without=čaj"
    )
    assert (first["cached"], first["access_count"]) == (False, 1)
    spellings = [
        ["--min-support=0.2"],
        ["--min-count=2", "--threads=1", "--algorithm=apriori"],
        ["--min-support=1/5", "--sites=south,north", "--max-consequent=1", "--allow-missing"],
    ]
    for count, arguments in enumerate(spellings, 2):
        repeated = run_json_query(
            isolated_shop, "rules", *arguments, "--without=čaj", "--without= milk"
        )
        assert (repeated["cached"], repeated["access_count"], repeated["rounds"]) == (
            True,
            count,
            0,
        )
        assert repeated["rules"] == first["rules"] != []
    typed = isolated_shop.zeep().MineRules(minCount=2, withoutItem=["milk", "čaj"])
    assert (typed.cached, typed.accessCount, len(typed.rule)) == (True, 5, len(first["rules"]))
    uncached = run_json_query(
        isolated_shop, "rules", "--min-count=2", "--without=čaj", "--without=milk", "--refresh"
    )
    assert (uncached["cached"], uncached["access_count"]) == (False, 6)
    assert not run_json_query(isolated_shop, "rules", "--min-count=2", "--sites=north")["cached"]
    assert list_entries(isolated_shop, "question") == [
        ("rules --min-support 0.2 --without milk --without 'čaj'", 6),
        ("rules --min-count 2 --sites north", 1),
    ]
    assert list_entries(isolated_shop, "item") == [("milk", 6), ("čaj", 6)]
    assert [entry.accessCount for entry in isolated_shop.zeep().ListCache(top=1).question] == [6]


def test_same_size_rewrite_invalidates_the_cache(isolated_shop):
    service = disable_background_refresh(isolated_shop).zeep()
    path = isolated_shop.directory / "shop1.dat"
    timestamps = path.stat().st_atime_ns, path.stat().st_mtime_ns
    for number in range(10, 40):
        with open(path, "r+") as file:
            file.write(f"new{number}")
        os.utime(path, ns=timestamps)
        for cached in (False, True):
            result = service.MineItemsets(minCount=1)
            assert result.cached == cached and [f"new{number}"] in [s.item for s in result.itemset]
        narrowed = service.MineItemsets(minCount=1, maxSize=1, withItem=[f"new{number}"])
        assert (narrowed.cached, narrowed.total) == (True, 1)


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_row_changed_in_sqlite_changes_the_next_result(deployment, journal):
    database = sqlite3.connect(deployment.directory / "till.db", isolation_level=None)
    database.execute(f"PRAGMA journal_mode = {journal}")
    database.executescript("CREATE TABLE s (basket, item); INSERT INTO s VALUES (1, 'a'), (2, 'b')")
    source = ["till.db", "--sql", "SELECT basket, item FROM s", "--layout", "long"]
    deployment.fedmine("up", deployment.root, "--dataset", "till", *source)
    for item in "cdefg":
        mine_itemsets(deployment)
        assert mine_itemsets(deployment)["cached"]
        database.execute("UPDATE s SET item = ? WHERE basket = 2", item)
        assert get_counts(mine_itemsets(deployment)) == {"a": 1, item: 1}
    database.close()


def test_notes_labels_times_and_the_hierarchy_are_part_of_the_data(deployment):
    sales, groups = deployment.directory / "sales.csv", deployment.directory / "groups.csv"
    groups.write_text("item,aisle\na,one\nb,one\n")
    rows = "id,code,name,day\n1,a,Apple,2024-01-01\n1,b,Bean,2024-01-01\n2,a,Apple,2024-02-01\n"
    sales.write_text(rows + "3,b,Bean,\n")
    columns = ["--basket-column=id", "--item-column=code", "--label-column=name"]
    options = [*columns, "--time-column=day", "--hierarchy=groups.csv"]
    deployment.fedmine("up", deployment.root, "--dataset", "shop", "sales.csv", *options)

    run_json_query(deployment, "rules", "--min-count=1")
    narrowed = mine_itemsets(deployment, "--with=b")
    assert narrowed["cached"] and narrowed["labels"] == {"a": "Apple", "b": "Bean"}
    late = [mine_itemsets(deployment, "--from=2024-01-15") for _ in range(2)]
    assert [(entry["cached"], get_counts(entry)) for entry in late] == [
        (False, {"a": 1}),
        (True, {"a": 1}),
    ]
    assert get_counts(mine_itemsets(deployment, "--level=aisle")) == {"aisle:one": 3}
    assert mine_itemsets(deployment, "--level=aisle")["cached"]
    groups.write_text("item,aisle\na,two\nb,two\n")
    assert get_counts(mine_itemsets(deployment, "--level=aisle")) == {"aisle:two": 3}

    sales.write_text(rows + "3,b,Bean,2024-03-01\n")
    assert get_counts(mine_itemsets(deployment, "--from=2024-01-15")) == {"a": 1, "b": 1}
    sales.write_text(rows.replace("Apple", "Pear"))
    assert mine_itemsets(deployment, "--with=b")["labels"]["a"] == "Pear"
    sales.write_text(rows.replace("Apple", "Pear") + ",a,,2024-01-01\n")
    assert "1 row" in deployment.fedmine("itemsets", "--min-count=1", "--with=b").stderr


def test_cache_hit_requires_the_sites_unless_max_age_is_set(isolated_shop):
    first = mine_itemsets(disable_background_refresh(isolated_shop))
    assert mine_itemsets(isolated_shop)["cached"]
    for site in ("north", "south"):
        assert "cache: itemsets of shop for admin, 1 time: checked" in isolated_shop.log(site)
    isolated_shop.kill("south")
    assert get_fault_detail(isolated_shop.zeep().MineItemsets, minCount=1)["site"] == "south"
    for _ in range(2):
        part = mine_itemsets(isolated_shop, "--allow-missing")
        assert (part["complete"], part["cached"], part["baskets"]) == (False, False, 6)
    old = mine_itemsets(isolated_shop, "--max-age=1h")
    assert old["cached"] and old["complete"] and get_counts(old) == get_counts(first)
    assert isolated_shop.zeep().MineRules(minCount=2, options={"maxAge": 3600}).cached

    (isolated_shop.directory / "shop1.dat").write_text("tea\n")
    isolated_shop.fedmine("up", isolated_shop.root)
    assert mine_itemsets(isolated_shop, "--max-age=1d")["baskets"] == 10
    wait_until(lambda: mine_itemsets(isolated_shop, "--max-age=1")["baskets"] == 7)
    assert "30s" in isolated_shop.fedmine("itemsets", "--max-age=soon", check=False).stderr


def test_concurrent_hits_are_counted_and_reported_to_sites(isolated_shop):
    service = isolated_shop.zeep()
    service.MineItemsets(minCount=1)
    with ThreadPoolExecutor(8) as pool:
        hits = list(pool.map(lambda _: service.MineItemsets(minCount=1), range(80)))
    assert sorted(hit.accessCount for hit in hits) == list(range(2, 82))
    log_lines = [line for line in isolated_shop.log("south").splitlines() if "cache: " in line]
    assert sum(int(line.split(", ")[1].split()[0]) for line in log_lines) == 80


def test_identical_queries_in_flight_are_mined_once(isolated_shop):
    services = [isolated_shop.zeep() for _ in range(6)]
    with ThreadPoolExecutor(len(services)) as pool, suspended_process(isolated_shop.pid("south")):
        calls = [pool.submit(service.MineRules, minCount=1) for service in services]
        wait_until(lambda: "opened" in isolated_shop.log("north"))
    results = [call.result() for call in calls]
    assert sorted(result.cached for result in results) == [False] + [True] * 5
    assert len({str(result.rule) for result in results}) == 1
    assert isolated_shop.log("north").count("opened") == 1


def test_entries_survive_a_restart_and_a_crash(isolated_shop):
    first = mine_itemsets(isolated_shop)
    isolated_shop.fedmine("down", isolated_shop.root)
    isolated_shop.fedmine("up", isolated_shop.root)
    second = mine_itemsets(isolated_shop)
    assert (second["cached"], second["access_count"], get_counts(second)) == (
        True,
        2,
        get_counts(first),
    )
    file = sqlite3.connect(isolated_shop.root / "proxy/state/cache.db")
    wait_until(lambda: file.execute("SELECT access_count FROM entry").fetchall() == [(2,)])
    isolated_shop.kill("proxy")
    isolated_shop.fedmine("up", isolated_shop.root)
    assert run_json_query(isolated_shop, "rules", "--min-count=2")["cached"]
    assert mine_itemsets(isolated_shop)["access_count"] == 3

    isolated_shop.fedmine("down", isolated_shop.root)
    file.executescript("UPDATE result SET packed = substr(packed, 1, length(packed) - 9)")
    isolated_shop.fedmine("up", isolated_shop.root)
    mined = mine_itemsets(isolated_shop)
    assert not mined["cached"] and get_counts(mined) == get_counts(first)

    isolated_shop.fedmine("down", isolated_shop.root)
    file.executescript("PRAGMA user_version = 99")
    file.close()
    check = [BIN / "fedmine-proxy", "--check", "--config", isolated_shop.config_path("proxy")]
    assert b"cache.db has format 99" in subprocess.run(check, capture_output=True).stderr


def test_coldest_entries_are_evicted_and_results_reload_from_disk(isolated_shop):
    isolated_shop.configure("proxy", "cache", {"cache-size": "32K", "cache-memory": "1K"})
    service = isolated_shop.zeep()

    def count_item(item):
        return service.CountItemsets(itemset=[{"item": [item]}])

    for _ in range(3):
        count_item("bread")
    for number in range(40):
        count_item(f"once{number}")
    queries = [name for name, _ in list_entries(isolated_shop, "question")]
    assert 5 < len(queries) < 16
    assert "count --itemset once39" in queries and "count --itemset once0" not in queries
    assert count_item("bread").accessCount == 4


def test_entry_popularity_decays(isolated_shop):
    service = isolated_shop.zeep()
    for item, times in [("bread", 4), ("milk", 2)]:
        for _ in range(times):
            service.CountItemsets(itemset=[{"item": [item]}])
    isolated_shop.fedmine("down", isolated_shop.root)
    with sqlite3.connect(isolated_shop.root / "proxy/state/cache.db") as file:
        file.execute("UPDATE entry SET used_us = used_us - 2 * 86400e6 WHERE access_count = 4")
    file.close()
    isolated_shop.configure("proxy", "cache", {"cache-size": "4K"})
    assert list_entries(isolated_shop, "question") == [("count --itemset milk", 2)]
    assert isolated_shop.zeep().CountItemsets(itemset=[{"item": ["milk"]}]).cached


def test_popular_entries_are_refreshed_in_the_background(isolated_shop):
    isolated_shop.configure("proxy", "cache", {"refresh-check": 1})
    for _ in range(3):
        mine_itemsets(isolated_shop)
    run_json_query(isolated_shop, "contrast")
    (isolated_shop.directory / "new.dat").write_text("tea\n")
    (isolated_shop.directory / "new.dat").replace(isolated_shop.directory / "shop1.dat")
    wait_until(lambda: "itemsets of shop for (cache)" in isolated_shop.log("proxy"))
    result = mine_itemsets(isolated_shop)
    assert (result["cached"], result["access_count"], result["baskets"]) == (True, 4, 7)
    assert not run_json_query(isolated_shop, "contrast")["cached"]


def test_a_full_disk_fails_no_query(isolated_shop):
    pid = isolated_shop.pid("proxy")
    original_limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, original_limits[1]))
    first = mine_itemsets(isolated_shop)
    wait_until(lambda: "the cache continues in memory only" in isolated_shop.log("proxy"))
    assert mine_itemsets(isolated_shop)["cached"]
    resource.prlimit(pid, resource.RLIMIT_FSIZE, original_limits)
    isolated_shop.fedmine("down", isolated_shop.root)
    isolated_shop.fedmine("up", isolated_shop.root)
    later = mine_itemsets(isolated_shop)
    assert (later["cached"], later["access_count"], get_counts(later)) == (
        True,
        3,
        get_counts(first),
    )


def test_removing_an_upload_erases_what_was_derived_from_it(isolated_shop):
    (isolated_shop.directory / "more.dat").write_text("bread telltale\n")
    target = ["--dataset=shop", "--site=north"]
    isolated_shop.fedmine("upload", *target, "--id=more", "more.dat")
    job = isolated_shop.fedmine("itemsets", "--min-count=1", "--submit").stdout.strip()
    assert "telltale" in isolated_shop.fedmine("job", "fetch", job).stdout
    service = isolated_shop.zeep()
    token = service.MineRules(minCount=1, pageSize=1).nextPage
    wait_until(
        lambda: b"telltale" in (isolated_shop.root / "proxy/state/cache.db-wal").read_bytes()
    )

    isolated_shop.fedmine("uploads", "remove", "more", *target)
    assert not find_files_containing(isolated_shop.root / "proxy/state", "telltale")
    assert "purged" in isolated_shop.fedmine("job", "fetch", job, check=False).stderr
    assert get_fault_detail(service.GetPage, token)["code"] == "NotFound"
    assert "telltale" not in get_counts(mine_itemsets(isolated_shop, "--max-age=1h"))
