"""Sequences through a proxy: SOAP, jobs, the cache, saved versions, scripts, uploads, streams."""

import json
import shutil

import pytest
from lxml import etree

from command_line import ROOT
from daemons import Deployment, build_operation, get_fault_detail, wait_until
from sequence_oracle import (
    count_patterns,
    generate_sequences,
    list_result_patterns,
    list_rows,
    rank_patterns,
    rank_rules,
    select_recommendations,
)
from wsdl_helpers import SCHEMA

NORTH, SOUTH = generate_sequences(1, 25), generate_sequences(2, 8)
EXPECTED = rank_patterns(count_patterns(NORTH + SOUTH, 4))
COLUMNS = ["--sequence-column=card", "--time-column=day"]


def write_rows(path, rows):
    lines = [f"{key},2024-03-{day:02},{item}\n" for key, day, item in rows]
    path.write_text("".join(["card,day,product\n", *lines]))
    return path


@pytest.fixture(scope="module")
def cards(tmp_path_factory):
    deployment = Deployment(tmp_path_factory.mktemp("cards"))
    paths = [
        write_rows(deployment.directory / f"{site}.csv", list_rows(sequences))
        for site, sequences in [("north", NORTH), ("south", SOUTH)]
    ]
    (deployment.directory / "groups.csv").write_text("item,aisle\na,x\nb,x\nc,y\nd,y\n")
    try:
        options = "--dataset=cards", "--hierarchy=groups.csv", *COLUMNS
        deployment.fedmine("up", deployment.root, *paths, *options)
        yield deployment
    finally:
        deployment.close()


def query_json(deployment, *arguments):
    return json.loads(deployment.fedmine(*arguments, "--format=json").stdout)


def mine_patterns(deployment, dataset, *options):
    return list_result_patterns(query_json(deployment, "sequences", "--dataset", dataset, *options))


def list_soap_patterns(page):
    return [(tuple(tuple(event.item) for event in row.event), row.count) for row in page.sequence]


def test_soap_pages_and_jobs(cards):
    service = cards.zeep()
    first_page = service.MineSequences(dataset="cards", minCount=4, pageSize=5)
    assert (first_page.baskets, first_page.total) == (33, len(EXPECTED))
    assert list_soap_patterns(first_page) == EXPECTED[:5]
    assert list_soap_patterns(service.GetPage(first_page.nextPage)) == EXPECTED[5:10]
    job = service.SubmitJob(MineSequences={"dataset": "cards", "minCount": 4, "maxGap": "2d"})
    wait_until(lambda: service.GetJob(job.id).state == "done")
    expected = rank_patterns(count_patterns(NORTH + SOUTH, 4, {"max-gap": "2s"}))
    assert list_soap_patterns(service.GetJobResult(job.id, pageSize=3)) == expected[:3]
    result = query_json(cards, "job", "fetch", job.id, "--offset=2")
    assert list_result_patterns(result) == expected[2:]
    fault = get_fault_detail(service.MineSequences, dataset="cards", maxGap="soon")
    assert fault["code"] == "BadRequest"


def test_soap_recommendations(cards):
    history = [{"item": ["a", "b"]}, {"item": ["c"]}]
    page = cards.zeep().MineSequences(dataset="cards", minCount=2, history=history)
    rules = select_recommendations(rank_rules(NORTH + SOUTH, 2, {}), [{"a", "b"}, {"c"}], {})
    assert [(row.consequent, row.confidence, row.lift) for row in page.sequence] == [
        (pattern[-1][0], pytest.approx(float(confidence)), pytest.approx(float(lift)))
        for pattern, _, confidence, lift in rules
    ]
    request = build_operation("MineSequences", "<dataset>cards</dataset><rules>true</rules>")
    response = etree.fromstring(cards.post(request).content)
    schema = etree.XMLSchema(etree.fromstring(etree.tostring(SCHEMA)))
    schema.assertValid(response.find("{*}Body/{*}MineSequencesResponse"))


