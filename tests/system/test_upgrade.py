"""The state written by every released version is fully readable by this version."""

import json
import lzma
import shutil

import pytest

from upgrade_fixture_writer import (
    FIXTURE_DIRECTORY,
    extract_state,
    read_stable_output,
    reopen_deployment,
)

VERSIONS = sorted(path.stem for path in FIXTURE_DIRECTORY.glob("*.jsonl"))


def select_known_fields(actual, expected):
    """Returns `actual` without the fields that are absent from `expected`."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {
            key: select_known_fields(entry, expected[key])
            for key, entry in actual.items()
            if key in expected
        }
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(select_known_fields, actual, expected))
    return actual


def assert_contents(deployment, version, skipped_commands=()):
    for line in (FIXTURE_DIRECTORY / f"{version}.jsonl").read_text().splitlines():
        arguments, expected = json.loads(line)
        if arguments[0] not in skipped_commands:
            assert (
                select_known_fields(read_stable_output(deployment, arguments), expected) == expected
            ), arguments
    assert deployment.fedmine("process", "run", "hello").stdout == "hello\tworld\n"


def test_upgrade_fixture_exists():
    assert VERSIONS


@pytest.mark.parametrize("version", VERSIONS)
def test_upgrade_fixture_is_fully_readable(deployment, version):
    extract_state(deployment, version)
    reopen_deployment(deployment)
    assert_contents(deployment, version)
    assert "RunProcess" in deployment.fedmine("audit").stdout


@pytest.mark.parametrize("version", VERSIONS)
def test_a_stored_backup_restores_whole(deployment, version):
    extract_state(deployment, version)
    shutil.rmtree(deployment.root / "proxy/state")
    backup_path = deployment.directory / "proxy.backup"
    backup_path.write_bytes(
        lzma.decompress((FIXTURE_DIRECTORY / f"{version}.backup.xz").read_bytes())
    )
    deployment.fedmine("up", deployment.root)
    deployment.fedmine("restore", backup_path)
    reopen_deployment(deployment)
    # A backup holds no accounts.
    assert_contents(deployment, version, skipped_commands=["users"])
