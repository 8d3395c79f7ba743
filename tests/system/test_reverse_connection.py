"""Agents that open reverse connections to the proxy and listen on no port."""

import contextlib
import json
import os
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from conftest import SHOP
from daemons import build_envelope, build_operation, wait_until
from manual_deployment import ManualDeployment
from fault_injection_proxy import encode_control_message, create_tls_context

QUERY = ["itemsets", "--dataset=shop", "--min-count=2", "--format=fimi", "--refresh"]


def is_listening(pid):
    links = set()
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            links.add(os.readlink(path))
    rows = [line.split() for line in Path(f"/proc/{pid}/net/tcp").read_text().splitlines()[1:]]
    return any(row[3] == "0A" and f"socket:[{row[9]}]" in links for row in rows)


def run_query(deployment):
    return sorted(deployment.fedmine(*QUERY).stdout.splitlines())


def test_everything_works_without_an_inbound_port(isolated_shop):
    direct = run_query(isolated_shop)
    assert is_listening(isolated_shop.pid("north"))
    isolated_shop.up(SHOP, "--call-home")
    assert not any(is_listening(isolated_shop.pid(site)) for site in SHOP)
    assert run_query(isolated_shop) == direct
    (isolated_shop.directory / "more.dat").write_text("tea cake\n" * 500_000)
    isolated_shop.fedmine("upload", "--dataset=cafe", "--site=south", "more.dat")
    described = isolated_shop.fedmine("describe", "--dataset=cafe", "--format=json")
    assert json.loads(described.stdout)["baskets"] == 500_000


def test_one_spare_connection_is_replenished_for_many_jobs(deployment):
    deployment.up(SHOP, "--call-home").configure("south", "home", {"spare-connections": 1})
    requests = [
        build_operation("MineItemsets", f"<minCount>2</minCount><maxSize>{size}</maxSize>")
        for size in range(5, 45)
    ]
    with ThreadPoolExecutor(20) as pool:
        assert all("total>6<" in reply.text for reply in pool.map(deployment.post, requests))


def test_agents_survive_their_proxy(deployment):
    expected = run_query(deployment.up(SHOP, "--call-home"))
    pids = [deployment.pid(site) for site in SHOP]
    deployment.kill("proxy")
    wait_until(lambda: all("(retrying)" in deployment.log(site) for site in SHOP))
    deployment.fedmine("up", deployment.root)
    assert run_query(deployment) == expected and [deployment.pid(site) for site in SHOP] == pids


def connect_as_site(deployment, site):
    """Opens one reverse connection as the agent of `site`, and never opens a replacement."""
    proxy_address = urlsplit(deployment.config(site)["home"]["url"])
    tcp_socket = socket.create_connection((proxy_address.hostname, proxy_address.port), timeout=30)
    link = create_tls_context(deployment.root / site / "site", ssl.PROTOCOL_TLS_CLIENT).wrap_socket(
        tcp_socket
    )
    link.sendall(encode_control_message("serve", site))
    assert link.recv(100).endswith(b"ok\0")
    wait_until(lambda: "connected" in deployment.fedmine("site", "list").stdout)
    return link


@pytest.mark.parametrize("moment", ["in mid-call", "between calls"])
def test_an_agent_that_dies_without_a_spare_connection_is_not_waited_for(deployment, moment):
    def get_query_error():
        return deployment.fedmine(*QUERY, check=False).stderr

    deployment.up({"south": SHOP["south"]}, "--call-home")
    deployment.configure("proxy", "sites", {"site-timeout": 3600})
    deployment.kill("south")
    assert "site south: reverse connection" in get_query_error()

    with ThreadPoolExecutor(1) as pool, connect_as_site(deployment, "south") as link:
        first, request = pool.submit(get_query_error), b""
        while b"Envelope>" not in request:
            request += link.recv(4096) or pytest.fail("the proxy hung up")
        if moment == "between calls":
            fault = build_envelope("<e:Fault><faultstring>not now</faultstring></e:Fault>")
            head = f"HTTP/1.1 500 Error\r\nContent-Length: {len(fault)}\r\n\r\n"
            link.sendall((head + fault).encode())
            assert "not now" in first.result()
    assert "site south: reverse connection" in first.result()
    assert "site south: reverse connection: the agent is not connected" in get_query_error()


@contextlib.contextmanager
def create_two_hosts():
    """Yields the command prefixes of two new network namespaces, joined by a veth pair."""
    names = [f"fedmine-{os.getpid()}-{host}" for host in ("proxy", "site")]
    with contextlib.ExitStack() as stack:
        for name in names:
            instance = subprocess.run(["ip", "netns", "add", name], capture_output=True, text=True)
            if instance.returncode != 0:
                pytest.skip(f"NOT RUN: network namespaces need root: {instance.stderr.strip()}")
            stack.callback(subprocess.run, ["ip", "netns", "delete", name], check=True)
        lines = [f"-n {names[0]} link add cable type veth peer name cable netns {names[1]}"]
        for number, name in enumerate(names, 1):
            lines += [f"-n {name} address add 192.0.2.{number}/24 dev cable"]
            lines += [f"-n {name} link set {device} up" for device in ("lo", "cable")]
        for line in lines:
            subprocess.run(["ip", *line.split()], check=True)
        yield [["ip", "netns", "exec", name] for name in names]


def filter_input(host, rule):
    chain = f"chain input {{ type filter hook input priority 0; policy drop; {rule}\n}}"
    rules = f"flush ruleset\ntable inet firewall {{\n{chain}\n}}\n"
    subprocess.run([*host, "nft", "-f", "-"], input=rules, text=True, check=True)


@pytest.mark.heavy
def test_firewalled_site_recovers_from_packet_loss(tmp_path):
    replies_only = "ct state established accept;"
    with create_two_hosts() as (proxy_host, site), contextlib.closing(
        ManualDeployment(tmp_path)
    ) as cluster:
        cluster.prefixes = {"proxy": proxy_host, "north": site, "south": site}
        filter_input(site, replies_only)
        cluster.init(host="192.0.2.1", settings="site-timeout = 2").join("north")
        assert cluster.count_bread_baskets() == 6

        # Verify the firewall: an agent that listens behind it is unreachable.
        cluster.enroll("south", cluster.invite("south", "shop", "--url=https://192.0.2.2:8701/"))
        cluster.start("south")
        wait_until(lambda: cluster.list_enrollments()["south"]["datasets"])
        assert (
            "site south: https://192.0.2.2:8701/: no response within 2 s"
            in cluster.get_query_error()
        )
        cluster.fedmine("site", "withdraw", "south")

        filter_input(site, "")
        assert "site north: reverse connection: no response within 2 s" in cluster.get_query_error()
        filter_input(site, replies_only)
        cluster.wait_for_site("north")
        assert cluster.count_bread_baskets() == 6
