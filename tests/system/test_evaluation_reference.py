"""The accuracy of the combined ranking on public data, confirmed by a NumPy implementation."""

import csv
from datetime import UTC, datetime
from pathlib import Path

import pytest

from command_line import SHARED, run_json_query
from recommendation_oracle import evaluate_rankings
from tests import public_data

pytestmark = pytest.mark.reference


def test_hit_rate_on_the_last_fifth_of_online_retail(tmp_path: Path) -> None:
    path = public_data.unpack(SHARED, "online-retail.csv", tmp_path)
    items_by_invoice: dict[str, set[str]] = {}
    times_us: dict[str, int] = {}
    with open(path, newline="", encoding="utf-8") as file:
        for row in (row for row in csv.DictReader(file) if float(row["Quantity"]) > 0):
            invoice = row["InvoiceNo"]
            time = datetime.fromisoformat(row["InvoiceDate"]).replace(tzinfo=UTC)
            time_us = int(time.timestamp()) * 10**6
            items_by_invoice.setdefault(invoice, set()).add(row["StockCode"].strip())
            times_us[invoice] = min(times_us.get(invoice, time_us), time_us)
    baskets = [(frozenset(items), times_us[invoice]) for invoice, items in items_by_invoice.items()]
    columns = "--basket-column=InvoiceNo", "--item-column=StockCode", "--time-column=InvoiceDate"
    options = "--where=Quantity>0", "--split=time", "--top=5"
    rows = run_json_query("evaluate", path, *columns, *options)["evaluations"]
    assert rows == evaluate_rankings(baskets, split="time", top=5)
    assert rows[0]["hit_rate"] >= 0.21


def test_combined_ranking_exceeds_best_sellers_on_groceries(tmp_path: Path) -> None:
    path = public_data.unpack(SHARED, "groceries.csv", tmp_path)
    with open(path, newline="", encoding="utf-8") as file:
        baskets = [(frozenset(filter(None, map(str.strip, row))), 0) for row in csv.reader(file)]
    rows = run_json_query("evaluate", path, "--top=5")["evaluations"]
    assert rows == evaluate_rankings(baskets, top=5)
    assert rows[0]["hits"] > rows[1]["hits"]
