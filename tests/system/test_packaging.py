"""`make install`, the .deb packages and the systemd units work outside the checkout."""

import os
import re
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import daemons
import manual_deployment as deployment_module
import pytest
from command_line import ROOT
from daemons import BIN
from manual_deployment import ManualDeployment

PROGRAMS = ["fedmine", "fedmine-agent", "fedmine-proxy"]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


def get_output(*argv, **options):
    completed = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert completed.returncode == 0, completed.stdout + completed.stderr
    return completed.stdout + completed.stderr


def make(*argv):
    environment = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    get_output(
        "make", "-C", ROOT, f"BUILD={os.path.relpath(BIN.parent, ROOT)}", *argv, env=environment
    )


@pytest.fixture
def scratch():
    """Yields a temporary directory that, unlike tmp_path, other users can access."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture
def cluster(scratch):
    instance = ManualDeployment(scratch)
    yield instance
    instance.close()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={directory}")
    return directory


def get_unit_settings(unit, name):
    return re.findall(rf"(?m)^{name}=(.*)", unit.read_text())


@pytest.mark.parametrize("program", PROGRAMS[1:])
def test_a_daemons_help_has_examples_that_use_real_options(program):
    overview = get_output(BIN / program, "--help")
    commands = re.findall(r"(?m)^  ([a-z-]+)  ", overview.partition("Commands:")[2])
    assert "plugin" in commands
    for text in [overview, *(get_output(BIN / program, command, "-h") for command in commands)]:
        assert max(map(len, text.splitlines())) <= 100
        examples = re.findall(r"(?m)^  (fedmine-[^<#\n]*)", text.partition("Examples:")[2])
        assert examples
        for name, *argv in map(str.split, examples):
            assert "Usage:" in get_output(BIN / name, *argv, "--help")


@pytest.mark.parametrize(
    "line, message",
    [
        ("fedmine-agent", "usage: fedmine-agent --config FILE"),
        ("fedmine-agent enroll north", "unknown command 'enroll'"),
        ("fedmine-agent enrol north", "usage: fedmine-agent enrol DIR TOKEN"),
        ("fedmine-agent audit --config x --last 0", "--last must be an integer"),
        ("fedmine-agent preview --config x --csv", "--csv"),
        ("fedmine-proxy init hub", "usage: fedmine-proxy init DIR --host HOST"),
        ("fedmine-proxy init hub --host localhost --port 65536", "from 1 to 65535"),
    ],
)
def test_a_daemon_explains_bad_usage(line, message, tmp_path):
    program, *argv = line.split()
    completed = subprocess.run([BIN / program, *argv], cwd=tmp_path, capture_output=True, text=True)
    assert completed.returncode == 64 and message in completed.stderr
    assert not any(tmp_path.iterdir())


@needs_root
def test_root_preserves_daemon_directory_ownership(cluster):
    cluster.init()
    directory = cluster.directory / "north"
    directory.mkdir(0o700)
    shutil.chown(directory, "nobody")
    assert "running as nobody" in cluster.enroll("north", cluster.invite("north", "shop")).stderr
    cluster.run("fedmine-agent", "preview", "--config", "north/agent.conf")
    cluster.run("fedmine-agent", "make-key", "north", "north/mask.key")
    assert {path.owner() for path in directory.rglob("*")} == {"nobody"}


@pytest.mark.heavy
def test_installed_programs_run_the_main_job(prefix, deployment, monkeypatch):
    monkeypatch.setattr(daemons, "FEDMINE", prefix / "bin/fedmine")
    deployment.up({"north": ["bread butter"] * 3, "south": ["bread butter", "milk"]})
    assert Path(f"/proc/{deployment.pid('north')}/exe").resolve().parent == prefix / "bin"
    actual = deployment.fedmine("rules", "--dataset=shop", "--min-count=2", "--format=fimi").stdout
    assert sorted(actual.splitlines()) == [
        "bread => butter (4, 1.0000, 1.2500)",
        "butter => bread (4, 1.0000, 1.2500)",
    ]
    assert deployment.zeep().MineItemsets(dataset="shop", minCount=4).total == 3


@pytest.mark.heavy
def test_uninstalling_leaves_no_file(tmp_path):
    make("install", f"DESTDIR={tmp_path}")
    assert (tmp_path / "usr/local/share/doc/fedmine/wsdl/fedmine.wsdl").exists()
    make("uninstall", f"DESTDIR={tmp_path}")
    assert not [path for path in tmp_path.rglob("*") if not path.is_dir()]


@pytest.mark.heavy
@pytest.mark.parametrize(
    "program, command",
    [("fedmine", "rules"), ("fedmine", "knowledge compare"), ("fedmine", "watch add rules")]
    + [("fedmine-agent", "enrol"), ("fedmine-proxy", "init")],
)
def test_man_pages_hold_all_of_the_help(prefix, program, command):
    page = prefix / f"share/man/man1/{program}.1"
    assert get_output("groff", "-k", "-man", "-ww", "-z", "-Tutf8", page) == ""
    text = " ".join(get_output("groff", "-k", "-man", "-Tutf8", "-P-cbou", page).split())
    text = re.sub(r"(?<=\w\|) ", "", text)
    displayed = get_output(BIN / program, *command.split(), "--help")
    assert f"{program} {command} {displayed.splitlines()[0]}" in text
    assert set(displayed.split()) - set(text.split()) == {"Usage:"}


@pytest.mark.heavy
@pytest.mark.parametrize(
    "line, completions",
    [
        ("fedmine rec", "recommend"),
        ("fedmine rules north.xml --min-conf", "--min-confidence"),
        ("fedmine itemsets --min-conf", ""),
        ("fedmine rules --layout o", "onehot"),
        ("fedmine rules --output r", ""),
        ("fedmine knowledge co", "compare"),
        ("fedmine watch add r", "rules"),
        ("fedmine-agent --c", "--config --check"),
        ("fedmine-agent enrol north --fl", "--floor"),
        ("fedmine-proxy h", "hash-password"),
    ],
)
def test_completion(prefix, line, completions):
    program, *_ = argv = line.split()
    script = f""". {prefix}/share/bash-completion/completions/{program}
        COMP_WORDS=({line}) COMP_CWORD={len(argv) - 1}
        _{program.replace("-", "_")} {program} {argv[-1]} {argv[-2]}; echo "${{COMPREPLY[*]}}" """
    assert get_output("bash", "-c", script) == completions + "\n"


@pytest.mark.heavy
def test_systemd_units_are_valid_and_hardened(prefix):
    units = sorted((prefix / "lib/systemd/system").iterdir())
    assert len(units) >= 2
    for unit in units:
        assert get_output("systemd-analyze", "verify", "--man=no", unit) == ""
        get_output("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)


def expand_system_calls(argv):
    calls = set()
    for argument in argv:
        if argument.startswith("@"):
            listing = get_output("systemd-analyze", "syscall-filter", argument)
            calls |= expand_system_calls(re.findall(r"(?m)^ +([@\w-]+)$", listing))
        else:
            calls.add(argument)
    return calls


@pytest.mark.heavy
def test_systemd_units_allow_the_required_system_calls(prefix, deployment):
    directory = deployment.directory
    (directory / "north.dat").write_text("bread butter\n" * 9)
    (directory / "job.lua").write_text("print(#fedmine.rules{dataset = 'shop'}.rules)")
    compiler = ["cc", "-shared", "-fPIC", f"-I{prefix}/include", "-o", directory / "plugin.so"]
    get_output(*compiler, prefix / "share/doc/fedmine/examples/plugin/hypercliques.c")
    script = """fedmine up deployment --dataset shop north.dat; trap 'fedmine down deployment' EXIT
        fedmine-agent plugin install plugin.so --config deployment/north/agent.conf
        fedmine-proxy plugin install plugin.so --config deployment/proxy/proxy.conf
        fedmine upload --dataset shop --site north north.dat
        fedmine append --dataset clicks --site north north.dat
        fedmine rules --dataset shop --save rules; fedmine knowledge query 'count(//rule)'
        fedmine plugin --dataset shop --name hypercliques
        fedmine process deploy job.lua; fedmine process run job; fedmine backup copy"""
    environment = {"PATH": f"{prefix}/bin:/usr/bin", "FEDMINE_CONFIG": "deployment/client.conf"}
    get_output("strace", "-fo", "trace", "/bin/sh", "-ec", script, cwd=directory, env=environment)
    trace = (directory / "trace").read_text()
    # SQLite calls fchown() only as root, and parallel_for() tolerates a denied sched_setaffinity().
    used = set(re.findall(r"(?m)^\d+ +(\w+)\(", trace)) - {"fchown", "sched_setaffinity"}
    for unit in (prefix / "lib/systemd/system").iterdir():
        allowed, denied = get_unit_settings(unit, "SystemCallFilter")
        assert "seccomp" in used
        assert used <= expand_system_calls(allowed.split()) - expand_system_calls(
            denied[1:].split()
        )
        families = set(re.findall(r"socket(?:pair)?\((AF_\w+)", trace))
        assert families <= set(get_unit_settings(unit, "RestrictAddressFamilies")[0].split())
    assert not re.search(r"PROT_WRITE\|PROT_EXEC|mprotect\(.*PROT_EXEC", trace)


@pytest.fixture(scope="module")
def debs():
    make(*(f"deb-{program}" for program in PROGRAMS))
    version = get_output(BIN / "fedmine", "--version").split()[1]
    return {name: next(BIN.parent.glob(f"deb/{name}_{version}_*.deb")) for name in PROGRAMS}


def dpkg(root, *argv):
    """Runs dpkg on `root`, ignoring dependencies: the programs use the host's libraries."""
    (root / "var/lib/dpkg").mkdir(parents=True, exist_ok=True)
    (root / "etc").mkdir(exist_ok=True)
    options = [f"--root={root}", f"--log={root}/dpkg.log", "--force-depends,script-chrootless"]
    return get_output("dpkg", *options, *argv)


