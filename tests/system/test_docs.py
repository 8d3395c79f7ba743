"""The documentation's examples run and its links resolve. See doc_examples.py."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from urllib.parse import unquote

import doc_example_data
import pytest
from command_line import ROOT, run
from daemons import BIN
from doc_examples import PAGES, list_anchors, list_blocks, list_invocations, read_prose

SLOW_PAGES = {"graph-mapping.md"}
ESCAPES_DIRECTORY = re.compile(r"\w://|\.example\b|\b(sudo|apt|systemctl|make) | /(etc|var|usr)/")
CONNECT = """import configparser, os, requests, zeep
config = configparser.ConfigParser(interpolation=None)
config.read(os.environ["FEDMINE_CONFIG"])
session = requests.Session()
session.auth = (config["proxy"]["user"], config["proxy"]["password"])
transport = zeep.Transport(session=session)
service = zeep.Client(config["proxy"]["url"] + "?wsdl", transport=transport).service
"""


def write_line(name, text):
    return f"printf %s {shlex.quote(text)} > {name}"


def build_script_lines(block):
    if block.language == "lua" and (named := re.match(r"-- (\S+\.lua)\n", block.text)):
        yield write_line(named[1], block.text)
    if block.language == "python" and "service." in block.text:
        assert not ESCAPES_DIRECTORY.search(block.text), f"{block.where}: say what it `# Needs `"
        yield shlex.join([sys.executable, "-c", CONNECT + block.text])
    for command, displayed in block.commands:
        if make_target := re.match(r"make (demo|test)\b", command):
            assert f"step {make_target[0]}" in (ROOT / ".ci/run").read_text()
            continue
        assert not ESCAPES_DIRECTORY.search(command), f"{block.where}: say what it `# Needs `"
        if displayed and re.fullmatch(r"cat \S+", command):
            yield write_line(command.split()[1], displayed)
        elif displayed and "varies" not in block.kind:
            yield f"{{ {command}\n}} > .out 2> .err || {{ cat .err >&2; false; }}"
            yield write_line(".shown", displayed)
            yield "cat .out .err | diff -u .shown - >&2"
        else:
            yield command


def build_script(page):
    steps = ((b.where, list(build_script_lines(b))) for b in list_blocks(page) if not b.is_skipped)
    return "".join(
        "\n".join([f"echo {location} >&2", *lines, ""]) for location, lines in steps if lines
    )


def has_examples(page):
    return any(
        not block.is_skipped and (block.commands or "service." in block.text)
        for block in list_blocks(page)
    )


def parametrize_pages(pages, heavy=()):
    marks = {name: pytest.mark.heavy for name in heavy}
    cases = [pytest.param(page, id=page.name, marks=marks.get(page.name, ())) for page in pages]
    return pytest.mark.parametrize("page", cases)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    directory = tmp_path_factory.mktemp("samples")
    doc_example_data.write_all(directory)
    return directory


@pytest.fixture
def directory(samples, tmp_path):
    """Yields a directory that serves as both the repository root and its demo directory."""
    shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "build").mkdir()
    (tmp_path / "build/demo").symlink_to(tmp_path)
    yield tmp_path
    for config in tmp_path.glob("*/proxy/proxy.conf"):
        run("down", config.parents[1])


@parametrize_pages(filter(has_examples, PAGES), SLOW_PAGES)
def test_the_examples_run(page, directory):
    script = build_script(page)
    own_proxy = re.match(r"(?s)((?!--dataset).)*fedmine up ", script)
    if not own_proxy and re.search(r"--dataset|service\.|--config|fedmine process", script):
        prelude = doc_example_data.PRELUDES.get(page.name, "")
        script = "\n".join([doc_example_data.SHOP, prelude, script])
    path = os.pathsep.join([str(BIN), os.path.dirname(sys.executable), os.environ["PATH"]])
    completed = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        cwd=directory,
        env={**os.environ, "PATH": path, "FEDMINE_CONFIG": str(directory / "stage/client.conf")},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert completed.returncode == 0, completed.stderr[-3000:]


def test_every_example_is_run_or_explicitly_skipped():
    for block in (block for page in PAGES for block in list_blocks(page)):
        if block.language not in ("sh", "console", "text", "lua"):
            assert not re.search(r"(?m)^(\$ |fedmine[ -])", block.text), f"{block.where}: use sh"


def test_skipped_examples_use_existing_options():
    skipped = [block for page in PAGES for block in list_blocks(page) if block.is_skipped]
    calls = [
        arguments
        for b in skipped
        for command, _ in b.commands
        for arguments in list_invocations(command)
    ]
    assert calls
    for program, *arguments in calls:
        completed = subprocess.run(
            [BIN / program, *arguments, "--help"], capture_output=True, text=True
        )
        assert completed.returncode == 0 and "Usage:" in completed.stdout, (
            arguments,
            completed.stderr,
        )


def test_every_link_resolves():
    broken, n_links = [], 0
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        prose = re.sub(r"`[^`\n]*`", "", read_prose(page))
        for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose):
            file, _, anchor = unquote(link).partition("#")
            target = page.parent / file if file else page
            n_links += 1
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert n_links > 100 and not broken
