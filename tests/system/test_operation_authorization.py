"""Checks that every operation in the WSDL rejects a caller without the required permission."""

import pytest

from accounts import add_user, parse_fault
from conftest import SHOP
from wsdl_helpers import DEFAULTS_BY_NAME, OPERATIONS, build_request, get_default_text
from daemons import Deployment

# These operations address only the caller's resources, so another user's is reported as not found.
OWNER_SCOPED_OPERATIONS = {
    *("GetPage", "GetJob", "GetJobResult", "FetchPacked", "CancelJob", "DeleteJob"),
    *("GetProcess", "RemoveProcess", "GetProcessRun", "StopProcess"),
    *("RunProcess", "SetProcessTriggers", "GetWatch", "RemoveWatch"),
}
# These operations succeed for any user, and disclose none of the administrator's resources.
UNRESTRICTED_OPERATIONS = {
    "ListUsers",
    "GetProgress",
    "ListProcesses",
    "ListProcessRuns",
    "DeployProcess",
}
UNRESTRICTED_OPERATIONS |= {"ListWatches", "PollEvents", "ListDeliveries"}
# A user without permissions may still manage their own account, processes and watches.
WITHOUT_PERMISSIONS = {
    *("ListUsers", "ListProcesses", "ListProcessRuns", "ListWatches", "RemoveWatch", "PollEvents"),
    *("GetProcess", "RemoveProcess", "GetProcessRun", "StopProcess", "ListDeliveries"),
}
# Only the CLI sends attachments; test_access.py covers these operations.
WITH_ATTACHMENT = {"ConsultPacked"}

# Optional elements without which a request would be rejected as invalid.
REQUIRED_ELEMENTS = {"dataset", "path", "grant", "MineItemsets", "id", "basket", "group"}
VALUE_OVERRIDES = {"DeployProcess": {"name": "fresh"}}


@pytest.fixture(scope="module")
def populated_shop(tmp_path_factory):
    instance = Deployment(tmp_path_factory.mktemp("walked"))
    try:
        instance.up(SHOP)
        instance.fedmine("rules", "--dataset=shop", "--min-count=2", "--save=shop/rules")
        job = instance.fedmine(
            "itemsets", "--dataset=shop", "--min-count=2", "--submit"
        ).stdout.strip()
        page = instance.zeep().MineItemsets(minCount=1, pageSize=1).nextPage
        (instance.directory / "admin.lua").write_text('print("bread")')
        instance.fedmine("process", "deploy", "admin.lua")
        instance.fedmine("process", "run", "admin")
        instance.fedmine("watch", "add", "count", "admin", "--itemset=bread", "--above=1%")
        instance.values = {**DEFAULTS_BY_NAME, "id": job, "token": page}
        instance.unprivileged_user = add_user(instance, "nobody")
        instance.other_dataset_user = add_user(
            instance, "stranger", "administer=shopping", "administer=/shopping"
        )
        yield instance
    finally:
        instance.close()


def build_minimal_request(deployment, name):
    """Builds the minimal request for the operation `name` on the administrator's resources."""
    values = {**deployment.values, **VALUE_OVERRIDES.get(name, {})}
    return build_request(
        name,
        lambda element, optional: not optional or element in REQUIRED_ELEMENTS,
        lambda element, kind: get_default_text(element, kind, values),
    )


def test_every_operation_needs_credentials(populated_shop):
    assert len(OPERATIONS) > 40
    for name in OPERATIONS:
        response = populated_shop.post(build_minimal_request(populated_shop, name), auth=None)
        assert (name, response.status_code, parse_fault(response)[0]) == (name, 401, "Unauthorized")


def test_every_operation_rejects_a_user_without_permissions(populated_shop):
    codes = {
        n: parse_fault(
            populated_shop.unprivileged_user.post(build_minimal_request(populated_shop, n))
        )[0]
        for n in OPERATIONS
    }
    assert {n for n in OPERATIONS if codes[n] != "Forbidden"} == WITHOUT_PERMISSIONS


def test_every_operation_rejects_a_user_of_another_dataset(populated_shop):
    mismatches = {}
    for name in sorted(set(OPERATIONS) - WITH_ATTACHMENT):
        response = populated_shop.other_dataset_user.post(
            build_minimal_request(populated_shop, name)
        )
        expected = "NotFound" if name in OWNER_SCOPED_OPERATIONS else "Forbidden"
        if name in UNRESTRICTED_OPERATIONS:
            expected = None
            assert not any(
                argument in response.text for argument in ("bread", ">admin<", ">shop<")
            ), name
        if parse_fault(response)[0] != expected:
            mismatches[name] = parse_fault(response)
    assert mismatches == {}
