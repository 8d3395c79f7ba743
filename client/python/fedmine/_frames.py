"""Converts a FedmineResult to a pandas or polars data frame."""

import ctypes
import enum
import importlib
import json
import re
import sys
import warnings
from collections.abc import Callable, Iterable
from ctypes import c_bool, c_char_p, c_size_t, c_uint, c_void_p
from types import FrameType
from typing import Any, Literal

from fedmine._arrow import ArrowArrayStream
from fedmine._library import Handle, declare_function, decode_text, iterate_until_null
from fedmine._messages import call_checked, translate_options
from fedmine._output_file import OutputPath, select_output_format, write_output_file
from fedmine._task import Task
from fedmine.errors import FedmineWarning, IncompleteResultWarning

FrameLibrary = Literal["pandas", "polars"]
ItemType = type[str] | type[int]

_CONFIRMATION_NOTE = re.compile("this page contains |(from the rules )?saved as |.*: read as ")

_free_result = declare_function("fedmine_result_free", None, c_void_p)
_get_metadata = declare_function("fedmine_result_get_metadata", c_char_p, c_void_p)
_get_read_report = declare_function("fedmine_result_get_read_report", c_char_p, c_void_p, c_size_t)
_require_integer_items = declare_function(
    "fedmine_result_require_integer_items", c_bool, c_void_p, c_void_p
)
_export_arrow = declare_function(
    "fedmine_result_export_arrow", c_bool, c_void_p, c_uint, c_void_p, c_void_p
)


class _TextType(enum.IntEnum):
    """The values of FedmineTextType."""

    STRING = 0
    STRING_VIEW = 1
    DICTIONARY = 2


def _read_metadata(result: Handle) -> dict[str, Any]:
    metadata: dict[str, Any] = json.loads(decode_text(_get_metadata(result)))
    metadata["notes"] = [translate_options(note) for note in metadata["notes"]]
    metadata["read_reports"] = [
        translate_options(decode_text(line))
        for line in iterate_until_null(_get_read_report, result)
    ]
    return metadata


def emit_warning(warning: Warning) -> None:
    """Issues `warning` for the innermost caller outside this package."""
    frame: FrameType | None = sys._getframe()
    stack_level = 1
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame, stack_level = frame.f_back, stack_level + 1
    warnings.warn(warning, stacklevel=stack_level)


def emit_note_warnings(notes: Iterable[str]) -> None:
    """Issues `notes` as one FedmineWarning, except those that only confirm a request."""
    message = "\n".join(note for note in notes if not _CONFIRMATION_NOTE.match(note))
    if message:
        emit_warning(FedmineWarning(message))


def _emit_result_warnings(metadata: dict[str, Any]) -> None:
    if not metadata["complete"]:
        reasons = [
            f"{site['name']} ({site['missing']})" for site in metadata["sites"] if "missing" in site
        ]
        emit_warning(IncompleteResultWarning(f"the result omits the sites {', '.join(reasons)}"))
    emit_note_warnings(metadata["notes"])


def run_to_frame(
    task: Task,
    create_result: Callable[[], int],
    frame_library: FrameLibrary = "pandas",
    progress: bool | None = None,
    output: OutputPath = None,
    item_type: ItemType = str,
) -> Any:
    """Runs `create_result`, which returns a new FedmineResult, in `task`, and converts the result.

    The `attrs` of the returned frame hold the result's metadata. If `output` is set, the result
    is also written to that path. If `item_type` is int, an item that is no integer is an error.
    """
    if output is not None:
        select_output_format(output)
    if frame_library == "polars":
        text_type = _TextType.STRING_VIEW
    else:
        # The import is deferred because _pandas_frames imports pandas, which is optional.
        from fedmine import _pandas_frames

        text_type = _TextType.STRING if _pandas_frames.pyarrow else _TextType.DICTIONARY

    def export_result() -> tuple[ArrowArrayStream, dict[str, Any]]:
        result, stream = Handle(create_result(), _free_result), ArrowArrayStream()
        if item_type is int:
            call_checked(_require_integer_items, result)
        if output is not None:
            write_output_file(result, output)
        call_checked(_export_arrow, result, text_type, ctypes.byref(stream))
        return stream, _read_metadata(result)

    stream, metadata = task.run(export_result, progress)
    if frame_library == "polars":
        frame = importlib.import_module("polars").DataFrame(stream)
    else:
        frame = _pandas_frames.create_frame(stream, task.get_memory_limit())
    frame.attrs = metadata
    _emit_result_warnings(metadata)
    return frame


def get_metadata(frame: object) -> dict[str, Any]:
    """Returns the completeness, sites, notes and other metadata of the result `frame`."""
    metadata: dict[str, Any] = getattr(frame, "attrs", {})
    if "complete" not in metadata:
        raise ValueError("the frame has no metadata; pass the frame that the query returned")
    return metadata
