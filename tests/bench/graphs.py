"""Benchmarks graph mining against Gaston: on files, and through a proxy and three agents."""

import json
import random
import subprocess
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from pathlib import Path

from tests import dense_graphs, public_data
from tests.bench.bench import Bench
from tests.bench.report import format_peer_cells
from tests.bench.timing import Timing
from tests.bench.workload import Workload

PROCESS_ALLOWANCE_MB = 256
PUBLIC_ROWS = [
    ("Chemical_340.txt", 6),
    ("Compound_422.txt", 25),
    ("MUTAG.txt", 10),
    ("NCI1.txt", 1028),
    ("PROTEINS.txt", 670),
]
# The number in each row is the value of `--top`.
TOP_CLOSED_ROWS = [("Chemical_340.txt", 1000), ("Compound_422.txt", 1000)]


@dataclass(frozen=True)
class GraphSpec:
    """Generator parameters. As in Kuramochi and Karypis (2001), graphs combine pooled fragments."""

    graphs: int
    vertices: int  # approximate vertex count per graph
    vertex_labels: int
    edge_labels: int
    fragments: int
    fragment_vertices: int  # maximum vertex count per fragment
    chords: float  # non-tree edges per fragment vertex
    support: float


GENERATED = {
    "100000-graphs": GraphSpec(100_000, 20, 12, 3, 200, 9, 0.15, support=0.01),
    # Gaston crashes on this dataset, so the row has no peer.
    "many-labels": GraphSpec(20_000, 30, 250, 8, 400, 12, 0.2, support=0.002),
    "dense-graphs": GraphSpec(2000, 16, 5, 2, 60, 7, 0.9, support=0.04),
    "500-vertex-graphs": GraphSpec(200, 500, 12, 3, 800, 10, 0.2, support=0.2),
}

DENSE_ROWS = {
    "two-dense-graphs": dense_graphs.DenseSpec(),
    "sparser-overlap": dense_graphs.DenseSpec(edge_count=1800),
    "three-dense-graphs": dense_graphs.DenseSpec(graph_count=3, shared_edge_count=100),
    "three-repeated-labels": dense_graphs.DenseSpec(repeated_label_count=3),
}

Fragment = tuple[list[int], dict[tuple[int, int], int]]


def sample_skewed(rng: random.Random, bound: int) -> int:
    return int(bound * rng.random() ** 2)


def make_fragment(spec: GraphSpec, rng: random.Random) -> Fragment:
    size = rng.randint(2, spec.fragment_vertices)
    pairs = [(rng.randrange(max(0, v - 3), v), v) for v in range(1, size)]
    for _ in range(round(spec.chords * size)):
        first, second = sorted(rng.sample(range(size), 2))
        pairs.append((first, second))
    labels = [sample_skewed(rng, spec.vertex_labels) for _ in range(size)]
    return labels, {pair: sample_skewed(rng, spec.edge_labels) for pair in pairs}


def make_graph(spec: GraphSpec, pool: list[Fragment], rng: random.Random) -> str:
    """Returns a graph without self-loops or parallel edges, which Gaston does not support."""
    vertices: list[str] = []
    edges: list[str] = []
    while len(vertices) < spec.vertices - spec.fragment_vertices // 2:
        base = len(vertices)
        labels, links = pool[sample_skewed(rng, len(pool))]
        vertices += [f"v {base + v} {label}\n" for v, label in enumerate(labels)]
        edges += [f"e {base + a} {base + b} {label}\n" for (a, b), label in links.items()]
        if base > 0:
            edges.append(f"e {rng.randrange(base)} {base + rng.randrange(len(labels))} 0\n")
    return "".join(vertices + edges)


def generate_graphs(bench: Bench, name: str, spec: GraphSpec) -> Workload:
    path = bench.data / f"graphs-{'-'.join(map(str, astuple(spec)[:-1]))}.txt"
    if not path.exists():
        rng = random.Random(1)
        pool = [make_fragment(spec, rng) for _ in range(spec.fragments)]
        temporary_path = path.with_suffix(".partial")
        with open(temporary_path, "w") as out:
            for number in range(spec.graphs):
                out.write(f"t # {number}\n{make_graph(spec, pool, rng)}")
        temporary_path.rename(path)
    return Workload(name, path, "graphs", round(spec.graphs * spec.support))


def read_peak_memory_mb(deployment: Path) -> dict[str, float]:
    """Returns the peak resident memory of each running daemon, in MB."""
    peaks = {}
    for pid_file in deployment.glob("*/pid"):
        status = Path(f"/proc/{int(pid_file.read_text())}/status").read_text()
        peaks[pid_file.parent.name] = int(status.split("VmHWM:")[1].split()[0]) / 1024
    return peaks


