"""The privacy ledger and the information that leaves a site with differential privacy."""

import os
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from command_line import ROOT
from daemons import BIN, Deployment, wait_until
from release_client import ITEMSETS_QUERY, ReleaseClient

SITES = {"north": ["a b", "a", "b c"] * 20, "south": ["a b c"] * 30, "west": ["b", "a b"] * 25}
BUDGET_ERROR = "lifetime privacy budget"


class LoneSite:
    """The agent "north" of a deployment, outside any roster, so that one client can charge it."""

    def __init__(self, deployment):
        self.deployment = deployment
        self.directory = deployment.root / "north"
        self.config_path = deployment.config_path("north")
        self.source_path = deployment.directory / "shop0.dat"
        self.client = ReleaseClient(deployment, "north")
        self.process = None

    def run_command(self, *arguments, check=True):
        command = [BIN / "fedmine-agent", *arguments, "--config", self.config_path]
        completed = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert (completed.returncode == 0) == check, completed.stderr
        return completed.stdout if check else completed.stderr

    def start_agent(self):
        pid_path = self.directory / "pid"
        pid_path.unlink(missing_ok=True)
        command = [BIN / "fedmine-agent", "--config", self.config_path, "--pid-file", pid_path]
        with open(self.directory / "log", "a") as log:
            self.process = subprocess.Popen(command, stderr=log)
        wait_until(lambda: self.process.poll() or (pid_path.exists() and pid_path.read_text()))
        assert self.process.poll() is None, self.deployment.log("north")
        return self.client

    def kill_agent(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def reload_config(self):
        """Sends SIGHUP, and returns the log line with the outcome."""
        offset = len(self.deployment.log("north"))
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "reload" in self.deployment.log("north")[offset:])
        return self.deployment.log("north")[offset:]

    def replace_config_text(self, old_text, new_text):
        assert old_text in self.config_path.read_text()
        self.config_path.write_text(self.config_path.read_text().replace(old_text, new_text))

    def spend_release(self):
        client = self.start_agent()
        assert client.reserve_rho("job", client.get_release_rho()).status == 200
        self.kill_agent()

    def assert_budget_is_spent(self):
        assert BUDGET_ERROR in self.start_agent().reserve_rho("again", 1).text
        self.kill_agent()

    def reset_files(self):
        self.kill_agent()
        shutil.rmtree(self.directory)
        shutil.copytree(self.deployment.directory / "initial", self.directory)
        self.source_path.write_text("\n".join(SITES["north"]) + "\n")


@pytest.fixture(scope="module")
def initial_site(tmp_path_factory):
    deployment = Deployment(tmp_path_factory.mktemp("ledger"))
    try:
        deployment.up(SITES, "--private", "--epsilon=1")
    finally:
        deployment.close()
    site = LoneSite(deployment)
    config_text = site.config_path.read_text()
    site.config_path.write_text(re.sub(r"(?m)^(member = .*|key = mask.key)\n", "", config_text))
    (site.directory / "state/reserve").unlink()
    shutil.copytree(site.directory, deployment.directory / "initial")
    return site


@pytest.fixture
def site(initial_site):
    initial_site.reset_files()
    yield initial_site
    initial_site.kill_agent()
    assert "Sanitizer" not in initial_site.deployment.log("north")


def test_concurrent_jobs_never_exceed_the_lifetime_budget(site):
    client = site.start_agent()
    lifetime_rho = client.get_remaining_rho()
    job_rho = lifetime_rho // 3
    jobs = [f"job{index}" for index in range(10)]
    assert {client.open_job(job).status for job in jobs} == {200}
    with ThreadPoolExecutor(len(jobs)) as pool:
        responses = list(
            pool.map(lambda job: client.send_step(job, "STEP_RESERVE_RHO", job_rho), jobs)
        )
    assert sum(response.status == 200 for response in responses) == 3
    assert sum(BUDGET_ERROR in response.text for response in responses) == 7
    site.kill_agent()
    assert site.start_agent().get_remaining_rho() == lifetime_rho - 3 * job_rho
    assert len(re.findall(r"release +shop +job\d +ann", site.run_command("ledger"))) == 3


def test_a_renamed_or_second_dataset_shares_the_budget(site):
    site.spend_release()
    site.replace_config_text(" shop]", " store]")
    assert BUDGET_ERROR in site.start_agent().reserve_rho("job", 1, "store").text


def test_the_preview_names_the_limit_that_allows_one_more_release(site):
    assert "epsilon 1, enough for 1 full release" in site.run_command("preview")
    site.spend_release()
    statement = site.run_command("preview")
    assert re.search(r"Spent: +epsilon 1\n +Left: +epsilon 0, enough for 0", statement)
    assert re.search(r"Protected unit: +one basket", statement)
    client = site.start_agent()
    lifetime_epsilon = re.search(r"lifetime-epsilon = ([\d.]+)\.\n", statement)[1]
    site.deployment.edit("north", "disclosure", {"lifetime-epsilon": lifetime_epsilon})
    assert "reloaded" in site.reload_config()
    release_rho = client.get_release_rho()
    assert client.reserve_rho("second", release_rho).status == 200
    assert BUDGET_ERROR in client.reserve_rho("third", release_rho).text


