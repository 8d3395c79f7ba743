"""Compares itemsets and all common rule measures with mlxtend's on public data."""

import lzma
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mlxtend.frequent_patterns import apriori, association_rules
from mlxtend.preprocessing import TransactionEncoder

import fedmine

TABLES_DIRECTORY = Path(os.environ["FEDMINE_SHARED"], "data", "tables")
EQUAL_NAMES = "support confidence lift leverage conviction jaccard certainty kulczynski".split()
MLXTEND_NAMES = {name: name for name in EQUAL_NAMES} | {
    "antecedent_support": "antecedent support",
    "consequent_support": "consequent support",
    "zhang": "zhangs_metric",
}


def load_groceries():
    with lzma.open(TABLES_DIRECTORY / "groceries.csv.xz", "rt") as lines:
        baskets = [[item.strip() for item in line.split(",")] for line in lines]
    return baskets, {}, baskets


def load_online_retail():
    frame = pd.read_csv(TABLES_DIRECTORY / "online-retail.csv.xz")
    baskets = frame.groupby("InvoiceNo")["StockCode"].agg(set).tolist()
    return frame, {"basket_column": "InvoiceNo", "item_column": "StockCode"}, baskets


def index_by_items(frame, *list_columns):
    keys = zip(*(frame[column].tolist() for column in list_columns))
    return frame.set_axis([str([sorted(items) for items in key]) for key in keys]).sort_index()


# No threshold equals the support or confidence of a pattern, where mlxtend's rounding would differ.
@pytest.mark.parametrize(
    "load_data, min_support", [(load_groceries, 0.003), (load_online_retail, 0.0125)]
)
def test_results_equal_those_of_mlxtend(load_data, min_support):
    data, keywords, baskets = load_data()
    encoder = TransactionEncoder()
    onehot = pd.DataFrame(encoder.fit_transform(baskets), columns=encoder.columns_)
    # Omitting the infrequent items only shortens mlxtend's run.
    frequent_columns = onehot.loc[:, onehot.mean() >= min_support]
    mlxtend_itemsets = apriori(frequent_columns, min_support, use_colnames=True, low_memory=True)
    expected = index_by_items(mlxtend_itemsets, "itemsets")
    for source, source_keywords in (data, keywords), (onehot, {}):
        itemsets = fedmine.itemsets(source, min_support=min_support, **source_keywords)
        pd.testing.assert_series_equal(
            index_by_items(itemsets, "items")["support"], expected["support"], rtol=1e-12
        )

    mlxtend_rules = association_rules(mlxtend_itemsets, len(onehot), min_threshold=0.20001)
    expected = index_by_items(mlxtend_rules, "antecedents", "consequents")
    rules = fedmine.rules(
        data,
        min_support=min_support,
        min_confidence=0.20001,
        max_consequent=99,
        measures="all",
        **keywords,
    )
    actual = index_by_items(rules, "antecedent", "consequent")
    assert len(actual) > 400 and actual.index.equals(expected.index)
    for name, mlxtend_name in MLXTEND_NAMES.items():
        np.testing.assert_allclose(actual[name], expected[mlxtend_name], rtol=1e-9, err_msg=name)
