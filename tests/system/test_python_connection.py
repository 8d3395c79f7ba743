"""fedmine.connect() against real daemons. Local queries on the same data are the reference."""

import concurrent.futures
import configparser
import importlib
import json
import os
import signal
import subprocess
import sys
import traceback

import numpy
import pandas
import pytest
from conftest import SHOP
from daemons import Deployment, wait_until
from manual_deployment import ManualDeployment
from pandas.testing import assert_frame_equal
from python_package import SOURCE_ENVIRONMENT
from test_jobs import generate_dense_sites

# Sanitized builds skip heavy tests, and their library could not be loaded into Python.
# The controller of a parallel run cannot import the package to deserialize its warnings.
pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("ignore::UserWarning")]

SHOP_BASKETS = {site: [line.split() for line in lines] for site, lines in SHOP.items()}
SPECIAL_ITEMS = ["a,b", 'say "hi"', "it's", "back\\slash", "=1+1", "007", "čaj"]
TABLES = {
    "long": (
        pandas.DataFrame(
            {
                "order": [1, 1, 1, 2, 2, 3, 3],
                "product": SPECIAL_ITEMS,
                "quantity": [1, 2.5, 1, 0, 1, None, 4],
            }
        ),
        {"basket_column": "order", "item_column": "product", "where": "quantity>0"},
    ),
    "lists": ([SPECIAL_ITEMS[:4], [], SPECIAL_ITEMS[3:], ["007"]], {}),
    "onehot": (pandas.DataFrame({"tea": [True, False, True], "jam": [True, False, False]}), {}),
    "attributes": (
        pandas.DataFrame({"size": ["S", "L", "S", None], "colour": ["red", None, "red", "blue"]}),
        {"layout": "attributes"},
    ),
    "wide": (
        pandas.DataFrame({"item1": ["tea", None, "jam"], "item2": ["jam", None, None]}),
        {"layout": "baskets"},
    ),
    "list-column": (
        pandas.DataFrame({"order": [1, 2, 3], "items": [[], ["{a,b}", "[c]"], ["[c]"]]}),
        {"item_column": "items"},
    ),
    "series": (pandas.Series([["tea", "jam"], None, ["tea"]]), {}),
    "matrix": (numpy.array([[True, True], [False, False], [True, False]]), {}),
}


@pytest.fixture(scope="module")
def fedmine():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEDMINE_LIBRARY", SOURCE_ENVIRONMENT["FEDMINE_LIBRARY"])
        patch.syspath_prepend(SOURCE_ENVIRONMENT["PYTHONPATH"])
        yield importlib.import_module("fedmine")


@pytest.fixture(scope="module")
def daemons(tmp_path_factory):
    deployment = Deployment(tmp_path_factory.mktemp("python"))
    try:
        yield deployment.up(SHOP)
    finally:
        deployment.close()


@pytest.fixture
def proxy(fedmine, daemons):
    with fedmine.connect(daemons.config_path("client")) as connection:
        yield connection


@pytest.mark.parametrize(
    "query_kind, keywords",
    [
        ("itemsets", {"min_count": 1, "per_site": True}),
        ("rules", {"min_support": 0.1, "measures": "all"}),
        ("recommend", {"basket": ["butter"], "min_count": 1}),
        ("count", {"itemset": [["bread", "čaj"], ["milk"]]}),
        ("contrast", {"min_count": 1}),
        ("compare", {"group": ["north"], "min_count": 1}),
    ],
)
def test_queries_and_jobs_equal_local_queries(fedmine, proxy, query_kind, keywords):
    expected_frame = getattr(fedmine, query_kind)(SHOP_BASKETS, **keywords)
    frame = getattr(proxy, query_kind)("shop", **keywords)
    assert_frame_equal(frame, expected_frame)
    assert [site["name"] for site in frame.attrs["sites"]] == ["north", "south"]
    assert_frame_equal(proxy.submit_job(query_kind, "shop", **keywords).fetch(), expected_frame)


