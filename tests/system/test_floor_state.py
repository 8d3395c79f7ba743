"""What a site under a floor of 5 stores of its publications: labels, versions and their damage."""

import pytest

from accounts import run_json_query, set_policy
from site_data import append_baskets, count_items, get_startup_error, run_daemon, run_sql

SINGLE_ITEMS = ["itemsets", "--max-size=1", "--min-count=5", "--refresh"]


def restart_deployment(deployment):
    deployment.fedmine("down", deployment.root)
    deployment.fedmine("up", deployment.root)


def test_pending_rows_change_no_label(deployment):
    def query_rows(rows):
        lines = [f"{basket},{row}\n" for basket, row in enumerate(rows)]
        (deployment.directory / "ward.csv").write_text("patient,code,name\n" + "".join(lines))
        columns = ["--basket-column=patient", "--item-column=code", "--label-column=name"]
        deployment.fedmine("up", deployment.root, "--dataset=d", "ward.csv", "--floor=5", *columns)
        result = run_json_query(deployment, *SINGLE_ITEMS)
        return {key: result.get(key) for key in ("sites", "itemsets", "labels")}

    rows = ["J11,Influenza"] * 3 + ["J11,Grippe"] * 2 + ["R50,"] * 5
    expected = query_rows(rows)
    assert "Influenza" in str(expected)
    rows += ["J11,Grippe", "J11,Grippe", "R50,Fever"]
    assert query_rows(rows) == expected
    restart_deployment(deployment)
    assert query_rows(rows) == expected

    # A label that no row has any more is replaced at once.
    rows = [row.replace("Influenza", "Grippe") for row in rows]
    renamed = str(query_rows(rows))
    assert "Grippe" in renamed and "Fever" not in renamed
    assert "Fever" in str(query_rows(rows + ["R50,Fever"] * 2))


def test_a_restored_stream_of_the_same_length_is_another_version(deployment):
    backup = deployment.directory / "backup"
    deployment.up({"north": ["bread"] * 5}, "--floor=5")
    append_baskets(deployment, "clicks", "rum\n" * 5)
    assert run_daemon(deployment, "north", "backup", backup).returncode == 0
    append_baskets(deployment, "clicks", "tea\n" * 5)
    assert count_items(deployment, "clicks", min_count=5) == {"rum": 5, "tea": 5}
    # Without a floor, no call can publish the shorter stream between the restore and the append.
    set_policy(deployment, "north", floor=1)
    deployment.kill("north")
    assert run_daemon(deployment, "north", "restore", "--replace", backup).returncode == 0
    deployment.fedmine("up", deployment.root)
    append_baskets(deployment, "clicks", "gin\n" * 5)
    set_policy(deployment, "north", floor=5)
    assert count_items(deployment, "clicks", min_count=5) == {"rum": 5, "gin": 5}


@pytest.fixture
def publications_path(deployment):
    deployment.up({"north": ["bread"] * 10}, "--floor=5")
    assert count_items(deployment, "shop", min_count=5) == {"bread": 10}
    deployment.fedmine("down", deployment.root)
    return deployment.root / "north/state/publications.db"


def test_a_lost_database_stops_the_agent_until_it_is_reset(deployment, publications_path):
    for content in b"not a database" * 100, b"", None:
        publications_path.unlink() if content is None else publications_path.write_bytes(content)
        assert str(publications_path) in get_startup_error(deployment, "north")
    for path in publications_path.parent.glob("publications.db*"):
        path.unlink()
    deployment.fedmine("up", deployment.root)
    assert count_items(deployment, "shop", min_count=5) == {"bread": 10}


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE publications SET hash_key = 'x' || hash_key",
        "DELETE FROM publications",
        "UPDATE chunks SET bytes = zeroblob(length(bytes)) WHERE array = 'records'",
        "DELETE FROM chunks WHERE array = 'blocks'",
    ],
    ids=["key", "state", "records", "blocks"],
)
def test_damaged_rows_fail_queries_by_name(deployment, publications_path, damage):
    run_sql(publications_path, damage)
    deployment.fedmine("up", deployment.root, check=False)
    result = deployment.fedmine(*SINGLE_ITEMS, check=False)
    assert result.returncode != 0 and "publications.db is corrupt" in result.stderr
