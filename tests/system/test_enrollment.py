"""Site enrollment, certificate renewal, revocation, withdrawal and rejected sites."""

import base64
import contextlib
import shutil
import socket
import sqlite3
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from accounts import suspend_process
from daemons import find_files_containing, get_fault_detail, wait_until
from manual_deployment import ManualDeployment, issue_certificate
from fault_injection_proxy import encode_control_message
from tests.ports import free_port


@pytest.fixture
def empty_cluster(tmp_path):
    with contextlib.closing(ManualDeployment(tmp_path)) as instance:
        yield instance


@pytest.fixture
def cluster(empty_cluster):
    return empty_cluster.init().join("north").join("south")


def connect_to_proxy(cluster, identity=None):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if identity:
        context.load_cert_chain(
            f"{cluster.directory / identity}.crt", f"{cluster.directory / identity}.key"
        )
    return context.wrap_socket(
        socket.create_connection(("127.0.0.1", cluster.site_port), timeout=30)
    )


def send_control_message(cluster, identity, *arguments):
    with connect_to_proxy(cluster, identity) as connection:
        connection.sendall(encode_control_message(*arguments))
        return connection.recv(1 << 16)[4:].decode().split("\0")[:-1]


def expire_certificate(cluster, stem):
    signer = "-CA proxy/authority.crt -CAkey proxy/authority.key"
    for options in (
        f"-x509toreq -in {stem}.crt -key {stem}.key -out request.pem",
        f"-req -in request.pem {signer} -days -1 -out {stem}.crt",
    ):
        command = ["openssl", "x509", "-copy_extensions", "copy", *options.split()]
        subprocess.run(command, cwd=cluster.directory, check=True, capture_output=True)


def test_one_command_sets_up_a_proxy_and_two_enroll_a_site(cluster):
    assert cluster.count_bread_baskets() == 13
    assert {row["state"] for row in cluster.list_enrollments().values()} == {"connected"}
    assert "listen = none" in cluster.config_path("north").read_text()
    assert (
        "floor"
        in cluster.fedmine("itemsets", "--dataset=shop", "--min-count=1", check=False).stderr
    )
    key = (cluster.directory / "north/site.key").read_text().splitlines()[1]
    assert not find_files_containing(cluster.directory / "proxy", key)
    secrets = [*cluster.directory.rglob("*.key"), *cluster.directory.rglob("*.conf")]
    assert {path.stat().st_mode & 0o777 for path in secrets} == {0o600}
    repeated = cluster.run("fedmine-proxy", "init", "proxy", "--host=localhost", check=False)
    assert "not empty" in repeated.stderr
    cluster.stop("proxy")
    assert cluster.start("proxy").count_bread_baskets("--refresh") == 13
    wait_until(lambda: "enrol" in cluster.fedmine("audit").stdout)


def test_enrolled_site_accepts_appends_to_its_configured_streams(empty_cluster):
    cluster = empty_cluster.init().join("north", "--accept-appends=clicks")
    cluster.fedmine("append", "--dataset=clicks", "--site=north", "north.dat")
    assert cluster.json("itemsets", "--dataset=clicks", "--min-count=5")["baskets"] == 10
    other = cluster.fedmine("append", "--dataset=other", "--site=north", "north.dat", check=False)
    assert "does not accept appends" in other.stderr
    cluster.stop("proxy")
    assert "that the daemon is running" in cluster.fedmine("sites", check=False).stderr


def test_token_is_single_use_and_expires(empty_cluster):
    cluster = empty_cluster.init()
    short_lived_token, issued = cluster.invite("west", "--valid-for=1"), time.time()
    replaced, token = cluster.invite("north", "shop"), cluster.invite("north", "shop")
    assert cluster.list_enrollments()["north"]["state"] == "invited"
    assert "replaced" in cluster.enroll("north", replaced, check=False).stderr
    assert "token is incomplete" in cluster.enroll("north", token[:-1], check=False).stderr
    assert "not issued" in cluster.enroll("north", token[:-32] + "0" * 32, check=False).stderr
    assert "absent.dat" in cluster.enroll("north", token, "--source=absent.dat", check=False).stderr
    sourceless = ["enrol", "north", token, "--dataset=shop", "--item-column=source"]
    assert "must be used together" in cluster.run("fedmine-agent", *sourceless, check=False).stderr
    with ThreadPoolExecutor(3) as pool:
        attempts = list(pool.map(lambda node: cluster.enroll(node, token, check=None), "abc"))
    assert sorted("already been used" in completed.stderr for completed in attempts) == [
        False,
        True,
        True,
    ]
    assert "revoke it first" in cluster.fedmine("site", "invite", "north", check=False).stderr
    revoked = cluster.invite("south")
    cluster.fedmine("site", "revoke", "south")
    assert "revoked" in cluster.enroll("south", revoked, check=False).stderr
    wait_until(lambda: time.time() > issued + 1)
    assert "expired" in cluster.enroll("west", short_lived_token, check=False).stderr
    assert not (cluster.directory / "west/site.key").exists()
    wrapped_token = cluster.invite("west")
    cluster.run(
        "fedmine-agent",
        "enrol",
        "west",
        "-",
        "--disclosure=exact",
        input=f"{wrapped_token[:70]}\r\n{wrapped_token[70:]}\r\n",
    )


