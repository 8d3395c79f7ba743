"""Benchmarks the Parquet, xlsx and JSON Lines readers against CSV and against pandas."""

import os
from pathlib import Path

from tests import data_frames, public_data
from tests.bench.bench import Bench
from tests.bench.timing import Timing

# The query has no frequent items, so its time is that of starting and reading.
QUERY = ["itemsets", "--basket-column=InvoiceNo", "--item-column=StockCode", "--min-support=50%"]

WRITE_INPUTS = """
import pandas
sales = pandas.read_csv("online-retail.csv", parse_dates=["InvoiceDate"])
copies = pandas.concat(sales.assign(InvoiceNo=f"{n}-" + sales.InvoiceNo) for n in range(10))
for name, table in ("retail", sales), ("retail-x10", copies):
    table.to_csv(f"{name}.csv", index=False)
    table.to_parquet(f"{name}.parquet", index=False)
sales.to_json("retail.jsonl", orient="records", lines=True, date_format="iso")
sales.head(50_000).to_excel("retail-50k.xlsx", index=False)
"""

# For each input, the pandas call that is its baseline (None for CSV), and the target speedup.
BASELINES = {
    "retail.parquet": (None, 1.0),
    "retail-x10.parquet": (None, 1.0),
    "retail.jsonl": ("read_json({!r}, lines=True)", 1.0),
    "retail-50k.xlsx": ("read_excel({!r}, engine='openpyxl')", 5.0),
}


def create_baseline(bench: Bench, path: Path, pandas_call: str | None) -> Timing:
    if pandas_call is None:
        return Timing("CSV", [bench.fedmine, *QUERY, str(path.with_suffix(".csv"))])
    code = f"import pandas; pandas.{pandas_call.format(str(path))}"
    return Timing("pandas", [str(data_frames.PYTHON), "-c", code])


def benchmark_typed_readers(bench: Bench) -> None:
    report = bench.report
    names = list(filter(bench.rows.search, BASELINES))
    if not names:
        return
    os.environ.update(data_frames.LIBRARY_ENVIRONMENT)
    if not all((bench.data / name).exists() for name in names):
        public_data.unpack(bench.shared, "online-retail.csv", bench.data)
        data_frames.run_python(WRITE_INPUTS, bench.data)
    report.print_header("Typed files", ["Baseline", "Its time, s", "Ours, s", "Speed-up", "Target"])
    target_ratios = {}
    for name in names:
        pandas_call, target = BASELINES[name]
        baseline = create_baseline(bench, bench.data / name, pandas_call)
        reader = Timing("fedmine", [bench.fedmine, *QUERY, str(bench.data / name)])
        bench.stopwatch.time_commands([baseline, reader], [])
        cells = [report.format_seconds(name, timing) for timing in (baseline, reader)]
        if baseline.error or reader.error:
            continue
        speedup = baseline.seconds / reader.seconds
        target_ratios[name] = target / speedup
        report.print_row(name, [baseline.name, *cells, f"{speedup:.2f}x", f"{target:.2f}x"])
    report.check_max_ratio("Typed file reading time against its target", target_ratios, 1)
