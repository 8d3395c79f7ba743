"""Brute-force references for `fedmine compare` and the statistical tests of rules."""

import itertools
import math
import random
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction

Basket = frozenset[str]
Items = tuple[str, ...]
# The success count and the trial count of a binomial sample.
Sample = tuple[int, int]
# Maps an antecedent and a consequent, which is empty for an itemset, to a sample for each side.
Comparison = dict[tuple[Items, Items], tuple[Sample, Sample]]


def generate_baskets(seed: int, basket_count: int, pair_probability: float = 0) -> list[Basket]:
    """Returns baskets of independent items, plus both a and b with `pair_probability`."""
    generator = random.Random(seed)
    baskets = []
    for _ in range(basket_count):
        items = {item for item in "abcdef" if generator.random() < 0.3} or {"g"}
        has_pair = generator.random() < pair_probability
        baskets.append(frozenset(items | {"a", "b"} if has_pair else items))
    return baskets


def count_itemsets(baskets: Iterable[Basket]) -> Counter[Items]:
    """Returns the count of every itemset that occurs, including the empty itemset."""
    return Counter(
        itemset
        for basket in baskets
        for size in range(len(basket) + 1)
        for itemset in itertools.combinations(sorted(basket), size)
    )


def remove_item(itemset: Items, item: str) -> Items:
    return tuple(other_item for other_item in itemset if other_item != item)


def compare_patterns(
    group: list[Basket],
    baseline: list[Basket],
    min_support: Fraction,
    min_confidence: Fraction | None = None,
) -> Comparison:
    """Returns the itemsets, or with `min_confidence` the rules, that qualify on either side."""
    group_counts, baseline_counts = count_itemsets(group), count_itemsets(baseline)
    comparison: Comparison = {}
    for counts in (group_counts, baseline_counts):
        for itemset, count in counts.items():
            if not itemset or count < min_support * counts[()]:
                continue
            conditions: dict[tuple[Items, Items], Items] = {(itemset, ()): ()}
            if min_confidence is not None:
                conditions = {
                    (antecedent, (item,)): antecedent
                    for item in itemset
                    if (antecedent := remove_item(itemset, item))
                    and count >= min_confidence * counts[antecedent]
                }
            for pattern, condition in conditions.items():
                comparison[pattern] = (
                    (group_counts[itemset], group_counts[condition]),
                    (baseline_counts[itemset], baseline_counts[condition]),
                )
    return comparison


def compute_one_sided_p(sample: Sample, baseline: Sample) -> float:
    """Returns the p-value of Fisher's exact test for a higher ratio in `sample`."""
    total_successes = sample[0] + baseline[0]
    tail_weight = sum(
        math.comb(sample[1], count) * math.comb(baseline[1], total_successes - count)
        for count in range(sample[0], total_successes + 1)
    )
    return tail_weight / math.comb(sample[1] + baseline[1], total_successes)


def compute_correction_factor(pattern_count: int, layer_number: int, layer_count: int) -> float:
    """Returns adjusted_p / p_value for a layer of `pattern_count` patterns."""
    return pattern_count * layer_number * (layer_number + 1) * layer_count / (layer_count + 1)
