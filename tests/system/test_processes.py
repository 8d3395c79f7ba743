"""Lua scripts: deployment, the query API and the examples."""

import json
import random

import pytest

from daemons import get_fault_detail, wait_until
from scripts import (
    EXAMPLES,
    deploy_script,
    get_run_history,
    get_run_output,
    query_rows,
    run_script,
    submit_run,
)

AS_JSON = r"""
local function json(value)
  if type(value) == "string" then
    return '"' .. value:gsub('[%c"\\]', function(c) return ("\\u%04x"):format(c:byte()) end) .. '"'
  elseif value == math.huge then
    return "Infinity"
  elseif math.type(value) == "float" then
    return ("%.17g"):format(value)
  elseif type(value) ~= "table" then
    return tostring(value)
  end
  local parts, is_list = {}, #value > 0 or next(value) == nil
  for key, part in pairs(value) do
    parts[#parts + 1] = (is_list and "" or json(key) .. ":") .. json(part)
  end
  return (is_list and "[%s]" or "{%s}"):format(table.concat(parts, ","))
end
return json
"""


def evaluate_lua(deployment, expression, *arguments):
    deploy_script(deployment, "json", AS_JSON)
    return json.loads(
        run_script(deployment, f"print(require('json')({expression}))", *arguments).stdout
    )


def to_lua_rows(actual):
    return [
        {key: float(v) if v == "Infinity" else v for key, v in row.items() if v is not None}
        for row in actual
    ]


@pytest.mark.parametrize(
    "call, arguments",
    [
        (
            "itemsets{min_support=0.1, with={'bread'}, per_site=true}",
            "--min-support=0.1 --with=bread --per-site",
        ),
        ("rules{dataset='shop', min_count=2/2, measures='all'}", "--min-count=1 --measures=all"),
        ("rules{min_count=1, level='aisle', top=3}", "--min-count=1 --level=aisle --top=3"),
        ("recommend{basket='čaj', min_count=1}", "--basket=čaj --min-count=1"),
        ("count{itemset={{'bread', 'čaj'}, 'milk'}}", "--itemset=bread,čaj --itemset=milk"),
        ("itemsets{sites='north', min_support=1/6}", "--sites=north --min-support=1/6"),
        ("itemsets{min_support=0.1 + 0.2}", "--min-support=0.3"),
        ("contrast{min_count=2}", "--min-count=2"),
    ],
)
def test_script_results_match_the_cli(shop, call, arguments):
    observed = evaluate_lua(shop, f"fedmine.{call}")
    cli_result = json.loads(
        shop.fedmine(call.split("{")[0], *arguments.split(), "--format=json").stdout
    )
    pattern_key = "rules" if "rules" in cli_result else "itemsets"
    assert observed[pattern_key] == to_lua_rows(cli_result[pattern_key]) != []
    assert (observed["baskets"], observed["min_count"]) == (
        cli_result["baskets"],
        cli_result["min_count"],
    )


def test_numbers_round_trip_exactly(shop):
    rng = random.Random(1)
    numbers = [rng.random() * 10 ** rng.randint(-12, 18) for _ in range(2000)]
    numbers += [0, 0.5, -1.25, 2**53 + 1]
    (shop.directory / "numbers.csv").write_text("".join(f"{n},x\n" for n in ["n", *numbers]))
    shop.fedmine("knowledge", "store", "numbers.csv", "numbers")
    observed = evaluate_lua(shop, "fedmine.knowledge.show('numbers')")
    stored = query_rows(shop, "knowledge", "show", "numbers")
    assert [float(row["n"]) for row in observed] == [float(row["n"]) for row in stored]
    assert [row["n"] for row in stored[:-1]] == numbers[:-1]


def test_long_rows_and_special_names_round_trip(shop):
    names = [f'{n}"\\' if n % 2 else "n" * (n + 1) for n in range(40)]
    table = [{name: f"{row} {name}" + "x" * 4000 for name in names} for row in range(2)]
    cells = [{"cell": list(row.values())} for row in table]
    shop.zeep().SaveTable("long", {"column": names, "row": cells})
    assert evaluate_lua(shop, "fedmine.knowledge.show('long')") == table


