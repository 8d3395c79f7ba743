"""Deliveries from processes and watches to a real HTTP server and real databases."""

import base64
import contextlib
import hmac
import http.server
import json
import sqlite3
import subprocess
import threading
from collections.abc import Iterator
from email.message import Message
from typing import Any, NamedTuple

import pytest
from conftest import SHOP

from daemons import BIN, Deployment, new_session, wait_until
from scripts import query_rows, run_script
from tests import databases
from watch_helpers import LIVE, append

KEY = bytes(range(32))
TABLE = 'rule "list"; --'
QUOTED_TABLE = '"rule ""list""; --"'
COLUMNS = 'delivery_id TEXT, delivery_source TEXT, antecedent TEXT, confidence FLOAT, "a""b" TEXT'
RULES = "fedmine.rules{dataset = 'shop', min_count = 1}"
SQL_TEXT = "'); DROP TABLE t; -- \\ $1 ? čaj"


class Request(NamedTuple):
    path: str
    headers: Message
    body: bytes


class WebhookHandler(http.server.BaseHTTPRequestHandler):
    server: "WebhookServer"

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status = self.server.statuses.get(self.path, 204)
        self.server.requests.append(Request(self.path, self.headers, body))
        if status is None:
            self.rfile.read()
            return
        self.send_response(status)
        self.send_header("Location", "/redirected")
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *arguments: object) -> None:
        pass


