"""Keywords, result columns, metadata and errors."""

import datetime
import fractions
import gc
import inspect
import json
import os
import pickle
import subprocess

import numpy as np
import pandas as pd
import pytest

import fedmine
from result_frames import BASKETS, count_itemsets, list_records

SITES = {
    "north": BASKETS,
    "south": [["milk", "čaj"], ["milk"], ["a name of over 16 bytes", "milk"]],
}
GRAPHS = "t # 0\nv 0 C\nv 1 O\nv 2 N\ne 0 1 double\ne 0 2 single\n"


def run_command(*arguments):
    command = [os.path.join(os.environ["FEDMINE_BIN"], "fedmine"), *arguments, "--format=json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@pytest.mark.parametrize(
    "query_kind, keywords, options",
    [
        ("itemsets", {"min_support": 0.1, "with_": "milk"}, ["--min-support=10%", "--with=milk"]),
        ("itemsets", {"top": 3, "kind": "closed"}, ["--top=3", "--kind=closed"]),
        (
            "rules",
            {"min_count": 1, "min_confidence": 0, "measures": ["zhang", "antecedent_support"]},
            ["--min-count=1", "--min-confidence=0", "--measures=zhang,antecedent_support"],
        ),
        ("recommend", {"basket": {"čaj"}, "min_count": 1}, ["--basket=čaj", "--min-count=1"]),
        (
            "recommend",
            {"ranking": "combined", "for_basket": [["milk"], ["bread", "čaj"]], "min_count": 1},
            ["--ranking=combined", "--for-basket=milk", "--for-basket=bread,čaj", "--min-count=1"],
        ),
        ("evaluate", {"holdout": 0.5, "min_count": 1}, ["--holdout=50%", "--min-count=1"]),
        ("count", {"itemset": ["milk", "čaj"]}, ["--itemset=milk,čaj"]),
        (
            "count",
            {"itemset": [["milk"], ["bread", "čaj"]]},
            ["--itemset=milk", "--itemset=bread,čaj"],
        ),
    ],
)
def test_frame_equals_the_json_of_the_command(tmp_path, query_kind, keywords, options):
    for site, baskets in SITES.items():
        (tmp_path / f"{site}.csv").write_text("".join(",".join(row) + "\n" for row in baskets))
    paths = [tmp_path / f"{site}.csv" for site in SITES]
    expected = run_command(query_kind, *paths, "--layout=baskets", "--header=no", *options)
    frame = getattr(fedmine, query_kind)(SITES, **keywords)
    (row_key,) = expected.keys() & {"itemsets", "rules", "recommendations", "evaluations"}
    assert list_records(frame) == expected[row_key] != []
    for key in "baskets", "min_count", "complete":
        assert fedmine.get_metadata(frame)[key] == expected[key]


def test_graph_columns(tmp_path):
    (tmp_path / "graphs.tlf").write_text(GRAPHS)
    expected = run_command("graphs", tmp_path / "graphs.tlf", "--min-count=1")["graphs"]
    assert list_records(fedmine.graphs(tmp_path / "graphs.tlf", min_count=1)) == expected


def test_site_name_column():
    records = list_records(fedmine.contrast(SITES, min_count=3, max_size=1))
    assert {record["items"][0]: record["site"] for record in records} == {
        "bread": "north",
        "milk": "south",
        "čaj": "north",
    }


def test_hierarchy(tmp_path):
    (tmp_path / "aisles.csv").write_text("item,aisle\n1,dairy\n2,dairy\n")
    counts = count_itemsets([[1], [2]], hierarchy=tmp_path / "aisles.csv", level="aisle")
    assert list(counts.values()) == [2] and "dairy" in next(iter(counts))[0]


def test_result_with_several_batches_is_ranked_and_outlives_the_query():
    frame = fedmine.itemsets([range(10, 28), [10]], min_count=1, threads=2)
    gc.collect()
    assert len(frame) == 2**18 - 1 and frame["count"].sum() == 2**18
    assert [frame["items"][row] for row in (0, 1, 2**18 - 2)] == [[10], [11], list(range(10, 28))]
    frame.loc[0, "count"] = 0
    assert frame["count"].dtype == np.int64


