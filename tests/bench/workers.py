"""Benchmarks one query on an agent with zero, one and two workers."""

import contextlib
import os
import re
import subprocess
import tempfile
import time
import zlib
from dataclasses import dataclass
from pathlib import Path

from tests.bench.bench import Bench, DatasetSpec
from tests.bench.workload import Workload
from tests.nats_broker import Broker

DENSE = DatasetSpec(4_000_000, items=120, length=30, patterns=40, skew=2, support=0.044)
SPEED_UP, CPU_ALLOWANCE, MIN_SECONDS = 1.7, 1.3, 10


@dataclass
class Run:
    checksum: int
    rounds: int
    seconds: float
    cpu: dict[str, float]
    first_cpu: float = 0
    tasks: int = 0
    task_bytes: int = 0
    reply_bytes: int = 0


def read_cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def time_query(bench: Bench, workload: Workload, root: Path, pids: dict[str, list[int]]) -> Run:
    def read_cpu_by_role() -> dict[str, float]:
        return {role: sum(map(read_cpu_seconds, entry)) for role, entry in pids.items()}

    command = [
        bench.fedmine,
        *workload.get_query_arguments("json"),
        "--dataset",
        "bench",
        "--refresh",
    ]
    before, started = read_cpu_by_role(), time.monotonic()
    output = subprocess.check_output([*command, "--config", f"{root}/client.conf"])
    seconds = time.monotonic() - started
    cpu = {role: now - before[role] for role, now in read_cpu_by_role().items()}
    head, itemsets = output.split(b'"itemsets"', 1)
    rounds = int(re.findall(rb'"rounds": *(\d+)', head)[0])
    return Run(zlib.crc32(itemsets), rounds, seconds, cpu)


def measure_deployment(bench: Bench, workload: Workload, n_workers: int) -> Run:
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        root, options, pids = directory / "run", [], {"broker": list[int]()}
        if n_workers > 0:
            broker = stack.enter_context(Broker(directory))
            options = ["--nats", broker.url, "--workers", str(n_workers)]
            pids["broker"] = [broker.process.pid]
        bench.run_cli("up", str(root), "--dataset", "bench", f"site={workload.path}", *options)
        try:
            for role, pattern in ("agent", "site/pid"), ("workers", "site/worker-*/pid"):
                pids[role] = [int(path.read_text()) for path in root.glob(pattern)]
            runs = [
                time_query(bench, workload, root, pids) for _ in range(1 + bench.stopwatch.n_runs)
            ]
        finally:
            bench.run_cli("down", str(root))
        run = min(runs[1:], key=lambda entry: entry.seconds)
        run.first_cpu = sum(runs[0].cpu.values())
        for log in root.glob("site/worker-*/log"):
            for measurements in re.findall(
                r"completed (\d+) tasks of (\d+) .* of (\d+)", log.read_text()
            ):
                run.tasks += int(measurements[0]) // len(runs)
                run.task_bytes += int(measurements[1]) // len(runs)
                run.reply_bytes += int(measurements[2]) // len(runs)
    return run


def benchmark_workers(bench: Bench) -> None:
    report = bench.report
    cpu = ["Agent CPU", "Workers CPU", "Broker CPU", "All, first run"]
    report.print_header("Workers", ["Seconds", *cpu, "Rounds", "Tasks", "Tasks, MB", "Replies, MB"])
    workload = bench.generate_workload("dense", DENSE)
    runs = agent_only, one_worker, two_workers = [
        measure_deployment(bench, workload, count) for count in range(3)
    ]
    for name, run in zip(["plain agent", "1 worker", "2 workers"], runs):
        times = [
            run.seconds,
            run.cpu["agent"],
            run.cpu["workers"],
            run.cpu["broker"],
            run.first_cpu,
        ]
        sizes = [f"{size / 1e6:.1f}" for size in (run.task_bytes, run.reply_bytes)]
        report.print_row(
            name, [*(f"{entry:.2f}" for entry in times), str(run.rounds), str(run.tasks), *sizes]
        )
    if not agent_only.checksum == one_worker.checksum == two_workers.checksum:
        report.failures.append("workers: the result checksums differ")
    if one_worker.seconds < MIN_SECONDS:
        print(f"One worker takes under {MIN_SECONDS} s here; lower DENSE.support.")
    report.check_max_ratio(
        "Two workers' time against one's",
        {"dense": two_workers.seconds / one_worker.seconds},
        1 / SPEED_UP,
    )
    cost = sum(two_workers.cpu.values()) / agent_only.cpu["agent"]
    report.check_max_ratio(
        "CPU of agent, workers and broker against a plain agent", {"dense": cost}, CPU_ALLOWANCE
    )
