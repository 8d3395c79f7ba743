"""Benchmarks a site's durable append throughput and memory usage."""

import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.bench import load
from tests.bench.bench import Bench, DatasetSpec

DATASET_SPEC = DatasetSpec(10**6, items=10**4, length=10, patterns=5000, skew=2, support=0.001)
EVENTS_PER_CALL = 5000
SOAP_CALLS = 60
TARGETS = {"file": 1_000_000, "pipe": 1_000_000, "typed-soap": 150_000}


def time_cli_append(
    bench: Bench, config: str, dataset: str, path: Path, piped: bool = False
) -> float:
    """Appends the baskets in `path` with the CLI, and returns the elapsed seconds."""
    arguments = ["append", "--config", config, "--dataset", dataset, "--site", "one"]
    command = [bench.fedmine, *arguments, "-" if piped else str(path)]
    content = path.read_bytes() if piped else None
    started = time.perf_counter()
    subprocess.run(command, input=content, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def time_soap_append(config: str, dataset: str, path: Path) -> float:
    """Sends prebuilt Append requests from two threads, and returns the elapsed seconds."""
    client = load.SoapClient(config)
    bodies = []
    with path.open() as baskets:
        for call in range(SOAP_CALLS):
            events = "".join(
                f"<event><item>{'</item><item>'.join(next(baskets).split())}</item></event>"
                for _ in range(EVENTS_PER_CALL)
            )
            head = f"<dataset>{dataset}</dataset><site>one</site><id>{call}</id>"
            bodies.append(load.build_envelope("Append", head + events))
    started = time.perf_counter()
    with ThreadPoolExecutor(2) as senders:
        list(senders.map(client.call, bodies))
    return time.perf_counter() - started


def count_retained(bench: Bench, config: str, dataset: str) -> int:
    command = [bench.fedmine, "streams", "--config", config, "--dataset", dataset, "--format=json"]
    return int(json.loads(subprocess.check_output(command))["streams"][0]["baskets"])


def benchmark_append_rates(bench: Bench, config: str, path: Path) -> None:
    bench.report.print_header(
        "Durable appends of ten-item baskets", ["Baskets", "Seconds", "A second"]
    )
    for name in filter(bench.rows.search, TARGETS):
        n_baskets = EVENTS_PER_CALL * SOAP_CALLS if name == "typed-soap" else DATASET_SPEC.baskets
        runs = []
        for run in range(bench.stopwatch.n_runs):
            dataset = f"{name}{run}"
            if name == "typed-soap":
                runs.append(time_soap_append(config, dataset, path))
            else:
                runs.append(time_cli_append(bench, config, dataset, path, name == "pipe"))
            if count_retained(bench, config, dataset) != n_baskets:
                raise RuntimeError(f"{name}: the site did not retain {n_baskets} baskets")
        seconds = sorted(runs)[len(runs) // 2 if bench.stopwatch.median else 0]
        rate = n_baskets / seconds
        bench.report.print_row(name, [f"{n_baskets:,}", f"{seconds:.3f}", f"{rate:,.0f}"])
        status = "meets" if rate >= TARGETS[name] else "MISSES"
        bench.report.summary.append(
            f"Appends by {name}: {rate:,.0f} a second, {status} the target of {TARGETS[name]:,}"
        )


def read_peak_memory_mb(config: str, node: str) -> float:
    pid = (Path(config).parent / node / "pid").read_text().strip()
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kilobytes) / 1024


def benchmark_memory(bench: Bench, config: str, path: Path) -> None:
    """Reports peak memory. After each million baskets, queries the last 100,000."""
    bench.report.print_header("Peak memory as a stream grows", ["Agent, MB", "Proxy, MB"])
    window = ["--config", config, "--dataset", "long", "--last=100000", "--min-support=1%"]
    peaks = []
    for n_millions in range(1, 11):
        time_cli_append(bench, config, "long", path)
        bench.run_cli("itemsets", *window, "--format=fimi")
        if n_millions in (1, 2, 5, 10):
            peaks.append([read_peak_memory_mb(config, node) for node in ("one", "proxy")])
            bench.report.print_row(
                f"memory-{n_millions}-million", [f"{mb:.0f}" for mb in peaks[-1]]
            )
    growth = {"agent": peaks[-1][0] / peaks[0][0], "proxy": peaks[-1][1] / peaks[0][1]}
    bench.report.check_max_ratio("Memory after ten times the appends", growth, 1.5)


def benchmark_streams(bench: Bench) -> None:
    path = bench.generate_workload("streams", DATASET_SPEC).path
    seed = bench.data / "one.dat"
    seed.write_text("a\n")
    benchmarks = [benchmark_append_rates] * any(map(bench.rows.search, TARGETS))
    for benchmark in benchmarks + [benchmark_memory] * bool(bench.rows.search("memory")):
        with bench.start_daemons([seed]) as proxy_options:
            benchmark(bench, proxy_options[1], path)
