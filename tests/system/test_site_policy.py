"""Site policy: allowed datasets and operations, the floor, the preview and the audit log."""

import csv
import hashlib
import subprocess

import pytest

from accounts import (
    run_json_query,
    suspended_process,
    get_denial_message,
    reload_config,
    set_policy,
)
from daemons import BIN, Deployment, get_fault_detail, wait_until

FLOOR = 5
CLINIC = {
    "north": ["flu fever"] * 6 + ["flu cough"] * 6 + ["rabies fever"] * 2,
    "south": ["flu fever"] * 7 + ["cough"] * 2 + ["plague"],
}


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """Yields a deployment with a floor at north only, set after the cache was populated."""
    instance = Deployment(tmp_path_factory.mktemp("clinic"))
    try:
        instance.up(CLINIC)
        for query in ("itemsets", "rules"):
            assert "rabies" in instance.fedmine(query, "--dataset=shop", "--min-count=1").stdout
        set_policy(instance, "north", floor=FLOOR)
        yield instance
    finally:
        instance.close()


def run_agent_command(deployment, site, *arguments):
    line = [BIN / "fedmine-agent", *arguments, "--config", deployment.config_path(site)]
    return subprocess.run(line, capture_output=True, text=True, check=True).stdout


def get_patterns(result):
    return result.get("itemsets", result.get("rules"))


@pytest.mark.parametrize(
    "arguments",
    [
        ("itemsets", "--min-count=1"),
        ("itemsets", "--min-count=4"),
        ("itemsets", "--min-count=1", "--max-age=3600"),
        ("itemsets", "--min-support=10%", "--kind=maximal"),
        ("rules", "--min-count=1"),
        ("recommend", "--basket=fever", "--min-count=2"),
        ("count", "--itemset=flu", "--itemset=rabies"),
        ("count", "--itemset=unheard"),
        ("count", "--itemset=cough", "--per-site"),
        ("itemsets", "--min-count=5", "--per-site"),
        ("rules", "--min-count=5", "--per-site"),
        ("contrast", "--min-count=5"),
    ],
    ids=" ".join,
)
def test_queries_that_expose_small_counts_are_rejected(clinic, arguments):
    run_json_query(clinic, "itemsets", "--dataset=shop", "--min-count=5")
    for _ in range(2):
        assert f"floor of {FLOOR}" in get_denial_message(clinic, *arguments, "--dataset=shop")


@pytest.mark.parametrize(
    "arguments",
    [
        ("itemsets",),
        ("itemsets", "--top=50", "--kind=closed"),
        ("itemsets", "--top=50", "--kind=maximal"),
        ("itemsets", "--top=50", "--kind=generators"),
        ("rules", "--top=50"),
        ("recommend", "--basket=fever"),
    ],
    ids=" ".join,
)
def test_top_k_search_stops_at_the_floor_with_a_note(clinic, arguments):
    exact = run_json_query(clinic, *arguments, "shop0.dat", "shop1.dat", f"--min-count={FLOOR}")
    for _ in range(2):
        result = run_json_query(clinic, *arguments, "--dataset=shop")
        assert get_patterns(result) == get_patterns(exact) != []
        assert any("below the sites' floor of 5 are withheld" in note for note in result["notes"])


def test_counts_above_the_floor_stay_exact(clinic):
    for arguments in [
        ("itemsets", "--min-count=5"),
        ("itemsets", "--min-count=8"),
        ("count", "--itemset=flu,fever", "--per-site"),
    ]:
        exact = run_json_query(clinic, *arguments, "north=shop0.dat", "south=shop1.dat")
        assert get_patterns(run_json_query(clinic, *arguments, "--dataset=shop")) == get_patterns(
            exact
        )
    alone = run_json_query(clinic, "count", "--dataset=shop", "--itemset=plague", "--sites=south")
    assert alone["itemsets"][0]["count"] == 1


def test_notes_do_not_distinguish_rare_from_unknown_items(clinic):
    def get_notes(item):
        result = run_json_query(
            clinic, "itemsets", "--dataset=shop", "--min-count=5", "--with", item
        )
        return [note.replace(item, "") for note in result["notes"]]

    assert get_notes("rabies") == get_notes("unheard") != []


