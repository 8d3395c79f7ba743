"""Queries on differentially private datasets, which the proxy derives from a stored release."""

import json
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from daemons import Deployment, get_fault_detail


def generate_baskets(seed):
    generator = random.Random(seed)
    supports = {"flu": 0.7, "cough": 0.5, "rash": 0.3}
    baskets = [[i for i, p in supports.items() if generator.random() < p] for _ in range(1500)]
    return [
        " ".join([*items, *["fever"] * ("flu" in items[:1] and len(items) > 1)]) or "none"
        for items in baskets
    ]


SITES = {name: generate_baskets(name) for name in ("north", "south", "west")}
SITES["north"].append("rabies")
BASKETS = [set(basket.split()) for baskets in SITES.values() for basket in baskets]


def count_baskets(items):
    return sum(basket >= set(items) for basket in BASKETS)


def run_query(deployment, *arguments):
    return json.loads(deployment.fedmine(*arguments, "--format", "json").stdout)


def assert_estimates_are_close(deployment):
    result = run_query(deployment, "itemsets", "--min-support", "10%")
    assert ["cough", "fever", "flu"] in [itemset["items"] for itemset in result["itemsets"]]
    errors = [entry["count"] - count_baskets(entry["items"]) for entry in result["itemsets"]]
    assert any(errors)
    # The noise is not seeded, so the tolerance is about six standard errors.
    for error, entry in zip(errors, result["itemsets"]):
        assert abs(error) <= 1.5 * (entry["count_high"] - entry["count_low"]) < len(BASKETS) / 5
    return result


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """Yields a private roster whose budget allows one release."""
    instance = Deployment(tmp_path_factory.mktemp("clinic"))
    try:
        yield instance.up(SITES, "--private", "--epsilon", "5")
    finally:
        instance.close()


def test_concurrent_first_queries_share_one_release(clinic):
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: assert_estimates_are_close(clinic), range(3)))
    results.append(run_query(clinic, "itemsets", "--min-support", "10%", "--refresh"))
    assert all(result["itemsets"] == results[0]["itemsets"] for result in results)
    assert results[-1]["cached"] and results[-1]["rounds"] == 0
    (release,) = run_query(clinic, "release", "list")["releases"]
    assert (release["release"], release["epsilon"], release["delta"]) == (1, 5, 1e-6)
    refusal = clinic.fedmine("release", "create", check=False).stderr
    assert "remaining privacy budget of epsilon 0 " in refusal


def test_all_query_types_use_the_same_estimates(clinic):
    itemsets = run_query(clinic, "itemsets", "--min-support", "5%")["itemsets"]
    counts = {frozenset(itemset["items"]): itemset["count"] for itemset in itemsets}
    assert run_query(clinic, "itemsets", "--top", "4")["itemsets"] == itemsets[:4]
    maximal = run_query(clinic, "itemsets", "--min-support", "5%", "--kind", "maximal")
    assert {frozenset(itemset["items"]) for itemset in maximal["itemsets"]} == {
        items for items in counts if not any(items < other for other in counts)
    }
    for arguments in (
        ["rules", "--min-support", "5%", "--consequent", "flu", "--save", "flu/rules"],
        ["recommend", "--basket", "cough", "--min-support", "5%"],
        ["rules"],
    ):
        rules = run_query(clinic, *arguments)["rules"]
        assert rules
        for rule in rules:
            assert rule["count"] == counts[frozenset(rule["antecedent"] + rule["consequent"])]
            expected_confidence = rule["count"] / counts[frozenset(rule["antecedent"])]
            assert rule["confidence"] == pytest.approx(expected_confidence, rel=1e-4)
            assert rule["confidence"] <= 1
    (counted,) = run_query(clinic, "count", "--itemset", "flu,rash")["itemsets"]
    assert counted["count"] == counts[frozenset(["flu", "rash"])]
    job_id = clinic.fedmine("itemsets", "--top", "4", "--submit").stdout.split()[0]
    clinic.fedmine("job", "wait", job_id)
    assert run_query(clinic, "job", "fetch", job_id)["itemsets"] == itemsets[:4]
    assert clinic.zeep().MineItemsets(top=1).itemset[0]["count"] == itemsets[0]["count"]


@pytest.mark.parametrize(
    "arguments, expected_reason",
    [
        ("itemsets --min-count 1", "contains only the itemsets with an estimated count"),
        ("itemsets --top 400", "--top 400 exceeds"),
        ("count --itemset rabies,flu", 'cannot count "flu", "rabies"'),
        ("itemsets --kind closed", "cannot show that two counts are equal"),
        ("rules --sort p_value", "p_value"),
        ("itemsets --sites north", "--sites"),
        ("itemsets --per-site", "--per-site"),
    ],
)
def test_unsupported_query_names_the_reason(clinic, arguments, expected_reason):
    assert expected_reason in clinic.fedmine(*arguments.split(), check=False).stderr


