"""Sends baskets to the site `north` of a deployment, and inspects what its daemons store."""

import json
import sqlite3
import subprocess
from contextlib import closing

from daemons import BIN


def upload_baskets(deployment, upload_id, text, *options, dataset="shop", check=True):
    (deployment.directory / f"{upload_id}.dat").write_text(text)
    target = ["--dataset", dataset, "--site=north", "--id", upload_id]
    return deployment.fedmine("upload", *target, *options, f"{upload_id}.dat", check=check)


def append_baskets(deployment, dataset, text, check=True):
    (deployment.directory / "appended.dat").write_text(text)
    options = ["--dataset", dataset, "--site=north"]
    return deployment.fedmine("append", *options, "appended.dat", check=check)


def count_items(deployment, dataset, *options, min_count=1):
    arguments = ["itemsets", "--dataset", dataset, f"--min-count={min_count}", "--max-size=1"]
    result = json.loads(deployment.fedmine(*arguments, *options, "--format=json").stdout)
    return {itemset["items"][0]: itemset["count"] for itemset in result["itemsets"]}


def run_daemon(deployment, node, *arguments):
    """Runs the node's program on its configuration file, and waits for it to exit."""
    program = BIN / ("fedmine-proxy" if node == "proxy" else "fedmine-agent")
    command = [program, *arguments, "--config", deployment.config_path(node)]
    return subprocess.run(command, capture_output=True, text=True, timeout=20)


def get_startup_error(deployment, node):
    result = run_daemon(deployment, node)
    assert result.returncode != 0
    return result.stderr


def run_sql(path, sql, *parameters):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql, parameters).fetchall()


def replace_bytes(path, old, new):
    content = path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new))
