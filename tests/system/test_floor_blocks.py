"""What a read-only analyst can and cannot distinguish under a floor of 5."""

import itertools

import pytest

from accounts import add_user, run_json_query, get_denial_message, set_policy
from graph_files import parse_graphs, format_gspan
from scripts import wait_for_runs, deploy_script, get_run_history, get_run_output

COLUMNS = ["--basket-column=patient", "--item-column=code", "--time-column=admitted"]
SINGLE_ITEMS = ["itemsets", "--max-size=1", "--min-count=5"]
DAY = "2025-03-01T"
# Ten patients before 10:00, one at 10:17:23, and nine from 11:00.
ADMISSIONS = (
    [f"{hour:02}:{minute}:07" for hour in (8, 9) for minute in (11, 22, 33, 44, 55)]
    + ["10:17:23"]
    + [f"11:{minute}:31" for minute in (11, 22, 33, 44)]
    + [f"12:{minute}:31" for minute in (11, 22, 33, 44, 55)]
)


class Clinic:
    def __init__(self, deployment, *options):
        self.deployment = deployment
        self.patients = {}
        self.ids = itertools.count()
        self.admit(*ADMISSIONS)
        (deployment.directory / "south.csv").write_text(self.format_rows(self.patients))
        sources = ["north=north.csv", "south=south.csv", "west=south.csv", *COLUMNS]
        deployment.fedmine("up", deployment.root, "--dataset=ward", "--floor=5", *sources, *options)
        self.analyst = add_user(deployment, "analyst", "read=ward")

    @staticmethod
    def format_rows(patients):
        rows = [f"{id},{code},{DAY}{time}\n" for id, (time, code) in patients.items()]
        return "patient,code,admitted\n" + "".join(rows)

    def write_north(self):
        (self.deployment.directory / "north.csv").write_text(self.format_rows(self.patients))

    def admit(self, *times, code="flu"):
        self.patients.update({next(self.ids): (time, code) for time in times})
        self.write_north()

    def erase(self, *ids):
        for id in ids:
            del self.patients[id]
        self.write_north()

    def run_json_query(self, *arguments):
        """Returns the query's result without its cost statistics."""
        result = run_json_query(self.analyst, *arguments, "--dataset=ward")
        cost_keys = {"cached", "access_count", "rounds", "wire_bytes", "query"}
        return {key: value for key, value in result.items() if key not in cost_keys}

    def count_north(self, *options):
        return self.run_json_query(*SINGLE_ITEMS, "--sites=north", *options)["baskets"]


@pytest.fixture
def clinic(deployment):
    return Clinic(deployment)


def test_two_time_ranges_differ_by_a_complete_block(clinic):
    for command in (["describe"], SINGLE_ITEMS):
        counts = [
            clinic.run_json_query(*command, "--sites=north", f"--before={DAY}{hour}:00")["baskets"]
            for hour in ("09", "10", "11", "12", "13")
        ]
        assert counts == [5, 10, 10, 15, 20]
    result = clinic.run_json_query(
        *SINGLE_ITEMS, "--sites=north", f"--from={DAY}08:30", f"--before={DAY}12:30"
    )
    assert result["notes"] == [
        f"north: the site's floor aligns the range to blocks: "
        f"from {DAY}09:00:00Z and before {DAY}12:00:00Z"
    ]
    assert result["baskets"] == 10


def test_single_patient_range_equals_an_empty_range(clinic):
    for command in (["describe"], SINGLE_ITEMS):
        nonempty_range, empty_range = (
            clinic.run_json_query(
                *command, f"--from={DAY}10:17:{second}", f"--before={DAY}10:17:{second + 1}"
            )
            for second in (23, 24)
        )
        assert nonempty_range == empty_range and nonempty_range["baskets"] == 0


def test_late_baskets_are_published_and_reported_ranges_remain_valid(clinic):
    morning = [*SINGLE_ITEMS, "--sites=north", f"--before={DAY}10:00"]
    assert "excluding" not in clinic.run_json_query(*morning)["notes"][0]
    clinic.admit("08:01:01", "09:01:01", "10:01:01", "11:01:01", "12:01:01")
    result = clinic.run_json_query(*morning)
    assert (
        result["baskets"] == 10
        and "excluding blocks that are only partly in the range" in result["notes"][0]
    )
    assert clinic.count_north() == clinic.count_north(f"--from={DAY}00:00") == 25


