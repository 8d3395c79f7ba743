"""Builds a pandas DataFrame from the Arrow stream of a result."""

import functools
import importlib
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from fedmine._arrow import ArrowArrayStream
from fedmine._arrow_decoder import decode_stream


def _import_optional_module(module_name: str, attribute_name: str) -> ModuleType | None:
    """Returns the module `module_name`, unless it is missing or lacks `attribute_name`."""
    try:
        module = importlib.import_module(module_name)
    except ImportError:
        return None
    return module if hasattr(module, attribute_name) else None


# List columns require pandas 2.2 for `Series.list`, and pyarrow 16 for the PyCapsule protocol.
pyarrow = _import_optional_module("pyarrow", "list_view") if hasattr(pd.Series, "list") else None
_internals = _import_optional_module("pandas.api.internals", "create_dataframe_from_blocks")


def _convert_column(column: Any, arrow_types: ModuleType) -> Any:
    if arrow_types.is_list(column.type):
        return pd.arrays.ArrowExtensionArray(column)
    if arrow_types.is_string(column.type):
        return column.to_pandas().array
    # The copy makes the column writable.
    return np.concatenate([chunk.to_numpy() for chunk in column.chunks])


@functools.lru_cache(maxsize=64)
def _create_column_index(names: tuple[str, ...]) -> Any:
    return pd.Index(names)


def create_frame(stream: ArrowArrayStream, memory_limit: int) -> Any:
    """Returns the rows of `stream`. Without pyarrow, lists may occupy `memory_limit` bytes."""
    if pyarrow is None:
        return pd.DataFrame(decode_stream(stream, memory_limit), copy=False)
    table = pyarrow.RecordBatchReader.from_stream(stream).read_all()
    columns = [_convert_column(column, pyarrow.types) for column in table.columns]
    if _internals is None:
        return pd.DataFrame(dict(zip(table.column_names, columns, strict=True)), copy=False)
    # The constructor of DataFrame would take a third of the time of a small query.
    blocks = [
        (column[np.newaxis] if isinstance(column, np.ndarray) else column, np.array([index]))
        for index, column in enumerate(columns)
    ]
    column_index = _create_column_index(tuple(table.column_names)).view()
    return _internals.create_dataframe_from_blocks(blocks, pd.RangeIndex(len(table)), column_index)
