"""Adding, changing and removing datasets and sites with SIGHUP."""

import contextlib
import re
import signal

from accounts import add_user, run_json_query, get_denial_message, reload_config
from daemons import wait_until
from manual_deployment import ManualDeployment

RELOAD_MESSAGE = "reloaded the configuration"


def remove_section(deployment, node, section):
    """Removes a section from the node's file, and returns its text."""
    path = deployment.config_path(node)
    text = path.read_text()
    actual = re.search(rf"(?ms)^\[{section}\]\n.*?(?=^\[|\Z)", text)[0]
    path.write_text(text.replace(actual, ""))
    return actual


def append_config(deployment, node, text):
    with deployment.config_path(node).open("a") as file:
        file.write(text)


def reload_nodes(deployment, *nodes):
    for node in nodes:
        assert reload_config(deployment, node).endswith(RELOAD_MESSAGE)


def count_items(deployment, dataset, *arguments):
    actual = run_json_query(
        deployment, "itemsets", "--dataset", dataset, "--min-count=1", "--max-size=1", *arguments
    )
    return {row["items"][0]: row["count"] for row in actual["itemsets"]}


def get_query_error(deployment, dataset, *arguments):
    return deployment.fedmine("itemsets", "--dataset", dataset, *arguments, check=False).stderr


def test_a_dataset_is_added_changed_and_removed(isolated_shop):
    (isolated_shop.directory / "bar.dat").write_text("Gin tonic\ngin\n")
    (isolated_shop.directory / "more.dat").write_text("GIN\n")
    isolated_shop.edit("north", "dataset bar", {"source": isolated_shop.directory / "bar.dat"})
    isolated_shop.edit("proxy", "dataset bar", {"site": "north"})
    reload_nodes(isolated_shop, "north", "proxy")
    assert count_items(isolated_shop, "bar") == {"Gin": 1, "gin": 1, "tonic": 1}
    isolated_shop.fedmine("upload", "--dataset=bar", "--site=north", "more.dat")
    isolated_shop.edit("north", "dataset bar", {"fold-case": "true"})
    reload_nodes(isolated_shop, "north")
    assert count_items(isolated_shop, "bar") == {"gin": 3, "tonic": 1}

    count_items(isolated_shop, "shop")
    remove_section(isolated_shop, "north", "dataset shop")
    reload_nodes(isolated_shop, "north")
    assert 'site north: unknown dataset "shop" at the agent' in get_query_error(
        isolated_shop, "shop", "--min-count=1", "--max-size=1", "--max-age=1h"
    )
    remove_section(isolated_shop, "proxy", "dataset shop")
    reload_nodes(isolated_shop, "proxy")
    assert "the proxy has bar" in get_query_error(isolated_shop, "shop")


def test_watch_of_a_removed_dataset_discloses_no_other_dataset(isolated_shop):
    isolated_shop.fedmine("upload", "--dataset=secret", "--site=north", "shop0.dat")
    ann = add_user(isolated_shop, "ann", "read=shop")
    ann.fedmine("watch", "add", "itemsets", "mine", "--dataset=shop", "--min-count=2")
    remove_section(isolated_shop, "proxy", "dataset shop")
    reload_nodes(isolated_shop, "proxy")
    wait_until(lambda: 'unknown dataset "shop"' in ann.fedmine("watch", "list").stdout)
    assert "secret" not in ann.fedmine("watch", "list").stdout


def test_invalid_configuration_changes_nothing(isolated_shop):
    isolated_shop.fedmine("append", "--dataset=till", "--site=north", "shop0.dat")
    before = count_items(isolated_shop, "shop")
    isolated_shop.edit("north", "dataset shop", {"ignore-item": "bread"})
    isolated_shop.edit("north", "policy", {"floor": 5})
    isolated_shop.edit("north", "dataset till", {"source": "till.dat"})
    assert "conflicts with a stream" in reload_config(isolated_shop, "north")
    remove_section(isolated_shop, "proxy", "site south")
    assert 'site "south" has no [site] section' in reload_config(isolated_shop, "proxy")
    assert count_items(isolated_shop, "shop") == before


def test_stored_changes_persist_when_a_site_is_removed_and_readded(isolated_shop):
    isolated_shop.fedmine("upload", "--dataset=extra", "--site=north", "shop0.dat")
    assert count_items(isolated_shop, "shop")["bread"] == 8
    sections = [
        remove_section(isolated_shop, "proxy", name) for name in ("site south", "dataset shop")
    ]
    isolated_shop.edit("proxy", "dataset shop", {"site": "north"})
    reload_nodes(isolated_shop, "proxy")
    assert count_items(isolated_shop, "shop", "--max-age=1h")["bread"] == 5
    remove_section(isolated_shop, "proxy", "dataset shop")
    append_config(isolated_shop, "proxy", "".join(sections))
    reload_nodes(isolated_shop, "proxy")
    assert (
        count_items(isolated_shop, "shop")["bread"],
        count_items(isolated_shop, "extra")["bread"],
    ) == (8, 5)

    isolated_shop.fedmine("site", "revoke", "south")
    isolated_shop.edit("proxy", "site south", {"certificate-name": "other"})
    reload_nodes(isolated_shop, "proxy")
    isolated_shop.edit("proxy", "site south", {"certificate-name": "south"})
    reload_nodes(isolated_shop, "proxy")
    assert "revoked" in get_query_error(isolated_shop, "shop")


def test_dataset_becomes_private(deployment):
    sites = {"north": ["a b", "a"], "south": ["a b"], "west": ["b"]}
    deployment.up(sites, "--private")
    group_sections = {site: remove_section(deployment, site, "private shop") for site in sites}
    reload_nodes(deployment, *sites)
    arguments = ("itemsets", "--dataset=shop", "--min-count=1")
    for extra_options in ((), ("--per-site",)):
        assert run_json_query(deployment, *arguments, *extra_options)["sites"][0]["baskets"] == 2
    for site, group_section in group_sections.items():
        append_config(deployment, site, group_section)
    reload_nodes(deployment, *sites)
    result = run_json_query(deployment, *arguments, "--max-age=1h")
    assert result["baskets"] == 4 and "baskets" not in result["sites"][0]
    assert "private" in get_denial_message(deployment, *arguments, "--per-site", "--max-age=1h")


def test_an_enrolled_site_offers_a_new_dataset_which_gets_a_hierarchy(tmp_path):
    def send_sighup(node):
        cluster.running[node].send_signal(signal.SIGHUP)
        wait_until(lambda: RELOAD_MESSAGE in cluster.log(node))

    with contextlib.closing(ManualDeployment(tmp_path)) as cluster:
        cluster.init().join("north")
        (tmp_path / "aisles.csv").write_text("item,aisle\nbread,food\nbutter,food\nmilk,food\n")
        append_config(cluster, "proxy", f"[dataset again]\nhierarchy = {tmp_path}/aisles.csv\n")
        append_config(cluster, "north", f"[dataset again]\nsource = {tmp_path}/north.dat\n")
        send_sighup("proxy")
        send_sighup("north")
        cluster.wait_for_site("north", "again")
        actual = cluster.json("itemsets", "--dataset=again", "--level=aisle", "--min-count=5")
        assert [(row["items"], row["count"]) for row in actual["itemsets"]] == [
            (["aisle:food"], 11)
        ]
        assert cluster.count_bread_baskets() == 6
