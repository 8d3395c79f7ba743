"""The workloads of the `python` section. Each runs in its own process and prints a JSON object.

Usage: python3 python_workloads.py FUNCTION ARGUMENT...
"""

import importlib
import json
import re
import statistics
import sys
import time
import timeit
from collections.abc import Callable, Sized
from pathlib import Path
from typing import Any

RETAIL_COLUMNS = {"basket_column": "InvoiceNo", "item_column": "StockCode"}
pandas = importlib.import_module("pandas")
numpy = importlib.import_module("numpy")
fedmine = importlib.import_module("fedmine")


def read_memory_mb(field_name: str) -> float:
    (kilobytes,) = re.findall(rf"{field_name}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) / 1024


def measure_query(run_query: Callable[[], Any], run_count: int) -> dict[str, float]:
    """Returns the best time of `run_count` calls, and the memory and rows of the first call."""
    # Writing 5 resets the peak resident set size.
    Path("/proc/self/clear_refs").write_text("5")
    initial_mb = read_memory_mb("VmRSS")
    measurement = {"seconds": float("inf")}
    for _ in range(run_count):
        start_time = time.perf_counter()
        frame = run_query()
        measurement["seconds"] = min(measurement["seconds"], time.perf_counter() - start_time)
        measurement.setdefault("peak_mb", read_memory_mb("VmHWM"))
        measurement["row_count"] = len(frame)
        del frame
    return measurement | {"added_mb": measurement["peak_mb"] - initial_mb}


def mine_retail_with_mlxtend(path: str) -> dict[str, float]:
    miners = importlib.import_module("mlxtend.frequent_patterns")
    encoder = importlib.import_module("mlxtend.preprocessing").TransactionEncoder()
    orders = pandas.read_csv(path)

    def mine_rules() -> Sized:
        baskets = orders.groupby("InvoiceNo")["StockCode"].agg(list).tolist()
        onehot = pandas.DataFrame(encoder.fit_transform(baskets), columns=encoder.columns_)
        itemsets = miners.fpgrowth(onehot, min_support=0.005, use_colnames=True)
        rules: Sized = miners.association_rules(itemsets, len(onehot), min_threshold=0.5)
        return rules

    return measure_query(mine_rules, 1)


def mine_retail(path: str, library_name: str) -> dict[str, float]:
    is_polars = library_name == "polars"
    orders = importlib.import_module(library_name).read_csv(
        path, **{"infer_schema_length": None} if is_polars else {}
    )
    keywords = {"min_support": 0.005, "min_confidence": 0.5, "max_consequent": 99}
    return measure_query(lambda: fedmine.rules(orders, **RETAIL_COLUMNS, **keywords), 5)


def mine_file(query_kind: str, path: str, min_count: str) -> dict[str, float]:
    return measure_query(lambda: getattr(fedmine, query_kind)(path, min_count=min_count), 3)


def mine_ten_baskets() -> dict[str, float]:
    baskets = [[f"item {index * factor % 7}" for factor in (1, 2, 3)] for index in range(10)]
    durations = timeit.repeat(lambda: fedmine.rules(baskets, min_count=2), repeat=200, number=1)
    return {"seconds": statistics.median(durations), "peak_mb": read_memory_mb("VmHWM")}


def mine_ten_million_lines() -> dict[str, float]:
    """Mines 10 million order lines, with text product codes of skewed frequencies."""
    line_count, product_count = 10**7, 350_000
    generator = numpy.random.default_rng(1)
    codes = (generator.random(line_count) ** 4 * product_count).astype(numpy.int32)
    products = pandas.Series([f"SKU-{code:06}" for code in range(product_count)])
    orders = pandas.DataFrame(
        {"order_id": numpy.arange(line_count) // 10, "product": products.array.take(codes)}
    )
    return measure_query(lambda: fedmine.rules(orders, min_count=20, min_confidence=0.1), 1)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