def test_token_is_not_sent_to_another_proxy(empty_cluster, tmp_path_factory):
    token = empty_cluster.init().invite("north", "shop").split(".")
    with contextlib.closing(ManualDeployment(tmp_path_factory.mktemp("other"))) as other:
        url = f"https://127.0.0.1:{other.init().site_port}/".encode()
        redirected_token = [
            token[0],
            base64.urlsafe_b64encode(url).decode().rstrip("="),
            *token[2:],
        ]
        assert (
            "not the proxy"
            in empty_cluster.enroll("north", ".".join(redirected_token), check=False).stderr
        )
        assert "token" not in other.log("proxy")
    empty_cluster.enroll("north", ".".join(token))


def test_untrusted_and_mismatched_certificates_are_rejected(cluster):
    issue_certificate(cluster.directory, "foreign-ca", "fedmine", extension=None)
    issue_certificate(cluster.directory, "foreign", "north", "foreign-ca")
    issue_certificate(cluster.directory, "other-key", "north", "proxy/authority")
    reasons = {
        None: "no certificate",
        "foreign": "not trusted",
        "south/site": 'not match the name "north"',
        "proxy/proxy": "not trusted",
        "other-key": "revoked",
    }
    for identity, reason in reasons.items():
        for verb in ("serve", "reserve", "report", "leave"):
            status, code, message = send_control_message(cluster, identity, verb, "north")
            assert (status, code) == ("refused", "Unauthorized") and reason in message
    assert send_control_message(cluster, "north/site", "report", "north", "shop")[0] == "ok"
    for arguments in (["enrol"], ["enrol", "", "", ""], ["serve"], ["hello"], [""]):
        assert send_control_message(cluster, None, *arguments)[:2] == ["refused", "BadRequest"]
    for malformed_message in (b"GET / HTTP/1.0\r\n\r\n", b"\0\0\0\0", b"\0\0\0\2ab"):
        with connect_to_proxy(cluster) as connection:
            connection.sendall(malformed_message)
            assert connection.recv(1) == b""
    assert cluster.count_bread_baskets() == 13


def test_idle_connections_do_not_block_sites(empty_cluster):
    cluster = empty_cluster.init()
    with contextlib.ExitStack() as stack:
        for _ in range(600):
            stack.enter_context(socket.create_connection(("127.0.0.1", cluster.site_port)))
        assert cluster.join("north").count_bread_baskets() == 6


def test_site_named_as_the_proxy_host_cannot_impersonate_it(empty_cluster):
    cluster = empty_cluster.init("--bind=127.0.0.1", host="localhost")
    cluster.enroll("site", cluster.invite("localhost"))
    for suffix in ("crt", "key"):
        shutil.copy(
            cluster.directory / f"site/site.{suffix}", cluster.directory / f"proxy/server.{suffix}"
        )
    assert "mismatch" in cluster.fedmine("sites", check=False).stderr


def test_dataset_accepts_only_granted_sites(cluster):
    cluster.invite("east", "promised")
    cluster.enroll("west", cluster.invite("west"))
    with cluster.config_path("west").open("a") as config:
        config.write("[dataset promised]\nsource=../west.dat\n[stream own]\n")
    cluster.start("west").wait_for_site("west", "own")
    west = cluster.list_enrollments()["west"]
    assert (west["datasets"], west["offered"]) == (["own"], ["promised", "shop"])
    assert cluster.count_bread_baskets() == 13
    cluster.fedmine("site", "grant", "west", "shop")
    assert cluster.count_bread_baskets() == 113
    cluster.fedmine("site", "withdraw", "west", "shop")
    cluster.fedmine("site", "withdraw", "west", "own")
    cluster.stop("west")
    cluster.start("west")
    wait_until(lambda: "offers dataset own" in cluster.log("west"))
    assert (
        cluster.count_bread_baskets() == 13 and not cluster.list_enrollments()["west"]["datasets"]
    )


