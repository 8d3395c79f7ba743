"""Uploads by the command line, SOAP and HTTP PUT, through a real proxy to real agents."""

import base64
import gzip
import hashlib
import json
import os
import resource
import select
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from lxml import etree

from command_line import FEDMINE
from daemons import find_files_containing, new_session, get_fault_detail, wait_until

MARCH = (
    "<transactions>"
    "<transaction id='1'><items><item>tea</item><item>jam</item></items></transaction>"
    "<transaction id='2'><item>tea</item></transaction></transactions>"
).encode()


def upload(shop, content, *options, name="march.xml", dataset="shop", site="north", check=True):
    (shop.directory / name).write_bytes(content)
    arguments = ["upload", "--dataset", dataset, "--site", site, name, *options]
    return shop.fedmine(*arguments, check=check)


def get_counts(shop, dataset="shop"):
    arguments = ["itemsets", "--dataset", dataset, "--min-count", 1, "--max-size", 1]
    result = json.loads(shop.fedmine(*arguments, "--format", "json").stdout)
    return result["baskets"], {entry["items"][0]: entry["count"] for entry in result["itemsets"]}


def list_uploads(shop, dataset="shop"):
    completed = shop.fedmine("uploads", "--dataset", dataset, "--format", "json")
    return json.loads(completed.stdout)["uploads"]


def list_stored_files(shop, site="north"):
    return sorted((shop.root / site / "state/uploads").iterdir())


def put(shop, path, data, **keywords):
    keywords.setdefault("auth", shop.credentials)
    response = new_session().put(shop.url + path, data=data, timeout=30, **keywords)
    leaves = (entry for entry in etree.fromstring(response.content).iter() if len(entry) == 0)
    return response.status_code, {etree.QName(entry).localname: entry.text for entry in leaves}


def start_put(shop, framing, path="uploads/shop/north/cut.dat"):
    connection = shop.connect()
    secret = base64.b64encode(":".join(shop.credentials).encode()).decode()
    head = f"PUT /{path} HTTP/1.1\r\nHost: x\r\nAuthorization: Basic {secret}\r\n{framing}\r\n\r\n"
    connection.sendall(head.encode())
    return connection


def test_an_upload_is_added_once_replaced_and_removed(isolated_shop):
    shop = isolated_shop
    before = get_counts(shop)
    digest = hashlib.sha256(MARCH).hexdigest()
    assert upload(shop, MARCH).stdout == f"added: 2 baskets as upload {digest}\n"
    assert upload(shop, MARCH, name="again.xml").stdout.startswith("unchanged")
    assert get_counts(shop) == (12, {**before[1], "tea": 2, "jam": 1})
    assert "different options" in upload(shop, MARCH, "--fold-case", check=False).stderr

    upload(shop, b"figs\n", "--id", "april", name="april.dat")
    conflict = upload(shop, b"nuts\nnuts\n", "--id", "april", name="april.dat", check=False)
    assert "different content" in conflict.stderr
    for outcome in ("replaced", "unchanged"):
        completed = upload(shop, b"nuts\nnuts\n", "--id", "april", "--replace", name="april.dat")
        assert completed.stdout.startswith(outcome)
    assert get_counts(shop) == (14, {**before[1], "tea": 2, "jam": 1, "nuts": 2})
    assert [
        (u["site"], u["id"], u["file"], u["baskets"], u["user"]) for u in list_uploads(shop)
    ] == [
        ("north", digest, "march.xml", 2, "admin"),
        ("north", "april", "april.dat", 2, "admin"),
    ]

    target = ["--dataset", "shop", "--site", "north"]
    for entry in (digest, "april"):
        shop.fedmine("uploads", "remove", entry, *target)
    assert (
        "not found in the dataset"
        in shop.fedmine("uploads", "remove", "april", *target, check=False).stderr
    )
    assert (get_counts(shop), list_stored_files(shop)) == (before, [])


