"""Reading an SQLite database must not block the application that owns it."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from command_line import FEDMINE, run_json_query
from daemons import wait_until
from source_checks import (
    QUERY,
    mine_counts,
    needs_root,
    parse_outcome,
    query_agent_counts,
    start_agent,
)

OWNER_ID, READER_ID = 61001, 61002
CLOCK_TICK_S = 0.05
SALES = "--sql=SELECT sale, item FROM sales"
CREATE_TABLE = "CREATE TABLE sales(sale, item); INSERT INTO sales VALUES (1, 'a')"
NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {}) "
# This scans two tables, with a long computation between them.
SLOW_QUERY = (
    "--sql=SELECT sale, item FROM sales UNION ALL "
    f"SELECT * FROM ({NUMBERS.format(3_000_000)} SELECT i, 'none' FROM n WHERE i < 0) UNION ALL "
    "SELECT sale, item FROM returns"
)
OWNER_SCRIPT = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
for line in sys.stdin:
    database.executescript(line)
    print("done", flush=True)
database.close()
"""


@pytest.fixture
def shared_path():
    """A database path in a directory that every user can write, beside a copy of the client."""
    with tempfile.TemporaryDirectory(prefix="fedmine-sqlite-") as directory:
        os.chmod(directory, 0o777)
        shutil.copy(FEDMINE, directory)
        yield Path(directory) / "shop.db"


@contextlib.contextmanager
def connect_as_owner(path):
    """Yields a function that runs SQL on one connection, as the database's owner."""
    with subprocess.Popen(
        ["/usr/bin/python3", "-c", OWNER_SCRIPT, path],
        user=OWNER_ID,
        umask=0o022,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as owner:

        def execute(sql):
            print(sql, file=owner.stdin, flush=True)
            assert owner.stdout.readline() == "done\n"

        yield execute


def read_as_other_user(path, fails=False):
    command = [path.parent / "fedmine", *QUERY, path, SALES]
    completed = subprocess.run(command, user=READER_ID, cwd=path.parent, capture_output=True)
    assert READER_ID not in {file.stat().st_uid for file in path.parent.iterdir()}
    return parse_outcome(completed, fails)


@needs_root
def test_another_user_leaves_no_wal_files(shared_path):
    with connect_as_owner(shared_path) as execute:
        execute(f"PRAGMA journal_mode = WAL; {CREATE_TABLE}")
    assert read_as_other_user(shared_path) == {"a": 1}
    with connect_as_owner(shared_path) as execute:
        execute("INSERT INTO sales VALUES (2, 'b')")
        assert read_as_other_user(shared_path) == {"a": 1, "b": 1}
        execute("INSERT INTO sales VALUES (3, 'b')")
    shared_path.parent.chmod(0o755)
    assert read_as_other_user(shared_path) == {"a": 1, "b": 2}


@needs_root
def test_only_the_owner_recovers_a_wal_file_without_its_index(shared_path):
    copy_path = shared_path.with_name("copy.db")
    with connect_as_owner(shared_path) as execute:
        execute(f"PRAGMA journal_mode = WAL; {CREATE_TABLE}")
        for suffix in "", "-wal":
            shutil.copy(f"{shared_path}{suffix}", f"{copy_path}{suffix}")
    assert "no -shm file" in read_as_other_user(copy_path, fails=True)
    assert mine_counts(copy_path, SALES) == {"a": 1}


def connect(path):
    return contextlib.closing(sqlite3.connect(path, isolation_level=None, timeout=60))


def test_an_agent_follows_a_wal_database_that_is_opened_and_closed(deployment):
    path = deployment.directory / "shop.db"
    with connect(path) as database:
        database.executescript(f"PRAGMA journal_mode = WAL; {CREATE_TABLE}")
    start_agent(deployment, path, SALES)
    for item in "bc":
        with connect(path) as database:
            database.execute("UPDATE sales SET item = ?", [item])
        assert query_agent_counts(deployment) == query_agent_counts(deployment) == {item: 1}
    with connect(path) as database:
        for item in "de":
            database.execute("UPDATE sales SET item = ?", [item])
            assert query_agent_counts(deployment) == query_agent_counts(deployment) == {item: 1}


def get_cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize("journal_mode", ["DELETE", "WAL"])
@pytest.mark.parametrize("is_idle", [False, True], ids=["busy", "idle"])
def test_a_writer_commits_during_a_long_read(tmp_path, journal_mode, is_idle):
    path = tmp_path / "shop.db"
    with connect(path) as database:
        database.executescript(
            f"PRAGMA journal_mode = {journal_mode}; {CREATE_TABLE};"
            "CREATE TABLE returns AS SELECT * FROM sales"
        )
    if is_idle:
        os.utime(path, (0, 0))
        wait_until(lambda: time.time() - path.stat().st_ctime > CLOCK_TICK_S)
    command = [FEDMINE, *QUERY, path, SLOW_QUERY]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as reader:
        wait_until(lambda: get_cpu_seconds(reader) >= 0.15)
        with connect(path) as database:
            database.executescript(
                "PRAGMA busy_timeout = 0; BEGIN; UPDATE sales SET item = 'b';"
                "UPDATE returns SET item = 'b'; COMMIT; PRAGMA wal_checkpoint"
            )
        assert reader.poll() is None
        output = reader.communicate()
    completed = subprocess.CompletedProcess(command, reader.returncode, *output)
    # A busy database is read from a copy. The read of an idle one restarts after the commit.
    assert parse_outcome(completed, fails=False) == {"b" if is_idle else "a": 1}


def test_values_have_canonical_text(tmp_path):
    path = tmp_path / "shop.db"
    with connect(path) as database:
        database.executescript(
            "CREATE TABLE t(a BOOLEAN, b BOOLEAN, c REAL, d REAL, e BLOB, f BLOB, g TEXT, h INT);"
            "INSERT INTO t VALUES (1, 0, 5, 0.1 + 0.2, x'0109', CAST('tea' AS BLOB), '5.00', 1)"
        )
    items = mine_counts(path, "--sql=SELECT * FROM t", "--layout=attributes", "--max-size=1")
    expected = r"a=true b=false c=5 d=0.30000000000000004 e=\x0109 f=tea g=5.00 h=1"
    assert set(items) == set(expected.split())


@pytest.fixture
def orders_path(tmp_path):
    with connect(tmp_path / "shop.db") as database:
        database.executescript(
            "CREATE TABLE Sale(id, item, paid BOOLEAN); CREATE TABLE Line(sale);"
            "INSERT INTO Sale VALUES (1, 'a', 1), (2, 'b', 0), (3, 'a', 1);"
            "INSERT INTO Line VALUES (1), (2), (3)"
        )
    return tmp_path / "shop.db"


@pytest.mark.parametrize("condition", ["paid=true", "paid=1", "paid!=f"])
def test_a_filter_accepts_each_spelling_of_a_boolean(orders_path, condition):
    options = "--sql=SELECT * FROM Sale", "--basket-column=id", "--item-column=item"
    assert mine_counts(orders_path, *options, f"--where={condition}") == {"a": 2}


def test_a_formula_counts_a_boolean_as_a_number(orders_path):
    mapping_path = orders_path.with_suffix(".mapping")
    mapping_path.write_text(
        "[database shop]\nsource = shop.db\n[class Sale]\nkind = transactional\nkey = id\n"
        "[class Line]\nkind = transactional\nlink = sale -> Sale\n"
        "[graphs]\nkeep = sum(Sale.paid) = 1\n"
    )
    assert run_json_query("graphs", mapping_path, "--min-count=1")["baskets"] == 2
