"""Measures the overhead of running a query from a Lua script instead of the CLI."""

import subprocess
import tempfile
from pathlib import Path

from tests import public_data
from tests.bench.bench import Bench, DatasetSpec
from tests.bench.timing import Timing

DATASET_SPEC = DatasetSpec(50_000, items=1000, length=10, patterns=2000, skew=2, support=0.001)
TARGET_MS = 20
SCRIPT = """
local params = fedmine.params
local result = fedmine.rules {min_count = params.count, top = params.top, refresh = params.refresh}
assert(#result.rules == tonumber(params.top))
"""
# The number of rules, and whether they are mined or come from the cache.
ROWS = {
    "cached-10-rules": (10, False),
    "cached-1000-rules": (1000, False),
    "cached-10000-rules": (10_000, False),
    "mined-1000-rules": (1000, True),
}


def benchmark_scripts(bench: Bench) -> None:
    """Times complete CLI commands; both variants receive every rule with its measures."""
    workload = bench.generate_workload("processes", DATASET_SPEC)
    bench.report.print_header(
        "A question, and a process that puts it", ["Alone, ms", "Run, ms", "Added"]
    )
    added_ms = {}
    with bench.start_daemons(public_data.split(workload.path, "dealt", 3)) as proxy_options:
        with tempfile.TemporaryDirectory() as directory:
            script = Path(directory) / "ask.lua"
            script.write_text(SCRIPT)
            deploy = [bench.fedmine, "process", "deploy", str(script), *proxy_options[:2]]
            subprocess.run(deploy, stdout=subprocess.DEVNULL, check=True)
        for row in filter(bench.rows.search, ROWS):
            top, refresh = ROWS[row][0], str(ROWS[row][1]).lower()
            query = [f"--min-count={workload.min_count}", f"--top={top}", f"--refresh={refresh}"]
            params = [f"count={workload.min_count}", f"top={top}", f"refresh={refresh}"]
            direct = Timing(
                "alone", [bench.fedmine, "rules", *query, *proxy_options, "--format=json"]
            )
            arguments = ["process", "run", "ask", *(f"--param={param}" for param in params)]
            run = Timing("run", [bench.fedmine, *arguments, *proxy_options[:2]])
            bench.stopwatch.time_commands([direct, run], [])
            if "failed" in [bench.report.format_seconds(row, timing) for timing in (direct, run)]:
                continue
            added_ms[row] = 1000 * (run.seconds - direct.seconds)
            measurements = [1000 * direct.seconds, 1000 * run.seconds, added_ms[row]]
            bench.report.print_row(row, [f"{value:.1f}" for value in measurements])
    if added_ms:
        worst = max(added_ms, key=lambda row: added_ms[row])
        status = "meets" if added_ms[worst] < TARGET_MS else "MISSES"
        bench.report.summary.append(
            f"Processes: a run adds at worst {added_ms[worst]:.1f} ms ({worst}), "
            f"{status} the target of {TARGET_MS} ms"
        )