def test_only_an_administrator_creates_a_release(clinic):
    password = clinic.fedmine("user", "add", "ann", "write=shop").stdout.split()[-1]
    service = clinic.zeep(credentials=("ann", password))
    assert get_fault_detail(service.CreateRelease, dataset="shop")["code"] == "Forbidden"
    for parameters in ({"epsilon": float("nan")}, {"epsilon": -1}, {"top": 0}):
        assert get_fault_detail(clinic.zeep().CreateRelease, **parameters)["code"] == "BadRequest"


def test_release_survives_crash_and_restores(deployment):
    deployment.up(SITES, "--private", "--epsilon", "5", "--lifetime-epsilon", "20")
    deployment.fedmine("backup", "empty.backup")
    first_result = assert_estimates_are_close(deployment)
    deployment.kill("proxy")
    deployment.fedmine("up", deployment.root)
    assert assert_estimates_are_close(deployment)["itemsets"] == first_result["itemsets"]

    (deployment.directory / "shop0.dat").write_text("cough\n" * 9000)
    assert assert_estimates_are_close(deployment)["itemsets"] == first_result["itemsets"]
    assert deployment.zeep().CreateRelease(epsilon=4).number == 2
    expected_itemsets = run_query(deployment, "itemsets", "--top", "1")["itemsets"]
    assert expected_itemsets[0]["items"] == ["cough"]

    deployment.fedmine("backup", "second.backup")
    deployment.fedmine("restore", "empty.backup")
    assert run_query(deployment, "itemsets", "--top", "1")["itemsets"] == expected_itemsets
    deployment.fedmine("down", deployment.root)
    for path in (deployment.root / "proxy/state").glob("releases.db*"):
        path.unlink()
    deployment.fedmine("up", deployment.root)
    deployment.fedmine("restore", "second.backup")
    assert run_query(deployment, "itemsets", "--top", "1")["itemsets"] == expected_itemsets


def test_dataset_mixes_noisy_and_exact_sites(deployment):
    deployment.up(SITES, "--private", "--epsilon", "5")
    deployment.fedmine("down", deployment.root)
    for site in SITES:
        path = deployment.config_path(site)
        text = re.sub(r"(?m)^(member|key) = .*mask.*\n|^member = .*\n", "", path.read_text())
        if site == "west":
            text = re.sub(r"(?m)^\[(private|disclosure).*\n([^\[\n].*\n|\n)*", "", text)
            text += "[disclosure]\nmode = exact\n"
        path.write_text(text)
    deployment.fedmine("up", deployment.root)
    assert_estimates_are_close(deployment)
    (exact,) = run_query(deployment, "count", "--itemset", "flu", "--sites", "west")["itemsets"]
    assert exact["count"] == sum("flu" in basket.split() for basket in SITES["west"])


def test_person_has_a_bounded_contribution(deployment):
    for site, baskets in SITES.items():
        rows = [
            f"{item},{index % 2},p{index // 2}"
            for index, basket in enumerate(baskets)
            for item in basket.split()
        ]
        rows += [f"gout,{visit},frequent" for visit in range(2000)]
        random.Random(site).shuffle(rows)
        (deployment.directory / f"{site}.csv").write_text("\n".join(["item,visit,who", *rows, ""]))
    deployment.fedmine(
        *["up", deployment.root, "--dataset", "shop", *(f"{site}.csv" for site in SITES)],
        *"--private --epsilon 20 --basket-column visit --item-column item".split(),
        *["--person-column", "who"],
    )
    result = assert_estimates_are_close(deployment)
    assert ["gout"] not in [itemset["items"] for itemset in result["itemsets"]]
    assert deployment.zeep().ListReleases()[0].perPerson


def test_dataset_mixes_roster_and_lone_site(deployment):
    quarter_sites = {**SITES, "north": SITES["north"][:700], "east": SITES["north"][700:]}
    deployment.up(quarter_sites, "--private", "--epsilon", "5")
    deployment.fedmine("down", deployment.root)
    for site in quarter_sites:
        path = deployment.config_path(site)
        pattern = r"^key = .*mask.*\n|^member = .*\n" if site == "east" else r"^member = east\b.*\n"
        text, removed_count = re.subn(pattern, "", path.read_text(), flags=re.MULTILINE)
        assert removed_count > 0
        path.write_text(text)
    deployment.fedmine("up", deployment.root)
    assert_estimates_are_close(deployment)


def test_sources_are_read_without_inference(deployment):
    # Inference would read these baskets as a one-hot matrix with the items 1, 2 and 3.
    deployment.up(dict.fromkeys(SITES, ["1 0 1", "0 1 1"] * 200), "--private", "--epsilon", "5")
    itemsets = run_query(deployment, "itemsets", "--min-support", "25%")["itemsets"]
    assert sorted(itemset["items"] for itemset in itemsets) == [["0"], ["0", "1"], ["1"]]
