"""Users, permissions and the proxy's audit log."""

import contextlib
import os
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from accounts import (
    add_user,
    create_user_view,
    run_json_query,
    parse_fault,
    get_denial_message,
    reload_config,
)
from command_line import FEDMINE
from conftest import SHOP
from daemons import Deployment, new_session, build_operation, get_fault_detail, wait_until

LIST = build_operation("ListSites")
MINE = ("itemsets", "--dataset=shop", "--min-count=2")


@pytest.fixture(scope="module")
def two_datasets(tmp_path_factory):
    """Yields a shared deployment with the datasets shop and clinic, and saved rules for each."""
    instance = Deployment(tmp_path_factory.mktemp("two"))
    try:
        instance.up(SHOP).up({"north": ["flu fever"] * 3}, dataset="clinic")
        for dataset, path in [("shop", "all/shop"), ("clinic", "all/clinic"), ("shop", "allied")]:
            instance.fedmine("rules", "--dataset", dataset, "--min-count=2", "--save", path)
        yield instance
    finally:
        instance.close()


def list_paths(user, *arguments):
    return {
        row["path"] for row in run_json_query(user, "knowledge", "list", *arguments)["versions"]
    }


def test_reader_cannot_discover_other_datasets(two_datasets):
    two_datasets.fedmine("itemsets", "--dataset=clinic", "--min-count=2")
    ann = add_user(two_datasets, "ann", "read=shop")
    assert len(run_json_query(ann, *MINE)["itemsets"]) == 6
    assert ann.zeep().MineItemsets(minCount=2).total == 6
    for dataset in ("clinic", "absent"):
        message = get_denial_message(ann, "itemsets", "--dataset", dataset, "--min-count=2")
        assert f'ann may not read the dataset "{dataset}"' in message
    for command in ("sites", "cache"):
        listing = ann.fedmine(command).stdout
        assert "shop" in listing and "clinic" not in listing
    assert "may not write" in get_denial_message(
        ann, "upload", "--dataset=shop", "--site=north", "shop0.dat"
    )
    assert "may not write" in get_denial_message(ann, *MINE, "--save=mine")
    assert "may not write" in get_denial_message(ann, *MINE, "--save=mine", "--submit")


def test_writer_uploads_only_to_the_granted_dataset(two_datasets):
    bob = add_user(two_datasets, "bob", "write=kiosk")
    bob.fedmine("upload", "--dataset=kiosk", "--site=north", "shop0.dat")
    assert run_json_query(bob, "itemsets", "--dataset=kiosk", "--top=1")["baskets"] == 6
    assert '"shop"' in get_denial_message(
        bob, "upload", "--dataset=shop", "--site=north", "shop0.dat"
    )


def test_a_container_does_not_leak_its_dataset_unless_it_is_shared(two_datasets):
    cat = add_user(two_datasets, "cat", "read=shop", "write=/all")
    assert list_paths(cat) == {"all/shop"}
    for arguments in [("export",), ("query", "//*[local-name()='item']")]:
        text = cat.fedmine("knowledge", *arguments).stdout
        assert "bread" in text and "flu" not in text and "allied" not in text
    assert (
        "all/clinic"
        not in cat.fedmine("knowledge", "follow", "--item=flu", "--consequent=fever").stdout
    )
    offer_arguments = ("recommend", "--saved=all/clinic", "--basket=flu")
    two_datasets.fedmine(*offer_arguments)
    for arguments in [
        offer_arguments,
        ("knowledge", "show", "all/clinic"),
        ("knowledge", "compare", "all/shop", "all/clinic"),
    ]:
        assert "the dataset that" in get_denial_message(cat, *arguments)
    for path in ("allied", "absent"):
        assert f'the container "/{path}"' in get_denial_message(cat, "knowledge", "show", path)
        assert "may not read" in get_denial_message(
            cat, "recommend", "--saved", path, "--basket=bread"
        )
    assert "not delete" in get_denial_message(cat, "knowledge", "delete", "all", "--recursive")
    assert "may not write" in get_denial_message(cat, "knowledge", "delete", "allied")
    assert list_paths(two_datasets) >= {"all/shop", "all/clinic", "allied"}

    two_datasets.fedmine("user", "grant", "cat", "share=/all/clinic/")
    assert "fever" in cat.fedmine(*offer_arguments).stdout and list_paths(cat) == {
        "all/shop",
        "all/clinic",
    }
    get_denial_message(cat, "itemsets", "--dataset=clinic", "--min-count=2")


