"""Helpers that add users to a test deployment and send signals to its daemons."""

import contextlib
import copy
import json
import os
import signal
from pathlib import Path

from lxml import etree

from daemons import wait_until


def parse_fault(response):
    """Returns the code and message of a SOAP fault, or (None, None) if there is no fault."""
    fault_detail = etree.fromstring(response.content).find(".//{urn:fedmine:1}Problem")
    if fault_detail is None:
        return None, None
    return fault_detail.findtext("{*}code"), fault_detail.findtext("{*}message")


def create_user_view(deployment, name, password):
    """Returns a copy of `deployment` with the user's credentials, valid only for client calls."""
    view = copy.copy(deployment)
    view.root = deployment.directory / f"user-{name}"
    view.root.mkdir(exist_ok=True)
    path = view.config_path("client")
    path.write_text(f"[proxy]\nurl = {deployment.url}\nuser = {name}\npassword = {password}\n")
    path.chmod(0o600)
    return view


def add_user(deployment, name, *permissions):
    password = deployment.fedmine("user", "add", name, *permissions).stdout.strip()
    return create_user_view(deployment, name, password)


def run_json_query(deployment, *arguments):
    return json.loads(deployment.fedmine(*arguments, "--format=json").stdout)


def get_denial_message(deployment, *arguments):
    """Runs a command that must fail with "access denied", and returns its stderr."""
    completed = deployment.fedmine(*arguments, check=False)
    assert (completed.returncode, completed.stdout) == (6, ""), completed.stderr
    return completed.stderr


def suspend_process(pid):
    """Sends SIGSTOP and waits until every thread has stopped, since delivery is asynchronous."""

    def has_stopped(thread):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return "\nState:\tT" in (thread / "status").read_text()
        return True

    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: all(map(has_stopped, Path(f"/proc/{pid}/task").iterdir())))


@contextlib.contextmanager
def suspended_process(pid):
    suspend_process(pid)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def reload_config(deployment, node):
    """Sends SIGHUP to `node` and returns the log line that reports the reload."""

    def list_reload_lines():
        return [line for line in deployment.log(node).splitlines() if " reload" in line]

    before = len(list_reload_lines())
    os.kill(deployment.pid(node), signal.SIGHUP)
    wait_until(lambda: len(list_reload_lines()) > before)
    return list_reload_lines()[-1]


def set_policy(deployment, site, **settings):
    deployment.edit(site, "policy", settings)
    assert reload_config(deployment, site).endswith("reloaded the configuration")
