"""A client that sends site.wsdl requests, including release steps, to a test's own agent."""

import http.client
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from command_line import ROOT
from daemons import build_envelope

STEP_NAMES = re.findall(r"(?m)^    (STEP_\w+)[ ,]", (ROOT / "common/protocol/steps.h").read_text())
ITEMSETS_QUERY = '<query><question xmlns="urn:fedmine:1">itemsets</question></query>'
MTOM_TYPE = 'multipart/related; boundary=BOUNDARY; type="application/xop+xml"; start="<root>"'


def encode_varint(number):
    return (
        bytes([number])
        if number < 128
        else bytes([number & 127 | 128]) + encode_varint(number >> 7)
    )


def encode_step(name, *fields):
    return b"".join(map(encode_varint, [STEP_NAMES.index(name) + 1, *fields]))


@dataclass
class AgentResponse:
    status: int
    text: str
    attachment: bytes = b""

    def get_element(self, name):
        return re.search(rf"<(?:\w+:)?{name}\b[^>]*>([^<]*)<", self.text)[1]


class ReleaseClient:
    def __init__(self, deployment, site):
        self.tls_context = deployment.tls()
        self.port = urlsplit(deployment.config(site)["server"]["listen"]).port

    def send_request(self, method, path, body=None, content_type="text/xml"):
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls_context)
        connection.request(method, path, body, {"Content-Type": content_type})
        response = connection.getresponse()
        content, boundary = response.read(), response.headers.get_boundary()
        connection.close()
        if boundary is None:
            return AgentResponse(response.status, content.decode())
        parts = [
            part.partition(b"\r\n\r\n")[2] for part in content.split(f"\r\n--{boundary}".encode())
        ]
        return AgentResponse(response.status, parts[-3].decode(), parts[-2])

    def call_operation(self, operation, content="", **attachments):
        """Calls `operation`. `attachments` maps at most one fm:Packed element to its bytes."""
        for name, data in attachments.items():
            content += (
                f'<{name}><size xmlns="urn:fedmine:1">{len(data)}</size>'
                '<bytes xmlns="urn:fedmine:1"><Include href="cid:data" '
                f'xmlns="http://www.w3.org/2004/08/xop/include"/></bytes></{name}>'
            )
        body = f'<{operation} xmlns="urn:fedmine:site:1">{content}</{operation}>'
        envelope = build_envelope(body).encode()
        if not attachments:
            return self.send_request("POST", "/", envelope)
        message = (
            b"--BOUNDARY\r\nContent-Type: application/xop+xml\r\nContent-ID: <root>\r\n\r\n%b\r\n"
            b"--BOUNDARY\r\nContent-ID: <data>\r\n\r\n%b\r\n--BOUNDARY--\r\n"
        ) % (envelope, *attachments.values())
        return self.send_request("POST", "/", message, MTOM_TYPE)

    def describe_dataset(self, dataset="shop"):
        return self.call_operation("Describe", f"<dataset>{dataset}</dataset>")

    def get_remaining_rho(self, dataset="shop"):
        return int(self.describe_dataset(dataset).get_element("remainingRho"))

    def get_release_rho(self):
        return int(self.describe_dataset().get_element("releaseRho"))

    def open_job(self, job, dataset="shop", operation="release"):
        content = f"<job>{job}</job><dataset>{dataset}</dataset><user>ann</user>{ITEMSETS_QUERY}"
        return self.call_operation("OpenJob", f"{content}<operation>{operation}</operation>")

    def send_step(self, job, name, *fields):
        return self.call_operation("Step", f"<job>{job}</job>", step=encode_step(name, *fields))

    def reserve_rho(self, job, rho, dataset="shop"):
        """Opens `job` and reserves `rho`. Returns the last response."""
        response = self.open_job(job, dataset)
        return self.send_step(job, "STEP_RESERVE_RHO", rho) if response.status == 200 else response