def test_describe_marks_suppressed_values(clinic):
    described = run_json_query(clinic, "describe", "--dataset=shop")
    assert [entry["item"] for entry in described["top"]] == ["flu", "fever", "cough"]
    assert (described["withheld_below"], described["partial_items"]) == (FLOOR, 1)
    # South's two "cough" baskets are indistinguishable from zero.
    assert described["partial"] == [{"item": "cough", "count": 8, "known_at": ["north"]}]
    assert [site["own_items"] for site in described["sites"]] == [1, 0]
    for figure in ("empty_baskets", "shortest", "longest"):
        assert {entry[figure] for entry in [described, *described["sites"]]} == {None}
    assert "floor of 5 are withheld" in clinic.fedmine("describe", "--dataset=shop").stdout


def test_jobs_and_saving_respect_the_floor(clinic):
    low = ("itemsets", "--dataset=shop", "--min-count=2")
    job = clinic.fedmine(*low, "--submit").stdout.strip()
    assert "floor of 5" in clinic.fedmine("job", "wait", job, check=False).stderr
    assert "floor of 5" in get_denial_message(clinic, *low, "--save=low")
    assert (
        get_fault_detail(clinic.zeep().GetContainer, MineItemsets={"minCount": 2})["code"]
        == "Forbidden"
    )


def test_graphs_time_ranges_and_uploads_respect_the_floor(deployment):
    edge = "t # 0\nv 0 C\nv 1 {}\ne 0 1 x\n"
    (deployment.directory / "lab.tlf").write_text(edge.format("O") * 6 + edge.format("Pu") * 2)
    rows = [f"{n},tea,2025-01-{n:02}" for n in range(1, 11)]
    (deployment.directory / "dated.csv").write_text("\n".join(["basket,item,day", *rows]))
    (deployment.directory / "few.dat").write_text("tea\n")
    up = ("up", deployment.root, "--dataset")
    deployment.fedmine(*up, "lab", "north=lab.tlf")
    columns = ("--basket-column=basket", "--item-column=item", "--time-column=day")
    deployment.fedmine(*up, "dated", "north=dated.csv", *columns)
    deployment.fedmine("upload", "--dataset=few", "--site=north", "few.dat")
    deployment.zeep().Append("till", "north", event=[{"item": ["tea"]}] * 7)
    set_policy(deployment, "north", floor=FLOOR)

    assert "floor of 5" in get_denial_message(
        deployment, "graphs", "--dataset=lab", "--min-count=2"
    )
    for kind in ("all", "closed", "maximal"):
        result = run_json_query(deployment, "graphs", "--dataset=lab", "--top=9", "--kind", kind)
        assert [graph["count"] for graph in result["graphs"]] == [6]
        assert any("withheld" in note for note in result["notes"])
    assert (
        run_json_query(deployment, "itemsets", "--dataset=dated", "--from=2025-01-06")["baskets"]
        == 5
    )
    for command in ("itemsets", "describe"):
        assert (
            run_json_query(deployment, command, "--dataset=dated", "--from=2025-01-07")["baskets"]
            == 0
        )
    preview = run_agent_command(deployment, "north", "preview")
    assert "few is smaller than the floor" in preview and "till has 7 baskets" in preview
    assert run_json_query(deployment, "itemsets", "--dataset=till", "--last=4")["baskets"] == 0
    service = deployment.zeep()
    (few,) = service.ListUploads("few")
    assert (few.baskets, few.size, few.sha256) == (None, None, None)
    assert (
        hashlib.sha256(b"tea\n").hexdigest()
        not in deployment.fedmine("uploads", "--dataset=few").stdout
    )
    assert service.ListSites("few")[0].baskets == 0
    assert service.RemoveUpload("few", "north", few.id)

    (deployment.directory / "lab.tlf").write_text(edge.format("O") + "e 0 Smith x\n")
    message = deployment.fedmine("graphs", "--dataset=lab", check=False).stderr
    assert (
        "the site's log" in message
        and "Smith" not in message
        and "lab.tlf" in deployment.log("north")
    )


