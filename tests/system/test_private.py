"""Private datasets, through real daemons."""

import contextlib
import json
import random
import re
import struct
import subprocess
from collections import Counter

import pytest
from command_line import run_json_query
from daemons import BIN, Deployment, get_fault_detail
from recorder import Recorder

ITEMS = ["bread", "butter", "jam", "milk", "salt", "tea", "čaj"]
SIZES = {"north": 1237, "south": 2341, "west": 3457}


def generate_baskets(site):
    rng = random.Random(site)
    shares = {item: rng.uniform(0.3, 0.8) for item in ITEMS}
    return [
        " ".join(item for item in ITEMS if rng.random() < shares[item]) or "bread"
        for _ in range(SIZES[site])
    ]


SITES = {site: generate_baskets(site) for site in SIZES}
SMALL_SITES = {"north": ["a b", "a"], "south": ["a b c"], "west": ["b", "a b"]}


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    instance = Deployment(tmp_path_factory.mktemp("private"))
    groups = "".join(f"{item},{'sweet' if 'a' in item else 'plain'}\n" for item in ITEMS)
    (instance.directory / "groups.csv").write_text("item,taste\n" + groups)
    try:
        yield instance.up(SITES, "--private", "--hierarchy", "groups.csv")
    finally:
        instance.close()


@pytest.fixture
def small_deployment(deployment):
    return deployment.up(SMALL_SITES, "--private")


def query_json(deployment, *arguments):
    return json.loads(deployment.fedmine(*arguments, "--format", "json").stdout)


def mine_itemsets(deployment, *arguments):
    actual = query_json(deployment, "itemsets", "--dataset=shop", "--min-count=1", *arguments)[
        "itemsets"
    ]
    return {" ".join(entry["items"]): entry["count"] for entry in actual}


def get_query_error(deployment, *arguments):
    arguments = arguments or ("itemsets", "--min-count=1")
    return deployment.fedmine(*arguments, "--dataset=shop", check=False).stderr


def get_catalog_path(deployment, site):
    return deployment.root / site / deployment.config(site)["private shop"]["catalogue"]


def restart(deployment, check=True):
    deployment.fedmine("down", deployment.root)
    return deployment.fedmine("up", deployment.root, check=check)


@pytest.mark.parametrize(
    "query",
    [
        "itemsets --min-support 5%",
        "itemsets --min-count 300 --kind closed --without jam",
        "itemsets --min-count 700 --kind maximal",
        "itemsets --top 9 --with čaj --algorithm fp-growth",
        "itemsets --min-support 10% --level all",
        "rules --min-support 10% --min-confidence 60% --algorithm apriori",
        "recommend --basket tea --basket jam",
        "count --itemset bread,butter --itemset caviar",
    ],
)
def test_results_equal_those_from_the_files(clinic, query):
    arguments = query.split()
    files = sorted(clinic.directory.glob("shop?.dat"))
    plain = run_json_query(*arguments, *files, "--hierarchy", clinic.directory / "groups.csv")
    private = query_json(clinic, *arguments, "--dataset=shop", "--refresh")
    kind = "itemsets" if "itemsets" in plain else "rules"
    assert private[kind] == plain[kind] != []
    assert private["baskets"] == sum(SIZES.values())
    assert [sorted(site) for site in private["sites"]] == [["as_of", "name", "version"]] * 3


