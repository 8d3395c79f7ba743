"""A proxy and agents that are set up with `init` and `enrol` instead of `fedmine up`."""

import contextlib
import json
import os
import signal
import subprocess

from daemons import BIN, wait_until
from tests.ports import free_port

BASKETS = {
    "north": ["bread butter"] * 6 + ["milk"] * 5,
    "south": ["bread milk"] * 7,
    "west": ["bread"] * 100,
}


def issue_certificate(directory, stem, name, signer=None, extension="extendedKeyUsage=serverAuth"):
    """Creates a key and certificate with openssl. If `extension` is None, it creates a CA."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc".split()
    command += ["-subj", f"/CN={name}", "-keyout", f"{stem}.key", "-out", f"{stem}.crt"]
    if signer:
        command += ["-CA", f"{signer}.crt", "-CAkey", f"{signer}.key"]
    if extension:
        command += ["-addext", extension, "-addext", "basicConstraints=CA:FALSE"]
    subprocess.run(command, cwd=directory, check=True, capture_output=True)


class ManualDeployment:
    def __init__(self, directory):
        self.directory = directory
        self.running = {}
        # Maps each node to a prefix for its commands. The client uses the proxy's prefix.
        self.prefixes = {}

    def run(self, program, *arguments, check=True, node="proxy", **options):
        completed = subprocess.run(
            [*self.prefixes.get(node, []), BIN / program, *map(str, arguments)],
            cwd=self.directory,
            env={**os.environ, "FEDMINE_CONFIG": "proxy/client.conf"},
            capture_output=True,
            text=True,
            timeout=120,
            **options,
        )
        assert check is None or (completed.returncode == 0) == check, completed.stderr
        assert "Sanitizer" not in completed.stderr, completed.stderr
        return completed

    def fedmine(self, *arguments, check=True):
        return self.run("fedmine", *arguments, check=check)

    def json(self, *arguments):
        return json.loads(self.fedmine(*arguments, "--format=json").stdout)

    def init(self, *options, host="127.0.0.1", settings=""):
        """Initializes and starts the proxy. `settings` is added to the [sites] section."""
        self.port, self.site_port = free_port(), free_port()
        ports = ["--port", self.port, "--site-port", self.site_port]
        self.run("fedmine-proxy", "init", "proxy", "--host", host, *ports, *options)
        self.replace("proxy", "[sites]\n", f"[sites]\n{settings}\n")
        return self.start("proxy")

    def config_path(self, node):
        return self.directory / node / ("proxy.conf" if node == "proxy" else "agent.conf")

    def replace(self, node, old, new):
        text = self.config_path(node).read_text()
        assert old in text
        self.config_path(node).write_text(text.replace(old, new))

    def start(self, node):
        program = BIN / ("fedmine-proxy" if node == "proxy" else "fedmine-agent")
        pid = self.directory / node / "pid"
        pid.unlink(missing_ok=True)
        command = [program, "--config", self.config_path(node), "--pid-file", pid]
        with open(self.directory / node / "log", "a") as log:
            process = subprocess.Popen([*self.prefixes.get(node, []), *command], stderr=log)
        self.running[node] = process
        wait_until(lambda: process.poll() is not None or (pid.exists() and pid.read_text()))
        assert process.poll() is None, self.log(node)
        return self

    def stop(self, node):
        process = self.running.pop(node)
        process.send_signal(signal.SIGCONT)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0, self.log(node)

    def close(self):
        with contextlib.ExitStack() as stack:
            for node in self.running:
                stack.callback(self.stop, node)

    def log(self, node):
        return (self.directory / node / "log").read_text()

    def invite(self, *arguments):
        return self.fedmine("site", "invite", *arguments).stdout.strip()

    def enroll(self, node, token, *options, dataset="shop", check=True):
        source = self.directory / f"{node}.dat"
        if not source.exists():
            source.write_text("\n".join(BASKETS.get(node, BASKETS["west"])) + "\n")
        dataset_options = ["--dataset", dataset]
        if not any(str(option).split("=")[0] == "--source" for option in options):
            dataset_options += ["--source", source.name]
        if not any(str(option).startswith("--disclosure") for option in options):
            dataset_options += ["--disclosure=exact"]
        arguments = ["enrol", node, token, *dataset_options, *options]
        return self.run("fedmine-agent", *arguments, check=check, node=node)

    def join(self, site, *options, invitation=()):
        self.enroll(site, self.invite(site, "shop", *invitation), *options)
        self.start(site).wait_for_site(site)
        return self

    def wait_for_site(self, site, dataset="shop"):
        def is_site_up():
            sites = self.json("sites")["sites"]
            return (dataset, site, "up") in {(s["dataset"], s["name"], s["state"]) for s in sites}

        wait_until(is_site_up)

    def list_enrollments(self):
        return {row["site"]: row for row in self.json("site", "list")["enrolments"]}

    def count_bread_baskets(self, *options):
        """Returns the count of the item "bread", which identifies the participating sites."""
        result = self.json("itemsets", "--dataset=shop", "--min-count=5", *options)
        return next(row["count"] for row in result["itemsets"] if row["items"] == ["bread"])

    def get_query_error(self):
        return self.fedmine("itemsets", "--dataset=shop", "--min-count=5", check=False).stderr