def test_special_items_and_graphs_round_trip(deployment):
    items = ['a"b', "c\\d", "Infinity", "😀", "]]--"]
    deployment.up({"north": [" ".join(items)]})
    actual = evaluate_lua(
        deployment, "fedmine.itemsets{min_count=1, kind='maximal'}.itemsets[1].items"
    )
    assert actual == sorted(items)
    (deployment.directory / "g.tlf").write_text("t # 0\nv 0 C\nv 1 N\nv 2 C\ne 0 1 x\ne 1 2 y\n")
    deployment.fedmine("upload", "--dataset=mol", "--site=north", "g.tlf")
    cli_result = deployment.fedmine(
        "graphs", "--dataset=mol", "--min-count=1", "--format=json"
    ).stdout
    observed = evaluate_lua(deployment, "fedmine.graphs{dataset='mol', min_count=1}")
    assert observed["graphs"] == json.loads(cli_result)["graphs"] != []


def test_the_knowledge_base_is_written_and_read(shop):
    completed = run_script(
        shop,
        """
        local kb = fedmine.knowledge
        type, next, table = "globals", "of a", "script"
        local few, all = fedmine.rules{min_count=3}, fedmine.rules{min_count=1}
        print(fedmine.save(few, "lua/rules", {period_start="2024-03-01"}))
        fedmine.rules{min_count=1, save="lua/rules"}
        print(#kb.list("lua"), kb.list("lua")[1].dataset, #kb.show("lua/rules").rules == #all.rules)
        print(#kb.compare("lua/rules") == 0, #fedmine.compare(all, all))
        print(fedmine.compare(all, kb.show("lua/rules@1"))[1].change)
        print(kb.follow{path="lua", item="butter", consequent="bread"}[2].count)
        print(kb.query{path="lua/rules@1", xpath="count(//rule)"}[1].value)
        print(kb.recommend{path="lua/rules", basket="butter"}.rules[1].consequent[1])
        print(kb.store{path="lua/t", columns={"day", "n"}, rows={{"a,b", 1}, {day="c", n=2/3}}})
        print(kb.show("lua/t")[1].day, kb.show("lua/t")[2].n == 2/3)
        print(#kb.import{path="lua/copy", document=kb.export("lua/rules")})
        print(#kb.delete{path="lua", recursive=true})
        """,
    )
    assert completed.stdout.split() == (
        "lua/rules@1 2 shop true true 0 now_below_threshold 5 2 bread lua/t@1 a,b true 2 5".split()
    )


@pytest.mark.parametrize(
    "line, status, message",
    [
        ("fedmine.rules{min_suport='1%'}", 2, "min-suport: unknown option"),
        ("fedmine.rules{min_support=1}", 2, "1 is ambiguous"),
        ("fedmine.rules{top={1, 2}}", 2, "top: expected one value"),
        ("fedmine.rules{with={bread=true}}", 2, "without keys or gaps"),
        ("fedmine.rules{with='a\\0b'}", 2, "not UTF-8"),
        ("fedmine.rules{dataset='none', top=1}", 2, "NotFound"),
        ("fedmine.save({rules={}}, 'x')", 2, "give a whole result"),
        ("require('absent')", 2, 'script "absent" is not deployed'),
        ("local x = nil + 1", 3, "attempt to perform arithmetic"),
        ("error({})", 3, "raised a table"),
    ],
)
def test_an_error_is_reported_with_its_line(shop, line, status, message):
    completed = run_script(shop, f"print('before')\n{line}\nprint('after')", check=False)
    assert (completed.returncode, completed.stdout) == (status, "before\n")
    assert "script.lua:2:" in completed.stderr and message in completed.stderr


def test_versions_are_kept_fetched_and_run(shop):
    sources = ["print('one <&> č')\r\n\t ", "#!/usr/bin/env lua\nprint(fedmine.run.version)"]
    for source in [*sources, sources[1]]:
        deploy_script(shop, "kept", source)
    rejected = deploy_script(shop, "kept", "print(1)\n\nif then end\n", check=False)
    assert "kept.lua:3:" in rejected.stderr
    assert [row["version"] for row in query_rows(shop, "process", "versions", "kept")] == [1, 2]
    assert shop.zeep().GetProcess(name="kept", version=1).source == sources[0]
    assert shop.fedmine("process", "fetch", "kept").stdout == sources[1]
    assert shop.fedmine("process", "run", "kept@1").stdout == "one <&> č\n"
    assert (
        get_run_output(shop, submit_run(shop, "kept.lua")) == get_run_output(shop, "kept") == "2\n"
    )
    assert [(row["version"], row["state"]) for row in get_run_history(shop, "kept")] == [
        (1, "done"),
        (2, "done"),
    ]
    assert "versions 1 to 2" in shop.fedmine("process", "run", "kept@3", check=False).stderr
    shop.fedmine("process", "remove", "kept")
    assert "kept" not in [row["name"] for row in query_rows(shop, "process", "list")]
    assert "is not deployed" in shop.fedmine("process", "history", "kept", check=False).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_script_encodings_are_accepted(shop, encoding):
    assert run_script(shop, "print('č')\r\n".encode(encoding)).stdout == "č\n"


