"""PostgreSQL through libpq and ODBC, MariaDB through ODBC, and Mondrian through XMLA."""

import contextlib
import functools
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from command_line import FEDMINE, run_json_query
from daemons import wait_until
from graph_files import list_patterns
from source_checks import QUERY, mine_counts, query_agent_counts, start_agent
from tests import databases

pytestmark = pytest.mark.heavy

SALES = "--sql=SELECT sale, item FROM sales;"
COUNTS = {"a": 2, "čaj😀": 1, "a čaj😀": 1}
# Queries that return many rows immediately and then stall before the last row.
STALLING_SQL = {
    databases.Postgres: "SELECT n, 'a' FROM generate_series(1, 99999) n UNION ALL "
    "SELECT 0, pg_sleep((SELECT max(seconds) FROM stall))::text",
    databases.MariaDB: "SELECT seq, 'a' FROM seq_1_to_99999 UNION ALL "
    "SELECT 0, nullif(sleep((SELECT max(seconds) FROM stall)), 0)",
}
SLEEPING_COUNT_SQL = {
    databases.Postgres: "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'",
    databases.MariaDB: "SELECT count(*) FROM information_schema.processlist "
    "WHERE state = 'User sleep'",
}
STALLING_SQL[databases.PostgresOdbc] = STALLING_SQL[databases.Postgres]
SLEEPING_COUNT_SQL[databases.PostgresOdbc] = SLEEPING_COUNT_SQL[databases.Postgres]
MDX = """--mdx=SELECT [Measures].[Quantity] ON COLUMNS,
    NON EMPTY [Sale].[Number].Members * [Product].[Name].Members ON ROWS FROM [Sales]"""

postgres_only = pytest.mark.parametrize("running", [databases.Postgres], indirect=True)
mariadb_only = pytest.mark.parametrize("running", [databases.MariaDB], indirect=True)


