"""CLI behavior: help, exit codes, site names, output files and signals."""

import contextlib
import os
import pty
import re
import resource
import select
import shlex
import signal
import stat
import subprocess

import pytest
from command_line import FEDMINE, ROOT, run_json_query, parse_baskets, run, write_sites

COMMANDS = ["itemsets", "rules", "recommend", "count", "contrast", "sites", "up", "down"]
FORMATS = ["table", "csv", "json", "xml", "pmml", "fimi"]


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    """Changes to a directory that contains site1.dat and site2.dat, with no proxy configured."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FEDMINE_CONFIG", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    write_sites(tmp_path, parse_baskets("a b*3|c|a*2|c*2"), 2)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_that_use_real_options(command):
    assert f"\n  {command} " in run("--help").stdout
    text = run(command, "--help").stdout
    assert text == run("help", command).stdout
    assert max(map(len, text.splitlines())) <= 100
    examples = re.findall(r"(?m)^  fedmine (.*)", text.partition("Examples:")[2])
    assert examples
    for example in examples:
        assert run(*shlex.split(example, comments=True), "--help").stdout == text


def test_the_manual_names_every_option():
    manual = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    helps = "".join(run(command, "--help").stdout for command in COMMANDS)
    assert set(re.findall(r"(?m)^  --([a-z-]+)", helps)) <= set(re.findall(r"[a-z][a-z-]+", manual))


@pytest.mark.parametrize(
    "line, status, message",
    [
        ("", 2, "missing command"),
        ("mine", 2, "unknown command 'mine'"),
        ("itemsets", 2, "specify the files"),
        ("itemsets site1.dat --min-sup 2%", 2, "no option --min-sup"),
        ("itemsets site1.dat --min-lift 2", 2, "no option --min-lift"),
        ("itemsets site1.dat --top", 2, "--top requires a value"),
        ("itemsets site1.dat --min-support 1", 2, "ambiguous"),
        ("itemsets site1.dat --format pdf", 2, "table, csv"),
        ("itemsets site1.dat --dataset shop", 2, "not both"),
        ("itemsets site1.dat --max-memory lots", 2, "512M"),
        ("itemsets site1.dat --max-results 0", 2, "not a positive integer"),
        ("itemsets x=site1.dat x=site2.dat", 2, "two sites are named 'x'"),
        ("itemsets site1.dat ./site1.dat", 2, "two sites are named 'site1'"),
        ("itemsets --dataset shop --fold-case", 2, "--fold-case applies only to files"),
        ("itemsets --dataset shop --max-results 5", 2, "only to runs on files"),
        ("itemsets --dataset shop", 4, "client.conf"),
        ("itemsets site1.dat north=absent.dat", 2, "site north: "),
        ("itemsets site1.dat --min-count 1 --max-results 2", 7, "max-results"),
        ("itemsets site1.dat --max-memory 10", 7, "max-memory"),
        ("itemsets site1.dat --output absent/out.csv", 1, "cannot write to absent/out.csv"),
        ("up run site1.dat", 2, "--dataset NAME"),
        ("down", 2, "one directory"),
    ],
)
def test_a_failure_is_explained_and_prints_no_result(line, status, message):
    failed = run(*line.split(), status=status)
    assert message in failed.stderr
    assert failed.stdout == ""


def test_bad_data_has_its_own_status(tmp_path):
    (tmp_path / "cut.xml").write_text("<transactions>\n<transaction><item>a")
    assert "cut.xml" in run("itemsets", "cut.xml", status=3).stderr


def test_error_message_escapes_terminal_control_codes():
    assert "\\u001b[2J" in run("itemsets", "\x1b[2J.dat", status=2).stderr


@pytest.mark.parametrize(
    "arguments, names",
    [
        (["north=site1.dat", "b.dat"], {"north", "b"}),
        (["east/sales.dat", "west/sales.dat"], {"east", "west"}),
        (["year=2024/sales.dat", "--", "--odd.dat"], {"sales", "--odd"}),
    ],
)
def test_sites_are_reported_after_their_files(tmp_path, arguments, names):
    for argument in set(arguments) - {"north=site1.dat", "--"}:
        (tmp_path / argument).parent.mkdir(exist_ok=True)
        (tmp_path / argument).write_text("a\n")
    run("itemsets", "--min-count=1", "--output=out.xml", *arguments)
    assert set(re.findall(r'<site name="(.*?)"', (tmp_path / "out.xml").read_text())) == names


def test_a_missing_file_may_be_allowed_and_is_then_flagged():
    arguments = ["itemsets", "site1.dat", "absent.dat", "--min-count", 1, "--allow-missing"]
    result = run_json_query(*arguments, "--per-site")
    assert (result["complete"], result["baskets"]) == (False, 4)
    assert result["itemsets"][0]["site_counts"] == {"site1": 3}
    table = run(*arguments)
    assert "INCOMPLETE" in table.stdout
    assert "absent" in table.stderr


@pytest.mark.parametrize("output", FORMATS)
def test_a_full_disk_fails(output):
    with open("/dev/full", "wb") as full:
        failed = run("itemsets", "site1.dat", "--format", output, stdout=full, status=1)
    assert "No space left" in failed.stderr


@pytest.mark.parametrize("output", FORMATS)
def test_failed_write_preserves_the_existing_file(tmp_path, output):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

    (tmp_path / "out").write_text("old")
    arguments = ["itemsets", "site1.dat", "--min-count", 1, "--format", output, "--output", "out"]
    run(*arguments, preexec_fn=limit_file_size, status=1)
    assert (tmp_path / "out").read_text() == "old"
    assert sorted(os.listdir()) == ["out", "site1.dat", "site2.dat"]


def test_a_replaced_file_keeps_its_links_and_mode(tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link.csv").symlink_to("private")
    assert run("itemsets", "site1.dat", "--min-count", 1, "--output", "link.csv").stdout == ""
    assert (tmp_path / "private").read_text().startswith("items,count,support\n")
    assert stat.S_IMODE((tmp_path / "private").stat().st_mode) == 0o600


def test_the_output_never_replaces_an_input(tmp_path):
    before = (tmp_path / "site2.dat").read_text()
    rejected = run("itemsets", "site1.dat", "site2.dat", "--output", "./site2.dat", status=2)
    assert "is an input" in rejected.stderr
    assert (tmp_path / "site2.dat").read_text() == before


def test_the_output_never_replaces_a_file_that_an_option_names(tmp_path):
    (tmp_path / "links.csv").write_text("graph,from,to\n1,1,2\n")
    (tmp_path / "nodes.csv").write_text("graph,vertex,label\n1,1,A\n1,2,B\n")
    arguments = ["graphs", "links.csv", "--vertex-file=nodes.csv", "--output=nodes.csv"]
    assert "is an input" in run(*arguments, status=2).stderr


def test_result_limit_preserves_the_existing_file(tmp_path):
    write_sites(
        tmp_path, [" ".join(f"i{item}" for item in range(20) if item != n) for n in range(20)]
    )
    (tmp_path / "out").write_text("old")
    arguments = "itemsets site1.dat --min-count=1 --format=fimi --output=out --max-results=500000"
    run(*arguments.split(), status=7)
    assert (tmp_path / "out").read_text() == "old" and not list(tmp_path.glob(".fedmine*"))


def test_a_pipe_is_written_and_not_replaced():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        run("itemsets", "site2.dat", "--top", 1, "--format", "fimi", "--output", "pipe")
        assert pipe.read() == "a (2)\n"


@contextlib.contextmanager
def endless_job(tmp_path):
    """Yields a job of 2^40 itemsets that runs on a pseudoterminal, once it shows progress."""
    items = [f"i{item}" for item in range(40)]
    write_sites(tmp_path, [" ".join(set(items) - {item}) for item in items])
    arguments = "itemsets site1.dat --min-count 1 --format fimi --output /dev/null --max-results"
    terminal, slave_fd = pty.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    command = [FEDMINE, *arguments.split(), str(2**50)]
    with subprocess.Popen(command, stderr=slave_fd, env=environment) as job:
        try:
            output = b""
            while b"working" not in output:
                assert select.select([terminal], [], [], 30)[0]
                output += os.read(terminal, 1000)
            yield job
        finally:
            job.kill()
            os.close(terminal)
            os.close(slave_fd)


def test_a_terminal_shows_progress_and_a_signal_stops_the_job(tmp_path):
    with endless_job(tmp_path) as job:
        job.terminate()
        assert job.wait(30) == -signal.SIGTERM


def test_an_interrupted_job_leaves_no_file():
    os.mkfifo("slow.dat")
    with subprocess.Popen(
        [FEDMINE, "itemsets", "slow.dat", "--output", "out.csv"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as job:
        with open("slow.dat", "w"):
            job.send_signal(signal.SIGINT)
        assert job.wait(30) == -signal.SIGINT
    assert sorted(os.listdir()) == ["site1.dat", "site2.dat", "slow.dat"]


def test_demo_finds_the_expected_rules(tmp_path):
    (tmp_path / "bin").symlink_to(FEDMINE.parent)
    displayed = subprocess.check_output([ROOT / "examples" / "demo.sh", tmp_path], text=True)
    assert "12000 baskets at 3 sites" in displayed
    assert "tomato sauce => spaghetti" in displayed
    assert "burger buns <= burgers" in displayed
