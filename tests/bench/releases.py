"""Measures the accuracy and the time of differentially private releases on four sites."""

import json
import statistics
import subprocess
from pathlib import Path
from typing import Any

from tests import public_data
from tests.bench.bench import Bench
from tests.bench.timing import Command, Timing

FILES = "retail.dat mushroom.dat chess.dat groceries.csv T10I4D100K.dat adult.dat".split()
EPSILONS = ("0.5", "1", "2")
F_SCORE_TARGETS = {"retail": 0.92, "mushroom": 0.96}  # at epsilon 1
TIME_TARGET = 2
RUN_COUNT = 10
TOP = 100


def run_json(bench: Bench, *arguments: str) -> Any:
    command = [bench.fedmine, *arguments, "--format", "json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def measure_accuracy(
    bench: Bench, noisy_options: Command, exact_options: Command, epsilon: str
) -> tuple[float, float]:
    """Returns the mean F-score of the top itemsets, and the coverage of all 95% intervals."""
    top_itemsets = run_json(bench, "itemsets", "--top", str(TOP), *exact_options)["itemsets"]
    expected_top = {tuple(itemset["items"]) for itemset in top_itemsets}
    f_scores, is_covered = [], []
    for _ in range(RUN_COUNT):
        created = run_json(bench, "release", "create", "--epsilon", epsilon, *noisy_options)
        threshold = ["--min-count", str(created["releases"][0]["min_count"])]
        estimates = run_json(bench, "itemsets", *threshold, *noisy_options)["itemsets"]
        actual_top = {tuple(itemset["items"]) for itemset in estimates[:TOP]}
        f_scores.append(2 * len(actual_top & expected_top) / (len(actual_top) + TOP))
        listed_itemsets = [f"--itemset={','.join(itemset['items'])}" for itemset in estimates]
        counts = run_json(bench, "count", *listed_itemsets, *exact_options)["itemsets"]
        is_covered += [
            estimate["count_low"] <= exact["count"] <= estimate["count_high"]
            for estimate, exact in zip(estimates, counts, strict=True)
        ]
    return statistics.mean(f_scores), statistics.mean(is_covered)


def measure_times(bench: Bench, noisy_options: Command, exact_options: Command) -> list[Timing]:
    """Times a release, and the exact private query at the threshold of a release."""
    create_arguments = ["release", "create", "--epsilon", "1", *noisy_options]
    min_count = run_json(bench, *create_arguments)["releases"][0]["min_count"]
    query_arguments = ["itemsets", "--min-count", str(min_count), "--refresh", *exact_options]
    timings = [
        Timing("exact", [bench.fedmine, *query_arguments]),
        Timing("release", [bench.fedmine, *create_arguments]),
    ]
    bench.stopwatch.time_commands(timings, [])
    return timings


def measure_dataset(bench: Bench, path: Path, ratios: dict[str, float]) -> None:
    # The suffix of a site file selects its format.
    files = [
        file.rename(file.with_suffix(path.suffix)) for file in public_data.split(path, "dealt")
    ]
    privacy_options: tuple[str, ...] = ("--epsilon", "2", "--lifetime-epsilon", "100")
    if path.suffix == ".csv":
        privacy_options += ("--delimiter", ",", "--layout", "baskets", "--header", "no")
    with bench.start_daemons(files, private=True) as exact_options, bench.start_daemons(
        files, private=True, up_options=privacy_options
    ) as noisy_options:
        cells = []
        for epsilon in EPSILONS:
            f_score, coverage = measure_accuracy(bench, noisy_options, exact_options, epsilon)
            cells += [f"{f_score:.3f}", f"{coverage:.1%}"]
            if epsilon == "1" and f_score < F_SCORE_TARGETS.get(path.stem, 0):
                bench.report.failures.append(f"{path.stem}: the F-score is below its target")
        exact, release = measure_times(bench, noisy_options, exact_options)
    cells += [bench.report.format_seconds(path.stem, timing) for timing in (exact, release)]
    if not exact.error and not release.error:
        ratios[path.stem] = release.seconds / exact.seconds
        cells.append(f"{ratios[path.stem]:.2f}x")
    bench.report.print_row(path.stem, cells)


def benchmark_releases(bench: Bench) -> None:
    headings = [f"{name} at {epsilon}" for epsilon in EPSILONS for name in ("F", "Coverage")]
    bench.report.print_header(
        "Differentially private releases", [*headings, "Exact, s", "Release, s", "Ratio"]
    )
    ratios: dict[str, float] = {}
    for file in filter(bench.rows.search, FILES):
        measure_dataset(bench, public_data.unpack(bench.shared, file, bench.data), ratios)
    bench.report.check_max_ratio("A release against the exact private query", ratios, TIME_TARGET)
