"""Benchmarks recommendations from saved rules against a no-op call to the same proxy."""

import itertools
import statistics
import subprocess

from tests import public_data
from tests.bench import load
from tests.bench.bench import Bench, DatasetSpec

DATASET_SPEC = DatasetSpec(200_000, items=1000, length=10, patterns=2000, skew=2, support=0.0005)
N_RULES = 100_000
N_BASKETS = 2000
TARGET_PER_S = 15_000


def build_recommend_request(basket: str) -> str:
    items = "".join(f"<basket>{item}</basket>" for item in basket.split())
    return load.build_envelope(
        "RecommendSaved", f"<path>rules</path><Recommend>{items}</Recommend>"
    )


def benchmark_knowledge(bench: Bench) -> None:
    """Samples the baskets from the mined dataset, so they match a realistic number of rules."""
    workload = bench.generate_workload("knowledge", DATASET_SPEC)
    with open(workload.path) as lines:
        bodies = list(
            map(build_recommend_request, itertools.islice(filter(str.strip, lines), N_BASKETS))
        )
    with bench.start_daemons(public_data.split(workload.path, "dealt", 3)) as proxy_options:
        query = ["rules", "--min-count", str(workload.min_count), "--top", str(N_RULES)]
        query += ["--sort", "count"]
        save_command = [
            bench.fedmine,
            *query,
            *proxy_options,
            "--save",
            "rules",
            "--format",
            "fimi",
        ]
        n_saved = subprocess.run(save_command, capture_output=True, check=True).stdout.count(b"\n")
        client = load.SoapClient(proxy_options[1])
        mean_item_count = statistics.mean(
            client.call(body).count(":lift>") / 2 for body in bodies[:100]
        )
        bench.report.print_header(
            f"Recommending {mean_item_count:.1f} items a basket from {n_saved:,} saved rules",
            load.HEADINGS,
        )
        calls = {"empty": [load.EMPTY_CALL], "recommend": bodies}
        rows = {
            f"{name}-{connections}-connections": (calls[name], connections)
            for connections, name in itertools.product((1, 64), calls)
        }
        runs: dict[str, list[load.LoadResult]] = {
            row: [] for row in filter(bench.rows.search, rows)
        }
        for _, row in itertools.product(range(bench.stopwatch.n_runs), runs):
            runs[row].append(client.load(*rows[row]))
    for row, loads in runs.items():
        selected = sorted(loads)[len(loads) // 2 if bench.stopwatch.median else -1]
        bench.report.print_row(row, selected.format_cells())
        if row == "recommend-64-connections":
            status = "meets" if selected.calls_per_s >= TARGET_PER_S else "MISSES"
            bench.report.summary.append(
                f"Saved rules: {selected.calls_per_s:,.0f} recommendations a second, "
                f"{status} the target of {TARGET_PER_S:,}"
            )