def test_a_site_chooses_its_datasets_and_operations(isolated_shop):
    mine = ("itemsets", "--dataset=shop", "--min-count=2")
    rules = ("rules", "--dataset=shop", "--min-count=2")
    isolated_shop.fedmine(*rules)
    set_policy(isolated_shop, "north", operation="itemsets")
    isolated_shop.fedmine(*mine)
    for name, arguments in [
        ("rules", rules),
        ("per-site", (*mine, "--per-site")),
        ("describe", ("describe", "--dataset=shop")),
        ("upload", ("upload", "--dataset=shop", "--site=north", "shop0.dat")),
    ]:
        message = get_denial_message(isolated_shop, *arguments)
        assert "north" in message and f'does not allow the operation "{name}"' in message
    isolated_shop.fedmine(*rules, "--sites=south")

    isolated_shop.edit("north", "policy", {"operation": "itemset", "floor": 9})
    assert "configuration reload failed" in reload_config(isolated_shop, "north")
    isolated_shop.fedmine(*mine)
    set_policy(isolated_shop, "north", operation="itemsets", floor=1, dataset="other")
    assert 'does not allow the dataset "shop"' in get_denial_message(isolated_shop, *mine)
    assert "Dataset shop is not offered" in run_agent_command(isolated_shop, "north", "preview")


@pytest.mark.parametrize(
    "policy, reason",
    [
        ({"floor": 4}, "floor of 4"),
        ({"operation": "count"}, "operation"),
        ({"dataset": "x"}, "does not allow the dataset"),
    ],
)
def test_max_age_hit_requires_site_authorization(isolated_shop, policy, reason):
    isolated_shop.fedmine("itemsets", "--min-count=1")
    set_policy(isolated_shop, "north", **policy)
    for query in ("itemsets", "rules"):
        assert reason in get_denial_message(isolated_shop, query, "--min-count=1", "--max-age=1h")
    # The proxy retains the site's denial across a restart.
    isolated_shop.fedmine("down", isolated_shop.root)
    isolated_shop.edit("north", "policy", {"dataset": "shop"})
    isolated_shop.fedmine("up", isolated_shop.root)
    isolated_shop.kill("north")
    message = isolated_shop.fedmine("itemsets", "--min-count=1", "--max-age=1h", check=False).stderr
    assert "site north" in message


def test_max_age_hit_without_a_floor_needs_no_site(isolated_shop):
    isolated_shop.fedmine("itemsets", "--min-count=2")
    (isolated_shop.directory / "shop0.dat").write_text("tea\n" * 9)
    assert run_json_query(isolated_shop, "rules", "--min-count=2", "--max-age=1h")["baskets"] == 10
    assert "cache: rules of shop for admin" in isolated_shop.log("north")
    with suspended_process(isolated_shop.pid("north")):
        assert (
            run_json_query(isolated_shop, "itemsets", "--min-count=2", "--max-age=1h")["baskets"]
            == 10
        )


def test_preview_shows_disclosable_data(clinic):
    lines = [line.split() for line in run_agent_command(clinic, "north", "preview").splitlines()]
    assert ["Floor:", "5"] in lines
    assert ["12", "proxy,", "clients", "flu"] in lines and ["2", "proxy", "rabies"] in lines


def test_site_audit_records_user_query_and_bytes_sent(clinic):
    arguments = ("itemsets", "--dataset=shop", "--min-count=6", "--max-size=7")
    clinic.fedmine(*arguments, "--refresh")
    clinic.fedmine(*arguments)

    def list_entries(action):
        rows = csv.DictReader(run_agent_command(clinic, "north", "audit", "--csv").splitlines())
        return [row for row in rows if row["action"] == action]

    def list_requests(action):
        return [row for row in list_entries(action) if "--max-size 7" in row["detail"]]

    wait_until(lambda: list_requests("cache"))
    (opened,) = list_requests("OpenJob")
    steps = [row for row in list_entries("Step") if row["job"] == opened["job"]]
    assert {(row["user"], row["subject"]) for row in [opened, *steps]} == {("admin", "shop")}
    assert sum(int(row["bytes"]) for row in steps) > 0
    assert f"job {opened['job']}" in clinic.log("proxy") and opened["job"] in clinic.log("north")
