"""The proxy and an agent use only the encodings and steps that the other has listed in OpenJob."""

import contextlib
import json
import random
import re
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from unittest import mock

import pytest

from daemons import Deployment
from fault_injection_proxy import FaultInjectionProxy

MessageFilter = Callable[[bytes], bytes]

UPGRADE_STEP = "upgrade fedmine-agent at the site"


def generate_baskets(seed: int) -> list[str]:
    rng = random.Random(seed)
    return [" ".join(rng.sample("abcdefghij", 6)) for _ in range(40)]


def replace_in_body(message: bytes, pattern: bytes, replacement: bytes) -> bytes:
    """Replaces `pattern` in the body of the HTTP `message`, and updates its Content-Length."""
    head, body = message.split(b"\r\n\r\n", 1)
    body = re.sub(pattern, replacement, body)
    return re.sub(rb"(Content-Length: )\d+", b"\\g<1>%d" % len(body), head) + b"\r\n\r\n" + body


def replace_capabilities(element: bytes, attribute: bytes) -> MessageFilter:
    """Returns a filter that replaces the capability list of `element` with `attribute`."""
    pattern = rb'(<site:%s) capabilities="[^"]*"' % element
    return lambda message: replace_in_body(message, pattern, rb"\1" + attribute)


@dataclass
class FilteredDeployment:
    deployment: Deployment
    relay: FaultInjectionProxy

    def run_query(
        self, message_filter: MessageFilter, *options: str, should_succeed: bool = False
    ) -> subprocess.CompletedProcess[str]:
        """Mines itemsets, and applies `message_filter` to each message of the site south."""

        async def intercept(_job: int, _number: int, message: bytes) -> bytes:
            return message_filter(message)

        self.relay.reset(intercept)
        arguments = ["--dataset=shop", "--min-count=8", "--refresh", "--threads=1", "--format=json"]
        return self.deployment.fedmine("itemsets", *arguments, *options, check=should_succeed)

    def get_result(self, message_filter: MessageFilter, *options: str) -> dict:
        completed = self.run_query(message_filter, *options, should_succeed=True)
        return json.loads(completed.stdout)


@pytest.fixture(scope="module")
def filtered_deployment(tmp_path_factory: pytest.TempPathFactory) -> Iterator[FilteredDeployment]:
    with contextlib.closing(Deployment(tmp_path_factory.mktemp("capabilities"))) as deployment:
        deployment.up({"north": generate_baskets(1), "south": generate_baskets(2)})
        with contextlib.closing(FaultInjectionProxy(deployment, "south", False)) as relay:
            deployment.configure("proxy", "jobs", {"max-jobs": 100})
            yield FilteredDeployment(deployment, relay)


@pytest.fixture(scope="module")
def expected_result(filtered_deployment: FilteredDeployment) -> dict:
    result = filtered_deployment.get_result(bytes)
    assert len(result["itemsets"]) > 100
    return result


@pytest.mark.parametrize(
    "attribute, is_bit_packed",
    [
        (b"", False),
        (b' capabilities="bit-packed-counts-2"', False),
        (b' capabilities="unknown-feature bit-packed-counts"', True),
    ],
)
def test_agent_bit_packs_counts_only_if_the_proxy_lists_the_capability(
    filtered_deployment: FilteredDeployment,
    expected_result: dict,
    attribute: bytes,
    is_bit_packed: bool,
) -> None:
    result = filtered_deployment.get_result(replace_capabilities(b"OpenJob", attribute))
    assert result["itemsets"] == expected_result["itemsets"]
    assert result["wire_bytes"] >= expected_result["wire_bytes"]
    assert (result["wire_bytes"] == expected_result["wire_bytes"]) == is_bit_packed


def test_query_fails_only_if_it_requires_a_capability_that_a_site_lacks(
    filtered_deployment: FilteredDeployment, expected_result: dict
) -> None:
    remove_capabilities = replace_capabilities(b"OpenJobResponse", b"")
    for message_filter, algorithm in [(bytes, "fp-growth"), (remove_capabilities, "auto")]:
        result = filtered_deployment.get_result(message_filter, f"--algorithm={algorithm}")
        assert result["itemsets"] == expected_result["itemsets"]
    completed = filtered_deployment.run_query(remove_capabilities, "--algorithm=fp-growth")
    assert completed.stdout == ""
    assert "site south: the agent is too old for --algorithm fp-growth" in completed.stderr
    assert UPGRADE_STEP in completed.stderr


@pytest.mark.parametrize("is_outdated", [True, False])
def test_rejected_query_names_the_upgrade_step_only_if_the_agent_is_outdated(
    filtered_deployment: FilteredDeployment, is_outdated: bool
) -> None:
    relay = filtered_deployment.relay
    remove_capabilities = replace_capabilities(b"PingResponse", b"")

    def change_query_type(message: bytes) -> bytes:
        message = replace_in_body(message, rb"question>itemsets<", rb"question>new-type<")
        return remove_capabilities(message) if is_outdated else message

    # The relay otherwise passes only the messages of a job to the filter, and a ping has no job.
    with mock.patch.object(relay, "get_job_index", return_value=0):
        completed = filtered_deployment.run_query(change_query_type)
    assert completed.stdout == ""
    assert "site south: " in completed.stderr and "new-type" in completed.stderr
    assert (UPGRADE_STEP in completed.stderr) == is_outdated
