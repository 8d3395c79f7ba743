"""Manages a deployment of real daemons, and provides CLI, HTTP and SOAP clients for it."""

import configparser
import contextlib
import fcntl
import os
import signal
import socket
import ssl
import subprocess
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests
import zeep

from command_line import FEDMINE

SOAP11 = "http://schemas.xmlsoap.org/soap/envelope/"
SOAP12 = "http://www.w3.org/2003/05/soap-envelope"
BIN = Path(FEDMINE).parent


def build_envelope(body, namespace=SOAP11, header=""):
    return f'<e:Envelope xmlns:e="{namespace}">{header}<e:Body>{body}</e:Body></e:Envelope>'


def build_operation(name, content=""):
    return build_envelope(f'<{name} xmlns="urn:fedmine:1">{content}</{name}>')


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def find_files_containing(directory, text, pattern="*"):
    """Returns the names of the files that contain `text`, skipping files deleted meanwhile."""
    names = set()
    for path in directory.rglob(pattern):
        with contextlib.suppress(FileNotFoundError):
            if path.is_file() and text.encode() in path.read_bytes():
                names.add(path.name)
    return names


def get_fault_detail(call, *arguments, **keywords):
    """Calls a zeep operation that must raise a fault, and returns the fault's detail as a dict."""
    with pytest.raises(zeep.exceptions.Fault) as caught:
        call(*arguments, **keywords)
    fault_detail = caught.value.detail.find("{urn:fedmine:1}Problem")
    return {child.tag.split("}")[1]: child.text for child in fault_detail}


def new_session():
    session = requests.Session()
    session.trust_env = False
    return session


class Deployment:
    def __init__(self, directory):
        self.directory = directory
        self.root = directory / "deployment"

    def fedmine(self, *arguments, check=True):
        completed = subprocess.run(
            [FEDMINE, *map(str, arguments)],
            cwd=self.directory,
            env={**os.environ, "FEDMINE_CONFIG": str(self.root / "client.conf")},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert (completed.returncode == 0) == check, completed.stderr
        return completed

    def up(self, sites, *options, dataset="shop"):
        """Starts the daemons. `sites` maps each site name to its baskets, as FIMI lines."""
        operands = []
        for index, (name, baskets) in enumerate(sites.items()):
            (self.directory / f"{dataset}{index}.dat").write_text("\n".join(baskets) + "\n")
            operands.append(f"{name}={dataset}{index}.dat")
        self.fedmine("up", self.root, "--dataset", dataset, *operands, *options)
        return self

    def close(self):
        """Stops the daemons, and asserts that their logs report no sanitizer error or leak."""
        if (self.root / "proxy").exists():
            self.fedmine("down", self.root)
        for log in self.root.glob("*/log"):
            text = log.read_text()
            assert not any(s in text for s in ("Sanitizer", "runtime error", "CRITICAL")), text

    def config_path(self, node):
        if node == "client":
            return self.root / "client.conf"
        return self.root / node / ("proxy.conf" if node == "proxy" else "agent.conf")

    def config(self, node):
        parser = configparser.ConfigParser(strict=False, interpolation=None)
        parser.read(self.config_path(node))
        return parser

    def edit(self, node, section, settings):
        path = self.config_path(node)
        header = f"[{section}]\n"
        text = path.read_text()
        lines = (text if header in text else text + header).splitlines(keepends=True)
        start = lines.index(header) + 1
        end = next((i for i in range(start, len(lines)) if lines[i][0] == "["), len(lines))
        lines[start:end] = [f"{key} = {value}\n" for key, value in settings.items()] + [
            line for line in lines[start:end] if line.split(" = ")[0] not in settings
        ]
        path.write_text("".join(lines))

    def configure(self, node, section, settings, check=True):
        self.edit(node, section, settings)
        self.fedmine("down", self.root)
        return self.fedmine("up", self.root, check=check)

    @contextlib.contextmanager
    def restart_all_except(self, site):
        """Restarts every daemon except `site`, which starts when the block exits."""
        path = self.config_path(site)
        valid_config = path.read_text()
        self.configure(site, "agent", {"misspelt": 1}, check=False)
        yield
        path.write_text(valid_config)
        self.fedmine("up", self.root)

    @property
    def url(self):
        return self.config("client")["proxy"]["url"]

    @property
    def credentials(self):
        proxy = self.config("client")["proxy"]
        return proxy["user"], proxy["password"]

    def pid(self, node):
        return int((self.root / node / "pid").read_text())

    def log(self, node):
        return (self.root / node / "log").read_text()

    def connect(self, node="proxy"):
        address = urlsplit(self.config(node)["server"]["listen"])
        return socket.create_connection((address.hostname, address.port), timeout=30)

    def kill(self, node):
        def is_port_closed():
            try:
                self.connect(node).close()
            except ConnectionError:
                return True
            return False

        def has_exited():
            with open(self.root / node / "pid") as file, contextlib.suppress(BlockingIOError):
                fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                return True
            return False

        os.kill(self.pid(node), signal.SIGKILL)
        wait_until(
            has_exited if self.config(node)["server"]["listen"] == "none" else is_port_closed
        )

    def post(self, body, **keywords):
        keywords.setdefault("auth", self.credentials)
        return new_session().post(self.url, data=body, timeout=30, **keywords)

    def zeep(self, version="11", credentials=None, wsse=None):
        session = new_session()
        session.auth = None if wsse else credentials or self.credentials
        client = zeep.Client(
            self.url + "?wsdl", transport=zeep.Transport(session=session), wsse=wsse
        )
        return client.bind("FedmineService", "FedmineSoap" + version)

    def tls(self, identity="proxy/proxy"):
        """Returns a TLS context that trusts the deployment's CA and presents `identity`.crt."""
        context = ssl.create_default_context(cafile=self.root / "proxy/authority.crt")
        context.check_hostname = False
        if identity:
            context.load_cert_chain(f"{self.root / identity}.crt", f"{self.root / identity}.key")
        return context

    def agent(self, site, identity="proxy/proxy"):
        """Returns a zeep client for the agent of `site`, built from the WSDL that it serves."""
        context = self.tls(identity)

        class Adapter(requests.adapters.HTTPAdapter):
            def init_poolmanager(self, *arguments, **keywords):
                super().init_poolmanager(*arguments, ssl_context=context, assert_hostname=False)

        session = new_session()
        session.mount("https://", Adapter())
        url = self.config(site)["server"]["listen"]
        client = zeep.Client(url + "?wsdl", transport=zeep.Transport(session=session))
        return client.bind("SiteService", "SiteSoap11")
