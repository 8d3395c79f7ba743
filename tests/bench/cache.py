"""Benchmarks the proxy's result cache, with three sites."""

import contextlib
import itertools
import json
import sqlite3
import subprocess
import time
from pathlib import Path

from tests import public_data
from tests.bench import load
from tests.bench.bench import Bench, DatasetSpec
from tests.bench.timing import Command, Timing
from tests.bench.workload import count_lines

HIT_DATASET = DatasetSpec(200_000, items=1000, length=10, patterns=2000, skew=2, support=0.001)
LARGE_RESULT_DATASETS = {
    "million-sparse": DatasetSpec(
        100_000, items=1000, length=10, patterns=2000, skew=2, support=6e-5
    ),
    "million-dense": DatasetSpec(50_000, items=120, length=30, patterns=40, skew=2, support=0.052),
}
TARGET_MS = 1
TARGET_PER_S = 5000


def benchmark_hits(bench: Bench) -> None:
    rows = list(itertools.product((1, 64), ("empty", "hit")))
    rows = [row for row in rows if bench.rows.search(f"{row[1]}-{row[0]}-connections")]
    if not rows:
        return
    workload = bench.generate_workload("cache", HIT_DATASET)
    hit_request = load.build_envelope(
        "MineRules", f"<minCount>{workload.min_count}</minCount><top>100</top>"
    )
    with bench.start_daemons(public_data.split(workload.path, "dealt", 3)) as proxy_options:
        client = load.SoapClient(proxy_options[1])
        client.call(hit_request)
        response = client.call(hit_request)
        if response.count(":lift>") != 200 or "cached>true" not in response:
            raise RuntimeError("the query did not return 100 cached rules")
        bench.report.print_header("A confirmed cache hit of 100 rules", load.HEADINGS)
        for connections, name in rows:
            body = hit_request if name == "hit" else load.EMPTY_CALL
            runs = sorted(client.load([body], connections) for _ in range(bench.stopwatch.n_runs))
            selected = runs[len(runs) // 2 if bench.stopwatch.median else -1]
            bench.report.print_row(f"{name}-{connections}-connections", selected.format_cells())
            if name == "hit" and connections == 1:
                is_met, message = (
                    selected.median_ms < TARGET_MS,
                    f"{selected.median_ms:.2f} ms at the median",
                )
                add_summary(bench, message, is_met, f"{TARGET_MS} ms")
            elif name == "hit":
                is_met, message = (
                    selected.calls_per_s >= TARGET_PER_S,
                    f"{selected.calls_per_s:,.0f} a second",
                )
                add_summary(bench, message, is_met, f"{TARGET_PER_S:,}")


def add_summary(bench: Bench, message: str, is_met: bool, target: str) -> None:
    status = "meets" if is_met else "MISSES"
    bench.report.summary.append(f"Cache hits: {message}, {status} the target of {target}")


def wait_for_cached_result(proxy_options: Command) -> bytes:
    """Waits until the proxy's cache contains a result, and returns its encoded bytes."""
    path = Path(proxy_options[1]).parent / "proxy" / "state" / "cache.db"
    with contextlib.closing(sqlite3.connect(path)) as file:
        for _ in range(500):
            for (packed,) in file.execute("SELECT packed FROM result"):
                return bytes(packed)
            time.sleep(0.01)
    raise RuntimeError("the result was not cached")


def benchmark_large_results(bench: Bench) -> None:
    report = bench.report
    headings = ["Itemsets", "Printing, ms", "Cached, ms", "Ratio", "Mined, ms"]
    report.print_header("A cached million itemsets", headings)
    ratios = {}
    for name in filter(bench.rows.search, LARGE_RESULT_DATASETS):
        workload = bench.generate_workload(name, LARGE_RESULT_DATASETS[name])
        with bench.start_daemons(public_data.split(workload.path, "dealt", 3)) as proxy_options:
            query_command = [
                bench.fedmine,
                "itemsets",
                "--min-count",
                str(workload.min_count),
                *proxy_options,
            ]
            n_itemsets = count_lines([*query_command, "--format=fimi"])
            packed = bench.data / "packed"
            packed.write_bytes(wait_for_cached_result(proxy_options))
            for output in ("fimi", "csv"):
                row = f"{name}-{output}"
                print_only, cached, mined = timings = [
                    Timing("printing", [str(bench.build / "bench/printer"), output, str(packed)]),
                    Timing("cached", [*query_command, "--format", output]),
                    Timing("mined", [*query_command, "--format", output, "--refresh"]),
                ]
                bench.stopwatch.time_commands(timings, [])
                ratio = cached.seconds / print_only.seconds
                if not print_only.error and not cached.error:
                    ratios[row] = ratio
                cells = [format_milliseconds(bench, row, timing) for timing in timings]
                report.print_row(row, [f"{n_itemsets:,}", *cells[:2], f"{ratio:.2f}x", cells[2]])
    report.check_max_ratio("A cached million itemsets against printing alone", ratios, 1.5)


def format_milliseconds(bench: Bench, row: str, timing: Timing) -> str:
    return (
        bench.report.format_seconds(row, timing) if timing.error else f"{timing.seconds * 1000:.1f}"
    )


def benchmark_subsumption(bench: Bench) -> None:
    """Times each query once, because a repetition would be an exact cache hit."""
    bench.report.print_header(
        "Narrowing a cached million itemsets", ["From", "First, ms", "Mined, ms"]
    )
    for name, spec in LARGE_RESULT_DATASETS.items():
        name = name.replace("million", "narrow")
        if not bench.rows.search(name):
            continue
        workload = bench.generate_workload(name, spec)
        with bench.start_daemons(public_data.split(workload.path, "dealt", 3)) as proxy_options:

            def time_query(*arguments: str) -> tuple[str, bool]:
                started = time.perf_counter()
                command = [bench.fedmine, *arguments, *proxy_options, "--format=fimi"]
                subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
                log = (Path(proxy_options[1]).parent / "proxy" / "log").read_text().splitlines()
                return f"{(time.perf_counter() - started) * 1000:.1f}", " cache: " in log[-1]

            def format_min_count(factor: float) -> str:
                return f"--min-count={round(workload.min_count * factor)}"

            time_query("itemsets", format_min_count(1))
            wait_for_cached_result(proxy_options)
            top_command = [bench.fedmine, "itemsets", "--top=1", *proxy_options, "--format=json"]
            (item,) = json.loads(subprocess.check_output(top_command))["itemsets"][0]["items"]
            queries = {
                "higher": ["itemsets", format_min_count(1.2)],
                "far-higher": ["itemsets", format_min_count(4)],
                "with": ["itemsets", format_min_count(1), "--with", item],
                "closed": ["itemsets", format_min_count(1.5), "--kind=closed"],
                "rules": ["rules", format_min_count(1.5), "--min-confidence=90%"],
                "recommend": ["recommend", format_min_count(1), "--basket", item],
            }
            first_runs = {label: time_query(*arguments) for label, arguments in queries.items()}
            for label, (first_ms, cached) in first_runs.items():
                mined_ms = time_query(*queries[label], "--refresh")[0]
                source = "cache" if cached else "sites"
                bench.report.print_row(f"{name}-{label}", [source, first_ms, mined_ms])


def benchmark_cache(bench: Bench) -> None:
    benchmark_hits(bench)
    benchmark_large_results(bench)
    benchmark_subsumption(bench)
