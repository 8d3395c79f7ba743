"""Benchmarks high-utility itemset mining against REFIM, on files and through a proxy."""

import csv
import shutil
from pathlib import Path

from tests import public_data
from tests.bench.bench import Bench
from tests.bench.report import format_peer_cells
from tests.bench.timing import Timing


def create_peer_timings(path: Path, min_value: str) -> list[Timing]:
    """Returns the Timing of REFIM if it is on PATH. With /dev/null, it would only count."""
    command = ["REFIM", "-i", str(path), "-m", min_value, "-t", "2", "-o", "/dev/zero"]
    return [Timing("REFIM", command)] if shutil.which("REFIM") else []


def benchmark_values(bench: Bench) -> None:
    report = bench.report
    title = "High-utility itemsets"
    headings = ["Fastest peer", "Peer, s", "2 threads, s", "Speed-up", "4 agents, s", "Speed-up"]
    report.print_header(title, headings)
    with open(bench.shared / "reference" / "utility.tsv", newline="") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    for row in rows:
        min_value = row["min_utility"]
        name = f"{Path(row['file']).stem}-{min_value}"
        if not bench.rows.search(name):
            continue
        path = public_data.unpack(bench.shared, row["file"], bench.data)
        options = [f"--min-value={min_value}", "--format=spmf", "--threads=2"]
        command = [bench.fedmine, "itemsets", *options]
        local = Timing(f"{title}, 2 threads", [*command, str(path)])
        with bench.start_daemons(public_data.split(path, "dealt")) as proxy_options:
            federated = Timing(f"{title}, 4 agents", [*command, *proxy_options, "--refresh"])
            peer_timings = create_peer_timings(path, min_value)
            peer = bench.stopwatch.time_commands([local, federated], peer_timings)
        cells = format_peer_cells(peer) + report.format_speedup(name, local, peer, 2)
        report.print_row(name, cells + report.format_speedup(name, federated, peer, 1))
