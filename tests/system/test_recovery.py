"""A restore neither loses a site that joined a dataset nor restores removed data."""

import contextlib

import pytest

import stream_helpers
import watch_helpers
from accounts import run_json_query, reload_config
from daemons import find_files_containing, wait_until
from manual_deployment import ManualDeployment

QUERY = ("itemsets", "--min-count=1")


def upload(deployment, dataset, site, item):
    (deployment.directory / "basket.dat").write_text(f"{item}\n")
    target = (f"--dataset={dataset}", f"--site={site}")
    deployment.fedmine("upload", *target, f"--id={site}-1", "basket.dat")


def lose_proxy_state(deployment):
    deployment.fedmine("down", deployment.root)
    (deployment.root / "proxy/state").rename(deployment.directory / "lost")
    deployment.fedmine("up", deployment.root)


def get_site_names(deployment, dataset):
    result = run_json_query(deployment, *QUERY, f"--dataset={dataset}")
    assert result["complete"]
    return sorted(site["name"] for site in result["sites"])


def submit_job(deployment, dataset):
    job = deployment.fedmine(*QUERY, f"--dataset={dataset}", "--submit").stdout.strip()
    deployment.fedmine("job", "wait", job)
    return job


@pytest.mark.parametrize("options", [(), ("--call-home",)])
def test_sites_that_joined_after_the_backup_are_found_again(deployment, options):
    deployment.up({"north": ["a"], "south": ["b"]}, *options)
    upload(deployment, "files", "north", "tea")
    stream_helpers.append(deployment, "live", "tea\n")
    deployment.fedmine("backup", "monday")
    upload(deployment, "files", "south", "gin")
    upload(deployment, "new", "south", "gin")
    stream_helpers.append(deployment, "live", "gin\n", site="south")
    lose_proxy_state(deployment)
    deployment.fedmine("restore", "monday")
    assert {name: get_site_names(deployment, name) for name in ("files", "live", "new")} == {
        "files": ["north", "south"],
        "live": ["north", "south"],
        "new": ["south"],
    }


def test_a_site_that_is_down_during_the_recovery_is_missing_until_it_reports(isolated_shop):
    for dataset in ("files", "unrelated"):
        upload(isolated_shop, dataset, "north", "tea")
    job = submit_job(isolated_shop, "shop")
    isolated_shop.fedmine("backup", "monday")
    upload(isolated_shop, "files", "south", "gin")
    lose_proxy_state(isolated_shop)
    isolated_shop.kill("south")
    isolated_shop.fedmine("restore", "monday")
    assert "purged" in isolated_shop.fedmine("job", "fetch", job, check=False).stderr
    reload_config(isolated_shop, "proxy")
    assert not run_json_query(isolated_shop, *QUERY, "--dataset=files", "--allow-missing")[
        "complete"
    ]
    with isolated_shop.restart_all_except("south"):
        message = isolated_shop.fedmine(*QUERY, "--dataset=files", check=False).stderr
        assert "south" in message and "restored from a backup" in message
    wait_until(lambda: "site south has reported" in isolated_shop.log("proxy"))
    assert get_site_names(isolated_shop, "files") == ["north", "south"]
    assert get_site_names(isolated_shop, "unrelated") == ["north"]


def test_an_enrolled_site_needs_a_grant_to_rejoin_a_dataset_of_others(tmp_path):
    with contextlib.closing(ManualDeployment(tmp_path)) as cluster:
        cluster.init().join("north").join("south")
        for site in ("north", "south"):
            cluster.stop(site)
            cluster.replace(site, "[agent]\n", "[agent]\naccept-uploads = *\n")
            cluster.start(site).wait_for_site(site)
        upload(cluster, "files", "north", "tea\n" * 10)
        cluster.fedmine("backup", "monday")
        upload(cluster, "files", "south", "tea\n" * 10)
        cluster.stop("proxy")
        (tmp_path / "proxy/state").rename(tmp_path / "lost")
        cluster.start("proxy").fedmine("restore", "monday")
        query = ("itemsets", "--dataset=files", "--min-count=5")
        assert "site grant" in cluster.fedmine(*query, check=False).stderr
        assert cluster.count_bread_baskets() == 13
        cluster.fedmine("site", "grant", "south", "files")
        assert cluster.json(*query)["baskets"] == 20


@pytest.mark.parametrize("is_state_lost", [False, True])
def test_removed_data_stays_removed_after_a_restore(isolated_shop, is_state_lost):
    upload(isolated_shop, "files", "north", "tea")
    upload(isolated_shop, "files", "south", "marzipan")
    stream_helpers.append(isolated_shop, "live", "tea\n")
    isolated_shop.fedmine("watch", "add", "itemsets", "all", "--dataset=live", "--min-count=1")
    stream_helpers.append(isolated_shop, "live", "marzipan\n", site="south")
    wait_until(lambda: "marzipan" in str(watch_helpers.list_events(isolated_shop)))
    jobs = {dataset: submit_job(isolated_shop, dataset) for dataset in ("files", "live", "shop")}
    state_directory = isolated_shop.root / "proxy/state"
    wait_until(lambda: find_files_containing(state_directory, "marzipan", "cache.db*"))
    isolated_shop.fedmine("backup", "monday")
    isolated_shop.fedmine("uploads", "remove", "south-1", "--dataset=files", "--site=south")
    isolated_shop.fedmine("streams", "remove", "--dataset=live", "--site=south")
    if is_state_lost:
        lose_proxy_state(isolated_shop)

    # The second restore shows that the first did not consume the record of the removals.
    for _ in range(2):
        isolated_shop.fedmine("restore", "monday")
        assert not find_files_containing(state_directory, "marzipan")
    for dataset in ("files", "live"):
        assert "purged" in isolated_shop.fedmine("job", "fetch", jobs[dataset], check=False).stderr
        assert stream_helpers.mine_itemsets(isolated_shop, dataset, "--max-age=1d") == {"tea": 1}
    assert "marzipan" not in str(watch_helpers.list_events(isolated_shop))
    assert "bread" in isolated_shop.fedmine("job", "fetch", jobs["shop"]).stdout
