"""A dataset distributed over workers gives the same results as its source files."""

import signal
import socket
import sqlite3
import subprocess

import pytest
from command_line import ROOT
from daemons import BIN, wait_until
from worker_fixtures import generate_baskets, open_worker_deployment, write_baskets, write_graphs
from test_plugins import install_plugin
from test_reloading import remove_section, reload_nodes

SMALL_BUCKETS = {"bucket_size": "8K", "task_size": "4K"}
LONG_OPTIONS = ["--basket-column", "id", "--item-column", "item"]
DATED_OPTIONS = [*LONG_OPTIONS, "--time-column", "day", "--label-column", "name"]
SOURCES = {
    "shop": ["north=north.dat", "south=south.dat", "--hierarchy", "groups.csv"],
    "alone": ["north=north.dat"],
    "dated": ["north=dated.csv", *DATED_OPTIONS],
    "shuffled": ["north=shuffled.csv", *LONG_OPTIONS],
    "titled": ["north=titled.dat"],
    "xml": ["north=north.xml"],
    "sql": ["north=north.sqlite", "--sql", "SELECT id, item FROM sold ORDER BY id"],
    "graphs": ["north=graphs.tlf"],
    "classes": ["north=graphs.tlf", "--categories", "classes.txt"],
}


def write_sources(directory):
    rows = generate_baskets(1, 1500)
    write_baskets(directory / "north.dat", rows)
    write_baskets(directory / "south.dat", generate_baskets(2, 300, n_items=90))
    write_baskets(directory / "titled.dat", [["Sales", "export"], *rows])
    groups = "".join(f"{item},g{item % 80}\n" for item in range(150))
    (directory / "groups.csv").write_text("item,aisle\n" + groups)
    pairs = [(index, item) for index, row in enumerate(rows) for item in row]
    lines = [f"{i},{item},2026-01-{i % 28 + 1:02},Thing {item}\n" for i, item in pairs]
    (directory / "dated.csv").write_text("".join(["id,item,day,name\n", *lines]))
    (directory / "shuffled.csv").write_text(
        "".join(["id,item,day,name\n", *lines[::2], *lines[1::2]])
    )
    items = ["".join(f"<item>{item}</item>" for item in row) for row in rows]
    body = "".join(f"<transaction>{entry}</transaction>\n" for entry in [*items, ""])
    (directory / "north.xml").write_text(f"<transactions>{body}</transactions>")
    with sqlite3.connect(directory / "north.sqlite") as database:
        database.execute("CREATE TABLE sold (id, item)")
        database.executemany("INSERT INTO sold VALUES (?, ?)", pairs)
    write_graphs(directory / "graphs.tlf", 3, 400)
    (directory / "classes.txt").write_text("good\nbad\nbad\nfair\n" * 100)


@pytest.fixture(scope="module")
def worker_deployment(tmp_path_factory):
    """Yields a deployment with the minimum broker message size, to force chunked replies."""
    with open_worker_deployment(
        tmp_path_factory.mktemp("workers"), "max_payload: 65536"
    ) as instance:
        write_sources(instance.directory)
        instance.start_with_workers(*SOURCES["shop"], **SMALL_BUCKETS)
        yield instance


@pytest.fixture
def pool(tmp_path):
    with open_worker_deployment(tmp_path) as instance:
        write_baskets(instance.directory / "north.dat", generate_baskets(1, 1500))
        yield instance


def remove_volatile_keys(result):
    volatile_keys = {"cached", "access_count", "rounds", "wire_bytes", "sites", "notes", "dataset"}
    return {key: value for key, value in result.items() if key not in volatile_keys}


def check_query(worker_deployment, dataset, query, *options):
    if f"[dataset {dataset}]" not in worker_deployment.config_path("north").read_text():
        worker_deployment.start_with_workers(*SOURCES[dataset], dataset=dataset, **SMALL_BUCKETS)
    refresh_options = ["--refresh"] * (query != "describe")
    actual = remove_volatile_keys(
        worker_deployment.run_json_query(query, "--dataset", dataset, *options, *refresh_options)
    )
    assert actual == remove_volatile_keys(
        worker_deployment.run_json_query(query, *SOURCES[dataset], *options)
    )
    assert any(isinstance(value, list) and value for value in actual.values())


