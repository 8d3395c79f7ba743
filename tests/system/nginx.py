"""nginx with TLS on loopback, configured from the example in docs/guide/reverse-proxy.md."""

import contextlib
import copy
import os
import shutil
import socket
import subprocess

from command_line import ROOT
from daemons import new_session, wait_until
from doc_examples import list_blocks

# nginx connects from this address, so direct clients on 127.0.0.1 are not trusted.
NGINX_ADDRESS = "127.0.0.2"


def create_client(deployment, url, ca_path=None):
    """Returns a view of `deployment` whose commands and calls go to `url`."""
    client = copy.copy(deployment)
    client.root = (
        deployment.directory / f"client-{len(list(deployment.directory.glob('client-*')))}"
    )
    client.root.mkdir()
    user, password = deployment.credentials
    settings = f"[proxy]\nurl = {url}\nuser = {user}\npassword = {password}\n"
    client.config_path("client").touch(0o600)
    client.config_path("client").write_text(
        settings + (f"authority = {ca_path}\n" if ca_path else "")
    )
    return client


class Nginx:
    def __init__(self, directory):
        self.directory = directory
        self.certificate = directory / "nginx.crt"
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
        self.origin = f"https://127.0.0.1:{self.port}"
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=nginx "
            "-addext subjectAltName=IP:127.0.0.1 -keyout nginx.key -out nginx.crt"
        )
        subprocess.run(command.split(), cwd=directory, check=True, capture_output=True)

    def create_session(self):
        session = new_session()
        session.verify = str(self.certificate)
        return session

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def write_config(self, upstream_url, prefix, replacements, directives):
        blocks = list_blocks(ROOT / "docs/guide/reverse-proxy.md")
        (server,) = (block.text for block in blocks if block.language == "nginx")
        for old, new in {
            **replacements,
            "listen 443": f"listen 127.0.0.1:{self.port}",
            "/etc/ssl/mining": str(self.directory / "nginx"),
            "http://127.0.0.1:8700": upstream_url.rstrip("/"),
            "/fedmine/": prefix,
        }.items():
            assert old in server, old
            server = server.replace(old, new)
        kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        (self.directory / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events {}\n"
            f"http {{ access_log access.log; proxy_bind {NGINX_ADDRESS};\n"
            f"ssl_protocols TLSv1.3; {directives}\n"
            + "".join(f"{kind}_temp_path {kind};\n" for kind in kinds)
            + server
            + "}\n"
        )

    @contextlib.contextmanager
    def run(self, deployment, prefix="/fedmine/", replacements=None, directives=""):
        """Yields a client of the public URL. `replacements` edits the manual's server block."""
        self.write_config(deployment.url, prefix, replacements or {}, directives)
        program = shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin")
        command = [program, "-p", self.directory, "-c", "nginx.conf", "-e", "error.log"]
        with subprocess.Popen(command) as process:
            try:
                wait_until(lambda: process.poll() is not None or self.is_listening())
                assert process.poll() is None, (self.directory / "error.log").read_text()
                yield create_client(deployment, self.origin + prefix, self.certificate)
            finally:
                process.terminate()