def test_new_dataset_survives_a_crash_and_is_removed_with_its_last_upload(isolated_shop):
    shop = isolated_shop
    name = "čaj / 茶?"
    upload(shop, gzip.compress(MARCH), "--id", "n", name="march.xml.gz", dataset=name)
    upload(shop, b"order,item\n1,tea\n2,figs\n1,figs\n", name="s.csv", dataset=name, site="south")
    expected = (4, {"tea": 3, "figs": 2, "jam": 1})
    assert get_counts(shop, name) == expected
    for node in ("proxy", "north", "south"):
        shop.kill(node)
    shop.fedmine("up", shop.root)
    assert get_counts(shop, name) == expected

    shop.kill("south")
    assert "south" in shop.fedmine("itemsets", "--dataset", name, check=False).stderr
    shop.fedmine("up", shop.root)
    for entry in list_uploads(shop, name):
        shop.fedmine("uploads", "remove", entry["id"], "--dataset", name, "--site", entry["site"])
    assert "unknown dataset" in shop.fedmine("itemsets", "--dataset", name, check=False).stderr


def test_soap_and_put(isolated_shop):
    shop = isolated_shop
    service = shop.zeep()
    setting = [{"name": "ignore-item", "value": "jam"}]
    completed = service.Upload(dataset="web", site="north", content=MARCH, setting=setting)
    assert (completed.outcome, completed.upload.site, completed.upload.baskets) == (
        "added",
        "north",
        2,
    )
    status, fields = put(shop, "uploads/web/south/a.dat?id=a+1", b"tea figs\n")
    assert (status, fields["outcome"], fields["id"], fields["size"]) == (200, "added", "a 1", "9")
    chunks = [b"nuts\n" * 50000, b"nu", b"ts\n"]
    status, fields = put(shop, "uploads/web/south", iter(chunks))
    assert (status, fields["sha256"]) == (200, hashlib.sha256(b"".join(chunks)).hexdigest())
    piped = [FEDMINE, "upload", "--config", shop.config_path("client"), "--dataset", "web"]
    subprocess.run([*piped, "--site", "north", "-"], input=b"figs\n", check=True, timeout=30)
    assert get_counts(shop, "web") == (50005, {"nuts": 50001, "tea": 3, "figs": 2})
    assert [u.baskets for u in service.ListUploads(dataset="web", site="south")] == [1, 50001]

    assert [service.RemoveUpload("web", "south", "a 1") for _ in range(2)] == [True, False]
    assert put(shop, "uploads/web/south", b"x\n", auth=("admin", "wrong"))[0] == 401
    assert put(shop, "elsewhere", b"x\n")[1]["code"] == "BadRequest"
    assert put(shop, "uploads/web/west", b"x\n")[1]["code"] == "NotFound"
    assert "900 bytes" in put(shop, "uploads/web/south?where=" + "x" * 900, b"x\n")[1]["message"]


def test_the_proxy_serves_the_schema(shop):
    schema = etree.XMLSchema(
        etree.fromstring(new_session().get(shop.url + "transactions.xsd").content)
    )
    schema.assertValid(etree.fromstring(MARCH))


def test_removal_leaves_no_trace_at_the_proxy_or_the_site(isolated_shop):
    shop = isolated_shop
    upload(shop, b"xylophone zither\n" * 9, "--id", "a", name="a.dat")
    assert get_counts(shop)[1]["xylophone"] == 9
    shop.fedmine("uploads", "remove", "a", "--dataset", "shop", "--site", "north")
    upload(shop, b'xylophone;1\nb,2,3\n"', name="bad.csv", check=False)
    assert not find_files_containing(shop.root, "xylophone")


@pytest.mark.parametrize(
    "framing, part",
    [
        ("Content-Length: 100", b"a b\n"),
        ("Transfer-Encoding: chunked", b"4\r\na b\n\r\n"),
        ("Transfer-Encoding: chunked", b"9\r\na b\n"),
    ],
)
def test_a_truncated_put_changes_nothing(isolated_shop, framing, part):
    with start_put(isolated_shop, framing, "uploads/fresh/north/cut.dat") as connection:
        connection.sendall(part)
        wait_until(lambda: list_stored_files(isolated_shop))
        connection.shutdown(socket.SHUT_WR)
        wait_until(lambda: "was truncated" in isolated_shop.log("north"))
    assert list_stored_files(isolated_shop) == []
    assert (
        "unknown dataset"
        in isolated_shop.fedmine("uploads", "--dataset", "fresh", check=False).stderr
    )


def test_a_crash_during_an_upload_leaves_nothing(isolated_shop):
    before = get_counts(isolated_shop)
    with start_put(isolated_shop, "Content-Length: 100") as connection:
        connection.sendall(b"a b\n")
        wait_until(lambda: list_stored_files(isolated_shop))
        isolated_shop.kill("north")
    isolated_shop.fedmine("up", isolated_shop.root)
    assert (get_counts(isolated_shop), list_stored_files(isolated_shop)) == (before, [])