@pytest.mark.filterwarnings("error::UserWarning")
def test_job_is_listed_paged_and_deleted(fedmine, proxy):
    job = proxy.submit_job("itemsets", "shop", min_count=1, priority=3)
    status = job.wait(timeout=60)
    assert (status["state"], status["priority"], status["problem"]) == ("done", 3, None)
    assert proxy.get_job(job.id).get_status() == status
    assert job.id in list(proxy.list_jobs("shop")["id"])
    expected_frame = job.fetch()
    for page_size in (2, 4, len(expected_frame), 1000):
        pages = list(job.fetch_pages(page_size))
        assert len(pages) == -(-len(expected_frame) // page_size)
        assert_frame_equal(pandas.concat(pages, ignore_index=True), expected_frame)
    with pytest.raises(fedmine.BadRequestError, match="limit: 0 is not an integer"):
        job.fetch(limit=0)
    job.delete()
    with pytest.raises(fedmine.NotFoundError):
        job.get_status()


def test_item_type_selects_integer_items(fedmine, proxy, daemons):
    baskets = [[7, 10], [7], [7, 10, -1]]
    proxy.upload(baskets, dataset="codes", site="north")
    assert proxy.itemsets("codes", min_count=3)["items"].tolist() == [["7"]]
    with fedmine.connect(daemons.config_path("client"), item_type=int) as connection:
        for min_count in 3, 1:
            frame = connection.itemsets("codes", min_count=min_count, save="codes")
            assert_frame_equal(frame, fedmine.itemsets(baskets, min_count=min_count))
        assert_frame_equal(connection.knowledge.open_version("codes"), frame)
        connection.upload([[12], [12]], dataset="codes", site="north")
        connection.itemsets("codes", min_count=1, save="codes")
        assert [12] in connection.knowledge.compare_versions("codes")["items"].tolist()
        connection.knowledge.delete_versions("codes", recursive=True)
        with pytest.raises(fedmine.BadDataError, match="is not a 64-bit integer"):
            connection.itemsets("shop", min_count=1)


def test_remote_result_is_written_to_a_file(fedmine, proxy, daemons, tmp_path):
    proxy.rules("shop", min_count=1, output=tmp_path / "rules.csv")
    command = daemons.fedmine("rules", "--dataset=shop", "--min-count=1", "--format=csv")
    assert (tmp_path / "rules.csv").read_text().splitlines() == command.stdout.splitlines()
    with pytest.raises(fedmine.BadRequestError, match="only to a local query"):
        proxy.rules("shop", min_count=1, output=tmp_path / "rules.container")


def test_sites_equal_those_of_the_command(proxy, daemons):
    sites = proxy.list_sites("shop")
    output = json.loads(daemons.fedmine("sites", "--dataset=shop", "--format=json").stdout)
    assert list(sites.columns) == list(output["sites"][0])
    assert sites[["name", "baskets"]].values.tolist() == [["north", 6], ["south", 4]]
    assert "shop" in proxy.list_datasets()


@pytest.mark.filterwarnings(
    "error::UserWarning", "ignore:.*(row filters|missing value|list syntax)"
)
@pytest.mark.parametrize("method_name", ["upload", "append"])
@pytest.mark.parametrize("table_name", TABLES)
def test_transferred_table_equals_local_table(fedmine, proxy, method_name, table_name):
    table, keywords = TABLES[table_name]
    dataset = f"{method_name}-{table_name}"
    getattr(proxy, method_name)(table, dataset=dataset, site="north", **keywords)
    expected_frame = fedmine.itemsets(table, min_count=1, **keywords)
    expected_frame["items"] = [list(map(str, items)) for items in expected_frame["items"]]
    assert_frame_equal(proxy.itemsets(dataset, min_count=1), expected_frame)


@pytest.mark.filterwarnings("ignore:.*the vertices have no labels")
@pytest.mark.parametrize("query_kind", ["sequences", "graphs"])
def test_other_pattern_types_equal_local_queries(fedmine, proxy, query_kind):
    table = pandas.DataFrame({"user": [1, 1, 2, 2], "day": [1, 2, 1, 2], "page": list("abab")})
    table["day"] = pandas.to_datetime(table["day"], unit="D")
    keywords = {"sequence_column": "user", "time_column": "day", "item_column": "page"}
    if query_kind == "graphs":
        table = pandas.DataFrame({"graph": [1, 2], "source": 1, "target": 2, "label": "sent"})
        keywords = {}
    proxy.upload(table, dataset=query_kind, site="north", **keywords)
    expected_frame = getattr(fedmine, query_kind)(table, min_count=2, **keywords)
    assert len(expected_frame) > 0
    assert_frame_equal(getattr(proxy, query_kind)(query_kind, min_count=2), expected_frame)


def test_upload_is_idempotent_replaced_and_removed(fedmine, proxy, tmp_path):
    (path := tmp_path / "march.dat").write_text("tea jam\ntea\n")
    target = {"dataset": "orders", "site": "south"}
    receipts = [proxy.upload(path, id="march", **target) for _ in range(2)]
    assert receipts[0]["baskets"] == 2 and receipts[0]["outcome"] != receipts[1]["outcome"]
    with pytest.raises(fedmine.BadRequestError, match="replace"):
        proxy.upload([["rye"]], id="march", **target)
    proxy.upload([["rye"]], id="march", replace=True, **target)
    assert proxy.list_uploads("orders")[["id", "baskets"]].values.tolist() == [["march", 1]]
    proxy.remove_upload("march", **target)
    with pytest.raises(fedmine.NotFoundError):
        proxy.remove_upload("march", **target)


def test_append_counts_duplicates_and_accepts_events(proxy, daemons):
    target = {"dataset": "clicks", "site": "north", "id": "monday"}
    receipts = [proxy.append([["home"], ["cart"]], **target) for _ in range(2)]
    assert [(each["accepted"], each["duplicate"]) for each in receipts] == [(2, 0), (0, 2)]
    times = pandas.date_range("2024-03-01 08:00", periods=3, freq="1min")
    readings = pandas.DataFrame({"room": "hall", "at": times, "degrees": [18, 19.5, 21]})
    columns = {"key_column": "room", "time_column": "at", "field_column": "degrees"}
    assert proxy.append(readings, dataset="heat", site="north", **columns)["accepted"] == 3
    assert "19.5" in daemons.fedmine("aggregate", "--dataset=heat", "--field=degrees").stdout


@pytest.mark.filterwarnings("error::UserWarning")
def test_knowledge_base_saves_opens_compares_and_deletes(fedmine, proxy):
    knowledge = proxy.knowledge
    frames = [proxy.rules("shop", min_count=count, save="shop/rules") for count in (2, 1)]
    assert list(knowledge.list_versions("shop", question="rules")["version"]) == [1, 2]
    assert list(knowledge.list_versions("shop", latest=True)["version"]) == [2]
    assert_frame_equal(knowledge.open_version("shop/rules@1"), frames[0])
    # The versions have the same data, so the rules that only crossed the threshold are unchanged.
    assert len(frames[1]) > len(frames[0]) and knowledge.compare_versions("shop/rules").empty
    assert len(knowledge.follow_pattern("shop", item="butter", consequent="bread")) == 2
    assert_frame_equal(
        knowledge.recommend_items("shop/rules", basket=["butter"]),
        proxy.recommend("shop", basket=["butter"], min_count=1),
    )
    knowledge.delete_versions("shop", recursive=True)
    with pytest.raises(fedmine.NotFoundError):
        knowledge.open_version("shop/rules")


def test_invalid_calls_raise_typed_exceptions(fedmine, proxy, tmp_path):
    target = {"dataset": "invalid", "site": "north"}
    with pytest.raises(fedmine.NotFoundError, match="unknown"):
        proxy.rules("unknown", top=1)
    with pytest.raises(fedmine.BadRequestError, match="min_support"):
        proxy.rules("shop", min_support=7)
    with pytest.raises(TypeError, match="basket_column"):
        proxy.rules("shop", top=1, basket_column="id")
    with pytest.raises(TypeError, match="upload"):
        proxy.rules([["tea"]], top=1)
    with pytest.raises(fedmine.NotFoundError, match="missing.csv"):
        proxy.upload(tmp_path / "missing.csv", **target)
    with pytest.raises(fedmine.BadRequestError, match="does not apply to an upload"):
        proxy.append("https://127.0.0.1:1/orders.csv", **target)
    with pytest.raises(fedmine.BadRequestError, match="item_column is required"):
        proxy.upload(TABLES["list-column"][0], **target)
    proxy.close()
    with pytest.raises(ValueError, match="closed"):
        proxy.list_sites()


def test_threads_and_forked_processes_share_a_connection(proxy):
    def count_itemsets(top):
        return len(proxy.itemsets("shop", top=top))

    with concurrent.futures.ThreadPoolExecutor(4) as executor:
        assert list(executor.map(count_itemsets, [1, 2, 3, 4] * 4)) == [1, 2, 3, 4] * 4
    if (child_id := os.fork()) == 0:
        try:
            os._exit(int(any(count_itemsets(5) != 5 for _ in range(10))))
        finally:
            os._exit(2)
    assert [count_itemsets(2) for _ in range(10)] == [2] * 10
    assert os.waitpid(child_id, 0)[1] == 0


def test_keywords_replace_the_configuration_file(fedmine, daemons, monkeypatch):
    user, password = daemons.credentials
    monkeypatch.setenv("FEDMINE_CONFIG", str(daemons.config_path("client")))
    for connection in fedmine.connect(), fedmine.connect(
        url=daemons.url, user=user, password=password
    ):
        assert "shop" in connection.list_datasets()
        assert repr(connection) == f"<fedmine.Connection to {daemons.url} as {user}>"
        assert password not in repr(vars(connection))
    with pytest.raises(fedmine.BadConfigurationError, match="requires a value for password"):
        fedmine.connect(url=daemons.url, user=user)


@pytest.mark.parametrize(
    "settings, error_code",
    [
        ({"password": "hunter2"}, "Unauthorized"),
        ({"password": "hunter2\0"}, "BadConfiguration"),
        ({"password": "hunter2", "timeout": -1}, "BadConfiguration"),
        ({"url": "http://ann:hunter2@127.0.0.1:1/"}, "BadConfiguration"),
    ],
    ids=["rejected", "nul", "timeout", "url"],
)
def test_traceback_omits_the_password(fedmine, daemons, settings, error_code):
    with pytest.raises(fedmine.FedmineError) as caught:
        fedmine.connect(daemons.config_path("client"), **settings).list_sites()
    assert caught.value.code == error_code
    report = traceback.TracebackException(
        caught.type, caught.value, caught.tb.tb_next, capture_locals=True
    )
    assert "hunter2" not in "".join(report.format())


def test_missing_site_is_named(fedmine, isolated_shop):
    proxy = fedmine.connect(isolated_shop.config_path("client"))
    isolated_shop.kill("south")
    job = proxy.submit_job("itemsets", "shop", top=1)
    for call in (lambda: proxy.itemsets("shop", top=1), job.wait, job.fetch):
        with pytest.raises(fedmine.UnreachableError) as caught:
            call()
        assert (caught.value.code, caught.value.site) == ("Unreachable", "south")
    with pytest.warns(fedmine.IncompleteResultWarning, match="south"):
        assert not proxy.itemsets("shop", top=1, allow_missing=True).attrs["complete"]


def test_interrupt_and_cancel_stop_the_work_at_the_sites(fedmine, deployment):
    deployment.up(generate_dense_sites(10_000))
    deployment.configure("proxy", "jobs", {"max-results": 10**12})
    agents = [deployment.agent(site) for site in ("north", "south")]

    def wait_for_site_jobs(job_count):
        wait_until(lambda: [agent.Ping().openJobs for agent in agents] == [job_count] * 2)

    script = """import fedmine, sys
proxy = fedmine.connect(sys.argv[1])
try:
    proxy.itemsets("shop", min_count=100)
except KeyboardInterrupt:
    print(proxy.list_datasets(), flush=True)
    sys.stdin.read()"""
    command = [sys.executable, "-c", script, deployment.config_path("client")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | SOURCE_ENVIRONMENT, **pipes) as client:
        try:
            wait_for_site_jobs(1)
            client.send_signal(signal.SIGINT)
            assert client.stdout.readline() == b"['shop']\n"
            wait_for_site_jobs(0)
        finally:
            client.kill()

    proxy = fedmine.connect(deployment.config_path("client"))
    job = proxy.submit_job("itemsets", "shop", min_count=100)
    wait_for_site_jobs(1)
    with pytest.raises(TimeoutError):
        job.wait(timeout=0.05)
    assert job.get_status()["state"] == "running"
    job.cancel()
    with pytest.raises(fedmine.CancelledError):
        job.fetch()
    wait_for_site_jobs(0)


def test_authority_verifies_the_certificate_of_the_proxy(fedmine, tmp_path, monkeypatch):
    deployment = ManualDeployment(tmp_path)
    monkeypatch.chdir(tmp_path)
    try:
        deployment.init()
        config = configparser.ConfigParser(interpolation=None)
        config.read("proxy/client.conf")
        settings = {name: config["proxy"][name] for name in ("url", "user", "password")}
        assert fedmine.connect(**settings, authority="proxy/authority.crt").list_datasets() == []
        with pytest.raises(fedmine.FedmineError, match="certificate"):
            fedmine.connect(**settings).list_datasets()
    finally:
        deployment.close()
