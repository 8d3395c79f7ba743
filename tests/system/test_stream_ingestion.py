"""Stream configuration at a site, and the fault tolerance of ingestion."""

import itertools
import os
import re
import resource
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest
import zeep

from accounts import parse_fault
from daemons import (
    BIN,
    Deployment,
    find_files_containing,
    new_session,
    build_operation,
    get_fault_detail,
    wait_until,
)
from manual_deployment import ManualDeployment, issue_certificate
from stream_helpers import append, query_dataset, mine_itemsets, open_pipe, get_stream_status
from tests.ports import free_port

PASSWORD = "a password past guessing"
RULES = """
[stream shaped]
step = drop amount < 0
step = keep key 'till-.*'
step = fold-case
step = remove-item 'bag|deposit'
step = rename-item 'tea-(.*)' 'tea'
step = scale amount 0.5 1
step = tag big if amount >= 10
[stream visits]
group-from = clicks
group-from = sales
group-gap = 60
group-idle = 3600
[stream idle]
group-from = lonely
group-idle = 1
[stream kept]
keep-baskets = 4
[stream small]
keep-bytes = 100K
[stream recent]
keep-seconds = 100
max-lateness = 50
[stream brief]
keep-seconds = 100
[stream sampled]
keep-seconds = 100
keep-sample = yes
[stream slow]
max-rate = 100
[stream lossy]
max-rate = 1
on-overload = shed
[stream log]
follow = ../../app.log
key-column = user
item-column = page
[stream cut]
follow = ../../cut.log
key-column = user
item-column = page
[stream holed]
follow = ../../holed.log
[stream ahead]
keep-seconds = 600
max-lateness = 600
[stream direct]
keep-bytes = 1G
[sender till]
password = a password past guessing
stream = direct
[sender guessed]
password = a password past guessing
stream = direct
"""


def to_timestamp(seconds):
    return datetime(2024, 3, 1, tzinfo=timezone.utc) + timedelta(seconds=seconds)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    instance = Deployment(tmp_path_factory.mktemp("collector"))
    try:
        instance.up({"north": ["a"]})
        instance.fedmine("down", instance.root)
        instance.ingest_url = f"http://127.0.0.1:{free_port()}/"
        instance.edit("north", "collector", {"listen": instance.ingest_url})
        with instance.config_path("north").open("a") as config:
            config.write(RULES)
        instance.fedmine("up", instance.root)
        for name in ("visits", "idle", "log", "cut", "holed", "direct"):
            instance.fedmine("site", "grant", "north", name)
        instance.service = instance.zeep()
        yield instance
    finally:
        instance.close()


def send_events(site, dataset, *events, batch=None):
    return site.service.Append(dataset, "north", batch, list(events))


def restart(site, node="north"):
    site.kill(node)
    site.fedmine("up", site.root)


def test_steps_filter_and_transform_in_order(site):
    def build_sale(key, amount, *items):
        return {"key": key, "item": list(items), "field": [{"name": "amount", "value": amount}]}

    receipt = send_events(
        site,
        "shaped",
        build_sale("till-1", 18, "Tea-Green", "BAG"),
        build_sale("till-2", 4, "tea-black", "tea-white", "bagel"),
        build_sale("till-1", -4, "refund"),
        build_sale("test-till-1", 4, "probe"),
    )
    assert (receipt.accepted, receipt.filtered) == (2, 2)
    assert mine_itemsets(site, "shaped", "--max-size", 1) == {"tea": 2, "big": 1, "bagel": 1}
    assert (
        query_dataset(site, "aggregate", "shaped", "--field", "amount")["aggregates"][0]["sum"]
        == 13
    )


def test_events_of_two_streams_are_grouped_by_key_and_gap_through_a_crash(site):
    def build_event(key, second, item):
        return {"key": key, "time": to_timestamp(second), "item": [item]}

    send_events(
        site,
        "clicks",
        build_event("u", 100, "b"),
        build_event("u", 0, "a"),
        build_event("v", 0, "a"),
    )
    send_events(
        site,
        "clicks",
        build_event("u", 161, "c"),
        build_event("w", 900, "z"),
        {"time": to_timestamp(1), "item": ["x"]},
    )
    assert (
        get_stream_status(site, "visits")["baskets"] == 0
    ), "the other stream may still bring some"
    restart(site)
    send_events(site, "sales", build_event("u", 40, "paid"), build_event("w", 150, "y"))
    assert mine_itemsets(site, "visits") == {"a": 1}
    send_events(site, "sales", build_event("w", 900, "y"))
    closed = mine_itemsets(site, "visits", "--kind", "closed")
    assert closed == {"a": 2, "a b paid": 1, "c": 1, "y": 1}
    assert get_stream_status(site, "visits")["filtered"] == 1
    assert get_fault_detail(send_events, site, "visits", {"item": ["a"]})["code"] == "Forbidden"


