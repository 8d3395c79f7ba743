"""Calls the functions of fedmine_remote.h, and converts their tables to Python values."""

import importlib
import json
from collections.abc import Callable, Iterable
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from typing import Any, NamedTuple

from fedmine._frames import FrameLibrary, ItemType, emit_note_warnings, run_to_frame
from fedmine._library import (
    Handle,
    declare_function,
    decode_text,
    encode_text,
    encode_text_array,
    iterate_until_null,
)
from fedmine._messages import call_checked, translate_options
from fedmine._output_file import OutputPath
from fedmine._task import Task

_free_table = declare_function("fedmine_table_free", None, c_void_p)
_get_row_count = declare_function("fedmine_table_get_row_count", c_size_t, c_void_p)
_get_column_count = declare_function("fedmine_table_get_column_count", c_size_t, c_void_p)
_get_column_name = declare_function("fedmine_table_get_column_name", c_char_p, c_void_p, c_size_t)
_get_column_type = declare_function("fedmine_table_get_column_type", c_int, c_void_p, c_size_t)
_get_cell = declare_function("fedmine_table_get_cell", c_char_p, c_void_p, c_size_t, c_size_t)
_get_note = declare_function("fedmine_table_get_note", c_char_p, c_void_p, c_size_t)

# This list is indexed by FedmineColumnType, whose first values are number, text and items.
_CELL_CONVERTERS: list[Callable[[str], Any]] = [json.loads, str, lambda text: text.split("\x1f")]
_MAX_RESULT_COUNT = 2**64 - 1


class Table(NamedTuple):
    """The contents of a FedmineTable. An empty cell is None."""

    columns: dict[str, list[Any]]
    notes: list[str]

    def get_first_row(self) -> dict[str, Any]:
        """Returns the first row by column name."""
        return {name: cells[0] for name, cells in self.columns.items()}


def read_table(address: int) -> Table:
    """Copies the FedmineTable at `address`, and frees it."""
    table = Handle(address, _free_table)
    columns = {}
    for column in range(_get_column_count(table)):
        convert_cell = _CELL_CONVERTERS[_get_column_type(table, column)]
        cells = (_get_cell(table, column, row) for row in range(_get_row_count(table)))
        columns[decode_text(_get_column_name(table, column))] = [
            None if cell is None else convert_cell(decode_text(cell)) for cell in cells
        ]
    notes = [translate_options(decode_text(note)) for note in iterate_until_null(_get_note, table)]
    return Table(columns, notes)


def declare_proxy_function(
    name: str, *parameter_types: Any, return_type: Any = c_void_p
) -> Callable[..., Any]:
    """Returns fedmine_connection_NAME, whose other parameters are a connection, task and error."""
    return declare_function(
        f"fedmine_connection_{name}", return_type, c_void_p, c_void_p, *parameter_types, c_void_p
    )


def create_proxy_task() -> Task:
    """Returns a task without a result limit, because the proxy applies its own."""
    return Task(max_results=_MAX_RESULT_COUNT)


def encode_settings(settings: Iterable[tuple[str, str]]) -> object:
    """Returns `settings` as a NULL-terminated C array of alternating names and values."""
    return encode_text_array([text for setting in settings for text in setting])


class ProxyCaller:
    """Executes calls on a FedmineConnection, each in a task that Ctrl-C cancels."""

    def __init__(
        self, connection: Handle, frame_library: FrameLibrary, item_type: ItemType
    ) -> None:
        self.connection: Handle | None = connection
        self.frame_library = frame_library
        self.item_type = item_type

    def call_function(self, function: Callable[..., Any], task: Task, *arguments: object) -> Any:
        """Calls a function from declare_proxy_function() on the current thread."""
        connection = self.connection
        if connection is None:
            raise ValueError("the connection is closed; call fedmine.connect() again")
        c_arguments = [encode_text(each) if isinstance(each, str) else each for each in arguments]
        return call_checked(function, connection, task, *c_arguments)

    def request_result(
        self,
        function: Callable[..., Any],
        *arguments: object,
        progress: bool | None = None,
        output: OutputPath = None,
    ) -> Any:
        """Returns the FedmineResult of `function` as a data frame."""
        task = create_proxy_task()
        return run_to_frame(
            task,
            lambda: self.call_function(function, task, *arguments),
            self.frame_library,
            progress,
            output,
            self.item_type,
        )

    def request_table(
        self,
        function: Callable[..., Any],
        *arguments: object,
        task: Task | None = None,
        progress: bool | None = None,
    ) -> Table:
        """Returns the FedmineTable of `function`."""
        call_task = task or create_proxy_task()
        return call_task.run(
            lambda: read_table(self.call_function(function, call_task, *arguments)), progress
        )

    def convert_table(self, table: Table) -> Any:
        """Returns `table` as a data frame, and issues its notes as warnings."""
        emit_note_warnings(table.notes)
        columns = {
            name: [
                list(map(self.item_type, cell)) if isinstance(cell, list) else cell
                for cell in cells
            ]
            for name, cells in table.columns.items()
        }
        if self.frame_library == "polars":
            return importlib.import_module("polars").DataFrame(columns, strict=False)
        return importlib.import_module("pandas").DataFrame(columns)
