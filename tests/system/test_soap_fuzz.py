"""Fuzzes each WSDL operation with seeded edge values, expecting a result or a specific fault."""

import os
import random

from accounts import parse_fault
from wsdl_helpers import DEFAULTS_BY_NAME, OPERATIONS, build_request, get_default_text
from daemons import new_session

ROUNDS = int(os.environ.get("FEDMINE_ODD_ROUNDS", 12))

EDGE_NUMBERS = ["", "0", "-1", "2", "7", "0.5", "1.0", "1e9", "NaN", "INF", "-INF", "x", " 3 "]
EDGE_NUMBERS += [str(edge) for bits in (31, 32, 63, 64) for edge in (2**bits - 1, -(2**bits))]
EDGE_NUMBERS += ["0." + "0" * 40 + "1", "9" * 400]
EDGE_TEXTS = [
    "",
    " ",
    "*",
    "/",
    "a//b",
    "..",
    "%s%n",
    "'",
    '"',
    "a\nb",
    "&lt;b&gt;",
    "čaj",
    "x" * 5000,
]
EDGE_TEXTS += ["shop/rules@1", "shop/rules@0", "lift", "lift&gt;1", "true", "clicks", "milk"]
EDGE_TEXTS += ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59-14:00", "2025-02-30", "2025-03"]
TEXT_TYPES = {"string", "Moment", "dateTime", "MeasureName"}

# These operations could remove the user or the data that the other requests need.
DESTRUCTIVE_OPERATIONS = {"SetPassword", "RevokeUser", "ChangeUser", "RevokeSite", "WithdrawSite"}
WITH_ATTACHMENT = {"AskPacked", "FetchPacked", "BackUpPacked"}


def generate_request(name, rng, values):
    edge_probability, optional_probability = rng.choice([0.05, 0.3]), rng.choice([0.05, 0.15, 0.5])

    def get_occurrences(element, optional):
        if element == "waitSeconds":
            return 0
        if rng.random() < 0.01:
            return rng.choice([0, 2])
        return not optional or rng.random() < (
            0.9 if element == "dataset" else optional_probability
        )

    def get_text(element, kind):
        if name in DESTRUCTIVE_OPERATIONS and element in ("name", "site"):
            return rng.choice(EDGE_TEXTS)
        if rng.random() < edge_probability:
            return rng.choice(EDGE_TEXTS if kind in TEXT_TYPES else EDGE_NUMBERS)
        if kind == "boolean":
            return rng.choice(["true", "false"])
        if element == "dataset":
            return rng.choice(["shop", "shop", "clicks", "flows"])
        return {"Share": "0.5", "Moment": "2025-01-01T00:00:00Z", "MeasureName": "lift"}.get(
            kind
        ) or get_default_text(element, kind, values)

    return build_request(name, get_occurrences, get_text)


def test_fuzzed_requests_cause_no_damage(isolated_shop):
    (isolated_shop.directory / "flows.tlf").write_text("t # 1\nv 0 A\nv 1 B\ne 0 1 x\n")
    isolated_shop.fedmine("upload", "--dataset=flows", "--site=north", "flows.tlf")
    isolated_shop.fedmine("append", "--dataset=clicks", "--site=north", "shop0.dat")
    # Uploads go to north.
    query = [
        "rules",
        "--dataset=shop",
        "--min-count=2",
        "--sites=south",
        "--format=csv",
        "--refresh",
    ]
    before = isolated_shop.fedmine(*query, "--save=shop/rules").stdout
    values = {
        **DEFAULTS_BY_NAME,
        "id": isolated_shop.fedmine(*query[:3], "--submit").stdout.strip(),
    }
    rng = random.Random(int(os.environ.get("FEDMINE_ODD_SEED", 1)))
    session, url = new_session(), isolated_shop.url
    session.auth = isolated_shop.credentials
    succeeded = set()
    for name in [entry for entry in OPERATIONS if entry not in WITH_ATTACHMENT] * ROUNDS:
        request = generate_request(name, rng, values)
        code, message = parse_fault(response := session.post(url, request.encode(), timeout=60))
        assert (code is None) == (response.status_code == 200), request
        assert code is None or (message and code not in ("Internal", "Unreachable")), request
        succeeded |= {name} if code is None else set()
    assert len(succeeded) > len(OPERATIONS) / 2
    assert isolated_shop.fedmine(*query).stdout == before