@pytest.mark.parametrize("baskets", [1, 100000], ids=["in the list", "in the file"])
def test_a_full_disk_rejects_an_upload_and_loses_nothing(isolated_shop, baskets):
    shop = isolated_shop
    upload(shop, b"tea\n", "--id", "a", name="a.dat")
    before = get_counts(shop), list_stored_files(shop), list_uploads(shop)
    original_limits = resource.prlimit(shop.pid("north"), resource.RLIMIT_FSIZE)
    resource.prlimit(shop.pid("north"), resource.RLIMIT_FSIZE, (4096, original_limits[1]))
    repeated = [b"figs\n" * baskets, "--id", "a", "--replace"]
    rejection = upload(shop, *repeated, name="a.dat", check=False).stderr
    assert ("cannot write uploads.db" if baskets == 1 else "cannot store uploads") in rejection
    assert (get_counts(shop), list_stored_files(shop), list_uploads(shop)) == before
    resource.prlimit(shop.pid("north"), resource.RLIMIT_FSIZE, original_limits)
    assert upload(shop, *repeated, name="a.dat").stdout.startswith("replaced")
    shop.kill("north")
    shop.fedmine("up", shop.root)
    assert (get_counts(shop)[0], len(list_stored_files(shop))) == (10 + baskets, 1)


def test_an_interrupt_stops_the_reading_of_stored_uploads(deployment):
    shop = deployment
    codes = shop.directory / "codes.csv"
    codes.write_text("local,common\nT1,tea\n")
    shop.up({"north": ["T1"]}, "--code-map=codes.csv")
    upload(shop, b"T1\n", name="a.dat")
    (path,) = list_stored_files(shop)
    path.unlink()
    os.mkfifo(path)  # Reading a FIFO blocks until the test closes it.
    codes.write_text("local,common\nT1,chai\n")
    query_command = subprocess.Popen([FEDMINE, "itemsets", "--config", shop.config_path("client")])
    with open(path, "wb", buffering=0) as endless, pytest.raises(BrokenPipeError):
        query_command.send_signal(signal.SIGINT)
        wait_until(lambda: not endless.write(b"T1\n"))
    assert query_command.wait(30) != 0
    path.unlink()
    path.write_text("T1\n")
    assert get_counts(shop) == (2, {"chai": 2})


def test_invalid_files_are_rejected_atomically(isolated_shop):
    shop = isolated_shop
    (shop.directory / "secret").write_text("swordfish")
    entity = f'<!DOCTYPE t [<!ENTITY e SYSTEM "file://{shop.directory}/secret">]>'.encode()
    before = get_counts(shop)
    for content, expected_error in [
        (MARCH[:-20], "march.xml, line 1"),
        (gzip.compress(MARCH)[:-9], "truncated"),
        (
            b"<transactions>\n<transaction id=1><item>a</item></transaction></transactions>",
            "line 2",
        ),
        (entity + MARCH.replace(b"jam", b"&e;"), "entit"),
        (b"<transactions>" + b"<a>" * 200, "100"),
        (MARCH.replace(b"jam", b"j" * 5000), "4096"),
        (b"", "empty"),
    ]:
        completed = upload(shop, content, check=False)
        assert completed.returncode == 3 and expected_error in completed.stderr, completed.stderr
    assert (get_counts(shop), list_stored_files(shop)) == (before, [])


def test_an_upload_names_no_path_or_query(isolated_shop):
    for option in ("source", "sql", "code-map", "change-sql", "mdx", "source-password-file"):
        status, fields = put(isolated_shop, f"uploads/shop/north/a.dat?{option}=x", b"a\n")
        assert (status, fields["site"]) == (400, "north")
        assert "not an option of an upload" in fields["message"]
    assert put(isolated_shop, "uploads/..%2Fup/north/..%2Fa.dat?id=../b&user=eve", b"a\n")[0] == 200
    assert [path.suffix for path in list_stored_files(isolated_shop)] == [".upload"]
    assert list_uploads(isolated_shop, "../up")[0]["user"] == "admin"


