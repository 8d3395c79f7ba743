"""Benchmarks a watch on a sliding window of a million baskets against re-mining the window."""

import itertools
import json
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tests.bench import load
from tests.bench.bench import Bench, DatasetSpec

WINDOW = 1_000_000
SLIDE = WINDOW // 100
N_SLIDES = 100
DATASET_SPEC = DatasetSpec(
    WINDOW + N_SLIDES * SLIDE, items=1000, length=10, patterns=2000, skew=2, support=0
)
SUPPORTS = ["1%", "0.5%", "0.1%"]
TARGET_RATIO = 10
HEADINGS = ["Patterns", "Mining ms", "Update ms", "Mean ms", "Minings", "Ratio", "Mean ratio"]
HEADINGS += ["Delay ms", "Worst delay"]


class Stream:
    """A single-site stream, with CPU time and memory measurement of its daemons."""

    def __init__(self, bench: Bench, config: str) -> None:
        self.bench, self.config = bench, config
        self.client = load.SoapClient(config)
        self.pids = [int(path.read_text()) for path in Path(config).parent.glob("*/pid")]

    def run(self, *arguments: str) -> str:
        command = [self.bench.fedmine, *arguments, "--config", self.config]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def append(self, path: Path) -> None:
        self.run("append", "--dataset", "live", "--site", "site", str(path))

    def get_watch_counter(self, name: str) -> int:
        response = self.client.call(load.build_envelope("ListWatches", ""))
        return int(re.findall(rf":{name}>(\d+)<", response)[0])

    def measure_cpu_ms(self, action: Callable[[], object]) -> float:
        # Process CPU-time clock IDs, computed as in clock_getcpuclockid().
        clocks = [(~pid << 3) | 2 for pid in self.pids]
        before = sum(map(time.clock_gettime, clocks))
        action()
        return 1000 * (sum(map(time.clock_gettime, clocks)) - before)

    def read_resident_mb(self) -> float:
        statuses = [Path(f"/proc/{pid}/status").read_text() for pid in self.pids]
        return sum(int(re.findall(r"RssAnon:\s*(\d+)", status)[0]) for status in statuses) / 1024

    def append_watched(self, path: Path, updates: int) -> None:
        self.append(path)
        while self.get_watch_counter("updates") == updates:
            time.sleep(0.02)

    def append_unwatched(self, path: Path) -> None:
        """Appends `path`, then sleeps to let the summaries process the baskets."""
        self.append(path)
        time.sleep(0.05)


def split_slides(path: Path, directory: Path) -> list[Path]:
    """Splits `path` into one file for the initial window and one for each slide."""
    chunks = [directory / f"{index}.dat" for index in range(N_SLIDES + 1)]
    with open(path) as lines:
        for chunk in chunks:
            chunk.write_text(
                "".join(itertools.islice(lines, WINDOW if chunk == chunks[0] else SLIDE))
            )
    return chunks


def benchmark_slides(bench: Bench, stream: Stream, support: str, chunks: list[Path]) -> None:
    query = ["--dataset", "live", "--last", str(WINDOW), "--min-support", support]
    stream.append(chunks[0])
    mining_arguments = ["itemsets", *query, "--refresh", "--format", "fimi"]
    mining_ms = statistics.median(
        stream.measure_cpu_ms(lambda: stream.run(*mining_arguments)) for _ in range(5)
    )
    stream.run("watch", "add", "itemsets", "bench", *query)
    costs, delays = [], []
    for chunk in chunks[1:]:
        updates = stream.get_watch_counter("updates")
        started = time.perf_counter()
        costs.append(stream.measure_cpu_ms(lambda: stream.append_watched(chunk, updates)))
        delays.append(1000 * (time.perf_counter() - started))
    rows = json.loads(stream.run("watch", "show", "bench", "--format", "json"))["patterns"]
    watched = {f"{' '.join(sorted(row['items']))} {row['count']}" for row in rows if row["count"]}
    mined_itemsets = json.loads(stream.run("itemsets", *query, "--format", "json"))["itemsets"]
    if watched != {f"{' '.join(sorted(row['items']))} {row['count']}" for row in mined_itemsets}:
        bench.report.failures.append(f"watch at {support}: the result differs from mining")
    remine_count = stream.get_watch_counter("minings") - 1
    stream.run("watch", "remove", "bench")

    # Storing and summarising the baskets costs the same without a watch.
    baseline_costs = [
        stream.measure_cpu_ms(lambda: stream.append_unwatched(chunk)) for chunk in chunks[1:41]
    ]
    median_cost = statistics.median(costs) - statistics.median(baseline_costs)
    mean = statistics.mean(costs) - statistics.mean(baseline_costs)
    cells = [
        f"{len(watched):,}",
        f"{mining_ms:.0f}",
        f"{median_cost:.1f}",
        f"{mean:.1f}",
        str(remine_count),
    ]
    cells += [f"{mining_ms / median_cost:.1f}x", f"{mining_ms / mean:.1f}x"]
    cells += [f"{statistics.median(delays):.0f}", f"{max(delays):.0f}"]
    bench.report.print_row(f"watch-{support}", cells)
    bench.report.summary.append(
        f"Watch at {support}: a slide is {mining_ms / mean:.1f}x cheaper than mining on average, "
        f"{'meets' if mining_ms / mean >= TARGET_RATIO else 'MISSES'} the target of "
        f"{TARGET_RATIO}x; at worst {max(delays):.0f} ms behind, "
        f"{'meets' if max(delays) < 1000 else 'MISSES'} the target of 1000"
    )


def benchmark_ingestion(bench: Bench, stream: Stream, chunk: Path, watched: bool) -> None:
    """Times each append until the summaries have processed its last basket."""
    title = "Ingest with summaries" + " and a watch" * watched
    bench.report.print_header(title, ["Baskets/s", "Both daemons, MB"])
    stream.append(chunk)
    if watched:
        query = ["--dataset", "live", "--last", str(WINDOW), "--min-support", "0.5%"]
        stream.run("watch", "add", "itemsets", "bench", *query)
    for millions in range(2, 22, 2):
        started = time.perf_counter()
        for _ in range(2):
            stream.append(chunk)
        stream.run("summary", "items", "--dataset", "live")
        rate = 2 * WINDOW / (time.perf_counter() - started)
        bench.report.print_row(
            f"{millions} million", [f"{rate:,.0f}", f"{stream.read_resident_mb():.0f}"]
        )


def benchmark_watch(bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as name:
        chunks = split_slides(bench.generate_workload("watch", DATASET_SPEC).path, Path(name))
        site = Path(name) / "site.dat"
        site.write_text("1\n")
        bench.report.print_header(f"Processor time for each of {N_SLIDES} slides by 1%", HEADINGS)
        for support in SUPPORTS:
            if bench.rows.search(f"watch-{support}"):
                with bench.start_daemons([site]) as proxy_options:
                    benchmark_slides(bench, Stream(bench, proxy_options[1]), support, chunks)
        for row in filter(bench.rows.search, ["summaries", "watch-memory"]):
            with bench.start_daemons([site]) as proxy_options:
                benchmark_ingestion(
                    bench, Stream(bench, proxy_options[1]), chunks[0], row != "summaries"
                )