def test_the_cache_jobs_and_saving_work_and_show_no_site_figure(clinic):
    query = ["rules", "--dataset=shop", "--min-count=401"]
    mined = query_json(clinic, *query, "--refresh", "--save=shop/rules")
    cached = query_json(clinic, *query)
    narrowed = query_json(clinic, "itemsets", "--dataset=shop", "--min-count=900")
    assert cached["cached"] and narrowed["cached"] and cached["rules"] == mined["rules"]
    job = clinic.fedmine(*query, "--refresh", "--submit").stdout.strip()
    clinic.fedmine("job", "wait", job)
    fetched = query_json(clinic, "job", "fetch", job)
    saved = query_json(clinic, "knowledge", "show", "shop/rules")
    assert fetched["rules"] == saved["rules"] == mined["rules"]
    for entry in cached, narrowed, fetched, saved:
        assert not any("baskets" in site for site in entry["sites"])
    xml = clinic.fedmine(*query, "--format=xml").stdout
    assert len(re.findall('<site name="[a-z]+" as_of=', xml)) == 3

    service = clinic.zeep()
    typed = service.MineItemsets(dataset="shop", minCount=401)
    assert [site.baskets for site in typed.site] == [None] * 3
    assert [(element.baskets, element.distinctItems) for element in service.ListSites()] == [
        (None, None)
    ] * 3
    listing = clinic.fedmine("sites", "--format=csv").stdout
    assert len(re.findall('"up",,,', listing)) == 3


@pytest.mark.parametrize(
    "arguments, reason",
    [
        ("itemsets --sites north,south", "must participate"),
        ("itemsets --top 3 --allow-missing", "must participate"),
        ("itemsets --per-site", "per-site counts"),
        ("count --itemset tea --per-site", "per-site counts"),
        ("contrast", "per-site counts"),
        ("itemsets --from 2024-01-01", "reveals single baskets"),
        ("itemsets --last 100", "reveals single baskets"),
        ("append --site north shop0.dat", "baskets would be disclosed"),
        ("aggregate", "a private dataset does not allow aggregates"),
        ("watch add itemsets eye --min-count 9", "private dataset"),
        ("summary items --top 3", "private dataset"),
        ("streams remove --site north", "private dataset"),
        ("describe", "per-site items"),
        ("graphs --min-count 2", "not masked"),
        ("upload --site north shop0.dat", "baskets would be disclosed"),
    ],
)
def test_queries_that_expose_site_counts_are_rejected(clinic, arguments, reason):
    mine_itemsets(clinic)  # Populates the cache.
    assert re.search(reason, get_query_error(clinic, *arguments.split()))


def test_the_agent_itself_rejects(clinic):
    agent = clinic.agent("north")
    query = {"question": "itemsets", "setting": [{"name": "per-site", "value": "true"}]}
    fault_detail = get_fault_detail(agent.OpenJob, job="j", dataset="shop", user="u", query=query)
    assert fault_detail["code"] == "Forbidden" and "--per-site" in fault_detail["message"]
    state = agent.Describe(dataset="shop")
    assert (state.masked, state.baskets, state.distinctItems) == (True, 0, 0)


def get_site_counts(site):
    counts = Counter(item for basket in SITES[site] for item in basket.split())
    return [counts[item] for item in ITEMS]


def find_leaks(site, responses):
    """Returns the encodings in which the site's own counts appear in `responses`."""
    texts = b" ".join(xml for xml, _ in responses)
    blocks = b"".join(attachment for _, attachment in responses)
    counts = get_site_counts(site)
    forms = {"baskets": f">{SIZES[site]}<".encode() in texts}
    forms["items"] = f"distinctItems>{len(ITEMS)}<".encode() in texts
    forms["named counts"] = any(
        item.encode() + bytes([0, count & 127 | 128, count >> 7]) in blocks
        for item, count in zip(ITEMS, counts)
    )
    forms["vector"] = any(struct.pack(f"<3{width}", *counts[:3]) in blocks for width in "HI")
    return {form for form, actual in forms.items() if actual}