def test_a_lowered_limit_applies_to_an_open_job(site):
    client = site.start_agent()
    release_rho = client.get_release_rho()
    client.open_job("job")
    site.deployment.edit("north", "disclosure", {"epsilon": 0.5})
    assert "reloaded" in site.reload_config()
    assert BUDGET_ERROR in client.send_step("job", "STEP_RESERVE_RHO", release_rho).text


def test_a_charge_that_cannot_be_stored_fails_the_job(site):
    client = site.start_agent()
    (site.directory / "ledger.checkpoint").unlink()
    (site.directory / "ledger.checkpoint").mkdir()
    assert "checkpoint" in client.reserve_rho("job", 1000).text
    assert client.send_step("job", "STEP_NOISY_COUNTS", 1000, 1, 0, 0, 1).attachment == b""


def test_restoring_an_older_backup_refunds_nothing(site, tmp_path):
    site.run_command("backup", tmp_path / "backup")
    site.spend_release()
    site.run_command("restore", "--replace", tmp_path / "backup")
    assert "release" in site.run_command("ledger")
    site.assert_budget_is_spent()


@pytest.mark.parametrize("name", ["state", "ledger.checkpoint"])
def test_reverting_one_ledger_file_refunds_nothing(site, name):
    site.spend_release()
    initial_path = site.deployment.directory / "initial" / name
    if initial_path.is_dir():
        shutil.rmtree(site.directory / name)
    (shutil.copytree if initial_path.is_dir() else shutil.copy)(initial_path, site.directory / name)
    site.assert_budget_is_spent()


@pytest.mark.parametrize(
    "command",
    [
        "rm -r state",
        "rm state/ledger.db*",
        "rm ledger.checkpoint",
        ": > ledger.checkpoint",
        "rm -f state/ledger.db-*; echo corrupt > state/ledger.db",
    ],
)
def test_a_lost_ledger_stops_the_agent_and_a_declaration_refunds_nothing(site, command):
    site.spend_release()
    subprocess.run(command, shell=True, cwd=site.directory, check=True)
    assert "--spent-epsilon" in site.run_command(check=False)
    if "corrupt" in command:
        (site.directory / "state/ledger.db").unlink()
    site.run_command("ledger", "--spent-epsilon=0")
    site.assert_budget_is_spent()


def test_a_restore_onto_a_new_machine_requires_a_declaration(site, tmp_path):
    site.run_command("backup", tmp_path / "backup")
    site.spend_release()
    site.reset_files()
    shutil.rmtree(site.directory / "state")
    site.run_command("restore", tmp_path / "backup")
    assert "restored from a backup" in site.run_command(check=False)
    site.run_command("ledger", "--spent-epsilon=1")
    site.assert_budget_is_spent()


def test_no_configuration_change_serves_exact_counts_by_accident(site):
    client = site.start_agent()
    valid_text = site.config_path.read_text()
    without_disclosure = re.sub(r"\[disclosure\][^[]*", "", valid_text)
    rejected_configs = {
        without_disclosure: "sets no mode",
        valid_text.replace("mode = dp\n", ""): "sets no mode",
        valid_text.replace("[agent]\n", "[agent]\naccept-uploads = *\n"): "accept-uploads",
        valid_text + "[stream clicks]\nkeep-baskets = 10\n": "[stream]",
        valid_text + "[policy]\nfloor = 5\n": "under a floor",
        valid_text.replace("catalogue = ", "catalogue = absent-"): "absent-",
    }
    for config_text, reason in rejected_configs.items():
        site.config_path.write_text(config_text)
        assert "reload failed" in site.reload_config()
        assert reason in site.run_command("--check", check=False)
        assert client.describe_dataset().get_element("baskets") == "0"
    site.config_path.write_text(
        re.sub(r"\[private shop\][^[]*", "", valid_text)
        + f"[dataset later]\nsource = {site.source_path}\n"
    )
    assert "reloaded" in site.reload_config()
    for dataset in ("shop", "later"):
        assert "no catalogue" in client.describe_dataset(dataset).text
        assert "no catalogue" in client.open_job("job", dataset, "itemsets").text
    assert "later has no catalogue" in site.run_command("preview")
    site.replace_config_text("mode = dp", "mode = exact")
    assert "restart it" in site.reload_config()
    site.run_command("--check")