def test_groups_close_after_the_idle_timeout(site):
    send_events(site, "lonely", {"key": "u", "item": ["a"]}, {"key": "u", "item": ["b"]})
    wait_until(lambda: get_stream_status(site, "idle")["baskets"] == 1)
    assert mine_itemsets(site, "idle")["a b"] == 1


def test_retention_drops_old_batches_and_a_window_beyond_it_is_rejected(site):
    for item in "abcd":
        send_events(site, "kept", *[{"item": [item]}] * 3)
    assert mine_itemsets(site, "kept") == {"c": 3, "d": 3}
    assert get_stream_status(site, "kept")["dropped"] == 6
    message = site.fedmine("itemsets", "--dataset", "kept", "--top", 1, "--last", 7, check=False)
    assert "retention has dropped" in message.stderr
    append(site, "small", "a b c\n" * 300000)
    assert get_stream_status(site, "small")["bytes"] < 200000


def test_lateness_and_retention_by_time(site):
    for second in (0, 200):
        send_events(site, "recent", {"time": to_timestamp(second), "item": [f"at{second}"]})
    receipt = send_events(
        site, "recent", *[{"time": to_timestamp(t), "item": [f"at{t}"]} for t in (149, 150)]
    )
    assert (receipt.accepted, receipt.late) == (1, 1)
    assert mine_itemsets(site, "recent") == {"at200": 1, "at150": 1}
    message = site.fedmine(
        "itemsets", "--dataset", "recent", "--top", 1, "--within", 201, check=False
    )
    assert "retention has dropped" in message.stderr


def test_expired_events_are_erased_unless_sampling_is_enabled(site):
    def is_on_disk():
        return find_files_containing(site.root / "north", "customer-7", "*.db*")

    for dataset in ("brief", "sampled"):
        send_events(
            site, dataset, {"time": to_timestamp(0), "key": "customer-7", "item": ["pills", "tea"]}
        )
        wait_until(is_on_disk)
    for dataset in ("brief", "sampled"):
        send_events(site, dataset, {"time": to_timestamp(200), "item": ["tea"]})
    wait_until(lambda: not is_on_disk())
    arguments = "summary", "itemsets", "--top=9", "--format=csv", "--dataset"
    assert '2,2,1,1,"{tea}"' in site.fedmine(*arguments, "brief").stdout
    assert "keep-sample" in site.fedmine(*arguments, "brief", "--sample", check=False).stderr
    assert "pills" in site.fedmine(*arguments, "sampled", "--sample").stdout


def test_future_timestamp_does_not_expire_other_events(site):
    send_events(site, "ahead", {"item": ["before"]})
    send_events(
        site, "ahead", {"time": datetime.now(timezone.utc) + timedelta(hours=9), "item": ["fast"]}
    )
    assert send_events(site, "ahead", {"item": ["after"]}).late == 0
    for window in [], ["--within", "1h"]:
        assert mine_itemsets(site, "ahead", *window) == {"before": 1, "fast": 1, "after": 1}
    query_command = "itemsets", "--dataset=ahead", "--top=1"
    assert "dated in the future" in site.fedmine(*query_command, "--within=1h").stderr
    message = site.fedmine(*query_command, "--tumbling=1h", "--format=json").stdout
    assert datetime.fromisoformat(re.search(r"before (\S+Z)", message)[1]) <= datetime.now(
        timezone.utc
    )


def test_a_full_disk_fails_the_batch_and_loses_nothing(site):
    send_events(site, "full", {"item": ["a"]})
    pid = site.pid("north")
    original_limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, original_limits[1]))
    try:
        fault_detail = get_fault_detail(send_events, site, "full", {"item": ["b"]}, batch="second")
    finally:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, original_limits)
    assert "cannot write streams.db" in fault_detail["message"]
    assert mine_itemsets(site, "full") == {"a": 1}
    assert not send_events(site, "full", {"item": ["b"]}, batch="second").repeated
    assert mine_itemsets(site, "full") == {"a": 1, "b": 1}