@pytest.mark.parametrize("dataset", ["shop", pytest.param("alone", marks=pytest.mark.heavy)])
@pytest.mark.parametrize(
    "arguments",
    [
        "itemsets --min-count 12",
        "itemsets --min-count 20 --kind closed",
        "itemsets --min-count 20 --kind maximal",
        "itemsets --min-count 25 --algorithm apriori",
        "itemsets --min-count 25 --algorithm fp-growth",
        "itemsets --min-count 2 --max-size 2",
        "itemsets --min-count 10 --with 3 --without 5",
        "itemsets --top 300",
        "rules --min-count 40 --min-confidence 0.5",
        "recommend --min-count 20 --min-confidence 0.1 --basket 1 --basket 7",
        "count --itemset 1,2 --itemset 4,9,11",
    ],
)
def test_queries(worker_deployment, dataset, arguments):
    check_query(worker_deployment, dataset, *arguments.split())


@pytest.mark.parametrize(
    "arguments",
    [
        "shop itemsets --min-count 40 --level aisle",
        "shop itemsets --min-count 60 --per-site",
        "shop describe",
        "dated itemsets --min-count 30",
        "dated itemsets --min-count 10 --from 2026-01-05 --before 2026-01-15",
        "shuffled itemsets --min-count 30",
        "titled itemsets --min-count 30",
        "xml itemsets --min-count 30",
        "sql itemsets --min-count 30",
        "graphs graphs --min-count 8",
        "graphs graphs --min-count 12 --directed --kind closed",
        "graphs graphs --top 50 --with z",
        "classes graphs --min-support 10%",
    ],
)
def test_sources_and_views(worker_deployment, arguments):
    check_query(worker_deployment, *arguments.split())


def write_edge_case_tables(directory):
    """Writes tables whose options and missing values must survive partitioning into buckets."""
    rows = generate_baskets(1, 1200)
    days = ["" if i % 7 == 3 else f"2026-01-{i % 28 + 1:02}" for i in range(len(rows))]
    lines = [
        f"{i},{'xX'[i % 2]}{item},{days[i]},{'north' if i % 3 else 'south'},{item % 9}\n"
        for i, row in enumerate(rows)
        for item in row
    ]
    (directory / "gaps.csv").write_text("".join(["id,item,day,town,quantity\n", *lines]))
    (directory / "codes.csv").write_text("local,common\nx1,x2\nX1,x2\nx3,three\n")
    people = [f"{18 + len(row)},{row[0] % 3},{row[-1] % 2}\n" for row in rows * 4]
    (directory / "people.csv").write_text("".join(["age,kind,smoker\n", *people]))
    (directory / "bare.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    (directory / "none.dat").write_text("")


SPARSE_SOURCE = "north=gaps.csv " + " ".join(LONG_OPTIONS)


@pytest.mark.parametrize(
    "source, query",
    [
        (f"{SPARSE_SOURCE} --time-column day", "--from 2026-01-03 --before 2026-01-20"),
        (f"{SPARSE_SOURCE} --time-column day", "--from 2030-01-01"),
        (f"{SPARSE_SOURCE} --fold-case --code-map codes.csv --ignore-item x0", "--with X4"),
        (f"{SPARSE_SOURCE} --site-column town --site-value north --where quantity>1", ""),
        ("north=people.csv --layout attributes --bins age=25,32", ""),
        ("north=bare.csv", ""),
        ("north=none.dat", ""),
    ],
)
@pytest.mark.heavy
def test_options_of_sources_and_their_notes(worker_deployment, source, query):
    write_edge_case_tables(worker_deployment.directory)
    worker_deployment.start_with_workers(*source.split(), dataset="awkward", **SMALL_BUCKETS)
    arguments = ["itemsets", "--min-count", 15, *query.split()]
    actual = worker_deployment.run_json_query(*arguments, "--dataset", "awkward", "--refresh")
    expected = worker_deployment.run_json_query(*arguments, *source.split())
    assert (remove_volatile_keys(actual), actual.get("notes")) == (
        remove_volatile_keys(expected),
        expected.get("notes"),
    )


@pytest.mark.heavy
def test_many_graphs_are_searched_by_label(pool):
    write_graphs(pool.directory / "many.tlf", 4, 30000, size=4)
    pool.start_with_workers("north=many.tlf", bucket_size="512K")
    arguments = ["graphs", "--min-support", "1%"]
    assert remove_volatile_keys(
        pool.run_json_query(*arguments, "--dataset", "shop")
    ) == remove_volatile_keys(pool.run_json_query(*arguments, "many.tlf"))


def test_unsupported_worker_configurations_are_rejected(worker_deployment):
    def get_error(*arguments):
        return worker_deployment.fedmine(*arguments, check=False).stderr

    shop = ["--dataset", "shop"]
    assert "distributed over workers" in get_error("upload", *shop, "--site", "north", "south.dat")
    assert "shop" in get_error("append", *shop, "--site", "north", "south.dat")
    assert "require a stream" in get_error("itemsets", *shop, "--top", 5, "--last", 10)
    assert "time-column" in get_error("itemsets", *shop, "--top", 5, "--from", "2026-01-01")
    up = ["up", "other", *shop, "north.dat"]
    assert "masks" in get_error(*up, "--private", "--nats", worker_deployment.broker.url)
    assert "specify --nats" in get_error(*up, "--workers", 2)
    message = get_error(*up, "--nats", worker_deployment.broker.url.replace("//", "//ann:sesame@"))
    assert "must not contain credentials" in message and "sesame" not in message
    assert not (worker_deployment.directory / "other").exists()
    worker_deployment.fedmine("upload", "--dataset", "extra", "--site", "north", "south.dat")
    assert (
        worker_deployment.run_json_query("itemsets", "--dataset", "extra", "--top", 5)["baskets"]
        == 300
    )


def test_plugin_is_rejected_only_for_distributed_datasets(worker_deployment):
    library = worker_deployment.directory / "hypercliques.so"
    example = [f"-I{ROOT}/common/include", ROOT / "examples/plugin/hypercliques.c"]
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, *example], check=True)
    install_plugin(worker_deployment, library)
    worker_deployment.fedmine("upload", "--dataset", "kept", "--site", "north", "south.dat")
    arguments = ["plugin", "--name", "hypercliques", "--min-count", 20, "--set", "min-cohesion=10%"]
    message = worker_deployment.fedmine(*arguments, "--dataset", "shop", check=False).stderr
    assert "a plug-in requires all of a site's baskets in one process" in message
    assert worker_deployment.run_json_query(*arguments, "--dataset", "kept")["itemsets"]


