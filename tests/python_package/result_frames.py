"""Converts result frames to plain values that tests can compare."""

import fedmine

BASKETS = [["bread", "čaj"], ["bread", "čaj", "milk"], ["bread"], ["milk"]]
EXPECTED_COUNTS = {("bread",): 3, ("milk",): 2, ("čaj",): 2, ("bread", "čaj"): 2}
ORDER_LINES = {
    "order_id": [index for index, basket in enumerate(BASKETS) for _ in basket],
    "item": [item for basket in BASKETS for item in basket],
}
ONEHOT_COLUMNS = {item: [item in basket for basket in BASKETS] for item in ("bread", "čaj", "milk")}


def list_records(frame):
    """Returns the rows of a pandas or polars `frame` as dicts of Python objects."""
    names = list(frame.columns)
    return [dict(zip(names, row)) for row in zip(*(frame[name].to_list() for name in names))]


def count_itemsets(data, **keywords):
    """Returns the count of each itemset of `data`, by default for a minimum count of 2."""
    frame = fedmine.itemsets(data, **{"min_count": 2, **keywords})
    return {tuple(record["items"]): record["count"] for record in list_records(frame)}
