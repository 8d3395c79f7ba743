"""Removing a stream erases it at its site and from all derived data at the proxy."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from accounts import add_user, get_denial_message, set_policy
from conftest import SHOP
from daemons import Deployment, find_files_containing, wait_until
from stream_helpers import append, query_dataset, mine_itemsets, get_stream_status
from watch_helpers import get_watch_counts


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    instance = Deployment(tmp_path_factory.mktemp("removal"))
    try:
        instance.up(SHOP).configure("north", "stream log", {"follow": "../../app.log"})
        instance.fedmine("site", "grant", "north", "log")
        yield instance
    finally:
        instance.close()


def build_removal(dataset, node="north"):
    return "streams", "remove", "--dataset", dataset, "--site", node


def get_watched_counts(site, name):
    return {" ".join(key[0]): count for key, count in get_watch_counts(site, name).items()}


def get_summary(site, dataset, *arguments):
    arguments = "summary", *arguments, "--dataset", dataset, "--min-support=10%", "--format=csv"
    return site.fedmine(*arguments).stdout


def test_nothing_of_a_removed_stream_stays_in_any_file(site):
    append(site, "gone", "kept\n", site="south")
    append(site, "gone", "mistake tea\n" * 600000, "--id", "monday")
    site.fedmine("watch", "add", "itemsets", "eye", "--dataset=gone", "--min-count=1", "--last=9")
    assert mine_itemsets(site, "gone")["mistake"] == 600000 and "mistake" in get_summary(
        site, "gone", "items"
    )
    assert {"streams.db", "summaries.db"} <= {
        n.split("-")[0] for n in find_files_containing(site.root, "mistake")
    }

    assert site.fedmine(*build_removal("gone")).stdout == "removed\n"
    assert find_files_containing(site.root, "mistake") == set()
    assert mine_itemsets(site, "gone", "--max-age=1h") == {"kept": 1}
    assert "not found at the site" in site.fedmine(*build_removal("gone"), check=False).stderr

    append(site, "gone", "jam\n", "--id", "monday")
    for restart in (False, True):
        if restart:
            site.kill("north")
            site.fedmine("up", site.root)
        assert mine_itemsets(site, "gone", "--last", 5) == {"kept": 1, "jam": 1}
        wait_until(lambda: get_watched_counts(site, "eye") == {"kept": 1, "jam": 1})
        for arguments in (["items"], ["itemsets", "--sample"]):
            assert "jam" in get_summary(site, "gone", *arguments)
            assert "mistake" not in get_summary(site, "gone", *arguments)

    for node in ("north", "south"):
        site.fedmine(*build_removal("gone", node))
    assert "unknown dataset" in site.fedmine("describe", "--dataset=gone", check=False).stderr
    site.fedmine("upload", "--dataset=gone", "--site=north", "shop0.dat")


def test_tailed_log_is_not_reread_after_removal(site):
    with (site.directory / "app.log").open("a", buffering=1) as log:
        log.write("old\n" * 30)
        wait_until(lambda: get_stream_status(site, "log")["baskets"] == 30)
        site.fedmine("watch", "add", "itemsets", "tail", "--dataset=log", "--min-count=20")
        assert site.zeep().RemoveStream("log", "north") is True
        assert get_stream_status(site, "log")["baskets"] == 0
        log.write("new\n" * 30)
    wait_until(lambda: get_watched_counts(site, "tail") == {"new": 30})
    site.kill("north")
    site.fedmine("up", site.root)
    assert mine_itemsets(site, "log") == {"new": 30}


def test_appends_and_queries_concurrent_with_removals_are_exact(site):
    def send():
        service = site.zeep()
        for _ in range(60):
            service.Append("race", "north", None, [{"item": ["a", "b"]}] * 3)

    append(site, "race", "a b\n" * 3, site="south")
    service = site.zeep()
    with ThreadPoolExecutor() as pool:
        sender = pool.submit(send)
        while not sender.done():
            service.RemoveStream("race", "north")
            result = query_dataset(site, "itemsets", "race", "--min-count", 1)
            assert [entry["count"] for entry in result["itemsets"]] == [result["baskets"]] * 3
        sender.result()
    append(site, "race", "a b\n")
    total = mine_itemsets(site, "race")["a"]
    assert total % 3 == 1 and f"{total},{total}," in get_summary(site, "race", "items")


def test_only_an_administrator_removes_and_only_what_the_site_allows(isolated_shop):
    append(isolated_shop, "clicks", "a\n")
    assert "administer" in get_denial_message(
        add_user(isolated_shop, "till", "write=clicks"), *build_removal("clicks")
    )
    assert "not a stream" in isolated_shop.fedmine(*build_removal("shop"), check=False).stderr
    isolated_shop.configure("north", "collector", {"accept": "other"})
    assert "accept in [collector]" in get_denial_message(isolated_shop, *build_removal("clicks"))
    set_policy(isolated_shop, "north", operation="itemsets")
    assert "remove-stream" in get_denial_message(isolated_shop, *build_removal("clicks"))
    assert mine_itemsets(isolated_shop, "clicks") == {"a": 1}
