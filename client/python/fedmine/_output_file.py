"""Writes a FedmineResult to a file, in the output format that the file's extension names."""

import os
import shutil
import tempfile
from ctypes import c_bool, c_char_p, c_int, c_void_p
from pathlib import Path

from fedmine._library import Handle, declare_function, encode_text
from fedmine._messages import call_checked
from fedmine.errors import BadRequestError

OutputPath = os.PathLike[str] | str | None

_check_output_format = declare_function("fedmine_check_output_format", c_bool, c_char_p, c_void_p)
_write_result = declare_function(
    "fedmine_result_write", c_bool, c_void_p, c_char_p, c_int, c_void_p
)


def select_output_format(path: os.PathLike[str] | str) -> bytes:
    """Returns the name of the format for `path`. Raises an error if the library cannot write it."""
    format_name = encode_text(Path(path).suffix.removeprefix("."))
    try:
        call_checked(_check_output_format, format_name)
    except BadRequestError as error:
        raise BadRequestError(
            f"output: the extension of {os.fspath(path)!r} must name a format; {error}", "output"
        ) from None
    return format_name


def write_output_file(result: Handle, path: os.PathLike[str] | str) -> None:
    """Writes `result` to `path`, which is opened only once the content is complete."""
    with tempfile.TemporaryFile() as temporary_file:
        call_checked(_write_result, result, select_output_format(path), temporary_file.fileno())
        temporary_file.seek(0)
        with open(path, "wb") as output_file:
            shutil.copyfileobj(temporary_file, output_file)