@pytest.fixture(scope="module")
def get_server():
    """Starts each kind of server at most once, whatever the order of the tests."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda kind: stack.enter_context(databases.running(kind)))


@pytest.fixture(params=[databases.Postgres, databases.PostgresOdbc, databases.MariaDB])
def running(request, get_server):
    return get_server(request.param)


@pytest.fixture
def server(running):
    running.sql(
        "DROP TABLE IF EXISTS sales, stall; CREATE TABLE stall(seconds integer);"
        "CREATE TABLE sales(n integer, sale integer, item text); INSERT INTO stall VALUES (0);"
        "INSERT INTO sales VALUES (1, 1, 'a'), (2, 2, 'a'), (3, 1, 'čaj😀'), (4, 2, NULL)"
    )
    return running


@pytest.fixture
def login(tmp_path):
    (tmp_path / "password").write_text(databases.PASSWORD + "\n")
    return f"--source-user={databases.USER}", f"--source-password-file={tmp_path}/password"


def test_rows_come_in_any_order(server, login):
    assert mine_counts(f"one={server.address}", SALES, *login) == COUNTS


@postgres_only
def test_escape_sequences_are_decoded(server, login):
    sql = r"--sql=SELECT 1 AS sale, E'a\tb\\N\nc' AS item UNION SELECT NULL, 'd' -- remark"
    assert mine_counts(f"one={server.address}", sql, *login) == {"a\tb\\N\nc": 1}


@pytest.mark.parametrize(
    "sql",
    ["DELETE FROM sales RETURNING sale, item", "DROP TABLE sales", "COMMIT; DELETE FROM sales"],
)
def test_nothing_is_written(server, login, sql):
    mine_counts(f"one={server.address}", f"--sql={sql}", *login, fails=True)
    assert server.sql("SELECT count(*) FROM sales") == "4"


def test_password_is_never_exposed(server, login, deployment):
    start_agent(deployment, server.address, SALES, *login)
    assert query_agent_counts(deployment) == COUNTS
    (deployment.directory / "password").write_text("s3cret but wrong")
    server.stop()
    server.start()
    message = query_agent_counts(deployment, fails=True)
    assert "cannot connect" in message and databases.USER not in message
    arguments = Path(f"/proc/{deployment.pid('one')}/cmdline").read_text()
    for text in (
        message,
        arguments,
        deployment.log("one"),
        deployment.config_path("one").read_text(),
    ):
        assert "s3cret" not in text


def test_a_changed_row_shows_in_the_next_result(server, login, deployment):
    start_agent(deployment, server.address, SALES, *login)
    for item in "xyz":
        server.sql(f"UPDATE sales SET item = '{item}' WHERE n = 3")
        assert query_agent_counts(deployment) == {"a": 2, item: 1, f"a {item}": 1}


@postgres_only
@pytest.mark.parametrize("condition, reads", [("true", 0), ("now() > '2000-01-01'", 1)])
def test_unchanged_data_is_reread_only_for_time_dependent_sql(
    server, login, deployment, condition, reads
):
    def count_reads():
        return (server.directory / "log").read_text().count("COPY (")

    server.sql(f"ALTER ROLE {databases.USER} SET log_statement = 'all'")
    start_agent(
        deployment, server.address, f"--sql=SELECT sale, item FROM sales WHERE {condition}", *login
    )
    query_agent_counts(deployment)
    before = count_reads()
    assert query_agent_counts(deployment) == COUNTS
    assert before > 0 and min(count_reads() - before, 1) == reads


def test_custom_change_detection_query(server, login, deployment):
    start_agent(deployment, server.address, SALES, "--change-sql=SELECT max(n) FROM sales", *login)
    query_agent_counts(deployment)
    server.sql("UPDATE sales SET item = 'b' WHERE n = 3")
    assert query_agent_counts(deployment) == COUNTS
    server.sql("INSERT INTO sales VALUES (5, 2, 'b')")
    assert query_agent_counts(deployment) == {"a": 2, "b": 2, "a b": 2}


def test_only_new_rows_are_read(server, login, deployment):
    start_agent(
        deployment, server.address, "--sql=SELECT * FROM sales", "--increasing-column=N", *login
    )
    query_agent_counts(deployment)
    server.sql("UPDATE sales SET item = 'old' WHERE n = 1; INSERT INTO sales VALUES (9, 2, 'b')")
    assert query_agent_counts(deployment) == {**COUNTS, "b": 1, "a b": 1}


def test_database_outage_fails_one_query(server, login, deployment):
    start_agent(deployment, server.address, f"--sql={STALLING_SQL[type(server)]}", *login)
    server.sql("UPDATE stall SET seconds = 1000")
    with ThreadPoolExecutor() as pool:
        pending_query = pool.submit(query_agent_counts, deployment, fails=True)
        wait_until(lambda: server.sql(SLEEPING_COUNT_SQL[type(server)]) != "0")
        server.stop()
        server.start()
    assert "connection was lost" in pending_query.result()
    server.sql("UPDATE stall SET seconds = 0")
    assert query_agent_counts(deployment) == {"a": 99999}


def test_a_slow_query_names_the_setting(server, login):
    server.sql("UPDATE stall SET seconds = 1000")
    arguments = f"--sql={STALLING_SQL[type(server)]}", "--timeout-seconds=1", *login
    assert "timeout-seconds" in mine_counts(f"one={server.address}", *arguments, fails=True)
    wait_until(lambda: server.sql(SLEEPING_COUNT_SQL[type(server)]) == "0")


def interrupt_query(server, arguments, signal_number):
    server.sql("UPDATE stall SET seconds = 1000")
    with subprocess.Popen([FEDMINE, *QUERY, *arguments]) as client:
        try:
            wait_until(lambda: server.sql(SLEEPING_COUNT_SQL[type(server)]) != "0")
        finally:
            client.send_signal(signal_number)
    assert client.returncode == -signal_number
    wait_until(lambda: server.sql(SLEEPING_COUNT_SQL[type(server)]) == "0")


def test_sigint_cancels_the_backend(server, login):
    arguments = [f"one={server.address}", f"--sql={STALLING_SQL[type(server)]}", *login]
    interrupt_query(server, arguments, signal.SIGINT)


@postgres_only
def test_the_backend_stops_after_sigkill(server, login):
    sql = "--sql=SELECT 1, pg_sleep(1000)::text"
    interrupt_query(server, [f"one={server.address}", sql, *login], signal.SIGKILL)


@postgres_only
def test_a_cancelled_job_cancels_the_backend(server, login, deployment):
    def count_cancel_requests():
        return (
            (server.directory / "log").read_text().count("canceling statement due to user request")
        )

    start_agent(deployment, server.address, f"--sql={STALLING_SQL[type(server)]}", *login)
    previous_count = count_cancel_requests()
    arguments = ["--dataset=shop", f"--config={deployment.root}/client.conf"]
    interrupt_query(server, arguments, signal.SIGINT)
    wait_until(lambda: count_cancel_requests() > previous_count)


@mariadb_only
@pytest.mark.parametrize(
    "id_type, first_id, second_id",
    [
        ("float", "1234567", "1234568"),
        ("float", "1.0000001", "1.0000002"),
        ("double", "9007199254740990", "9007199254740991"),
        ("binary(16)", f"x'{'ff00' * 8}'", f"x'{'ff00' * 7}ff01'"),
        ("varbinary(4)", "x'0109'", "x'010a'"),
    ],
)
def test_distinct_ids_are_distinct_baskets(server, login, id_type, first_id, second_id):
    server.sql(
        f"CREATE OR REPLACE TABLE sales(sale {id_type}, item text);"
        f"INSERT INTO sales VALUES ({first_id}, 'a'), ({second_id}, 'a'), ({first_id}, 'b')"
    )
    assert mine_counts(f"one={server.address}", SALES, *login) == {"a": 2, "b": 1, "a b": 1}


@mariadb_only
def test_mariadb_values_have_canonical_text(server, login):
    server.sql(
        "CREATE OR REPLACE TABLE sales(a bit, z bit, b decimal(5, 2), c float, d varbinary(9),"
        "e binary(2));"
        "INSERT INTO sales VALUES (1, 0, 5, 0.1, 'tea', 'ab')"
    )
    options = "--sql=SELECT * FROM sales", "--layout=attributes", "--max-size=1"
    items = mine_counts(f"one={server.address}", *options, *login)
    assert set(items) == {"a=true", "z=false", "b=5", "c=0.1", "d=tea", r"e=\x6162"}


@pytest.fixture(scope="module")
def cube():
    with databases.running(databases.Mondrian) as server:
        yield server.address, "--cube-catalog=Shop"


def test_a_cube(cube):
    arguments = *cube, "--basket-column=Number", "--item-column=name"
    assert mine_counts(*arguments, MDX) == {
        "tea [green]": 3,
        "čaj & co": 2,
        "tea [green] čaj & co": 2,
    }
    assert "Absent" in mine_counts(*arguments, MDX.replace("[Sales]", "[Absent]"), fails=True)
    assert "must start with" in mine_counts(*arguments, "--mdx=UPDATE CUBE [Sales]", fails=True)


def test_the_null_member_is_neither_a_basket_nor_an_item(cube):
    result = run_json_query(
        "itemsets",
        *cube,
        "--basket-column=Number",
        "--item-column=name",
        MDX,
        "--min-count=1",
        "--max-size=1",
    )
    assert result["baskets"] == 3
    assert [itemset["items"] for itemset in result["itemsets"]] == [["tea [green]"], ["čaj & co"]]


def test_edges_and_vertices(server, login):
    edges = "--sql=SELECT sale AS graph, 1 AS source, 3 AS target FROM sales WHERE n = 1"
    vertices = "--vertex-sql=SELECT sale AS graph, n AS id, item AS label FROM sales"
    result = run_json_query(
        "graphs", f"one={server.address}", edges, vertices, *login, "--min-count=1"
    )
    assert (result["baskets"], list_patterns(result)) == (2, [(["a", "čaj😀"], [(0, 1, "")], 1)])


@postgres_only
def test_edges_and_vertices_come_from_one_snapshot(server, login):
    edges = "--sql=SELECT 1 AS graph, 1 AS source, 3 AS target FROM pg_sleep(1)"
    vertices = "--vertex-sql=SELECT sale AS graph, n AS id, item AS label FROM sales"
    with ThreadPoolExecutor() as pool:
        arguments = f"one={server.address}", edges, vertices, *login, "--min-count=1"
        pending_query = pool.submit(run_json_query, "graphs", *arguments)
        wait_until(
            lambda: pending_query.done() or server.sql(SLEEPING_COUNT_SQL[type(server)]) != "0"
        )
        server.sql("DELETE FROM sales")
    assert list_patterns(pending_query.result()) == [(["a", "čaj😀"], [(0, 1, "")], 1)]