def test_overload_applies_backpressure_and_the_client_retries(site):
    append(site, "slow", "a\n" * 150)
    assert append(site, "slow", "a\n" * 30000).stdout == "appended 30000 baskets\n"
    assert get_fault_detail(send_events, site, "slow", {"item": ["b"]})["code"] == "Busy"
    assert mine_itemsets(site, "slow") == {"a": 30150}


def test_shed_events_are_counted(site):
    bulk_events = [{"item": ["a"]}] * 200
    assert send_events(site, "lossy", *bulk_events, batch="first").accepted == 200
    assert send_events(site, "lossy", *bulk_events[:7]).shed == 7
    assert send_events(site, "lossy", *bulk_events, batch="first").repeated
    state = get_stream_status(site, "lossy")
    assert (state["baskets"], state["shed"]) == (200, 7)


def test_a_log_is_followed_through_rotation_and_crashes(site):
    log = site.directory / "app.log"

    def write(text, path=log):
        with path.open("a") as file:
            file.write(text)

    def wait_for_baskets(count):
        wait_until(lambda: get_stream_status(site, "log")["baskets"] == count)

    write("user,page\nu,p1\nu,p")
    wait_for_baskets(1)
    write('2\nu,bad,row\nu,"open\n')
    wait_for_baskets(2)
    log.rename(site.directory / "app.log.1")
    write("u,p3", site.directory / "app.log.1")
    write("page,user\np4,u\n")
    wait_for_baskets(4)

    site.kill("north")
    (site.directory / "app.log.1").unlink()
    for day, text in enumerate(["p5,u\n", "user,page\nu,p6\n"]):
        write(text)
        os.utime(log, (1e9 + day, 1e9 + day))
        log.rename(site.directory / f"app.log-{day}")
    write("user,page\nu,p7\n")
    site.fedmine("up", site.root)
    wait_for_baskets(7)

    site.kill("north")
    for old in site.directory.glob("app.log?*"):
        old.unlink()
    write("u,p8\n")
    (site.directory / "app.log.1").write_text(log.read_text())
    os.utime(site.directory / "app.log.1", (1e9, 1e9))
    log.write_text("user,page\nv,p9\nv,p10\n")
    os.utime(log, (1.1e9, 1.1e9))
    site.fedmine("up", site.root)
    wait_for_baskets(10)

    site.kill("north")
    log.rename(site.directory / "app.log.2.gz")
    write("user,page\nv,p11\n", site.directory / "app.log.0")
    os.utime(site.directory / "app.log.0", (1.2e9, 1.2e9))
    write("user,page\nv,p12\n")
    site.fedmine("up", site.root)
    wait_for_baskets(12)
    assert mine_itemsets(site, "log") == {f"p{n}": 1 for n in range(1, 13)}
    assert get_stream_status(site, "log")[
        "bad"
    ] == 2 and "app.log, line 4: the row has 3" in site.log("north")


def test_truncated_log_reuses_its_header(site):
    log = site.directory / "cut.log"
    wait_until(lambda: "cannot tail" in (get_stream_status(site, "cut")["problem"] or ""))
    for count, text in enumerate(["user,page\nu,p1\n", "u,/page\n", "page,user\np3,u\n"], 1):
        log.write_text(text)
        wait_until(lambda: get_stream_status(site, "cut")["baskets"] == count)
    wait_until(lambda: get_stream_status(site, "cut")["problem"] is None)
    restart(site)
    log.write_text("p4,u\n")
    wait_until(lambda: get_stream_status(site, "cut")["baskets"] == 4)
    assert mine_itemsets(site, "cut") == {"p1": 1, "/page": 1, "p3": 1, "p4": 1}
    log.write_text("page,visitor\np5,u\n")
    wait_until(lambda: get_stream_status(site, "cut")["problem"] is not None)


def test_a_log_whose_writer_keeps_its_offset_through_truncations(site):
    log = site.directory / "holed.log"

    def rotate(number):
        (site.directory / f"holed.log.{number}").write_bytes(log.read_bytes())
        os.utime(site.directory / f"holed.log.{number}", (1e9 + number, 1e9 + number))
        os.truncate(log, 0)

    with log.open("wb", buffering=0) as writer:
        writer.write(b"a\n" * 5000)
        wait_until(lambda: get_stream_status(site, "holed")["baskets"] == 5000)
        for number, item in enumerate([b"b\n", b"c\n"], 1):
            site.kill("north")
            writer.write(item)
            rotate(number)
            writer.write(item)
            site.fedmine("up", site.root)
            wait_until(lambda: get_stream_status(site, "holed")["baskets"] == 5000 + 2 * number)
    assert mine_itemsets(site, "holed") == {"a": 5000, "b": 2, "c": 2}


