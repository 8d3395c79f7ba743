"""Third-party SOAP clients, generated from the served WSDL."""

import json
import math
import subprocess
from decimal import Decimal

import pytest
from lxml import etree
from zeep.wsse.username import UsernameToken

from daemons import BIN, new_session, build_operation, get_fault_detail

FREQUENT = [
    (["bread"], 8),
    (["butter"], 5),
    (["bread", "butter"], 5),
    (["milk"], 4),
    (["čaj"], 2),
    (["bread", "milk"], 2),
]


@pytest.fixture(scope="module")
def service(shop):
    return shop.zeep()


def list_counts(result):
    return [(itemset.item, itemset["count"]) for itemset in result.itemset]


def list_rule_sides(result):
    return [(rule.antecedent, rule.consequent) for rule in result.rule]


@pytest.mark.parametrize("version", ["11", "12"])
@pytest.mark.parametrize("token", [False, True], ids=["basic", "token"])
def test_itemsets_and_faults(shop, version, token):
    service = shop.zeep(version, wsse=UsernameToken(*shop.credentials) if token else None)
    result = service.MineItemsets(dataset="shop", minSupport=Decimal("0.2"))
    assert list_counts(result) == FREQUENT
    assert (result.baskets, result.minCount, result.complete, result.total) == (10, 2, True, 6)
    assert [(site.name, site.baskets) for site in result.site] == [("north", 6), ("south", 4)]
    assert result.nextPage is None
    assert get_fault_detail(service.MineItemsets, dataset="other") == {
        "code": "NotFound",
        "message": 'unknown dataset "other"; the proxy has shop',
    }


def test_rules_carry_their_measures(service):
    first, second = service.MineRules(minCount=5, measure=["conviction"]).rule
    assert (first.antecedent, first.consequent, first["count"]) == (["butter"], ["bread"], 5)
    assert (first.support, first.confidence, first.lift) == (0.5, 1, 1.25)
    assert [(m.name, m.value) for m in first.measure] == [("conviction", math.inf)]
    assert second.measure[0].value == pytest.approx(4 / 3)


def test_an_undefined_measure_is_not_a_number(deployment):
    service = deployment.up({"only": ["a b", "a b"]}).zeep()
    assert math.isnan(
        service.MineRules(minCount=1, measure=["conviction"]).rule[0].measure[0].value
    )


@pytest.mark.parametrize(
    "name, arguments, command_arguments",
    [
        ("MineItemsets", dict(kind="closed", minSize=2), "itemsets --kind closed --min-size 2"),
        ("MineItemsets", dict(top=3, maxSize=1), "itemsets --top 3 --max-size 1"),
        (
            "MineItemsets",
            dict(withItem=["čaj"], withoutItem=["milk"], options=dict(algorithm="apriori")),
            "itemsets --with čaj --without milk",
        ),
        ("MineItemsets", dict(options=dict(site=["south"])), "itemsets --sites south"),
        ("MineItemsets", dict(options=dict(level="aisle")), "itemsets --level aisle"),
        (
            "MineRules",
            dict(antecedent=dict(minSize=2, withItem=["čaj"]), minConfidence=Decimal("0.9")),
            "rules --min-antecedent 2 --antecedent čaj --min-confidence 0.9",
        ),
        (
            "MineRules",
            dict(consequent=dict(maxSize=2, withoutItem=["milk"]), sort="lift", minLift=1),
            "rules --max-consequent 2 --not-consequent milk --sort lift --min-lift 1",
        ),
        (
            "MineRules",
            dict(nonRedundant=True, filter=["leverage>=0.01"]),
            "rules --non-redundant --filter leverage>=0.01",
        ),
        (
            "Recommend",
            dict(basket=["bread"], withoutItem=["milk"]),
            "recommend --basket bread --without milk",
        ),
    ],
)
def test_soap_parameters_match_cli_options(shop, service, name, arguments, command_arguments):
    result = service[name](minCount=1, **arguments)
    completed = shop.fedmine(
        *command_arguments.split(), "--dataset=shop", "--min-count=1", "--format=json"
    )
    packed = json.loads(completed.stdout)
    assert result.total > 0
    assert list_counts(result) == [(i["items"], i["count"]) for i in packed.get("itemsets", [])]
    assert list_rule_sides(result) == [
        (r["antecedent"], r["consequent"]) for r in packed.get("rules", [])
    ]


