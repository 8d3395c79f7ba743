"""`evaluate` and `recommend --ranking`, on files and through a proxy, against a NumPy oracle."""

import json
import random
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pytest
from lxml import etree

from command_line import ROOT, run, run_json_query
from daemons import Deployment, build_operation, get_fault_detail, wait_until
from recommendation_oracle import Basket, Model, evaluate_rankings
from wsdl_helpers import SCHEMA

COLUMNS = "--basket-column=id", "--item-column=item", "--time-column=time"
QUERY_BASKETS = [["i1", "i2", "i9"], ["i40"], ["absent"]]
RECOMMEND = (
    "recommend",
    "--ranking=combined",
    *(f"--for-basket={','.join(items)}" for items in QUERY_BASKETS),
)


def generate_baskets() -> list[Basket]:
    """Returns baskets with correlated items and tied times, of which some precede the epoch."""
    generator = random.Random(1)
    baskets = []
    for _ in range(600):
        first_index = int(generator.expovariate(1 / 15))
        offsets = [int(generator.expovariate(1 / 8)) for _ in range(generator.randint(1, 12))]
        items = frozenset(f"i{(first_index + offset) % 70}" for offset in offsets)
        baskets.append((items, generator.randint(-50, 150) * 86400 * 10**6))
    return baskets


BASKETS = generate_baskets()


def write_site_files(directory: Path, site_count: int) -> list[Path]:
    paths = [directory / f"site{index}.csv" for index in range(site_count)]
    for index, path in enumerate(paths):
        lines = [
            f"{basket_id},{datetime.fromtimestamp(time_us // 10**6, UTC):%Y-%m-%d},{item}\n"
            for basket_id, (items, time_us) in enumerate(BASKETS[index::site_count])
            for item in sorted(items)
        ]
        path.write_text("".join(["id,time,item\n", *lines]))
    return paths


@pytest.fixture(scope="module")
def sales(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Deployment]:
    deployment = Deployment(tmp_path_factory.mktemp("sales"))
    groups = "".join(f"i{index},g{index // 3}\n" for index in range(70))
    (deployment.directory / "groups.csv").write_text("item,aisle\n" + groups)
    try:
        paths = write_site_files(deployment.directory, 2)
        options = "--dataset=sales", "--hierarchy=groups.csv", *COLUMNS
        deployment.fedmine("up", deployment.root, *paths, *options)
        yield deployment
    finally:
        deployment.close()


def query_json(deployment: Deployment, *arguments: str) -> Any:
    return json.loads(deployment.fedmine(*arguments, "--format=json").stdout)


def list_offers(result: Any) -> list[tuple[int, int, str, float]]:
    rows = result["recommendations"]
    return [(row["basket"], row["rank"], *row["consequent"], row["score"]) for row in rows]


def compute_offers(model: Model, ranking: str = "combined", top: int = 10) -> list[tuple]:
    return [
        (basket_number, rank, item, score)
        for basket_number, items in enumerate(QUERY_BASKETS, 1)
        for rank, (item, score) in enumerate(model.rank_items(items, ranking, top), 1)
    ]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"seed": 7, "holdout": "0.5", "hide": 3, "top": 4},
        {"split": "time", "top": 1, "min_count": 1},
        {"split": "time", "holdout": "0.9", "top": 100, "hide": 100},
    ],
)
@pytest.mark.parametrize("site_count", [1, 3])
def test_metrics_are_independent_of_the_partition(
    tmp_path: Path, options: dict[str, Any], site_count: int
) -> None:
    arguments = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    result = run_json_query(
        "evaluate", *write_site_files(tmp_path, site_count), *COLUMNS, *arguments
    )
    assert result["evaluations"] == evaluate_rankings(BASKETS, **options)


@pytest.mark.parametrize("ranking", ["combined", "popularity"])
def test_recommendations_for_a_basket_file(tmp_path: Path, ranking: str) -> None:
    basket_path = tmp_path / "carts.csv"
    basket_path.write_text('i1, "i2",i9,i1\r\n\ni40,,\nabsent')
    query = "recommend", *write_site_files(tmp_path, 2), *COLUMNS, f"--ranking={ranking}"
    result = run_json_query(*query, "--basket-file", basket_path, "--top=99")
    model = Model(BASKETS)
    assert list_offers(result) == compute_offers(model, ranking, 99)
    assert any("absent" in note for note in result["notes"])
    for row in result["recommendations"]:
        antecedent = set(row["antecedent"])
        matches = [items for items, _ in BASKETS if antecedent <= items]
        assert row["count"] == sum(row["consequent"][0] in items for items in matches)
        assert row["confidence"] == row["count"] / len(matches)
        assert antecedent <= set(QUERY_BASKETS[row["basket"] - 1])
        assert bool(antecedent) == (
            row["score"] > model.prior_scores[model.indexes[row["consequent"][0]]] / 1e6
        )