def test_wrong_sender_passwords_are_throttled(site):
    def get_fault_code(password):
        body = build_operation("Append", "<dataset>kept</dataset>")
        headers = {"Content-Type": "text/xml"}
        reply = new_session().post(
            site.ingest_url, body, headers=headers, auth=("guessed", password)
        )
        return parse_fault(reply)[0]

    assert get_fault_code(PASSWORD) == "Forbidden"
    wrong_passwords = (f"guess {n}" for n in itertools.count())
    assert [get_fault_code(next(wrong_passwords)) for _ in range(5)] == ["Unauthorized"] * 5
    wait_until(
        lambda: get_fault_code(next(wrong_passwords)) == "Busy"
        and get_fault_code(PASSWORD) == "Busy"
    )


def test_senders_that_the_site_allows_append_without_the_proxy(site):
    def append_directly(dataset, password, check):
        config = site.directory / "till.conf"
        config.write_text(f"[proxy]\nurl = {site.ingest_url}\nuser = till\npassword = {password}\n")
        config.chmod(0o600)
        return append(site, dataset, "a b\n", "--config", config, check=check)

    append_directly("direct", PASSWORD, True)
    assert "user name or password" in append_directly("direct", PASSWORD + "!", False).stderr
    assert "has no permission to append" in append_directly("kept", PASSWORD, False).stderr
    session = new_session()
    session.auth = ("till", PASSWORD)
    typed = zeep.Client(
        site.ingest_url + "?wsdl", transport=zeep.Transport(session=session)
    ).service
    assert typed.Append("direct", event=[{"item": ["a"]}]).accepted == 1
    assert get_fault_detail(typed.MineItemsets, "direct", minCount=1)["code"] == "BadRequest"
    assert mine_itemsets(site, "direct") == {"a": 2, "b": 1, "a b": 1}


