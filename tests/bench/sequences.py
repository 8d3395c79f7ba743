"""Benchmarks sequence mining against SPADE, LCMseq, sequoia and SPMF, on files and via a proxy."""

import array
import csv
import os
import shlex
import shutil
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tests import public_data
from tests.bench.bench import Bench
from tests.bench.report import format_peer_cells
from tests.bench.timing import Command, Timing

MEMORY_ALLOWANCE_MB = 20
SCALE_FACTOR = 10
SCALED_ROWS = {"KOSARAK-350", "MSNBC-1600", "SIGN-146", "online-retail-130"}

Sequence = list[list[int]]


@dataclass(frozen=True)
class SequenceWorkload:
    name: str
    path: Path
    kind: str
    min_count: int
    max_gap: str | None

    def get_command(self, bench: Bench, *arguments: str, scale_factor: int = 1) -> Command:
        options = [f"--kind={self.kind}", f"--min-count={self.min_count * scale_factor}"]
        options += [f"--max-gap={self.max_gap}"] if self.max_gap else []
        return [bench.fedmine, "sequences", *options, "--format=spmf", "--threads=2", *arguments]


def list_workloads(bench: Bench, kind: str) -> Iterator[SequenceWorkload]:
    with open(bench.shared / "reference" / "sequences.tsv", newline="") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    for row in rows:
        max_gap = row["max_gap"] if row["max_gap"] != "-" else None
        name = f"{Path(row['file']).stem}-{row['min_count']}" + f"-gap-{max_gap}" * bool(max_gap)
        if row["kind"] == kind and bench.rows.search(name):
            path = public_data.unpack(bench.shared, row["file"], bench.data)
            yield SequenceWorkload(name, path, kind, int(row["min_count"]), max_gap)


def read_sequences(path: Path) -> list[Sequence]:
    return [
        [list(map(int, event.split())) for event in line.split("-1")[:-1]]
        for line in path.read_text().splitlines()
    ]


def write_spade_input(prefix: Path, sequences: list[Sequence]) -> None:
    """Writes the binary event file and the statistics file that SPADE reads."""
    words = array.array("i")
    for sequence_id, sequence in enumerate(sequences, 1):
        for time, event in enumerate(sequence, 1):
            words.extend([sequence_id, time, len(event), *event])
    events = [event for sequence in sequences for event in sequence]
    averages = len(events) / len(sequences), sum(map(len, events)) / len(events)
    item_bound = max(item for event in events for item in event) + 1
    statistics = len(sequences), item_bound, *averages, len(events), 1, len(sequences)
    prefix.with_suffix(".data").write_bytes(words.tobytes())
    prefix.with_suffix(".conf").write_bytes(struct.pack("iiffiii", *statistics))


def write_peer_inputs(path: Path) -> Path:
    """Converts `path` for each peer that supports its data, and returns the files' directory."""
    directory = path.with_name(f"{path.stem}-peers")
    if not (directory / "spade.conf").exists():
        directory.mkdir(exist_ok=True)
        sequences = read_sequences(path)
        if all(len(event) == 1 for sequence in sequences for event in sequence):
            rows = [[event[0] for event in sequence] for sequence in sequences]
            text = "".join(" ".join(map(str, row)) + "\n" for row in rows)
            (directory / "lcm_seq.txt").write_text(text)
            if all(len(set(row)) == len(row) for row in rows):
                (directory / "sequoia.txt").write_text(text)
        write_spade_input(directory / "spade", sequences)
    return directory


