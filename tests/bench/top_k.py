"""Benchmarks top-K rules, per-site counts, and requests whose cost must not depend on storage."""

import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from tests import public_data
from tests.bench.bench import Bench
from tests.bench.timing import Timing

TOP_K_ROWS = {
    "rules-confidence": ("chess.dat", "rules --min-support 50%"),
    "rules-lift": ("chess.dat", "rules --min-support 50% --sort lift"),
    "rules-p-value": ("chess.dat", "rules --min-support 50% --sort p_value"),
    "rules-any-consequent": ("chess.dat", "rules --min-support 55% --max-consequent 20"),
    "recommend-35-items": ("connect.dat", "recommend --min-support 30%"),
}
PER_SITE_ROWS = [
    ("chess.dat", 1600),
    ("mushroom.dat", 500),
    ("retail.dat", 10),
    ("T10I4D100K.dat", 20),
]
BASKET_SIZE = 35
SAMPLE_SIZE = 300


def benchmark_top_rules(bench: Bench) -> None:
    report = bench.report
    report.print_header("The top 10 rules", ["File, s", "MB", "Four agents, s"])
    for name in filter(bench.rows.search, TOP_K_ROWS):
        file_name, query = TOP_K_ROWS[name]
        path = public_data.unpack(bench.shared, file_name, bench.data)
        command = [bench.fedmine, *query.split(), "--top=10"]
        if query.startswith("recommend"):
            with open(path) as lines:
                command += [f"--basket={item}" for item in next(lines).split()[:BASKET_SIZE]]
        with bench.start_daemons(public_data.split(path, "dealt")) as proxy_options:
            file_timing = Timing("file", [*command, str(path)])
            proxy_timing = Timing("proxy", [*command, *proxy_options, "--refresh"])
            bench.stopwatch.time_commands([file_timing, proxy_timing], [])
        cells = [report.format_seconds(name, file_timing), f"{file_timing.peak_mb:.0f}"]
        report.print_row(name, [*cells, report.format_seconds(name, proxy_timing)])


def benchmark_site_counts(bench: Bench) -> None:
    report = bench.report
    report.print_header("Four files as CSV", ["Plain, s", "Per site, s", "Contrast, s"])
    ratios = {}
    for workload in bench.get_public_workloads("all", PER_SITE_ROWS):
        arguments = [*map(str, public_data.split(workload.path, "dealt")), "--format=csv"]
        timings = [
            Timing(
                query,
                [bench.fedmine, *query.split(), *arguments, f"--min-count={workload.min_count}"],
            )
            for query in ("itemsets", "itemsets --per-site", "contrast")
        ]
        bench.stopwatch.time_commands(timings, [])
        report.print_row(workload.name, [report.format_seconds(workload.name, t) for t in timings])
        ratios[workload.name] = max(timing.seconds for timing in timings) / timings[0].seconds
    report.check_max_ratio("Per-site counts against the plain query", ratios, 2)


def get_daemon_cpu_ms(deployment_directory: Path) -> float:
    """Returns the total CPU time of the deployment's proxy and agents."""
    ticks = 0
    for pid_path in deployment_directory.glob("*/pid"):
        stat = Path(f"/proc/{int(pid_path.read_text())}/stat").read_text()
        ticks += sum(map(int, stat.rpartition(")")[2].split()[11:13]))
    return 1000 * ticks / os.sysconf("SC_CLK_TCK")


def benchmark_stored_costs(bench: Bench) -> None:
    """Compares the daemons' CPU time for the first and the last requests of each kind."""

    def run_command(*arguments: str) -> str:
        command = [bench.fedmine, *arguments, *proxy_options[:2]]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    def measure_cpu_ms(send_request: Callable[[int], object], indexes: range) -> float:
        deployment_directory = Path(proxy_options[1]).parent
        initial_ms = get_daemon_cpu_ms(deployment_directory)
        for index in indexes:
            send_request(index)
        return (get_daemon_cpu_ms(deployment_directory) - initial_ms) / len(indexes)

    def run_job(*arguments: str) -> str:
        job = run_command(*arguments, "--dataset=bench", "--submit")
        run_command("job", "wait", job)
        return job

    def upload_file(index: int) -> None:
        upload_path = Path(directory) / f"{index}.dat"
        upload_path.write_text(f"tea jam item{index}\n")
        run_command("upload", "--dataset=uploads", "--site=north", str(upload_path))

    def fetch_page(index: int) -> None:
        run_command("job", "fetch", large_job, "--limit=10", f"--offset={index * 1000}")

    small_query = ["itemsets", "--min-count=3190"]
    requests: dict[str, tuple[Callable[[int], object], int]] = {
        "page-of-4-million-rules": (fetch_page, 4000),
        "3000-jobs": (lambda _: run_job(*small_query), 3000),
        "3000-uploads": (upload_file, 3000),
        "3000-saves": (
            lambda i: run_command(*small_query, "--dataset=bench", f"--save=s{i}"),
            3000,
        ),
    }
    path = public_data.unpack(bench.shared, "chess.dat", bench.data)
    bench.report.print_header("Requests with much stored data", ["First, CPU ms", "Last, CPU ms"])
    with (
        tempfile.TemporaryDirectory() as directory,
        bench.start_daemons([], up_options=[f"north={path}"]) as proxy_options,
    ):
        for name in filter(bench.rows.search, requests):
            send_request, count = requests[name]
            if send_request is fetch_page:
                large_job = run_job("rules", "--min-support=55%")
            first_ms = measure_cpu_ms(send_request, range(SAMPLE_SIZE))
            if send_request is not fetch_page:
                measure_cpu_ms(send_request, range(SAMPLE_SIZE, count - SAMPLE_SIZE))
            last_ms = measure_cpu_ms(send_request, range(count - SAMPLE_SIZE, count))
            bench.report.print_row(name, [f"{first_ms:.1f}", f"{last_ms:.1f}"])
