"""Appends, windows and aggregates, through a real proxy to real agents."""

import gzip
import itertools
import json
import math
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest

from conftest import SHOP
from daemons import Deployment, build_operation, get_fault_detail, wait_until
from stream_helpers import (
    append,
    query_dataset,
    count_by_brute_force,
    get_itemset_counts,
    mine_itemsets,
    format_baskets,
    open_pipe,
    get_stream_status,
)

MIDNIGHT = datetime(2024, 3, 1, tzinfo=timezone.utc)
SITES = ["north", "south"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Yields a shared deployment, in which each test uses separate streams."""
    instance = Deployment(tmp_path_factory.mktemp("streams"))
    try:
        yield instance.up(SHOP)
    finally:
        instance.close()


def generate_baskets(rng, count):
    return [rng.sample("abcdefg", rng.randint(1, 4)) for _ in range(count)]


def to_timestamp(seconds):
    return MIDNIGHT + timedelta(seconds=seconds)


@pytest.mark.parametrize(
    "name, content",
    [
        ("in.dat", b"tea jam tea\r\n\r\ntea\r\n"),
        ("in.dat.gz", gzip.compress(b"tea jam\ntea")),
        ("in.csv", b"\xef\xbb\xbfinvoice;item\n7;tea\n7;jam\n3;tea\n"),
        ("hot.csv", b"tea,jam\n1,1\n1,0\n"),
        (
            "in.xml",
            b"<transactions><transaction><item>tea</item><item> jam</item></transaction>"
            b"<transaction><item>tea</item></transaction></transactions>",
        ),
    ],
)
def test_a_file_in_any_layout_creates_the_stream_and_keeps_its_order(site, name, content):
    assert append(site, name, content, name=name).stdout == "appended 2 baskets\n"
    assert mine_itemsets(site, name) == {"tea": 2, "jam": 1, "jam tea": 1}
    assert mine_itemsets(site, name, "--last", 1) == {"tea": 1}


def test_cache_distinguishes_windows_and_detects_appends(site):
    append(site, "cached", "a b\na\nc\n")
    results = [
        query_dataset(site, "itemsets", "cached", "--min-count", 1, "--last", n) for n in (2, 2, 3)
    ]
    assert [(entry["baskets"], entry["cached"]) for entry in results] == [
        (2, False),
        (2, True),
        (3, False),
    ]
    append(site, "cached", "d\n")
    assert mine_itemsets(site, "cached", "--last", 2) == {"c": 1, "d": 1}
    assert query_dataset(site, "describe", "cached", "--last", 3)["baskets"] == 3


def test_windows_equal_batch_mining_during_appends(site):
    rng = random.Random(7)
    batches = {
        name: [generate_baskets(rng, rng.randint(1, 9)) for _ in range(300)] for name in SITES
    }
    sent_counts = dict.fromkeys(SITES, 0)
    stop = threading.Event()

    def send(name, service):
        batch = batches[name][sent_counts[name]]
        service.Append("moving", name, None, [{"item": basket} for basket in batch])
        sent_counts[name] += 1

    def send_repeatedly(name):
        service = site.zeep()
        while not stop.is_set() and sent_counts[name] < len(batches[name]):
            send(name, service)

    def get_window(name, n_batches, last):
        return sum(batches[name][:n_batches], [])[-last:]

    for name in SITES:
        send(name, site.zeep())
    with ThreadPoolExecutor() as pool:
        senders = [pool.submit(send_repeatedly, name) for name in SITES]
        try:
            for moment in sorted(rng.sample(range(2, 120), 12)):
                wait_until(lambda: sent_counts["north"] >= moment or senders[0].done())
                last = rng.randint(1, 200)
                before = dict(sent_counts)
                result = query_dataset(site, "itemsets", "moving", "--min-count", 1, "--last", last)
                # Each site's snapshot lies between the batches acknowledged before and after the
                # query.
                north, south = (
                    [
                        count_by_brute_force(get_window(n, k, last))
                        for k in range(before[n], sent_counts[n] + 2)
                    ]
                    for n in SITES
                )
                actual = get_itemset_counts(result)
                assert any(
                    actual == {key: a.get(key, 0) + b.get(key, 0) for key in a.keys() | b.keys()}
                    for a in north
                    for b in south
                )
        finally:
            stop.set()
        for sender in senders:
            sender.result()
    for name in SITES:
        (site.directory / f"{name}.dat").write_text(
            format_baskets(get_window(name, sent_counts[name], 150))
        )
    for arguments in (
        ["rules", "--min-support", "3%", "--min-confidence", "30%"],
        ["itemsets", "--min-count", 3, "--kind", "closed"],
        ["recommend", "--basket", "a"],
        ["contrast", "--min-count", 2],
    ):
        files = site.fedmine(*arguments, "north=north.dat", "south=south.dat", "--format", "csv")
        stream = site.fedmine(*arguments, "--dataset", "moving", "--last", 150, "--format", "csv")
        assert stream.stdout == files.stdout and files.stdout.count("\n") > 1


def test_summary_is_consistent_during_appends(site):
    def send(service):
        for _ in range(100):
            service.Append("busy", "north", None, [{"item": ["b", "a"]}] * 2)

    append(site, "busy", "a b\n" * 2)
    service = site.zeep()
    with ThreadPoolExecutor() as pool:
        sender = pool.submit(send, site.zeep())
        while True:
            summary = service.Summarize(MineItemsets={"dataset": "busy", "top": 3})
            assert [(entry.pattern.item, entry.maxCount) for entry in summary.estimate] == [
                (items, summary.baskets) for items in (["a"], ["b"], ["a", "b"])
            ]
            if sender.done():
                break
        sender.result()


def test_a_window_across_long_batches(site):
    baskets = generate_baskets(random.Random(1), 70000)
    append(site, "long", format_baskets(baskets))
    for last in (4464, 4465, 40000, 90000):
        assert mine_itemsets(site, "long", "--last", last) == count_by_brute_force(baskets[-last:])


def test_time_windows_share_one_end_and_include_late_events(site):
    rng = random.Random(3)
    service = site.zeep()
    events = []
    for round_, name in itertools.product((1, 2, 3), SITES):
        span = 900 * round_ if name == "north" else 700 * round_
        batch = [(rng.randrange(span), basket) for basket in generate_baskets(rng, 30)]
        service.Append(
            "timed", name, None, [{"time": to_timestamp(t), "item": b} for t, b in batch]
        )
        events += batch
        newest = max(t for t, _ in events)
        edge = newest // 300 * 300
        for options, first, end in (
            (["--within", "10m"], newest - 599, newest + 1),
            (["--tumbling", "5m"], edge - 300, edge),
            (["--tumbling", "5m", "--periods-back", 2], edge - 600, edge - 300),
        ):
            expected = count_by_brute_force(b for t, b in events if first <= t < end)
            assert mine_itemsets(site, "timed", *options) == expected
    message = site.fedmine("itemsets", "--dataset", "timed", "--top", 1, "--tumbling", "5m").stderr
    assert f"before {to_timestamp(edge):%Y-%m-%dT%H:%M:%S}Z" in message
    typed = service.MineItemsets(dataset="timed", minCount=1, options={"within": 600})
    assert typed.baskets == sum(t > newest - 600 for t, _ in events)


@pytest.mark.parametrize(
    "arguments, expected_error",
    [
        (["itemsets", "--dataset", "shop", "--top", 1, "--last", 5], "require a stream"),
        (["itemsets", "--dataset", "shop", "--top", 1, "--within", 5], "require a stream"),
        (["itemsets", "shop0.dat", "--top", 1, "--last", 5], "require a stream"),
        (["itemsets", "--dataset", "own", "--last", 5, "--within", "1h"], "one window"),
        (["itemsets", "--dataset", "own", "--within", 0], "at least one second"),
        (["itemsets", "--dataset", "own", "--periods-back", 2], "requires tumbling"),
        (["aggregate", "--dataset", "shop"], "not a stream"),
        (["aggregate", "--dataset", "own", "--moving", 2], "every"),
        (["append", "--dataset", "shop", "--site", "north", "shop0.dat"], "not a stream"),
        (["append", "--dataset", "own", "--site", "west", "shop0.dat"], "north"),
        (["append", "--dataset", "own", "--site", "north", "absent.dat"], "cannot read"),
        (["upload", "--dataset", "own", "--site", "north", "shop0.dat"], "is a stream"),
        (["uploads", "remove", "x", "--dataset", "own", "--site", "north"], "is a stream"),
    ],
)
def test_incompatible_options_are_rejected(site, arguments, expected_error):
    append(site, "own", "a\n", "--id", "once")
    assert expected_error in site.fedmine(*arguments, check=False).stderr


@pytest.mark.parametrize(
    "event, expected_error",
    [
        (f"<item>{'x' * 5000}</item>", "exceeds the limit"),
        ("<time>yesterday</time>", "not a timestamp"),
        ("<time>2999-01-01T00:00:00Z</time>", "more than one day in the future"),
        ("<field><name>n</name><value>NaN</value></field>", "must be a number between"),
        ("<field><name>n</name><value>1,5</value></field>", "not a number"),
        ("<field><name> </name><value>1</value></field>", "no name"),
        ("<field><name>n</name><value>1</value></field>" * 2, "duplicate field"),
    ],
    ids=range(7),
)
def test_a_bad_event_is_rejected_by_position_and_cause(site, event, expected_error):
    events = f"<event><item>good</item></event><event>{event}</event>"
    text = site.post(
        build_operation("Append", f"<dataset>bad</dataset><site>north</site>{events}")
    ).text
    assert "BadData" in text and "event 2: " in text and expected_error in text
    assert get_stream_status(site, "bad")["baskets"] is None


@pytest.mark.parametrize(
    "row, expected_error",
    [
        ("k,2024-03-01,much", "column n"),
        ("k,01/02/2024,1", "date-order"),
        ("k,,1", "has no timestamp"),
        ("k,2024-03-01", "2 cells"),
    ],
)
def test_a_bad_row_is_rejected_by_line_and_adds_nothing(site, row, expected_error):
    options = ["--key-column", "k", "--time-column", "t", "--field-column", "n"]
    text = f"k,t,n\nk,2024-03-01,1\n{row}\n"
    message = append(site, "rows", text, *options, name="in.csv", check=False).stderr
    assert "in.csv, line 3" in message and expected_error in message
    assert get_stream_status(site, "rows")["baskets"] is None


def test_batch_id_makes_retries_idempotent(site):
    service = site.zeep()
    receipts = [service.Append("ids", "north", "b1", [{"item": ["a"]}]) for _ in range(2)]
    assert [(entry.accepted, entry.repeated) for entry in receipts] == [(1, False), (1, True)]
    fault_detail = get_fault_detail(service.Append, "ids", "north", "b1", [{"item": ["b"]}])
    assert "different events" in fault_detail["message"]
    append(site, "ids", "c\n", "--id", "monday")
    assert "1 already stored" in append(site, "ids", "c\n", "--id", "monday").stdout
    with open_pipe(site, "ids", "--id", "monday") as pipe:
        out, message = pipe.communicate("c\n")
    assert "1 already stored" in out and "until end of input; with --id" in message
    append(site, "ids", "c\n")
    assert mine_itemsets(site, "ids") == {"a": 1, "c": 2}


def test_an_open_pipe_is_flushed_promptly_and_stops_at_a_bad_line(site):
    with open_pipe(site, "piped") as pipe:
        for count, text in enumerate(["a b\n", "a\nunfin", "ished\n"], 1):
            pipe.stdin.write(text)
            pipe.stdin.flush()
            wait_until(lambda: get_stream_status(site, "piped")["baskets"] == count)
        _, message = pipe.communicate("good\nb\x01d\nnever\n")
    assert pipe.returncode != 0 and "standard input, line 5" in message and "appended 4" in message
    assert mine_itemsets(site, "piped", "--last", 2) == {"unfinished": 1, "good": 1}


@pytest.mark.parametrize(
    "text, options",
    [
        ("invoice,item\n1,green tea\n1,jam\n", []),
        ('"green tea",jam\r\n', ["--layout", "baskets"]),
        (
            "\ufeffn;what\n1,5;green tea|jam",
            ["--field-column", "n", "--item-column", "what", "--item-separator", "|"],
        ),
    ],
)
def test_tables_through_a_pipe(site, text, options):
    dataset = f"table{len(options)}"
    with open_pipe(site, dataset, *options) as pipe:
        assert pipe.communicate(text)[0] == "appended 1 basket\n"
    assert mine_itemsets(site, dataset) == {"green tea": 1, "jam": 1, "green tea jam": 1}


@pytest.mark.parametrize(
    "number, text",
    enumerate(
        [
            "Sales of March\n\n# by till, all\nk;what;note\nx;tea;\ny;jam;\n",
            "sep=;\r\nk;what;note\r\nx;tea;\r\ny;jam;",
            "k,what,note\rx,tea,\ry,jam,\r",
            '"k",what,"a\nnote"\nx,tea,"two\r\n""lines"", too"\ny,jam,""\n',
        ]
    ),
    ids=range(4),
)
def test_events_parse_identically_from_a_pipe_and_a_file(site, number, text):
    options = "--key-column", "k", "--item-column", "what"
    append(site, f"alike{number}", text, *options, name="in.csv")
    with open_pipe(site, f"alike{number}", *options) as pipe:
        assert pipe.communicate(text) == ("appended 2 baskets\n", "")
    assert mine_itemsets(site, f"alike{number}") == {"tea": 2, "jam": 2}


@pytest.mark.parametrize(
    "text, expected_error",
    [
        ('k,note\r\nx,"a\r\nb"\r\nx,y,z\r\n', "line 4: the row has 3"),
        ('k,note\nx,5" nail\nx,y\n', "line 2: unexpected or unterminated quote"),
        ("key\nx\ny\n", 'line 1: column "k" not found'),
    ],
    ids=range(3),
)
def test_a_bad_row_in_a_pipe_is_reported_by_its_line(site, text, expected_error):
    with open_pipe(site, "astray", "--key-column", "k") as pipe:
        assert expected_error in pipe.communicate(text)[1]


@pytest.mark.parametrize(
    "head, options", [("# made up", []), ("k,what", ["--key-column=k", "--item-column=what"])]
)
def test_long_file_is_appended_atomically_in_chunks(site, head, options):
    dataset = f"pieces{len(options)}"
    rows = [f"{n % 7}{',' if options else ' '}{n:0900}\n" for n in range(21000)]
    text = head + "\n" + "".join(rows)
    message = append(site, dataset, text + "1,b\x01d\n", *options, check=False).stderr
    assert "line 21002" in message and get_stream_status(site, dataset)["baskets"] is None
    assert append(site, dataset, text, *options).stdout == "appended 21000 baskets\n"
    assert mine_itemsets(site, dataset, "--last", 1, "--max-size", 1)[f"{20999:0900}"] == 1


def test_aggregates_are_exact_across_sites(site):
    rng = random.Random(5)
    events = [
        (rng.choice("xyz"), rng.randrange(6 * 3600), rng.uniform(-1, 1) * 10 ** rng.randint(-9, 17))
        for _ in range(600)
    ]
    for name, part in zip(SITES, (events[:250], events[250:])):
        text = "".join(f"{key},{to_timestamp(t).isoformat()},{value!r}\n" for key, t, value in part)
        options = ["--key-column", "sensor", "--time-column", "at", "--field-column", "heat"]
        text = f"sensor,at,{'HEAT' if name == 'north' else 'heat'}\n{text}x,2024-03-01,\n"
        append(site, "heat", text, *options, site=name, name="in.csv")

    def compute_aggregates(values):
        total = math.fsum(values)
        return [len(values), total, min(values), max(values), total / len(values)]

    def query_rows(*options):
        actual = query_dataset(site, "aggregate", "heat", "--field", "heat", *options)["aggregates"]
        return [list(row.values()) for row in actual]

    assert query_rows() == [compute_aggregates([value for _, _, value in events])]
    newest = max(t for _, t, _ in events)
    assert query_rows("--within", "1h") == [
        compute_aggregates([v for _, t, v in events if t > newest - 3600])
    ]
    for moving in (1, 3):
        assert query_rows("--per-key", "--every", "1h", "--moving", moving) == [
            [key, f"2024-03-01T0{hour}:00:00Z"]
            + compute_aggregates(
                [v for k, t, v in events if k == key and 0 <= hour - t // 3600 < moving]
            )
            for key in "xyz"
            for hour in range(6)
        ]
    typed = site.zeep().Aggregate("heat", options={"last": 5, "site": ["south"]})
    assert [row["count"] for row in typed.row] == [5]
    unknown = site.fedmine("aggregate", "--dataset", "heat", "--field", "cold", "--format", "json")
    assert json.loads(unknown.stdout)["aggregates"] == [] and '"cold"' in unknown.stderr
