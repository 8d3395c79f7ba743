"""Ownership of jobs, processes and watches, and an administrator's access to them."""

import subprocess

import pytest

import stream_helpers
import watch_helpers
from accounts import add_user, create_user_view, run_json_query, get_denial_message, reload_config
from daemons import BIN
from scripts import (
    deploy_script,
    get_run_output,
    query_rows,
    run_script,
    get_run_states,
    submit_run,
)

LOOP = "print('looping') while true do end"


def start_looping(user):
    deploy_script(user, "loop", LOOP)
    started = submit_run(user, "loop")
    assert user.zeep().GetProcessRun(id=started, waitSeconds=30).output == "looping\n"
    return started


def create_owned_resources(user):
    job = user.fedmine("itemsets", "--dataset=shop", "--min-count=2", "--submit").stdout.strip()
    user.fedmine("job", "wait", job)
    user.fedmine("watch", "add", "itemsets", "all", "--dataset=live", "--min-count=1")
    run_script(user, "fedmine.alert('private') print('private')")


def count_owned_resources(user):
    lists = ["jobs"], ["process", "list"], ["process", "history"], ["watch", "list"]
    return [len(query_rows(user, *arguments)) for arguments in lists] + [
        len(watch_helpers.list_events(user))
    ]


@pytest.mark.parametrize("removal_method", ["revoked", "taken out of the file"])
def test_reused_username_inherits_nothing(isolated_shop, removal_method):
    stream_helpers.append(isolated_shop, "live", "a b\n")
    path = isolated_shop.config_path("proxy")
    without_ann = path.read_text()
    admin, password = isolated_shop.credentials
    password_hash = isolated_shop.config("proxy")[f"user {admin}"]["password-hash"]
    isolated_shop.edit("proxy", "user ann", {"password-hash": password_hash, "read": "*"})
    reload_config(isolated_shop, "proxy")
    ann = create_user_view(isolated_shop, "ann", password)
    create_owned_resources(isolated_shop)
    create_owned_resources(ann)
    start_looping(ann)
    assert "already" in isolated_shop.fedmine("user", "add", "ann", check=False).stderr
    assert all(count_owned_resources(ann))
    others = count_owned_resources(isolated_shop)
    if removal_method == "revoked":
        isolated_shop.fedmine("user", "revoke", "ann")
        assert query_rows(isolated_shop, "process", "history", "--owner=ann") == []
    else:
        path.write_text(without_ann)
        reload_config(isolated_shop, "proxy")
        assert len(query_rows(isolated_shop, "process", "history", "--owner=ann")) == 2
    assert count_owned_resources(add_user(isolated_shop, "ann", "read=*")) == [0] * 5
    assert count_owned_resources(isolated_shop) == others


@pytest.mark.parametrize("restarts", [False, True])
def test_readded_user_retains_resources_only_with_the_same_password(isolated_shop, restarts):
    def configure(text):
        path.write_text(without_ann + text)
        if restarts:
            isolated_shop.configure("proxy", "server", {})
        else:
            reload_config(isolated_shop, "proxy")

    def build_user_section(password):
        line = [BIN / "fedmine-proxy", "hash-password"]
        password_hash = subprocess.check_output(line, input=password, text=True)
        return f"[user ann]\nread = *\npassword-hash = {password_hash}"

    stream_helpers.append(isolated_shop, "live", "a b\n")
    path = isolated_shop.config_path("proxy")
    without_ann = path.read_text()
    first, changed = build_user_section("her first password"), build_user_section(
        "her second password"
    )
    configure(first)
    create_owned_resources(create_user_view(isolated_shop, "ann", "her first password"))
    for text in (changed, "", changed):
        configure(text)
    assert all(count_owned_resources(create_user_view(isolated_shop, "ann", "her second password")))
    for text in ("", first):
        configure(text)
    assert (
        count_owned_resources(create_user_view(isolated_shop, "ann", "her first password"))
        == [0] * 5
    )


def test_an_administrator_lists_and_stops_any_run(isolated_shop):
    ann, bob = (add_user(isolated_shop, name, "administer=shop") for name in ("ann", "bob"))
    first = start_looping(ann)
    start_looping(bob)
    listed = run_json_query(isolated_shop, "process", "history", "--owner=*")["runs"]
    assert [(entry["owner"], entry["state"]) for entry in listed] == [
        ("ann", "running"),
        ("bob", "running"),
    ]
    assert query_rows(isolated_shop, "process", "history") == []
    for arguments in (["history", "--owner=*"], ["stop", "loop", "--owner=ann"]):
        assert "administrator" in get_denial_message(bob, "process", *arguments)
    assert "not found; only the last" in bob.fedmine("process", "stop", first, check=False).stderr
    assert get_run_states(ann, "loop") == ["running"]
    isolated_shop.fedmine("process", "stop", first)
    assert (get_run_states(ann, "loop"), get_run_states(bob, "loop")) == (
        ["cancelled"],
        ["running"],
    )
    isolated_shop.fedmine("process", "stop", "loop", "--owner=bob")
    assert get_run_states(bob, "loop") == ["cancelled"]
    assert (
        get_run_output(isolated_shop, first, check=False) == ""
    ), "what a run prints stays its owner's"