def test_recommend_discloses_nothing_about_an_unreadable_version(two_datasets):
    two_datasets.fedmine("itemsets", "--dataset=clinic", "--min-count=2", "--save=sets")
    offer_arguments = ("recommend", "--saved=sets", "--basket=flu")
    assert "itemsets" in two_datasets.fedmine(*offer_arguments, check=False).stderr
    message = get_denial_message(add_user(two_datasets, "ned", "read=/sets"), *offer_arguments)
    assert "the dataset that" in message and "itemsets" not in message


def test_revoking_a_permission_blocks_jobs_and_pages(two_datasets):
    dan = add_user(two_datasets, "dan", "read=shop", "read=clinic")
    service = dan.zeep()
    page = service.MineItemsets(dataset="shop", minCount=1, pageSize=1).nextPage
    job = dan.fedmine(*MINE, "--submit").stdout.strip()
    dan.fedmine("job", "wait", job)
    assert "bread" in dan.fedmine("job", "fetch", job).stdout and service.GetPage(page).total > 1
    two_datasets.fedmine("user", "withdraw", "dan", "read=shop")
    for arguments in [("job", "fetch", job), ("job", "show", job), MINE]:
        assert "may not read" in get_denial_message(dan, *arguments)
    assert job not in dan.fedmine("jobs").stdout
    assert get_fault_detail(service.GetPage, page)["code"] == "NotFound"
    assert get_fault_detail(service.GetContainer, job=job)["code"] == "Forbidden"


def test_revocation_applies_to_an_open_connection(two_datasets):
    eve = add_user(two_datasets, "eve", "read=shop")
    session = new_session()
    assert session.post(two_datasets.url, LIST, auth=eve.credentials).status_code == 200
    two_datasets.fedmine("user", "revoke", "eve")
    assert session.post(two_datasets.url, LIST, auth=eve.credentials).status_code == 401
    assert "eve" not in two_datasets.fedmine("users").stdout


def test_dataset_admin_grants_permissions_only_on_that_dataset(two_datasets):
    fay = add_user(two_datasets, "fay", "administer=shop", "administer=/all")
    gus = add_user(two_datasets, "gus")
    fay.fedmine("user", "grant", "gus", "read=shop")
    gus.fedmine(*MINE)
    for permission in ("read=clinic", "read=*", "read=/", "share=/all", "max-rate=5"):
        get_denial_message(fay, "user", "grant", "fay", permission)
    for arguments in [("add", "hal"), ("revoke", "gus"), ("password", "gus")]:
        assert "this operation requires an administrator" in get_denial_message(
            fay, "user", *arguments
        )
    assert [user["name"] for user in run_json_query(fay, "users")["users"]] == ["fay"]
    assert {e["subject"] for e in run_json_query(fay, "audit", "--dataset=shop")["entries"]} == {
        "shop"
    }
    assert "specify a dataset" in get_denial_message(fay, "audit")


def test_users_change_their_own_password(two_datasets):
    ida = add_user(two_datasets, "ida", "read=shop")

    def set_password(password):
        command = [FEDMINE, "user", "password", "ida", "--password-stdin"]
        env = {**os.environ, "FEDMINE_CONFIG": str(ida.config_path("client"))}
        return subprocess.run(
            command, input=password + "\n", env=env, capture_output=True, text=True
        )

    assert "at least 12" in set_password("short").stderr
    assert set_password("čaj with <two> sugars").returncode == 0
    assert ida.post(LIST).status_code == 401
    create_user_view(two_datasets, "ida", "čaj with <two> sugars").fedmine("sites")


@pytest.mark.parametrize(
    "arguments, message",
    [
        (("add", "admin"), "already"),
        (("add", "a]\n[user b"), "a user name must"),
        (("add", "joe", "shop"), "PERMISSION=DATASET"),
        (("add", "joe", "own=shop"), "a permission must be"),
        (("add", "joe", "read=sh*"), "* alone"),
        (("add", "joe", "share=shop"), "container path"),
        (("grant", "absent", "read=shop"), 'user "absent" not found'),
        (("grant", "admin", "read=shop"), "SIGHUP"),
        (("revoke", "admin"), "last administrator"),
    ],
)
def test_invalid_user_change_is_rejected(two_datasets, arguments, message):
    assert message in two_datasets.fedmine("user", *arguments, check=False).stderr


def test_changes_survive_a_restart_and_a_restore(isolated_shop):
    first = create_user_view(isolated_shop, *isolated_shop.credentials)
    second = add_user(isolated_shop, "second", "administer=*")
    isolated_shop.fedmine("backup", "before")
    second.fedmine("user", "revoke", "admin")
    second.fedmine("restore", "before")
    assert first.post(LIST).status_code == 401
    assert "RevokeUser" in second.fedmine("audit").stdout
    users = isolated_shop.root / "proxy/state/users.conf"
    assert users.stat().st_mode & 0o777 == 0o600 and second.credentials[1] not in users.read_text()
    # Setting a new password in the configuration file restores access.
    password_hash = users.read_text().split("[user second]\npassword-hash = ")[1].split()[0]
    isolated_shop.edit("proxy", "user admin", {"password-hash": password_hash})
    reload_config(isolated_shop, "proxy")
    assert isolated_shop.post(LIST, auth=("admin", second.credentials[1])).status_code == 200


