"""PostgreSQL's replication, concurrency and column types, through libpq and psqlODBC."""

import contextlib
import select
import socket
import socketserver
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from command_line import run_json_query
from daemons import wait_until
from graph_files import list_patterns
from source_checks import mine_counts, query_agent_counts, start_agent
from tests import databases

pytestmark = pytest.mark.heavy

SALES = "--sql=SELECT sale, item FROM sales"
LOCK_WAITERS = "SELECT count(*) FROM pg_locks WHERE NOT granted"


@pytest.fixture(scope="module")
def primary():
    with databases.running(databases.Postgres) as server:
        yield server


@pytest.fixture
def server(primary):
    primary.sql(
        "SET client_min_messages = warning; DROP SCHEMA public CASCADE; CREATE SCHEMA public;"
        "CREATE TABLE sales(sale integer, item text); INSERT INTO sales VALUES (1, 'old')"
    )
    return primary


def get_odbc_address(server):
    return f"odbc:Driver=PostgreSQL Unicode;Server=127.0.0.1;Port={server.port};Database=postgres"


@pytest.fixture(params=["libpq", "odbc"])
def source(request, server):
    address = server.address if request.param == "libpq" else get_odbc_address(server)
    return f"one={address}", "--source-user=owner"


@contextlib.contextmanager
def open_transaction(server, statements):
    """Runs `statements` in a transaction that commits when the block ends."""
    command = [server.programs / "psql", "-XAtq", "-vON_ERROR_STOP=1", server.owner_address]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as psql:
        print(f"BEGIN; {statements}; SELECT 'ready';", file=psql.stdin, flush=True)
        assert psql.stdout.readline() == "ready\n"
        yield
        psql.communicate("COMMIT;")
    assert psql.returncode == 0


def test_a_standby_sees_commits_in_any_order(server, deployment):
    def wait_for_replay():
        position = server.sql("SELECT pg_current_wal_flush_lsn()")
        wait_until(lambda: standby.sql(f"SELECT pg_last_wal_replay_lsn() >= '{position}'") == "t")

    with databases.running(lambda path: databases.PostgresStandby(path, server)) as standby:
        start_agent(deployment, standby.owner_address, SALES)
        # The oldest transaction keeps the snapshot's xmin constant.
        with open_transaction(server, "INSERT INTO sales VALUES (2, 'oldest')"):
            with open_transaction(server, "INSERT INTO sales VALUES (3, 'late')"):
                server.sql("INSERT INTO sales VALUES (4, 'early')")
                wait_for_replay()
                assert query_agent_counts(deployment) == {"old": 1, "early": 1}
            wait_for_replay()
            assert query_agent_counts(deployment) == {"old": 1, "early": 1, "late": 1}


PARTITIONED = (
    "DROP TABLE sales; CREATE TABLE sales(sale integer, item text) PARTITION BY LIST (sale);"
    "CREATE TABLE part PARTITION OF sales DEFAULT"
)
RELOADS = {
    "truncate": ("SELECT", "TRUNCATE sales; INSERT INTO sales VALUES (1, 'new')"),
    "partition": (PARTITIONED, "TRUNCATE part; INSERT INTO part VALUES (1, 'new')"),
    "recreate": ("SELECT", "DROP TABLE sales; CREATE TABLE sales AS SELECT 1 sale, 'new' item"),
    "rename": (
        "CREATE TABLE staging (LIKE sales)",
        "INSERT INTO staging VALUES (1, 'new'); DROP TABLE sales;"
        "ALTER TABLE staging RENAME TO sales",
    ),
}


@pytest.mark.parametrize("reload", RELOADS)
def test_a_read_during_a_reload_sees_the_new_rows(server, source, reload):
    setup, statements = RELOADS[reload]
    server.sql(setup)
    with ThreadPoolExecutor() as pool, open_transaction(server, statements):
        result = pool.submit(mine_counts, *source, SALES)
        wait_until(lambda: server.sql(LOCK_WAITERS) != "0")
    assert result.result() == {"new": 1}


def test_a_reload_between_two_queries_restarts_the_read(server, source):
    edges = "--sql=SELECT 1 AS graph, 1 AS source, 2 AS target"
    vertices = "--vertex-sql=SELECT 1 AS graph, sale AS id, item AS label FROM sales"
    reload = "TRUNCATE sales; INSERT INTO sales VALUES (1, 'a'), (2, 'b')"
    with ThreadPoolExecutor() as pool, open_transaction(server, reload):
        result = pool.submit(run_json_query, "graphs", *source, edges, vertices, "--min-count=1")
        wait_until(lambda: server.sql(LOCK_WAITERS) != "0")
    assert list_patterns(result.result()) == [(["a", "b"], [(0, 1, "")], 1)]


def test_a_serialization_failure_is_retried(server, source):
    """The first attempt delivers rows and then fails; none of them may remain."""
    server.sql(
        """CREATE FUNCTION get_item(sale integer) RETURNS text LANGUAGE plpgsql AS $$ BEGIN
            IF EXISTS (SELECT FROM sales WHERE item = 'new') THEN RETURN 'new'; END IF;
            IF sale < 20000 THEN RETURN 'old'; END IF;
            PERFORM pg_advisory_xact_lock(1);
            RAISE serialization_failure;
        END $$"""
    )
    sql = "--sql=SELECT n, get_item(n) FROM generate_series(1, 20000) n"
    update = "UPDATE sales SET item = 'new'; DO $$ BEGIN PERFORM pg_advisory_xact_lock(1); END $$"
    with ThreadPoolExecutor() as pool, open_transaction(server, update):
        result = pool.submit(mine_counts, *source, sql)
        wait_until(lambda: server.sql(LOCK_WAITERS) != "0")
    assert result.result() == {"new": 20000}


