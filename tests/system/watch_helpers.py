"""Helpers for the watch tests: seeded baskets for the stream `live`, and result accessors."""

import collections
import itertools
import json

from daemons import wait_until

LIVE = ["--dataset", "live"]


def generate_baskets(rng, n_baskets, planted="", share=0.0, n_items=14):
    def generate_basket():
        items = [f"i{item}" for item in range(n_items) if rng.random() < 0.6 / (1 + item / 2)]
        return " ".join(items + [planted] * (rng.random() < share)) or "none"

    return [generate_basket() for _ in range(n_baskets)]


def append(deployment, site, lines):
    (deployment.directory / "batch.dat").write_text("\n".join(lines) + "\n")
    deployment.fedmine("append", *LIVE, "--site", site, "batch.dat")


def run_json_command(deployment, *arguments):
    return json.loads(deployment.fedmine(*arguments, "--format", "json").stdout)


def get_pattern_key(pattern):
    return tuple(tuple(pattern.get(side, ())) for side in ("items", "antecedent", "consequent"))


def compute_exact_counts(lines, max_size):
    counts = collections.Counter()
    for line, times in collections.Counter(lines).items():
        for size in range(1, max_size + 1):
            for itemset in itertools.combinations(sorted(line.split()), size):
                counts[itemset] += times
    return counts


def get_watches(deployment):
    return {
        watch["name"]: watch for watch in run_json_command(deployment, "watch", "list")["watches"]
    }


def get_watch_counts(deployment, name):
    patterns = run_json_command(deployment, "watch", "show", name)["patterns"]
    return {
        get_pattern_key(entry): entry["count"] for entry in patterns if entry["status"] != "faded"
    }


def list_events(deployment, *arguments, after=0):
    arguments = "watch", "follow", *arguments, "--after", after, "--wait", 0, "--format", "json"
    return list(map(json.loads, deployment.fedmine(*arguments).stdout.splitlines()))


def append_and_wait(deployment, site, lines):
    """Appends `lines`, which must fit in one batch, and waits until every watch has updated."""
    before = get_watches(deployment)
    append(deployment, site, lines)
    wait_until(
        lambda: all(
            watch["updates"] > before[name]["updates"]
            for name, watch in get_watches(deployment).items()
        )
    )
