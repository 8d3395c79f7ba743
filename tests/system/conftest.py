import signal

import pytest

from daemons import Deployment

# A shell starts background jobs with SIGINT ignored, which the programs under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

SHOP = {
    "north": ["bread butter"] * 4 + ["bread butter čaj", "milk"],
    "south": ["bread milk"] * 2 + ["milk čaj", "bread"],
}


@pytest.fixture
def deployment(tmp_path):
    """Yields a deployment in an empty directory, and stops its daemons afterwards."""
    instance = Deployment(tmp_path)
    yield instance
    instance.close()


@pytest.fixture
def isolated_shop(deployment):
    """Returns a two-site deployment that the test may reconfigure or damage."""
    return deployment.up(SHOP)


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """Yields a two-site deployment with a hierarchy, shared by tests that do not modify it."""
    instance = Deployment(tmp_path_factory.mktemp("shop"))
    (instance.directory / "groups.csv").write_text(
        "item,aisle\nbread,bakery\nbutter,dairy\nmilk,dairy\nčaj,drinks\n"
    )
    try:
        yield instance.up(SHOP, "--hierarchy", "groups.csv")
    finally:
        instance.close()


def pytest_make_parametrize_id(val, argname):
    """Keeps test IDs identical across parallel workers: gzip data contains a timestamp."""
    return argname if isinstance(val, bytes) else None
