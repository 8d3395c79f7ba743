"""A NumPy implementation of docs/reference/recommendations.md, independent of the C code."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction

import numpy as np

MASK = 2**64 - 1
PREDICTOR_COUNT, RIDGE_PENALTY, PASS_COUNT = 32, 20, 20
SUPPORT_WEIGHT = 500_000

# The items of a basket, and its Unix time in microseconds, which is 0 without a time column.
Basket = tuple[frozenset[str], int]


def mix_bits(value: int) -> int:
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 & MASK
    value = (value ^ value >> 27) * 0x94D049BB133111EB & MASK
    return value ^ value >> 31


def hash_item(item: str) -> int:
    value = 0xCBF29CE484222325
    for byte in item.encode():
        value = (value ^ byte) * 0x100000001B3 & MASK
    return mix_bits(value)


def hash_basket(basket: Basket, seed: int) -> int:
    items, time_us = basket
    return mix_bits(mix_bits(seed) + time_us + sum(map(hash_item, items)) & MASK)


def split_baskets(
    baskets: Sequence[Basket], method: str, share: Fraction, seed: int
) -> tuple[list[Basket], list[Basket]]:
    """Returns the training baskets and the test baskets."""
    if method == "time":
        times = sorted(time_us for items, time_us in baskets if len(items) > 1)
        start_us = times[-math.ceil(share * len(times))]
        held_out_flags = [time_us >= start_us for _, time_us in baskets]
    else:
        held_out_flags = [hash_basket(basket, seed) >> 32 < share * 2**32 for basket in baskets]
    flagged_baskets = list(zip(baskets, held_out_flags))
    return (
        [basket for basket, is_held_out in flagged_baskets if not is_held_out],
        [basket for basket, is_held_out in flagged_baskets if is_held_out and len(basket[0]) > 1],
    )


class Model:
    """The dense weight matrix of the combined ranking, indexed by antecedent and consequent."""

    def __init__(self, baskets: Sequence[Basket], min_count: int = 3) -> None:
        names, counts = np.unique(
            [item for items, _ in baskets for item in items], return_counts=True
        )
        self.items, self.counts = names[counts >= min_count].tolist(), counts[counts >= min_count]
        self.indexes = {item: index for index, item in enumerate(self.items)}
        self.pair_counts = np.zeros((len(self.items),) * 2, np.int32)
        for items, _ in baskets:
            indexes = self.get_indexes(items)
            self.pair_counts[np.ix_(indexes, indexes)] += 1
        np.fill_diagonal(self.pair_counts, 0)
        self.pair_counts[self.pair_counts < min_count] = 0
        self.weights = self.fit_weights()
        self.prior_scores = SUPPORT_WEIGHT * self.counts // len(baskets)

    def get_indexes(self, items: Iterable[str]) -> list[int]:
        return sorted(self.indexes[item] for item in items if item in self.indexes)

    def fit_weights(self) -> np.ndarray:
        diagonal = self.counts + RIDGE_PENALTY
        similarities = self.pair_counts.astype(float) ** 2 / diagonal
        predictors = np.argsort(-similarities, axis=1, kind="stable")[:, :PREDICTOR_COUNT]
        targets = np.take_along_axis(self.pair_counts, predictors, axis=1)
        gram_matrices = self.pair_counts[predictors[:, :, None], predictors[:, None, :]]
        solutions = np.zeros(targets.shape)
        for _ in range(PASS_COUNT):
            for column in range(targets.shape[1]):
                residuals = targets[:, column] - (gram_matrices[:, column] * solutions).sum(axis=1)
                solutions[:, column] = np.maximum(residuals / diagonal[predictors[:, column]], 0)
        weights = np.zeros_like(self.pair_counts)
        weights[predictors, np.arange(len(self.items))[:, None]] = np.floor(solutions * 1e6 + 0.5)
        return weights

    def rank_items(self, items: Iterable[str], ranking: str, top: int) -> list[tuple[str, float]]:
        """Returns the first `top` recommended items with their scores."""
        indexes = self.get_indexes(items)
        scores = self.prior_scores + self.weights[indexes if ranking == "combined" else []].sum(
            axis=0
        )
        sort_keys = (scores * 2**20 + self.counts) * len(scores) - np.arange(len(scores))
        sort_keys[indexes] = 0
        best_indexes = np.argpartition(-sort_keys, min(top, len(scores) - 1))[:top]
        best_indexes = sorted(
            best_indexes[sort_keys[best_indexes] > 0], key=lambda i: -sort_keys[i]
        )
        return [(self.items[index], scores[index] / 1e6) for index in best_indexes]


def evaluate_rankings(
    baskets: Sequence[Basket],
    split: str = "hash",
    holdout: str = "0.2",
    top: int = 10,
    hide: int = 1,
    seed: int = 0,
    min_count: int = 3,
) -> list[dict[str, object]]:
    """Returns the expected JSON rows of `fedmine evaluate` with the options of the same names."""
    training_baskets, test_baskets = split_baskets(baskets, split, Fraction(holdout), seed)
    model = Model(training_baskets, min_count)
    test_cases = []
    for basket in test_baskets:
        basket_hash = hash_basket(basket, seed)
        items = sorted(basket[0], key=lambda item: mix_bits(basket_hash ^ hash_item(item)))
        hidden_count = min(hide, len(items) - 1)
        test_cases.append((set(items[:hidden_count]), items[hidden_count:]))
    rows: list[dict[str, object]] = []
    for ranking in "combined", "popularity":
        offers = [dict(model.rank_items(items, ranking, top)) for _, items in test_cases]
        hit_counts = [len(case[0] & offer.keys()) for case, offer in zip(test_cases, offers)]
        hit_basket_count = sum(count > 0 for count in hit_counts)
        rows.append(
            {
                "ranking": ranking,
                "top": top,
                "count": len(test_cases),
                "hits": hit_basket_count,
                "hit_rate": hit_basket_count / len(test_cases),
                "precision": sum(hit_counts) / (top * len(test_cases)),
                "recall": sum(hit_counts) / sum(len(case[0]) for case in test_cases),
                "coverage": len(set().union(*offers)) / len(model.items),
            }
        )
    return rows