@pytest.mark.parametrize("options", [[], ["--private"]], ids=["plain", "private"])
def test_fewer_inserts_than_the_floor_change_no_result(deployment, options):
    clinic = Clinic(deployment, *options)
    before = clinic.run_json_query(*SINGLE_ITEMS)
    for minute in range(4):
        clinic.admit(f"13:0{minute}:09")
        assert clinic.run_json_query(*SINGLE_ITEMS, "--refresh") == before
    deployment.fedmine("down", deployment.root)
    deployment.fedmine("up", deployment.root)
    assert clinic.run_json_query(*SINGLE_ITEMS, "--refresh") == before
    clinic.admit("13:04:09")
    assert clinic.run_json_query(*SINGLE_ITEMS)["baskets"] == before["baskets"] + 5


def test_a_trigger_fires_only_for_a_published_block(clinic):
    deployment = clinic.deployment
    deployment.configure("proxy", "processes", {"change-check": 1})
    script = "print(fedmine.itemsets{dataset='ward', top=1}.baskets)"
    deploy_script(deployment, "report", script, "--on-change=ward")
    clinic.admit("13:00:09")
    # A run for another dataset shows that the proxy has checked for changes since the insert.
    deployment.fedmine("upload", "--dataset=other", "--site=west", "south.csv", *COLUMNS)
    deploy_script(deployment, "sentinel", "return", "--on-change=other")
    (deployment.directory / "five.dat").write_text("a\n" * 5)
    deployment.fedmine("upload", "--dataset=other", "--site=west", "five.dat")
    wait_for_runs(deployment, "sentinel", 1)
    assert get_run_history(deployment, "report") == []
    clinic.admit("13:01:09", "13:02:09", "13:03:09", "13:04:09")
    assert get_run_output(deployment, wait_for_runs(deployment, "report", 1)[0]["id"]) == "65\n"


def test_erasure_withdraws_its_block_regardless_of_max_age(clinic):
    assert clinic.count_north() == clinic.count_north("--max-age=1d") == 20
    clinic.erase(10)
    assert clinic.count_north("--max-age=1d") == clinic.count_north() == 15
    clinic.admit(*["13:00:09"] * 5)
    assert clinic.count_north("--max-age=1d") == 24


def test_max_age_does_not_bypass_an_unavailable_site(clinic):
    assert clinic.count_north() == 20
    clinic.erase(10)
    clinic.deployment.kill("proxy")
    clinic.deployment.fedmine("up", clinic.deployment.root)
    clinic.deployment.kill("north")
    query = [*SINGLE_ITEMS, "--dataset=ward", "--sites=north", "--max-age=1d"]
    assert "site north" in clinic.analyst.fedmine(*query, check=False).stderr


def test_a_pending_basket_changes_no_listing(clinic):
    def list_everything():
        return [clinic.run_json_query(command) for command in ("sites", "describe", "uploads")]

    before = list_everything()
    clinic.admit("13:00:09", code="rabies")
    (clinic.deployment.directory / "one.csv").write_text(
        clinic.format_rows({0: ("13:10:00", "pox")})
    )
    upload = ["upload", "--dataset=ward", "--site=north", "one.csv", *COLUMNS]
    clinic.deployment.fedmine(*upload)
    assert list_everything() == before
    assert len(run_json_query(clinic.deployment, "uploads", "--dataset=ward")["uploads"]) == 1


def test_a_raised_floor_merges_blocks(clinic):
    def count_by_hour():
        ranges = [f"--before={DAY}{hour:02}:00" for hour in range(8, 14)] + [f"--from={DAY}00:00"]
        return {
            clinic.run_json_query("describe", "--sites=north", entry)["baskets"] for entry in ranges
        }

    assert count_by_hour() == {0, 5, 10, 15, 20}
    set_policy(clinic.deployment, "north", floor=7)
    assert count_by_hour() == {0, 10, 20}


