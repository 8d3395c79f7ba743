"""The handle of a query in a proxy's job queue."""

import itertools
import threading
from collections.abc import Iterator
from ctypes import c_char_p, c_int64, c_void_p
from typing import TYPE_CHECKING, Any

from fedmine._library import declare_function
from fedmine._output_file import OutputPath
from fedmine._proxy_calls import ProxyCaller, create_proxy_task, declare_proxy_function
from fedmine.errors import BadRequestError, CancelledError

if TYPE_CHECKING:
    import pandas

_run_job_command = declare_proxy_function("run_job_command", c_char_p, c_char_p)
_fetch_job = declare_proxy_function("fetch_job", c_char_p, c_int64, c_int64)
_cancel_task = declare_function("fedmine_task_cancel", None, c_void_p)

_MAX_INT32 = 2**31 - 1


def check_integer_range(keyword: str, value: int, minimum: int = -_MAX_INT32) -> int:
    """Returns `value` if it is at least `minimum` and fits in 32 bits; ctypes would truncate it."""
    if not (hasattr(value, "__index__") and minimum <= value <= _MAX_INT32):
        raise BadRequestError(
            f"{keyword}: {value!r} is not an integer from {minimum} to {_MAX_INT32}", keyword
        )
    return int(value)


class Job:
    """A submitted query. It outlives this process, and `Connection.get_job(id)` reopens it.

    A status is a dict with the columns of `fedmine jobs`, such as `state` and `patterns`.
    """

    def __init__(self, caller: ProxyCaller, job_id: str) -> None:
        self._caller = caller
        self.id = job_id

    def __repr__(self) -> str:
        return f"<fedmine.Job {self.id}>"

    def _run_command(self, command: str) -> dict[str, Any]:
        return self._caller.request_table(_run_job_command, command, self.id).get_first_row()

    def get_status(self) -> dict[str, Any]:
        """Returns the job's current status."""
        return self._run_command("show")

    def cancel(self) -> dict[str, Any]:
        """Cancels the job at the proxy and at the sites, and returns its status."""
        return self._run_command("cancel")

    def delete(self) -> None:
        """Cancels the job, and deletes it and its result."""
        self._run_command("delete")

    def wait(self, timeout: float | None = None, *, progress: bool | None = None) -> dict[str, Any]:
        """Returns the final status, or raises the error of a failed or cancelled job.

        Raises TimeoutError after `timeout` seconds. A timeout or Ctrl-C leaves the job running.
        """
        task, timeout_event = create_proxy_task(), threading.Event()

        def cancel_wait() -> None:
            timeout_event.set()
            _cancel_task(task)

        timer = threading.Timer(timeout or 0, cancel_wait)
        try:
            if timeout is not None:
                timer.start()
            return self._caller.request_table(
                _run_job_command, "wait", self.id, task=task, progress=progress
            ).get_first_row()
        except CancelledError:
            if timeout_event.is_set():
                raise TimeoutError(f"job {self.id} did not end within {timeout} s") from None
            raise
        finally:
            timer.cancel()

    def fetch(
        self,
        *,
        offset: int = 0,
        limit: int | None = None,
        progress: bool | None = None,
        output: OutputPath = None,
    ) -> "pandas.DataFrame":
        """Waits for the job, and returns at most `limit` rows of its result from `offset` on."""
        frame: pandas.DataFrame = self._caller.request_result(
            _fetch_job,
            self.id,
            check_integer_range("offset", offset, 0),
            0 if limit is None else check_integer_range("limit", limit, 1),
            progress=progress,
            output=output,
        )
        return frame

    def fetch_pages(self, page_size: int = 100_000) -> "Iterator[pandas.DataFrame]":
        """Yields the result in frames of `page_size` rows. An empty result is one empty frame."""
        for offset in itertools.count(0, check_integer_range("page_size", page_size, 1)):
            page = self.fetch(offset=offset, limit=page_size)
            if len(page) > 0 or offset == 0:
                yield page
            if len(page) < page_size:
                return