def test_empty_result_has_columns_and_a_warning():
    with pytest.warns(fedmine.FedmineWarning, match="the top item reaches 3 of 4") as caught:
        frame = fedmine.itemsets(BASKETS, min_support=1.0)
    assert (list(frame.columns), len(frame)) == (["items", "count", "support"], 0)
    assert frame.attrs["notes"] == [str(caught[0].message)] and caught[0].filename == __file__


def test_missing_site():
    sites = {"north": BASKETS, "south": "absent.csv"}
    with pytest.raises(fedmine.NotFoundError, match="south") as caught:
        fedmine.itemsets(sites, min_count=2)
    assert pickle.loads(pickle.dumps(caught.value)).site == "south"
    with pytest.warns(fedmine.IncompleteResultWarning, match="south"):
        frame = fedmine.itemsets(sites, min_count=2, allow_missing=True)
    assert frame.head(1).attrs["complete"] is False


@pytest.mark.parametrize(
    "basket_count, count, min_support",
    [
        (100, 7, 0.07),
        (100, 7, np.float32(0.07)),
        (100, 7, "7%"),
        (10, 3, 0.1 + 0.2),
        (9835, 5, 5 / 9835),
        (9835, 5, fractions.Fraction(5, 9835)),
        (7, 5, np.float64(5 / 7)),
    ],
)
def test_threshold_is_inclusive_despite_rounding(basket_count, count, min_support):
    baskets = [["a"]] * count + [["b"]] * (basket_count - count)
    assert fedmine.itemsets(baskets, min_support=min_support).attrs["min_count"] == count


@pytest.mark.parametrize(
    "keywords, keyword, message",
    [
        ({"min_support": 1}, "min_support", "use min_count=1 for one basket, min_support='1%'"),
        ({"min_support": 0}, "min_support", "min_support must be greater than 0"),
        ({"min_support": float("nan")}, "min_support", '"nan" is not a number'),
        ({"min_count": "--top"}, "min_count", '"--top"'),
        ({"min_count": [1]}, "min_count", "type list"),
        ({"min_count": 1, "min_support": 0.5}, None, "specify min_support or min_count, not both"),
        ({"per_site": "no"}, "per_site", "not True or False"),
        ({"top": 1, "date_order": "myd"}, "date_order", "not one of"),
        ({"top": 1, "max_memory": "large"}, "max_memory", "512M"),
        ({"top": 1, "max_results": -1}, "max_results", "positive"),
        ({"top": 1, "save": "shop"}, "save", "no knowledge base"),
    ],
)
def test_errors_name_the_keyword(keywords, keyword, message):
    with pytest.raises(fedmine.BadRequestError) as caught:
        fedmine.itemsets(BASKETS, **keywords)
    assert caught.value.keyword == keyword and message in str(caught.value)


def test_signature_has_only_the_options_of_the_query_kind():
    parameters = inspect.signature(fedmine.rules).parameters
    assert {"min_lift", "with_", "basket_column", "max_memory"} < parameters.keys()
    assert "min_lift: Minimum lift" in fedmine.rules.__doc__
    with pytest.raises(TypeError, match="'min_lift'"):
        fedmine.itemsets(BASKETS, min_lift=2)
    with pytest.raises(TypeError, match="Did you mean 'min_support'"):
        fedmine.itemsets(BASKETS, minsupport=0.5)


def test_sequences_from_lists_and_from_a_table():
    sequences = [[[1, 2], 3], [[2, 1], [4], [3]], []]
    frame = fedmine.sequences(sequences, min_count=2, min_size=3)
    assert list_records(frame) == [{"events": [[1, 2], [3]], "count": 2, "support": 2 / 3}]
    with pytest.raises(fedmine.BadRequestError, match="requires event times"):
        fedmine.sequences(sequences, min_count=2, max_gap="7d")
    with pytest.raises(fedmine.BadDataError, match="no order"):
        fedmine.sequences([{1, 2}], min_count=1)
    visits = pd.DataFrame(
        {
            "user": list("aabb"),
            "day": pd.to_datetime(["2024-03-02", "2024-03-01", "2024-03-01", "2024-04-01"]),
            "page": ["cart", "home", "home", "cart"],
        }
    )
    columns = {"sequence_column": "user", "time_column": "day", "item_column": "page"}
    frame = fedmine.sequences(
        visits, **columns, min_count=1, min_size=2, max_gap=datetime.timedelta(days=7)
    )
    assert list_records(frame) == [{"events": [["home"], ["cart"]], "count": 1, "support": 0.5}]
