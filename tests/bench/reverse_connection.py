"""Compares the same query on four sites with direct connections and with reverse connections."""

import contextlib
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from tests import public_data
from tests.bench import latency_proxy
from tests.bench.bench import Bench
from tests.bench.timing import Command

TARGET = 1.2
ROWS = [("chess.dat", 1600), ("mushroom.dat", 400), ("retail.dat", 20)]
ROUND_TRIPS_S = (0.0, 0.02)


@contextlib.contextmanager
def start_reverse_deployment(
    bench: Bench, files: list[Path], round_trip_s: float
) -> Iterator[Command]:
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def rewrite_url(url: re.Match[str]) -> str:
            port = stack.enter_context(
                latency_proxy.start_proxy(urlsplit(url[1]).port or 0, round_trip_s)
            )
            return f"url = https://{latency_proxy.LOOPBACK}:{port}/"

        bench.run_cli("up", str(directory), "--dataset", "bench", *map(str, files), "--call-home")
        try:
            if round_trip_s > 0:
                bench.run_cli("down", str(directory))
                for settings in directory.glob("*/agent.conf"):
                    settings.write_text(
                        re.sub(r"(?m)^url = (.*)", rewrite_url, settings.read_text())
                    )
                bench.run_cli("up", str(directory))
            yield ["--config", f"{directory}/client.conf", "--dataset", "bench"]
        finally:
            bench.run_cli("down", str(directory))


def benchmark_reverse_connections(bench: Bench) -> None:
    report = bench.report
    report.print_header("Sites that call home", ["Direct, s", "Call home, s", "Ratio"])
    ratios = {}
    for workload in bench.get_public_workloads("all", ROWS):
        files = public_data.split(workload.path, "dealt")
        for round_trip_s in ROUND_TRIPS_S:
            row = f"{workload.name}-{round_trip_s * 1000:.0f}-ms"
            with bench.start_daemons(files, round_trip_s) as direct_options:
                with start_reverse_deployment(bench, files, round_trip_s) as reverse_options:
                    timings = [
                        bench.create_proxy_timing("direct", workload, direct_options),
                        bench.create_proxy_timing("home", workload, reverse_options),
                    ]
                    bench.stopwatch.time_commands(timings, [])
            cells = [report.format_seconds(row, timing) for timing in timings]
            if not any(timing.error for timing in timings):
                ratios[row] = timings[1].seconds / timings[0].seconds
                cells.append(f"{ratios[row]:.2f}x")
            report.print_row(row, cells)
    report.check_max_ratio("A query to sites that call home against a direct one", ratios, TARGET)