def test_login_throttling_does_not_affect_other_users(two_datasets):
    kim = add_user(two_datasets, "kim", "read=shop")
    assert kim.post(LIST).status_code == 200
    for _ in range(6):
        assert parse_fault(two_datasets.post(LIST, auth=("kim", "stale")))[0] == "Unauthorized"
    assert kim.post(LIST).status_code == 200
    with ThreadPoolExecutor(8) as pool:
        faults = list(
            pool.map(
                lambda n: parse_fault(two_datasets.post(LIST, auth=("kim", n))), "abcdefgh" * 5
            )
        )
    assert sum("failed login limit exceeded" in message for _, message in faults) > 25
    assert two_datasets.post(LIST).status_code == 200
    wait_until(lambda: kim.post(LIST).status_code == 200)


def test_user_is_rate_limited(two_datasets):
    lee = add_user(two_datasets, "lee", "read=shop", "max-rate=1")
    wait_until(lambda: "max-rate" in (parse_fault(lee.post(build_operation("ListJobs")))[1] or ""))
    wait_until(lambda: lee.post(build_operation("ListJobs")).status_code == 200)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://elsewhere.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Content-Type": "text/plain;charset=UTF-8"},
        {"Content-Type": "application/x-www-form-urlencoded"},
    ],
)
def test_cross_origin_request_cannot_use_cached_credentials(two_datasets, headers):
    assert parse_fault(two_datasets.post(LIST, headers=headers))[0] == "Forbidden"


def test_same_origin_script_gets_no_auth_challenge(two_datasets):
    headers = {"Origin": two_datasets.url.rstrip("/"), "Content-Type": "text/xml"}
    assert two_datasets.post(LIST, headers=headers).status_code == 200
    response = two_datasets.post(LIST, headers=headers, auth=None)
    assert (response.status_code, parse_fault(response)[0]) == (403, "Unauthorized")
    assert "WWW-Authenticate" not in response.headers


def test_audit_log_records_user_and_query(two_datasets):
    max_ = add_user(two_datasets, "max", "read=shop")
    for _ in range(3):
        max_.fedmine(*MINE, "--with=bread")
    get_denial_message(max_, "itemsets", "--dataset=clinic", "--min-count=2")
    two_datasets.post(LIST, auth=("my secret password", "max"))

    def sum_field(field, **expected):
        entries = run_json_query(two_datasets, "audit", "--user=max")["entries"]
        return sum(entry[field] for entry in entries if expected.items() <= entry.items())

    wait_until(lambda: sum_field("times", subject="clinic", outcome="Forbidden") == 1)
    command = "itemsets --min-count 2 --with bread"
    expected_entry = {"action": "itemsets", "subject": "shop", "detail": command, "outcome": "done"}
    wait_until(lambda: sum_field("times", **expected_entry) == 3)
    assert sum_field("bytes", action="AskPacked", address="127.0.0.1") > 300
    full_output = two_datasets.fedmine("audit", "--last=10000").stdout
    assert "+read=shop" in full_output and "secret" not in full_output
    assert run_json_query(two_datasets, "audit", "--since=2999-01-01")["entries"] == []


def test_a_change_of_sites_is_on_disk_before_the_next_call(two_datasets):
    service = two_datasets.zeep()
    with contextlib.closing(
        sqlite3.connect(two_datasets.root / "proxy/state/audit/audit.db")
    ) as file:
        for site in ("east", "west"):
            service.InviteSite(site)
            # Requests on one connection are handled sequentially, so InviteSite has completed.
            service.ListUsers()
            actual = file.execute("SELECT action FROM entry WHERE subject = ?", [site]).fetchall()
            assert actual == [("InviteSite",)]


def test_the_audit_log_is_bounded(isolated_shop):
    isolated_shop.configure("proxy", "audit", {"max-entries": 5})
    # On one connection, each call is recorded before the next begins.
    session = new_session()
    for number in range(20):
        body = build_operation("ListSites", f"<dataset>d{number}</dataset>")
        session.post(isolated_shop.url, body, auth=isolated_shop.credentials)
    subjects = [entry["subject"] for entry in run_json_query(isolated_shop, "audit")["entries"]]
    assert len(subjects) == 5 and "d18" in subjects
