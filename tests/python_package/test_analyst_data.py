"""Inputs that common pandas operations produce, and keyword values that are taken from frames."""

import collections

import numpy as np
import pandas as pd
import pytest

import fedmine
from result_frames import BASKETS, EXPECTED_COUNTS, ONEHOT_COLUMNS, ORDER_LINES, count_itemsets

ORDERS = pd.DataFrame(ORDER_LINES)
ROW_INDEX = pd.MultiIndex.from_product([[0, 1], [0, 1]], names=["store", "day"])
INPUT_FACTORIES = {
    "unique strings": lambda: ORDERS.astype({"item": "string"}).groupby("order_id").item.unique(),
    "unique categories": lambda: ORDERS.astype("category")
    .astype({"order_id": int})
    .groupby("order_id")
    .item.unique(),
    "deques": lambda: pd.Series(map(collections.deque, BASKETS)),
    "iterators": lambda: map(iter, BASKETS),
    "set of sets": lambda: set(map(frozenset, BASKETS)),
    "missing baskets": lambda: [None, *BASKETS, np.nan, pd.NA],
    "booleans with a multi-index": lambda: pd.DataFrame(ONEHOT_COLUMNS, ROW_INDEX),
    "integers with a multi-index": lambda: pd.DataFrame(ONEHOT_COLUMNS, ROW_INDEX, dtype=int),
    "dummies with repeated ids": lambda: pd.get_dummies(ORDERS.set_index("order_id").item),
}


@pytest.mark.parametrize("name", INPUT_FACTORIES)
def test_input_gives_the_expected_counts(name):
    assert count_itemsets(INPUT_FACTORIES[name]()) == EXPECTED_COUNTS


def test_label_of_digits_is_not_a_position():
    frame = ORDERS.set_axis(["2", "1"], axis="columns")
    assert count_itemsets(frame, basket_column="2", item_column="1") == EXPECTED_COUNTS


def test_float_ids_are_integer_items_in_labels_and_keywords():
    frame = pd.DataFrame({7.0: [1, 1, 0], 8.0: [1, 1, 1]})
    assert count_itemsets(frame, without=[np.float64(8)]) == {(7,): 2}
    assert fedmine.count(frame, itemset=[[7.0, 8.0]])["count"].tolist() == [2]


def test_unused_column_is_not_converted():
    frame = ORDERS.assign(note=[{"text": 1}, *range(len(ORDERS) - 1)])
    assert count_itemsets(frame, basket_column="order_id", item_column="item") == EXPECTED_COUNTS
