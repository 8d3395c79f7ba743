"""Reading files from HTTP and HTTPS URLs, and from pipes."""

import gzip
import hashlib
import http.server
import os
import shutil
import ssl
import subprocess
import threading

import pytest

from command_line import FEDMINE
from source_checks import (
    QUERY,
    mine_counts,
    create_certificate,
    needs_root,
    parse_outcome,
    query_agent_counts,
    start_agent,
)

SALES = b"order,item\n1,a\n1,b\n2,a\n"
COUNTS = {"a": 2, "b": 1, "a b": 1}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.logins.append(self.headers["Authorization"])
        tag = f'"{hashlib.md5(site.body).hexdigest()}"'
        headers = {"ETag": tag, "Content-Length": len(site.body), **site.headers}
        status = 304 if self.headers["If-None-Match"] == headers["ETag"] else 200
        if self.path == "/moved.csv":
            status, headers = 302, {**headers, "Location": site.redirect_target}
        elif not self.path.startswith("/sales.csv"):
            status = 404
        site.statuses.append(status)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if status != 304:
            self.wfile.write(site.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def site(request, tmp_path):
    scheme = getattr(request, "param", "http")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.headers, server.statuses, server.logins = SALES, {}, [], []
        server.redirect_target = "/sales.csv"
        server.url = f"{scheme}://127.0.0.1:{server.server_port}"
        if scheme == "https":
            create_certificate(tmp_path, "web")
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tmp_path / "web.crt", tmp_path / "web.key")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_pipe_is_read_plain_or_gzipped():
    for content in SALES, gzip.compress(SALES), b"a b\na\n":
        assert mine_counts("-", input=content) == COUNTS


def test_stdin_is_read_from_its_current_offset(tmp_path):
    (tmp_path / "sales").write_bytes(b"x y\na b\na\n")
    with open(tmp_path / "sales", "rb", buffering=0) as sales:
        sales.readline()
        assert mine_counts("-", stdin=sales) == COUNTS


def test_a_download_may_be_redirected_and_gzipped(site):
    site.body, site.headers = gzip.compress(SALES), {"Content-Encoding": "gzip"}
    assert mine_counts(f"{site.url}/moved.csv") == COUNTS


def test_a_missing_file_is_reported_without_its_token(site):
    message = mine_counts(f"web={site.url}/absent.csv?token=hush", fails=True)
    assert "absent.csv" in message and "404" in message and "hush" not in message


def test_truncated_download_fails(site):
    site.headers = {"Content-Length": len(SALES) + 10}
    assert "the transfer failed" in mine_counts(f"{site.url}/sales.csv", fails=True)


def test_a_download_has_a_size_limit(site):
    site.body = gzip.compress(SALES * 100_000)
    assert "max-source-mib" in mine_counts(
        f"{site.url}/sales.csv", "--max-source-mib=1", fails=True
    )


@pytest.mark.parametrize("site", ["https"], indirect=True)
def test_the_certificate_is_checked_before_the_password_is_sent(site, tmp_path):
    arguments = f"{site.url}/sales.csv", "--source-user=ann", "--source-password-env=WORD"
    environment = {**os.environ, "WORD": "open", "no_proxy": "127.0.0.1"}
    assert "certificate" in mine_counts(*arguments, env=environment, fails=True)
    assert (
        mine_counts(*arguments, "--source-ca-file", tmp_path / "web.crt", env=environment) == COUNTS
    )
    assert site.logins == ["Basic YW5uOm9wZW4="]


def test_an_agent_downloads_only_what_changed(site, deployment):
    start_agent(deployment, f"{site.url}/sales.csv")
    assert query_agent_counts(deployment) == query_agent_counts(deployment) == COUNTS
    assert site.statuses[-1] == 304
    site.body = SALES.replace(b"b", b"c")
    assert query_agent_counts(deployment) == {"a": 2, "c": 1, "a c": 1}


