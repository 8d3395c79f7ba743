"""The shipped clients, the command line and the console behind nginx with TLS."""

import contextlib
import http.client
import os
import socket
import ssl
import subprocess
import sys

import pytest
import requests
from lxml import etree

from accounts import add_user, run_json_query, parse_fault
from command_line import ROOT
from conftest import SHOP
from daemons import Deployment, build_operation
from nginx import NGINX_ADDRESS, Nginx
from transfers import check_transfers

pytestmark = pytest.mark.heavy

LIST_SITES = build_operation("ListSites")
JAVA_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
JAVA_CLASS_PATH = "/usr/share/java/jaxws-rt.jar:/usr/share/java/jaxws-api.jar:."
PROXY_PASS = "proxy_pass http://127.0.0.1:8700;"
STRIP_PREFIX = {PROXY_PASS: "proxy_pass http://127.0.0.1:8700/;"}
SEND_PREFIX = {
    PROXY_PASS: "proxy_pass http://127.0.0.1:8700/; proxy_set_header X-Forwarded-Prefix /fedmine/;"
}


@pytest.fixture(scope="module")
def nginx(tmp_path_factory):
    return Nginx(tmp_path_factory.mktemp("nginx"))


@contextlib.contextmanager
def run_daemons(directory, settings):
    deployment = Deployment(directory)
    try:
        deployment.up(SHOP).configure("proxy", "server", settings)
        yield deployment
    finally:
        deployment.close()


@pytest.fixture(scope="module")
def with_public_url(tmp_path_factory, nginx):
    settings = {"public-url": nginx.origin + "/fedmine/", "trusted-proxy": NGINX_ADDRESS}
    with run_daemons(tmp_path_factory.mktemp("public"), settings) as deployment:
        yield deployment


@pytest.fixture(scope="module")
def without_public_url(tmp_path_factory):
    settings = {"trusted-proxy": NGINX_ADDRESS}
    with run_daemons(tmp_path_factory.mktemp("forwarded"), settings) as deployment:
        yield deployment


@pytest.fixture(scope="module")
def java_directory(tmp_path_factory, nginx, with_public_url):
    """Holds the compiled example client, and a trust store with nginx's certificate."""
    directory = tmp_path_factory.mktemp("java")
    script = f"""
        keytool -import -noprompt -keystore trusted -storepass changeit -file {nginx.certificate}
        wsimport -quiet -extension -Xnocompile -p fedmine '{with_public_url.url}?wsdl'
        javac -cp {JAVA_CLASS_PATH} -d . {ROOT}/examples/clients/Rules.java fedmine/*.java"""
    environment = {**os.environ, "JAVA_TOOL_OPTIONS": JAVA_OPTIONS}
    subprocess.run(["bash", "-ec", script], cwd=directory, env=environment, check=True)
    return directory


def get_soap_addresses(nginx, client):
    wsdl = etree.fromstring(nginx.create_session().get(client.url + "?wsdl").content)
    return [address.get("location") for address in wsdl.iterfind(".//{*}address")]


@pytest.mark.parametrize(
    "daemons, prefix, replacements",
    [
        ("with_public_url", "/fedmine/", {}),
        ("with_public_url", "/fedmine/", STRIP_PREFIX),
        ("without_public_url", "/", {}),
        ("without_public_url", "/fedmine/", SEND_PREFIX),
        ("shop", "/", {}),
    ],
    ids=["prefix", "stripped-prefix", "root", "forwarded-prefix", "no-settings"],
)
def test_example_clients_call_the_public_url(
    request, nginx, java_directory, daemons, prefix, replacements
):
    deployment = request.getfixturevalue(daemons)
    query = ["rules", "--dataset=shop", "--min-support=2%", "--min-confidence=60%"]
    expected = [
        f"{', '.join(rule['antecedent'])} => {', '.join(rule['consequent'])} ({rule['count']})"
        for rule in run_json_query(deployment, *query)["rules"]
    ]
    user, password = deployment.credentials
    environment = {
        "PATH": os.environ["PATH"],
        "LC_ALL": "C.UTF-8",
        "FEDMINE_PASSWORD": password,
        "REQUESTS_CA_BUNDLE": str(nginx.certificate),
    }
    trust = ["-Djavax.net.ssl.trustStore=trusted", "-Djavax.net.ssl.trustStorePassword=changeit"]
    with nginx.run(deployment, prefix, replacements) as client:
        assert get_soap_addresses(nginx, client) == [client.url] * 2
        for command in [
            [sys.executable, ROOT / "examples/clients/rules.py"],
            ["java", *JAVA_OPTIONS.split(), *trust, "-cp", JAVA_CLASS_PATH, "Rules"],
        ]:
            output = subprocess.check_output(
                [*command, client.url, user, "shop"], cwd=java_directory, env=environment
            )
            assert expected and output.decode().splitlines() == expected


def test_wsdl_is_https_when_nginx_sends_no_headers(nginx, shop):
    replacements = {"proxy_set_header": "#", "proxy_http_version": "#"}
    with nginx.run(shop, "/", replacements) as client:
        assert [url[:8] for url in get_soap_addresses(nginx, client)] == ["https://"] * 2


