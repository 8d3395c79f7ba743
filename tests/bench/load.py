"""Generates closed-loop load on a proxy over persistent connections, with wrk."""

import base64
import configparser
import subprocess
import tempfile
import urllib.request
from dataclasses import dataclass
from pathlib import Path

DURATION_S = 2
HEADINGS = ["Calls/s", "Median, ms", "99%, ms"]


def build_envelope(operation: str, content: str) -> str:
    return (
        '<e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/"><e:Body>'
        f'<{operation} xmlns="urn:fedmine:1">{content}</{operation}></e:Body></e:Envelope>'
    )


# A no-op request: the proxy authenticates and parses it, but performs no other work.
EMPTY_CALL = build_envelope("GetProgress", "<ticket>none</ticket>")


@dataclass(frozen=True, order=True)
class LoadResult:
    calls_per_s: float
    median_ms: float
    p99_ms: float

    def format_cells(self) -> list[str]:
        return [f"{self.calls_per_s:,.0f}", f"{self.median_ms:.2f}", f"{self.p99_ms:.2f}"]


class SoapClient:
    def __init__(self, client_config: str) -> None:
        settings = configparser.ConfigParser(interpolation=None)
        settings.read(client_config)
        proxy = settings["proxy"]
        credentials = base64.b64encode(f"{proxy['user']}:{proxy['password']}".encode()).decode()
        self.url = proxy["url"]
        self.headers = {"Authorization": f"Basic {credentials}", "Content-Type": "text/xml"}

    def call(self, body: str) -> str:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(urllib.request.Request(self.url, body.encode(), self.headers)) as response:
            return str(response.read().decode())

    def load(self, bodies: list[str], connections: int) -> LoadResult:
        """Posts `bodies` with wrk for DURATION_S. Raises RuntimeError if any request fails."""
        command = ["wrk", "-t1", f"-c{connections}", f"-d{DURATION_S}", self.url]
        for name, value in self.headers.items():
            command += ["-H", f"{name}: {value}"]
        with tempfile.NamedTemporaryFile("w") as file:
            print(*bodies, sep="\n", file=file, flush=True)
            command += ["-s", str(Path(__file__).with_suffix(".lua")), "--", file.name]
            measurements = subprocess.check_output(command, text=True).splitlines()[-1]
        calls, duration_us, median_us, p99_us, failures = map(float, measurements.split())
        if failures > 0:
            raise RuntimeError(f"{failures:.0f} of {calls:.0f} calls failed")
        return LoadResult(calls / duration_us * 1e6, median_us / 1000, p99_us / 1000)