def test_etag_from_the_current_second_is_not_trusted(site, deployment):
    site.headers = {"ETag": '"time-and-size"', "Last-Modified": "Fri, 01 Jan 2100 00:00:00 GMT"}
    start_agent(deployment, f"{site.url}/sales.csv")
    assert query_agent_counts(deployment) == COUNTS
    site.body = SALES.replace(b"b", b"c")
    assert "c" in query_agent_counts(deployment)


def test_an_etag_applies_only_to_its_final_url(site, deployment):
    site.headers = {"ETag": '"shared"'}
    start_agent(deployment, f"{site.url}/moved.csv")
    assert query_agent_counts(deployment) == query_agent_counts(deployment) == COUNTS
    assert site.statuses[-1] == 304
    site.redirect_target, site.body = "/sales.csv?month=2", SALES.replace(b"b", b"c")
    assert (
        query_agent_counts(deployment)
        == query_agent_counts(deployment)
        == {"a": 2, "c": 1, "a c": 1}
    )
    assert site.statuses[-1] == 304


@pytest.mark.parametrize(
    "body", [b"<!DOCTYPE html>\nback,soon\n", b"\n<!-- 503 -->\n<HTML lang=en>\nback,soon\n"]
)
def test_an_html_page_is_rejected(site, body):
    site.body, site.headers = body, {"Content-Type": "text/csv"}
    assert "HTML page" in mine_counts(f"{site.url}/sales.csv", "--source-format=csv", fails=True)


def test_an_html_content_type_requires_an_explicit_format(site):
    site.headers = {"Content-Type": "text/html; charset=utf-8"}
    assert "--source-format" in mine_counts(f"{site.url}/sales.csv", fails=True)
    assert mine_counts(f"{site.url}/sales.csv", "--source-format=csv") == COUNTS


@pytest.mark.parametrize(
    "link",
    ['</2>; rel="next"', '</0>; rel=first, </2>; title="a, b";REL=next', '</1>; rel="first prev"'],
)
def test_a_paginated_response_is_rejected(site, link):
    site.headers = {"Link": link}
    assert "one page of several" in mine_counts(f"{site.url}/sales.csv", fails=True)


def test_other_links_are_ignored(site):
    site.headers = {"Link": '</a;rel=next;>; rel="describedby"; title="; rel=next "'}
    assert mine_counts(f"{site.url}/sales.csv") == COUNTS


@needs_root
@pytest.mark.parametrize("site", ["https"], indirect=True)
def test_a_ca_file_replaces_the_system_cas(site, tmp_path):
    system_directory = tmp_path / "certs"
    system_directory.mkdir()
    shutil.copy(tmp_path / "web.crt", system_directory)
    subprocess.run(["openssl", "rehash", system_directory], check=True)
    shutil.copy(tmp_path / "web.crt", system_directory / "ca-certificates.crt")
    other_ca = create_certificate(tmp_path, "other")

    def run_client(*options):
        """The system's CA directory is replaced only in the client's own mount namespace."""
        script = 'mount --bind "$0" /etc/ssl/certs && exec "$@"'
        command = ["unshare", "--mount", "sh", "-c", script, system_directory, FEDMINE, *QUERY]
        environment = {**os.environ, "no_proxy": "127.0.0.1"}
        return subprocess.run(
            [*command, f"{site.url}/sales.csv", *options], capture_output=True, env=environment
        )

    assert parse_outcome(run_client(), fails=False) == COUNTS
    assert "certificate" in parse_outcome(run_client("--source-ca-file", other_ca), fails=True)


def test_faults_contain_no_row_data(deployment):
    sales = deployment.directory / "sales.csv"
    sales.write_bytes(SALES)
    start_agent(deployment, sales)
    sales.write_bytes(SALES + b"3,a,diagnosis\n")
    message = query_agent_counts(deployment, fails=True)
    assert (
        "sales.csv, line 5" in message and "diagnosis" not in message and str(sales) not in message
    )
    assert "diagnosis" in deployment.log("one")
    assert "diagnosis" in mine_counts(sales, fails=True)
