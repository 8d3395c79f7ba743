"""Writes a small deployment's state directories and expected output, for upgrade tests.

For a release: FEDMINE_BIN=$PWD/build/bin python3 tests/system/upgrade_fixture_writer.py
"""

import json
import lzma
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from command_line import FEDMINE
from daemons import Deployment, wait_until

FIXTURE_DIRECTORY = Path(__file__).parent / "upgrade_fixtures"
STATE_DIRECTORIES = ["proxy/state", "north/state"]
# JSON keys whose values legitimately change when the state is opened or read.
VOLATILE_KEYS = {
    "as_of",
    "last_used",
    "access_count",
    "updates",
    "minings",
    "updated",
    "rounds",
    "wire_bytes",
}


def prepare_deployment(deployment):
    """Creates the configuration for writing or reading a fixture, and stops the daemons."""
    deployment.up({"north": ["bread butter"] * 3 + ["bread čaj", "milk"]})
    deployment.fedmine("down", deployment.root)
    deployment.edit("north", "agent", {"version-key": "the same in every deployment"})
    deployment.edit("proxy", "queue", {"keep-jobs": 2**31 - 1})


def extract_state(deployment, version):
    """Gives a new, stopped deployment the state that `version` stored."""
    prepare_deployment(deployment)
    for name in STATE_DIRECTORIES:
        shutil.rmtree(deployment.root / name)
    with tarfile.open(FIXTURE_DIRECTORY / f"{version}.tar.xz") as archive:
        archive.extractall(deployment.root)


def populate_state(deployment):
    """Stores every kind of state, and returns the commands that read it."""
    run = deployment.fedmine
    for name, text in {
        "march.csv": "bill,product\n1,tea\n1,jam\n2,tea\n",
        "clicks.dat": "home cart\nhome\nhome cart pay\n",
        "flows.tlf": "t # 1\nv 0 A\nv 1 B\ne 0 1 x\n",
        "hello.lua": "print('hello', fedmine.params.who)\n",
    }.items():
        (deployment.directory / name).write_text(text)
    columns = ["--basket-column", "bill", "--item-column", "product"]
    run("upload", "--dataset", "bills", "--site", "north", "march.csv", *columns)
    run("upload", "--dataset", "flows", "--site", "north", "flows.tlf")
    run("append", "--dataset", "clicks", "--site", "north", "clicks.dat")
    run("rules", "--dataset", "shop", "--min-count", 1, "--save", "shop/rules")
    run("graphs", "--dataset", "flows", "--min-count", 1, "--save", "flows")
    job = run("itemsets", "--dataset", "shop", "--top", 2, "--submit").stdout.strip()
    run("job", "wait", job)
    run("watch", "add", "itemsets", "trends", "--dataset", "clicks", "--last", 3, "--min-count", 2)
    run("process", "deploy", "hello.lua", "--param", "who=world")
    run("process", "run", "hello")
    run("user", "add", "analyst", "read=shop")
    return [
        ["cache"],
        ["rules", "--dataset", "shop", "--min-count", "1"],
        ["uploads", "--dataset", "bills"],
        ["itemsets", "--dataset", "bills", "--min-count", "1", "--refresh"],
        ["itemsets", "--dataset", "clicks", "--last", "2", "--min-count", "1", "--refresh"],
        ["summary", "items", "--dataset", "clicks", "--min-support", "10%"],
        ["knowledge", "list"],
        ["knowledge", "show", "shop/rules"],
        ["knowledge", "show", "flows"],
        ["jobs"],
        ["job", "fetch", job],
        ["watch", "list"],
        ["process", "list"],
        ["process", "history", "hello"],
        ["users"],
    ]


def remove_volatile_keys(value):
    if isinstance(value, dict):
        return {
            key: remove_volatile_keys(entry)
            for key, entry in value.items()
            if key not in VOLATILE_KEYS
        }
    return [remove_volatile_keys(entry) for entry in value] if isinstance(value, list) else value


def read_stable_output(deployment, arguments):
    return remove_volatile_keys(
        json.loads(deployment.fedmine(*arguments, "--format", "json").stdout)
    )


def reopen_deployment(deployment):
    deployment.fedmine("up", deployment.root)
    wait_until(lambda: read_stable_output(deployment, ["watch", "list"])["watches"][0]["baskets"])


def write_backup(deployment, version):
    """Stores the compressed backup of the running proxy."""
    deployment.fedmine("backup", "proxy.backup")
    backup = (deployment.directory / "proxy.backup").read_bytes()
    (FIXTURE_DIRECTORY / f"{version}.backup.xz").write_bytes(lzma.compress(backup))


def clear_owner(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def main():
    version = subprocess.check_output([FEDMINE, "--version"], text=True).split()[1]
    FIXTURE_DIRECTORY.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as directory:
        deployment = Deployment(Path(directory))
        try:
            prepare_deployment(deployment)
            deployment.fedmine("up", deployment.root)
            commands = populate_state(deployment)
            deployment.fedmine("down", deployment.root)
            with tarfile.open(FIXTURE_DIRECTORY / f"{version}.tar.xz", "w:xz") as archive:
                for name in STATE_DIRECTORIES:
                    archive.add(deployment.root / name, name, filter=clear_owner)
            reopen_deployment(deployment)
            write_backup(deployment, version)
            lines = [
                json.dumps([arguments, read_stable_output(deployment, arguments)]) + "\n"
                for arguments in commands
            ]
            (FIXTURE_DIRECTORY / f"{version}.jsonl").write_text("".join(lines))
        finally:
            deployment.close()


if __name__ == "__main__":
    main()
