"""HTTP at both ends: methods, header limits, forwarded headers, and re-encoded messages."""

import base64
import contextlib
import gzip
import http.client
import http.server
import random
import re
import subprocess
import threading
from urllib.parse import urlsplit

import pytest
from lxml import etree

from accounts import add_user, run_json_query, parse_fault
from conftest import SHOP
from daemons import BIN, Deployment, new_session, build_operation, wait_until
from nginx import create_client
from transfers import check_transfers

LIST_SITES = build_operation("ListSites")


@pytest.fixture(scope="module")
def trusting_deployment(tmp_path_factory):
    """Yields a deployment that trusts the tests' loopback address and two address ranges."""
    deployment = Deployment(tmp_path_factory.mktemp("trusting"))
    networks = "\ntrusted-proxy = ".join(["127.0.0.1", "10.0.0.0/9", "fd00::/8"])
    try:
        settings = {"trusted-proxy": networks, "max-per-address": 2}
        deployment.up(SHOP).configure("proxy", "server", settings)
        yield deployment
    finally:
        deployment.close()


def build_post_head(deployment, content_length, extra_headers=""):
    token = base64.b64encode(":".join(deployment.credentials).encode()).decode()
    return (
        f"POST / HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic {token}\r\n{extra_headers}"
        f"Content-Length: {content_length}\r\n\r\n"
    )


