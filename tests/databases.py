"""Real database servers on loopback, each in a temporary directory, for tests and benchmarks."""

import abc
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from tests.ports import free_port

USER = "miner"
PASSWORD = "s3cret; 'word"
START_TIMEOUT_S = 90

Command = Sequence[str | Path]


class Server(abc.ABC):
    stop_signal = signal.SIGKILL

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.process: subprocess.Popen[bytes] | None = None
        # Database servers refuse to run as root.
        self.account = "nobody" if os.geteuid() == 0 else None
        if self.account:
            shutil.chown(directory, self.account)
        self.port = free_port()

    @abc.abstractmethod
    def create(self) -> None:
        """Creates the server's data files and starts the server."""

    @abc.abstractmethod
    def command(self) -> Command:
        """Returns the command line that runs the server."""

    def is_ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def prepare(self, command: Command) -> None:
        subprocess.run(
            command, user=self.account, cwd=self.directory, stdout=subprocess.DEVNULL, check=True
        )

    def start(self) -> None:
        log = self.directory / "log"
        with open(log, "ab") as out:
            self.process = subprocess.Popen(
                self.command(), user=self.account, cwd=self.directory, stdout=out, stderr=out
            )
        deadline = time.monotonic() + START_TIMEOUT_S
        while not self.is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the server did not start:\n{log.read_text()}")
            time.sleep(0.05)

    def stop(self) -> None:
        """Terminates the server immediately, to simulate a crash."""
        if self.process is not None:
            self.process.send_signal(self.stop_signal)
            self.process.wait()
            self.process = None


def get_output(command: Command) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


class Postgres(Server):
    stop_signal = signal.SIGQUIT

    @property
    def programs(self) -> Path:
        return max(Path("/usr/lib/postgresql").glob("*/bin"))

    @property
    def address(self) -> str:
        return f"postgresql://127.0.0.1:{self.port}/postgres"

    @property
    def owner_address(self) -> str:
        return f"postgresql://127.0.0.1:{self.port}/postgres?user=owner"

    def create(self) -> None:
        options = ["--username=owner", "--auth=trust", "--encoding=UTF8", "--no-locale"]
        self.prepare([self.programs / "initdb", *options, "--no-sync", "data"])
        rules = "host all owner 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        rules += "host replication owner 127.0.0.1/32 trust\n"
        (self.directory / "data" / "pg_hba.conf").write_text(rules)
        self.start()
        self.sql(f"CREATE ROLE {USER} LOGIN SUPERUSER PASSWORD $${PASSWORD}$$")

    def command(self) -> Command:
        settings = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F", "--autovacuum=off"]
        return [self.programs / "postgres", "-D", "data", *settings]

    def is_ready(self) -> bool:
        return subprocess.call([self.programs / "pg_isready", "-qd", self.owner_address]) == 0

    def sql(self, statement: str) -> str:
        return get_output([self.programs / "psql", "-XAtq", self.owner_address, "-c", statement])


class PostgresOdbc(Postgres):
    @property
    def address(self) -> str:
        return f"odbc:Driver=PostgreSQL Unicode;Server=127.0.0.1;Port={self.port};Database=postgres"


class PostgresStandby(Postgres):
    """A hot standby that streams from `primary`."""

    def __init__(self, directory: Path, primary: Postgres) -> None:
        super().__init__(directory)
        self.primary = primary

    def create(self) -> None:
        options = ["--write-recovery-conf", "--no-sync", "--checkpoint=fast", "--pgdata=data"]
        self.prepare([self.programs / "pg_basebackup", "-d", self.primary.owner_address, *options])
        self.start()


class MariaDB(Server):
    @property
    def address(self) -> str:
        return f"odbc:Driver=MariaDB Unicode;Server=127.0.0.1;Port={self.port};Database=shop"

    @property
    def options(self) -> list[str]:
        return ["--no-defaults", f"--datadir={self.directory}/data", "--innodb-log-file-size=8M"]

    def create(self) -> None:
        self.prepare(
            ["mariadb-install-db", *self.options, "--auth-root-authentication-method=normal"]
        )
        self.start()
        self.sql("CREATE DATABASE shop CHARACTER SET utf8mb4", "mysql")
        self.sql(f"GRANT ALL ON shop.* TO {USER}@'127.0.0.1' IDENTIFIED BY \"{PASSWORD}\"")

    def command(self) -> Command:
        listen_options = [
            "--bind-address=127.0.0.1",
            f"--port={self.port}",
            f"--socket={self.directory}/socket",
        ]
        return ["/usr/sbin/mariadbd", *self.options, *listen_options, "--skip-name-resolve"]

    def sql(self, statement: str, database: str = "shop") -> str:
        client = ["mariadb", "--no-defaults", "--default-character-set=utf8mb4", "-NBuroot"]
        return get_output([*client, "-h127.0.0.1", f"-P{self.port}", database, "-e", statement])


class Mondrian(Server):
    """Serves the cube in tests/system/mondrian."""

    JARS = """mondrian olap4j olap4j-xmla hsqldb servlet-api cup_runtime log4j-1.2
        jetty9-server jetty9-servlet jetty9-security jetty9-http jetty9-io jetty9-util
        eigenbase-properties eigenbase-resgen eigenbase-xom commons-collections3 commons-dbcp
        commons-io commons-logging commons-math commons-pool commons-vfs2""".split()

    @property
    def address(self) -> str:
        return f"http://127.0.0.1:{self.port}/xmla"

    def create(self) -> None:
        for file in (Path(__file__).parent / "system" / "mondrian").iterdir():
            (self.directory / file.name).write_bytes(file.read_bytes())
            (self.directory / file.name).chmod(0o644)
        self.start()

    def command(self) -> Command:
        jars = ":".join(f"/usr/share/java/{jar}.jar" for jar in self.JARS)
        return ["java", "-XX:-UsePerfData", "-cp", jars, "Cube.java", str(self.port)]


AnyServer = TypeVar("AnyServer", bound=Server)


@contextlib.contextmanager
def running(server_class: Callable[[Path], AnyServer]) -> Iterator[AnyServer]:
    with tempfile.TemporaryDirectory(prefix="fedmine-server-") as directory:
        server = server_class(Path(directory))
        try:
            server.create()
            yield server
        finally:
            server.stop()
