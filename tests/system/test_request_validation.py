"""Authentication at the daemons, and the handling of malformed requests."""

import contextlib
import gzip
import http.client
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
import requests
from lxml import etree
from zeep.wsse.username import UsernameToken

from accounts import parse_fault
from daemons import (
    BIN,
    SOAP12,
    build_envelope,
    new_session,
    build_operation,
    get_fault_detail,
    wait_until,
)

LIST = build_operation("ListSites")
NIL = 'xmlns:i="http://www.w3.org/2001/XMLSchema-instance" i:nil="true"'


def issue_certificate(deployment, stem, name, extension):
    """Issues a certificate from the deployment's CA."""
    command = (
        f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN={name} "
        f"-CA proxy/authority.crt -CAkey proxy/authority.key -addext {extension} "
        f"-addext basicConstraints=CA:FALSE -keyout {stem}.key -out {stem}.crt"
    )
    subprocess.run(command.split(), cwd=deployment.root, check=True, capture_output=True)


def test_health_and_wsdl_need_no_password(shop):
    session = new_session()
    assert session.get(shop.url + "healthz").text == "ok\n"
    assert session.get(shop.url + "elsewhere").status_code == 404
    for host, location in [("mine.example:81", "https://mine.example:81/"), ('a"><b', None)]:
        wsdl = etree.fromstring(session.get(shop.url + "?WSDL", headers={"Host": host}).content)
        actual = [entry.get("location") for entry in wsdl.iterfind(".//{*}address")]
        assert len(actual) == 2 and (location is None or actual == [location] * 2)


def test_every_call_needs_the_right_password(shop):
    user, password = shop.credentials
    assert shop.post(LIST).status_code == 200
    for wrong in [None, (user, ""), (user, password + "x"), ("nobody", password)]:
        response = shop.post(LIST, auth=wrong)
        assert (response.status_code, parse_fault(response)[0]) == (401, "Unauthorized")
        assert response.headers["WWW-Authenticate"].startswith("Basic")
    for token in [UsernameToken(user, "x"), UsernameToken(user, password, use_digest=True)]:
        assert get_fault_detail(shop.zeep(wsse=token).ListSites)["code"] == "Unauthorized"
    assert password not in shop.log("proxy")


def test_credentials_are_not_cached_per_connection(shop):
    session = new_session()
    assert session.post(shop.url, LIST, auth=shop.credentials).status_code == 200
    assert session.post(shop.url, LIST).status_code == 401


def test_a_full_security_header_is_understood_and_not_echoed(shop):
    user, password = shop.credentials
    header = (
        '<e:Header><Security e:mustUnderstand="1" xmlns="http://docs.oasis-open.org/wss/2004/01/'
        'oasis-200401-wss-wssecurity-secext-1.0.xsd"><Timestamp xmlns="urn:u"><Created/>'
        f"</Timestamp><UsernameToken><Username>{user}</Username><Password>{password}</Password>"
        "<Nonce>bm9uY2U=</Nonce></UsernameToken></Security></e:Header>"
    )
    response = shop.post(
        build_envelope('<ListSites xmlns="urn:fedmine:1"/>', header=header), auth=None
    )
    assert response.status_code == 200 and password not in response.text


def test_the_command_line_reports_a_wrong_password(isolated_shop):
    isolated_shop.edit("client", "proxy", {"password": "wrong"})
    assert (
        "rejected the user name or password" in isolated_shop.fedmine("sites", check=False).stderr
    )