@pytest.mark.parametrize("has_listener", [False, True])
def test_revocation_aborts_active_calls_and_persists(empty_cluster, has_listener):
    invitation = ["--url", f"https://127.0.0.1:{free_port()}/"] if has_listener else []
    cluster = empty_cluster.init(settings="site-timeout = 100").join("north")
    cluster.join("south", invitation=invitation).fedmine("backup", "before.backup")
    suspend_process(cluster.running["south"].pid)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(cluster.get_query_error)
        wait_until(lambda: "opened" in cluster.log("north"))
        cluster.fedmine("site", "revoke", "south")
        assert "site south: the site was revoked" in waiting.result(60)
    cluster.stop("south")
    cluster.fedmine("restore", "before.backup")
    cluster.start("south").wait_for_site("north")
    wait_until(lambda: "revoked" in cluster.log("south"))
    assert (
        "site south: the site was revoked" in cluster.get_query_error()
        and cluster.count_bread_baskets("--allow-missing") == 6
    )

    cluster.stop("south")
    shutil.copytree(cluster.directory / "south", cluster.directory / "stolen")
    cluster.replace("south", "[policy]\n", "[policy]\n# a remark\n")
    cluster.enroll("south", cluster.invite("south", *invitation))
    cluster.start("south").wait_for_site("south")
    assert (
        cluster.count_bread_baskets() == 13
        and "# a remark" in cluster.config_path("south").read_text()
    )
    assert "revoked" in send_control_message(cluster, "stolen/site", "report", "south")[2]


def test_nothing_is_stored_at_a_site_that_was_withdrawn_from_the_dataset(isolated_shop):
    isolated_shop.fedmine("site", "withdraw", "south", "shop")
    sending = ("upload", "--dataset=shop", "--site=south", "shop0.dat")
    assert "was withdrawn" in isolated_shop.fedmine(*sending, check=False).stderr
    isolated_shop.fedmine("site", "grant", "south", "shop")
    assert "from 10 baskets" in isolated_shop.fedmine("itemsets").stdout


def test_withdrawal_purges_the_cache_and_lists_affected_results(cluster):
    cluster.count_bread_baskets("--save=shop/both")
    cluster.count_bread_baskets("--save=shop/north", "--sites=north")
    cluster.count_bread_baskets("--save=shop/both")
    cluster.fedmine("backup", "before.backup")
    assert cluster.json("cache")["cache"]
    for _ in range(2):
        affected_results = cluster.json("site", "withdraw", "south")["containers"]
        assert [row["container"] for row in affected_results] == ["shop/both@1", "shop/both@2"]
        assert not cluster.json("cache")["cache"]
    assert cluster.count_bread_baskets("--max-age=3600") == 6
    wait_until(lambda: "withdrawn" in cluster.log("south"))
    cluster.fedmine("restore", "before.backup")
    assert cluster.list_enrollments()["south"]["state"] == "withdrawn"
    assert cluster.count_bread_baskets("--max-age=3600") == 6
    cluster.run("fedmine-agent", "leave", "north")
    assert cluster.json("sites")["sites"] == cluster.json("cache")["cache"] == []


def test_a_site_that_leaves_while_the_proxy_stops_is_purged(cluster):
    cluster.fedmine("watch", "add", "itemsets", "all", "--dataset=shop", "--min-count=5")
    lock_connection = sqlite3.connect(cluster.directory / "proxy/state/jobs.db", timeout=30)
    with ThreadPoolExecutor() as pool, contextlib.closing(lock_connection):
        lock_connection.execute("BEGIN IMMEDIATE")
        pool.submit(cluster.run, "fedmine-agent", "leave", "north", check=None)
        wait_until(lambda: cluster.list_enrollments()["north"]["state"] == "withdrawn")
        stopping = pool.submit(cluster.stop, "proxy")
        wait_until(lambda: "has stopped" in cluster.log("proxy"))
    stopping.result()
    assert not find_files_containing(cluster.directory / "proxy", "butter", "watches.db*")


def test_backup_restores_sites_after_state_loss(cluster):
    cluster.fedmine("backup", "all.backup")
    cluster.stop("proxy")
    shutil.rmtree(cluster.directory / "proxy/state")
    cluster.start("proxy").fedmine("restore", "all.backup")
    assert cluster.count_bread_baskets() == 13


