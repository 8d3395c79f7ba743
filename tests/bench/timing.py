"""Times commands end to end. Runs are interleaved so that system noise affects all equally."""

import os
import signal
import statistics
import subprocess
import time
from dataclasses import dataclass, field

Command = list[str]

# A peer this many times slower than another on its first run cannot be the fastest.
PEER_CUTOFF_FACTOR = 1.5


@dataclass
class Timing:
    name: str
    command: Command
    peak_mb: float = 0.0
    seconds: float = 0.0
    error: str = ""  # failure reason; empty on success
    runs: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Stopwatch:
    n_runs: int
    timeout_s: float
    median: bool

    def time_commands(self, timings: list[Timing], peers: list[Timing]) -> Timing | None:
        """Fills in the timings, and returns the fastest peer that finished."""
        for timing in timings:
            run_warmup(timing, self.timeout_s)
        limit_s = self.timeout_s
        for peer in peers:
            run_warmup(peer, limit_s)
            if not peer.error:
                limit_s = min(limit_s, PEER_CUTOFF_FACTOR * peer.seconds + 0.05)
        finished = [peer for peer in peers if not peer.error and peer.seconds <= limit_s]
        candidates = [timing for timing in timings if not timing.error] + finished
        for _ in range(self.n_runs):
            for timing in candidates:
                started = time.perf_counter()
                subprocess.run(
                    timing.command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True
                )
                timing.runs.append(time.perf_counter() - started)
                timing.seconds = statistics.median(timing.runs) if self.median else min(timing.runs)
        return min(finished, key=lambda peer: peer.seconds) if finished else None


def run_warmup(timing: Timing, timeout_s: float) -> None:
    """Runs the command once to warm the caches and measure its peak memory.

    Uses GNU time, because a direct child would inherit this interpreter's peak.
    """
    started = time.perf_counter()
    with subprocess.Popen(
        ["time", "--quiet", "--format=\n%M", *timing.command],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            messages = process.communicate(timeout=timeout_s)[1].decode(errors="replace")
        except subprocess.TimeoutExpired:
            timing.error = f"over {timeout_s:.3g} s"
            return
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
    timing.seconds = time.perf_counter() - started
    *error_lines, peak_kb = filter(None, messages.splitlines())
    timing.peak_mb = int(peak_kb) / 1024
    if process.returncode != 0:
        timing.error = error_lines[-1] if error_lines else f"exit status {process.returncode}"