def test_recorded_traffic_contains_no_site_counts(deployment):
    deployment.up(SITES, "--private")
    with contextlib.ExitStack() as stack:
        recorders = {
            site: stack.enter_context(contextlib.closing(Recorder(deployment, site)))
            for site in SITES
        }
        for site, recorder in recorders.items():
            deployment.edit("proxy", f"site {site}", {"url": recorder.url})
        deployment.kill("proxy")
        deployment.fedmine("up", deployment.root)
        for _ in range(2):
            mine_itemsets(deployment)
        responses = {site: list(recorder.responses()) for site, recorder in recorders.items()}
        log = deployment.log("proxy")
        deployment.up(SITES, dataset="plain")
        query_json(deployment, "itemsets", "--dataset=plain", "--min-count=1")
        unmasked_responses = {
            site: list(recorder.responses()) for site, recorder in recorders.items()
        }

    for site in SITES:
        assert find_leaks(site, responses[site]) == set()
        assert find_leaks(site, unmasked_responses[site]) >= {"baskets", "items", "named counts"}
        assert not re.search(rf"\s{SIZES[site]}\s", log)
    # The query does not wait for the final, empty response to CloseJob.
    sizes = [
        sorted(len(block) for _, block in responses[entry] if block and entry.encode() not in block)
        for entry in responses
    ]
    assert sizes[0] == sizes[1] == sizes[2]

    # The responses contain masked catalog counts, which only the sum over all three sites reveals.
    length = len(ITEMS) + 1
    vectors = [
        struct.unpack_from(f"<{length}H", block, 1)
        for site in SITES
        for _, block in responses[site]
        if len(block) == 1 + 2 * length + 64 and block[0] == length
    ]
    totals = [sum(column) for column in zip(*map(get_site_counts, SITES))] + [sum(SIZES.values())]
    assert len(vectors) == 3 and [sum(column) % 65536 for column in zip(*vectors)] == totals


def list_operands():
    return [f"{site}=shop{index}.dat" for index, site in enumerate(SITES)]


def test_query_requires_all_sites(small_deployment):
    assert mine_itemsets(small_deployment) == {
        "a": 4,
        "b": 4,
        "a b": 3,
        "c": 1,
        "a c": 1,
        "b c": 1,
        "a b c": 1,
    }
    small_deployment.kill("west")
    assert "site west" in get_query_error(small_deployment)
    assert "must participate" in get_query_error(
        small_deployment, "itemsets", "--min-count=1", "--allow-missing"
    )
    path = small_deployment.config_path("proxy")
    path.write_text(path.read_text().replace("site = west\n", ""))
    restart(small_deployment)
    assert "omits site west" in get_query_error(small_deployment)


def test_non_member_site_receives_no_data(small_deployment):
    small_deployment.up({"east": ["a"]}, dataset="other")
    before = mine_itemsets(small_deployment)
    for verb in ("upload", "append"):
        assert "member list is fixed" in get_query_error(
            small_deployment, verb, "--site=east", "other0.dat"
        )
    assert mine_itemsets(small_deployment, "--refresh") == before
    small_deployment.kill("north")
    assert "member list is fixed" in get_query_error(
        small_deployment, "upload", "--site=east", "other0.dat"
    )
    for site in ("south", "west"):
        small_deployment.kill(site)
    assert "confirmed that site east may join" in get_query_error(
        small_deployment, "upload", "--site=east", "other0.dat"
    )


def test_a_floor_applies_to_the_totals_and_a_smaller_site_counts_as_empty(small_deployment):
    small_deployment.configure("south", "policy", {"floor": "3"})
    assert "floor of 3" in get_query_error(small_deployment)
    assert "floor of 3" in get_query_error(small_deployment, "count", "--itemset=c")
    actual = query_json(small_deployment, "itemsets", "--dataset=shop", "--top=10")["itemsets"]
    assert [entry["count"] for entry in actual] == [3, 3]