def test_pending_events_change_no_result_and_no_listing(deployment):
    deployment.up({"north": ["a"]}, "--floor=5")
    service = deployment.zeep()

    def append_events(*minutes):
        events = [
            {"time": f"{DAY}10:{minute:02}:07Z", "key": "ann", "item": ["flu", f"rare-{minute}"]}
            for minute in minutes
        ]
        service.Append("till", "north", event=events)

    def list_everything():
        windows = [[], ["--last=7"], ["--within=1h"], [f"--from={DAY}10:05"]]
        lines = [["sites"], ["streams"]]
        lines += [[command, *window] for command in ("describe", "aggregate") for window in windows]
        return [run_json_query(deployment, *line, "--dataset=till") for line in lines]

    append_events(*range(10))
    before = list_everything()
    assert [result["baskets"] for result in before[2:6]] == [10, 5, 10, 5]
    assert [result["aggregates"][0]["count"] for result in before[6:]] == [10, 5, 10, 5]
    ranged = service.Aggregate("till", options={"from": f"{DAY}10:03:00Z"})
    assert [f"{ranged[bound]:%H:%M}" for bound in ("from", "before")] == ["10:05", "11:00"]
    for minute in range(10, 14):
        append_events(minute)
        assert list_everything() == before
    assert "--per-key" in get_denial_message(deployment, "aggregate", "--dataset=till", "--per-key")
    assert "forbids summaries" in get_denial_message(
        deployment, "summary", "items", "--dataset=till"
    )
    service.Append("till", "north", event=[{"field": [{"name": "dose", "value": 3}]}])
    assert "fewer events" in get_denial_message(
        deployment, "aggregate", "--dataset=till", "--field=dose"
    )
    set_policy(deployment, "north", floor=7)
    assert run_json_query(deployment, "describe", "--dataset=till")["baskets"] == 10


def test_graphs_are_published_in_blocks(deployment):
    def count_patterns(graphs):
        (deployment.directory / "lab.tlf").write_text(format_gspan(*parse_graphs(graphs)))
        deployment.fedmine("up", deployment.root, "--dataset=lab", "north=lab.tlf", "--floor=5")
        result = run_json_query(deployment, "graphs", "--dataset=lab", "--min-count=5")
        return result["baskets"], [graph["count"] for graph in result["graphs"]]

    assert count_patterns("5*ab 01x; 5*ac 01y") == (10, [5, 5])
    assert count_patterns("9*ab 01x; 5*ac 01y") == (10, [5, 5])
    assert count_patterns("10*ab 01x; 5*ac 01y") == (15, [10, 5])
    assert count_patterns("10*ab 01x; 4*ac 01y") == (10, [10])


def test_labels_are_shown_and_a_pending_row_changes_no_version(deployment):
    def query_rows(rows):
        lines = [f"{basket},{row}\n" for basket, row in enumerate(rows)]
        (deployment.directory / "ward.csv").write_text("patient,code,name\n" + "".join(lines))
        columns = [*COLUMNS[:2], "--label-column=name"]
        deployment.fedmine("up", deployment.root, "--dataset=d", "ward.csv", "--floor=5", *columns)
        return run_json_query(deployment, *SINGLE_ITEMS, "--refresh")

    rows = ["J11,Influenza"] * 6
    before = query_rows(rows)
    after = query_rows([*rows, "J11,Influenza", "A82,Rabies", "J11,Flu"])
    assert "Influenza" in str(after) and "Rabies" not in str(after)
    assert (after["sites"], after["itemsets"]) == (before["sites"], before["itemsets"])


def test_up_rejects_a_floor_that_it_cannot_set(deployment):
    (deployment.directory / "a.dat").write_text("a\n")
    up = ["up", deployment.root, "--dataset=d", "a.dat"]
    assert "--floor must be" in deployment.fedmine(*up, "--floor=0", check=False).stderr
    spread = deployment.fedmine(*up, "--floor=5", "--nats=nats://127.0.0.1:1", check=False)
    assert "requires each site's baskets" in spread.stderr
    assert not deployment.root.exists()
