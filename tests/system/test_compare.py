"""`fedmine compare`, from files and through a proxy, against brute force and SciPy."""

import json
import math
import subprocess
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import pytest
from lxml import etree

from command_line import ROOT
from comparison_oracle import (
    Basket,
    Comparison,
    compare_patterns,
    compute_correction_factor,
    generate_baskets,
)
from conda_python import require_conda_python
from daemons import Deployment, build_operation, wait_until
from wsdl_helpers import SCHEMA

SITES = {
    "north": generate_baskets(1, 300),
    "south": generate_baskets(2, 200),
    "kiosk": generate_baskets(3, 40, pair_probability=0.7) + [frozenset("az")] * 4,
}
FILES = [f"{site}.csv" for site in SITES]
COLUMNS = ["--basket-column=basket", "--item-column=item", "--time-column=day"]
KIOSK, NORTH, SOUTH = SITES["kiosk"], SITES["north"], SITES["south"]
QUERY = ["--dataset=shop", "--group=kiosk", "--min-support=5%"]

SCIPY_REFERENCE = """
import json, math, sys
from scipy import stats

rows = []
for samples in json.load(sys.stdin):
    table = [[count, total - count] for count, total in samples]
    tails = [stats.fisher_exact(table, alternative=side).pvalue for side in ("less", "greater")]
    group, baseline = (stats.binomtest(*sample) for sample in samples)
    (low, high), (baseline_low, baseline_high) = (
        test.proportion_ci(method="wilson") for test in (group, baseline)
    )
    ratio, baseline_ratio = group.statistic, baseline.statistic
    change = ratio - baseline_ratio
    rows.append([
        min(1, 2 * min(tails)),
        change,
        change - math.hypot(ratio - low, baseline_high - baseline_ratio),
        change + math.hypot(high - ratio, baseline_ratio - baseline_low),
    ])
json.dump(rows, sys.stdout)
"""


def select_months(*months: int) -> list[Basket]:
    """Returns the baskets that write_site() dates in `months`."""
    return [
        basket
        for baskets in SITES.values()
        for index, basket in enumerate(baskets)
        if index % 4 + 1 in months
    ]


def write_site(path: Path, baskets: list[Basket]) -> None:
    lines = [
        f"{index},2024-0{index % 4 + 1}-15,{item}\n"
        for index, basket in enumerate(baskets)
        for item in sorted(basket)
    ]
    path.write_text("".join(["basket,day,item\n", *lines]))


def start_sites(deployment: Deployment, *options: str) -> Deployment:
    for site, baskets in SITES.items():
        write_site(deployment.directory / f"{site}.csv", baskets)
    deployment.fedmine("up", deployment.root, "--dataset=shop", *FILES, *COLUMNS, *options)
    return deployment


@pytest.fixture(scope="module")
def stores(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Deployment]:
    deployment = Deployment(tmp_path_factory.mktemp("stores"))
    (deployment.directory / "groups.csv").write_text("item,aisle\na,x\nb,x\n")
    try:
        yield start_sites(deployment, "--hierarchy=groups.csv")
    finally:
        deployment.close()


def run_json(deployment: Deployment, *arguments: str) -> dict[str, Any]:
    return json.loads(deployment.fedmine(*arguments, "--format=json").stdout)


def get_samples(rows: list[dict[str, Any]]) -> Comparison:
    comparison: Comparison = {}
    for row in rows:
        denominator = "baskets" if "items" in row else "antecedent_count"
        pattern = tuple(row.get("items") or row["antecedent"]), tuple(row.get("consequent", ()))
        comparison[pattern] = (
            (row["count"], row[denominator]),
            (row["baseline_count"], row[f"baseline_{denominator}"]),
        )
    assert len(comparison) == len(rows)
    return comparison


