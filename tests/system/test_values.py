"""Values and high-utility itemsets: amounts in files, all formats, and each kind of deployment."""

import csv
import itertools
import json
import random
import subprocess
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import pytest
from command_line import FEDMINE, ROOT, SHARED
from daemons import Deployment, wait_until
from lxml import etree
from worker_fixtures import open_worker_deployment

from tests import public_data

HEADER = "order,day,item,quantity,price\n"
COLUMNS = ["--basket-column=order", "--item-column=item", "--time-column=day"]
VALUE_COLUMNS = [*COLUMNS, "--value-column=quantity", "--value-column=price"]

Line = tuple[str, int, str, int, Decimal]
Row = tuple[tuple[str, ...], int, Decimal]


def generate_lines(site: str, order_count: int, scale: int) -> list[Line]:
    """Returns shuffled order lines with returns, repeated items and `scale` decimal places."""
    generator = random.Random(site)
    lines = [
        (f"{site}{order}", 1 + order % 9, generator.choice("aabbcdefg"), quantity, price)
        for order in range(order_count)
        for quantity in generator.choices([-2, 1, 1, 3], k=generator.randint(1, 8))
        for price in [Decimal(generator.randint(0, 20 * 10**scale)).scaleb(-scale)]
    ]
    generator.shuffle(lines)
    return lines


SITE_LINES = {
    "north": generate_lines("north", 60, 2),
    "south": generate_lines("south", 25, 0),
    "west": generate_lines("west", 6, 4),
}
ALL_LINES = list(itertools.chain(*SITE_LINES.values()))


def rank_by_value(lines: list[Line]) -> list[Row]:
    baskets: dict[str, dict[str, Decimal]] = {}
    for order, _, item, quantity, price in lines:
        basket = baskets.setdefault(order, {})
        basket[item] = basket.get(item, 0) + quantity * price
    counts, values = Counter(), Counter()
    for basket in baskets.values():
        for size in range(1, len(basket) + 1):
            for items in itertools.combinations(sorted(basket), size):
                counts[items] += 1
                values[items] += sum(basket[item] for item in items)
    rows = [(items, counts[items], values[items]) for items in counts]
    return sorted(rows, key=lambda row: (-row[2], -row[1], len(row[0]), row[0]))


EXPECTED = rank_by_value(ALL_LINES)
VALUES_BY_ITEMS = {items: value for items, _, value in EXPECTED}


def write_lines(path: Path, lines: list[Line]) -> Path:
    rows = [f"{o},2024-03-0{day},{item},{n},{price}\n" for o, day, item, n, price in lines]
    path.write_text(HEADER + "".join(rows))
    return path


def write_sites(directory: Path) -> list[Path]:
    return [write_lines(directory / f"{site}.csv", lines) for site, lines in SITE_LINES.items()]


def query_json(deployment: Deployment, *arguments: str | Path) -> dict[str, Any]:
    return json.loads(deployment.fedmine(*arguments, "--format=json").stdout, parse_float=Decimal)


def list_rows(result: dict[str, Any]) -> list[Row]:
    return [(tuple(row["items"]), row["count"], row["value"]) for row in result["itemsets"]]


def assert_pooled_results(deployment: Deployment, *target: str | Path) -> None:
    top_result = query_json(deployment, "itemsets", *target, "--sort=value", "--top=9")
    assert list_rows(top_result) == EXPECTED[:9]
    options = "--sort=value", f"--min-value={EXPECTED[40][2]}"
    assert list_rows(query_json(deployment, "itemsets", *target, *options)) == EXPECTED[:41]
    rules = query_json(deployment, "rules", *target, "--min-count=9", "--show-value")["rules"]
    assert len(rules) > 20
    for rule in rules:
        items = tuple(sorted(rule["antecedent"] + rule["consequent"]))
        assert rule["value"] == VALUES_BY_ITEMS[items]


@pytest.fixture(scope="module")
def shop(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Deployment]:
    deployment = Deployment(tmp_path_factory.mktemp("values"))
    (deployment.directory / "groups.csv").write_text("item,aisle\na,x\nb,x\nc,y\n")
    try:
        options = "--dataset=shop", "--hierarchy=groups.csv", *VALUE_COLUMNS
        deployment.fedmine("up", deployment.root, *write_sites(deployment.directory), *options)
        yield deployment
    finally:
        deployment.close()


def test_files_and_agents_give_the_pooled_result(shop: Deployment) -> None:
    assert_pooled_results(shop, "north.csv", "south.csv", "west.csv", *VALUE_COLUMNS)
    assert_pooled_results(shop, write_lines(shop.directory / "all.csv", ALL_LINES), *VALUE_COLUMNS)
    assert_pooled_results(shop, "--dataset=shop")


def test_cache_distinguishes_queries_with_values(shop: Deployment) -> None:
    query = "itemsets", "--dataset=shop", "--min-count=3"
    assert "value" not in query_json(shop, *query)["itemsets"][0]
    frequent_rows = [row for row in EXPECTED if row[1] >= 3]
    for is_cached in False, True:
        result = query_json(shop, *query, "--sort=value")
        assert (result["cached"], list_rows(result)) == (is_cached, frequent_rows)
    rows = list_rows(query_json(shop, *query, "--min-value=300"))
    assert sorted(rows) == sorted(row for row in frequent_rows if row[2] >= 300)
    assert rows == sorted(rows, key=lambda row: (-row[1], len(row[0]), row[0]))


