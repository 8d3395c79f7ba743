"""The line that says how a file was read, and the commands that resolve an ambiguous file."""

import json
import shlex
import sqlite3
import subprocess

from command_line import FEDMINE
from test_uploads import get_counts, upload

SIZED_BASKETS = b"Order,Item 1,Item 2\n2,tea,jam\n1,rye,\n2,tea,rye\n"
SIZED_REPORT = (
    'read as CSV, baskets layout, comma-delimited, header, ignored "Order" (basket size): '
    "3 rows into 3 baskets"
)


def run_in(directory, *command):
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)


def test_each_file_is_reported_in_one_line(tmp_path):
    (tmp_path / "a.csv").write_bytes(SIZED_BASKETS)
    (tmp_path / "b.dat").write_text("tea jam\ntea\n")
    (tmp_path / "c.tlf").write_text("t # 0\nv 0 p\nv 1 q\ne 0 1 x\n")
    completed = run_in(tmp_path, FEDMINE, "itemsets", "a.csv", "b.dat", "--min-count=1")
    assert completed.stderr.splitlines()[:2] == [
        f"fedmine: a.csv: {SIZED_REPORT}",
        "fedmine: b.dat: read as FIMI, baskets layout: 2 rows into 2 baskets",
    ]
    completed = run_in(tmp_path, FEDMINE, "graphs", "c.tlf", "--min-count=1")
    assert "fedmine: c.tlf: read as gSpan: 1 graph\n" in completed.stderr


def test_every_suggested_command_succeeds(tmp_path):
    (tmp_path / "my data.csv").write_text("who,the sex,what\n1,f,a\n1,f,b\n2,m,a\n2,m,c\n")
    arguments = ["itemsets", "my data.csv", "--min-count", "1", "--format=json"]
    rejection = run_in(tmp_path, FEDMINE, *arguments)
    lines = rejection.stderr.splitlines()
    commands = [shlex.split(line) for line in lines if line.startswith("    ")]
    assert rejection.returncode != 0 and len(commands) > 1
    results = [json.loads(run_in(tmp_path, *command).stdout) for command in commands]
    assert {result["baskets"] for result in results} == {2, 4}


def test_only_the_sender_receives_the_report_and_legacy_uploads_keep_their_baskets(isolated_shop):
    shop = isolated_shop
    assert SIZED_REPORT in upload(shop, SIZED_BASKETS, name="a.csv", dataset="sized").stderr
    for command in ("uploads", "describe"):
        completed = shop.fedmine(command, "--dataset", "sized", "--format", "json")
        assert "Order" not in completed.stdout + completed.stderr
    shop.kill("north")
    shop.fedmine("up", shop.root)
    assert get_counts(shop, "sized") == (3, {"tea": 2, "jam": 1, "rye": 2})

    shop.kill("north")
    (index_path,) = (shop.root / "north").rglob("uploads.db")
    with sqlite3.connect(index_path) as index:
        index.executescript(
            "ALTER TABLE uploads DROP checksum; ALTER TABLE uploads DROP uses_legacy_rules;"
            "PRAGMA user_version = 1"
        )
    index.close()
    shop.fedmine("up", shop.root)
    assert get_counts(shop, "sized") == (2, {"tea": 1, "jam": 1, "rye": 2})
