"""A deployment whose sites use NATS workers, and generators of test data for it."""

import contextlib
import json
import operator
import os
import random
import subprocess

from command_line import FEDMINE
from daemons import Deployment, wait_until

from tests.nats_broker import Broker


class WorkerDeployment(Deployment):
    def __init__(self, directory, broker):
        super().__init__(directory)
        self.broker = broker

    def start_with_workers(self, *arguments, workers=2, dataset="shop", check=True, **settings):
        path = self.directory / "nats.conf"
        lines = [f"{key.replace('_', '-')} = {value}\n" for key, value in settings.items()]
        path.write_text("".join(["[workers]\n", *lines]))
        path.chmod(0o600)
        nats = ["--nats", self.broker.url, "--nats-config", path, "--workers", workers]
        return self.fedmine("up", self.root, "--dataset", dataset, *arguments, *nats, check=check)

    def run_json_query(self, *arguments):
        return json.loads(self.fedmine(*arguments, "--format=json").stdout)

    @contextlib.contextmanager
    def start_query(self, *arguments, site="north", busy_workers=(1,)):
        """Starts a query, and yields the client once `busy_workers` start it or it exits."""

        def count_started_jobs():
            return [self.log(f"{site}/worker-{n}").count("processing job") for n in busy_workers]

        before = count_started_jobs()
        command = [
            FEDMINE,
            *map(str, arguments),
            "--config",
            self.root / "client.conf",
            "--refresh",
        ]
        with open(self.directory / "answer", "w") as out, subprocess.Popen(
            command, stdout=out, stderr=subprocess.PIPE, text=True
        ) as client:
            try:
                wait_until(
                    lambda: client.poll() is not None
                    or all(map(operator.gt, count_started_jobs(), before))
                )
                yield client
            finally:
                client.kill()

    def signal(self, worker, number, site="north"):
        os.kill(self.pid(f"{site}/worker-{worker}"), number)

    def list_blob_stores(self):
        return set(self.get_blob_store_sizes())

    def get_blob_store_sizes(self):
        return {name: n for name, n in self.broker.streams().items() if not name.endswith("_tasks")}

    def close(self):
        super().close()
        for log in self.root.glob("*/worker-*/log"):
            text = log.read_text()
            assert not any(s in text for s in ("Sanitizer", "runtime error", "CRITICAL")), text


@contextlib.contextmanager
def open_worker_deployment(directory, broker_settings=""):
    with Broker(directory, broker_settings) as broker:
        instance = WorkerDeployment(directory, broker)
        try:
            yield instance
        finally:
            instance.close()


def generate_baskets(seed, count, n_items=150, length=14):
    """Generates skewed baskets, whose prefix classes are large near the root and small below."""
    rng = random.Random(seed)
    weights = [1 / (rank + 6) for rank in range(n_items)]
    return [
        sorted(set(rng.choices(range(n_items), weights, k=rng.randint(1, 2 * length))))
        for _ in range(count)
    ]


def write_baskets(path, rows):
    path.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))


def write_graphs(path, seed, count, size=8):
    rng = random.Random(seed)
    with open(path, "w") as out:
        for index in range(count):
            out.write(f"t # {index}\n")
            out.writelines(f"v {v} {rng.choice('aaabbc')}\n" for v in range(size))
            out.writelines(
                f"e {rng.randrange(v)} {v} {rng.choice('xxy')}\n" for v in range(1, size)
            )
            out.write(f"e 0 {size - 1} z\n")
