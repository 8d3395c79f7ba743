"""The plug-in header and configuration samples of release 0.1.0, with the current programs."""

import json
import re
import shutil
import subprocess
import tarfile

import pytest

from daemons import BIN
from upgrade_fixture_writer import FIXTURE_DIRECTORY


@pytest.fixture(scope="module")
def sample_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("samples")
    with tarfile.open(FIXTURE_DIRECTORY / "0.1.0.samples.tar.xz") as archive:
        archive.extractall(directory)
    return directory


def test_plugin_built_against_the_released_header(sample_directory, deployment):
    command = ["cc", "-I.", "-shared", "-fPIC", "-o", "plugin.so", "hypercliques.c"]
    subprocess.run(command, cwd=sample_directory, check=True)
    (deployment.directory / "north.dat").write_text("a b\na b\n")
    (deployment.directory / "south.dat").write_text("a b\na\n")
    completed = deployment.fedmine(
        *["plugin", "--name", sample_directory / "plugin.so", "north.dat", "south.dat"],
        *["--min-count", 2, "--format", "json"],
    )
    (itemset,) = json.loads(completed.stdout)["itemsets"]
    assert (itemset["items"], itemset["count"], itemset["score"]) == (["a", "b"], 3, 0.75)


def test_daemons_accept_the_released_samples(sample_directory, deployment):
    deployment.up(dict.fromkeys(["north", "south", "west"], ["a b"]), "--private")
    deployment.fedmine("down", deployment.root)
    proxy_directory, agent_directory = deployment.root / "proxy", deployment.root / "north"
    private_section = deployment.config("north")["private shop"]
    members = re.findall(r"member = .*\n", deployment.config_path("north").read_text())
    (agent_directory / "sales.xml").write_text("<transactions><transaction/></transactions>")
    (agent_directory / "visits.csv").write_text("a,b\na\n")
    shutil.copy(proxy_directory / "authority.crt", agent_directory)
    placeholders = {
        r"[a-z]+\.example\.org|0\.0\.0\.0": "127.0.0.1",
        r"/var/lib/\w+/": "",
        r"server\.(crt|key)": r"proxy.\1",
        r"the output of .*": deployment.config("proxy")["user admin"]["password-hash"],
        r"(?m)(^member = .*\n)+": "".join(members),
        r"mask\.key": private_section["key"],
        r"diagnoses\.csv": private_section["catalogue"],
    }
    for program, node in [("fedmine-proxy", "proxy"), ("fedmine-agent", "north")]:
        path = deployment.config_path(node)
        text = (sample_directory / path.name).read_text()
        for pattern, value in placeholders.items():
            text = re.sub(pattern, value, text)
        path.write_text(text)
        completed = subprocess.run(
            [BIN / program, "--config", path, "--check"], capture_output=True, text=True
        )
        assert completed.returncode == 0, completed.stderr


def test_client_accepts_the_released_sample(sample_directory, shop, tmp_path):
    user, password = shop.credentials
    text = (sample_directory / "client.conf").read_text()
    for name, value in {"url": shop.url, "user": user, "password": password}.items():
        text = re.sub(rf"(?m)^{name} = .*", f"{name} = {value}", text)
    path = tmp_path / "client.conf"
    path.write_text(text)
    path.chmod(0o600)
    completed = shop.fedmine("itemsets", "--config", path, "--min-count", 8, "--format", "fimi")
    assert completed.stdout == "bread (8)\n"