def test_login_throttling_and_audit_use_the_client_address(nginx, with_public_url):
    user, password = add_user(with_public_url, "ann", "read=shop").credentials
    context = ssl.create_default_context(cafile=nginx.certificate)

    def sign_in(source_address, candidate, forged_address):
        request = requests.Request("POST", nginx.origin, auth=(user, candidate)).prepare()
        headers = {"Authorization": request.headers["Authorization"]}
        headers |= {"X-Forwarded-For": forged_address, "Forwarded": f"for={forged_address}"}
        connection = http.client.HTTPSConnection(
            "127.0.0.1", nginx.port, context=context, source_address=(source_address, 0)
        )
        with contextlib.closing(connection):
            connection.request("POST", "/fedmine/", LIST_SITES, headers)
            return etree.fromstring(connection.getresponse().read()).findtext(".//{*}code")

    with nginx.run(with_public_url, replacements={"$remote_addr": "$proxy_add_x_forwarded_for"}):
        attempts = (sign_in("127.0.0.3", f"wrong{n}", f"192.0.2.{n}") for n in range(12))
        assert "Busy" in attempts
        assert sign_in("127.0.0.4", password, "127.0.0.3") is None
    (entries,) = run_json_query(with_public_url, "audit", "--user=ann").values()
    assert {(entry["address"], entry["outcome"]) for entry in entries} == {
        ("127.0.0.3", "Unauthorized"),
        ("127.0.0.3", "Busy"),
        ("127.0.0.4", "done"),
    }


@pytest.mark.parametrize(
    "name, directives, expected_header",
    [
        ("plain", "", "Content-Length"),
        ("chunked", "sub_filter_types *; sub_filter absent-text absent-text;", "Transfer-Encoding"),
        ("gzip", "gzip on; gzip_types *; gzip_min_length 1;", "Content-Encoding"),
    ],
)
def test_command_line_transfers(nginx, with_public_url, name, directives, expected_header):
    with nginx.run(with_public_url, directives=directives) as client:
        response = nginx.create_session().post(client.url, LIST_SITES, auth=client.credentials)
        assert expected_header in response.headers
        check_transfers(with_public_url, client, name)


@pytest.mark.parametrize("directives", ["", "lingering_close off;"])
def test_command_line_reports_413(nginx, with_public_url, directives):
    (with_public_url.directory / "large.dat").write_text("bread butter\n" * 1_000_000)
    replacements = {"client_max_body_size 0": "client_max_body_size 2k"}
    with nginx.run(with_public_url, replacements=replacements, directives=directives) as client:
        client.fedmine("backup", "large.backup")
        for command in [
            ["upload", "--dataset=large", "--site=north", "large.dat"],
            ["append", "--dataset=large", "--site=north", "large.dat"],
            ["restore", "large.backup"],
        ]:
            result = client.fedmine(*command, check=False)
            assert "HTTP 413" in result.stderr and "client_max_body_size" in result.stderr
            assert result.returncode == 2


@pytest.mark.parametrize("status", [502, 504])
def test_command_line_reports_an_unavailable_daemon(nginx, with_public_url, status):
    with socket.socket() as upstream:
        upstream.bind(("127.0.0.1", 0))
        if status == 504:
            upstream.listen()
        replacements = {
            PROXY_PASS: f"proxy_pass http://127.0.0.1:{upstream.getsockname()[1]};",
            "return 403;": PROXY_PASS,
            "proxy_read_timeout 1d": "proxy_read_timeout 100ms",
        }
        with nginx.run(with_public_url, replacements=replacements) as client:
            for command in [
                ["itemsets", "--dataset=shop", "--min-count=2"],
                ["upload", "--dataset=shop", "--site=north", "shop0.dat"],
                ["backup", "failed.backup"],
            ]:
                result = client.fedmine(*command, check=False)
                assert f"HTTP {status}" in result.stderr and result.returncode == 5


def test_origin_check_and_large_cookie(nginx, with_public_url):
    replacements = {"proxy_set_header": "#"}
    directives = "large_client_header_buffers 4 16k;"
    with nginx.run(with_public_url, replacements=replacements, directives=directives) as client:
        for origin, expected in [
            (nginx.origin, None),
            (nginx.origin.replace("https", "http"), "Forbidden"),
            ("https://127.0.0.1", "Forbidden"),
        ]:
            headers = {"Origin": origin, "Cookie": "session=" + "x" * 9000}
            response = nginx.create_session().post(
                client.url, LIST_SITES, auth=client.credentials, headers=headers
            )
            assert parse_fault(response)[0] == expected


def test_console_under_a_prefix(nginx, with_public_url, tmp_path):
    from tests.browser import Browser  # Selenium is installed only for the heavy tests.

    (tmp_path / "odd & ends.dat").write_text("tea cake\ntea\n")
    browser = Browser(tmp_path)
    try:
        browser.driver.execute_cdp_cmd("Security.setIgnoreCertificateErrors", {"ignore": True})
        with nginx.run(with_public_url) as client:
            (nginx.directory / "access.log").write_text("")
            browser.driver.get(client.url)
            browser.sign_in(*client.credentials)
            browser.open_page("administration", tab="upload")
            browser.fill_form(file=tmp_path / "odd & ends.dat", dataset="cafe\n")
            browser.wait_for_text("odd & ends.dat: 2 baskets in cafe at north")
            browser.open_page("explore", dataset="cafe", question="itemsets", **{"min-count": 1})
            assert len(browser.get_rows()) == 3 and browser.get_console_errors() == []
        with nginx.run(with_public_url, replacements={"max_body_size 0": "max_body_size 2k"}):
            (tmp_path / "large.dat").write_text("tea\n" * 1000)
            browser.open_page("administration", tab="upload")
            browser.fill_form(file=tmp_path / "large.dat", dataset="cafe\n")
            browser.wait_for_text("HTTP 413")
    finally:
        browser.driver.quit()
    paths = [line.split()[6] for line in (nginx.directory / "access.log").read_text().splitlines()]
    assert "/fedmine/console/main.js" in paths
    assert [path for path in paths if not path.startswith("/fedmine/")] == []
