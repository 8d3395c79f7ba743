"""Mines all itemsets of a data source, through the command line or through an agent."""

import json
import os
import subprocess

import pytest

from command_line import FEDMINE

QUERY = ["itemsets", "--min-count=1", "--format=json"]

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change user or mount")


def parse_outcome(completed, fails):
    assert (completed.returncode != 0) == fails, completed.stderr
    if fails:
        return completed.stderr if isinstance(completed.stderr, str) else completed.stderr.decode()
    actual = json.loads(completed.stdout)["itemsets"]
    return {" ".join(sorted(itemset["items"])): itemset["count"] for itemset in actual}


def mine_counts(*arguments, fails=False, **options):
    command = [FEDMINE, *QUERY, *map(str, arguments)]
    return parse_outcome(
        subprocess.run(command, capture_output=True, timeout=120, **options), fails
    )


def start_agent(deployment, source, *options):
    deployment.fedmine("up", deployment.root, "--dataset=shop", f"one={source}", *options)


def query_agent_counts(deployment, fails=False):
    return parse_outcome(deployment.fedmine(*QUERY, "--dataset=shop", check=not fails), fails)


def create_certificate(directory, name):
    """Writes NAME.key and a self-signed NAME.crt for 127.0.0.1, and returns the latter's path."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    names = (
        f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.crt"
    )
    subprocess.run(f"{command} {names}".split(), cwd=directory, check=True, capture_output=True)
    return directory / f"{name}.crt"
