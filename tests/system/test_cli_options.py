"""Option parsing, output names and help, checked for every command that help lists."""

import json
import re
import subprocess
from functools import cache

import pytest

from command_line import FEDMINE, run_json_query, run, write_sites
from graph_files import parse_graphs, format_gspan

REPEATED = "is specified more than once"
# Valid values by argument name, for the arguments that are checked while they are parsed.
VALUES = {
    "N": "2",
    "K": "2",
    "X": "1",
    "SHARE": "50%",
    "KIND": "closed",
    "MEASURE": "lift",
    "TEST": "lift>1",
    "NAME=VALUE": "a=1",
    "CHAR": ";",
    "FORMAT": "json",
    "--measures": "lift",
    "--algorithm": "apriori",
    "--from": "2024-03-01",
    "--before": "2034-03-01",
    "--period-start": "2024-03-01",
    "--period-end": "2024-03-01",
    "TIME": "1h",
}


def execute(program, *arguments, **options):
    command = [FEDMINE.with_name(program), *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=60, **options
    )


@cache
def get_help(*command):
    return execute(*command, "--help").stdout


def list_commands(*command):
    yield command
    for section in re.findall(r"(?ms)^Commands[^\n]*:\n(.*?)(?:\n\n|\Z)", get_help(*command)):
        for name in re.findall(r"(?m)^  (\S+)", section):
            yield from list_commands(*command, name)


def list_options(*command):
    """Returns each option's arguments, with a valid value, and its help text."""
    pattern = r"(?m)^  (--[\w-]+)(?: (\S+))?(.*(?:\n {30}.*)*)"
    options = {}
    for name, argument, text in re.findall(pattern, get_help(*command)):
        default = argument.split("|")[0] if "|" in argument else "x"
        value = VALUES.get(name) or VALUES.get(argument, default)
        options[name] = [name, value] if argument else [name], " ".join(text.split())
    return options


def list_formats(*command):
    _, text = list_options(*command).get("--format", (None, ""))
    return [name for name in text.split(";")[0].split(", ") if name]


@pytest.fixture
def sources(tmp_path):
    return write_sites(tmp_path, ["a b"] * 400 + ["c"] * 400, 2)


@pytest.mark.parametrize("program", ["fedmine", "fedmine-agent", "fedmine-proxy"])
def test_only_a_repeatable_option_may_be_given_twice(program, tmp_path):
    checked = set()
    for command in list_commands(program):
        for name, (arguments, text) in list_options(*command).items():
            repeatable = text.endswith("(repeatable)")
            # All commands share one parser, so each option is tested in the first command that has
            # it.
            if (name, text) in checked and name not in ("--config", "--output"):
                continue
            checked.add((name, text))
            if name == "--format":
                arguments = [name, list_formats(*command)[0]]
            # The unknown option keeps a command from running if the repetition is accepted.
            terminator = ["--unknown"] if repeatable and program == "fedmine" else []
            result = execute(*command, *arguments, *arguments, *terminator, cwd=tmp_path)
            assert (f"{name} {REPEATED}" in result.stderr) != repeatable, (command, result.stderr)
            assert result.returncode != 0
    assert checked


@pytest.mark.parametrize(
    "command, status",
    [("fedmine upload --replace=false", 2), ("fedmine-agent restore --replace=false", 64)],
)
def test_a_flag_rejects_a_value(command, status):
    result = execute(*command.split())
    assert result.returncode == status
    assert "--replace does not accept a value" in result.stderr


def test_a_second_value_does_not_replace_the_first(sources):
    for options in ["--site", "site1", "--site=site2"], ["--min-support=1%", "--min-support=2%"]:
        assert REPEATED in run("contrast", *sources, *options, status=2).stderr
    assert len(run_json_query("count", *sources, "--itemset=a", "--itemset=c")["itemsets"]) == 2