@pytest.mark.parametrize(
    "name, source, message",
    [
        ("latin", b"\nprint('\xe9')", "line 2"),
        ("compiled", b"\x1bLuaT\x00\x19\x93", "not valid UTF-8"),
        ("huge", b"-- comment\n" * 100_000, "1 MiB"),
        ("two words", b"", "letters, digits"),
        ("blank", b"\n", "is empty"),
    ],
    ids=lambda value: value[:10],
)
def test_invalid_script_is_rejected(shop, name, source, message):
    assert message in deploy_script(shop, name, source, check=False).stderr


def test_modules_load_once_and_parameters_have_defaults(shop):
    deploy_script(shop, "module", "loads = (loads or 0) + 1\nreturn {}")
    deploy_script(shop, "circle", "require('circle')")
    source = """
        print(require('module') == require('module'), loads, fedmine.params.a, fedmine.params.b)
        print(fedmine.trigger.kind, select(2, pcall(require, 'circle')):match('requires itself'))
    """
    deploy_script(shop, "user", source, "--param=a=1", "--param=b=2")
    completed = shop.fedmine("process", "run", "user", "--param", 'b=x="y')
    assert completed.stdout == 'true\t1\t1\tx="y\ndemand\trequires itself\n'
    twice = shop.fedmine("process", "run", "user", "--param=a=1", "--param=a=2", check=False)
    assert "specified twice" in twice.stderr


def test_a_soap_client_manages_processes(shop):
    service = shop.zeep()
    fault_detail = get_fault_detail(service.DeployProcess, name="soap", source="\nreturn (")
    assert fault_detail["code"] == "BadData" and "soap.lua:2:" in fault_detail["message"]
    triggers = {"schedule": ["0 0 29 2 *"], "parameter": [{"name": "n", "value": "1"}]}
    source = "print(fedmine.params.n) while true do end"
    process = service.DeployProcess(name="soap", source=source, triggers=triggers)
    assert (process.nextRun.month, process.nextRun.day) == (2, 29)
    started = service.RunProcess(name="soap", parameter=[{"name": "n", "value": "7"}])
    run_status = service.GetProcessRun(id=started.id, waitSeconds=30)
    assert (run_status.output, run_status.run.state) == ("7\n", "running")
    assert not service.GetProcessRun(id=started.id, offset=run_status.nextOffset).output
    assert [run.state for run in service.StopProcess(name="soap")] == ["cancelled"]
    assert [run.id for run in service.ListProcessRuns(name="soap")] == [started.id]
    assert service.SetProcessTriggers(name="soap", clear=True).nextRun is None
    assert "soap" in [process.name for process in service.ListProcesses()]
    assert service.RemoveProcess(name="soap").lastRun.id == started.id


def test_finished_run_is_not_listed_as_a_job(shop):
    service = shop.zeep()
    service.DeployProcess(name="brief", source="return")
    for _ in range(10):
        started = service.RunProcess(name="brief")
        wait_until(lambda: service.GetProcessRun(id=started.id, waitSeconds=30).run.ended)
        assert started.id not in [job.id for job in service.ListJobs()]


def test_the_example_lowers_its_threshold_until_it_has_enough(shop):
    shop.fedmine("process", "deploy", EXAMPLES / "enough_rules.lua")
    lines = shop.fedmine("process", "run", "enough_rules", "--param=rules=5").stdout.splitlines()
    assert lines[:4] == [
        "support 50%: 2 rules",
        "support 25%: 2 rules",
        "support 12.5%: 3 rules",
        "support 6.25%: 5 rules",
    ]
    assert len(lines) == 9 and "butter => bread (confidence 1.00)" in lines
    failed_run = shop.fedmine("process", "run", "enough_rules", "--param=rules=99", check=False)
    assert "the data has only" in failed_run.stderr