def test_uncatalogued_items_are_logged_only_at_the_site(small_deployment):
    (small_deployment.directory / "shop1.dat").write_text("a b c\na rabies\n")
    message = get_query_error(small_deployment)
    assert "site south" in message and "outside the catalogue" in message
    assert '"rabies"; every query is rejected' in small_deployment.log("south")
    small_deployment.configure("south", "private shop", {"outside-catalogue": "ignore"})
    assert mine_itemsets(small_deployment, "--max-size=1") == {"a": 5, "b": 4, "c": 1}
    assert (
        query_json(small_deployment, "count", "--dataset=shop", "--itemset=rabies")["itemsets"][0][
            "count"
        ]
        == 0
    )
    assert small_deployment.log("south").count('"rabies"; these items are ignored') == 1
    assert "rabies" not in message + small_deployment.log("proxy")

    small_deployment.fedmine(
        "up", small_deployment.root, "--dataset=shop", "--private", *list_operands()
    )
    assert mine_itemsets(small_deployment, "--max-size=1")["rabies"] == 1
    assert small_deployment.config("south")["private shop"]["outside-catalogue"] == "ignore"
    repeated = small_deployment.fedmine(
        "up", small_deployment.root, "--dataset=shop", "--private", *list_operands()
    )
    assert "started 0 daemons" in repeated.stdout


def test_parser_diagnostics_are_not_sent_to_the_proxy(deployment):
    for site in SITES:
        (deployment.directory / f"{site}.csv").write_text(
            "id,item,name\n1,a,Ale\n1,b,Bun\n,c,Cod\n"
        )
    options = ["--basket-column=id", "--item-column=item", "--label-column=name", "--fold-case"]
    files = [f"{site}.csv" for site in SITES]
    assert query_json(deployment, "itemsets", *files, *options, "--min-count=1")["notes"] != []
    deployment.fedmine("up", deployment.root, "--dataset=shop", "--private", *files, *options)
    actual = query_json(deployment, "itemsets", "--dataset=shop", "--min-count=1", "--with=A")
    assert actual["notes"] == [] and "labels" not in actual and len(actual["itemsets"]) == 2
    assert deployment.fedmine("sites").stderr == ""
    assert "shop: " in deployment.log("west")

    (deployment.directory / "west.csv").write_bytes(b"id,item,name\n1,a,Ale\n2,\xff,Bun\n")
    message = get_query_error(deployment)
    assert "site west" in message and "see the site's log" in message
    assert "west.csv" in deployment.log("west") and "west.csv" not in deployment.log("proxy")


def test_any_item_survives_the_catalog_that_up_writes(deployment):
    items = ['12" pizza', "milk, whole", "=1+1", "two\nlines", "# five", "007", "a\\b", "茶"]
    xml = "".join(f"<item>{item}</item>" for item in items)
    for site in SITES:
        text = f"<transactions><transaction>{xml}</transaction></transactions>"
        (deployment.directory / f"{site}.xml").write_text(text)
    files = [f"{site}.xml" for site in SITES]
    deployment.fedmine("up", deployment.root, "--dataset=shop", "--private", *files)
    assert mine_itemsets(deployment, "--max-size=1") == dict.fromkeys(items, 3)


def test_sites_must_have_identical_group_settings(small_deployment):
    get_catalog_path(small_deployment, "west").write_bytes(
        b"\xef\xbb\xbfc\r\n\r\n b \r\na\r\na\r\n"
    )
    restart(small_deployment)
    assert mine_itemsets(small_deployment)["a b"] == 3
    get_catalog_path(small_deployment, "west").write_text("a\nb\nc\nd\n")
    restart(small_deployment)
    assert "the item catalogue differs from that of site west" in get_query_error(small_deployment)

    get_catalog_path(small_deployment, "west").write_text("a\nb\nc\n")
    path = small_deployment.config_path("south")
    before = path.read_text()
    unknown_key = make_key("west", small_deployment.directory / "other.key").stdout
    path.write_text(re.sub("member = west .*\n", unknown_key, before))
    restart(small_deployment)
    assert "the member list differs from that of site south" in get_query_error(small_deployment)
    path.write_text(before[: before.index("[private shop]")])
    restart(small_deployment)
    assert re.search(
        "site south: the dataset is private at site .* but not at this site",
        get_query_error(small_deployment),
    )


def make_key(*arguments):
    return subprocess.run(
        [BIN / "fedmine-agent", "make-key", *arguments], capture_output=True, text=True
    )


