"""Shared benchmark context: program paths, datasets and daemon deployments."""

import contextlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tests import public_data
from tests.bench import latency_proxy
from tests.bench.report import Report
from tests.bench.timing import Command, Stopwatch, Timing
from tests.bench.workload import Workload


@dataclass(frozen=True)
class DatasetSpec:
    """The arguments of generate.c, and the minimum support."""

    baskets: int
    items: int
    length: int
    patterns: int
    skew: int
    support: float
    text: bool = False


@dataclass
class Bench:
    build: Path
    shared: Path
    rows: re.Pattern[str]
    stopwatch: Stopwatch
    report: Report = field(default_factory=Report)

    @property
    def fedmine(self) -> str:
        return str(self.build / "bin" / "fedmine")

    @property
    def data(self) -> Path:
        directory = self.build / "bench" / "data"
        directory.mkdir(parents=True, exist_ok=True)
        return directory

    def get_public_workloads(self, kind: str, rows: list[tuple[str, int]]) -> Iterator[Workload]:
        for file, min_count in rows:
            name = f"{Path(file).stem}-{min_count}"
            if self.rows.search(name):
                yield Workload(
                    name, public_data.unpack(self.shared, file, self.data), kind, min_count
                )

    def get_reference_workloads(self, kind: str) -> Iterator[Workload]:
        rows = public_data.references(self.shared)
        return self.get_public_workloads(
            kind, [(row.file, row.min_count) for row in rows if row.kind == kind]
        )

    def generate_workload(self, name: str, spec: DatasetSpec) -> Workload:
        numbers = spec.baskets, spec.items, spec.length, spec.patterns, spec.skew
        arguments = [*map(str, numbers), "text" if spec.text else "numbers"]
        path = self.data / f"generated-{'-'.join(arguments)}.dat"
        if not path.exists():
            temporary_path = path.with_suffix(".partial")
            with open(temporary_path, "wb") as out:
                subprocess.run(
                    [self.build / "bench" / "generate", *arguments], stdout=out, check=True
                )
            temporary_path.rename(path)
        return Workload(name, path, "all", round(spec.baskets * spec.support), not spec.text)

    def create_file_timing(
        self, label: str, workload: Workload, files: list[Path], threads: int = 2
    ) -> Timing:
        options = ["--threads", str(threads)]
        return Timing(
            label, [self.fedmine, *workload.get_query_arguments(), *map(str, files), *options]
        )

    def create_proxy_timing(self, label: str, workload: Workload, proxy: Command) -> Timing:
        return Timing(label, [self.fedmine, *workload.get_query_arguments(), *proxy, "--refresh"])

    def run_cli(self, *arguments: str) -> None:
        """Runs fedmine, and shows its diagnostics only if it fails."""
        completed = subprocess.run(
            [self.fedmine, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        if completed.returncode != 0:
            sys.stderr.write(completed.stderr)
        completed.check_returncode()

    @contextlib.contextmanager
    def start_daemons(
        self,
        files: list[Path],
        round_trip_s: float = 0,
        private: bool = False,
        up_options: Sequence[str] = (),
    ) -> Iterator[Command]:
        """Runs a proxy and one agent per file, and yields the CLI options to connect to them."""
        with contextlib.ExitStack() as stack:
            directory = stack.enter_context(tempfile.TemporaryDirectory()) + "/run"
            self.run_cli(
                "up",
                directory,
                "--dataset",
                "bench",
                *map(str, files),
                *["--private"] * private,
                *up_options,
            )
            try:
                if round_trip_s > 0:
                    self.add_site_latency(directory, round_trip_s, stack)
                yield ["--config", f"{directory}/client.conf", "--dataset", "bench"]
            finally:
                self.run_cli("down", directory)

    def add_site_latency(
        self, directory: str, round_trip_s: float, stack: contextlib.ExitStack
    ) -> None:
        def rewrite_url(url: re.Match[str]) -> str:
            port = stack.enter_context(latency_proxy.start_proxy(int(url[2]), round_trip_s))
            return f"{url[1]}{port}"

        self.run_cli("down", directory)
        settings = Path(directory) / "proxy" / "proxy.conf"
        text, n_sites = re.subn(
            r"(?m)^(url *= *https://127\.0\.0\.1:)(\d+)", rewrite_url, settings.read_text()
        )
        if n_sites == 0:
            raise RuntimeError(f"{settings} contains no site with a loopback URL")
        settings.write_text(text)
        self.run_cli("up", directory)
