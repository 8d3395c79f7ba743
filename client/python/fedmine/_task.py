"""Runs library calls on a worker thread, so that the caller handles signals and shows progress."""

import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable
from ctypes import c_bool, c_char_p, c_size_t, c_uint64, c_void_p
from typing import TypeVar

from fedmine._library import Handle, declare_function, encode_text
from fedmine.errors import BadRequestError

ReturnT = TypeVar("ReturnT")

_create_task = declare_function("fedmine_task_new", c_void_p, c_size_t, c_uint64)
_free_task = declare_function("fedmine_task_free", None, c_void_p)
_cancel_task = declare_function("fedmine_task_cancel", None, c_void_p)
_get_progress = declare_function("fedmine_task_get_progress", c_uint64, c_void_p)
_get_memory_limit = declare_function("fedmine_task_get_memory_limit", c_size_t, c_void_p)
_parse_byte_size = declare_function("fedmine_parse_byte_size", c_bool, c_char_p, c_void_p)

_REFRESH_INTERVAL_S = 0.25
# After this timeout, a cancelled worker that is blocked in a system call finishes on its own.
_CANCELLATION_TIMEOUT_S = 0.5


def _parse_memory_limit(max_memory: object) -> int:
    byte_count = c_uint64()
    if isinstance(max_memory, float) and max_memory.is_integer():
        max_memory = int(max_memory)
    if max_memory is None or _parse_byte_size(
        encode_text(str(max_memory)), ctypes.byref(byte_count)
    ):
        return byte_count.value
    raise BadRequestError(
        f"max_memory: {max_memory!r} is not a number of bytes or a size such as '512M'",
        "max_memory",
    )


def _parse_result_limit(max_results: object) -> int:
    text = str(max_results)
    if max_results is None:
        return 0
    if text.isdecimal() and 0 < int(text) < 2**64:
        return int(text)
    raise BadRequestError(f"max_results: {max_results!r} is not a positive integer", "max_results")


def _is_interactive() -> bool:
    """Returns whether standard error is a terminal or the output of a notebook cell."""
    if type(sys.stderr).__module__.startswith("ipykernel"):
        return True
    return sys.stderr is not None and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


class Task(Handle):
    """A FedmineTask: the limits, progress and cancellation flag of one execution."""

    def __init__(self, max_memory: object = None, max_results: object = None) -> None:
        super().__init__(0, _free_task)
        limits = _parse_memory_limit(max_memory), _parse_result_limit(max_results)
        self._as_parameter_.value = _create_task(*limits)
        self._progress_width = 0

    def get_memory_limit(self) -> int:
        """Returns the memory limit in bytes."""
        return int(_get_memory_limit(self))

    def run(self, function: Callable[[], ReturnT], progress: bool | None = None) -> ReturnT:
        """Returns `function()`. An exception from a signal handler cancels the task.

        If `progress` is None, progress is shown only in a terminal or notebook.
        """
        return_values: list[ReturnT] = []
        errors: list[BaseException] = []
        running_lock = threading.Lock()

        def run_function() -> None:
            try:
                return_values.append(function())
            except BaseException as error:
                errors.append(error)
            finally:
                running_lock.release()

        worker = threading.Thread(target=run_function, name="fedmine", daemon=True)
        running_lock.acquire()
        try:
            worker.start()
            self._wait_for_lock(running_lock, progress)
        except BaseException:
            _cancel_task(self)
            running_lock.acquire(timeout=_CANCELLATION_TIMEOUT_S)
            raise
        finally:
            if self._progress_width > 0:
                self._write_progress_line("")
        worker.join()
        if errors:
            # A traceback refers to `errors`, so leaving the error there would create a cycle.
            raise errors.pop()
        return return_values.pop()

    def _wait_for_lock(self, running_lock: "threading.Lock", progress: bool | None) -> None:
        start_time = time.monotonic()
        while not running_lock.acquire(timeout=_REFRESH_INTERVAL_S):
            if _is_interactive() if progress is None else progress:
                pattern_count = _get_progress(self)
                self._write_progress_line(
                    f"fedmine: {time.monotonic() - start_time:.1f} s"
                    + (f", {pattern_count:,} patterns" if pattern_count > 0 else "")
                )

    def _write_progress_line(self, line: str) -> None:
        """Overwrites the previous line with spaces, because notebooks ignore erase sequences."""
        previous_width, self._progress_width = self._progress_width, len(line)
        sys.stderr.write("\r" + line.ljust(previous_width) + ("" if line else "\r"))
        sys.stderr.flush()
