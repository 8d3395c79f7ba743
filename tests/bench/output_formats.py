"""CSV, JSON and Parquet, ranked and with --sort none, against the peer's unordered text."""

from collections.abc import Iterable

from tests.bench.bench import Bench
from tests.bench.report import format_peer_cells
from tests.bench.timing import Timing
from tests.bench.workload import Workload

FORMAT_NAMES = {"csv": "CSV", "json": "JSON", "parquet": "Parquet"}
# The options and the target speed-up of each row order.
ROW_ORDERS: dict[str, tuple[list[str], int]] = {
    "ranked": ([], 1),
    "unsorted": (["--sort", "none"], 3),
}


def compare_formats(bench: Bench, title: str, workloads: Iterable[Workload]) -> None:
    """Prints the speed-up of each format and order, and the peak memory of each order."""
    report = bench.report
    headings = [
        f"{name}, {order}" for order in ROW_ORDERS for name in [*FORMAT_NAMES.values(), "MB"]
    ]
    report.print_header(title, ["Fastest peer", "Peer, s", *headings])
    for workload in workloads:
        timings_by_order = {
            order: [
                Timing(
                    f"{title} as {name}, {order}",
                    [bench.fedmine, *workload.get_query_arguments(output_format), *options]
                    + [str(workload.path), "--threads", "2"],
                )
                for output_format, name in FORMAT_NAMES.items()
            ]
            for order, (options, _) in ROW_ORDERS.items()
        }
        all_timings = [timing for timings in timings_by_order.values() for timing in timings]
        peer = bench.stopwatch.time_commands(all_timings, workload.get_peer_timings())
        cells = format_peer_cells(peer)
        for order, timings in timings_by_order.items():
            target = ROW_ORDERS[order][1]
            cells += [
                report.format_speedup(workload.name, timing, peer, target)[1] for timing in timings
            ]
            cells.append(f"{max(timing.peak_mb for timing in timings):.0f}")
        report.print_row(workload.name, cells)
