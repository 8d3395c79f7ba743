"""A real NATS server with JetStream on loopback, for tests and benchmarks."""

import json
import shutil
import signal
import subprocess
import time
import urllib.request
from pathlib import Path

from tests.ports import free_port


class Broker:
    def __init__(self, directory: Path, settings: str = "") -> None:
        self.directory = directory / "broker"
        self.directory.mkdir()
        self.port, self.monitor_port = free_port(), free_port()
        self.url = f"nats://127.0.0.1:{self.port}"
        (self.directory / "nats.conf").write_text(
            f"listen: 127.0.0.1:{self.port}\nhttp: 127.0.0.1:{self.monitor_port}\n"
            f'jetstream {{ store_dir: "{self.directory}/store" }}\n{settings}\n'
        )
        self.start()

    def start(self) -> None:
        log = self.directory / "log"
        program = shutil.which("nats-server") or "/usr/sbin/nats-server"
        with open(log, "w") as out:
            self.process = subprocess.Popen(
                [program, "-c", self.directory / "nats.conf"], stderr=out
            )
        deadline = time.monotonic() + 30
        while "Server is ready" not in log.read_text():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(log.read_text())
            time.sleep(0.005)

    def kill(self, strategy: int = signal.SIGKILL) -> None:
        self.process.send_signal(strategy)
        self.process.wait()

    def streams(self) -> dict[str, int]:
        """Returns the size in bytes of each JetStream stream, by name."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.monitor_port}/jsz?streams=true") as page:
            accounts = json.load(page).get("account_details", [])
        return {
            stream["name"]: stream["state"]["bytes"]
            for account in accounts
            for stream in account.get("stream_detail", [])
        }

    def __enter__(self) -> "Broker":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self.directory)
