"""Benchmarks each query kind through each interface, on a small and a large dataset."""

import functools
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from tests import public_data
from tests.bench import graphs, load
from tests.bench.bench import Bench, DatasetSpec
from tests.bench.timing import Command
from tests.bench.workload import Workload

TARGET_MS = 20
MAX_RUNS = 3
BASKETS = {
    "small": DatasetSpec(1000, items=100, length=6, patterns=50, skew=2, support=0.02),
    "large": DatasetSpec(300_000, items=2000, length=10, patterns=2000, skew=2, support=0.0005),
}
GRAPHS = {
    "small": graphs.GraphSpec(100, 12, 8, 2, 20, 6, 0.15, support=0.15),
    "large": graphs.GraphSpec(10_000, 20, 12, 3, 200, 9, 0.15, support=0.02),
}
HEADINGS = ["Files, ms", "Proxy, ms", "Cached, ms", "SOAP, ms", "Console, ms", "Script, ms"]
# Must match PAGE_SIZE in proxy/console/results/result.js.
CONSOLE_PAGE = "<pageSize>5000</pageSize>"


@dataclass(frozen=True)
class Query:
    """In `options` and `elements`, {count} is the threshold and {a} and {b} are two items."""

    command: str
    operation: str
    options: dict[str, str]
    elements: str

    def substitute_values(self, **values: object) -> "Query":
        options = {name: value.format(**values) for name, value in self.options.items()}
        return replace(self, options=options, elements=self.elements.format(**values))


MIN_COUNT_OPTION, MIN_COUNT_ELEMENT = {"min-count": "{count}"}, "<minCount>{count}</minCount>"
QUERIES = {
    "itemsets": Query("itemsets", "MineItemsets", MIN_COUNT_OPTION, MIN_COUNT_ELEMENT),
    "closed": Query(
        "itemsets",
        "MineItemsets",
        {**MIN_COUNT_OPTION, "kind": "closed"},
        MIN_COUNT_ELEMENT + "<kind>closed</kind>",
    ),
    "rules": Query("rules", "MineRules", MIN_COUNT_OPTION, MIN_COUNT_ELEMENT),
    "recommend": Query(
        "recommend",
        "Recommend",
        {**MIN_COUNT_OPTION, "basket": "{a}"},
        "<basket>{a}</basket>" + MIN_COUNT_ELEMENT,
    ),
    "count": Query(
        "count",
        "CountItemsets",
        {"itemset": "{a},{b}"},
        "<itemset><item>{a}</item><item>{b}</item></itemset>",
    ),
    "top-100": Query("itemsets", "MineItemsets", {"top": "100"}, "<top>100</top>"),
    "describe": Query("describe", "DescribeDataset", {}, ""),
    "graphs": Query("graphs", "MineGraphs", MIN_COUNT_OPTION, MIN_COUNT_ELEMENT),
}

Call = Callable[[], object]


def bind_command(*command: str) -> Call:
    return functools.partial(
        subprocess.run, command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True
    )


def query_via_soap(query: Query, client: load.SoapClient, paging: str = "") -> None:
    """Runs `query` through SOAP and fetches every result page."""
    refresh = "<options><refresh>true</refresh></options>"
    page = client.call(load.build_envelope(query.operation, query.elements + refresh + paging))
    while token := re.search(r"nextPage>([^<]+)", page):
        page = client.call(load.build_envelope("GetPage", f"<token>{token[1]}</token>"))


def deploy_query_script(bench: Bench, query: Query, config: Command) -> Call:
    fields = [f'{name.replace("-", "_")} = "{value}"' for name, value in query.options.items()]
    with tempfile.TemporaryDirectory() as directory:
        script = Path(directory) / "ask.lua"
        script.write_text(f"fedmine.{query.command} {{refresh = true, {', '.join(fields)}}}")
        bench.run_cli("process", "deploy", str(script), *config)
    return bind_command(bench.fedmine, "process", "run", "ask", *config)


def build_calls(
    bench: Bench, query: Query, files: list[Path], proxy_options: Command
) -> list[Call | None]:
    """Returns one call per column of HEADINGS. `describe` is uncached, and only in CLI and SOAP."""
    arguments = [bench.fedmine, query.command, *(f"--{k}={v}" for k, v in query.options.items())]
    is_mining_query = query.command != "describe"
    return [
        bind_command(*arguments, *map(str, files)),
        bind_command(*arguments, *proxy_options, *["--refresh"] * is_mining_query),
        bind_command(*arguments, *proxy_options) if is_mining_query else None,
        functools.partial(query_via_soap, query, load.SoapClient(proxy_options[1])),
        functools.partial(query_via_soap, query, load.SoapClient(proxy_options[1]), CONSOLE_PAGE)
        if is_mining_query
        else None,
        deploy_query_script(bench, query, proxy_options[:2]) if is_mining_query else None,
    ]


def measure_best_ms(call: Call, n_runs: int) -> float:
    """Returns the best time of `n_runs` + 1 calls, in ms. The first call warms the caches."""
    times = []
    for _ in range(n_runs + 1):
        started = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - started))
    return min(times)


def time_rows(bench: Bench, workload: Workload, rows: dict[str, Query]) -> dict[str, list[float]]:
    with open(workload.path) as lines:
        a, b, *_ = lines.readline().split()
    files = public_data.split(workload.path, "dealt", 3)
    n_runs = min(bench.stopwatch.n_runs, MAX_RUNS)
    measurements = {}
    with bench.start_daemons(files) as proxy_options:
        for row, query in rows.items():
            calls = build_calls(
                bench,
                query.substitute_values(count=workload.min_count, a=a, b=b),
                files,
                proxy_options,
            )
            measurements[row] = [measure_best_ms(call, n_runs) if call else 0 for call in calls]
            bench.report.print_row(row, [f"{ms:.1f}" if ms else "-" for ms in measurements[row]])
    return measurements


def benchmark_interfaces(bench: Bench) -> None:
    """Times each interface. The CLI prints its default table; only "Cached" uses the cache.

    The console column times only the SOAP calls; the section `console` times rendering.
    """
    bench.report.print_header("Each question through each interface, with three sites", HEADINGS)
    latency_ratios = {}
    for size in BASKETS:
        for is_graph_query in (False, True):
            rows = {
                f"{size}-{name}": query
                for name, query in QUERIES.items()
                if (name == "graphs") == is_graph_query and bench.rows.search(f"{size}-{name}")
            }
            if not rows:
                continue
            workload = (
                graphs.generate_graphs(bench, size, GRAPHS[size])
                if is_graph_query
                else bench.generate_workload(size, BASKETS[size])
            )
            for row, measurements in time_rows(bench, workload, rows).items():
                if size == "small":
                    latency_ratios[row] = max(measurements[:3]) / TARGET_MS
    bench.report.check_max_ratio(
        f"A small query from the CLI against {TARGET_MS} ms", latency_ratios, 1
    )
