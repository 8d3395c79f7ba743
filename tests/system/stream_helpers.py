"""Helpers for the stream tests."""

import itertools
import json
import os
import subprocess
from collections import Counter

from command_line import FEDMINE


def append(shop, dataset, text, *options, site="north", name="in.dat", check=True):
    (shop.directory / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return shop.fedmine("append", "--dataset", dataset, "--site", site, name, *options, check=check)


def open_pipe(shop, dataset, *options, site="north", stdin=subprocess.PIPE):
    return subprocess.Popen(
        [FEDMINE, "append", "--dataset", dataset, "--site", site, "-", *options],
        env={**os.environ, "FEDMINE_CONFIG": str(shop.root / "client.conf")},
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def query_dataset(shop, command, dataset, *options):
    completed = shop.fedmine(command, "--dataset", dataset, *options, "--format", "json")
    return json.loads(completed.stdout)


def get_itemset_counts(result):
    return {" ".join(sorted(entry["items"])): entry["count"] for entry in result["itemsets"]}


def mine_itemsets(shop, dataset, *options):
    return get_itemset_counts(query_dataset(shop, "itemsets", dataset, "--min-count", 1, *options))


def count_by_brute_force(baskets):
    counts = Counter()
    for basket in baskets:
        items = sorted(set(basket))
        for size in range(1, len(items) + 1):
            counts.update(map(" ".join, itertools.combinations(items, size)))
    return dict(counts)


def get_stream_status(shop, dataset, site="north"):
    listed = json.loads(shop.fedmine("streams", "--format", "json").stdout)["streams"]
    actual = [entry for entry in listed if (entry["dataset"], entry["site"]) == (dataset, site)]
    return actual[0] if actual else {"baskets": None}


def format_baskets(baskets):
    return "".join(" ".join(basket) + "\n" for basket in baskets)
