"""A client generated from the WSDL of release 0.1.0, against the current proxy."""

import io
import lzma

import pytest
import zeep

from daemons import get_fault_detail, new_session
from upgrade_fixture_writer import FIXTURE_DIRECTORY


@pytest.fixture(scope="module")
def released_wsdl():
    return lzma.decompress((FIXTURE_DIRECTORY / "0.1.0.wsdl.xz").read_bytes())


def create_service(released_wsdl, deployment, version="11"):
    """Returns a strict client, which rejects response elements that `released_wsdl` lacks."""
    session = new_session()
    session.auth = deployment.credentials
    client = zeep.Client(
        io.BytesIO(released_wsdl),
        transport=zeep.Transport(session=session),
        settings=zeep.Settings(strict=True),
    )
    return client.create_service(f"{{urn:fedmine:1}}FedmineSoap{version}", deployment.url)


def list_counts(result):
    return [(itemset.item, itemset["count"]) for itemset in result.itemset]


@pytest.mark.parametrize("version", ["11", "12"])
def test_queries_pages_and_faults(released_wsdl, shop, version):
    service = create_service(released_wsdl, shop, version)
    first_page = service.MineItemsets(dataset="shop", minCount=5, pageSize=2)
    assert list_counts(first_page) == [(["bread"], 8), (["butter"], 5)]
    assert list_counts(service.GetPage(first_page.nextPage)) == [(["bread", "butter"], 5)]
    (rule,) = service.MineRules(minCount=5, consequent={"withItem": ["bread"]}).rule
    assert (rule.antecedent, rule.confidence, rule.lift) == (["butter"], 1, 1.25)
    assert service.Recommend(basket=["butter"], minCount=5).rule[0].consequent == ["bread"]
    counted = service.CountItemsets(itemset=[{"item": ["bread"]}], options={"perSite": True})
    assert sum(site["count"] for site in counted.itemset[0].siteCount) == 8
    assert service.ContrastSites(site="north", minCount=2).itemset[0].contrast.site == "north"
    assert [(site.name, site.baskets) for site in service.ListSites()] == [
        ("north", 6),
        ("south", 4),
    ]
    assert service.DescribeDataset(top=1).topItem[0].item == "bread"
    assert get_fault_detail(service.MineItemsets, dataset="other")["code"] == "NotFound"


def test_jobs_saved_results_and_users(released_wsdl, isolated_shop):
    service = create_service(released_wsdl, isolated_shop)
    job = service.SubmitJob(MineItemsets={"minCount": 8, "options": {"save": "kept"}})
    assert service.GetJob(job.id, waitSeconds=30).state == "done"
    assert [entry.id for entry in service.ListJobs()] == [job.id]
    assert list_counts(service.GetJobResult(job.id)) == [(["bread"], 8)]
    assert len(service.ListKnowledge()) == 1
    assert list_counts(service.GetKnowledge("kept").result) == [(["bread"], 8)]
    assert [user.name for user in service.ListUsers()] == ["admin"]
