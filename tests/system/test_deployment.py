"""`fedmine up` and `fedmine down`."""

import os
import shutil
import socket
import subprocess
from urllib.parse import urlsplit

import pytest

from command_line import FEDMINE

NODES = ("proxy", "north", "south")


def list_site_datasets(deployment):
    return [(site.dataset, site.name, site.baskets) for site in deployment.zeep().ListSites()]


def test_up_without_sources_restarts_only_stopped_daemons(isolated_shop):
    url, before = isolated_shop.url, [isolated_shop.pid(node) for node in NODES]
    isolated_shop.kill("proxy")
    isolated_shop.kill("south")
    assert "started 2 daemons" in isolated_shop.fedmine("up", isolated_shop.root).stdout
    assert [isolated_shop.pid(node) in before for node in NODES] == [False, True, False]
    assert isolated_shop.url == url and len(list_site_datasets(isolated_shop)) == 2


def test_up_is_idempotent(deployment):
    pids = [deployment.up({"one": ["a"]}).pid("one") for _ in range(2)]
    assert pids[0] == pids[1]


def test_down_stops_all_daemons_and_versions_persist(isolated_shop):
    versions = [site.version for site in isolated_shop.zeep().ListSites()]
    assert "3 daemons" in isolated_shop.fedmine("down", isolated_shop.root).stdout
    for node in NODES:
        with pytest.raises(ConnectionRefusedError):
            isolated_shop.connect(node)
    assert isolated_shop.url in isolated_shop.fedmine("sites", check=False).stderr
    isolated_shop.fedmine("up", isolated_shop.root)
    assert [site.version for site in isolated_shop.zeep().ListSites()] == versions


def test_down_ignores_a_reused_pid(isolated_shop):
    isolated_shop.kill("south")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as unrelated_process:
        (isolated_shop.root / "south/pid").write_text(f"{unrelated_process.pid}\n")
        assert "2 daemons" in isolated_shop.fedmine("down", isolated_shop.root).stdout
        assert unrelated_process.poll() is None


def test_up_adds_and_replaces_datasets_and_preserves_edits(isolated_shop):
    with isolated_shop.config_path("south").open("a") as config:
        config.write("# a remark\nignore-item = milk\n")
    isolated_shop.up({"south": ["x"], "west": ["y"]}, dataset="web")
    assert list_site_datasets(isolated_shop)[2:] == [("web", "south", 1), ("web", "west", 1)]
    assert "# a remark\nignore-item = milk\n" in isolated_shop.config_path("south").read_text()
    isolated_shop.up({"west": ["y", "z"]})
    assert list_site_datasets(isolated_shop) == [
        ("web", "south", 1),
        ("web", "west", 1),
        ("shop", "west", 2),
    ]
    with pytest.raises(ConnectionRefusedError):
        isolated_shop.connect("north")


def test_site_without_datasets_retains_its_stream(isolated_shop):
    for site, source in [("north", "shop0.dat"), ("south", "shop1.dat")]:
        isolated_shop.fedmine("append", "--dataset=till", "--site", site, source)
    isolated_shop.up({"south": ["x"]})
    assert sorted(list_site_datasets(isolated_shop))[1:] == [
        ("till", "north", 6),
        ("till", "south", 4),
    ]


def test_a_chosen_port_is_reserved_before_its_daemon_starts(isolated_shop):
    (isolated_shop.root / "west/log").mkdir(parents=True)
    command = ["up", isolated_shop.root, "--dataset=web", "west=shop0.dat"]
    assert "west/log" in isolated_shop.fedmine(*command, check=False).stderr
    (isolated_shop.root / "west/log").rmdir()
    port = urlsplit(isolated_shop.config("west")["server"]["listen"]).port
    with socket.socket() as other, pytest.raises(OSError, match="in use"):
        other.bind(("127.0.0.1", port))
    socket.create_server(("127.0.0.1", port)).close()


def test_a_site_column_may_hold_any_names(deployment):
    names = ["..", "../out", "Côte d'Ivoire", "Korea, South", "a]b", "client.conf", "proxy"]
    rows = "".join(f'{i},{item},"{name}"\n' for i, name in enumerate(names) for item in "ab")
    (deployment.directory / "all.csv").write_text("basket,item,land\n" + rows)
    columns = ["--basket-column=basket", "--item-column=item", "--site-column=land"]
    deployment.fedmine("up", deployment.root, "--dataset=shop", "all.csv", *columns)
    assert list_site_datasets(deployment) == [("shop", name, 1) for name in names]
    assert sorted(os.listdir(deployment.directory)) == ["all.csv", "deployment"]
    result = deployment.zeep().MineItemsets(minCount=1, options={"site": names[2:4]})
    assert result.baskets == 2


def test_a_bad_source_changes_nothing(deployment):
    up_arguments = ["up", deployment.root, "--dataset=shop", "absent.dat"]
    assert "absent.dat" in deployment.fedmine(*up_arguments, check=False).stderr
    assert not deployment.root.exists()
    for command in ("up", "down"):
        assert "no deployment" in deployment.fedmine(command, deployment.root, check=False).stderr


def test_startup_error_includes_the_daemon_log(isolated_shop):
    errors = isolated_shop.configure("south", "agent", {"treads": 2}, check=False).stderr
    assert "south" in errors and "agent.conf:" in errors and "treads" in errors


def test_daemon_killed_by_a_signal_has_no_log_excerpt(isolated_shop):
    isolated_shop.fedmine("down", isolated_shop.root)
    shutil.copy(FEDMINE, isolated_shop.directory / "fedmine")
    for daemon in ("fedmine-proxy", "fedmine-agent"):
        (isolated_shop.directory / daemon).write_text("#!/bin/sh\nkill -KILL $$\n")
        (isolated_shop.directory / daemon).chmod(0o755)
    command = [isolated_shop.directory / "fedmine", "up", isolated_shop.root]
    assert (
        "during startup: Killed" in subprocess.run(command, capture_output=True, text=True).stderr
    )


def test_down_need_not_kill_after_a_failed_up(isolated_shop):
    isolated_shop.fedmine("down", isolated_shop.root)
    isolated_shop.edit("north", "agent", {"treads": 2})
    isolated_shop.fedmine("up", isolated_shop.root, check=False)
    assert "2 daemons" in isolated_shop.fedmine("down", isolated_shop.root).stdout
    assert all(isolated_shop.log(node).endswith("has stopped\n") for node in ("proxy", "south"))