def test_sigkill_during_ingestion_loses_and_duplicates_nothing(site):
    n_sent = 0
    with open_pipe(site, "crashing", "--retry", "60s") as pipe:
        for node in ("north", "proxy", "north", "north"):
            pipe.stdin.write("".join(f"all {(n_sent + n) // 1000}\n" for n in range(120000)))
            pipe.stdin.flush()
            n_sent += 120000
            restart(site, node)
        out, _ = pipe.communicate()
    assert out == f"appended {n_sent} baskets\n"
    actual = mine_itemsets(site, "crashing", "--max-size", 1)
    assert actual == {"all": n_sent, **{str(n): 1000 for n in range(n_sent // 1000)}}


def test_interrupted_append_resumes_by_id(site):
    site.kill("north")
    message = append(site, "resumed", "a\n", "--retry", 0, check=False).stderr
    site.fedmine("up", site.root)
    run_id = message.split("--id ")[1].split()[0]
    for _ in range(2):
        append(site, "resumed", "a\n", "--id", run_id)
    assert mine_itemsets(site, "resumed") == {"a": 1}


@pytest.mark.parametrize(
    "text, expected_error",
    [
        ("step = drop amount<0", "with spaces between them"),
        ("step = sort", "begin with keep"),
        ("step = remove-item '('", "regular expression"),
        ("on-overload = panic", "refuse or shed"),
        ("keep-sample = never", "yes or no"),
        ("group-from = visits", "itself a grouped stream"),
        ("key-column = user", "require the follow setting"),
    ],
)
def test_a_bad_rule_is_rejected_with_its_line(site, text, expected_error):
    path = site.config_path("north").with_name("other.conf")
    path.write_text(site.config_path("north").read_text() + f"[stream odd]\n{text}\n")
    path.chmod(0o600)
    arguments = [BIN / "fedmine-agent", "--config", path, "--check"]
    message = subprocess.run(arguments, capture_output=True, text=True).stderr
    assert expected_error in message and "other.conf" in message


def test_site_enforces_its_accept_list_and_floor(isolated_shop):
    isolated_shop.edit("north", "policy", {"floor": 3})
    isolated_shop.configure("north", "collector", {"accept": "heat", "max-stored": 1000})
    assert "does not accept appends" in append(isolated_shop, "other", "a\n", check=False).stderr
    text = "k,n\nx,1\nx,2\nx,3\ny,4\n"
    append(isolated_shop, "heat", "old\n" * 315)
    append(isolated_shop, "heat", text, "--key-column", "k", "--field-column", "n", name="in.csv")
    assert "max-stored" in append(isolated_shop, "heat", "a\n", check=False).stderr
    assert (
        query_dataset(isolated_shop, "aggregate", "heat", "--field", "n")["aggregates"][0]["sum"]
        == 6
    )
    assert (
        "floor"
        in isolated_shop.fedmine("aggregate", "--per-key", "--dataset=heat", check=False).stderr
    )
    isolated_shop.configure("north", "stream heat", {"keep-baskets": 4})
    wait_until(lambda: get_stream_status(isolated_shop, "heat")["baskets"] == 3)
    append(isolated_shop, "heat", "a\n")


def test_concurrent_senders_get_backpressure_at_max_pending(isolated_shop):
    isolated_shop.configure("north", "collector", {"max-pending": 1})
    body = build_operation(
        "Append", "<dataset>p</dataset><site>north</site><event><item>a</item></event>"
    )
    append(isolated_shop, "p", "a\n")
    (stream_store,) = (isolated_shop.root / "north").rglob("streams.db")
    with ThreadPoolExecutor() as pool, closing(
        sqlite3.connect(stream_store, timeout=30)
    ) as lock_connection:
        lock_connection.execute("BEGIN IMMEDIATE")
        calls = [pool.submit(isolated_shop.post, body) for _ in range(2)]
        code, message = parse_fault(next(as_completed(calls)).result())
        assert code == "Busy" and "max-pending" in message
    assert sorted(call.result().ok for call in calls) == [False, True]
    assert mine_itemsets(isolated_shop, "p") == {"a": 2}


def test_summary_write_failure_applies_backpressure(isolated_shop):
    isolated_shop.configure("north", "stream lagging", {"keep-baskets": 1})
    (stream_store,) = (isolated_shop.root / "north").rglob("streams.db")
    stream_store.with_name("summaries.db").mkdir()
    (isolated_shop.directory / "many.dat").write_text("a\n" * 4_400_000)
    with (isolated_shop.directory / "many.dat").open() as bulk_events, open_pipe(
        isolated_shop, "lagging", stdin=bulk_events
    ) as command:
        try:
            assert "summaries lag behind its appends" in command.stderr.readline()
            stream_store.with_name("summaries.db").rmdir()
            assert command.communicate(timeout=60)[0] == "appended 4400000 baskets\n"
        finally:
            command.kill()
    summary = isolated_shop.fedmine(
        "summary", "items", "--dataset=lagging", "--top=1", "--format=csv"
    )
    assert "4400000,4400000" in summary.stdout


def test_enrolled_site_offers_streams_and_accepts_https_senders(tmp_path):
    with closing(ManualDeployment(tmp_path)) as cluster:
        cluster.init().enroll("north", cluster.invite("north", "shop"))
        issue_certificate(tmp_path, "door", "door", extension="subjectAltName=IP:127.0.0.1")
        ingest_url = f"https://127.0.0.1:{free_port()}/"
        with cluster.config_path("north").open("a") as config:
            config.write(
                f"[collector]\naccept = till\nlisten = {ingest_url}\n"
                "certificate = ../door.crt\nkey = ../door.key\n[stream *]\n[stream till]\n"
                f"[sender till]\npassword = {PASSWORD}\nstream = till\n"
            )
        cluster.start("north").wait_for_site("north", "till")
        sender = tmp_path / "till.conf"
        sender.write_text(f"[proxy]\nurl = {ingest_url}\nuser = till\npassword = {PASSWORD}\n")
        sender.chmod(0o600)
        (tmp_path / "in.dat").write_text("a\n" * 7)
        arguments = "append", "--dataset=till", "in.dat", "--config", sender, "--retry=0"
        assert "certificate" in cluster.fedmine(*arguments, check=False).stderr
        sender.write_text(sender.read_text() + "authority = door.crt\n")
        cluster.fedmine(*arguments)
        assert cluster.json("itemsets", "--dataset=till", "--min-count=5")["baskets"] == 5
