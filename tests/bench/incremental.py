"""Measures the CPU time of a repeated query after a change of 0.1% at one of four sites."""

import contextlib
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tests.bench.bench import Bench
from tests.bench.watch import Stream
from tests.bench.workload import Workload

ROWS = [
    ("retail.dat", 20),
    ("retail.dat", 200),
    ("T10I4D100K.dat", 100),
    ("T40I10D100K-regen.dat", 1000),
    ("connect.dat", 59000),
]
SITE_COUNT = 4
CHANGE_COUNT = 5
# The target for the ratio of the first query's CPU time to that of a repeated query.
TARGET_RATIOS = {"upload": 10, "append": 10, "rows": 10, "rewrite": 3, "delete": 3}
# The delay after which an agent trusts a file's timestamp, and the daemons' writers are idle.
SETTLE_TIME_S = 0.15


def write_file(path: Path, baskets: list[str]) -> Path:
    path.write_text("".join(baskets))
    return path


def parse_itemsets(output: str) -> set[frozenset[str]]:
    return {frozenset(line.split()) for line in output.splitlines()}


def insert_rows(path: Path, baskets: list[str]) -> None:
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE IF NOT EXISTS sales (basket INTEGER, item TEXT)")
        database.execute("CREATE INDEX IF NOT EXISTS by_basket ON sales (basket)")
        (last_id,) = database.execute("SELECT coalesce(max(basket), 0) FROM sales").fetchone()
        numbered_baskets = enumerate(baskets, last_id + 1)
        rows = ((number, item) for number, basket in numbered_baskets for item in basket.split())
        database.executemany("INSERT INTO sales VALUES (?, ?)", rows)
        database.commit()


def start_sites(
    bench: Bench, change: str, parts: list[list[str]], stack: contextlib.ExitStack
) -> tuple[Stream, str, Callable[[list[str]], object]]:
    """Returns the daemons, the dataset, and a function that applies `change` at the first site."""
    directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    suffix = "sqlite" if change == "rows" else "dat"
    paths = [directory / f"site{index}.{suffix}" for index in range(SITE_COUNT)]
    for path, baskets in zip(paths, parts):
        (insert_rows if change == "rows" else write_file)(path, baskets)
    sql_options = [
        "--sql=SELECT basket, item FROM sales",
        "--increasing-column=basket",
        "--basket-column=basket",
        "--item-column=item",
    ]
    config = stack.enter_context(
        bench.start_daemons(paths, up_options=sql_options * (change == "rows"))
    )[1]
    # Restart without background refreshes, which would perform the updates before the queries.
    root = Path(config).parent
    bench.run_cli("down", str(root))
    with open(root / "proxy" / "proxy.conf", "a") as settings:
        settings.write("\n[cache]\nrefresh-check = 3600\n")
    bench.run_cli("up", str(root))
    daemons = Stream(bench, config)
    dataset = "live" if change == "append" else "bench"
    for path in paths * (change == "append"):
        daemons.run("append", "--dataset", dataset, "--site", path.stem, str(path))

    def apply_change(baskets: list[str]) -> None:
        if change == "rows":
            insert_rows(paths[0], baskets)
        elif change in ("upload", "append"):
            batch_path = write_file(directory / "batch.dat", baskets)
            daemons.run(change, "--dataset", dataset, "--site", paths[0].stem, str(batch_path))
        else:
            parts[0] = parts[0] + baskets if change == "rewrite" else parts[0][len(baskets) :]
            write_file(paths[0], parts[0])

    return daemons, dataset, apply_change


def measure_change(bench: Bench, workload: Workload, change: str, is_relative: bool) -> list[float]:
    """Returns the CPU milliseconds of the first query, of mining again, and of each repeat."""
    baskets = workload.path.read_text().splitlines(keepends=True)
    batch_size = len(baskets) // 1000
    batches = [baskets[index::1000][:batch_size] for index in range(CHANGE_COUNT)]
    initial_baskets = [basket for i, basket in enumerate(baskets) if i % 1000 >= CHANGE_COUNT]
    parts = [initial_baskets[index::SITE_COUNT] for index in range(SITE_COUNT)]
    support = f"--min-support={workload.min_count / len(baskets):.6f}"
    threshold = support if is_relative else f"--min-count={workload.min_count}"
    with contextlib.ExitStack() as stack:
        daemons, dataset, apply_change = start_sites(bench, change, parts, stack)
        outputs = []

        def measure_query(*options: str) -> float:
            def run_query() -> None:
                arguments = ["itemsets", "--dataset", dataset, threshold, "--format=fimi"]
                outputs.append(daemons.run(*arguments, *options))
                time.sleep(SETTLE_TIME_S)

            time.sleep(SETTLE_TIME_S)
            return daemons.measure_cpu_ms(run_query)

        time.sleep(1 if change == "append" else 0)
        first_ms = measure_query()
        repeat_costs = []
        for batch in batches:
            apply_change(batch)
            repeat_costs.append(measure_query())
        mining_ms = measure_query("--refresh")
        if parse_itemsets(outputs[-2]) != parse_itemsets(outputs[-1]):
            bench.report.failures.append(f"{workload.name}, {change}: differs from mining")
    return [first_ms, mining_ms, *repeat_costs]


def benchmark_incremental_updates(bench: Bench) -> None:
    headings = ["First ms", "Mining ms", "Second ms", "Repeat ms", "Worst ms", "Second", "Repeat"]
    bench.report.print_header("CPU time of the daemons after a change of 0.1%", headings)
    ratios: dict[tuple[str, str], list[float]] = {}
    for workload in bench.get_public_workloads("all", ROWS):
        for change, is_relative in [("upload", True), *((name, False) for name in TARGET_RATIOS)]:
            first_ms, mining_ms, *repeats = measure_change(bench, workload, change, is_relative)
            costs = [first_ms, mining_ms, repeats[0], statistics.median(repeats), max(repeats)]
            cells = [f"{cost:.1f}" for cost in costs]
            for label, cost in [("Second", repeats[0]), ("Repeated", statistics.median(repeats))]:
                ratios.setdefault((label, change), []).append(first_ms / cost)
                cells.append(f"{first_ms / cost:.1f}x")
            bench.report.print_row(f"{workload.name} {change}{' %' * is_relative}", cells)
    for (label, change), values in ratios.items():
        mean = statistics.geometric_mean(values)
        target_status = "meets" if mean >= TARGET_RATIOS[change] else "MISSES"
        bench.report.summary.append(
            f"{label} query after a change ({change}): {mean:.1f}x less CPU time than the first, "
            f"{target_status} the target of {TARGET_RATIOS[change]}x"
        )
