"""Summaries of a stream's whole history, against exact counts."""

import random

from watch_helpers import LIVE, append, run_json_command, generate_baskets, compute_exact_counts


def get_bounds(deployment, *arguments):
    rows = run_json_command(deployment, "summary", *arguments, *LIVE)["itemsets"]
    return {tuple(row["items"]): (row["min_count"], row["max_count"]) for row in rows}


def test_bounds_hold_past_retention_and_a_crash(isolated_shop):
    isolated_shop.configure("north", "stream live", {"keep-baskets": 1000})
    rng = random.Random(1)
    common, shifted = generate_baskets(rng, 3000), generate_baskets(rng, 3000, "x y", 0.3)
    history = []
    for site, pool, size in [
        ("north", common, 70_000),
        ("south", shifted, 20_000),
        ("north", shifted, 9_000),
    ]:
        batch = rng.choices(pool, k=size)
        append(isolated_shop, site, batch)
        history += batch
    before = get_bounds(isolated_shop, "itemsets", "--min-support", "0.2%", "--max-size", 3)
    isolated_shop.kill("north")
    isolated_shop.fedmine("up", isolated_shop.root)
    after = get_bounds(isolated_shop, "itemsets", "--min-support", "0.2%", "--max-size", 3)
    assert run_json_command(isolated_shop, "itemsets", *LIVE)["baskets"] < len(history)

    exact = compute_exact_counts(history, 3)
    frequent = {items for items, count in exact.items() if count >= 0.002 * len(history)}
    for actual in (before, after):
        assert frequent <= set(actual)
        for items, (low, high) in actual.items():
            assert low <= exact[items] <= high <= low + 0.001 * len(history), items
        assert any(low < high for low, high in actual.values())
    assert get_bounds(isolated_shop, "items", "--top", 1) == {("i0",): (exact["i0",],) * 2}

    # The sites differ in size, so unweighted samples would estimate x at 17% instead of 9%.
    sampled = get_bounds(
        isolated_shop, "itemsets", "--sample", "--min-support", "3%", "--max-size", 3
    )
    misses = [items for items, (low, high) in sampled.items() if not low <= exact[items] <= high]
    assert len(sampled) > 50 and len(misses) <= len(sampled) / 3
    low, high = sampled["x", "y"]
    assert abs((low + high) / 2 - exact["x", "y"]) < 0.02 * len(history) > high - low
    summary = isolated_shop.zeep().Summarize(
        MineRules={"dataset": "live", "minSupport": "0.05", "minConfidence": "0.99"}, sample=True
    )
    assert summary.baskets == len(history)
    assert summary.sampled == 10_000 + round(20_000 * 10_000 / 79_000)
    (rule,) = [entry for entry in summary.estimate if entry.pattern.item == ["x"]]
    assert rule.pattern.consequent == ["y"] and 0.98 < rule.minConfidence < rule.maxConfidence == 1


def test_a_summary_rejects_what_it_cannot_bound(deployment):
    deployment.up({"north": ["a"] * 50})
    append(deployment, "north", ["a b"] * 5000 + ["c d"] * 30)
    assert get_bounds(deployment, "itemsets", "--sample", "--with=c", "--min-size=2") == {
        ("c", "d"): (30, 30)
    }
    for line, reason in {
        "itemsets --dataset live --min-count 5": "could miss",
        "itemsets --dataset live --last 5": "whole history",
        "itemsets --dataset live --kind closed": "requires --sample",
        "itemsets --dataset live --sample --min-count 5": "--min-support",
        "rules --dataset live": "--sample",
        "items --dataset shop": "only streams",
    }.items():
        assert reason in deployment.fedmine("summary", *line.split(), check=False).stderr, line
    deployment.configure("north", "policy", {"floor": 31})
    for arguments in (["itemsets"], ["itemsets", "--sample"]):
        rejected = deployment.fedmine("summary", *arguments, *LIVE, check=False)
        assert "(floor = 31) forbids summaries" in rejected.stderr
    deployment.configure("north", "policy", {"operation": "itemsets", "floor": 1})
    assert "summary" in deployment.fedmine("summary", "items", *LIVE, check=False).stderr