def record_all_operations(client):
    """Returns the response to each operation of site.wsdl and to each HTTP path, by name."""
    dataset, user = "<dataset>shop</dataset>", "<user>ann</user>"
    asker = f"<asker>{user}{ITEMSETS_QUERY}<times>1</times></asker>"
    contents = {
        "Describe": dataset,
        "Confirm": dataset + asker,
        "Ping": "",
        "GetInventory": "",
        "ListLibraries": "",
        "ListFiles": dataset,
        "RemoveFile": f"{dataset}<id>x</id>{user}",
        "DescribeStream": dataset,
        "DescribeStreams": dataset,
        "EraseStream": dataset + user,
        "AggregateWindow": f"{dataset}{user}{ITEMSETS_QUERY}<perKey>false</perKey><every>0</every>",
    }
    responses = {name: client.call_operation(name, content) for name, content in contents.items()}
    responses["Collect"] = client.call_operation("Collect", dataset + user, batch=b"x")
    responses["PUT"] = client.send_request("PUT", "/uploads?dataset=shop", b"a b\n")
    for operation in ("itemsets", "describe", "summary"):
        responses[operation] = client.open_job("exact", operation=operation)
    client.open_job("exact step")
    responses["exact step"] = client.send_step("exact step", "STEP_DESCRIBE")
    client.call_operation("CloseJob", "<job>exact step</job>")
    release_rho = client.get_release_rho()
    responses["OpenJob"] = client.open_job("job")
    responses["catalog"] = client.send_step("job", "STEP_DESCRIBE_CATALOG")
    responses["Step"] = client.send_step("job", "STEP_RESERVE_RHO", release_rho)
    responses["names"] = client.send_step("job", "STEP_GET_ITEM_NAMES", 0, 1, 2)
    responses["noisy"] = client.send_step("job", "STEP_NOISY_COUNTS", release_rho, 4, 0, 0, 1)
    responses["CloseJob"] = client.call_operation("CloseJob", "<job>job</job>")
    responses["spent"] = client.open_job("second")
    for path in ("/healthz", "/metrics"):
        responses[path] = client.send_request("GET", path)
    for response in responses.values():
        response.text = re.sub(r"asOf>\d+<", "asOf><", response.text)
    return responses


def test_neighbouring_datasets_differ_only_in_the_noisy_vectors(site):
    recordings = []
    for extra_basket in ("", "a c rabies\n"):
        site.reset_files()
        with open(site.source_path, "a") as source:
            source.write(extra_basket)
        recordings.append(record_all_operations(site.start_agent()))
    assert '"rabies"' in site.deployment.log("north")
    wsdl = (ROOT / "wsdl/site.wsdl.in").read_text()
    assert set(re.findall(r'<operation name="(\w+)"', wsdl)) <= recordings[0].keys()
    vectors = [recording["noisy"].attachment for recording in recordings]
    assert len(vectors[0]) == len(vectors[1]) > 0 and vectors[0] != vectors[1]
    for recording in recordings:
        recording["noisy"].attachment = b""
    assert recordings[0] == recordings[1]
    failures = {name for name, response in recordings[0].items() if response.status != 200}
    forbidden = {"RemoveFile", "EraseStream", "AggregateWindow", "Collect", "PUT", "spent"}
    forbidden |= {"itemsets", "describe", "summary", "exact step"}
    assert failures == forbidden | {"/metrics"}
    assert all("Forbidden" in recordings[0][name].text for name in forbidden)


def test_source_errors_are_constant_and_cost_no_budget(site):
    client = site.start_agent()
    lifetime_rho = client.get_remaining_rho()
    faults = set()
    for content in (b"a b\nrabies \xff\xfe\x00\n", b"rabies" * 1000, None):
        site.source_path.write_bytes(content) if content else os.remove(site.source_path)
        faults.add(client.open_job("job").text)
        assert client.get_remaining_rho() == lifetime_rho
    assert len(faults) == 1 and "cannot read its private dataset" in faults.pop()


@pytest.mark.parametrize(
    "options, reason",
    [
        (["--epsilon=1"], "require --private"),
        (["--private", "--epsilon=0"], "epsilon must be a number from 0.01 to 100"),
        (["--private", "--epsilon=nan"], "epsilon must be a number"),
        (["--private", "--epsilon=2", "--lifetime-epsilon=1"], "lifetime-epsilon must be"),
        (["--private", "--epsilon=1", "--floor=5"], "--floor conflicts with --epsilon"),
        (["--private", "--epsilon=1", "--catalogue=absent.csv"], "absent.csv"),
        (["--private"], "uses differential privacy for all its datasets"),
        ([], "uses differential privacy for all its datasets"),
    ],
)
def test_up_rejects_options_that_conflict_with_differential_privacy(site, options, reason):
    deployment, config_text = site.deployment, site.config_path.read_text()
    sources = [f"{name}=shop{index}.dat" for index, name in enumerate(SITES)]
    arguments = ["up", deployment.root, "--dataset=other", *sources, *options]
    assert reason in deployment.fedmine(*arguments, check=False).stderr
    assert site.config_path.read_text() == config_text
