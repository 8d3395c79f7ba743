"""Defines a mining workload, and the command line that runs it with each program."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.bench.timing import Command, Timing

BORGELT_TARGETS = {"all": "-ts", "closed": "-tc", "maximal": "-tm"}
RULE_CONFIDENCE_PERCENT = 80


@dataclass(frozen=True)
class Workload:
    name: str
    path: Path
    kind: str  # "all", "closed", "maximal", "rules" or "graphs"
    min_count: int
    numeric: bool = True  # LCM supports only numeric items

    def get_query_arguments(self, output_format: str | None = None) -> Command:
        if self.kind == "graphs":
            return [
                "graphs",
                "--min-count",
                str(self.min_count),
                "--format",
                output_format or "gspan",
            ]
        common = ["--min-count", str(self.min_count), "--format", output_format or "fimi"]
        if self.kind == "rules":
            return ["rules", "--min-confidence", f"{RULE_CONFIDENCE_PERCENT}%", *common]
        return ["itemsets", "--kind", self.kind, *common]

    def get_peer_timings(
        self, output: str = os.devnull, borgelt_programs: tuple[str, ...] = ("fpgrowth", "eclat")
    ) -> list[Timing]:
        """Returns a Timing for each peer program that is on PATH and supports this workload."""
        if self.kind == "graphs":
            gaston = ["gaston", str(self.min_count), str(self.path), output]
            return [Timing("gaston", gaston)] if shutil.which("gaston") else []
        if self.kind == "rules":
            options = ["-tr", "-o", "-m2", f"-c{RULE_CONFIDENCE_PERCENT}", "-v (%a, %c, %l)"]
        else:
            options = [BORGELT_TARGETS[self.kind], "-v (%a)"]
        commands = [
            [program, *options, f"-s-{self.min_count}", str(self.path), output]
            for program in borgelt_programs
        ]
        if self.numeric and self.kind != "rules":
            commands.append([f"fim_{self.kind}", str(self.path), str(self.min_count), output])
        return [Timing(command[0], command) for command in commands if shutil.which(command[0])]


def count_lines(command: Command) -> int:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        return int(subprocess.check_output(["wc", "-l"], stdin=process.stdout))