def read_response(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, response.read().decode()


def get_soap_address(deployment, headers):
    wsdl = new_session().get(deployment.url + "?wsdl", headers=headers).content
    return etree.fromstring(wsdl).find(".//{*}address").get("location")


def test_head_has_the_headers_of_get_and_no_body(shop):
    connection = http.client.HTTPConnection(urlsplit(shop.url).netloc, timeout=30)
    with contextlib.closing(connection):
        for path, status in [("/healthz", 200), ("/?wsdl", 200), ("/", 200), ("/absent", 404)]:
            responses = []
            for method in ["HEAD", "GET"]:
                connection.request(method, path)
                response = connection.getresponse()
                responses.append((response.status, response.getheaders()))
                body = response.read()
            assert responses[0] == responses[1] and response.status == status
            assert int(response.headers["Content-Length"]) == len(body) > 0
    with shop.connect() as raw:
        raw.sendall(b"HEAD /healthz HTTP/1.1\r\nConnection: close\r\n\r\n")
        assert raw.makefile("rb").read().endswith(b"\r\n\r\n")


@pytest.mark.parametrize(
    "method, status", [("OPTIONS", 200), ("DELETE", 405), ("PATCH", 405), ("PROPFIND", 405)]
)
def test_other_methods_list_the_allowed_ones(shop, method, status):
    headers = {"Origin": "https://other.example", "Access-Control-Request-Method": "POST"}
    response = new_session().request(method, shop.url, headers=headers)
    assert response.status_code == status
    assert response.headers["Allow"] == "GET, HEAD, POST, OPTIONS, PUT"
    assert not any(name.startswith("Access-Control") for name in response.headers)


@pytest.mark.parametrize("size", [*range(8178, 8187), 9000, 60_000])
def test_large_cookie_is_ignored(shop, size):
    headers = {"Cookie": "x" * size, "X-Access-Token": "y" * size}
    assert new_session().get(shop.url + "healthz", headers=headers).text == "ok\n"
    assert shop.post(LIST_SITES, headers=headers).status_code == 200


@pytest.mark.parametrize(
    "path, headers, status",
    [
        ("", {"Cookie": "x" * 70_000}, 431),
        ("", {"X-Forwarded-For": "192.0.2.1, " * 900 + "192.0.2.2"}, 431),
        ("x" * 3000, {}, 414),
        ("", {"Content-Encoding": "br"}, 415),
    ],
    ids=["cookie", "forwarded-for", "url", "encoding"],
)
def test_unacceptable_head_gets_its_own_status(shop, path, headers, status):
    response = new_session().post(shop.url + path, LIST_SITES, headers=headers)
    assert (response.status_code, parse_fault(response)[0]) == (status, "BadRequest")


def test_retry_after_gives_the_throttling_delay(trusting_deployment):
    user, _ = add_user(trusting_deployment, "throttled", "read=shop").credentials
    candidates = (f"wrong{number}" for number in range(1_000_000))

    def is_delayed_for_two_seconds():
        response = trusting_deployment.post(LIST_SITES, auth=(user, next(candidates)))
        code, message = parse_fault(response)
        delay = response.headers.get("Retry-After")
        assert (code == "Busy") == (delay is not None)
        assert delay is None or message.endswith(f"retry in {delay} s")
        return delay is not None and int(delay) >= 2

    wait_until(is_delayed_for_two_seconds)


def test_message_ends_at_content_length(shop):
    with shop.connect() as connection:
        connection.sendall((build_post_head(shop, 50) + LIST_SITES[:50]).encode())
        assert "the body ends before" in read_response(connection)[1]
    # The padding exceeds the server's buffer, so the embedded request arrives in a later read.
    body = LIST_SITES + "\n" * 200_000 + "GET /absent HTTP/1.1\r\n\r\n"
    with shop.connect() as connection:
        connection.sendall((build_post_head(shop, len(body)) + body).encode())
        assert read_response(connection)[0] == 200
        connection.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
        assert read_response(connection) == (200, "ok\n")


def get_audited_address(deployment, dataset, forwarded_for):
    request = build_operation("ListSites", f"<dataset>{dataset}</dataset>")
    deployment.post(request, headers={"X-Forwarded-For": forwarded_for})
    (entries,) = run_json_query(deployment, "audit", f"--dataset={dataset}").values()
    (address,) = (entry["address"] for entry in entries if entry["action"] == "ListSites")
    return address


def test_client_is_the_last_untrusted_forwarded_address(trusting_deployment):
    cases = {
        "192.0.2.1": "192.0.2.1",
        "192.0.2.9, 192.0.2.1, 10.127.0.1,fd12::1": "192.0.2.1",
        "192.0.2.9, 10.128.0.1": "10.128.0.1",
        "10.0.0.1, 10.0.0.2": "10.0.0.1",
        "192.0.2.1:4711": "192.0.2.1",
        "[2001:DB8:0::1]:4711": "2001:db8::1",
        "::ffff:192.0.2.1": "192.0.2.1",
        "192.0.2.9, unknown, 10.0.0.1": "10.0.0.1",
        "192.0.2.9, <b>": "127.0.0.1",
    }
    for index, (forwarded_for, expected) in enumerate(cases.items()):
        assert get_audited_address(trusting_deployment, f"marker{index}", forwarded_for) == expected


def test_forwarded_headers_of_other_peers_are_ignored(shop, trusting_deployment):
    assert get_audited_address(shop, "forged-address", "192.0.2.1") == "127.0.0.1"
    headers = {"X-Forwarded-Proto": "http", "X-Forwarded-Host": "a.example:81"}
    headers["X-Forwarded-Prefix"] = "/b"
    assert get_soap_address(trusting_deployment, headers) == "http://a.example:81/b/"
    assert get_soap_address(shop, headers) == shop.url.replace("http:", "https:")
    assert get_soap_address(shop, {}) == shop.url
    headers = {"X-Forwarded-Host": "a.example", "Origin": "https://a.example"}
    assert parse_fault(trusting_deployment.post(LIST_SITES, headers=headers))[0] is None
    assert parse_fault(shop.post(LIST_SITES, headers=headers))[0] == "Forbidden"


def test_max_per_address_limits_each_forwarded_client(trusting_deployment):
    def post_from(address):
        return trusting_deployment.post(LIST_SITES, headers={"X-Forwarded-For": address})

    headers = "X-Forwarded-For: 192.0.2.7\r\nExpect: 100-continue\r\n"
    with contextlib.ExitStack() as stack:

        def open_request_and_check_limit():
            connection = stack.enter_context(trusting_deployment.connect())
            connection.sendall(build_post_head(trusting_deployment, 99, headers).encode())
            assert connection.recv(99).startswith(b"HTTP/1.1 100")
            response = post_from("192.0.2.7")
            return (response.status_code, response.headers.get("Retry-After")) == (429, "1")

        wait_until(open_request_and_check_limit)
        assert post_from("192.0.2.8").status_code == 200
    wait_until(lambda: post_from("192.0.2.7").status_code == 200)


@pytest.mark.parametrize(
    "setting",
    [
        "public-url = mining.example",
        "public-url = http://mining.example/",
        "public-url = https://mining.example/?wsdl",
        "public-url = https://mining.example/console",
        "trusted-proxy = nginx.example",
        "trusted-proxy = 10.0.0.0/33",
        "trusted-proxy = 0.0.0.0/0",
    ],
)
def test_invalid_settings_are_rejected(tmp_path, setting):
    path = tmp_path / "proxy" / "proxy.conf"
    command = [BIN / "fedmine-proxy", "init", path.parent, "--host=127.0.0.1"]
    subprocess.run(command, check=True, capture_output=True)
    path.write_text(path.read_text().replace("[server]\n", f"[server]\n{setting}\n"))
    command = [BIN / "fedmine-proxy", "--check", "--config", path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode != 0 and setting.split()[0] + ": " in result.stderr


@contextlib.contextmanager
def run_gateway(deployment, respond):
    """Yields a client of a server that passes each request's handler and body to `respond`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            try:
                respond(self, self.rfile.read(int(self.headers["Content-Length"])))
            except ConnectionError:
                self.close_connection = True

        do_PUT = do_POST

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield create_client(deployment, f"http://127.0.0.1:{server.server_port}/")
        finally:
            server.shutdown()


def split_randomly(data):
    generator = random.Random(len(data))
    offset = 0
    while offset < len(data):
        size = generator.choice(
            [1, 2, 7] if len(data) - offset < 200 else [1, 9, 150, 4096, 70_000]
        )
        yield data[offset : offset + size]
        offset += size


def create_relay(deployment, framing, compress, alter=bytes):
    """Forwards requests in chunks, and responses in that framing, in writes of random sizes."""

    def respond(handler, body):
        headers = {
            name: handler.headers.get(name, "") for name in ["Authorization", "Content-Type"]
        }
        upstream = http.client.HTTPConnection(urlsplit(deployment.url).netloc)
        with contextlib.closing(upstream):
            upstream.request(handler.command, handler.path, split_randomly(body), headers)
            response = upstream.getresponse()
            body = alter(gzip.compress(response.read(), 1) if compress else response.read())
        handler.send_response_only(response.status)
        handler.send_header("Content-Type", response.headers["Content-Type"])
        if compress:
            handler.send_header("Content-Encoding", "gzip")
        handler.send_header(
            *{
                "length": ("Content-Length", len(body)),
                "chunked": ("Transfer-Encoding", "chunked"),
                "close": ("Connection", "close"),
            }[framing]
        )
        handler.end_headers()
        for part in [*split_randomly(body), b""]:
            handler.wfile.write(
                b"%x\r\n%s\r\n" % (len(part), part) if framing == "chunked" else part
            )

    return respond


@pytest.mark.parametrize(
    "framing, compress", [("chunked", False), ("chunked", True), ("length", True), ("close", False)]
)
def test_command_line_reads_any_framing(trusting_deployment, framing, compress):
    with run_gateway(
        trusting_deployment, create_relay(trusting_deployment, framing, compress)
    ) as client:
        check_transfers(trusting_deployment, client, f"{framing}-{compress}")


@pytest.mark.parametrize(
    "framing, compress, alter",
    [
        ("close", False, lambda body: body[:-70]),
        ("chunked", False, lambda body: body[:-70]),
        ("length", True, lambda body: body[:-30]),
        ("chunked", True, lambda body: body[:-8] + bytes(8)),
    ],
    ids=["closed", "truncated", "truncated-gzip", "wrong-checksum"],
)
def test_damaged_response_is_an_error(shop, framing, compress, alter):
    with run_gateway(shop, create_relay(shop, framing, compress, alter)) as client:
        assert client.fedmine("itemsets", "--dataset=shop", "--top=3", check=False).stdout == ""


@pytest.mark.parametrize(
    "status, exit_status, message",
    [
        (200, 1, "HTTP 200 response is not a SOAP message"),
        (301, 4, 'HTTP 301 redirects to "/moved/"'),
        (400, 1, "HTTP 400 response is not a SOAP message"),
        (403, 6, "HTTP 403"),
        (404, 4, "HTTP 404"),
        (413, 2, "HTTP 413 .*client_max_body_size"),
        (429, 5, "HTTP 429"),
        (500, 1, "HTTP 500 response is not a SOAP message"),
        (502, 5, "HTTP 502"),
        (503, 5, "HTTP 503"),
        (504, 5, "HTTP 504 .*proxy_read_timeout"),
    ],
)
@pytest.mark.parametrize("page", [b"", b"<!DOCTYPE html><html><hr></html>"], ids=["empty", "html"])
def test_command_line_names_the_http_status(shop, status, exit_status, message, page):
    def respond(handler, _):
        handler.send_response_only(status)
        handler.send_header("Location", "/moved/")
        handler.send_header("Content-Length", len(page))
        handler.end_headers()
        handler.wfile.write(page)

    with run_gateway(shop, respond) as client:
        result = client.fedmine("sites", check=False)
    assert re.search(message, result.stderr) and result.returncode == exit_status, result.stderr
