"""Input from lists, NumPy, pandas and files, with and without pyarrow."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pytest

import fedmine
from result_frames import BASKETS, EXPECTED_COUNTS, ONEHOT_COLUMNS, ORDER_LINES
from result_frames import count_itemsets, list_records

LONG_FRAME = pd.DataFrame(ORDER_LINES)
ONEHOT_FRAME = pd.DataFrame(ONEHOT_COLUMNS)
EQUIVALENT_INPUTS = {
    "lists": BASKETS,
    "tuples": tuple(map(tuple, BASKETS)),
    "sets": [set(basket) for basket in BASKETS],
    "arrays": [np.array(basket) for basket in BASKETS],
    "dict values": dict(enumerate(BASKETS)).values(),
    "repeated and missing items": [[*basket, basket[0], None, np.nan, ""] for basket in BASKETS],
    "long": LONG_FRAME,
    "object": LONG_FRAME.astype(object),
    "categorical": LONG_FRAME.astype("category"),
    "nullable": LONG_FRAME.convert_dtypes(),
    "strided": pd.concat([LONG_FRAME, LONG_FRAME]).sort_index().iloc[::-2],
    "id in the index": LONG_FRAME.set_index("order_id"),
    "multi-index": LONG_FRAME.assign(quantity=2).set_index(["order_id", "item"]),
    "unsupported unused column": LONG_FRAME.assign(delay=pd.Timedelta(1, "s")),
    "series of items": LONG_FRAME.set_index("order_id")["item"],
    "series of lists": LONG_FRAME.groupby("order_id")["item"].apply(list),
    "list column": pd.DataFrame({"order_id": range(4), "items": BASKETS}),
    "list of dicts column": pd.DataFrame(
        {"order_id": range(4), "lines": [[{"item": item} for item in row] for row in BASKETS]}
    ),
    "padded rows": pd.DataFrame(BASKETS),
    "boolean": ONEHOT_FRAME,
    "row-major boolean": pd.DataFrame(ONEHOT_FRAME.to_numpy().copy("C"), columns=ONEHOT_COLUMNS),
    "nullable boolean": ONEHOT_FRAME.astype("boolean").mask(~ONEHOT_FRAME),
    "boolean with id": ONEHOT_FRAME.assign(order_id=range(10, 14)),
    "zero or one": ONEHOT_FRAME.astype("uint8"),
    "sparse": ONEHOT_FRAME.astype(pd.SparseDtype(bool, False)),
    "sparse with id": ONEHOT_FRAME.astype(pd.SparseDtype(int, 0)).assign(order_id=range(10, 14)),
    "crosstab": pd.crosstab(LONG_FRAME["order_id"], LONG_FRAME["item"]),
    "pivot table": LONG_FRAME.assign(quantity=1).pivot_table(index="order_id", columns="item"),
    "sites": {"north": BASKETS[:1], "south": ONEHOT_FRAME[1:3], 3: LONG_FRAME.tail(1)},
}


@pytest.mark.parametrize("name", EQUIVALENT_INPUTS)
def test_input_forms_have_equal_results(name):
    assert count_itemsets(EQUIVALENT_INPUTS[name]) == EXPECTED_COUNTS


def test_generator_and_path(tmp_path):
    LONG_FRAME.to_csv(tmp_path / "orders.csv", index=False)
    assert count_itemsets(iter(BASKETS)) == EXPECTED_COUNTS
    assert count_itemsets(tmp_path / "orders.csv") == EXPECTED_COUNTS
    frame = fedmine.itemsets(str(tmp_path / "orders.csv"), min_count=2)
    assert [site["name"] for site in frame.attrs["sites"]] == ["orders"]


@pytest.mark.parametrize(
    "data, expected",
    [
        ([[7, -(2**63)], [7, -(2**63)], []], [-(2**63), 7]),
        ({"a": [[np.int16(7)], [7]], "b": [], "c": [[]]}, [7]),
        (pd.DataFrame({"order_id": [1, 2, 3], "item": [7, 7, None]}), [7]),
        (pd.DataFrame({"order_id": ["a", "b"], "item": pd.Categorical([7, 7])}), [7]),
        (pd.DataFrame({7: [True, True], 8: [True, False]}), [7]),
        (np.array([[0, 1, 1], [0, 1, 0], [1, 0, 0]]), [1]),
        (np.array([[0, 1], [0, 1]], bool), [1]),
        (pd.DataFrame({"order_id": [1, 2], "item": ["7", "7"]}), ["7"]),
        ([["007", "NA", "{a,b}"], ["007", "NA", "{a,b}", "7"]], ["007", "NA", "{a,b}"]),
        ([[7, "a"], ["7", "a"]], ["7", "a"]),
        ([[1, True], [1.0, True]], ["1", "true"]),
        ([[("size", 1)], [("size", 1)]], ["('size', 1)"]),
        ([[2**64], [2**64]], [str(2**64)]),
        ([[2**60 + 1, 0.5], [2**60 + 1, 0.5]], ["0.5", str(2**60 + 1)]),
        ({"a": [[7]], "b": [["7"]]}, ["7"]),
        ([[decimal.Decimal("1.5"), b"a"], [1.5, "a"]], ["1.5", "a"]),
    ],
)
@pytest.mark.filterwarnings("ignore::fedmine.FedmineWarning")
def test_item_types(data, expected):
    actual = [item for (item,) in count_itemsets(data, max_size=1)]
    assert [(item, type(item)) for item in actual] == [(item, type(item)) for item in expected]


def test_empty_baskets_are_counted():
    for data in [["a"], [], [None]], pd.DataFrame({"a": [True, False, False]}):
        assert fedmine.itemsets(data, min_count=1)["support"].tolist() == [1 / 3]


def test_integer_column_labels_are_not_positions():
    frame = pd.DataFrame([[5, 1, 70], [5, 2, 70], [6, 2, 80]])
    assert count_itemsets(frame, basket_column=1, item_column=2) == {(70,): 2}


def test_row_that_equals_the_column_labels_is_data():
    assert count_itemsets(np.array([[0, 1], [1, 1], [0, 1]])) == {(1,): 3}
    quantities = np.array([[0, 1, 2], [1, 0, 0], [0, 1, 1]])
    assert count_itemsets(quantities, layout="onehot", min_size=2) == {(1, 2): 2}
    pairs = np.array([[0, 1], [1, 0], [1, 1]])
    assert count_itemsets(pairs, basket_column=0, item_column=1) == {(1,): 2}


@pytest.mark.parametrize(
    "convert_times",
    [
        lambda times: times,
        lambda times: times.tz_localize("UTC").tz_convert("Asia/Tokyo"),
        lambda times: times.date,
        lambda times: times.astype(str),
    ],
)
def test_time_window(convert_times):
    times = convert_times(pd.date_range("2024-03-01", periods=4))
    frame = pd.DataFrame({"items": BASKETS}, index=pd.Index(times, name="day"))
    window = {"from_": datetime.date(2024, 3, 2), "before": pd.Timestamp("2024-03-04")}
    assert count_itemsets(frame, time_column="day", **window) == {("bread",): 2}


@pytest.mark.filterwarnings("ignore:.*row filters")
def test_source_keywords_apply_to_frames():
    frame = LONG_FRAME.assign(name=LONG_FRAME["item"].str.upper(), store=list("aaaaabb"))
    result = fedmine.itemsets(
        frame,
        label_column="name",
        site_column="store",
        where="item!=milk",
        ignore_item=["čaj"],
        per_site=True,
        min_count=2,
    )
    assert list_records(result) == [
        {"items": ["bread"], "count": 3, "support": 1}
        | {"count_a": 2, "count_b": 1, "items_labels": ["BREAD"]}
    ]
    patients = pd.DataFrame({"age": [20, 30, 70], "smoker": ["yes", "yes", "no"]})
    counts = count_itemsets(patients, layout="attributes", bins={"age": [40]}, min_size=2)
    assert list(counts.values()) == [2]


def test_parallel_read_of_many_rows():
    frame = pd.DataFrame({"order_id": np.arange(200_001) // 3, "item": np.arange(200_001) % 3})
    assert count_itemsets(frame, min_size=3, threads=3) == {(0, 1, 2): 66_667}


def test_large_object_column_with_shared_and_separate_objects():
    items = ["tea", "".join(["t", "ea"]), 7, None, True] * 3000
    frame = pd.DataFrame({"order_id": range(len(items)), "item": np.array(items, object)})
    counts = count_itemsets(frame, basket_column="order_id", item_column="item")
    assert counts == {("tea",): 6000, ("7",): 3000, ("true",): 3000}


def test_ambiguous_table_is_rejected_with_keywords():
    frame = pd.DataFrame({"x": [1, 1, 2, 2, 3], "y": [5, 6, 5, 7, 7], "z": list("abcab")})
    with pytest.raises(fedmine.BadDataError) as caught:
        count_itemsets(frame)
    assert "layout='long', basket_column='x', item_column='z'" in str(caught.value)
    assert "--" not in str(caught.value)


@pytest.mark.parametrize(
    "data, error_class, message",
    [
        (["bread", "milk"], fedmine.BadDataError, "basket 0 is of type str"),
        ([["a"], {"item": "a"}], fedmine.BadDataError, "basket 1 is of type dict"),
        ([[["a"], ["b"]]], fedmine.BadDataError, "call fedmine.sequences"),
        ([["\ud800"]], fedmine.BadDataError, "UTF-8"),
        (pd.DataFrame(), fedmine.BadDataError, "no columns"),
        ({}, fedmine.BadRequestError, "no sites"),
        ({1: [], "1": []}, fedmine.BadRequestError, "not distinct"),
        ("absent.csv", fedmine.NotFoundError, "absent.csv"),
        ("a\0b.csv", ValueError, "NUL"),
        (None, TypeError, "NoneType"),
    ],
)
def test_invalid_input(data, error_class, message):
    with pytest.raises(error_class, match=message):
        count_itemsets(data)
