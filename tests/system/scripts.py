"""Deploys and runs Lua scripts through the command line."""

import json

from command_line import ROOT
from daemons import wait_until

EXAMPLES = ROOT / "examples"


def deploy_script(deployment, name, source, *arguments, check=True):
    data = source if isinstance(source, bytes) else source.encode()
    (deployment.directory / f"{name}.lua").write_bytes(data)
    return deployment.fedmine("process", "deploy", f"{name}.lua", *arguments, check=check)


def run_script(deployment, source, *arguments, check=True, name="script"):
    deploy_script(deployment, name, source)
    return deployment.fedmine("process", "run", name, *arguments, check=check)


def submit_run(deployment, name, *arguments):
    return deployment.fedmine("process", "run", name, "--submit", *arguments).stdout.strip()


def query_rows(deployment, *arguments):
    (actual,) = json.loads(deployment.fedmine(*arguments, "--format=json").stdout).values()
    return actual


def get_run_history(deployment, name):
    return query_rows(deployment, "process", "history", name)


def get_run_states(deployment, name):
    return [row["state"] for row in get_run_history(deployment, name)]


def get_run_output(deployment, argument, check=True):
    return deployment.fedmine("process", "output", argument, check=check).stdout


def wait_for_runs(deployment, name, n_runs):
    wait_until(lambda: get_run_states(deployment, name).count("done") >= n_runs)
    return get_run_history(deployment, name)