def test_every_command_rejects_the_formats_that_its_help_omits():
    commands = [entry for entry in list_commands("fedmine") if list_formats(*entry)]
    assert len(commands) > 40
    for command in commands:
        error = execute(*command, "--format=none").stderr
        assert error.endswith(f"is not one of {', '.join(list_formats(*command))}\n"), command
    assert list_formats("fedmine", "knowledge", "compare") == ["table", "csv", "json"]
    assert "--format" not in get_help("fedmine", "site", "invite")


def test_every_format_in_help_is_written(sources, tmp_path):
    graphs = tmp_path / "graphs.tlf"
    graphs.write_text(format_gspan(*parse_graphs("2*QAC 01s 02t")))
    container = "--container", tmp_path / "saved.xml"
    for _ in range(2):
        run("rules", *sources, "--save=rules", *container)
    invocations = {
        **{name: sources for name in ("itemsets", "rules", "contrast", "describe")},
        "recommend": [*sources, "--basket=a"],
        "count": [*sources, "--itemset=a"],
        "graphs": [graphs],
        **{f"knowledge {verb}": ["rules", *container] for verb in ("list", "compare", "export")},
    }
    for name, arguments in invocations.items():
        for format_name in list_formats("fedmine", *name.split()):
            output_path = tmp_path / "stdout"
            with output_path.open("wb") as output:
                run(*name.split(), *arguments, "--format", format_name, stdout=output)
            assert output_path.stat().st_size, (name, format_name)


def test_help_offers_only_options_that_the_proxy_accepts(deployment):
    deployment.up({"north": ["a b"]})
    (deployment.directory / "events.csv").write_text("at,item\n2024-03-02,a\n2024-03-03,b\n")
    stream = ["--dataset", "clicks"]
    columns = "--events", "--time-column=at", "--item-column=item"
    deployment.fedmine("append", *stream, "--site=north", "events.csv", *columns)
    invocations = {
        "aggregate": [],
        "summary items": ["--sample"],
        "summary itemsets": ["--sample"],
        "summary rules": ["--sample"],
        "watch add itemsets": ["trend"],
        "watch add rules": ["trend"],
        "watch add count": ["trend", "--itemset=a"],
    }
    rejection = re.compile(
        r"not apply|a summary is of|a watch \w+|requires a count watch|as a share"
    )
    config = "--config", deployment.config_path("client")
    for name, required in invocations.items():
        command = "fedmine", *name.split()
        for option, (arguments, _) in list_options(*command).items():
            if option in ("--config", "--dataset", "--sample"):
                continue
            # A sample takes no --min-count, but the item and itemset summaries work without one.
            operands = [] if option == "--min-count" and "summary item" in name else required
            result = execute(
                *command, *config, *stream, *operands, *arguments, cwd=deployment.directory
            )
            assert not rejection.search(result.stderr), (name, option, result.stderr)


@pytest.mark.parametrize("name", "r.ods r.PDF r.feather r.sqlite r.tsv r.csv.gz r.dot".split())
def test_an_extension_of_an_unwritable_format_is_rejected(sources, tmp_path, name):
    for options in [], ["--format=csv"]:
        error = run("rules", *sources, "--output", tmp_path / name, *options, status=2).stderr
        assert f"extension .{name.split('.')[-1]}" in error
        assert not (tmp_path / name).exists()


def test_every_command_checks_the_extension(tmp_path):
    for command in list_commands("fedmine"):
        if "--output" in list_options(*command) and command[1] != "mapping":
            error = execute(*command, "--output", tmp_path / "r.ods").stderr
            assert "this command does not support the format" in error, command


@pytest.mark.parametrize(
    "name, option, format_name",
    [
        ("r.txt", None, "table"),
        ("r.out", "csv", "csv"),
        ("r.dat", None, "fimi"),
        ("r.xml", "pmml", "pmml"),
        ("r.CSV", None, "csv"),
    ],
)
def test_a_compatible_extension_is_accepted(sources, tmp_path, name, option, format_name):
    query = "itemsets", sources[0], "--max-size=1", "--with=a"
    run(*query, "--output", tmp_path / name, *(["--format", option] if option else []))
    expected = run(*query, "--format", format_name).stdout
    assert (tmp_path / name).read_text().splitlines()[0] == expected.splitlines()[0]
    run(*query, "--output", tmp_path / "r.json", "--format", format_name, status=2)


