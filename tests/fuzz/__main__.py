"""Runs the fuzz targets, each starting from its seeds and its regression inputs."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FUZZ_DIRECTORY = Path(__file__).parent
# Comparison-guided mutation depends on addresses, which would make runs nondeterministic.
DETERMINISTIC_FLAGS = ["-seed=1", "-use_cmp=0", "-reload=0"]
LIMIT_FLAGS = ["-max_len=16384", "-timeout=25", "-malloc_limit_mb=256"]


def seed_corpus(target: str, corpus: Path) -> None:
    """Writes regression inputs and the %%-separated seeds of seeds/TARGET.txt to `corpus`."""
    seeds = FUZZ_DIRECTORY / "seeds" / f"{target}.txt"
    texts = seeds.read_bytes().removesuffix(b"\n").split(b"\n%%\n") if seeds.exists() else []
    for number, text in enumerate(texts):
        (corpus / f"seed{number}").write_bytes(text)
    for path in FUZZ_DIRECTORY.glob(f"regressions/{target}-*"):
        (corpus / path.name).write_bytes(path.read_bytes())


def run_target(build: Path, target: str, runs: int, seconds: int | None) -> bool:
    """Returns whether `target` passed. If `seconds` is set, the corpus persists between runs."""
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        corpus = build / "corpus" / target if seconds else Path(scratch, "corpus")
        corpus.mkdir(parents=True, exist_ok=True)
        seed_corpus(target, corpus)
        duration_flags = (
            [f"-max_total_time={seconds}"] if seconds else [f"-runs={runs}", *DETERMINISTIC_FLAGS]
        )
        process = subprocess.run(
            [
                build / "fuzzer",
                corpus,
                f"-artifact_prefix={build}/{target}-",
                *duration_flags,
                *LIMIT_FLAGS,
            ],
            env={
                **os.environ,
                "FUZZ_TARGET": target,
                "FUZZ_CORPUS": str(corpus),
                "TMPDIR": scratch,
                "G_SLICE": "always-malloc",
                "UBSAN_OPTIONS": "print_stacktrace=1",
            },
            stderr=subprocess.PIPE,
            errors="replace",
        )
    statistics = re.search(r"#(\d+)\s+DONE +cov: (\d+)", process.stderr)
    if process.returncode != 0 or statistics is None:
        report = re.sub(r"(?m)^(#\d+\t|INFO:|\tNEW_FUNC).*\n", "", process.stderr)
        print(f"{target}: FAILED\n{report}", flush=True)
        return False
    elapsed_s = time.monotonic() - started
    print(
        f"{target:11}{statistics[1]:>9} runs{statistics[2]:>6} edges{elapsed_s:6.1f} s", flush=True
    )
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="fuzzer build directory")
    parser.add_argument("targets", nargs="*", help="by default all")
    parser.add_argument("--seconds", type=int, help="time per target, instead of a run count")
    arguments = parser.parse_intermixed_args()
    listing = subprocess.check_output([arguments.build / "fuzzer"], text=True)
    runs = {name: int(number) for name, number in map(str.split, listing.splitlines())}
    if not runs.keys() >= set(arguments.targets):
        parser.error(f"the targets are {', '.join(runs)}")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = pool.map(
            lambda target: run_target(arguments.build, target, runs[target], arguments.seconds),
            arguments.targets or runs,
        )
        return 0 if all(list(passed)) else 1


sys.exit(main())