@pytest.mark.heavy
def test_agent_package_is_self_contained(debs):
    dependencies = get_output("dpkg-deb", "--field", debs["fedmine-agent"], "Depends")
    assert "libgsoap" in dependencies and not re.search("fedmine|lua|libpq|odbc|curl", dependencies)
    assert "libpq5" in get_output("dpkg-deb", "--field", debs["fedmine-agent"], "Recommends")


@pytest.mark.heavy
@needs_root
def test_packages_run_the_main_job_as_their_own_users(debs, cluster, monkeypatch):
    site, proxy_host = cluster.directory / "site", cluster.directory / "centre"
    dpkg(site, "--install", debs["fedmine-agent"])
    dpkg(proxy_host, "--install", debs["fedmine"], debs["fedmine-proxy"])
    assert os.listdir(site / "usr/bin") == ["fedmine-agent"]
    (cluster.directory / "bin").mkdir()
    for program in [*site.glob("usr/bin/*"), *proxy_host.glob("usr/bin/*")]:
        (cluster.directory / "bin" / program.name).symlink_to(program)
    monkeypatch.setattr(deployment_module, "BIN", cluster.directory / "bin")
    owners = {}
    for node, root, user in (
        ("north", site, "fedmine-agent"),
        ("proxy", proxy_host, "fedmine-proxy"),
    ):
        home = root / "var/lib" / user
        owners[node] = int(re.search(f"{user}:x:(\\d+)", (root / "etc/passwd").read_text())[1])
        assert (home.stat().st_uid, stat.S_IMODE(home.stat().st_mode)) == (owners[node], 0o700)
        (cluster.directory / node).symlink_to(home)

    cluster.init().join("north")
    assert cluster.count_bread_baskets() == 6
    for node, owner in owners.items():
        assert os.stat(f"/proc/{cluster.running[node].pid}/task").st_uid == owner
    cluster.stop("north")
    assert "is kept" in dpkg(site, "--purge", "fedmine-agent")
    assert (cluster.directory / "north/site.key").exists() and not (site / "usr/bin").exists()
