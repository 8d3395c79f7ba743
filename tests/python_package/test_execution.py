"""Limits, cancellation, progress, threads and processes."""

import concurrent.futures
import io
import multiprocessing
import os
import signal
import sys
import threading

import pytest

import fedmine
from result_frames import BASKETS, EXPECTED_COUNTS, count_itemsets

# Every subset of the 40 items is closed, so this query runs until it is cancelled.
UNBOUNDED_BASKETS = [[item for item in range(40) if item != absent] for absent in range(40)]
UNBOUNDED_KEYWORDS = {"min_count": 20, "kind": "maximal", "max_results": 10**15, "threads": 1}


@pytest.mark.parametrize(
    "query_kind, item_count, keywords, error_class",
    [
        ("itemsets", 40, {}, fedmine.ResultLimitError),
        ("rules", 40, {}, fedmine.ResultLimitError),
        ("itemsets", 8, {"max_results": 100}, fedmine.ResultLimitError),
        ("itemsets", 22, {"max_memory": "32M"}, fedmine.MemoryLimitError),
        ("itemsets", 4, {"max_memory": 100}, fedmine.MemoryLimitError),
    ],
)
def test_exceeded_limit_raises(query_kind, item_count, keywords, error_class):
    with pytest.raises(error_class, match=r"\(max_(results|memory)\)"):
        getattr(fedmine, query_kind)([range(item_count)], min_count=1, **keywords)
    assert count_itemsets(BASKETS) == EXPECTED_COUNTS


class InterruptingTerminal(io.StringIO):
    """Sends SIGINT when the first progress line arrives, which proves that the GIL is free."""

    def isatty(self):
        return True

    def flush(self):
        if self.getvalue().count("\r") == 1:
            os.kill(os.getpid(), signal.SIGINT)


def test_interrupt_cancels_the_query_and_erases_the_progress_line(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := InterruptingTerminal())
    with pytest.raises(KeyboardInterrupt):
        fedmine.itemsets(UNBOUNDED_BASKETS, **UNBOUNDED_KEYWORDS)
    _, progress_line, blank_line, _ = terminal.getvalue().split("\r")
    assert progress_line.startswith("fedmine: ") and blank_line == " " * len(progress_line)
    for worker in [thread for thread in threading.enumerate() if thread.name == "fedmine"]:
        worker.join(60)
        assert not worker.is_alive()
    assert count_itemsets(BASKETS) == EXPECTED_COUNTS


class NotebookStream(InterruptingTerminal):
    """Resembles the standard error of a Jupyter kernel, which is not a terminal."""

    __module__ = "ipykernel.iostream"

    def isatty(self):
        return False


def test_progress_is_shown_in_a_notebook(monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := NotebookStream())
    with pytest.raises(KeyboardInterrupt):
        fedmine.itemsets(UNBOUNDED_BASKETS, **UNBOUNDED_KEYWORDS)
    assert stream.getvalue().startswith("\rfedmine: ")


def test_concurrent_queries():
    with concurrent.futures.ThreadPoolExecutor(4) as executor:
        assert list(executor.map(count_itemsets, [BASKETS] * 16)) == [EXPECTED_COUNTS] * 16


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_query_in_a_forked_child():
    sites = {"north": BASKETS[:2], "south": BASKETS[2:]}
    assert count_itemsets(sites) == EXPECTED_COUNTS
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(count_itemsets, [sites]).get(60) == EXPECTED_COUNTS


def test_plugins_are_not_exposed():
    assert not hasattr(fedmine, "plugin")
