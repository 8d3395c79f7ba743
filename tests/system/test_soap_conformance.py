"""SOAP 1.1 and 1.2 processing, WS-Security timestamps and XML Schema's lexical forms."""

import base64
import datetime
import decimal
from fractions import Fraction

import pytest
from lxml import etree
from zeep.wsse.username import UsernameToken

import stream_helpers
from accounts import parse_fault
from daemons import SOAP11, SOAP12, build_envelope, build_operation

WSSE = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd"
WSU = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-utility-1.0.xsd"
LIST_SITES = '<ListSites xmlns="urn:fedmine:1"/>'


def resolve_qname(element, qname):
    prefix, name = qname.split(":")
    return element.nsmap[prefix], name


def get_fault_codes(response):
    """Returns the fault code and any subcode, each as (namespace, local name)."""
    elements = etree.fromstring(response.content).iter("faultcode", f"{{{SOAP12}}}Value")
    return [resolve_qname(element, element.text) for element in elements]


def build_timestamp(created_s, expires_s):
    """Builds a Timestamp element. `created_s` and `expires_s` are offsets from the current time."""
    now = datetime.datetime.now(datetime.timezone.utc)
    created, expires = (now + datetime.timedelta(seconds=s) for s in (created_s, expires_s))
    return (
        f'<u:Timestamp xmlns:u="{WSU}" u:Id="_0"><u:Created u:Id="c">{created.isoformat()}'
        f"</u:Created><u:Expires>{expires:%Y-%m-%dT%H:%M:%S.%f}0Z</u:Expires></u:Timestamp>"
    )


def post_with_token(deployment, namespace, timestamp="", attributes="", body=LIST_SITES):
    user, password = deployment.credentials
    header = (
        f'<e:Header><Security xmlns="{WSSE}" e:mustUnderstand="1" {attributes}>{timestamp}'
        f"<UsernameToken><Username>{user}</Username><Password>{password}</Password>"
        "</UsernameToken></Security></e:Header>"
    )
    return deployment.post(build_envelope(body, namespace, header), auth=None)


@pytest.mark.parametrize("namespace", [SOAP11, SOAP12], ids=["1.1", "1.2"])
def test_timestamp_is_checked(shop, namespace):
    for timestamp, expected in [
        (build_timestamp(0, 300), None),
        (build_timestamp(-400, -100), None),
        (build_timestamp(100, 400), None),
        (f'<Timestamp xmlns="{WSU}"/>', None),
        (build_timestamp(-700, -400), "MessageExpired"),
        (build_timestamp(-(10**9), 300 - 10**9), "MessageExpired"),
        (build_timestamp(3600, 3900), "InvalidSecurity"),
        (build_timestamp(60, 30), "InvalidSecurity"),
        (build_timestamp(0, 300) + build_timestamp(-700, -400), "InvalidSecurity"),
        (f'<Timestamp xmlns="{WSU}"><Expires>never</Expires></Timestamp>', "InvalidSecurity"),
    ]:
        response = post_with_token(shop, namespace, timestamp)
        sender = [(SOAP12, "Sender")] if namespace == SOAP12 else []
        assert get_fault_codes(response) == (sender + [(WSSE, expected)] if expected else [])
        assert (response.status_code == 200) == (expected is None)


@pytest.mark.parametrize("body", [LIST_SITES, '<GetJob xmlns="urn:fedmine:1"><id>x</id></GetJob>'])
def test_response_has_a_security_header_if_the_request_has_one(shop, body):
    response = post_with_token(shop, SOAP11, body=body)
    path = f"{{{SOAP11}}}Header/{{{WSSE}}}Security"
    (timestamp,) = etree.fromstring(response.content).find(path)
    assert [entry.tag for entry in timestamp.iter()] == [
        f"{{{WSU}}}{name}" for name in ["Timestamp", "Created", "Expires"]
    ]
    created, expires = (datetime.datetime.fromisoformat(entry.text) for entry in timestamp)
    assert created <= datetime.datetime.now(datetime.timezone.utc) < expires
    assert "Header" not in shop.post(build_envelope(body)).text


@pytest.mark.parametrize("version", ["11", "12"])
def test_zeep_accepts_the_security_header(shop, version):
    token = UsernameToken(*shop.credentials)
    assert len(shop.zeep(version, wsse=token).ListSites()) == 2


@pytest.mark.parametrize(
    "role, is_targeted", [("ultimateReceiver", True), ("next", True), ("none", False)]
)
def test_header_blocks_are_processed_by_role(shop, role, is_targeted):
    attribute = f'e:role="{SOAP12}/role/{role}"'
    response = post_with_token(shop, SOAP12, attributes=attribute)
    assert response.status_code == (200 if is_targeted else 401)
    header = f'<e:Header><x:Extra xmlns:x="urn:x" e:mustUnderstand="true" {attribute}/></e:Header>'
    response = shop.post(build_envelope(LIST_SITES, SOAP12, header))
    assert get_fault_codes(response) == [(SOAP12, "MustUnderstand")] * is_targeted
    assert response.status_code == (500 if is_targeted else 200)
    blocks = etree.fromstring(response.content).iter(f"{{{SOAP12}}}NotUnderstood")
    names = [resolve_qname(block, block.get("qname")) for block in blocks]
    assert names == [("urn:x", "Extra")] * is_targeted


