"""Results that the cache derives from a more general result equal uncached results."""

import json
import random

import pytest

ITEMS = [f"i{number}" for number in range(14)]
MIN_COUNT = 4
VOLATILE_KEYS = ("cached", "access_count", "rounds", "wire_bytes")


def generate_sites(rng):
    """Generates dense baskets with implied items and one universal item, to vary the search."""
    shares = [rng.uniform(0.15, 0.8) for _ in ITEMS]
    implied = [rng.sample(ITEMS, 2) for _ in range(4)]

    def generate_basket():
        items = {item for item, share in zip(ITEMS, shares) if rng.random() < share}
        items |= {then for first, then in implied if first in items}
        return " ".join(sorted(items | {"i0"}))

    return {
        site: [generate_basket() for _ in range(rng.randint(20, 40))] for site in ("a", "b", "c")
    }


def generate_query(rng, min_count):
    def choose_option(option, values, share=0.25):
        return [f"--{option}={rng.choice(values)}"] if rng.random() < share else []

    items = iter(rng.sample(ITEMS, len(ITEMS)))

    def choose_item_option(option, share=0.25):
        return choose_option(option, [next(items)], share)

    query = rng.choice(["itemsets"] * 3 + ["rules"] * 2 + ["recommend", "count"])
    if query == "count":
        sets = [rng.sample(ITEMS, rng.randint(1, 3)) for _ in range(rng.randint(1, 3))]
        return [query, *(f"--itemset={','.join(entry)}" for entry in sets)]
    arguments = [
        query,
        *choose_option("min-count", range(min_count, 40), 0.9),
        *choose_option("top", [1, 7, 50]),
    ]
    arguments += (
        choose_option("max-size", range(3, 7))
        + choose_item_option("without")
        + choose_item_option("without")
    )
    arguments += choose_option("without-any", ["i1*", "*3"], 0.1)
    if query == "recommend":
        arguments += [f"--basket={next(items)}" for _ in range(rng.randint(1, 5))]
    else:
        arguments += choose_option("kind", ["closed", "maximal", "generators"], 0.5)
        arguments += (
            choose_option("min-size", [2, 3])
            + choose_item_option("with")
            + choose_item_option("with")
        )
        arguments += choose_option("with-any", ["i1*", "*2", "i0"], 0.2)
    if query == "rules":
        arguments += choose_option("consequent-any", ["i1*", "*3"], 0.2)
        arguments += choose_item_option("consequent") + choose_item_option("antecedent", 0.1)
        arguments += choose_option("max-consequent", [2]) + ["--non-redundant"] * (
            rng.random() < 0.25
        )
    if query != "itemsets":
        arguments += choose_option("min-confidence", ["60%", "90%"], 0.8) + choose_option(
            "measures", ["all"], 0.1
        )
    return arguments


def run_query(deployment, arguments):
    completed = deployment.fedmine(*arguments, "--format=json")
    result = json.loads(completed.stdout)
    comparable = {name: value for name, value in result.items() if name not in VOLATILE_KEYS}
    comparable["sites"] = [{**site, "as_of": None} for site in result["sites"]]
    return result["cached"], comparable, completed.stderr


def compare_with_uncached(deployment, arguments):
    """Asserts that the result equals an uncached one, and returns whether it was a cache hit."""
    cached, *result = run_query(deployment, arguments)
    assert [False, *result] == list(run_query(deployment, [*arguments, "--refresh"])), arguments
    return cached


@pytest.mark.parametrize("seed, wide", [(1, "itemsets"), (2, "rules")])
def test_narrower_queries_are_derived_from_cached_itemsets(deployment, seed, wide):
    rng = random.Random(seed)
    deployment.up(generate_sites(rng))
    deployment.fedmine(wide, f"--min-count={MIN_COUNT}", "--format=fimi")
    queries = [generate_query(rng, MIN_COUNT) for _ in range(100)]
    mined = [arguments for arguments in queries if not compare_with_uncached(deployment, arguments)]
    # Counting a rare itemset, or searching for a threshold, may need counts below the cached
    # minimum.
    assert len(mined) < 20, mined


def test_derived_results_are_exact_for_any_cache_content(deployment):
    """Each uncached result is stored, so later queries are derived from varied entries."""
    rng = random.Random(3)
    deployment.up(generate_sites(rng))
    deployment.fedmine("itemsets", "--top=60")
    assert compare_with_uncached(deployment, ["itemsets", "--top=10"])
    assert not compare_with_uncached(deployment, ["itemsets", "--top=61"])
    for kind in ("closed", "maximal"):
        deployment.fedmine("itemsets", "--min-count=8", f"--kind={kind}")
        assert compare_with_uncached(
            deployment, ["itemsets", "--min-count=8", f"--kind={kind}", "--with=i3"]
        )
    assert compare_with_uncached(deployment, ["itemsets", "--min-count=9", "--kind=closed"])
    assert not compare_with_uncached(deployment, ["itemsets", "--min-count=9", "--kind=maximal"])
    n_cached = sum(compare_with_uncached(deployment, generate_query(rng, 1)) for _ in range(100))
    assert 20 < n_cached < 100