def create_peer_timings(workload: SequenceWorkload, output: str = os.devnull) -> list[Timing]:
    """Returns a Timing for each peer on PATH that supports `workload`. Conversion is untimed."""
    count = workload.min_count
    support = (count - 0.25) / workload.path.read_bytes().count(b"\n")
    commands: dict[str, Command] = {}
    if workload.kind == "closed":
        percentage = f"{100 * support:.6f}%"
        return [
            Timing(name, ["spmf", "run", name, str(workload.path), output, percentage])
            for name in ("TriBackClo", "BIDE+")
            if shutil.which("spmf")
        ]
    directory = write_peer_inputs(workload.path)
    if workload.max_gap is None:
        script = (
            f"cd {shlex.quote(str(directory))} && exttpose -i spade -o spade -x -l -s {support:.9f}"
            f" && spade -i spade -v {count} -e 1 -r -o > {output}"
        )
        commands["spade"] = ["sh", "-c", script]
    if workload.max_gap is None and (directory / "sequoia.txt").exists():
        commands["sequoia"] = [
            "sequoia",
            f"-s-{count}",
            "-v (%a)",
            f"{directory}/sequoia.txt",
            output,
        ]
    if (directory / "lcm_seq.txt").exists():
        options = ["Cf_", "-g", workload.max_gap] if workload.max_gap else ["Cf_"]
        commands["lcm_seq"] = ["lcm_seq", *options, f"{directory}/lcm_seq.txt", str(count), output]
    return [Timing(name, command) for name, command in commands.items() if shutil.which(name)]


def compare_with_peers(bench: Bench, title: str, kind: str) -> None:
    report = bench.report
    headings = ["Fastest peer", "Peer, s", "2 threads, s", "Speed-up", "4 agents, s", "Speed-up"]
    report.print_header(title, [*headings, "Peer, MB", "Ours, MB"])
    memory_ratios = {}
    for workload in list_workloads(bench, kind):
        local = Timing(f"{title}, 2 threads", workload.get_command(bench, str(workload.path)))
        with bench.start_daemons(public_data.split(workload.path, "dealt")) as proxy_options:
            command = workload.get_command(bench, *proxy_options, "--refresh")
            federated = Timing(f"{title}, 4 agents", command)
            peer = bench.stopwatch.time_commands([local, federated], create_peer_timings(workload))
        cells = format_peer_cells(peer) + report.format_speedup(workload.name, local, peer, 10)
        cells += report.format_speedup(workload.name, federated, peer, 5)
        cells += [f"{peer.peak_mb:.0f}" if peer else "-", f"{local.peak_mb:.0f}"]
        report.print_row(workload.name, cells)
        if peer is not None:
            memory_ratios[workload.name] = local.peak_mb / (2 * peer.peak_mb + MEMORY_ALLOWANCE_MB)
    report.check_max_ratio(f"{title}, memory against twice the peer's plus 20 MB", memory_ratios, 1)


def benchmark_sequences(bench: Bench) -> None:
    compare_with_peers(bench, "Sequential patterns", "all")


def benchmark_closed_sequences(bench: Bench) -> None:
    compare_with_peers(bench, "Closed sequential patterns", "closed")


def benchmark_sequence_scaling(bench: Bench) -> None:
    """Repeats each dataset SCALE_FACTOR times. The miner does not merge equal sequences."""
    report = bench.report
    title = "Ten times the sequences"
    report.print_header(title, ["1x, s", "10x, s", "Ratio"])
    ratios = {}
    for workload in list_workloads(bench, "all"):
        if workload.name not in SCALED_ROWS:
            continue
        scaled_path = workload.path.with_name(f"{workload.path.stem}-scaled.spmf")
        scaled_path.write_bytes(workload.path.read_bytes() * SCALE_FACTOR)
        timings = [
            Timing(title, workload.get_command(bench, str(path), scale_factor=factor))
            for path, factor in ((workload.path, 1), (scaled_path, SCALE_FACTOR))
        ]
        bench.stopwatch.time_commands(timings, [])
        scaled_path.unlink()
        ratios[workload.name] = timings[1].seconds / timings[0].seconds
        cells = [report.format_seconds(workload.name, timing) for timing in timings]
        report.print_row(workload.name, [*cells, f"{ratios[workload.name]:.1f}x"])
    report.check_max_ratio(title, ratios, SCALE_FACTOR + 1)