def test_a_reload_keeps_changes_and_drops_buckets(pool):
    query = ["itemsets", "--min-count", 50]
    pool.start_with_workers("north=north.dat", **SMALL_BUCKETS)

    def check_after_reload(file):
        reload_nodes(pool, "north")
        actual = pool.run_json_query(*query, "--dataset", "shop", "--refresh")
        assert remove_volatile_keys(actual) == remove_volatile_keys(
            pool.run_json_query(*query, file)
        )
        wait_until(lambda: len(pool.list_blob_stores()) == 1)
        return pool.list_blob_stores()

    first = check_after_reload("north.dat")
    pool.signal(1, signal.SIGHUP)
    assert check_after_reload("north.dat") == first
    write_baskets(pool.directory / "next.dat", generate_baskets(5, 900))
    pool.edit("north", "dataset shop", {"source": pool.directory / "next.dat"})
    assert check_after_reload("next.dat") != first
    remove_section(pool, "north", "dataset shop")
    reload_nodes(pool, "north")
    wait_until(lambda: not pool.list_blob_stores())
    assert "Stopped 4 daemons" in pool.fedmine("down", pool.root).stdout


def test_a_job_outlives_the_reload_of_its_dataset(pool):
    query = ["itemsets", "--min-count", 20, "--format=csv"]
    pool.start_with_workers(
        "north=north.dat", workers=1, task_timeout=1, worker_timeout=60, **SMALL_BUCKETS
    )
    pool.signal(1, signal.SIGSTOP)
    with pool.start_query(*query, "--dataset", "shop", busy_workers=()) as client:
        wait_until(lambda: ": opened" in pool.log("north"))
        pool.edit("north", "dataset shop", {"ignore-item": 1})
        reload_nodes(pool, "north")
        pool.signal(1, signal.SIGCONT)
        assert client.wait(60) == 0, client.stderr.read()
    assert (pool.directory / "answer").read_text() == pool.fedmine(*query, "north.dat").stdout
    wait_until(lambda: not pool.list_blob_stores())


