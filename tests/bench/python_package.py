"""Benchmarks the Python package against mlxtend, and against the command writing Parquet."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests import data_frames, public_data
from tests.bench.bench import Bench
from tests.bench.timing import Timing

WORKLOADS_PATH = Path(__file__).with_name("python_workloads.py")
# The interpreter and the data frame library of each row.
RETAIL_ROWS = {
    "retail-pandas": (data_frames.PYTHON, "pandas"),
    "retail-polars": (data_frames.PYTHON, "polars"),
    "retail-system-pandas": (Path(sys.executable), "pandas"),
}
LARGE_RESULT_ROWS = [
    ("itemsets", "chess.dat", 1500),
    ("itemsets", "T10I4D100K.dat", 3),
    ("rules", "chess.dat", 2000),
    ("rules", "retail.dat", 5),
]


def run_workload(
    bench: Bench, *arguments: object, interpreter: Path = data_frames.PYTHON
) -> dict[str, float]:
    """Calls the function of python_workloads.py that `arguments` specify, in a new process."""
    environment = os.environ | data_frames.create_package_environment(bench.build)
    command = [str(argument) for argument in (interpreter, "-P", WORKLOADS_PATH, *arguments)]
    measurement: dict[str, float] = json.loads(subprocess.check_output(command, env=environment))
    return measurement


def compare_with_mlxtend(bench: Bench) -> None:
    report, names = bench.report, list(filter(bench.rows.search, RETAIL_ROWS))
    if not names:
        return
    path = public_data.unpack(bench.shared, "online-retail.csv", bench.data)
    peer = run_workload(bench, "mine_retail_with_mlxtend", path)
    headings = ["mlxtend, s", "Ours, s", "Speed-up", "mlxtend, MB", "Ours, MB"]
    report.print_header("From a data frame to rules", headings)
    time_ratios, memory_ratios = {}, {}
    for name in names:
        interpreter, library_name = RETAIL_ROWS[name]
        package = run_workload(bench, "mine_retail", path, library_name, interpreter=interpreter)
        if package["row_count"] != peer["row_count"]:
            report.failures.append(
                f"{name}: {package['row_count']} rules; mlxtend has {peer['row_count']}"
            )
        time_ratios[name] = package["seconds"] / peer["seconds"]
        memory_ratios[name] = package["added_mb"] / peer["added_mb"]
        cells = [f"{run['seconds']:.3f}" for run in (peer, package)]
        cells += [f"{1 / time_ratios[name]:.0f}x"]
        report.print_row(name, cells + [f"{run['added_mb']:.0f}" for run in (peer, package)])
    report.check_max_ratio("Python, time against mlxtend's", time_ratios, 0.01)
    report.check_max_ratio("Python, added memory against mlxtend's", memory_ratios, 0.2)


def compare_with_parquet(bench: Bench) -> None:
    report, time_ratios = bench.report, {}
    report.print_header("Large data frames", ["Rows", "Parquet, s", "Frame, s", "Ratio"])
    output_path = bench.data / "python-result.parquet"
    for query_kind, file_name, min_count in LARGE_RESULT_ROWS:
        name = f"{query_kind}-{Path(file_name).stem}-{min_count}"
        if not bench.rows.search(name):
            continue
        path = public_data.unpack(bench.shared, file_name, bench.data)
        options = [f"--min-count={min_count}", f"--output={output_path}"]
        command = Timing("Parquet", [bench.fedmine, query_kind, str(path), *options])
        bench.stopwatch.time_commands([command], [])
        output_path.unlink(missing_ok=True)
        package = run_workload(bench, "mine_file", query_kind, path, min_count)
        time_ratios[name] = package["seconds"] / command.seconds
        cells = [str(package["row_count"]), report.format_seconds(name, command)]
        report.print_row(name, [*cells, f"{package['seconds']:.3f}", f"{time_ratios[name]:.2f}x"])
    report.check_max_ratio("Python, time against the command writing Parquet", time_ratios, 1.5)


def measure_input_sizes(bench: Bench) -> None:
    report = bench.report
    report.print_header("Small and large input", ["Time, ms", "Peak, MB"])
    for name, measurement_key, limit in (
        ("ten-baskets", "seconds", 0.002),
        ("ten-million-lines", "peak_mb", 2000),
    ):
        if bench.rows.search(name):
            package = run_workload(bench, f"mine_{name.replace('-', '_')}")
            report.print_row(
                name, [f"{1000 * package['seconds']:.2f}", f"{package['peak_mb']:.0f}"]
            )
            label = f"Python, {measurement_key} against the limit of {limit}"
            report.check_max_ratio(label, {name: package[measurement_key] / limit}, 1)


def benchmark_python_package(bench: Bench) -> None:
    compare_with_mlxtend(bench)
    compare_with_parquet(bench)
    measure_input_sizes(bench)