def test_rules_and_closed_itemsets_are_selected_by_value(shop: Deployment) -> None:
    for command, *options in ["rules"], ["itemsets", "--kind=closed"]:
        query = command, "--dataset=shop", *options
        rows = query_json(shop, *query, "--min-count=4", "--per-site", "--show-value")[command]
        expected = sorted(rows, key=lambda row: -row["value"])[:7]
        options = "--min-count=4", "--per-site", "--sort=value", "--top=7"
        assert query_json(shop, *query, *options)[command] == expected
        assert "--min-count" in shop.fedmine(*query, "--sort=value", check=False).stderr


def test_time_range_and_hierarchy(shop: Deployment) -> None:
    query = "itemsets", "--dataset=shop", "--sort=value", "--top=12"
    recent_lines = [line for line in ALL_LINES if line[1] >= 5]
    assert (
        list_rows(query_json(shop, *query, "--from=2024-03-05")) == rank_by_value(recent_lines)[:12]
    )
    groups = {"a": "aisle:x", "b": "aisle:x", "c": "aisle:y"}
    lines = [(o, day, groups.get(item, item), n, price) for o, day, item, n, price in ALL_LINES]
    assert list_rows(query_json(shop, *query, "--level=aisle")) == rank_by_value(lines)[:12]


def test_soap_jobs_and_scripts(shop: Deployment) -> None:
    def list_soap_rows(page: Any) -> list[Row]:
        return [(tuple(row.item), row.count, row.value) for row in page.itemset]

    service = shop.zeep()
    request = {"dataset": "shop", "minValue": EXPECTED[9][2], "sort": "value"}
    page = service.MineItemsets(**request, pageSize=4)
    assert (page.total, list_soap_rows(page)) == (10, EXPECTED[:4])
    assert list_soap_rows(service.GetPage(page.nextPage)) == EXPECTED[4:8]
    job = service.SubmitJob(MineItemsets=request)
    wait_until(lambda: service.GetJob(job.id).state == "done")
    assert list_rows(query_json(shop, "job", "fetch", job.id, "--offset=2")) == EXPECTED[2:10]
    (shop.directory / "best.lua").write_text(
        'print(fedmine.itemsets{dataset = "shop", sort = "value", top = 1}.itemsets[1].value)\n'
    )
    shop.fedmine("process", "deploy", "best.lua")
    assert Decimal(shop.fedmine("process", "run", "best").stdout) == EXPECTED[0][2]


def test_saved_results_and_formats_have_exact_values(shop: Deployment) -> None:
    query = "itemsets", "--dataset=shop", "--sort=value", "--top=200"
    shop.fedmine(*query, "--save=saved", "--format=container", "--output=container.xml")
    for location in "saved", "--container=container.xml":
        assert list_rows(query_json(shop, "knowledge", "show", location)) == EXPECTED
    document = etree.fromstring(shop.fedmine(*query, "--format=xml").stdout.encode())
    etree.XMLSchema(file=str(ROOT / "xml" / "answer.xsd")).assertValid(document)
    rows = csv.DictReader(shop.fedmine(*query, "--format=csv").stdout.splitlines())
    assert [Decimal(row["value"]) for row in rows] == [row[2] for row in EXPECTED]
    assert shop.fedmine(*query, "--format=spmf").stdout.splitlines() == [
        f"{' '.join(items)} #UTIL: {value.normalize():f}" for items, _, value in EXPECTED
    ]


