"""The cache's listing shows a reader only that reader's own queries."""

from accounts import add_user, run_json_query

SECRET_QUERY = ("itemsets", "--dataset=shop", "--min-count=2", "--with=butter")


def list_cache(user):
    return {row["asked"]: row["access_count"] for row in run_json_query(user, "cache")["cache"]}


def test_a_reader_sees_only_own_queries(isolated_shop):
    ann = add_user(isolated_shop, "ann", "read=shop")
    bob = add_user(isolated_shop, "bob", "read=shop")
    owner = add_user(isolated_shop, "owner", "administer=shop")
    for _ in range(2):
        ann.fedmine(*SECRET_QUERY)
    listing = bob.zeep().ListCache()
    assert (list_cache(bob), listing.entries, listing.bytes, listing.item) == ({}, 0, 0, [])

    # An equivalent query shares the cache entry, but not its query text or access count.
    bob.fedmine("itemsets", "--dataset=shop", "--min-support=20%", "--with=butter")
    isolated_shop.fedmine("down", isolated_shop.root)
    isolated_shop.fedmine("up", isolated_shop.root)
    line = "itemsets --min-count 2 --with butter"
    assert list_cache(ann) == {line: 2, "butter": 2}
    assert list_cache(bob) == {"itemsets --min-support 0.2 --with butter": 1, "butter": 1}
    assert list_cache(owner)["butter"] == 3

    isolated_shop.fedmine("user", "revoke", "ann")
    assert list_cache(add_user(isolated_shop, "ann", "read=shop")) == {}
