"""Public datasets, their reference results, and strategies to partition them across sites."""

import contextlib
import csv
import lzma
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

SPLITS = ("dealt", "blocks", "uneven")
SMALL_SITE_BASKETS = 20


@dataclass(frozen=True)
class Reference:
    file: str
    kind: str
    min_count: int
    tally: tuple[str, ...]  # the number of itemsets, the sum of their counts, and a digest

    @property
    def name(self) -> str:
        return f"{Path(self.file).stem}-{self.min_count}"


def references(shared: Path, patterns: str = "itemsets") -> list[Reference]:
    """Reads the reference results. For "graphs", `kind` is "directed" or "undirected"."""
    with open(shared / "reference" / f"{patterns}.tsv", newline="") as table:
        rows = list(csv.reader(table, delimiter="\t"))[1:]
    return [Reference(file, kind, int(count), tuple(tally)) for file, kind, count, *tally in rows]


def unpack(shared: Path, name: str, directory: Path) -> Path:
    """Returns the path of dataset `name` in `folder`, decompressing it on first use."""
    target = directory / name
    if not target.exists():
        (archive,) = shared.glob(f"data/*/{name}.xz")
        temporary_path = directory / f"{name}.partial"
        with lzma.open(archive) as source, open(temporary_path, "wb") as out:
            shutil.copyfileobj(source, out)
        temporary_path.rename(target)
    return target


def split(path: Path, strategy: str, n_sites: int = 4) -> list[Path]:
    """Partitions the lines or graphs of `path` into `n_sites` files in a sibling directory.

    `strategy` is "dealt" (round-robin), "blocks" (contiguous ranges) or "uneven" (the first site
    gets the first twenty records, and the other sites get the remainder round-robin).
    """
    directory = path.with_name(f"{path.stem}-{strategy}-{n_sites}")
    directory.mkdir(exist_ok=True)
    parts = [directory / f"site{site + 1}.dat" for site in range(n_sites)]
    with contextlib.ExitStack() as stack:
        outputs = [stack.enter_context(open(part, "wb")) for part in parts]
        text = path.read_bytes()
        has_graphs = text.startswith(b"t #")
        lines = (
            re.split(rb"(?m)^(?=t #)", text)[1:] if has_graphs else text.splitlines(keepends=True)
        )
        for number, line in enumerate(lines):
            if strategy == "dealt":
                site = number % n_sites
            elif strategy == "blocks":
                site = number * n_sites // len(lines)
            else:
                site = 0 if number < SMALL_SITE_BASKETS else 1 + number % (n_sites - 1)
            outputs[site].write(line)
    return parts