def test_time_range_and_hierarchy(cards):
    recent_sequences = [[event for event in events if event[0] >= 6] for events in NORTH + SOUTH]
    expected = rank_patterns(count_patterns(recent_sequences, 3))
    assert mine_patterns(cards, "cards", "--min-count=3", "--from=2024-03-06") == expected
    aisles = {"a": "aisle:x", "b": "aisle:x", "c": "aisle:y", "d": "aisle:y"}
    grouped_sequences = [
        [(time, {aisles[item] for item in items}) for time, items in events]
        for events in NORTH + SOUTH
    ]
    expected = rank_patterns(count_patterns(grouped_sequences, 9))
    assert mine_patterns(cards, "cards", "--min-count=9", "--level=aisle") == expected


@pytest.mark.parametrize("options", [[], ["--rules"]])
def test_containers_and_xml_preserve_the_result(cards, options):
    query = "sequences", "--dataset=cards", "--min-count=4", *options
    rows = query_json(cards, *query, "--save=saved")["sequences"]
    assert query_json(cards, "knowledge", "show", "saved")["sequences"] == rows
    cards.fedmine(*query, "--format=container", "--output=container.xml")
    assert query_json(cards, "knowledge", "show", "--container=container.xml")["sequences"] == rows
    document = etree.fromstring(cards.fedmine(*query, "--format=xml").stdout.encode())
    etree.XMLSchema(file=str(ROOT / "xml" / "answer.xsd")).assertValid(document)
    unsorted_rows = query_json(cards, *query, "--sort=none")["sequences"]
    assert sorted(unsorted_rows, key=str) == sorted(rows, key=str)
    local_query = "sequences", "north.csv", "south.csv", *COLUMNS, *query[2:]
    local_lines, remote_lines = (
        sorted(cards.fedmine(*arguments, "--format=spmf").stdout.splitlines())
        for arguments in (local_query, query)
    )
    assert local_lines == remote_lines and len(local_lines) == len(rows)


def test_text_formats(cards):
    rows = [(key, day, item) for key in "xy" for day, item in [(1, "-1"), (1, "a}"), (2, "b c")]]
    query = "sequences", write_rows(cards.directory / "odd.csv", rows), *COLUMNS, "--min-size=3"
    for options, expected_line in {
        "--format=spmf": '"-1" a} -1 "b c" -1 #SUP: 2',
        "--format=spmf --rules": '"-1" a} -1 ==> "b c" #SUP: 2 #CONF: 1.0000 #LIFT: 1.0000',
        "--format=csv": r'"{{-1,a\}},{b c}}",2,1',
        "--format=csv --rules": r'"{{-1,a\}}}","{b c}",2,1,1,1',
        "--format=table": "    2  100.00%  -1, a} -> b c",
        "--format=table --rules": "1 rule from 2 sequences at 1 site, minimum count 2",
    }.items():
        assert expected_line in cards.fedmine(*query, *options.split()).stdout.splitlines()


def test_uploads_invalidate_the_cache_and_versions_can_be_compared(cards):
    def upload_file(name, text, *options):
        (cards.directory / name).write_text(text)
        cards.fedmine("upload", "--dataset=uploads", "--site=north", name, *options)

    query = "sequences", "--dataset=uploads", "--min-count=2", "--min-size=2"
    # The sequences of two SPMF files are distinct, even at equal offsets in files of equal name.
    upload_file("more.spmf", "1 -1 2 -1 -2\n")
    upload_file("more.spmf", "1 -1 2 3 -1 -2\n")
    assert list_result_patterns(query_json(cards, *query)) == [((("1",), ("2",)), 2)]
    assert query_json(cards, *query, "--save=uploaded")["cached"]
    # A sequence with a key continues in a later upload.
    upload_file("more.csv", "card,day,product\nx,1,2\nx,1,3\n", *COLUMNS)
    upload_file("more.csv", "card,day,product\nx,0,1\nx,1,2\n", *COLUMNS)
    assert query_json(cards, *query, "--save=uploaded")["baskets"] == 3
    changes = query_json(cards, "knowledge", "compare", "uploaded", "--measure=count")["changes"]
    assert [(row["change"], row["events"]) for row in changes] == [
        ("was_below_threshold", "1 -> 3"),
        ("was_below_threshold", "2, 3"),
        ("was_below_threshold", "1 -> 2, 3"),
        ("stronger", "1 -> 2"),
    ]
    upload_file("more.dat", "1 2\n")
    message = cards.fedmine(*query, check=False).stderr
    assert "north" in message and "one of the uploads has no sequence ids" in message


