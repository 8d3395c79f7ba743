"""A brute-force miner of sequential patterns and rules, and helpers to compare results with it.

A sequence is a list of (time, items) events in order, and a pattern is a tuple of sorted tuples.
"""

import functools
import itertools
import random
from fractions import Fraction


def generate_sequences(seed, sequence_count=30, items="abcd"):
    generator = random.Random(seed)
    return [
        [
            (time, set(generator.sample(items, generator.choice([1, 1, 2]))))
            for time in sorted(generator.sample(range(1, 13), generator.randint(1, 5)))
        ]
        for _ in range(sequence_count)
    ]


def list_rows(sequences, prefix="s"):
    """Returns one (sequence key, time, item) row for each item of each event."""
    return [
        (f"{prefix}{index}", time, item)
        for index, sequence in enumerate(sequences)
        for time, items in sequence
        for item in sorted(items)
    ]


def meets_limits(indexes, times, limits):
    """Checks an occurrence against `limits`, such as {"max-gap": "2", "max-span": "5s"}."""
    for name, text in limits.items():
        points = times if text.endswith("s") else indexes
        limit = int(text.removesuffix("s"))
        gaps = [second - first for first, second in itertools.pairwise(points)]
        if name == "min-gap" and any(gap < limit for gap in gaps):
            return False
        if name == "max-gap" and any(gap > limit for gap in gaps):
            return False
        if name == "max-span" and sum(gaps) > limit:
            return False
    return True


@functools.cache
def list_subsets(items):
    sizes = range(1, len(items) + 1)
    return [subset for size in sizes for subset in itertools.combinations(sorted(items), size)]


def list_occurrences(sequence, limits):
    """Yields (event indexes, pattern) for every occurrence of any pattern in `sequence`."""
    for length in range(1, len(sequence) + 1):
        for indexes in itertools.combinations(range(len(sequence)), length):
            if meets_limits(indexes, [sequence[index][0] for index in indexes], limits):
                events = (list_subsets(frozenset(sequence[index][1])) for index in indexes)
                yield from ((indexes, pattern) for pattern in itertools.product(*events))


def count_patterns(sequences, min_count, limits=None):
    counts = {}
    for sequence in sequences:
        for pattern in {pattern for _, pattern in list_occurrences(sequence, limits or {})}:
            counts[pattern] = counts.get(pattern, 0) + 1
    return {pattern: count for pattern, count in counts.items() if count >= min_count}


def get_rank_key(pattern, count):
    elements = [(item, position == 0) for event in pattern for position, item in enumerate(event)]
    return -count, len(elements), elements


def rank_patterns(counts):
    return sorted(counts.items(), key=lambda entry: get_rank_key(*entry))


def rank_rules(sequences, min_count, limits):
    """Returns (pattern, count, confidence, lift) for every rule, in the documented order."""
    counts = count_patterns(sequences, min_count, limits)
    rules = []
    for pattern, count in counts.items():
        if len(pattern) > 1 and len(pattern[-1]) == 1:
            confidence = Fraction(count, counts[pattern[:-1]])
            lift = confidence * len(sequences) / counts[pattern[-1:]]
            rules.append((pattern, count, confidence, lift))
    return sorted(rules, key=lambda rule: (-rule[2], -rule[3], get_rank_key(*rule[:2])))


def select_recommendations(rules, history, limits):
    """Returns the first of `rules` for each item that could be the event after `history`."""
    event_limits = {name: text for name, text in limits.items() if not text.endswith("s")}
    sequence = [(0, items) for items in [*history, {"next"}]]
    antecedents = {
        pattern[:-1]
        for indexes, pattern in list_occurrences(sequence, event_limits)
        if indexes[-1] == len(history)
    }
    best_rules = {}
    for rule in rules:
        if rule[0][:-1] in antecedents:
            best_rules.setdefault(rule[0][-1], rule)
    return list(best_rules.values())


def list_result_patterns(result):
    """Returns (pattern, count) for each row of the JSON `result`, including any consequent."""
    return [
        (tuple(map(tuple, [*row["events"], *filter(None, [row.get("consequent")])])), row["count"])
        for row in result["sequences"]
    ]