def test_counts_in_total_and_per_site(service):
    result = service.CountItemsets(
        itemset=[{"item": ["milk", "bread"]}, {"item": ["no, <such> item"]}],
        options={"perSite": True},
    )
    assert list_counts(result) == [(["bread", "milk"], 2), (["no, <such> item"], 0)]
    per_site = [(entry.site, entry["count"]) for entry in result.itemset[0].siteCount]
    assert per_site == [("north", 0), ("south", 2)]


def test_contrast(service):
    result = service.ContrastSites(site="north", minCount=2)
    contrast = next(entry.contrast for entry in result.itemset if entry.item == ["butter"])
    assert (contrast.site, contrast.supportElsewhere) == ("north", 0)
    assert contrast.supportHere == pytest.approx(5 / 6)


def test_sites_are_listed(service):
    listed = [(s.dataset, s.name, s.baskets, s.distinctItems) for s in service.ListSites()]
    assert listed == [("shop", "north", 6, 4), ("shop", "south", 4, 3)]


def test_pages_are_complete_and_rereadable(service):
    first = service.MineItemsets(minCount=2, pageSize=2)
    second = service.GetPage(first.nextPage)
    third = service.GetPage(second.nextPage, pageSize=100)
    assert list_counts(first) + list_counts(second) + list_counts(third) == FREQUENT
    assert (second.offset, second.total, third.nextPage) == (2, 6, None)
    assert list_counts(service.GetPage(first.nextPage)) == list_counts(second)


def test_pages_are_private_and_evictable(isolated_shop):
    password_hash = subprocess.check_output(
        [BIN / "fedmine-proxy", "hash-password"], input=b"s3cret\n"
    )
    isolated_shop.configure(
        "proxy", "user guest", {"password-hash": password_hash.decode().strip(), "read": "shop"}
    )
    token = isolated_shop.zeep().MineItemsets(minCount=1, pageSize=1).nextPage
    guest = isolated_shop.zeep(credentials=("guest", "s3cret"))
    assert get_fault_detail(guest.GetPage, token)["code"] == "NotFound"

    isolated_shop.configure("proxy", "pages", {"page-memory": "1K"})
    service = isolated_shop.zeep()
    older, newer = (service.MineItemsets(minCount=1, pageSize=1).nextPage for _ in range(2))
    assert "page-memory" in get_fault_detail(service.GetPage, older)["message"]
    assert service.GetPage(newer).offset == 1


@pytest.mark.parametrize(
    "arguments, message",
    [
        (dict(minSupport=1), "ambiguous"),
        (dict(minSupport=Decimal("0.5"), minCount=2), "not both"),
        (dict(minCount=0), "min-count"),
        (dict(kind="open"), "closed"),
        (dict(pageSize=0), "pageSize"),
        (dict(options=dict(site=["ea,st"])), "ea,st"),
    ],
)
def test_invalid_query_is_explained(service, arguments, message):
    fault_detail = get_fault_detail(service.MineItemsets, **arguments)
    assert fault_detail["code"] in ("BadRequest", "NotFound") and message in fault_detail["message"]


def test_responses_pass_the_schema(shop):
    wsdl = etree.fromstring(new_session().get(shop.url + "?wsdl").content)
    schema = etree.XMLSchema(etree.fromstring(etree.tostring(wsdl.find(".//{*}schema"))))
    for request in [
        build_operation(
            "MineRules", "<minCount>1</minCount><measure>all</measure><pageSize>3</pageSize>"
        ),
        build_operation("ContrastSites", "<minCount>1</minCount>"),
        build_operation("ListSites"),
    ]:
        schema.assertValid(etree.fromstring(shop.post(request).content).find("{*}Body")[0])
