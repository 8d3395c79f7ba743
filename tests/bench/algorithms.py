"""Compares `--algorithm fp-growth` and `apriori` with Borgelt's program of the same name."""

import dataclasses

from tests.bench.bench import Bench

# Maps each value of --algorithm to the name of the peer program.
PEER_PROGRAMS = {"fp-growth": "fpgrowth", "apriori": "apriori"}
TARGET_SPEEDUP = 2
# A row on which the peer exceeds this timeout is excluded from the mean.
PEER_TIMEOUT_S = 10


def benchmark_algorithms(bench: Bench) -> None:
    report = bench.report
    stopwatch = dataclasses.replace(bench.stopwatch, timeout_s=PEER_TIMEOUT_S)
    for algorithm, program in PEER_PROGRAMS.items():
        title = f"All itemsets with --algorithm {algorithm}"
        report.print_header(title, ["Peer, s", "2 threads, s", "Speed-up", "Peer, MB", "Ours, MB"])
        for workload in bench.get_reference_workloads("all"):
            timing = bench.create_file_timing(title, workload, [workload.path])
            timing.command += ["--algorithm", algorithm]
            peers = workload.get_peer_timings(borgelt_programs=(program,))
            peer = stopwatch.time_commands(
                [timing], [entry for entry in peers if entry.name == program]
            )
            report.print_row(
                workload.name,
                [
                    f"{peer.seconds:.3f}" if peer else "-",
                    *report.format_speedup(workload.name, timing, peer, TARGET_SPEEDUP),
                    f"{peer.peak_mb:.0f}" if peer else "-",
                    f"{timing.peak_mb:.0f}",
                ],
            )
