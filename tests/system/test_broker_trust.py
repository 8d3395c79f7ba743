"""Agents and workers connect only to the NATS servers that their settings allow."""

import json
import socket
import urllib.request

import pytest

from daemons import wait_until
from worker_fixtures import (
    WorkerDeployment,
    generate_baskets,
    open_worker_deployment,
    write_baskets,
)
from source_checks import create_certificate
from tests.nats_broker import Broker
from tests.ports import free_port


def test_the_authority_setting_replaces_the_system_cas(tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(create_certificate(tmp_path, "server")))
    create_certificate(tmp_path, "other")
    settings = f'tls {{ cert_file: "{tmp_path}/server.crt", key_file: "{tmp_path}/server.key" }}'
    with open_worker_deployment(tmp_path, settings) as pool:
        write_baskets(tmp_path / "north.dat", generate_baskets(1, 10))
        pool.broker.url = pool.broker.url.replace("nats:", "tls:")
        pool.start_with_workers("north=north.dat", workers=1)
        assert pool.run_json_query("itemsets", "--dataset=shop", "--top=1")["baskets"] == 10
        pool.fedmine("down", pool.root)
        result = pool.start_with_workers(
            "north=north.dat", workers=1, check=False, authority="other.crt"
        )
        assert result.returncode != 0 and "SSL" in result.stderr


def fetch_status(broker, page):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{broker.monitor_port}/{page}") as response:
        return json.load(response)


@pytest.mark.heavy
def test_plain_text_clients_ignore_advertised_peers(tmp_path):
    route_ports = {"first": free_port(), "peer": free_port()}

    def start_node(name):
        routes = ", ".join(f'"nats://127.0.0.1:{port}"' for port in route_ports.values())
        cluster = f"name: test, listen: 127.0.0.1:{route_ports[name]}, routes: [{routes}]"
        (tmp_path / name).mkdir()
        return Broker(tmp_path / name, f"server_name: {name}\ncluster {{ {cluster} }}")

    with start_node("first") as first, start_node("peer") as peer:
        wait_until(lambda: fetch_status(first, "jsz").get("meta_cluster", {}).get("leader"))
        assert f"127.0.0.1:{peer.port}" in fetch_status(first, "varz")["connect_urls"]
        pool = WorkerDeployment(tmp_path, first)
        try:
            write_baskets(tmp_path / "north.dat", generate_baskets(1, 10))
            pool.start_with_workers("north=north.dat", workers=1)
            first.kill()
            # A NATS client tries every known server before it retries any of them.
            with socket.create_server(("127.0.0.1", first.port)) as listener:
                listener.settimeout(30)
                for _ in range(10):
                    listener.accept()[0].close()
            assert fetch_status(peer, "varz")["total_connections"] == 0
        finally:
            pool.close()
