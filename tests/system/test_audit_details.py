"""The parameters that the proxy's and the sites' audit logs record."""

import csv
import subprocess

import pytest

import stream_helpers
from accounts import add_user, run_json_query, get_denial_message, set_policy
from conftest import SHOP
from daemons import BIN, Deployment, wait_until


@pytest.fixture(scope="module", name="audited")
def create_deployment(tmp_path_factory):
    deployment = Deployment(tmp_path_factory.mktemp("audited"))
    try:
        yield deployment.up(SHOP)
    finally:
        deployment.close()


def read_entries(deployment, node, action):
    if node == "proxy":
        entries = run_json_query(deployment, "audit", "--last=10000")["entries"]
    else:
        command = [BIN / "fedmine-agent", "audit", "--config", deployment.config_path(node)]
        output = subprocess.check_output([*command, "--csv", "--last=10000"], text=True)
        entries = csv.DictReader(output.splitlines())
    return [entry for entry in entries if entry["action"] == action]


def wait_for_entry(deployment, node, action, *fragments, outcome="done"):
    wait_until(
        lambda: any(
            entry["outcome"] == outcome
            and entry["user"]
            and all(fragment in (entry["detail"] or "") for fragment in fragments)
            for entry in read_entries(deployment, node, action)
        )
    )


def test_stream_operations_record_their_parameters(audited):
    stream_helpers.append(audited, "live", "tea\ntea milk\n")
    scope = ["--dataset=live", "--sites=north", "--before=2999-01-01"]
    audited.fedmine("describe", *scope)
    audited.fedmine("aggregate", *scope, "--every=1h")
    audited.fedmine("summary", "items", "--dataset=live", "--min-support=25%")
    audited.fedmine("watch", "add", "itemsets", "trend", "--dataset=live", "--min-count=2")
    audited.fedmine("watch", "remove", "trend")
    parameters = ["--sites north", "--before 2999-01-01"]
    wait_for_entry(audited, "proxy", "DescribeDataset", *parameters)
    wait_for_entry(audited, "north", "OpenJob", "describe", *parameters)
    wait_for_entry(audited, "proxy", "Aggregate", "--every 3600", *parameters)
    wait_for_entry(audited, "north", "AggregateWindow", "--every 3600s", *parameters)
    wait_for_entry(audited, "proxy", "Summarize", "--min-support 0.25")
    wait_for_entry(audited, "north", "OpenJob", "summary", "--min-support 0.25")
    wait_for_entry(audited, "proxy", "AddWatch", "--watch trend", "--min-count 2")


def test_uploads_and_removals_record_the_file_and_the_site(audited):
    (audited.directory / "march.dat").write_text("tea\n")
    target = ["--dataset=bills", "--site=south"]
    audited.fedmine("upload", *target, "--id=m3", "march.dat")
    audited.fedmine("uploads", "remove", "m3", *target)
    for node in ("proxy", "south"):
        wait_for_entry(audited, node, "Upload", "--site south", "--file march.dat", "--id m3")
    wait_for_entry(audited, "proxy", "RemoveUpload", "--site south", "--id m3")
    wait_for_entry(audited, "south", "RemoveFile", "m3")


def test_rejected_queries_record_their_parameters(audited):
    reader = add_user(audited, "reader", "read=other")
    query = ["itemsets", "--dataset=shop", "--min-count=2", "--with=bread"]
    get_denial_message(reader, *query)
    get_denial_message(reader, *query, "--submit")
    for action in ("AskPacked", "SubmitPacked"):
        wait_for_entry(audited, "proxy", action, "--with bread", outcome="Forbidden")

    audited.fedmine(*query)
    set_policy(audited, "north", operation="rules")
    get_denial_message(audited, *query)
    wait_for_entry(audited, "north", "cache", "--with bread", outcome="Forbidden")


def test_polls_share_one_entry(audited):
    poller = add_user(audited, "poller", "read=shop")
    service = poller.zeep()

    def get_counts(action):
        entries = read_entries(audited, "proxy", action)
        return [entry["times"] for entry in entries if entry["user"] == "poller"]

    # Reading the log flushes it, so each poll is stored by a separate transaction.
    for poll_count in range(1, 4):
        service.ListSites()
        service.ListCache()
        wait_until(lambda: get_counts("ListSites") == get_counts("ListCache") == [poll_count])