@pytest.mark.parametrize(
    "body",
    [
        "",
        "not XML",
        LIST[:-9] + "</other>",
        build_envelope(""),
        build_envelope("<ListSites/>"),
        build_envelope('<Ping xmlns="urn:fedmine:site:1"/>'),
        build_envelope(f'<MineRules xmlns="urn:fedmine:1" {NIL}/>'),
        build_operation("MineRules", "<minCont>2</minCont>"),
        build_operation("MineRules", "<minCount>many</minCount>"),
        build_operation("MineRules", "<minSupport>NaN</minSupport>"),
        build_operation("MineRules", "<withItem>&#1;</withItem>"),
        build_operation("MineRules", "<kind>&#1;\xff</kind>").encode("latin-1"),
        build_operation("MineRules", "<options>" * 5000),
        build_operation("Recommend", f"<basket {NIL}/>"),
        build_operation("CountItemsets", f"<itemset><item {NIL}/></itemset>"),
        build_operation("GetPage", f"<token {NIL}/>"),
        build_operation("AskPacked", f"<query {NIL}/>"),
        '<!DOCTYPE e [<!ENTITY n "2">]>' + build_operation("MineRules", "<minCount>&n;</minCount>"),
    ],
    ids=lambda body: repr(body[-75:-20]),
)
def test_a_malformed_request_gets_a_well_formed_fault(shop, body):
    assert parse_fault(shop.post(body))[0] == "BadRequest"
    assert shop.post(LIST).status_code == 200


def test_a_fault_is_in_the_callers_version(shop):
    response = shop.post(build_envelope("<Nothing/>", SOAP12))
    assert response.status_code == 400
    assert response.headers["Content-Type"].startswith("application/soap+xml")
    assert etree.fromstring(response.content).findtext(f".//{{{SOAP12}}}Value").endswith(":Sender")


def test_large_and_compressed_requests_are_rejected(shop):
    large = build_operation("ListSites", f"<dataset>{'x' * 17_000_000}</dataset>")
    assert "max-request" in parse_fault(shop.post(large))[1]
    zipped = shop.post(gzip.compress(LIST.encode()), headers={"Content-Encoding": "gzip"})
    assert "compressed" in parse_fault(zipped)[1]


def test_one_connection_serves_chunks_faults_and_pages(shop):
    connection = http.client.HTTPConnection(urlsplit(shop.url).netloc, timeout=30)
    basic = requests.Request("GET", shop.url, auth=shop.credentials).prepare().headers
    sockets = set()
    for method, body, status in [
        ("POST", iter([LIST[:50].encode(), LIST[50:].encode()]), 200),
        ("POST", build_operation("MineRules", "<top>0</top>") + "\r\n", 500),
        ("GET", None, 200),
        ("POST", LIST, 200),
    ]:
        connection.request(method, "/?wsdl" if body is None else "/", body, basic)
        response = connection.getresponse()
        assert etree.fromstring(response.read()) is not None and response.status == status
        sockets.add(connection.sock)
    assert len(sockets) == 1 and None not in sockets


def test_idle_and_slow_clients_do_not_starve_others(isolated_shop):
    with contextlib.ExitStack() as stack:
        for index in range(200):
            connection = stack.enter_context(isolated_shop.connect())
            connection.sendall(b"POST / HTTP/1.1\r\nContent-Le" if index % 4 == 0 else b"")
        request = build_operation("MineItemsets", "<minCount>2</minCount>")
        with ThreadPoolExecutor(24) as pool:
            responses = list(pool.map(isolated_shop.post, [request] * 48))
    assert {etree.fromstring(r.content).findtext(".//{*}total") for r in responses} == {"6"}


def test_idle_connections_are_closed(isolated_shop):
    isolated_shop.configure("proxy", "server", {"request-timeout": 1})
    with isolated_shop.connect() as silent, isolated_shop.connect() as stalled:
        stalled.sendall(b"POST / HTTP/1.1\r\n")
        assert silent.recv(1) == stalled.recv(1) == b""


