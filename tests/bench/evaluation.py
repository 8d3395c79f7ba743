"""Benchmarks the accuracy and the speed of `fedmine evaluate` on public data."""

import json
import subprocess

from tests import public_data
from tests.bench.bench import Bench
from tests.bench.timing import Timing

OPTIONS_BY_FILE = {
    "online-retail.csv": "--basket-column=InvoiceNo --item-column=StockCode"
    " --time-column=InvoiceDate --where=Quantity>0 --split=time",
    "groceries.csv": "",
}


def benchmark_evaluation(bench: Bench) -> None:
    headings = ["Test baskets", "Hit rate at 5", "Best sellers", "2 threads, s"]
    bench.report.print_header("Recommendations", headings)
    for file, options in OPTIONS_BY_FILE.items():
        if not bench.rows.search(file):
            continue
        path = public_data.unpack(bench.shared, file, bench.data)
        command = [bench.fedmine, "evaluate", str(path), *options.split(), "--top=5", "--threads=2"]
        output = subprocess.run([*command, "--format=json"], capture_output=True, check=True).stdout
        rows = json.loads(output)["evaluations"]
        timing = Timing("evaluate", command)
        bench.stopwatch.time_commands([timing], [])
        hit_rates = [f"{row['hit_rate']:.1%}" for row in rows]
        bench.report.print_row(file, [str(rows[0]["count"]), *hit_rates, f"{timing.seconds:.2f}"])