def test_excluded_items_are_removed_from_the_model(tmp_path: Path) -> None:
    options = *COLUMNS, "--without=i3", "--without-any=i5*"
    result = run_json_query(*RECOMMEND, *write_site_files(tmp_path, 1), *options)
    excluded_items = {"i3", "i5", *(f"i5{digit}" for digit in range(10))}
    model = Model([(items - excluded_items, time_us) for items, time_us in BASKETS])
    assert list_offers(result) == compute_offers(model)


@pytest.mark.parametrize(
    "arguments, expected_message",
    [
        ("evaluate --split=time", "--time-column"),
        ("evaluate --holdout-from=2024-01-01", "--time-column"),
        ("evaluate --holdout=100%", "less than 100%"),
        ("evaluate --holdout=10% --holdout-from=2024-01-01", "not both"),
        ("evaluate --hide=101", "at most 100"),
        ("evaluate", "both must be positive"),
        ("recommend --for-basket=a,b", "require --ranking combined"),
        ("recommend --ranking=combined", "specify either one basket"),
        ("recommend --ranking=combined --basket=a --for-basket=b", "specify either one basket"),
        ("recommend --min-lift=2 --ranking=combined --basket=a", "--min-lift applies only to"),
        ("recommend --ranking=combined --basket=a --level=all", "specify one level"),
    ],
)
def test_invalid_queries(tmp_path: Path, arguments: str, expected_message: str) -> None:
    (tmp_path / "one.dat").write_text("a b\n")
    assert expected_message in run(*arguments.split(), tmp_path / "one.dat", status=2).stderr


def test_cache_and_time_boundary(sales: Deployment) -> None:
    query = "evaluate", "--dataset=sales", "--split=time"
    first_result, second_result = query_json(sales, *query), query_json(sales, *query)
    expected_rows = evaluate_rankings(BASKETS, split="time")
    assert first_result["evaluations"] == second_result["evaluations"] == expected_rows
    assert second_result["cached"]
    start_time = first_result["notes"][-1].split()[-1]
    result = query_json(sales, *query[:2], f"--holdout-from={start_time}")
    assert result["evaluations"] == expected_rows
    # The training counts must not be reused as the counts of the entire dataset.
    assert list_offers(query_json(sales, *RECOMMEND, query[1])) == compute_offers(Model(BASKETS))


def test_stream(sales: Deployment) -> None:
    for site in "site0", "site1":
        sales.fedmine("append", "--dataset=events", f"--site={site}", f"{site}.csv", *COLUMNS)
    result = query_json(sales, "evaluate", "--dataset=events")
    assert result["evaluations"] == evaluate_rankings(BASKETS)


def test_hierarchy_level(sales: Deployment) -> None:
    grouped_baskets = [
        (frozenset(f"aisle:g{int(item[1:]) // 3}" for item in items), time_us)
        for items, time_us in BASKETS
    ]
    options = "--dataset=sales", "--level=aisle"
    result = query_json(sales, "evaluate", *options, "--split=time")
    assert result["evaluations"] == evaluate_rankings(grouped_baskets, split="time")
    result = query_json(sales, *RECOMMEND[:2], *options, "--for-basket=i1,i4")
    expected_offers = Model(grouped_baskets).rank_items(["aisle:g0", "aisle:g1"], "combined", 10)
    assert [offer[2:] for offer in list_offers(result)] == expected_offers