def test_agent_serves_only_its_proxy(shop, isolated_shop):
    assert isolated_shop.agent("north").Describe("shop").baskets == 6
    issue_certificate(isolated_shop, "other", "other", "extendedKeyUsage=clientAuth")
    issue_certificate(isolated_shop, "site-called-proxy", "proxy", "extendedKeyUsage=serverAuth")
    untrusted_identities = [
        None,
        "south/site",
        "other",
        "site-called-proxy",
        shop.root / "proxy/proxy",
    ]
    for identity in untrusted_identities:
        with pytest.raises(requests.exceptions.ConnectionError):
            isolated_shop.agent("north", identity)
    wait_until(
        lambda: isolated_shop.log("north").count("rejected a connection")
        == len(untrusted_identities)
    )


def test_agent_accepts_dataset_names_but_not_paths(shop):
    fault_detail = get_fault_detail(shop.agent("north").Describe, str(shop.directory / "shop0.dat"))
    assert fault_detail["code"] == "NotFound"


@pytest.mark.parametrize("foreign", [False, True])
def test_site_cannot_impersonate_another(shop, isolated_shop, foreign):
    stem = shop.root / "north/site" if foreign else isolated_shop.root / "south/site"
    identity = {"certificate": f"{stem}.crt", "key": f"{stem}.key"}
    isolated_shop.configure("north", "server", identity, check=False)
    fault_detail = get_fault_detail(isolated_shop.zeep().MineItemsets, minCount=1)
    assert (fault_detail["code"], fault_detail["site"]) == ("Unreachable", "north")
    assert ("not trusted" if foreign else 'not match the name "north"') in fault_detail["message"]


def test_clients_check_the_proxys_certificate(isolated_shop):
    issue_certificate(isolated_shop, "proxy/server", "server", "subjectAltName=IP:127.0.0.1")
    url = isolated_shop.url.replace("http:", "https:")
    isolated_shop.edit("client", "proxy", {"url": url})
    server = {"listen": url, "certificate": "server.crt", "key": "server.key"}
    assert "not trusted" in isolated_shop.configure("proxy", "server", server, check=False).stderr
    isolated_shop.edit("client", "proxy", {"authority": "proxy/authority.crt"})
    completed = isolated_shop.fedmine(
        "itemsets", "--dataset=shop", "--min-count=2", "--format=json"
    )
    assert len(json.loads(completed.stdout)["itemsets"]) == 6
    isolated_shop.edit("client", "proxy", {"url": url.replace("127.0.0.1", "localhost")})
    assert "mismatch" in isolated_shop.fedmine("sites", check=False).stderr


def check_config(deployment, node):
    program = BIN / ("fedmine-proxy" if node == "proxy" else "fedmine-agent")
    command = [program, "--check", "--config", deployment.config_path(node)]
    completed = subprocess.run(command, capture_output=True, text=True)
    assert (completed.returncode == 0) == (completed.stderr == "")
    return completed.stderr


@pytest.mark.parametrize(
    "node, section, settings, message",
    [
        ("proxy", "server", {"listen": "http://0.0.0.0:8700/"}, "loopback only"),
        ("proxy", "site north", {"url": "http://127.0.0.1:8701/"}, "must start with https"),
        ("proxy", "user admin", {"password-hash": "plain"}, "hash-password"),
        ("proxy", "dataset shop", {"site": "east"}, "no [site] section"),
        ("north", "server", {"listen": "http://127.0.0.1:8701/"}, "https:// only"),
        ("north", "dataset shop", {"fold-cas": "true"}, "fold-cas"),
    ],
)
def test_unsafe_or_wrong_settings_are_rejected(isolated_shop, node, section, settings, message):
    assert check_config(isolated_shop, node) == ""
    isolated_shop.edit(node, section, settings)
    assert message in check_config(isolated_shop, node)


def test_secrets_are_private(isolated_shop):
    secrets = [*isolated_shop.root.rglob("*.key"), *isolated_shop.root.rglob("*.conf")]
    assert len(secrets) == 9 and {path.stat().st_mode & 0o777 for path in secrets} == {0o600}
    (isolated_shop.root / "north/site.key").chmod(0o644)
    assert "chmod 600" in check_config(isolated_shop, "north")
