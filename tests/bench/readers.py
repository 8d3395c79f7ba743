"""Benchmarks the source readers against a parse-only pass of the underlying library."""

import contextlib
import functools
import random
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

from tests import databases
from tests.bench.bench import Bench, DatasetSpec
from tests.bench.timing import Timing
from tests.bench.typed_readers import benchmark_typed_readers

DATASET_SPEC = DatasetSpec(200_000, items=10**4, length=10, patterns=5000, skew=2, support=0)
SQL = "SELECT sale, item FROM lines"
# Target speedup over the parse-only baseline, by format.
TARGETS = {"xml": 1.7, "csv": 1.0, "sqlite": 1 / 1.3, "postgresql": 1 / 1.3}

Baskets = list[list[str]]


def flatten_baskets(baskets: Baskets) -> list[tuple[int, str]]:
    return [(sale, f"SKU-{item}") for sale, basket in enumerate(baskets) for item in basket]


def write_xml(path: Path, baskets: Baskets) -> None:
    with open(path, "w") as out:
        out.write('<?xml version="1.0" encoding="UTF-8"?>\n<transactions>\n')
        for sale, basket in enumerate(baskets):
            items = "".join(f"      <item>SKU-{item}</item>\n" for item in basket)
            out.write(f'  <transaction id="{sale}">\n    <items>\n{items}    </items>\n')
            out.write("  </transaction>\n")
        out.write("</transactions>\n")


def write_csv(row: str, shuffle: bool, path: Path, baskets: Baskets) -> None:
    lines = flatten_baskets(baskets)
    if shuffle:
        random.Random(1).shuffle(lines)
    path.write_text("".join(row.format(*line) for line in [("order", "item"), *lines]))


def write_sqlite(path: Path, baskets: Baskets) -> None:
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE lines(sale INTEGER, item TEXT)")
        database.executemany("INSERT INTO lines VALUES (?, ?)", flatten_baskets(baskets))


WRITERS: dict[str, Callable[[Path, Baskets], None]] = {
    "transactions.xml": write_xml,
    "long.csv": functools.partial(write_csv, "{},{}\n", False),
    "quoted.csv": functools.partial(write_csv, '"{}","{}"\r\n', False),
    "shuffled.csv": functools.partial(write_csv, "{},{}\n", True),
    "lines.sqlite": write_sqlite,
}


def generate_input(bench: Bench, name: str) -> Path:
    path = bench.data / name
    if not path.exists():
        text = bench.generate_workload(name, DATASET_SPEC).path.read_text()
        temporary_path = path.with_suffix(".partial")
        temporary_path.unlink(missing_ok=True)
        WRITERS[name](temporary_path, [line.split() for line in text.splitlines()])
        temporary_path.rename(path)
    return path


def iterate_sources(bench: Bench) -> Iterator[tuple[str, str, list[str]]]:
    """Yields each row's name, its format, and the source arguments, including any SQL query."""
    for name in filter(bench.rows.search, WRITERS):
        kind = name.rpartition(".")[2]
        yield name, kind, [str(generate_input(bench, name)), *([SQL] if kind == "sqlite" else [])]
    if bench.rows.search("postgresql"):
        with databases.running(databases.Postgres) as server:
            server.sql("CREATE TABLE lines(sale integer, item text)")
            server.sql(f"\\copy lines FROM '{generate_input(bench, 'long.csv')}' CSV HEADER")
            server.sql("VACUUM ANALYZE lines")
            yield "postgresql", "postgresql", [server.owner_address, SQL]


def benchmark_readers(bench: Bench) -> None:
    report = bench.report
    report.print_header("Reading alone", ["Bare, s", "Ours, s", "Speed-up", "Target", "Ours, MB"])
    program = str(bench.build / "bench" / "readers")
    target_ratios = {}
    for name, kind, source in iterate_sources(bench):
        baseline, reader = timings = [
            Timing(mode, [program, mode, *source]) for mode in (kind, "fedmine")
        ]
        bench.stopwatch.time_commands(timings, [])
        cells = [report.format_seconds(name, timing) for timing in timings]
        if baseline.error or reader.error:
            continue
        speedup = baseline.seconds / reader.seconds
        target_ratios[name] = TARGETS[kind] / speedup
        report.print_row(
            name, [*cells, f"{speedup:.2f}x", f"{TARGETS[kind]:.2f}x", f"{reader.peak_mb:.0f}"]
        )
    report.check_max_ratio("Reading time against its target", target_ratios, 1)
    benchmark_typed_readers(bench)
