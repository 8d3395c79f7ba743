"""JSON and JSON Lines files as sources."""

import json

import pandas
import pytest

from command_line import run_json_query
from source_checks import mine_counts

EXPECTED = {"tea": 2, "jam": 1, "jam tea": 1}
BASKETS = [["tea", "jam"], ["tea"]]
LINES = [{"order": 1, "item": "tea"}, {"order": 1, "item": "jam"}, {"item": "tea", "order": 2}]
ORDERS = [{"id": n, "items": basket} for n, basket in enumerate(BASKETS)]
NESTED_ORDERS = [
    {"lines": [{"sku": item, "qty": 1} for item in basket], "customer": {"id": 7}}
    for basket in BASKETS
]
NESTED_OPTIONS = ["--item-column=lines.sku"]


def format_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def mine_text(text, *options, fails=False):
    return mine_counts("-", *options, input=text.encode(), fails=fails)


@pytest.mark.parametrize(
    "records, options",
    [
        (BASKETS, []),
        ([["order", "item"], [1, "tea"], [1, "jam"], [2, "tea"]], []),
        (LINES, []),
        (ORDERS, []),
        (NESTED_ORDERS, NESTED_OPTIONS),
        ([order["lines"] for order in NESTED_ORDERS], ["--item-column=sku"]),
        ([{"tea": True, "jam": 1}, {"tea": 1.0}], ["--layout=onehot"]),
    ],
)
def test_records_are_read_as_array_lines_and_wrapper(records, options):
    wrapper = {"meta": {"tags": ["a"]}, "result": {"orders": records}}
    for text in json.dumps(records, indent=1), format_lines(records), json.dumps(wrapper):
        assert mine_text(text, *options) == EXPECTED


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_pandas_orients(orient):
    assert mine_text(pandas.DataFrame(LINES).to_json(orient=orient)) == EXPECTED
    assert mine_text(pandas.DataFrame(ORDERS, index=[3, 8]).to_json(orient=orient)) == EXPECTED


def test_pandas_index_can_be_the_basket_id():
    text = pandas.DataFrame(LINES).set_index("order").to_json(orient="split")
    assert mine_text(text, "--basket-column=index", "--item-column=item") == EXPECTED


def test_object_of_arrays_is_read_as_rows_or_columns():
    assert mine_text('{"a": ["tea", "jam"], "b": ["tea"]}') == EXPECTED
    assert mine_text('{"order": [1, 1, 2], "item": ["tea", "jam", "tea"]}') == EXPECTED
    text = '{"order": ["a", "b"], "item": ["tea", "tea"]}'
    assert "--json-orient columns" in mine_text(text, fails=True)
    assert mine_text(text, "--json-orient=columns") == {"tea": 2}
    assert mine_text(text, "--json-orient=index") == {"a": 1, "b": 1, "a b": 1, "tea": 1}


def test_several_lists_require_a_path():
    text = json.dumps({"shops": [{"id": 1}], "data": {"orders": ORDERS}})
    assert "--json-path 'data.orders'" in mine_text(text, fails=True)
    assert mine_text(text, "--json-path=data.orders") == EXPECTED
    assert "correct --json-path" in mine_text(text * 2, "--json-path=data.orders", fails=True)


def test_order_lines_are_filtered_individually():
    lines = [{"sku": "tea", "qty": 2}, {"sku": "jam", "qty": -1}]
    text = format_lines([{"lines": lines, "payments": [{"type": "card"}]}] * 2)
    assert mine_text(text, *NESTED_OPTIONS, "--where=qty>0") == {"tea": 2}
    assert "unrelated lists" in mine_text(text, *NESTED_OPTIONS, "--where=type=card", fails=True)


@pytest.mark.parametrize(
    "records, options",
    [([*BASKETS, []], []), ([*ORDERS, {"id": 5}], []), ([*NESTED_ORDERS, {}], NESTED_OPTIONS)],
)
def test_empty_basket_is_counted(tmp_path, records, options):
    path = tmp_path / "orders.json"
    path.write_text(json.dumps(records))
    result = run_json_query("itemsets", path, "--min-count=2", *options)
    assert result["itemsets"][0]["support"] == pytest.approx(2 / 3, abs=1e-4)


@pytest.mark.parametrize("text", ["", "[]"])
def test_file_without_records_has_no_baskets(text):
    assert mine_text(text, "--source-format=json") == {}


def test_numbers_are_exact_and_canonical():
    ids = [2**53, 2**53 + 1, 2**63 - 1, 2**64 - 1, 2**64 - 2]
    text = format_lines({"order": order_id, "item": "tea"} for order_id in ids)
    assert mine_text(text) == {"tea": len(ids)}
    values = ["5", "5.0", '"5"', "0.5e1", "true", '"true"', "2.50", '"\\ud83c\\udf75"']
    text = "".join(f'{{"items": [{value}, null]}}\n' for value in values)
    assert mine_text(text) == {"5": 4, "true": 2, "2.5": 1, "🍵": 1}


@pytest.mark.parametrize("indent", [None, 1])
def test_field_that_first_occurs_late_is_read(indent):
    records = [{"tea": 1}] * 30_000 + [{"jam": 1}]
    text = "\n".join(json.dumps(record, indent=indent) for record in records)
    assert mine_text(text, "--layout=onehot", "--threads=2") == {"tea": 30_000, "jam": 1}


@pytest.mark.parametrize(
    "text, expected_message",
    [
        (format_lines(LINES)[:-5], "truncated"),
        (format_lines(LINES) + '{"order": NaN}', "line 4: the text is not valid JSON"),
        (format_lines(LINES) + '{"item": "a", "item": "b"}', "record 4: an object has a duplicate"),
        (format_lines(LINES) + "5\n", "must be a JSON object or array"),
        ('{"columns": ["order", "item"], "data": [[1]]}', "does not match"),
        ('{"a":' * 100, "64 levels"),
        ('{"a": "' + "x" * 5_000_000, "4 MiB"),
    ],
    ids=["truncated", "nan", "duplicate", "scalar", "split", "deep", "long"],
)
def test_invalid_json_is_rejected(text, expected_message):
    assert expected_message in mine_text(text, fails=True)


def test_bracketed_items_are_not_mistaken_for_json():
    assert mine_text("[18,65) tea\n[18,65)\n", "--delimiter=space", "--layout=baskets")["tea"] == 1
