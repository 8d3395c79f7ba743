"""Measures CPU time and peak memory of every query kind in every output format."""

import contextlib
import resource
from dataclasses import dataclass
from pathlib import Path

from tests import public_data
from tests.bench import graphs
from tests.bench.bench import Bench, DatasetSpec
from tests.bench.timing import Command, Timing, run_warmup
from tests.bench.top_k import get_daemon_cpu_ms
from tests.bench.workload import Workload, count_lines

BASKET_SPECS = {
    "small": DatasetSpec(2000, 150, 7, 60, skew=2, support=0.01, text=True),
    "large": DatasetSpec(120_000, 900, 14, 500, skew=3, support=0.0004, text=True),
}
GRAPH_SPECS = {
    "small": graphs.GraphSpec(150, 14, 7, 2, 25, 6, 0.2, support=0.12),
    "large": graphs.GraphSpec(6000, 24, 9, 3, 150, 11, 0.25, support=0.004),
}
GENERIC_FORMATS = ["table", "csv", "json", "xml", "container", "parquet", "xlsx"]
BASKET_FORMATS = [*GENERIC_FORMATS, "pmml", "fimi"]
GRAPH_FORMATS = [*GENERIC_FORMATS, "gspan"]
ALL_FORMATS = [*BASKET_FORMATS, "gspan"]
# In the arguments, {count} is the minimum count, and {a} and {b} are two items of the data.
QUERIES = {
    "itemsets": ("itemsets --min-count={count}", BASKET_FORMATS),
    "closed": ("itemsets --min-count={count} --kind=closed", BASKET_FORMATS),
    "maximal": ("itemsets --min-count={count} --kind=maximal", BASKET_FORMATS),
    "top": ("itemsets --top=20000", BASKET_FORMATS),
    "rules": ("rules --min-count={count} --min-confidence=70%", BASKET_FORMATS),
    "recommend": ("recommend --min-count={count} --basket={a} --basket={b}", BASKET_FORMATS),
    "count": ("count --itemset={a},{b}", BASKET_FORMATS),
    "contrast": ("contrast --min-count={count}", BASKET_FORMATS),
    "describe": ("describe", ["table", "json"]),
    "graphs": ("graphs --min-count={count}", GRAPH_FORMATS),
    "closed-graphs": ("graphs --min-count={count} --kind=closed", GRAPH_FORMATS),
    "maximal-graphs": ("graphs --min-count={count} --kind=maximal", GRAPH_FORMATS),
    "top-graphs": ("graphs --top=2000", GRAPH_FORMATS),
}
# Fixed costs dominate a result with fewer rows, so the summary omits it.
MIN_SUMMARY_ROWS = 100_000
SUMMARY_LENGTH = 5
XLSX_MAX_ROWS = 1 << 20


@dataclass(frozen=True)
class OutputCost:
    """The cost of one output row in one format."""

    name: str
    cpu_us: float
    peak_bytes: float


def get_cpu_ms(deployment_directory: Path | None) -> float:
    """Returns the CPU time of all finished child processes and of the deployment's daemons."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    daemon_ms = get_daemon_cpu_ms(deployment_directory) if deployment_directory else 0
    return 1000 * (usage.ru_utime + usage.ru_stime) + daemon_ms


def measure_formats(
    bench: Bench, row_name: str, command: Command, formats: list[str], deployment: Path | None
) -> list[OutputCost]:
    """Runs `command` once per format, prints one table row, and returns the costs per row."""
    row_count = count_lines([*command, "--format=csv"]) - 1 if "csv" in formats else 1
    cells, costs = dict.fromkeys(ALL_FORMATS, "-"), []
    for output_format in formats:
        if output_format == "xlsx" and row_count >= XLSX_MAX_ROWS:
            continue
        timing = Timing(output_format, [*command, f"--format={output_format}"])
        initial_ms = get_cpu_ms(deployment)
        run_warmup(timing, bench.stopwatch.timeout_s)
        cpu_ms = get_cpu_ms(deployment) - initial_ms
        cells[output_format] = f"{cpu_ms:.0f}/{timing.peak_mb:.0f}"
        if timing.error:
            cells[output_format] = bench.report.format_seconds(row_name, timing)
        elif row_count >= MIN_SUMMARY_ROWS:
            name = f"{row_name} as {output_format}"
            costs.append(
                OutputCost(name, 1000 * cpu_ms / row_count, 2**20 * timing.peak_mb / row_count)
            )
    proxy_mb = f"{graphs.read_peak_memory_mb(deployment)['proxy']:.0f}" if deployment else "-"
    bench.report.print_row(row_name, [str(row_count), *cells.values(), proxy_mb])
    return costs


def measure_query(
    bench: Bench, row_name: str, query_name: str, workload: Workload, uses_proxy: bool
) -> list[OutputCost]:
    """Measures query `query_name` on three parts of `workload`, as files or as agents."""
    argument_template, formats = QUERIES[query_name]
    with open(workload.path) as lines:
        first_item, second_item, *_ = lines.readline().split()
    arguments = argument_template.format(count=workload.min_count, a=first_item, b=second_item)
    command = [bench.fedmine, *arguments.split()]
    files = public_data.split(workload.path, "dealt", 3)
    with bench.start_daemons(files) if uses_proxy else contextlib.nullcontext() as proxy_options:
        if proxy_options is None:
            return measure_formats(bench, row_name, [*command, *map(str, files)], formats, None)
        command += [*proxy_options, *["--refresh"] * (query_name != "describe")]
        return measure_formats(bench, row_name, command, formats, Path(proxy_options[1]).parent)


def benchmark_sweep(bench: Bench) -> None:
    """Prints the CPU ms of all processes and the peak MB of the command, from one run each."""
    bench.report.print_header(
        "Every query in every format, CPU ms/MB", ["Rows", *ALL_FORMATS, "Proxy, MB"]
    )
    costs = []
    for size in BASKET_SPECS:
        for query_name in QUERIES:
            for source in ("files", "proxy"):
                row_name = f"{size}-{query_name}-{source}"
                if not bench.rows.search(row_name):
                    continue
                workload = (
                    graphs.generate_graphs(bench, size, GRAPH_SPECS[size])
                    if query_name.endswith("graphs")
                    else bench.generate_workload(size, BASKET_SPECS[size])
                )
                costs += measure_query(bench, row_name, query_name, workload, source == "proxy")
    for cost in sorted(costs, key=lambda cost: -cost.cpu_us)[:SUMMARY_LENGTH]:
        bench.report.summary.append(f"{cost.name}: {cost.cpu_us:.1f} CPU µs per row")
    for cost in sorted(costs, key=lambda cost: -cost.peak_bytes)[:SUMMARY_LENGTH]:
        bench.report.summary.append(f"{cost.name}: {cost.peak_bytes:.0f} bytes per row")
