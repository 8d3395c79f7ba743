"""Generates and reads mappings for PostgreSQL, and for MariaDB through ODBC."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from command_line import run
from daemons import wait_until
from mappings import EDGES, mine_edge_counts, get_edge_counts, set_class_kinds
from tests import databases

pytestmark = pytest.mark.heavy

TABLES = """
CREATE TABLE "Good ware"(code varchar(9) PRIMARY KEY);
CREATE TABLE head(year integer, "No" integer, PRIMARY KEY ("No", year));
CREATE TABLE line(y integer, n integer, code varchar(9), PRIMARY KEY (y, n, code),
    FOREIGN KEY (n, y) REFERENCES head("No", year),
    FOREIGN KEY (code) REFERENCES "Good ware"(code));
CREATE TABLE swap(id integer PRIMARY KEY, y1 integer, n1 integer, y2 integer, n2 integer,
    FOREIGN KEY (n1, y1) REFERENCES head("No", year),
    FOREIGN KEY (n2, y2) REFERENCES head("No", year));
INSERT INTO "Good ware" VALUES ('tea');
INSERT INTO head VALUES (1, 23), (12, 3), (5, 5);
INSERT INTO line VALUES (1, 23, 'tea'), (5, 5, 'tea');
INSERT INTO swap VALUES (1, 1, 23, 12, 3);
"""
EXPECTED = {"head line Good ware": 2, "swap n1, y1 head": 1, "swap n2, y2 head": 1}


@pytest.fixture(scope="module", params=[databases.Postgres, databases.MariaDB])
def server(request):
    with databases.running(request.param) as server:
        server.sql(TABLES.replace('"', "`") if request.param is databases.MariaDB else TABLES)
        yield server


@pytest.fixture
def mapping(server, tmp_path):
    (tmp_path / "password").write_text(databases.PASSWORD + "\n")
    login = f"--source-user={databases.USER}", f"--source-password-file={tmp_path}/password"
    path = tmp_path / "erp.mapping"
    run("mapping", f"erp={server.address}", *login, "--output", path)
    path.write_text(set_class_kinds(path.read_text(), "head", "swap"))
    return path


def test_the_draft_has_composite_keys_and_relations(mapping):
    assert "link = n1, y1 -> head" in mapping.read_text()
    assert mine_edge_counts(mapping) == EXPECTED


def test_an_agent_sees_a_change(server, mapping, deployment):
    def query_edges():
        result = deployment.fedmine(*EDGES, "--dataset=erp", "--format=json").stdout
        return get_edge_counts(json.loads(result))

    deployment.fedmine("up", deployment.root, "--dataset=erp", mapping)
    assert query_edges() == query_edges() == EXPECTED
    server.sql("INSERT INTO swap VALUES (2, 5, 5, NULL, NULL)")
    try:
        assert query_edges() == {**EXPECTED, "swap n1, y1 head": 2}
    finally:
        server.sql("DELETE FROM swap WHERE id = 2")


def test_a_commit_during_the_read_is_not_seen(server, mapping):
    """Reading the first class takes two seconds, during which a row is added to a later class."""
    if isinstance(server, databases.Postgres):
        slow = 'SELECT code FROM "Good ware" WHERE pg_sleep(2 + 0 * length(code)) IS NOT NULL'
        sleeping_count_sql = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    else:
        slow = "SELECT code FROM `Good ware` WHERE sleep(2 + 0 * length(code)) = 0"
        sleeping_count_sql = (
            "SELECT count(*) FROM information_schema.processlist WHERE state = 'User sleep'"
        )
    mapping.write_text(mapping.read_text().replace("table = Good ware", f"sql = {slow}"))
    with ThreadPoolExecutor() as pool:
        pending_read = pool.submit(mine_edge_counts, mapping)
        wait_until(lambda: pending_read.done() or server.sql(sleeping_count_sql) == "1")
        server.sql("INSERT INTO swap VALUES (2, 5, 5, NULL, NULL)")
    server.sql("DELETE FROM swap WHERE id = 2")
    assert pending_read.result() == EXPECTED


@pytest.mark.parametrize("server", [databases.Postgres], indirect=True)
def test_other_schemas_are_reported(server, request):
    server.sql(
        """CREATE SCHEMA old; CREATE TABLE old.head(code varchar(9) REFERENCES "Good ware");
        INSERT INTO old.head VALUES ('tea')"""
    )
    request.addfinalizer(lambda: server.sql("DROP SCHEMA old CASCADE"))
    mapping = request.getfixturevalue("mapping")
    text = mapping.read_text()
    mapping.write_text(
        text.replace("old\ntable = head\nkind = master", "old\ntable = head\nkind = transactional")
    )
    assert mine_edge_counts(mapping) == {**EXPECTED, "old_head code Good ware": 1}