def test_a_site_sets_what_it_accepts(isolated_shop):
    shop = isolated_shop
    path = shop.config_path("south")
    path.write_text(path.read_text().replace("accept-uploads = *\n", ""))
    limits = {"accept-uploads": "shop", "max-upload": "1M", "max-stored": "1500K"}
    shop.configure("north", "agent", limits)
    assert upload(shop, MARCH, site="south", check=False).returncode == 6
    assert "accept-uploads" in upload(shop, MARCH, dataset="other", check=False).stderr
    with start_put(shop, f"Content-Length: {1 << 40}") as connection:
        while not select.select([connection], [], [], 0.01)[0]:
            connection.sendall(b"a\n")
        assert b"max-upload" in connection.makefile("rb").read()
    assert "max-upload" in upload(shop, b"a\n" * (16 << 20), name="a.dat", check=False).stderr
    assert "max-upload" in put(shop, "uploads/shop/north", iter([b"a\n" * (1 << 20)]))[1]["message"]
    upload(shop, b"a\n" * 500000, name="a.dat")
    assert "max-stored" in upload(shop, b"b\n" * 500000, name="b.dat", check=False).stderr
    assert len(list_stored_files(shop)) == 1


def test_simultaneous_retries_add_once(isolated_shop):
    def send(index):
        return put(isolated_shop, "uploads/many/north", f"item{index % 3}\n".encode() * 20000)[1]

    with ThreadPoolExecutor(6) as pool:
        outcomes = [fields["outcome"] for fields in pool.map(send, range(12))]
    assert outcomes.count("added") == 3 and outcomes.count("unchanged") == 9
    assert get_counts(isolated_shop, "many") == (
        60000,
        {f"item{index}": 20000 for index in range(3)},
    )


def test_the_datasets_own_options_apply_to_its_uploads(deployment):
    shop = deployment
    (shop.directory / "codes.csv").write_text("local,common\nT1,tea\n")
    (shop.directory / "north.csv").write_text("nr,what,qty\n1,T1,1\n")
    options = ["--basket-column", "nr", "--item-column", "what", "--where", "qty>0"]
    shop.fedmine(
        "up", shop.root, "--dataset", "shop", "north.csv", "--code-map=codes.csv", *options
    )
    completed = upload(shop, b"nr,what,qty\n1,T1,2\n1,jam,-1\n1,figs,1\n", name="next.csv")
    assert "1 row" in completed.stderr
    upload(shop, MARCH.replace(b"tea", b"T1"))
    assert get_counts(shop) == (4, {"tea": 4, "figs": 1, "jam": 1})
    (shop.directory / "codes.csv").write_text("local,common\nT1,chai\n")
    assert get_counts(shop) == (4, {"chai": 4, "figs": 1, "jam": 1})
    upload(shop, b"T1,figs\n", "--layout", "baskets", name="other.csv")
    assert get_counts(shop) == (5, {"chai": 5, "figs": 2, "jam": 1})


def test_cache_is_invalidated_by_uploads_and_removals(isolated_shop):
    shop = isolated_shop
    service = shop.zeep()
    upload(shop, b"a b\n", "--id", "n", name="n.dat", dataset="web")
    assert [service.MineItemsets("web", minCount=1).cached for _ in range(2)] == [False, True]
    upload(shop, b"b c\n", "--id", "s", name="s.dat", dataset="web", site="south")
    page = service.MineItemsets("web", minCount=1, pageSize=1)
    assert (page.baskets, page.total) == (2, 5)
    upload(shop, b"c\n", "--id", "s", "--replace", name="s.dat", dataset="web", site="south")
    assert get_fault_detail(service.GetPage, page.nextPage)["code"] == "NotFound"
    max_age_options = {"maxAge": 3600}
    assert service.MineItemsets("web", minCount=1, options=max_age_options).total == 4
    service.RemoveUpload("web", "south", "s")
    assert service.MineItemsets("web", minCount=1, options=max_age_options).total == 3


def test_upload_must_match_the_dataset_type(isolated_shop):
    assert (
        "with fold-case, unlike" in upload(isolated_shop, MARCH, "--fold-case", check=False).stderr
    )
    graph = b"t # 0\nv 0 C\nv 1 O\ne 0 1 1\n"
    assert (
        "contains graphs, unlike" in upload(isolated_shop, graph, name="g.tlf", check=False).stderr
    )
    assert (get_counts(isolated_shop)[0], list_stored_files(isolated_shop)) == (10, [])


def test_up_keeps_a_site_that_has_only_uploads_left(isolated_shop):
    upload(isolated_shop, MARCH, dataset="web", site="south")
    isolated_shop.up({"north": ["bread"]})
    assert (get_counts(isolated_shop)[0], get_counts(isolated_shop, "web")[0]) == (1, 2)