def test_make_key_prints_the_line_to_pin_and_keeps_a_key(clinic, tmp_path):
    instance = make_key("St Anne", tmp_path / "key")
    assert re.fullmatch(r"member = St Anne [A-Za-z0-9+/]{43}=\n", instance.stdout)
    assert (tmp_path / "key").stat().st_mode & 0o077 == 0
    assert make_key("St Anne", tmp_path / "key").stdout == instance.stdout
    assert make_key("west", clinic.root / "west/mask.key").stdout in (
        clinic.config_path("north").read_text()
    )
    assert "not an X25519 key" in make_key("west", clinic.root / "west/site.key").stderr
    assert make_key("west").returncode == 64


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("member = west .*\n", "", "at least 3 members"),
        ("member = west .*\n", "member = west 12345\n", "a site's name and its public key"),
        ("member = west .*\n", f"member = west {'A' * 43}=\n", "not a usable X25519 key"),
        ("member = north .*\n", f"member = north C{'Q' * 42}=\n", "no member has the key"),
        ("member = west (.*)\n", r"\g<0>member = east \1\n", "have the same key"),
        ("member = west", "member = south", "listed twice"),
        ("private shop", "private shpo", "\\[dataset shpo\\] not found"),
        ("catalogue = .*", "catalogue = ../../groups.csv", "one item per line"),
        ("catalogue = .*", r"\g<0>\noutside-catalogue = keep", "expected refuse or ignore"),
    ],
)
def test_errors_in_the_aggregation_group_are_explained(clinic, old, new, message):
    path = clinic.root / "north/changed.conf"
    path.touch(0o600)
    path.write_text(re.sub(old, new, clinic.config_path("north").read_text()))
    command = [BIN / "fedmine-agent", "--config", path, "--check"]
    completed = subprocess.run(command, capture_output=True, text=True)
    assert completed.returncode == 78 and re.search(
        f"changed.conf:\\d+: .*{message}", completed.stderr
    )


@pytest.mark.parametrize(
    "verb, message", [("upload", "has uploads"), ("append", "conflicts with a stream")]
)
def test_data_that_came_through_the_proxy_cannot_be_made_private(deployment, verb, message):
    deployment.up(SMALL_SITES, dataset="other")
    deployment.fedmine(verb, "--dataset=shop", "--site=north", "other0.dat")
    files = [f"{site}=other{index}.dat" for index, site in enumerate(SMALL_SITES)]
    up = ["up", deployment.root, "--dataset=shop", "--private", *files]
    assert message in deployment.fedmine(*up, check=False).stderr


def test_up_rejects_two_sites_and_never_drops_privacy(clinic):
    up = ["up", clinic.root, "--dataset=shop"]
    assert (
        "at least 3" in clinic.fedmine(*up, "--private", *list_operands()[:2], check=False).stderr
    )
    assert "add --private" in clinic.fedmine(*up, *list_operands(), check=False).stderr


def test_dense_counts_beyond_the_budget_are_rejected_with_their_cost(deployment):
    wide = [f"i{n} i{(n * 7 + 1) % 1000}" for n in range(1000)] + ["i1 i2"] * 3
    deep = [" ".join(f"d{n}" for n in range(22) if n != gap) for gap in range(22)]
    deployment.up({"north": wide, "south": deep, "west": ["i1 i2"]}, "--private")
    deployment.configure("west", "private shop", {"max-masked": "100K"})
    message = get_query_error(deployment)
    assert re.search(r"pairs of 1022 frequent items require at least 509\.5\sKiB", message)
    assert re.search(r"100\.0\sKiB \(max-masked\)", message)
    assert re.search(
        "site west: .*max-masked", get_query_error(deployment, "itemsets", "--min-count=7")
    )
    assert (
        len(query_json(deployment, "itemsets", "--dataset=shop", "--min-count=20")["itemsets"])
        == 253
    )