@pytest.mark.parametrize(
    "command, key", [(["evaluate"], "evaluations"), (RECOMMEND, "recommendations")]
)
def test_formats_and_saved_versions(sales: Deployment, command: list[str], key: str) -> None:
    query = *command, "--dataset=sales"
    rows = query_json(sales, *query, f"--save={key}")[key]
    assert query_json(sales, *query, f"--save={key}", "--sort=none")[key] == rows
    assert query_json(sales, "knowledge", "show", key)[key] == rows
    assert (
        query_json(sales, *command, "site0.csv", "site1.csv", *COLUMNS, "--sort=none")[key] == rows
    )
    sales.fedmine(*query, "--format=container", "--output=container.xml")
    assert query_json(sales, "knowledge", "show", "--container=container.xml")[key] == rows
    document = etree.fromstring(sales.fedmine(*query, "--format=xml").stdout.encode())
    etree.XMLSchema(file=str(ROOT / "xml" / "answer.xsd")).assertValid(document)
    csv_lines = sales.fedmine(*query, "--format=csv").stdout.splitlines()
    assert (csv_lines[0].split(","), len(csv_lines)) == (list(rows[0]), len(rows) + 1)
    for arguments, expected_message in [
        (("knowledge", "compare", key), "cannot be compared"),
        (("recommend", f"--saved={key}", "--basket=i1"), "not rules"),
        ((*query, "--format=pmml"), "pmml"),
    ]:
        assert expected_message in sales.fedmine(*arguments, check=False).stderr


def test_saved_rules_reject_the_combined_ranking(sales: Deployment) -> None:
    sales.fedmine("rules", "--dataset=sales", "--save=rules")
    message = sales.fedmine(*RECOMMEND, "--saved=rules", check=False).stderr
    assert "saved rules support only --ranking confidence" in message


def test_soap_operations_and_jobs(sales: Deployment) -> None:
    service = sales.zeep()
    job = service.SubmitJob(Evaluate={"dataset": "sales", "hide": 2, "holdout": "0.3"})
    wait_until(lambda: service.GetJob(job.id).state == "done")
    assert [
        (row.ranking, row.hitRate, row.recall) for row in service.GetJobResult(job.id).evaluation
    ] == [
        (row["ranking"], row["hit_rate"], row["recall"])
        for row in evaluate_rankings(BASKETS, holdout="0.3", hide=2)
    ]
    baskets = [{"item": items} for items in QUERY_BASKETS]
    page = service.Recommend(dataset="sales", ranking="combined", forBasket=baskets, pageSize=16)
    rows = page.recommendation + service.GetPage(page.nextPage).recommendation
    offers = [(row.basket, row.rank, row.consequent, row.score) for row in rows]
    assert offers == compute_offers(Model(BASKETS))
    assert get_fault_detail(service.Evaluate, dataset="sales", split="odd")["code"] == "BadRequest"
    schema = etree.XMLSchema(etree.fromstring(etree.tostring(SCHEMA)))
    for operation, body in ("Evaluate", ""), (
        "Recommend",
        "<basket>i1</basket><top>99</top><ranking>combined</ranking>",
    ):
        response = sales.post(build_operation(operation, "<dataset>sales</dataset>" + body))
        schema.assertValid(etree.fromstring(response.content).find(f".//{{*}}{operation}Response"))


def test_script(sales: Deployment) -> None:
    (sales.directory / "score.lua").write_text(
        'print(fedmine.evaluate{dataset = "sales"}.evaluations[1].hits)\n'
        'print(fedmine.recommend{dataset = "sales", ranking = "combined", for_basket = {{"i40"}}}'
        ".recommendations[1].consequent[1])\n"
    )
    sales.fedmine("process", "deploy", "score.lua")
    assert sales.fedmine("process", "run", "score").stdout.split() == [
        str(evaluate_rankings(BASKETS)[0]["hits"]),
        Model(BASKETS).rank_items(["i40"], "combined", 1)[0][0],
    ]


@pytest.mark.parametrize(
    "option, min_count, expected_message",
    [("--floor=5", 5, "differencing attack"), ("--private", 3, "private dataset")],
)
def test_protected_sites_recommend_but_reject_holdouts(
    deployment: Deployment, option: str, min_count: int, expected_message: str
) -> None:
    paths = write_site_files(deployment.directory, 3)
    deployment.fedmine("up", deployment.root, *paths, "--dataset=sales", *COLUMNS, option)
    result = query_json(deployment, *RECOMMEND, "--dataset=sales")
    assert list_offers(result) == compute_offers(Model(BASKETS, min_count))
    assert expected_message in deployment.fedmine("evaluate", "--dataset=sales", check=False).stderr
