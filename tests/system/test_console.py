"""The web console's pages and security controls."""

# flake8: noqa: F401, F811

import csv
import gzip
import http.server
import io
import json
import random
import threading

import pytest

from accounts import add_user, run_json_query
from console_fixtures import RULES, send_file, run_script, run_shown_command
from console_fixtures import chromium, page, proxy  # flake8 takes these fixtures for unused.
from daemons import build_envelope, new_session

pytestmark = pytest.mark.heavy

OVERFLOW = "return document.documentElement.scrollWidth - document.documentElement.clientWidth"
SCRIPT = "<script>window.ran=1</script>"
IMAGE = "<img src=x onerror=window.ran=1>"
SPECIAL_ITEMS = [SCRIPT, IMAGE, "=1+1", "-it's $HOME `id`"]


def test_a_shared_link_survives_signing_in(page, proxy):
    page.click_button("Sign out")
    page.open_page("explore", **RULES, find="then:milk", order="-count")
    page.fill_form(user="admin", password="not the password\n")
    page.wait_for_text("password", ".problem")
    page.sign_in(*proxy.credentials)
    assert [row[:3] for row in page.get_rows()] == [["bread", "milk", "2"]]
    assert page.driver.get_cookies() == [] and page.run("return localStorage.length") == 0


def test_uploaded_markup_is_rendered_as_text(page, proxy):
    text = io.StringIO()
    csv.writer(text).writerows(
        [["nr", "thing"]] + [[n, entry] for n in (1, 2) for entry in SPECIAL_ITEMS]
    )
    path = proxy.directory / "odd & ends.csv.gz"
    path.write_bytes(gzip.compress(text.getvalue().encode()))
    page.open_page("administration", tab="upload")
    page.fill_form(file=path, dataset="odd")
    page.wait_for_text(SCRIPT, "td")
    page.click_button("How to read a table")
    page.fill_form(basket_column="nr", item_column="thing\n")
    page.wait_for_text("odd & ends.csv.gz: 2 baskets in odd at north")

    query = {"dataset": "odd", "question": "rules", "min-count": 2, "max-size": 2}
    page.open_page("explore", **query, antecedent=SPECIAL_ITEMS[3])
    assert sorted(row[1] for row in page.get_rows()) == sorted(SPECIAL_ITEMS[:3])
    rules = run_shown_command(page, proxy)["rules"]
    assert [rule["antecedent"] for rule in rules] == [[SPECIAL_ITEMS[3]]] * 3
    exported = list(csv.reader(io.StringIO(page.download_file("↓ CSV", "rules.csv"))))
    assert exported[0][:3] == ["If", "Then", "Count"]
    assert ["{" + SPECIAL_ITEMS[3] + "}", "{=1+1}", "2"] in [row[:3] for row in exported]
    assert len(json.loads(page.download_file("↓ JSON", "rules.json"))["rules"]) == 3
    for view, selector in [("Network", ".node title"), ("Sites", "td"), ("Table", ".tag")]:
        page.click_button(view)
        page.wait_for_text(SCRIPT, selector)
        assert page.get_texts("main script, main img") == []
    assert page.run("return window.ran") is None


def test_saving_comparing_and_following(page, proxy):
    for version, baskets in enumerate(
        ["tea jam\ntea jam\n", "tea\ntea\nrice fish\nrice fish\n"], 1
    ):
        send_file(proxy, "upload", "weeks", "week.dat", baskets)
        page.open_page("explore", dataset="weeks", question="rules", **{"min-count": 2})
        page.click_button("Save…")
        page.click_button("Save")
        page.wait_for_text(f"saved as weeks/rules@{version}", "dialog")
    page.click_button("Open it in Knowledge")
    page.click_button("Differences")
    page.wait_for_text("Version 2 compared with")
    assert sorted(row[:3] for row in page.get_rows()) == [
        ["was_below_threshold", "fish", "rice"],
        ["was_below_threshold", "rice", "fish"],
        ["weaker", "tea", "jam"],
    ]
    page.find_element("[type=search]").send_keys("weaker")
    page.find_element(".body .line").click()
    page.click_button("Follow it over time")
    page.wait_until(lambda: len(page.get_texts(".course circle")) == 6)
    assert {"100.00%", "50.00%"} <= set(page.get_texts("td"))


def test_link_cannot_trigger_a_save(page, proxy):
    page.open_page("explore", **RULES, save="planted")
    page.get_rows()
    assert "planted" not in proxy.fedmine("knowledge", "list").stdout