def test_array_elements_are_items(server, source):
    server.sql(
        r"""CREATE DOMAIN tags AS varchar[]; CREATE TABLE orders(id integer, items tags);
        INSERT INTO orders VALUES (1, ARRAY['milk', 'a,"b"\', NULL, 'NULL']), (2, '{}'), (3, NULL),
            (4, '[0:1][0:0]={{milk},{"{tea}"}}')"""
    )
    expected = {"milk": 2, 'a,"b"\\': 1, "NULL": 1, "{tea}": 1}
    assert mine_counts(*source, "--sql=SELECT id, items FROM orders", "--max-size=1") == expected
    assert mine_counts(*source, "--sql=SELECT items FROM orders", "--max-size=1") == expected
    assert mine_counts(*source, "--sql=SELECT 1, '{a,b}'::text") == {"{a,b}": 1}


def test_values_match_those_of_a_csv_site(source, tmp_path):
    uuid = "0a1b17c0-8b1d-413e-89cd-85be5ced2c0f"
    columns = {
        "true": "true",
        "false": "false",
        "5.00": "5",
        "100.50": "100.5",
        "100::numeric": "100",
        "1234567::real": "1234567",
        "0.1::real": "0.1",
        "1e15::float8": "1000000000000000",
        "ARRAY[2.50]": "2.5",
        "ARRAY[true]": "true",
        f"'{uuid}'::uuid": uuid,
        r"'\x00ff'::bytea": r"\x00ff",
        "'5.00'::text": "5.00",
    }
    names = [f"c{index}" for index in range(len(columns))]
    (tmp_path / "two.csv").write_text(f"{','.join(names)}\n{','.join(columns.values())}\n")
    sql = "--sql=SELECT " + ", ".join(f"{value} AS {name}" for name, value in zip(names, columns))
    options = "--layout=attributes", "--header=yes", "--max-size=1"
    expected = {f"{name}={text}": 2 for name, text in zip(names, columns.values())}
    assert mine_counts(source[0], tmp_path / "two.csv", source[1], sql, *options) == expected


@pytest.mark.parametrize(
    "expression, is_read_again",
    [
        ("'now'::text::timestamptz", True),
        ("word::timestamptz", True),
        ("word OPERATOR(public.@@@) 1", True),
        ("sold::date", False),
    ],
)
def test_a_query_that_depends_on_the_clock_is_read_again(
    server, deployment, expression, is_read_again
):
    def count_reads():
        return (server.directory / "log").read_text().count("COPY (")

    server.sql(
        """CREATE TABLE clock AS SELECT 'now'::text AS word, now() AS sold;
        CREATE FUNCTION get_time(text, integer) RETURNS text STABLE LANGUAGE plpgsql
            AS 'BEGIN RETURN now(); END';
        CREATE OPERATOR @@@ (FUNCTION = get_time, LEFTARG = text, RIGHTARG = integer)"""
    )
    address = f"{server.owner_address}&options=-clog_statement%3Dall"
    start_agent(deployment, address, f"--sql=SELECT 1, {expression} FROM clock")
    first_result = query_agent_counts(deployment)
    read_count = count_reads()
    assert (query_agent_counts(deployment) != first_result) == is_read_again
    assert (count_reads() > read_count) == is_read_again


class FirewallHandler(socketserver.BaseRequestHandler):
    """Forwards a connection, and discards its traffic once the server's generation changes."""

    def handle(self):
        generation = self.server.generation
        with socket.create_connection(("127.0.0.1", self.server.target_port)) as upstream:
            peers = {self.request: upstream, upstream: self.request}
            while True:
                sender = select.select(list(peers), [], [])[0][0]
                if not (data := sender.recv(65536)):
                    return
                if generation == self.server.generation:
                    peers[sender].sendall(data)


def test_a_dropped_idle_connection_is_replaced(server, deployment):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), FirewallHandler) as firewall:
        firewall.daemon_threads, firewall.generation, firewall.target_port = True, 0, server.port
        threading.Thread(target=firewall.serve_forever, args=[0.01]).start()
        try:
            address = f"postgresql://owner@127.0.0.1:{firewall.server_address[1]}/postgres"
            start_agent(deployment, address, SALES)
            assert query_agent_counts(deployment) == {"old": 1}
            firewall.generation += 1
            server.sql("UPDATE sales SET item = 'new'")
            assert query_agent_counts(deployment) == {"new": 1}
        finally:
            firewall.shutdown()


@pytest.mark.parametrize("password", ["plain", "a+b%41", "{a};b} "])
def test_psqlodbc_accepts_special_characters_in_credentials(server, tmp_path, password):
    server.sql(
        f"""SET client_min_messages = warning; DROP ROLE IF EXISTS "ann@shop";
        CREATE ROLE "ann@shop" LOGIN SUPERUSER PASSWORD '{password}'"""
    )
    (tmp_path / "password").write_text(password)
    login = "--source-user=ann@shop", f"--source-password-file={tmp_path}/password"
    assert mine_counts(f"one={get_odbc_address(server)}", SALES, *login) == {"old": 1}