class WebhookServer(http.server.ThreadingHTTPServer):
    """Records requests. `statuses` maps a path to its response status, or to None for no reply."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), WebhookHandler)
        self.requests: list[Request] = []
        self.statuses: dict[str, int | None] = {}

    def find_requests(self, delivery_id: str) -> list[Request]:
        return [each for each in self.requests if each.headers["webhook-id"] == delivery_id]


@pytest.fixture(scope="module")
def server() -> Iterator[WebhookServer]:
    with WebhookServer() as instance:
        threading.Thread(target=instance.serve_forever).start()
        yield instance
        instance.shutdown()


def execute_sqlite(deployment: Deployment, sql: str) -> list[Any]:
    path = deployment.directory / "target.db"
    with contextlib.closing(sqlite3.connect(path, isolation_level=None, timeout=60)) as connection:
        return connection.execute(sql).fetchall()


def restart_proxy(deployment: Deployment) -> None:
    deployment.kill("proxy")
    deployment.fedmine("up", deployment.root)


@pytest.fixture(scope="module")
def proxy(tmp_path_factory, server) -> Iterator[Deployment]:
    deployment = Deployment(tmp_path_factory.mktemp("delivery"))
    try:
        deployment.up(SHOP)
        secret_path = deployment.directory / "secret"
        secret_path.write_text(f"whsec_{base64.b64encode(KEY).decode()}\n")
        execute_sqlite(
            deployment, f"CREATE TABLE {QUOTED_TABLE} ({COLUMNS}, CHECK (confidence<=1))"
        )
        execute_sqlite(deployment, "CREATE TABLE events (delivery_id, event, status, count INT)")
        user = deployment.credentials[0]
        database = {"database": deployment.directory / "target.db", "max-attempts": 1}
        destinations = {
            "ok": {},
            "unstable": {"max-queued": "1K"},
            "redirecting": {"max-attempts": 2},
            "stalled": {"max-attempts": 1, "timeout-seconds": 1},
            "watching": {"watch": f"{user}/tea", "sender": "other"},
            "table": {**database, "table": json.dumps(TABLE)},
            "events": {**database, "table": "events", "watch": f"{user}/tea"},
        }
        for name, settings in destinations.items():
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            webhook = {} if "database" in settings else {"url": url, "secret-file": secret_path}
            settings = {"sender": user, "retry-delay": 1, **webhook, **settings}
            deployment.edit("proxy", f"destination {name}", settings)
        restart_proxy(deployment)
        yield deployment
    finally:
        deployment.close()


def check_config(deployment: Deployment, text: str) -> subprocess.CompletedProcess[str]:
    config_path = deployment.config_path("proxy").with_name("candidate.conf")
    config_path.touch(0o600)
    config_path.write_text(text)
    command = [BIN / "fedmine-proxy", "--config", config_path, "--check"]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def deliver_value(deployment: Deployment, destination: str, arguments: str) -> str:
    source = f"print(fedmine.deliver('{destination}', {arguments}))"
    return run_script(deployment, source).stdout.strip()


def wait_for_outcome(deployment: Deployment, delivery_id: str) -> list[Any]:
    """Returns the final state, the number of attempts and the error of a delivery."""

    def get_outcome() -> list[Any]:
        (row,) = (row for row in query_rows(deployment, "deliveries") if row["id"] == delivery_id)
        return [row["state"], row["attempts"], row["error"]]

    wait_until(lambda: get_outcome()[0] != "pending")
    return get_outcome()


def assert_valid_signature(request: Request) -> None:
    prefix = f"{request.headers['webhook-id']}.{request.headers['webhook-timestamp']}."
    signature = base64.b64encode(hmac.digest(KEY, prefix.encode() + request.body, "sha256"))
    assert request.headers["webhook-signature"] == f"v1,{signature.decode()}"


def receive_value(proxy: Deployment, server: WebhookServer, arguments: str) -> Request:
    delivery_id = deliver_value(proxy, "ok", arguments)
    assert wait_for_outcome(proxy, delivery_id) == ["delivered", 1, None]
    (request,) = server.find_requests(delivery_id)
    assert_valid_signature(request)
    return request


def list_rules(deployment: Deployment) -> list[dict[str, Any]]:
    arguments = "rules", "--dataset=shop", "--min-count=1", "--format=json"
    return json.loads(deployment.fedmine(*arguments).stdout)["rules"]


def test_webhook_receives_signed_results_reports_and_tables(proxy, server):
    request = receive_value(proxy, server, RULES)
    assert json.loads(request.body)["rules"] == list_rules(proxy)
    assert request.headers["fedmine-source"] == f"{proxy.credentials[0]}/process:script"

    request = receive_value(proxy, server, f"{RULES}, 'html'")
    assert request.headers.get_content_type() == "text/html"
    printed_report = run_script(proxy, f"print(fedmine.report({RULES}))").stdout
    assert printed_report.split("<h2>")[-1] == request.body.decode().split("<h2>")[-1] + "\n"

    request = receive_value(proxy, server, r"{['a\n'] = {1, 1/3, 1/0, 0/0, true, {}}, b = '\"č\\'}")
    assert json.loads(request.body) == {"a\n": [1, 1 / 3, "Infinity", None, True, []], "b": '"č\\'}


def test_pending_delivery_survives_a_crash_with_its_id(proxy, server):
    server.statuses["/unstable"] = 503
    delivery_id = deliver_value(proxy, "unstable", "{text = ('x'):rep(600)}")
    failure = run_script(proxy, "fedmine.deliver('unstable', {('x'):rep(600)})", check=False)
    assert "max-queued" in failure.stderr
    wait_until(lambda: len(server.find_requests(delivery_id)) >= 2)
    config_text = proxy.config_path("proxy").read_text()
    assert check_config(proxy, config_text.replace("ion unstable]", "ion renamed]")).returncode == 0
    proxy.kill("proxy")
    del server.statuses["/unstable"]
    proxy.fedmine("up", proxy.root)
    assert wait_for_outcome(proxy, delivery_id)[0] == "delivered"
    requests = server.find_requests(delivery_id)
    assert len(requests) >= 3 and len({request.body for request in requests}) == 1
    assert_valid_signature(requests[-1])


def test_redirects_and_timeouts_fail_and_are_reported(proxy, server):
    server.statuses.update({"/redirecting": 307, "/stalled": None})
    redirected_id, stalled_id = (deliver_value(proxy, n, "{1}") for n in ("redirecting", "stalled"))
    state, attempt_count, message = wait_for_outcome(proxy, redirected_id)
    assert (state, attempt_count) == ("failed", 2) and "HTTP status 307" in message
    assert "timed out after 1 s" in wait_for_outcome(proxy, stalled_id)[2]
    assert "/redirected" not in [request.path for request in server.requests]
    entries = [
        row for row in query_rows(proxy, "audit", "--last=9999") if row["job"] == redirected_id
    ]
    assert {entry["detail"].split()[-1] for entry in entries} == {"queued", "retrying", "failed"}
    metrics = dict(
        line.split()
        for line in new_session().get(proxy.url + "metrics").text.splitlines()
        if line.startswith("fedmine_deliver")
    )
    assert int(metrics["fedmine_deliveries_failed_total"]) >= 2
    assert int(metrics["fedmine_delivery_retries_total"]) >= 1


def test_removing_an_upload_cancels_its_pending_deliveries(proxy, server):
    server.statuses["/unstable"] = 503
    (proxy.directory / "u.dat").write_text("confidential\n")
    target = "--dataset=uploaded", "--site=north"
    proxy.fedmine("upload", *target, "--id=first", "u.dat")
    delivery_id = deliver_value(proxy, "unstable", "fedmine.itemsets{dataset='uploaded', top=1}")
    proxy.fedmine("uploads", "remove", "first", *target)
    assert wait_for_outcome(proxy, delivery_id)[0] == "cancelled"
    for path in (proxy.root / "proxy/state").glob("deliveries.db*"):
        assert b"confidential" not in path.read_bytes()


@pytest.mark.parametrize(
    "arguments, expected_message",
    [
        ("'watching', {1}", "as a sender"),
        ("'unknown', {1}", "as a sender"),
        ("'ok', {1}, 'html'", "html for a query result"),
        (f"'table', {RULES}, 'html'", "is a table"),
        ("'ok', {1, a = 2}", "must be a string"),
        ("'ok', {'\\xff'}", "UTF-8"),
        ("'ok', (function(t) t.t = t return t end){}", "cyclic"),
    ],
)
def test_invalid_deliveries_are_rejected(proxy, arguments, expected_message):
    failure = run_script(proxy, f"fedmine.deliver({arguments})", check=False)
    assert expected_message in failure.stderr


def test_users_list_only_their_own_deliveries(proxy):
    delivery_id = deliver_value(proxy, "ok", "{1}")
    source = "for _, row in ipairs(fedmine.deliveries()) do print(row.id, row.source) end"
    assert f"{delivery_id}\tprocess:script" in run_script(proxy, source).stdout
    client = proxy.zeep()
    password = client.AddUser(name="ann", grant=[{"right": "read", "on": "shop"}])
    assert delivery_id in [delivery.id for delivery in client.ListDeliveries()]
    assert not proxy.zeep(credentials=("ann", password)).ListDeliveries()


def test_watch_events_reach_a_webhook_and_a_table(proxy, server):
    append(proxy, "north", ["bread"] * 9)
    for name in "tea", "unsubscribed":
        proxy.fedmine("watch", "add", "count", name, *LIVE, "--itemset=tea", "--above=20%")
    append(proxy, "north", ["tea"] * 3)
    wait_until(lambda: any(request.path == "/watching" for request in server.requests))
    (request,) = (request for request in server.requests if request.path == "/watching")
    assert_valid_signature(request)
    event = json.loads(request.body)
    assert (event["watch"], event["event"], event["patterns"][0]["count"]) == ("tea", "alert", 3)
    sql = "SELECT event, status, count FROM events WHERE event = 'alert'"
    wait_until(lambda: execute_sqlite(proxy, sql))
    assert execute_sqlite(proxy, sql) == [("alert", "above", 3)]


def check_table_delivery(proxy: Deployment, destination: str, select_rows: Any) -> None:
    """`select_rows` returns the rows of the table with a given delivery id, as dictionaries."""
    delivery_id = deliver_value(proxy, destination, RULES)
    assert wait_for_outcome(proxy, delivery_id) == ["delivered", 1, None]
    assert [
        (json.loads(row["antecedent"]), row["confidence"]) for row in select_rows(delivery_id)
    ] == [(rule["antecedent"], rule["confidence"]) for rule in list_rules(proxy)]

    rows = f"""(function(rows)
      for i = 1, 1000 do rows[i] = {{confidence = i / %d, ['a"b'] = [[{SQL_TEXT}]]}} end
      return rows
    end){{}}"""
    failed_id = deliver_value(proxy, destination, rows % 999)
    assert wait_for_outcome(proxy, failed_id)[0] == "failed" and select_rows(failed_id) == []
    delivery_id = deliver_value(proxy, destination, rows % 1000)
    assert wait_for_outcome(proxy, delivery_id)[0] == "delivered"
    assert [row['a"b'] for row in select_rows(delivery_id)] == [SQL_TEXT] * 1000

    # This is the outbox after a crash between the table's commit and the outbox's commit.
    proxy.kill("proxy")
    with contextlib.closing(sqlite3.connect(proxy.root / "proxy/state/deliveries.db")) as outbox:
        outbox.execute("UPDATE delivery SET state = 'pending' WHERE id = ?", [delivery_id])
        outbox.execute("INSERT INTO body VALUES (?, ?)", [delivery_id, '{"confidence": 1}'])
        outbox.commit()
    proxy.fedmine("up", proxy.root)
    assert wait_for_outcome(proxy, delivery_id)[:2] == ["delivered", 2]
    assert len(select_rows(delivery_id)) == 1000


def test_sqlite_delivery_is_atomic_and_idempotent(proxy):
    def select_rows(delivery_id):
        names = "antecedent", "confidence", 'a"b'
        sql = f"SELECT * FROM {QUOTED_TABLE} WHERE delivery_id = '{delivery_id}'"
        return [dict(zip(names, row[2:])) for row in execute_sqlite(proxy, sql)]

    check_table_delivery(proxy, "table", select_rows)


@pytest.mark.heavy
def test_postgres_delivery_is_atomic_and_idempotent(proxy):
    with databases.running(databases.Postgres) as postgres:
        table = f'"My schema".{QUOTED_TABLE}'
        postgres.sql('CREATE SCHEMA "My schema"')
        postgres.sql(f"CREATE TABLE {table} ({COLUMNS}, CHECK (confidence <= 1))")
        (proxy.directory / "password").write_text(databases.PASSWORD)
        settings = {
            "database": postgres.address,
            "database-user": databases.USER,
            "password-file": proxy.directory / "password",
            "schema": "My schema",
            "table": json.dumps(TABLE),
            "sender": "*",
            "max-attempts": 1,
        }
        proxy.edit("proxy", "destination postgres", settings)
        restart_proxy(proxy)
        sql = f"SELECT coalesce(json_agg(t), '[]') FROM {table} t WHERE delivery_id = '%s'"
        check_table_delivery(proxy, "postgres", lambda id_: json.loads(postgres.sql(sql % id_)))


def test_table_without_a_complete_column_rejects_incomplete_results(proxy):
    proxy.kill("south")
    try:
        query = RULES.replace("}", ", allow_missing = true, refresh = true}")
        assert "column complete" in wait_for_outcome(proxy, deliver_value(proxy, "table", query))[2]
    finally:
        proxy.fedmine("up", proxy.root)


@pytest.mark.parametrize(
    "settings, expected_message",
    [
        ("url = http://receiver.invalid/\nsecret-file = short", "url must start with https://"),
        ("url = https://receiver.invalid/", "secret-file is required"),
        ("url = https://receiver.invalid/\nsecret-file = short", "at least 24"),
        ("database = odbc:DSN=x\ntable = t", "postgresql:// URI"),
        ("database = t.db\ntable = t\nwatch = tea", "USER/WATCH"),
        ("sender = *", "exactly one of url and database"),
    ],
)
def test_invalid_destinations_are_rejected(proxy, settings, expected_message):
    config_path = proxy.config_path("proxy")
    config_path.with_name("short").write_text("too short")
    completed = check_config(proxy, f"{config_path.read_text()}[destination x]\n{settings}\n")
    assert completed.returncode != 0 and expected_message in completed.stderr