def test_watching_a_stream(page, proxy):
    send_file(proxy, "append", "tills", "first.dat", "tea\nrice\nfish\njam\n")
    page.open_page("streams")
    page.click_button("Watch…")
    page.fill_form(name="trends", above="50%\n")
    page.wait_for_text("4 patterns in 4 baskets")
    send_file(proxy, "append", "tills", "second.dat", "cake\n" * 6)
    page.wait_until(lambda: ["emerged", "cake", "6"] in [row[:3] for row in page.get_rows()])
    page.wait_for_text("alert", ".feed .badge")


def test_other_users_events_do_not_evict_own_events(page, proxy):
    run_script(proxy, "fedmine.alert('my own')")
    run_script(add_user(proxy, "cy", "write=shop"), "for i = 1, 100 do fedmine.alert('hers') end")
    page.open_page("streams")
    page.wait_for_text("my own", ".feed")
    assert "hers" not in page.get_texts(".feed p")


def test_jobs_and_most_frequent_queries(page):
    page.open_page("explore", **RULES, **{"with": "butter"})
    page.click_button("Run as a job")
    page.wait_for_text("2 of 2", ".figure")
    page.wait_for_text("done", ".badge")
    assert page.wait_until(lambda: page.get_texts("a[href*='question=rules'][href*='with=butter']"))
    page.find_element("a[href*='job=']").click()
    assert len(page.get_rows()) == 2
    page.wait_for_text("--with butter", ".command")


def test_cancelling_a_job(page, proxy):
    rng = random.Random(1)
    baskets = [" ".join(map(str, rng.sample(range(60), 40))) + "\n" for _ in range(2000)]
    send_file(proxy, "upload", "dense", "dense.dat", "".join(baskets))
    endless = ["--dataset=dense", "--min-count=20", "--kind=maximal"]
    proxy.fedmine("itemsets", *endless, "--submit")
    page.open_page("overview")
    page.wait_for_text("running", ".badge")
    page.click_button("Cancel")
    page.wait_for_text("cancelled", ".badge")
    assert [
        job["state"] for job in run_json_query(proxy, "jobs")["jobs"] if job["dataset"] == "dense"
    ] == ["cancelled"]


def test_running_and_stopping_a_process(page):
    page.open_page("processes")
    page.click_button("New process…")
    page.fill_form(name="spin", source="print(fedmine.params.word) while true do end")
    page.click_button("Deploy")
    page.wait_until(lambda: not page.get_texts("dialog"))
    page.click_button("Run…")
    page.fill_form(parameters="word=<b>hello")
    page.click_button("Run")
    page.wait_for_text("<b>hello", ".output")
    page.click_button("Stop")
    page.wait_for_text("cancelled", "td")


def test_users_tokens_and_the_audit_log(page, proxy):
    page.open_page("administration", tab="sites")
    page.click_button("Invite a site…")
    page.fill_form(datasets="shop", site="east\n")
    page.wait_for_text("fedmine-agent enrol east - --dataset shop", "dialog")
    page.wait_for_text("invited", "td")
    page.open_page("administration", tab="users")
    page.click_button("Add a user…")
    page.fill_form(rights="read=shop", name="ann\n")
    password = page.find_element("dialog code").text

    page.open_url(proxy.url)
    page.sign_in("ann", password)
    page.open_page("explore", **RULES)
    page.get_rows()
    assert page.get_texts("[name=dataset] option") == ["shop"] and "Save…" not in page.get_texts(
        "button"
    )
    page.open_page("administration", tab="users")
    assert page.get_texts(".tabs a") == ["Account"]
    page.open_page("explore", dataset="secret", question="rules")
    page.wait_for_text("An administrator can grant you the right", ".problem")
    proxy.fedmine("user", "revoke", "ann")
    page.open_page("overview")
    page.sign_in(*proxy.credentials)
    page.open_page("administration", tab="audit", find="action:adduser")
    assert {row[1] for row in page.get_rows()} == {"admin"}