def test_a_bound_may_be_too_small_for_a_fraction(deployment, sources):
    deployment.up({"north": ["a b"] * 400 + ["c"] * 400})
    # Each rule's p-value is 1 / C(800, 400), which is 5.3e-240.
    for condition, rule_count in [
        ("p_value<=1e-100", 2),
        ("p_value<=5.4E-240", 2),
        ("p_value<=5.2e-240", 0),
        ("adjusted_p>1e-1000", 2),
        ("support>=1.2345678901234567e-05", 2),
        ("lift<1e30", 2),
    ]:
        query = "rules", "--min-count=1e2", f"--filter={condition}"
        assert len(run_json_query(*query, *sources)["rules"]) == rule_count, condition
        result = json.loads(deployment.fedmine(*query, "--format=json").stdout)
        assert (len(result["rules"]), result["min_count"]) == (rule_count, 100), condition
    for number in "1e-5000", "nan", "0x10", "1e":
        run("rules", *sources, f"--filter=p_value<{number}", status=2)
    for number in "1.000", "1.5e0", "100%":
        run("rules", *sources, f"--min-count={number}", status=2)


def test_significance_may_be_too_small_for_a_fraction(tmp_path):
    (tmp_path / "g.tlf").write_text(format_gspan(*parse_graphs("200*QA 01s; 200*QB 01s")))
    (tmp_path / "g.labels").write_text("lost\n" * 200 + "won\n" * 200)
    query = "graphs", tmp_path / "g.tlf", "--categories", tmp_path / "g.labels"
    assert len(run_json_query(*query, "--significance=1e-100")["graphs"]) == 2
    assert run_json_query(*query, "--significance=1e-130")["graphs"] == []


@pytest.mark.parametrize(
    "time, expected",
    [
        ("2024-03-01Z", "2024-03-01T00:00:00Z"),
        ("2024-03-01+02:00", "2024-02-29T22:00:00Z"),
        ("2024-03-01-05:00", "2024-03-01T05:00:00Z"),
        ("2024-02-29T24:00:00", "2024-03-01T00:00:00Z"),
        ("2024-02-29T24:00:00.000+01:00", "2024-02-29T23:00:00Z"),
        ("2024-03-01t08:30z", "2024-03-01T08:30:00Z"),
    ],
)
def test_xml_schema_times_are_read_in_options_and_in_data(tmp_path, time, expected):
    source = tmp_path / "sales.csv"
    source.write_text(f"id,item,at\n1,a,{time}\n2,b,2020-01-01\n")
    query = "itemsets", source, "--basket-column=id", "--item-column=item", "--time-column=at"
    document = run(*query, "--from", time, "--period-start", time, "--format=container").stdout
    assert f'<option name="from">{expected}<' in document
    assert f'period_start="{expected}"' in document
    assert (
        run_json_query(*query, "--from", expected)["baskets"]
        == run_json_query(*query, "--before", expected)["baskets"]
    )
    run(*query, "--from=2024-02-29T24:00:01", status=2)


def test_skipped_rows_are_reported_for_their_own_site(tmp_path):
    source = tmp_path / "sales.csv"
    rows = ["1,a,1,at", "2,a,1,be", "3,b,-1,be", "4,b,-1,be", ",b,1,ch", "5,a,1,ch", "6,a,-1,de"]
    source.write_text("id,item,quantity,country\n" + "\n".join(rows) + "\n")
    query = "itemsets", source, "--basket-column=id", "--item-column=item", "--min-count=1"
    query += "--site-column=country", "--where=quantity>0"
    belgium = "be: 2 rows did not pass the row filters"
    switzerland = "ch: 1 row had no basket id; skipped"
    shared = f"outside any site, in {source}: 1 row did not pass the row filters"
    assert sorted(run_json_query(*query)["notes"]) == [belgium, switzerland, shared]
    assert sorted(run_json_query(*query, "--sites=be")["notes"]) == [belgium, shared]
