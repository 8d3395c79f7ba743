"""Measures masking overhead: the same query on four unmasked sites and four private sites."""

import itertools
import json
import subprocess

from tests import public_data
from tests.bench.bench import Bench
from tests.bench.timing import Command
from tests.bench.workload import Workload

TARGET = 2
SMALL_CATALOGS = ("adult.dat", "chess.dat", "connect.dat", "mushroom.dat")
LARGE_CATALOGS = [("retail.dat", 200), ("retail.dat", 20), ("retail.dat", 5)]


def measure_traffic_mb(bench: Bench, workload: Workload, proxy_options: Command) -> str:
    """Returns the total site traffic in MB, from `wire_bytes` in the JSON result header."""
    command = [bench.fedmine, *workload.get_query_arguments("json"), *proxy_options, "--refresh"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        head = "".join(itertools.islice(process.stdout or [], 2))
        process.kill()
    return f"{json.loads(head.rstrip().rstrip(',') + '}')['wire_bytes'] / 1e6:.2f}"


def compare_masking(bench: Bench, workloads: list[Workload]) -> dict[str, float]:
    ratios = {}
    for path, group in itertools.groupby(
        sorted(workloads, key=lambda entry: entry.path), lambda entry: entry.path
    ):
        files = public_data.split(path, "dealt")
        with bench.start_daemons(files) as unmasked_options, bench.start_daemons(
            files, private=True
        ) as masked_options:
            for workload in group:
                row = f"{workload.name}-{workload.kind}"
                unmasked = bench.create_proxy_timing("plain", workload, unmasked_options)
                masked = bench.create_proxy_timing("private", workload, masked_options)
                bench.stopwatch.time_commands([unmasked, masked], [])
                cells = [bench.report.format_seconds(row, timing) for timing in (unmasked, masked)]
                if not unmasked.error and not masked.error:
                    ratios[row] = masked.seconds / unmasked.seconds
                    cells.append(f"{ratios[row]:.2f}x")
                    if path.name not in SMALL_CATALOGS:
                        cells += [
                            measure_traffic_mb(bench, workload, entry)
                            for entry in (unmasked_options, masked_options)
                        ]
                bench.report.print_row(row, cells)
    return ratios


def benchmark_masking(bench: Bench) -> None:
    headings = ["Plain, s", "Private, s", "Ratio"]
    bench.report.print_header("Private datasets", headings)
    workloads = [
        workload
        for kind in ("all", "closed", "maximal")
        for workload in bench.get_reference_workloads(kind)
    ]
    ratios = compare_masking(
        bench, [workload for workload in workloads if workload.path.name in SMALL_CATALOGS]
    )
    bench.report.check_max_ratio("A private query against a plain one", ratios, TARGET)
    bench.report.print_header(
        "Private, on a large catalogue", [*headings, "Plain, MB", "Private, MB"]
    )
    compare_masking(bench, list(bench.get_public_workloads("all", LARGE_CATALOGS)))
