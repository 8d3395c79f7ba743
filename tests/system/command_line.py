"""Runs the `fedmine` command on local files."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FEDMINE = Path(os.environ.get("FEDMINE_BIN", ROOT / "build" / "bin")) / "fedmine"
SHARED = Path(os.environ.get("FEDMINE_SHARED", ROOT.parent / "shared"))


def run(*arguments, status=0, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120, **options}
    completed = subprocess.run([FEDMINE, *map(str, arguments)], **options)
    completed.stdout, completed.stderr = (completed.stdout or b"").decode(), (
        completed.stderr or b""
    ).decode()
    assert completed.returncode == status, completed.stderr
    return completed


def run_json_query(*arguments):
    return json.loads(run(*arguments, "--format", "json").stdout)


def parse_baskets(text):
    """Parses a compact basket list: `a b*3|c` is three baskets {a, b} and one basket {c}."""
    parts = (part.partition("*") for part in text.split("|"))
    return [items for items, _, times in parts for _ in range(int(times or 1))]


def write_sites(directory, lines, n_sites=1, suffix=".dat", header=()):
    """Splits `lines` into `n_sites` files of consecutive lines, and returns their paths.

    Consecutive blocks differ more from each other than a round-robin split does.
    """
    paths = [directory / f"site{site + 1}{suffix}" for site in range(n_sites)]
    for site, path in enumerate(paths):
        block = lines[site * len(lines) // n_sites : (site + 1) * len(lines) // n_sites]
        path.write_text("".join(f"{line}\n" for line in [*header, *block]), encoding="utf-8")
    return paths
