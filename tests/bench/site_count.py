"""Compares the CPU time and traffic of one query on 200 sites with those on 4 sites."""

import json
import subprocess
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tests import public_data
from tests.bench.bench import Bench
from tests.bench.workload import Workload

SITE_COUNTS = (4, 200)
TARGET_CPU_RATIO = 6
# The first queries open the proxy's TLS connections, which later queries reuse.
WARMUP_RUNS = 2


@dataclass(frozen=True)
class QueryCost:
    cpu_s: float
    wire_mb: float


def read_cpu_seconds(pids: list[int]) -> float:
    """Returns the total CPU time of `pids`, from the clocks that clock_getcpuclockid() returns."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def measure_query_cost(bench: Bench, workload: Workload, site_count: int) -> QueryCost:
    """Returns the lowest CPU time of all daemons for `workload`, and the size of its messages."""
    with bench.start_daemons(public_data.split(workload.path, "dealt", site_count)) as options:
        directory = Path(options[options.index("--config") + 1]).parent
        pids = [int(path.read_text().split()[0]) for path in directory.glob("*/pid")]
        if len(pids) != site_count + 1:
            raise RuntimeError(f"{directory} has {len(pids)} pid files; expected {site_count + 1}")
        cpu_times = []
        for _ in range(WARMUP_RUNS + bench.stopwatch.n_runs):
            start_s = read_cpu_seconds(pids)
            bench.run_cli(*workload.get_query_arguments(), *options, "--refresh")
            cpu_times.append(read_cpu_seconds(pids) - start_s)
        command = [bench.fedmine, *workload.get_query_arguments("json"), *options, "--refresh"]
        result = json.loads(subprocess.check_output(command))
    return QueryCost(min(cpu_times), result["wire_bytes"] / 1e6)


def compare_site_counts(bench: Bench, workloads: Iterable[Workload]) -> None:
    title = "CPU time of 200 sites against 4"
    headings = ["4 sites, CPU s", "200 sites, CPU s", "Ratio", "4 sites, MB", "200 sites, MB"]
    bench.report.print_header(title, headings)
    ratios = {}
    for workload in workloads:
        costs = [measure_query_cost(bench, workload, count) for count in SITE_COUNTS]
        ratios[workload.name] = costs[1].cpu_s / costs[0].cpu_s
        cells = [f"{cost.cpu_s:.3f}" for cost in costs] + [f"{ratios[workload.name]:.1f}x"]
        bench.report.print_row(workload.name, cells + [f"{cost.wire_mb:.1f}" for cost in costs])
    bench.report.check_max_ratio(title, ratios, TARGET_CPU_RATIO)
