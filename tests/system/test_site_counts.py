"""Per-site counts are taken from the search's replies, and equal a direct count of each site."""

import random

import pytest

from command_line import run_json_query, write_sites


def generate_baskets(shape):
    """Returns dense baskets with perfect extensions, or sparse ones with over 64 frequent items."""
    generator = random.Random(shape)
    if shape == "sparse":
        return [
            {f"i{int(generator.random() ** 2 * (90 + index // 4))}" for _ in range(6)}
            for index in range(400)
        ]
    baskets = [{f"i{i}" for i in range(11) if generator.random() < 0.6} for _ in range(50)]
    return [items | {"always"} | ({"twin"} if "i3" in items else set()) for items in baskets]


@pytest.mark.parametrize("shape, min_count", [("dense", 6), ("sparse", 2), ("sparse", 7)])
@pytest.mark.parametrize(
    "query",
    [
        "itemsets --per-site",
        "itemsets --per-site --kind=closed",
        "itemsets --per-site --with=i0 --max-size=4",
        "itemsets --per-site --min-size=2 --with-any=i1 --with-any=i3 --algorithm=fp-growth",
        "rules --per-site --min-confidence=0.3",
        "contrast",
    ],
)
def test_site_counts_equal_a_direct_count(tmp_path, shape, min_count, query):
    sites = write_sites(tmp_path, [" ".join(items) for items in generate_baskets(shape)], 3)
    site_baskets = [[set(line.split()) for line in path.read_text().splitlines()] for path in sites]
    result = run_json_query(*query.split(), *sites, f"--min-count={min_count}")
    patterns = result.get("itemsets") or result["rules"]
    assert patterns
    for pattern in patterns:
        items = set(pattern.get("items") or pattern["antecedent"] + pattern["consequent"])
        expected = [sum(items <= basket for basket in baskets) for baskets in site_baskets]
        assert list(pattern["site_counts"].values()) == expected


@pytest.mark.parametrize("shape, min_count", [("dense", 2), ("sparse", 2)])
@pytest.mark.parametrize("kind", ["all", "closed"])
def test_site_counts_add_little_traffic(tmp_path, shape, min_count, kind):
    sites = write_sites(tmp_path, [" ".join(items) for items in generate_baskets(shape)], 3)
    arguments = ["itemsets", *sites, f"--min-count={min_count}", f"--kind={kind}", "--threads=1"]
    plain_bytes = run_json_query(*arguments)["wire_bytes"]
    assert run_json_query(*arguments, "--per-site")["wire_bytes"] < 1.3 * plain_bytes
