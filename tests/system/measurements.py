"""Reads the metrics and the peak memory of processes under test."""

import re
from pathlib import Path

from command_line import FEDMINE
from daemons import new_session

MIB = 1 << 20
# Peak memory is meaningless under a sanitizer, whose shadow memory and quarantine are resident.
IS_SANITIZED = re.search(rb"__[at]san_init", Path(FEDMINE).read_bytes()) is not None


def get_peak_resident_bytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024


def get_metrics(deployment, node="proxy"):
    """Maps each sample's name, with its labels, to its value."""
    session = new_session() if node == "proxy" else deployment.agent(node)._client.transport.session
    text = session.get(deployment.config(node)["server"]["listen"] + "metrics", timeout=30).text
    samples = (line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    return {name: float(value) for name, value in samples}


def get_call_count(deployment, operation_name, node="proxy"):
    name = f'fedmine_call_seconds_count{{operation="{operation_name}"}}'
    return get_metrics(deployment, node).get(name, 0)