@pytest.mark.heavy
def test_certificates_renew_without_a_restart(empty_cluster):
    """The initial certificates expire after nine seconds."""
    cluster = empty_cluster.init(settings="certificate-lifetime = 9").join("north")
    cluster.join("south", invitation=["--url", f"https://127.0.0.1:{free_port()}/"])
    enrolled = time.time()
    wait_until(lambda: time.time() > enrolled + 9)
    assert all("renewed" in cluster.log(site) for site in ("north", "south"))
    cluster.stop("proxy")
    assert cluster.start("proxy").count_bread_baskets() == 13


def test_proxy_renews_and_reloads_its_certificates(empty_cluster):
    cluster = empty_cluster.init()
    first = ssl.get_server_certificate(("127.0.0.1", cluster.port))
    issue_certificate(
        cluster.directory, "proxy/server", "x", "proxy/authority", "subjectAltName=IP:127.0.0.1"
    )
    assert ssl.get_server_certificate(("127.0.0.1", cluster.port)) != first
    assert cluster.list_enrollments() == {}

    cluster.stop("proxy")
    for stem in ("proxy/server", "proxy/proxy"):
        expire_certificate(cluster, stem)
    assert cluster.start("proxy").join("north").count_bread_baskets() == 6


def test_proxy_signs_with_an_external_ca(empty_cluster):
    issue_certificate(empty_cluster.directory, "root", "Root", extension=None)
    issue_certificate(empty_cluster.directory, "mining", "Mining", "root", extension=None)
    issue_certificate(empty_cluster.directory, "elsewhere", "north", "root")
    wrong = ["init", "x", "--host=localhost", "--authority=mining.crt", "--authority-key=root.key"]
    assert "not the key" in empty_cluster.run("fedmine-proxy", *wrong, check=False).stderr
    cluster = empty_cluster.init("--authority=mining.crt", "--authority-key=mining.key").join(
        "north"
    )
    assert cluster.count_bread_baskets() == 6
    assert "not trusted" in send_control_message(cluster, "elsewhere", "serve", "north")[2]


def test_site_specific_ca_is_trusted_only_for_that_site(empty_cluster):
    cluster = empty_cluster.init().join("north")
    issue_certificate(cluster.directory, "clinic", "Clinic", extension=None)
    for stem, name in [("own", "south.example"), ("next", "south.example"), ("fake", "north")]:
        issue_certificate(cluster.directory, stem, name, "clinic")
    token, own_ca_options = cluster.invite("south", "shop"), [
        "--certificate=own.crt",
        "--key=own.key",
    ]
    wrong = cluster.enroll(
        "south", token, *own_ca_options, "--authority=proxy/authority.crt", check=False
    )
    assert "not trusted" in wrong.stderr
    cluster.enroll("south", token, *own_ca_options, "--authority=clinic.crt")
    cluster.start("south").wait_for_site("south")
    assert cluster.count_bread_baskets() == 13
    assert send_control_message(cluster, "next", "report", "south", "shop")[0] == "ok"
    assert "not trusted" in send_control_message(cluster, "fake", "serve", "north")[2]
    assert "not match the name" in send_control_message(cluster, "fake", "serve", "south")[2]


def test_only_administrators_manage_sites_over_soap(isolated_shop):
    service = isolated_shop.zeep()
    invited = service.InviteSite("west", ["shop"], validSeconds=60)
    assert invited.token.startswith("fedmine1.") and invited.note == [
        "dataset shop has north, south"
    ]
    states = [(row.site, row.state) for row in service.ListEnrolments()]
    assert states == [("north", "listening"), ("south", "listening"), ("west", "invited")]
    for bad in ({"site": " x"}, {"site": "x", "url": "ftp://x"}, {"site": "x", "validSeconds": 0}):
        assert get_fault_detail(service.InviteSite, **bad)["code"] == "BadRequest"
    assert get_fault_detail(service.RevokeSite, "east")["code"] == "NotFound"
    assert service.WithdrawSite("south").purged == ["shop"]

    password_hash = isolated_shop.config("proxy")["user admin"]["password-hash"]
    isolated_shop.configure("proxy", "user bob", {"password-hash": password_hash, "write": "*"})
    bob = isolated_shop.zeep(credentials=("bob", isolated_shop.credentials[1]))
    assert [site.name for site in bob.ListSites()] == ["north"]
    for call, arguments in [(bob.InviteSite, ["x"]), (bob.GrantDataset, ["west", "shop"])]:
        assert get_fault_detail(call, *arguments)["code"] == "Forbidden"
    repeated = ["up", isolated_shop.root, "--dataset=shop", "north=shop0.dat", "south=shop1.dat"]
    assert "withdrawn" in isolated_shop.fedmine(*repeated, check=False).stderr
