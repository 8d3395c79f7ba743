"""Prints results as Markdown tables, and a summary that compares them with the targets."""

import statistics
from dataclasses import dataclass, field

from tests.bench.timing import Timing

# Below this time, startup dominates the peer's run, so the row is excluded from the means.
MIN_PEER_S = 0.1


@dataclass
class Report:
    failures: list[str] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)
    widths: list[int] = field(default_factory=list)
    speedups: dict[tuple[str, float], dict[str, float]] = field(default_factory=dict)

    def print_header(self, title: str, headings: list[str]) -> None:
        print(f"\n### {title}\n")
        self.widths = [26] + [max(len(heading), 7) for heading in headings]
        self.print_row("Row", headings)
        print("|---" + "|--:" * len(headings) + "|")

    def print_row(self, name: str, cells: list[str]) -> None:
        padded = [cell.rjust(width) for cell, width in zip(cells, self.widths[1:])]
        print("|", " | ".join([name.ljust(self.widths[0]), *padded]), "|", flush=True)

    def format_seconds(self, row: str, timing: Timing) -> str:
        if timing.error:
            self.failures.append(f"{row}, {timing.name}: {timing.error}")
            return "failed"
        return f"{timing.seconds:.3f}"

    def format_speedup(
        self, row: str, timing: Timing, peer: Timing | None, target: float
    ) -> list[str]:
        """Returns fedmine's time and speedup, parenthesized if excluded from the mean."""
        if peer is None or timing.error:
            return [self.format_seconds(row, timing), "-"]
        speedup = peer.seconds / timing.seconds
        is_in_mean = peer.seconds >= MIN_PEER_S
        if is_in_mean:
            self.speedups.setdefault((timing.name, target), {})[row] = speedup
        return [
            self.format_seconds(row, timing),
            f"{speedup:.2f}x" if is_in_mean else f"({speedup:.2f}x)",
        ]

    def check_max_ratio(self, label: str, ratios: dict[str, float], target: float) -> None:
        if ratios:
            worst = max(ratios, key=lambda row: ratios[row])
            n_over = sum(ratio > target for ratio in ratios.values())
            self.summary.append(
                f"{label}: at worst {ratios[worst]:.2f}x ({worst}); {n_over} of {len(ratios)} rows "
                f"over the target of {target:g}x"
            )

    def print_summary(self) -> None:
        print("\n### Summary\n")
        for (label, target), rows in self.speedups.items():
            mean = statistics.geometric_mean(rows.values())
            worst = min(rows, key=lambda row: rows[row])
            print(
                f"- {label}: geometric mean {mean:.2f}x over {len(rows)} rows, "
                f"{'meets' if mean >= target else 'MISSES'} the target of {target:g}x; "
                f"at worst {rows[worst]:.2f}x ({worst})"
            )
        for line in self.summary + [f"FAILED: {failure}" for failure in self.failures]:
            print("-", line)


def format_peer_cells(peer: Timing | None) -> list[str]:
    return [peer.name, f"{peer.seconds:.3f}"] if peer else ["none", "-"]