@pytest.mark.parametrize("namespace", ["urn:other", "http://www.w3.org/2001/12/soap-envelope"])
@pytest.mark.parametrize(
    "media_type, expected", [("text/xml", SOAP11), ("application/soap+xml", SOAP12)]
)
def test_unknown_envelope_is_a_version_mismatch(shop, namespace, media_type, expected):
    response = shop.post(
        build_envelope(LIST_SITES, namespace), headers={"Content-Type": media_type}
    )
    assert (response.status_code, get_fault_codes(response)) == (
        500,
        [(expected, "VersionMismatch")],
    )
    supported = etree.fromstring(response.content).find(f"{{*}}Header/{{{SOAP12}}}Upgrade")
    assert [resolve_qname(entry, entry.get("qname"))[0] for entry in supported] == [SOAP12, SOAP11]


@pytest.mark.parametrize("is_chunked", [False, True])
@pytest.mark.parametrize("byte_order_mark", ["\ufeff", ""])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-8"])
def test_unicode_encodings(shop, encoding, byte_order_mark, is_chunked):
    itemsets = "<itemset><item>čaj</item></itemset><itemset><item>🍞</item></itemset>"
    request = build_operation("CountItemsets", " " * 100_000 + itemsets)
    declaration = (
        f'<?xml version="1.0" encoding="{encoding.removesuffix("-le").removesuffix("-be")}"?>'
    )
    body = (byte_order_mark + declaration + request + "\n").encode(encoding)
    chunks = (body[offset : offset + 999] for offset in range(0, len(body), 999))
    response = etree.fromstring(shop.post(chunks if is_chunked else body).content)
    counts = {
        entry.findtext("{*}item"): entry.findtext("{*}count")
        for entry in response.iter("{*}itemset")
    }
    assert counts == {"čaj": "2", "🍞": "0"}


def test_unpaired_surrogate_is_rejected(shop):
    request = build_operation("ListSites", "<dataset>\ud800x</dataset>")
    assert parse_fault(shop.post(request.encode("utf-16", "surrogatepass")))[0] == "BadRequest"


def count_patterns(deployment, name, content):
    response = deployment.post(build_operation(name, content))
    assert response.status_code == 200, response.text
    return int(etree.fromstring(response.content).findtext(".//{*}total"))


def test_integer_lexical_forms(shop):
    content = "<minCount>{}</minCount><options><maxAge>{}</maxAge></options>"
    for min_count, max_age in [("+2", "+0"), (" 002\n", "-0"), ("+02", " +00 ")]:
        assert count_patterns(shop, "MineItemsets", content.format(min_count, max_age)) == 6
    for min_count in ["+0", "-2", "++2", "+ 2", "+"]:
        response = shop.post(build_operation("MineItemsets", content.format(min_count, 0)))
        assert parse_fault(response)[0] == "BadRequest"


def test_long_decimals_are_compared_exactly(shop):
    """Each threshold is just below or just above a value that some rule has."""
    rules = shop.zeep().MineRules(minCount=1).rule
    for element in ["minSupport", "minConfidence", "minLift"]:
        values = [Fraction(rule[element[3:].lower()]).limit_denominator(1000) for rule in rules]
        count = "" if element == "minSupport" else "<minCount>1</minCount>"
        for value in set(values) - {1}:
            for digits, offset in [(19, -1), (19, 1), (60, -1), (60, 0), (60, 1)]:
                text = f"{decimal.Decimal(f'{int(value * 10**digits) + offset}e-{digits}'):f}"
                expected = sum(entry >= Fraction(text) for entry in values)
                content = f"{count}<{element}>+{text}</{element}>"
                assert count_patterns(shop, "MineRules", content) == expected, content
    tiny = f"<minSupport>.{'0' * 50}1</minSupport>"
    assert count_patterns(shop, "MineRules", tiny) == len(rules)


def test_stream_operations_accept_lexical_forms(isolated_shop):
    event = "<event><time>2024-03-01T08:30:00.123456789-00:30</time><item>tea</item></event>"
    stream_helpers.append(isolated_shop, "live", "tea\n")
    for name, content in [
        ("Append", f"<dataset>live</dataset><site>north</site>{event}"),
        ("Aggregate", "<dataset>live</dataset><every> +60 </every><moving>+2</moving>"),
        (
            "AddWatch",
            "<name>w</name><CountItemsets><dataset>live</dataset><itemset><item>tea</item>"
            "</itemset></CountItemsets>"
            f"<above>1.0</above><below>{decimal.Decimal(0.1)}</below>",
        ),
    ]:
        assert parse_fault(isolated_shop.post(build_operation(name, content))) == (None, None)


@pytest.mark.parametrize(
    "namespace, code, status", [(SOAP11, "Client", 500), (SOAP12, "Sender", 400)]
)
def test_malformed_data_is_the_senders_fault(shop, namespace, code, status):
    content = base64.b64encode(b"<transactions><transaction>").decode()
    target = "<dataset>malformed</dataset><site>north</site>"
    for name, children in [
        ("Upload", f"{target}<fileName>a.xml</fileName><content>{content}</content>"),
        ("Append", f"{target}<event><time>never</time></event>"),
    ]:
        response = shop.post(
            build_envelope(f'<{name} xmlns="urn:fedmine:1">{children}</{name}>', namespace)
        )
        assert parse_fault(response)[0] == "BadData"
        assert (response.status_code, get_fault_codes(response)) == (status, [(namespace, code)])
