"""Writes the type stub of _queries.py. Usage: python3 -m fedmine._stub_generator OUTPUT_PATH"""

import sys
import textwrap
from pathlib import Path

from fedmine._documentation import format_annotation, format_docstring
from fedmine._options import QUERY_KINDS, OptionTable, get_local_query_options, get_query_options

_PREAMBLE = f"""\
# Generated from the option tables of libfedmine by _stub_generator.py. Do not edit.
# ruff: noqa
# mypy: disable-error-code="overload-overlap, import-untyped"
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from os import PathLike
from typing import Any, Literal, Protocol, TypeVar, overload

import pandas

__all__ = {QUERY_KINDS}

class _PolarsFrame(Protocol):
    def lazy(self) -> Any: ...
    def get_columns(self) -> Any: ...
    @property
    def height(self) -> int: ...

_PolarsFrameT = TypeVar("_PolarsFrameT", bound=_PolarsFrame)
"""


def _format_function(
    query_kind: str, leading_parameters: str, options: OptionTable, return_type: str
) -> str:
    parameters = "".join(
        f"    {keyword}: {format_annotation(option)} = None,\n"
        for keyword, option in options.items()
    )
    docstring = textwrap.indent(f'r"""{format_docstring(query_kind, options)}\n"""', "    ")
    return (
        f"def {query_kind}(\n    {leading_parameters}, *,\n    progress: bool | None = None,\n"
        "    output: PathLike[str] | str | None = None,\n"
        f"{parameters}) -> {return_type}:\n{docstring}\n"
    )


def format_stub() -> str:
    """Returns the source code of the stub."""
    overloads = [
        ("data: _PolarsFrameT | Mapping[Any, _PolarsFrameT]", "_PolarsFrameT"),
        ("data: object", "pandas.DataFrame"),
    ]
    functions = [
        "@overload\n" + _format_function(kind, parameter, get_local_query_options(kind), frame_type)
        for kind in QUERY_KINDS
        for parameter, frame_type in overloads
    ]
    methods = [
        "def _run_query(\n    self, query_kind: str, dataset: str | None, "
        "keywords: Mapping[str, Any]\n) -> Any: ...\n"
    ] + [
        _format_function(
            kind, "self, dataset: str | None = None", get_query_options(kind), "pandas.DataFrame"
        )
        for kind in QUERY_KINDS
    ]
    class_body = textwrap.indent("\n".join(methods), "    ")
    return "\n".join([_PREAMBLE, *functions, "class QueryMethods:", class_body])


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(format_stub())