def compare_with_gaston(bench: Bench, title: str, workloads: Iterable[Workload]) -> None:
    report = bench.report
    times = ["Peer", "Peer, s", "2 threads, s", "Speed-up", "Daemons, s", "Speed-up"]
    report.print_header(
        title, [*times, "Peer, MB", "Ours, MB", "Client, MB", "Proxy, MB", "Agent, MB"]
    )
    memory, process_memory = {}, {}
    for workload in workloads:
        with bench.start_daemons(public_data.split(workload.path, "dealt", 3)) as proxy_options:
            local = bench.create_file_timing(f"{title}, 2 threads", workload, [workload.path])
            proxied = bench.create_proxy_timing(
                f"{title}, a proxy and three agents", workload, proxy_options
            )
            peer = bench.stopwatch.time_commands([local, proxied], workload.get_peer_timings())
            agents = read_peak_memory_mb(
                Path(proxy_options[proxy_options.index("--config") + 1]).parent
            )
        processes = [proxied.peak_mb, agents.pop("proxy"), max(agents.values())]
        cells = format_peer_cells(peer) + report.format_speedup(workload.name, local, peer, 3)
        cells += report.format_speedup(workload.name, proxied, peer, 1)
        cells.append(f"{peer.peak_mb:.0f}" if peer else "-")
        report.print_row(workload.name, cells + [f"{mb:.0f}" for mb in (local.peak_mb, *processes)])
        if peer is not None:
            memory[workload.name] = local.peak_mb / peer.peak_mb
            process_memory[workload.name] = max(processes) / max(PROCESS_ALLOWANCE_MB, peer.peak_mb)
    report.check_max_ratio(f"{title}, memory against the peer's", memory, 2)
    report.check_max_ratio(
        f"{title}, a process's memory against 256 MB or the peer's", process_memory, 1
    )


def benchmark_public_graphs(bench: Bench) -> None:
    compare_with_gaston(bench, "Graphs", bench.get_public_workloads("graphs", PUBLIC_ROWS))
    benchmark_top_closed_graphs(bench)


def benchmark_generated_graphs(bench: Bench) -> None:
    names = filter(bench.rows.search, GENERATED)
    compare_with_gaston(
        bench, "Generated graphs", (generate_graphs(bench, n, GENERATED[n]) for n in names)
    )
    benchmark_dense_graphs(bench)


def benchmark_dense_graphs(bench: Bench) -> None:
    report = bench.report
    report.print_header("Closed patterns of dense graphs", ["Files, s", "Daemons, s"])
    for name in filter(bench.rows.search, DENSE_ROWS):
        spec = DENSE_ROWS[name]
        files = [bench.data / f"{name}-{number}.tlf" for number in range(spec.graph_count)]
        for path, edges in zip(files, dense_graphs.generate_edge_sets(spec)):
            path.write_text(dense_graphs.format_graph(spec, edges))
        command = [bench.fedmine, "graphs", "--kind=closed", "--min-count=2"]
        with bench.start_daemons(files) as proxy_options:
            timings = [
                Timing("files", [*command, "--threads=2", *map(str, files)]),
                Timing("daemons", [*command, *proxy_options, "--refresh"]),
            ]
            bench.stopwatch.time_commands(timings, [])
        report.print_row(name, [report.format_seconds(name, timing) for timing in timings])


def benchmark_top_closed_graphs(bench: Bench) -> None:
    """Compares `--top` with a run at the minimum count that `--top` selects."""
    report = bench.report
    report.print_header("Top closed graphs", ["Minimum count", "Top, s", "Given, s"])
    ratios = {}
    for workload in bench.get_public_workloads("graphs", TOP_CLOSED_ROWS):
        command = [bench.fedmine, "graphs", str(workload.path), "--kind=closed", "--threads=2"]
        top_command = [*command, f"--top={workload.min_count}", "--format=json"]
        min_count = json.loads(subprocess.check_output(top_command))["min_count"]
        top_timing, threshold_timing = timings = [
            Timing("top", top_command),
            Timing("threshold", [*command, f"--min-count={min_count}", "--format=json"]),
        ]
        bench.stopwatch.time_commands(timings, [])
        cells = [report.format_seconds(workload.name, timing) for timing in timings]
        report.print_row(workload.name, [str(min_count), *cells])
        if not top_timing.error and not threshold_timing.error:
            ratios[workload.name] = top_timing.seconds / threshold_timing.seconds
    report.check_max_ratio("Top closed graphs against the given threshold", ratios, 2)