def test_stream_windows(cards):
    rows = sorted(list_rows(NORTH), key=lambda row: row[1])
    append = "append", "--dataset=clicks", "--site=north", "--time-column=day"
    event_options = "--key-column=card", "--item-column=product"
    cards.fedmine(*append, write_rows(cards.directory / "a.csv", rows[:41]), *event_options)
    cards.fedmine(*append, write_rows(cards.directory / "b.csv", rows[41:]), COLUMNS[0])
    cards.fedmine(
        *append[:3],
        write_rows(cards.directory / "c.csv", [("", 12, "a")]),
        "--events",
        "--time-column=day",
        "--item-column=product",
    )
    for option, first_day in ("--min-size=1", 1), ("--from=2024-03-04", 4), ("--within=60h", 10):
        sequences = [[event for event in events if event[0] >= first_day] for events in NORTH]
        expected = rank_patterns(count_patterns(sequences, 2))
        assert mine_patterns(cards, "clicks", "--min-count=2", option) == expected
    (cards.directory / "keyless.spmf").write_text("1 -1 -2\n")
    assert "upload the file" in cards.fedmine(*append[:3], "keyless.spmf", check=False).stderr


def test_script(cards):
    (cards.directory / "next.lua").write_text(
        'local rule = fedmine.sequences{dataset = "cards", min_count = 2, history = {{"a", "b"}}}'
        ".sequences[1]\nprint(rule.events[1][1], rule.consequent[1], rule.count)\n"
    )
    cards.fedmine("process", "deploy", "next.lua")
    rules = select_recommendations(rank_rules(NORTH + SOUTH, 2, {}), [{"a", "b"}], {})
    pattern, count, _, _ = rules[0]
    output = cards.fedmine("process", "run", "next").stdout
    assert output.split() == [pattern[0][0], pattern[-1][0], str(count)]


def test_watches_and_summaries_name_the_reason(cards):
    service = cards.zeep()
    query = {"question": "sequences", "setting": [{"name": "last", "value": "9"}]}
    fault = get_fault_detail(service.AddWatch, name="next", dataset="cards", query=query)
    assert "a watch supports only" in fault["message"]
    fault = get_fault_detail(service.Summarize, dataset="cards", query={"question": "sequences"})
    assert "a summary supports itemsets" in fault["message"]
    for command in ["watch", "add", "sequences", "next"], ["summary", "sequences"]:
        assert "itemsets, rules" in cards.fedmine(*command, check=False).stderr


def test_site_column_and_differential_privacy(deployment):
    rows = [
        f"{site},{key},2024-03-{day:02},{item}\n"
        for site, sequences in [("north", NORTH), ("south", SOUTH[:4]), ("west", SOUTH[4:])]
        for key, day, item in list_rows(sequences, site)
    ]
    (deployment.directory / "all.csv").write_text("".join(["shop,card,day,product\n", *rows]))
    command = (
        "up",
        deployment.root,
        "all.csv",
        "--site-column=shop",
        "--item-column=product",
        *COLUMNS,
    )
    deployment.fedmine(*command, "--dataset=exact")
    assert mine_patterns(deployment, "exact", "--min-count=4") == EXPECTED
    deployment.close()
    shutil.rmtree(deployment.root)
    deployment.fedmine(*command, "--dataset=noisy", "--private", "--epsilon=1")
    message = deployment.fedmine("sequences", "--dataset=noisy", check=False).stderr
    assert "differentially private dataset does not support sequences" in message
