"""Benchmarks fedmine against the fastest peer on PATH, from file to /dev/null (FIMI or gSpan)."""

import argparse
import re
import sys
from pathlib import Path

from tests.bench.bench import Bench
from tests.bench.sections import ON_PUBLIC_DATA, SECTIONS
from tests.bench.timing import Stopwatch


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tests.bench", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default: each")
    parser.add_argument("--rows", default="", help="only rows that match, as 'chess|retail-20'")
    parser.add_argument("--runs", type=int, default=5, help="timed runs after the first (5)")
    parser.add_argument("--median", action="store_true", help="take the median, not the best")
    parser.add_argument("--timeout", type=float, default=120, help="seconds for one run (120)")
    parser.add_argument("--build", type=Path, default=Path("build"), help="build directory")
    parser.add_argument("--shared", type=Path, default=Path("../shared"), help="the public data")
    options = parser.parse_args()
    for unknown in set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown}")

    stopwatch = Stopwatch(options.runs, options.timeout, options.median)
    bench = Bench(options.build, options.shared, re.compile(options.rows), stopwatch)
    print(f"The {'median' if options.median else 'best'} of {options.runs} interleaved runs.")
    print("Peers on PATH: fpgrowth, eclat, apriori, fim_all, fim_closed, fim_maximal, gaston,")
    print("spade with exttpose, lcm_seq, sequoia, and spmf, which runs spmf.jar.")
    for name in options.sections or SECTIONS:
        if name in ON_PUBLIC_DATA and not (options.shared / "reference").is_dir():
            print(f"\nSKIPPED {name}: there is no public data in {options.shared}")
        else:
            SECTIONS[name](bench)
    bench.report.print_summary()
    return 1 if bench.report.failures else 0


if __name__ == "__main__":
    sys.exit(main())