def test_uploads_and_sources_without_values(shop: Deployment) -> None:
    def upload_file(name: str, text: str, *options: str) -> None:
        (shop.directory / name).write_text(text)
        shop.fedmine("upload", "--dataset=uploads", "--site=north", name, *options)

    query = "itemsets", "--dataset=uploads", "--min-value=40", "--min-size=2", "--format=spmf"
    upload_file("first.spmf", "1 2:30:10 20\n1 2 3:9.5:-0.5 5 5\n")
    assert shop.fedmine(*query).stdout == ""
    rows = "x,2024-03-01,1,2,3.25\nx,2024-03-01,2,1,1\n"
    upload_file("second.csv", HEADER + rows, *VALUE_COLUMNS)
    assert shop.fedmine(*query).stdout == "1 2 #UTIL: 42\n"
    upload_file("third.dat", "1 2\n")
    shop.fedmine("append", "--dataset=stream", "--site=north", "third.dat")
    for dataset in "uploads", "stream":
        message = shop.fedmine(
            "itemsets", f"--dataset={dataset}", "--sort=value", check=False
        ).stderr
        assert "north" in message and "the baskets have no values" in message


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["0.1", "0.2"], [], "0.3"),
        (["90071992547409.93", "0.01"], [], "90071992547409.94"),
        (["15.299999999999999", "1e2", "-1.1102230246251565e-16"], [], "115.3"),
        (["$1,200.50", "-$0.25", "($100)", "$-3", "2-", "$.5"], [], "1095.75"),
        (["1.200,50 €", "1\u202f000,5\u00a0€", "\u22122,25"], [], "2198.75"),
        (["CHF 1'000.05", "2 CHF", "", "NA"], [], "1002.05"),
        (["1.500", "2,50"], ["--decimal-mark=comma"], "1502.5"),
        (["1,500"], [], "--decimal-mark"),
        (["1.500", "2,50"], [], "--decimal-mark"),
        (["$1", "€1"], [], "several currencies"),
        (["5k"], [], "not an amount"),
        (["1e30"], [], "limit of 18 digits"),
        (["9000000000000000000"] * 2, [], "limit of 18 digits"),
    ],
)
def test_amount_syntax(tmp_path: Path, cells: list[str], options: list[str], expected: str) -> None:
    rows = [f'{order},tea,"{cell}"\n' for order, cell in enumerate(cells)]
    (tmp_path / "sales.csv").write_text("order,item,amount\n" + "".join(rows))
    command = [FEDMINE, "itemsets", tmp_path / "sales.csv", "--value-column=amount", *options]
    process = subprocess.run([*command, "--format=spmf"], capture_output=True, text=True)
    if expected[0].isdigit():
        assert process.stdout == f"tea #UTIL: {expected}\n", process.stderr
    else:
        assert process.returncode != 0 and expected in process.stderr


def test_typed_numbers_ignore_the_decimal_mark(shop: Deployment) -> None:
    (shop.directory / "typed.jsonl").write_text(
        '{"order": 1, "item": "tea", "price": 1.125}\n{"order": 2, "item": "tea", "price": 3}\n'
    )
    options = "--value-column=price", "--decimal-mark=comma", "--format=spmf"
    assert shop.fedmine("itemsets", "typed.jsonl", *options).stdout == "tea #UTIL: 4.125\n"


def test_masked_sums_give_the_pooled_result(deployment: Deployment) -> None:
    paths = write_sites(deployment.directory)
    deployment.fedmine("up", deployment.root, "--dataset=shop", "--private", *paths, *VALUE_COLUMNS)
    assert_pooled_results(deployment, "--dataset=shop")


def test_differential_privacy_rejects_values(deployment: Deployment) -> None:
    options = "--dataset=shop", "--private", "--epsilon=1", "--layout=long", *VALUE_COLUMNS
    deployment.fedmine("up", deployment.root, *write_sites(deployment.directory), *options)
    message = deployment.fedmine("itemsets", "--dataset=shop", "--sort=value", check=False).stderr
    assert "a differentially private dataset does not support values" in message


def test_floor_withholds_the_values_of_rare_itemsets(deployment: Deployment) -> None:
    lines = generate_lines("north", 60, 2)
    path = write_lines(deployment.directory / "north.csv", lines)
    deployment.fedmine("up", deployment.root, "--dataset=shop", "--floor=5", path, *VALUE_COLUMNS)
    query = "itemsets", "--dataset=shop", "--sort=value", "--top=200", "--refresh"
    expected = [row for row in rank_by_value(lines) if row[1] >= 5]
    assert list_rows(query_json(deployment, *query)) == expected
    write_lines(path, [*lines, ("new", 1, "a", 1, Decimal(777))])
    assert list_rows(query_json(deployment, *query)) == expected


def test_workers_reject_values(tmp_path: Path) -> None:
    with open_worker_deployment(tmp_path) as deployment:
        write_sites(tmp_path)
        deployment.start_with_workers("north=north.csv", *VALUE_COLUMNS, bucket_size="8K")
        process = deployment.fedmine("itemsets", "--dataset=shop", "--sort=value", check=False)
        assert "north" in process.stderr and "workers, which store no values" in process.stderr


def read_reference_rows() -> list[dict[str, str]]:
    path = SHARED / "reference" / "utility.tsv"
    lines = path.read_text().splitlines() if path.exists() else []
    return list(csv.DictReader(lines, delimiter="\t"))


@pytest.mark.reference
@pytest.mark.parametrize("file", sorted({row["file"] for row in read_reference_rows()}))
def test_reference_results(tmp_path: Path, file: str) -> None:
    """Mines each reference row of `file` on one site and on three uneven sites."""
    tally_program = tmp_path / "tally_spmf"
    subprocess.run(["cc", "-O2", "-o", tally_program, SHARED / "tools/tally_spmf.c"], check=True)
    path = public_data.unpack(SHARED, file, tmp_path)
    site_paths = public_data.split(path, "uneven", 3)
    for row in (row for row in read_reference_rows() if row["file"] == file):
        for sources in ([path], site_paths):
            options = [f"--min-value={row['min_utility']}", "--format=spmf"]
            command = [FEDMINE, "itemsets", *sources, *options]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as miner:
                tally = subprocess.check_output([tally_program], stdin=miner.stdout, text=True)
            assert tally.split() == [row["itemsets"], row["sum_of_utilities"], row["digest"]], row