def test_pages_fit_a_mobile_viewport(page):
    size = {"width": 380, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    try:
        for name in ["overview", "explore", "knowledge", "streams", "processes", "administration"]:
            page.open_page(name, **RULES)
            page.wait_until(lambda: not page.get_texts(".waiting"))
            assert page.run(OVERFLOW) == 0, name
    finally:
        page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


TABLE = [["nr", "thing", "price"], ["1", 'čaj, "green"', "2,5"], ["2", '12" pizza', "1,5"]]
SEMICOLONS = 'nr;thing;price\r\n1;"čaj, ""green""";2,5\r\n2;12" pizza;1,5\r\n'


@pytest.mark.parametrize(
    "content, rows, expected_note",
    [
        (SEMICOLONS.encode("utf-8-sig"), TABLE, "Nothing has been sent"),
        (SEMICOLONS.replace(";", "\t").encode("utf-16"), TABLE, ""),
        (("sep=;\r\n" + SEMICOLONS).encode(), TABLE, ""),
        (
            ("Sales, by till, by day, 2024\r\n\r\n" + SEMICOLONS).encode(),
            [["Sales, by till, by day, 2024", "", ""], *TABLE],
            "",
        ),
        (b'1,"a;b;c"\r2,"two\rlines;"', [["1", "a;b;c"], ["2", "two\nlines;"]], ""),
        (b"x," * 29 + b"x\n", [["x"] * 12], "The first 12 of 30 columns"),
        ("1,café\n".encode("cp1252"), [["1", "caf\ufffd"]], "give its encoding"),
        (b"PK\3\4\0\0", [], "Binary files have no preview"),
    ],
    ids=["marked", "utf-16", "announced", "titled", "quoted", "wide", "windows", "workbook"],
)
def test_preview_of_file_variants(page, tmp_path, content, rows, expected_note):
    (tmp_path / "sales.csv").write_bytes(content)
    page.open_page("administration", tab="upload")
    page.fill_form(file=tmp_path / "sales.csv")
    preview = ".split > .stack > .card"
    page.wait_until(lambda: not page.get_texts(f"{preview} :is(.empty, .waiting)"))
    assert page.get_texts(f"{preview} td") == sum(rows, [])
    assert expected_note in page.get_texts(preview)[0]


def test_csp_blocks_inline_script_and_style(page, proxy):
    policy = new_session().get(proxy.url).headers["Content-Security-Policy"]
    assert "default-src 'self'" in policy and "unsafe" not in policy
    page.run(
        """for (const [tag, textContent] of [['script', 'window.ran = 1'], ['style', 'a {}']])
            document.head.append(Object.assign(document.createElement(tag), {textContent}))"""
    )
    assert page.run("return window.ran") is None
    assert ["Content Security Policy" in entry for entry in page.get_console_errors()] == [
        True,
        True,
    ]


class BlankPageHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<!doctype html><title>elsewhere</title><body>")

    def log_message(self, *arguments):
        pass


REVOKE_BOB = '<RevokeUser xmlns="urn:fedmine:1"><name>bob</name></RevokeUser>'
TOKEN = """<e:Header><Security
xmlns="http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd">
<UsernameToken><Username>{}</Username><Password>{}</Password></UsernameToken>
</Security></e:Header>"""
CROSS_ORIGIN_SCRIPT = """
const [url, body, done] = arguments;
const outcome = (init) => fetch(url, {method: 'POST', body, credentials: 'include', ...init})
    .then((response) => response.type, () => 'refused');
const frame = Object.assign(document.createElement('iframe'), {src: url});
const framed = new Promise((resolve) => frame.onload = resolve);
document.body.append(frame);
Promise.all([outcome({mode: 'no-cors'}), outcome({headers: {'Content-Type': 'text/xml'}}), framed])
    .then(([plain, typed]) => done([plain, typed, sessionStorage.length]));
"""


def test_another_origin_cannot_act_for_a_signed_in_user(page, proxy):
    add_user(proxy, "bob", "read=shop")
    # The request must fail even with the password, which another origin cannot obtain.
    body = build_envelope(REVOKE_BOB, header=TOKEN.format(*proxy.credentials))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), BlankPageHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        page.driver.get(f"http://127.0.0.1:{server.server_port}/")
        outcomes = page.driver.execute_async_script(CROSS_ORIGIN_SCRIPT, proxy.url, body)
        server.shutdown()
    assert outcomes[1:] == ["refused", 0]
    assert any("frame-ancestors" in entry for entry in page.get_console_errors())
    assert "bob" in [user["name"] for user in run_json_query(proxy, "users")["users"]]

    page.driver.get(proxy.url)
    page.wait_for_text("admin", ".account")
    assert proxy.post(body, auth=None, headers={"Content-Type": "text/plain"}).ok


def test_a_site_that_is_down(page, proxy):
    proxy.kill("south")
    try:
        page.open_page("overview")
        page.wait_for_text("down", ".holdings .badge")
        page.wait_for_text("where known", ".figure")
        page.open_page("explore", **RULES)
        page.wait_for_text("site south", ".problem")
        page.click_button("Sites and running")
        page.find_element("[name=allow-missing]").click()
        page.click_button("Run")
        page.wait_for_text("incomplete", ".badge")
        page.wait_for_text("Without south", ".note")
        page.wait_for_text("from 6 baskets at 1 site")
    finally:
        proxy.fedmine("up", proxy.root)
