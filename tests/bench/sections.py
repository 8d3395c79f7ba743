"""The sections of the benchmark. Each prints one table."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterable

from tests import public_data
from tests.bench.algorithms import benchmark_algorithms
from tests.bench.bench import Bench, DatasetSpec
from tests.bench.graph_mapping import benchmark_graph_mapping
from tests.bench.cache import benchmark_cache
from tests.bench.releases import benchmark_releases
from tests.bench.reverse_connection import benchmark_reverse_connections
from tests.bench.console import benchmark_console
from tests.bench.evaluation import benchmark_evaluation
from tests.bench.graphs import benchmark_generated_graphs, benchmark_public_graphs
from tests.bench.incremental import benchmark_incremental_updates
from tests.bench.interfaces import benchmark_interfaces
from tests.bench.knowledge import benchmark_knowledge
from tests.bench.output_formats import compare_formats
from tests.bench.private import benchmark_masking
from tests.bench.processes import benchmark_scripts
from tests.bench.python_package import benchmark_python_package
from tests.bench.readers import benchmark_readers
from tests.bench.report import MIN_PEER_S, format_peer_cells
from tests.bench.top_k import benchmark_site_counts, benchmark_stored_costs, benchmark_top_rules
from tests.bench.sequences import (
    benchmark_closed_sequences,
    benchmark_sequence_scaling,
    benchmark_sequences,
)
from tests.bench.site_count import compare_site_counts
from tests.bench.sweep import benchmark_sweep
from tests.bench.values import benchmark_values
from tests.bench.watch import benchmark_watch
from tests.bench.streams import benchmark_streams
from tests.bench.workload import Workload, count_lines
from tests.bench.workers import benchmark_workers

MEMORY_ALLOWANCE_MB = 20

# Rows on which Borgelt's programs need between 0.1 and 5 seconds.
RULE_ROWS = [
    ("adult.dat", 100),
    ("chess.dat", 2000),
    ("connect.dat", 57000),
    ("invoices.dat", 60),
    ("mushroom.dat", 800),
    ("retail.dat", 5),
    ("T10I4D100K.dat", 10),
    ("T40I10D100K-regen.dat", 1000),
]

SHORT_BASKETS = DatasetSpec(
    10**6, items=10**4, length=10, patterns=5000, skew=2, support=0.0002
)
SCALED = {
    "short-baskets": dataclasses.replace(SHORT_BASKETS, baskets=200_000),
    "dense-baskets": DatasetSpec(50_000, items=120, length=30, patterns=40, skew=2, support=0.06),
}
GENERATED = {
    "10-million-baskets": dataclasses.replace(SHORT_BASKETS, baskets=10**7),
    "million-items": DatasetSpec(
        10**6, items=10**6, length=10, patterns=10**5, skew=3, support=2e-5
    ),
    "1000-item-baskets": DatasetSpec(
        4000, items=30_000, length=1000, patterns=9000, skew=1, support=0.01
    ),
    "text-items": dataclasses.replace(SHORT_BASKETS, text=True),
}
# The number of sites, and the round trip to each in seconds.
FEDERATIONS = {"100-sites": (100, 0.0), "4-sites-nearby": (4, 0.0), "4-sites-50-ms-away": (4, 0.05)}


def compare_with_peers(
    bench: Bench, title: str, workloads: Iterable[Workload], targets: dict[int, float]
) -> None:
    """Times `workloads` on local files. `targets` maps thread counts to target speedups."""
    report = bench.report
    labels = {n: f"{n} thread{'s' if n > 1 else ''}" for n in targets}
    columns = [heading for label in labels.values() for heading in (f"{label}, s", "Speed-up")]
    report.print_header(title, ["Fastest peer", "Peer, s", *columns, "Peer, MB", "Ours, MB"])
    memory = {}
    for workload in workloads:
        timings = [
            bench.create_file_timing(f"{title}, {labels[n]}", workload, [workload.path], n)
            for n in targets
        ]
        peer = bench.stopwatch.time_commands(timings, workload.get_peer_timings())
        cells = format_peer_cells(peer)
        for timing, target in zip(timings, targets.values()):
            cells += report.format_speedup(workload.name, timing, peer, target)
        peak_mb = max(timing.peak_mb for timing in timings)
        report.print_row(
            workload.name, [*cells, f"{peer.peak_mb:.0f}" if peer else "-", f"{peak_mb:.0f}"]
        )
        if peer is None or timings[0].error:
            continue
        memory[workload.name] = peak_mb / (2 * peer.peak_mb + MEMORY_ALLOWANCE_MB)
        if workload.kind == "rules":
            (printing_peer,) = [
                entry
                for entry in workload.get_peer_timings("/dev/stdout")
                if entry.name == peer.name
            ]
            actual, expected = count_lines(timings[0].command), count_lines(printing_peer.command)
            if actual != expected:
                report.failures.append(
                    f"{workload.name}: {actual} rules; {peer.name} has {expected}"
                )
    report.check_max_ratio(f"{title}, memory against twice the peer's plus 20 MB", memory, 1)


def benchmark_all_itemsets(bench: Bench) -> None:
    compare_with_peers(bench, "All itemsets", bench.get_reference_workloads("all"), {2: 8, 1: 2})


def benchmark_condensed(kind: str, bench: Bench) -> None:
    compare_with_peers(
        bench, f"{kind.title()} itemsets", bench.get_reference_workloads(kind), {2: 2}
    )


def benchmark_rules(bench: Bench) -> None:
    compare_with_peers(bench, "Rules", bench.get_public_workloads("rules", RULE_ROWS), {2: 2})


def benchmark_itemset_formats(bench: Bench) -> None:
    compare_formats(bench, "All itemsets", bench.get_reference_workloads("all"))


def benchmark_rule_formats(bench: Bench) -> None:
    compare_formats(bench, "Rules", bench.get_public_workloads("rules", RULE_ROWS))


def benchmark_proxy(bench: Bench) -> None:
    report = bench.report
    title = "Through a proxy and four agents"
    headings = ["Fastest peer", "Peer, s", "Dealt, s", "Speed-up", "Blocks, s", "Uneven, s"]
    report.print_header(title, headings)
    costs, relative_times = {}, {}
    for workload in bench.get_reference_workloads("all"):
        with contextlib.ExitStack() as stack:
            timings = []
            for strategy in public_data.SPLITS:
                proxy_options = stack.enter_context(
                    bench.start_daemons(public_data.split(workload.path, strategy))
                )
                timings.append(
                    bench.create_proxy_timing(f"{title}, {strategy}", workload, proxy_options)
                )
            peer = bench.stopwatch.time_commands(timings, workload.get_peer_timings())
        round_robin, *others = timings
        cells = format_peer_cells(peer) + report.format_speedup(workload.name, round_robin, peer, 5)
        report.print_row(
            workload.name,
            cells + [report.format_seconds(workload.name, timing) for timing in others],
        )
        if not any(timing.error for timing in timings):
            costs[workload.name] = max(timing.seconds for timing in others) / round_robin.seconds
            if peer is not None and peer.seconds >= MIN_PEER_S:
                relative_times[workload.name] = round_robin.seconds / peer.seconds
    report.check_max_ratio(f"{title}, time against the peer's", relative_times, 1 / 2.5)
    report.check_max_ratio("The slower of blocks and uneven against dealt", costs, 2)


def benchmark_scaling(bench: Bench) -> None:
    report = bench.report
    report.print_header(
        "Ten times the baskets", ["Baskets", "Once, s", "Tenfold, s", "MB", "Tenfold, MB"]
    )
    times, memory = {}, {}
    for name in filter(bench.rows.search, SCALED):
        specs = SCALED[name], dataclasses.replace(SCALED[name], baskets=10 * SCALED[name].baskets)
        workloads = [bench.generate_workload(name, spec) for spec in specs]
        baseline, tenfold = timings = [
            bench.create_file_timing("fedmine", workload, [workload.path]) for workload in workloads
        ]
        bench.stopwatch.time_commands(timings, [])
        cells = [report.format_seconds(name, entry) for entry in timings] + [
            f"{entry.peak_mb:.0f}" for entry in timings
        ]
        report.print_row(name, [str(specs[0].baskets), *cells])
        if not baseline.error and not tenfold.error:
            times[name] = tenfold.seconds / baseline.seconds
            memory[name] = tenfold.peak_mb / baseline.peak_mb
    report.check_max_ratio("Time for ten times the baskets", times, 11)
    report.check_max_ratio("Memory for ten times the baskets", memory, 11)


def benchmark_generated(bench: Bench) -> None:
    names = filter(bench.rows.search, GENERATED)
    workloads = (bench.generate_workload(name, GENERATED[name]) for name in names)
    compare_with_peers(bench, "Generated data", workloads, {2: 4})


def benchmark_federations(bench: Bench) -> None:
    report = bench.report
    report.print_header(
        "Many or distant sites", ["Fastest peer", "Peer, s", "Files, s", "Daemons, s"]
    )
    for name in filter(bench.rows.search, FEDERATIONS):
        n_sites, round_trip_s = FEDERATIONS[name]
        workload = bench.generate_workload(name, SHORT_BASKETS)
        files = public_data.split(workload.path, "dealt", n_sites)
        with bench.start_daemons(files, round_trip_s) as proxy_options:
            timings = [
                bench.create_file_timing("files", workload, files),
                bench.create_proxy_timing("daemons", workload, proxy_options),
            ]
            peer = bench.stopwatch.time_commands(timings, workload.get_peer_timings())
        report.print_row(
            name,
            format_peer_cells(peer) + [report.format_seconds(name, timing) for timing in timings],
        )


def benchmark_many_sites(bench: Bench) -> None:
    names = filter(bench.rows.search, ["million-baskets"])
    workloads = [bench.generate_workload(name, SHORT_BASKETS) for name in names]
    compare_site_counts(
        bench, [*bench.get_public_workloads("all", [("retail.dat", 20)]), *workloads]
    )


ON_PUBLIC_DATA: dict[str, Callable[[Bench], None]] = {
    "all": benchmark_all_itemsets,
    "closed": functools.partial(benchmark_condensed, "closed"),
    "maximal": functools.partial(benchmark_condensed, "maximal"),
    "rules": benchmark_rules,
    "algorithms": benchmark_algorithms,
    "top-rules": benchmark_top_rules,
    "per-site": benchmark_site_counts,
    "stored": benchmark_stored_costs,
    "formats": benchmark_itemset_formats,
    "rule-formats": benchmark_rule_formats,
    "proxy": benchmark_proxy,
    "200-sites": benchmark_many_sites,
    "private": benchmark_masking,
    "releases": benchmark_releases,
    "call-home": benchmark_reverse_connections,
    "graphs": benchmark_public_graphs,
    "sequences": benchmark_sequences,
    "closed-sequences": benchmark_closed_sequences,
    "sequence-scale": benchmark_sequence_scaling,
    "value": benchmark_values,
    "evaluate": benchmark_evaluation,
    "incremental": benchmark_incremental_updates,
    "python": benchmark_python_package,
}
SECTIONS = {
    **ON_PUBLIC_DATA,
    "interfaces": benchmark_interfaces,
    "sweep": benchmark_sweep,
    "scale": benchmark_scaling,
    "generated": benchmark_generated,
    "generated-graphs": benchmark_generated_graphs,
    "business": benchmark_graph_mapping,
    "sites": benchmark_federations,
    "readers": benchmark_readers,
    "cache": benchmark_cache,
    "knowledge": benchmark_knowledge,
    "watch": benchmark_watch,
    "streams": benchmark_streams,
    "processes": benchmark_scripts,
    "workers": benchmark_workers,
    "console": benchmark_console,
}
