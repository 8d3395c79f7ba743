"""Fixtures for a small deployment and its web console in headless Chromium."""

import json
import os
import subprocess

import pytest

from daemons import BIN, Deployment

SITES = {
    "north": ["bread butter"] * 4 + ["bread butter čaj", "milk"],
    "south": ["bread milk"] * 2 + ["milk čaj", "bread"],
}
RULES = {"dataset": "shop", "question": "rules", "min-support": "20%", "min-confidence": "10%"}


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    instance = Deployment(tmp_path_factory.mktemp("console"))
    try:
        yield instance.up(SITES)
    finally:
        instance.close()


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    from tests.browser import Browser  # Selenium is installed only for the heavy tests.

    instance = Browser(tmp_path_factory.mktemp("chromium"))
    yield instance
    instance.driver.quit()


@pytest.fixture
def page(chromium, proxy):
    """Yields the console, signed in as admin.

    Fails the test on any script error or CSP violation.
    """
    if chromium.get_texts(".account a") != [proxy.credentials[0]]:
        chromium.open_url(proxy.url)
        chromium.sign_in(*proxy.credentials)
    yield chromium
    assert chromium.get_console_errors() == []


def send_file(proxy, verb, dataset, name, text, *options):
    (proxy.directory / name).write_text(text)
    proxy.fedmine(verb, "--dataset", dataset, "--site", "north", name, *options)


def run_shown_command(page, proxy):
    completed = subprocess.run(
        ["sh", "-c", page.get_texts(".command code")[0] + " --format json"],
        env={"PATH": f"{BIN}:{os.defpath}", "FEDMINE_CONFIG": str(proxy.config_path("client"))},
        capture_output=True,
        check=True,
    )
    return json.loads(completed.stdout)


def run_script(user, source):
    (user.directory / "once.lua").write_text(source)
    for arguments in [("deploy", "once.lua"), ("run", "once"), ("remove", "once")]:
        user.fedmine("process", *arguments)
