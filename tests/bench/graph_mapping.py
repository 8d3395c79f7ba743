"""Benchmarks table-to-graph mapping and mining on examples/foodbroker.py at several scales."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.bench.bench import Bench
from tests.bench.timing import Timing

GENERATOR = Path(__file__).resolve().parents[2] / "examples" / "foodbroker.py"
SCALES = [100_000, 300_000, 1_000_000]
TARGET_S, TARGET_MB = 60, 4000
QUERY_OPTIONS = ["--directed", "--min-support", "5%", "--threads", "2"]


def generate_mapping(bench: Bench, n_cases: int) -> Path:
    directory = bench.data / f"foodbroker-{n_cases}"
    if not directory.exists():
        temporary_path = directory.with_suffix(".partial")
        shutil.rmtree(temporary_path, ignore_errors=True)
        subprocess.run(
            [sys.executable, GENERATOR, temporary_path, f"--orders={n_cases}"], check=True
        )
        temporary_path.rename(directory)
    return directory / "foodbroker.mapping"


def benchmark_graph_mapping(bench: Bench) -> None:
    report = bench.report
    report.print_header("Business cases", ["1 edge, s", "5 edges, s", "s per million", "MB"])
    seconds_per_million = {}
    for n_cases in SCALES:
        name = f"{n_cases}-cases"
        if not bench.rows.search(name):
            continue
        command = [bench.fedmine, "graphs", str(generate_mapping(bench, n_cases)), *QUERY_OPTIONS]
        timings = [Timing(f"{n} edges", [*command, f"--max-edges={n}"]) for n in (1, 5)]
        bench.stopwatch.time_commands(timings, [])
        full_run = timings[-1]
        seconds_per_million[name] = full_run.seconds * 1e6 / n_cases
        cells = [report.format_seconds(name, timing) for timing in timings]
        report.print_row(
            name, [*cells, f"{seconds_per_million[name]:.1f}", f"{full_run.peak_mb:.0f}"]
        )
        if n_cases == SCALES[-1] and not full_run.error:
            report.check_max_ratio("Time against a minute", {name: full_run.seconds / TARGET_S}, 1)
            report.check_max_ratio("Memory against 4 GB", {name: full_run.peak_mb / TARGET_MB}, 1)
    baseline = next(iter(seconds_per_million.values()), 0)
    if baseline > 0 and len(seconds_per_million) > 1:
        growth = {name: seconds / baseline for name, seconds in seconds_per_million.items()}
        report.check_max_ratio("Time per case against the smallest row's", growth, 1.25)