@pytest.mark.parametrize("min_confidence", [None, Fraction(2, 5)])
@pytest.mark.parametrize(
    "options, group, baseline",
    [
        ("--group=kiosk", KIOSK, NORTH + SOUTH),
        ("--group=kiosk --against=south", KIOSK, SOUTH),
        ("--group=north,south --against=kiosk", NORTH + SOUTH, KIOSK),
        ("--split-at=2024-04-01", select_months(4), select_months(1, 2, 3)),
        ("--split-at=2024-03-15 --from=2024-02-01", select_months(3, 4), select_months(2)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_counts_equal_brute_force(
    stores: Deployment,
    options: str,
    group: list[Basket],
    baseline: list[Basket],
    min_confidence: Fraction | None,
) -> None:
    query = ["compare", *options.split(), "--min-support=5%"]
    query += [] if min_confidence is None else ["--min-confidence=40%"]
    local_result = run_json(stores, *query, *FILES, *COLUMNS)
    rows = local_result["comparisons"]
    assert get_samples(rows) == compare_patterns(group, baseline, Fraction(1, 20), min_confidence)
    assert local_result["baskets"] == len(group) + len(baseline)
    assert [row["adjusted_p"] for row in rows] == sorted(row["adjusted_p"] for row in rows)
    assert run_json(stores, *query, "--dataset=shop")["comparisons"] == rows
    cached_result = run_json(stores, *query, "--dataset=shop")
    assert cached_result["cached"] and cached_result["comparisons"] == rows
    assert run_json(stores, *query, "--dataset=shop", "--top=3")["comparisons"] == rows[:3]


def test_statistics_equal_scipy(stores: Deployment) -> None:
    itemset_rows = run_json(stores, "compare", *QUERY)["comparisons"]
    rule_rows = run_json(stores, "compare", *QUERY, "--rules")["comparisons"]
    (undefined_row,) = (row for row in rule_rows if row["antecedent"] == ["z"])
    assert undefined_row["change"] is None and undefined_row["p_value"] == 1
    rows = itemset_rows + [row for row in rule_rows if row["change"] is not None]
    expected_values = subprocess.check_output(
        [require_conda_python(), "-c", SCIPY_REFERENCE],
        input=json.dumps(list(get_samples(rows).values())).encode(),
    )
    for row, expected in zip(rows, json.loads(expected_values), strict=True):
        assert row["p_value"] == pytest.approx(expected[0], rel=1e-9, abs=0)
        assert [row["change"], row["change_low"], row["change_high"]] == pytest.approx(expected[1:])
    for row in itemset_rows:
        factor = compute_correction_factor(math.comb(8, len(row["items"])), len(row["items"]), 8)
        assert row["adjusted_p"] == pytest.approx(min(1, row["p_value"] * factor), rel=1e-9, abs=0)


def test_significance_and_automatic_threshold(stores: Deployment) -> None:
    rows = run_json(stores, "compare", *QUERY)["comparisons"]
    significant_rows = run_json(stores, "compare", *QUERY, "--significance=1%")["comparisons"]
    assert significant_rows == [row for row in rows if row["adjusted_p"] <= 0.01] != rows
    default_rows = run_json(stores, "compare", "--dataset=shop", "--group=kiosk")["comparisons"]
    assert len(default_rows) == 20 and default_rows[0]["items"] == rows[0]["items"] == ["a", "b"]


def test_periods_use_the_hierarchy_level(stores: Deployment) -> None:
    query = "compare", "--dataset=shop", "--split-at=2024-03-01", "--level=aisle", "--min-count=9"
    samples = get_samples(run_json(stores, *query)["comparisons"])
    assert samples[("aisle:x",), ()] == tuple(
        (sum(not basket.isdisjoint("ab") for basket in baskets), len(baskets))
        for baskets in (select_months(3, 4), select_months(1, 2))
    )


@pytest.mark.parametrize("options", [[], ["--rules"]])
def test_saved_results_and_formats(stores: Deployment, options: list[str]) -> None:
    query = "compare", *QUERY, *options
    rows = run_json(stores, *query, "--save=differences")["comparisons"]
    assert run_json(stores, "knowledge", "show", "differences")["comparisons"] == rows
    stores.fedmine(*query, "--format=container", "--output=container.xml")
    assert run_json(stores, "knowledge", "show", "--container=container.xml")["comparisons"] == rows
    document = etree.fromstring(stores.fedmine(*query, "--format=xml").stdout.encode())
    etree.XMLSchema(file=str(ROOT / "xml" / "answer.xsd")).assertValid(document)
    header, *lines = stores.fedmine(*query, "--format=csv").stdout.splitlines()
    assert header.split(",") == list(rows[0]) and len(lines) == len(rows)
    assert "adjusted_p" in stores.fedmine(*query).stdout.splitlines()[0]
    for extension, signature in {"parquet": b"PAR1", "xlsx": b"PK"}.items():
        stores.fedmine(*query, f"--output=result.{extension}")
        assert (stores.directory / f"result.{extension}").read_bytes().startswith(signature)


def test_soap_jobs_and_scripts(stores: Deployment) -> None:
    rows = run_json(stores, "compare", *QUERY)["comparisons"]
    service = stores.zeep()
    request = {"dataset": "shop", "group": ["kiosk"], "minSupport": "0.05"}
    first_page = service.ComparePatterns(**request, pageSize=2)
    pattern = service.GetPage(first_page.nextPage).comparison[0]
    assert (pattern["item"], pattern.baseline.count, pattern.changeLow, pattern.adjustedP) == tuple(
        rows[2][key] for key in ("items", "baseline_count", "change_low", "adjusted_p")
    )
    job = service.SubmitJob(ComparePatterns=request)
    wait_until(lambda: service.GetJob(job.id).state == "done")
    assert service.GetJobResult(job.id).total == len(rows)
    body = build_operation("ComparePatterns", "<group>kiosk</group><rules>true</rules>")
    response = etree.fromstring(stores.post(body).content)
    schema = etree.XMLSchema(etree.fromstring(etree.tostring(SCHEMA)))
    schema.assertValid(response.find("{*}Body/{*}ComparePatternsResponse"))
    (stores.directory / "differences.lua").write_text(
        'print(#fedmine.compare{dataset = "shop", group = "kiosk", min_support = "5%"}.comparisons)'
    )
    stores.fedmine("process", "deploy", "differences.lua")
    assert stores.fedmine("process", "run", "differences").stdout == f"{len(rows)}\n"


def test_invalid_options_are_rejected(stores: Deployment) -> None:
    for options, expected_message in {
        "--top=3": "specify either --group",
        "--group=north --split-at=2024-02-01": "specify either --group",
        "--group=north --against=north": "in both --group and --against",
        "--group=west": 'unknown site "west"',
        "--group=north,south,kiosk": "baseline (no available site) is 0",
        "--group=north --against=south --sites=kiosk": "in neither --group nor --against",
        "--group=north --consequent=a": "add --rules",
        "--group=north --significance=2": "at most 100%",
        "--group=north --format=fimi": "fimi",
        "--split-at=2030-01-01": "group (from 2030-01-01T00:00:00Z) is 0",
        "--split-at=2024-02-01 --from=2024-03-01": "outside the selected time range",
        "--split-at=2024-02-01 --from=2024-02-01": "one period is empty",
        "--split-at=2024-02-01 --last=5": "window of --last",
    }.items():
        process = stores.fedmine("compare", "--dataset=shop", *options.split(), check=False)
        assert process.returncode != 0 and expected_message in process.stderr, options


def test_floor_and_policy_apply_to_each_side(deployment: Deployment) -> None:
    start_sites(deployment, "--floor=5")
    expected = compare_patterns(KIOSK, NORTH + SOUTH, Fraction(1, 20))
    assert get_samples(run_json(deployment, "compare", *QUERY)["comparisons"]) == {
        pattern: samples
        for pattern, samples in expected.items()
        if min(count for count, _ in samples) >= 5
    }
    periods = "compare", "--dataset=shop", "--min-count=5", "--split-at=2024-03-01"
    for count_key, bound in {"count": "--from", "baseline_count": "--before"}.items():
        period_query = "itemsets", "--dataset=shop", "--min-count=5", f"{bound}=2024-03-01"
        published_counts = {
            (*row["items"], row["count"]) for row in run_json(deployment, *period_query)["itemsets"]
        }
        rows = run_json(deployment, *periods)["comparisons"]
        assert rows and {(*row["items"], row[count_key]) for row in rows} <= published_counts
    rejection = deployment.fedmine(*periods[:-1], "--split-at=2030-01-01", check=False)
    assert "below the sites' floor of 5" in rejection.stderr

    deployment.configure("kiosk", "policy", {"operation": "compare"})
    assert '"per-site"' in deployment.fedmine("compare", *QUERY, check=False).stderr
    assert run_json(deployment, *periods)["comparisons"] == rows


def test_private_dataset_rejects_comparisons(deployment: Deployment) -> None:
    start_sites(deployment, "--private")
    for option in ("--group=kiosk", "--split-at=2024-03-01"):
        rejection = deployment.fedmine("compare", "--dataset=shop", option, check=False)
        assert "a private dataset does not allow compare" in rejection.stderr


def test_knowledge_compare_distinguishes_absence_from_a_threshold(stores: Deployment) -> None:
    (stores.directory / "old.dat").write_text("a\n" * 3 + "b\n" * 2 + "c\n" * 2 + "d\n")
    (stores.directory / "new.dat").write_text("a\n" * 3 + "b\n" + "d\n" * 2 + "e\n" * 2)
    was_below, now_below = "was_below_threshold", "now_below_threshold"
    for options, expected_changes in {
        "--min-count=2": {"b": now_below, "c": now_below, "d": was_below, "e": was_below},
        "--min-count=1": {"b": "weaker", "c": "gone", "d": "stronger", "e": "new"},
        "--min-count=1 --top=3": {"b": now_below, "c": now_below, "d": was_below, "e": was_below},
    }.items():
        for source in ("old.dat", "new.dat"):
            stores.fedmine("itemsets", source, *options.split(), "--save=versions")
        changes = run_json(stores, "knowledge", "compare", "versions")["changes"]
        assert {row["items"][0]: row["change"] for row in changes} == expected_changes


@pytest.mark.parametrize("min_confidence", [None, Fraction(0)])
def test_knowledge_compare_recounts_unchanged_data(
    stores: Deployment, min_confidence: Fraction | None
) -> None:
    kind = "itemsets" if min_confidence is None else "rules"
    for site in ("north", "kiosk"):
        stores.fedmine(
            kind, "--dataset=shop", f"--sites={site}", "--min-support=5%", f"--save={kind}"
        )
    expected_changes = {}
    comparison = compare_patterns(NORTH, KIOSK, Fraction(1, 20), min_confidence)
    for pattern, (old_sample, new_sample) in comparison.items():
        counts = old_sample[0] or None, new_sample[0] or None
        if None in counts:
            expected_changes[pattern] = "gone" if counts[0] else "new", *counts
        elif difference := Fraction(*new_sample) - Fraction(*old_sample):
            expected_changes[pattern] = "stronger" if difference > 0 else "weaker", *counts
    assert {
        (tuple(row.get("items") or row["antecedent"]), tuple(row.get("consequent", ()))): (
            row["change"],
            row["count_before"],
            row["count_after"],
        )
        for row in run_json(stores, "knowledge", "compare", kind)["changes"]
    } == expected_changes