def test_versions_the_cache_and_old_buckets(pool):
    query = ["itemsets", "--dataset", "shop", "--min-count", 50]
    pool.fedmine("up", pool.root, "--dataset", "shop", "north=north.dat")
    plain = pool.run_json_query(*query)
    pool.start_with_workers("north=north.dat", **SMALL_BUCKETS)
    repeated = pool.run_json_query(*query)
    assert repeated["cached"] and repeated["sites"][0]["version"] == plain["sites"][0]["version"]
    assert remove_volatile_keys(pool.run_json_query(*query, "--refresh")) == remove_volatile_keys(
        plain
    )
    wait_until(lambda: len(pool.list_blob_stores()) == 1)
    old = pool.list_blob_stores()
    write_baskets(pool.directory / "north.dat", generate_baskets(5, 1500))
    changed = pool.run_json_query(*query)
    assert not changed["cached"]
    assert remove_volatile_keys(changed) == remove_volatile_keys(
        pool.run_json_query("itemsets", "north.dat", "--min-count", 50)
    )
    wait_until(lambda: len(pool.list_blob_stores()) == 1 and pool.list_blob_stores() != old)

    old = pool.list_blob_stores()
    pool.kill("north")
    with socket.create_connection(("127.0.0.1", pool.broker.port), timeout=30) as line:
        line.sendall(b"CONNECT {}\r\nSUB fedmine.*.gone 1\r\nPING\r\n")
        replies = line.makefile("rb")
        assert b"PONG\r\n" in replies
        pool.fedmine("up", pool.root)
        assert any(
            message.startswith(b"MSG") for message in replies
        ), "workers keep the old buckets"
    wait_until(lambda: len(pool.list_blob_stores()) == 1 and pool.list_blob_stores() != old)
    assert "Stopped 4 daemons" in pool.fedmine("down", pool.root).stdout
    assert pool.broker.streams() == {}


@pytest.mark.heavy
def test_up_removes_a_dataset_from_the_workers(pool):
    """An agent does not start if [workers] lists a missing or private dataset."""
    query = ["itemsets", "--min-count", 200]
    expected = pool.run_json_query(*query, "north.dat")["itemsets"]
    for dataset in "shop", "bar":
        pool.start_with_workers("north=north.dat", dataset=dataset, workers=1)
    pool.fedmine("up", pool.root, "--dataset", "bar", "south=north.dat")
    for dataset in "shop", "bar":
        assert pool.run_json_query(*query, "--dataset", dataset)["itemsets"] == expected
    wait_until(lambda: len(pool.list_blob_stores()) == 1)
    sites = [f"{site}=north.dat" for site in ("north", "south", "west")]
    pool.fedmine("up", pool.root, "--dataset", "shop", *sites, "--private")
    assert pool.run_json_query(*query, "--dataset", "shop")["baskets"] == 4500
    assert pool.broker.streams() == {} and not list(pool.root.glob("*/worker-*"))
    message = pool.start_with_workers(*sites, check=False).stderr
    assert "private" in message and "workers" not in pool.config("north")


@pytest.mark.heavy
def test_policy_is_enforced_and_a_floor_is_rejected(pool):
    pool.start_with_workers("north=north.dat", **SMALL_BUCKETS)
    pool.configure("north", "policy", {"floor": 20, "operation": "itemsets"}, check=False)
    query = ["itemsets", "--dataset", "shop", "--min-count"]
    assert "a floor of 20 requires" in pool.fedmine(*query, 200, check=False).stderr
    pool.configure("north", "policy", {"floor": 1})
    assert "does not allow" in pool.fedmine("describe", "--dataset", "shop", check=False).stderr
    assert pool.run_json_query(*query, 200)["itemsets"]


def test_credentials_and_tls(tmp_path):
    for stem in "right", "wrong":
        subprocess.run(
            f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={stem}"
            f" -addext subjectAltName=IP:127.0.0.1 -keyout {stem}.key -out {stem}.crt".split(),
            cwd=tmp_path,
            check=True,
            capture_output=True,
        )
    settings = (
        f'tls {{ cert_file: "{tmp_path}/right.crt", key_file: "{tmp_path}/right.key" }}\n'
        'authorization { user: "ann", password: "open-sesame" }'
    )
    with open_worker_deployment(tmp_path, settings) as pool:
        write_baskets(tmp_path / "north.dat", generate_baskets(1, 100))
        pool.broker.url = pool.broker.url.replace("nats:", "tls:")

        def up(password, authority, check):
            settings_override = {"user": "ann", "password": password, "authority": authority}
            return pool.start_with_workers(
                "north=north.dat", workers=1, check=check, **settings_override
            ).stderr

        assert "Authorization Violation" in up("shut-sesame", "right.crt", False)
        assert "SSL" in up("open-sesame", "wrong.crt", False)
        up("open-sesame", "right.crt", True)
        assert pool.run_json_query("itemsets", "--dataset", "shop", "--top", 3)["baskets"] == 100
        for node in "proxy", "north", "north/worker-1":
            with open(f"/proc/{pool.pid(node)}/cmdline") as command_line:
                assert "sesame" not in pool.log(node) + command_line.read()


def test_only_the_agent_links_the_client_library():
    def links_nats(program):
        return "libnats" in subprocess.check_output(["ldd", BIN / program], text=True)

    assert (
        links_nats("fedmine-agent")
        and not links_nats("fedmine")
        and not links_nats("fedmine-proxy")
    )
