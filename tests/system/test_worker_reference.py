"""Workers on public datasets. FEDMINE_ALL_ROWS=1 includes the slow reference rows."""

import os

import pytest
from worker_fixtures import open_worker_deployment
from test_reference import GRAPH_ROWS, ROWS, compute_totals, unpack  # noqa: F401

pytestmark = pytest.mark.reference
QUICK_FILES = ("chess.dat", "mushroom.dat", "retail.dat", *sorted({r.file for r in GRAPH_ROWS})[:1])
USE_ALL_ROWS = "FEDMINE_ALL_ROWS" in os.environ


def select_rows(file):
    """Returns the reference rows of `file`: by default, the highest threshold of each kind."""
    rows = sorted((row for row in ROWS + GRAPH_ROWS if row.file == file), key=lambda r: r.min_count)
    return rows if USE_ALL_ROWS else list({row.kind: row for row in rows}.values())


@pytest.mark.parametrize(
    "file", sorted({r.file for r in ROWS + GRAPH_ROWS if USE_ALL_ROWS or r.file in QUICK_FILES})
)
@pytest.mark.parametrize("workers", [1, 2, 4])
def test_reference_rows(unpack, compute_totals, tmp_path, file, workers):  # noqa: F811
    rows = select_rows(file)
    with open_worker_deployment(tmp_path) as pool:
        pool.start_with_workers(f"north={unpack(file)}", workers=workers)
        proxy = ["--config", pool.root / "client.conf", "--dataset", "shop", "--refresh"]
        assert {row: compute_totals(row, *proxy) for row in rows} == {
            row: row.tally for row in rows
        }
