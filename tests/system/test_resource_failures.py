"""Fails each large allocation and each write of the daemons, one at a time; see shortage.c."""

import collections
import contextlib
import itertools
import json
import mmap
import os
import random
import re
import subprocess
from pathlib import Path

import pytest
from lxml import etree

from command_line import FEDMINE
from load_generator import REFRESH, parse_itemsets, build_elements
from daemons import Deployment, build_operation
from scripts import deploy_script
from stream_helpers import query_dataset, count_by_brute_force, get_itemset_counts, format_baskets

pytestmark = pytest.mark.heavy

NO_FAILURE, MEMORY, DISK = range(3)
NODES = ["proxy", "north", "south"]
SCRIPT = """
local found = fedmine.itemsets {dataset = "shop", min_count = %d, refresh = true}
fedmine.save(found, fedmine.params.path)
for _, each in ipairs(found.itemsets) do print(table.concat(each.items, " "), each.count) end
"""


class CommandError(Exception):
    pass


class FaultDeployment(Deployment):
    """Runs operations that verify their results under injected failures.

    `durability_checks` has a check for each acknowledged write.
    """

    def start(self, n_baskets, n_items):
        shim = self.directory / "fault_injection.so"
        source = Path(__file__).with_name("fault_injection_preload.c")
        subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", shim, source], check=True)
        with open(self.directory / "plan", "w+b") as file:
            file.truncate(16)
            self.plan = memoryview(mmap.mmap(file.fileno(), 16)).cast("i")
        rng = random.Random(1)
        names = [f"article-number-{number:010}" for number in range(n_items)]
        self.baskets = [rng.sample(names, 2) + ["bag"] for _ in range(n_baskets)]
        self.expected = {
            items: n for items, n in count_by_brute_force(self.baskets).items() if n >= 8
        }
        self.durability_checks = {}
        (self.directory / "all.dat").write_text(format_baskets(self.baskets))
        texts = format_baskets(self.baskets).splitlines()
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("LD_PRELOAD", str(shim))
            patch.setenv("FAULT_INJECTION_PLAN", str(self.directory / "plan"))
            self.up({"north": texts[::2], "south": texts[1::2]})
        deploy_script(self, "script", SCRIPT % 8)

    @contextlib.contextmanager
    def inject_failures(self, resource_kind, first, last):
        self.plan[1], self.plan[2], self.plan[3] = first, last, 0
        self.plan[0] = resource_kind
        try:
            yield
        finally:
            self.plan[0] = NO_FAILURE

    def attempt(self, *arguments):
        environment = {**os.environ, "FEDMINE_CONFIG": str(self.config_path("client"))}
        completed = subprocess.run(
            [FEDMINE, *arguments],
            cwd=self.directory,
            env=environment,
            capture_output=True,
            timeout=60,
        )
        if completed.returncode != 0:
            raise CommandError(completed.stderr.decode())
        return completed.stdout.decode()

    def add_site_log(self, rejection):
        """Adds the site's log to an error: without memory for TLS, it can only disconnect."""
        site = re.search(r"site (\w+): https://", rejection)
        return rejection + (self.log(site[1])[-500:] if site else "")

    def mine(self, *arguments):
        return self.attempt("itemsets", "--dataset=shop", "--min-count=8", "--refresh", *arguments)

    def check_result(self, text):
        assert get_itemset_counts(json.loads(text)) == self.expected

    def check_saved(self, path):
        self.check_result(self.attempt("knowledge", "show", path, "--format=json"))

    def check_no_duplicates(self, dataset):
        """Checks that a retry after a failure did not add the baskets twice."""
        result = query_dataset(self, "count", dataset, "--itemset=bag")
        assert (
            get_itemset_counts(result) == {"bag": len(self.baskets)} == {"bag": result["baskets"]}
        )

    def query(self, _):
        self.check_result(self.mine("--format=json"))

    def typed_query(self, _):
        query = (
            build_elements(dataset="shop", minCount=8) + REFRESH + build_elements(pageSize=100000)
        )
        response = self.post(build_operation("MineItemsets", query))
        if response.status_code != 200:
            raise CommandError(response.text)
        assert parse_itemsets(etree.fromstring(response.content)) == self.expected

    def upload(self, name):
        self.attempt("upload", "--dataset", name, "--site=north", "all.dat")
        self.durability_checks[name] = lambda: self.check_no_duplicates(name)

    def append(self, name):
        self.attempt("append", "--dataset", name, "--site=south", "--id=a", "--retry=0", "all.dat")
        self.durability_checks[name] = lambda: self.check_no_duplicates(name)

    def save(self, name):
        self.check_result(self.mine("--format=json", "--save", name))
        self.durability_checks[name] = lambda: self.check_saved(name)

    def job(self, name):
        fetch = ["job", "fetch", self.mine("--submit").strip(), "--format=json"]
        self.check_result(self.attempt(*fetch))
        self.durability_checks[name] = lambda: self.check_result(self.attempt(*fetch))

    def process(self, name):
        printed = self.attempt("process", "run", "script", f"--param=path={name}")
        actual = dict(line.split("\t") for line in printed.splitlines())
        assert {items: int(count) for items, count in actual.items()} == self.expected
        self.durability_checks[name] = lambda: self.check_saved(name)


OPERATIONS = ["query", "typed_query", "upload", "append", "save", "job", "process"]
# Each value is the resource, the number of failing calls, the basket and item counts, and a pattern
# that the error must match.
FAILURE_MODES = {
    "one allocation": (MEMORY, 1, (12000, 3000), "memory|malloc"),
    "one write": (DISK, 1, (100, 20), "disk|space"),
    "every later write": (DISK, 10**9, (100, 20), "disk|space"),
}


@pytest.mark.parametrize("operation_name", OPERATIONS)
@pytest.mark.parametrize("case", FAILURE_MODES)
def test_daemons_recover_from_resource_failures(tmp_path, case, operation_name):
    resource_kind, length, size, expected_error = FAILURE_MODES[case]
    with contextlib.closing(FaultDeployment(tmp_path)) as harness:
        harness.start(*size)
        outcomes = collections.Counter()
        for failing_call in itertools.count(1):
            name = f"try{failing_call}"
            try:
                with harness.inject_failures(
                    resource_kind, failing_call, failing_call + length - 1
                ):
                    getattr(harness, operation_name)(name)
                outcomes["right"] += 1
            except CommandError as rejection:
                assert re.search(expected_error, harness.add_site_log(str(rejection))), failing_call
                outcomes["refused"] += 1
                getattr(harness, operation_name)(name)
            if harness.plan[3] < failing_call:
                break
        print(f"{case}, {operation_name}: {dict(outcomes)}")
        # A query's only writes are to the cache and the logs, which it does not wait for.
        assert outcomes["refused"] > 0 or (resource_kind == DISK and "query" in operation_name)
        harness.query(None)
        for node in NODES:
            harness.kill(node)
        harness.fedmine("up", harness.root)
        for check in harness.durability_checks.values():
            check()
