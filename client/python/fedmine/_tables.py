"""Converts pandas objects, NumPy arrays, SciPy matrices and lists to Arrow record batches."""

import itertools
import numbers
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fedmine._arrow_columns import (
    Array,
    Column,
    convert_array,
    convert_series,
    create_dictionary_column,
    create_list_column,
    create_null_column,
    create_struct_column,
)
from fedmine._column_keywords import find_unused_labels, resolve_numeric_labels
from fedmine._keywords import format_scalar, format_settings
from fedmine._options import SOURCE_OPTIONS
from fedmine.errors import BadDataError

# These source options have the same effect on a one-hot table and on its lists of items.
_ITEM_KEYWORDS = frozenset({"ignore_item", "fold_case", "code_map"})
_INDICATOR_SAMPLE_SIZE = 1000


class Table(NamedTuple):
    """The arguments of fedmine_dataset_add_arrow_batch()."""

    batch: Column
    has_integer_names: bool
    default_keywords: dict[str, object]


def _create_basket_table(baskets: Column) -> Table:
    """Returns a table whose only column is the list array `baskets`."""
    batch = create_struct_column(["items"], [baskets], baskets.array.length)
    return Table(batch, False, {"layout": "baskets", "item_syntax": "text"})


def _convert_matrix_entries(
    row_indexes: Array, column_indexes: Array, row_count: int, column_names: Any
) -> Table:
    """Returns the baskets of a one-hot matrix, given the coordinates of its true cells."""
    if np.any(row_indexes[1:] < row_indexes[:-1]):
        column_indexes = column_indexes[np.argsort(row_indexes, kind="stable")]
    items = create_dictionary_column(column_indexes, convert_series(column_names))
    return _create_basket_table(
        create_list_column(np.bincount(row_indexes, minlength=row_count), items)
    )


def _convert_sparse_matrix(matrix: Any, keywords: dict[str, Any]) -> Table:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise BadDataError(
            f"the sparse matrix has shape {matrix.shape} and dtype {matrix.dtype}; specify a real "
            "matrix with one row per basket and one column per item"
        )
    if keywords.get("layout") == "onehot":
        del keywords["layout"]
    # The comparison sums duplicate entries in place, so it is applied to a copy.
    rows = matrix.tocsr(copy=True) > 0
    return _create_basket_table(
        create_list_column(np.diff(rows.indptr), convert_array(rows.indices))
    )


def _flatten_column_names(columns: Any) -> Any:
    """Removes the constant levels of a pivot table's `columns`, and joins the other levels."""
    while columns.nlevels > 1 and columns.get_level_values(0).nunique() == 1:
        columns = columns.droplevel(0)
    if columns.nlevels == 1:
        return columns
    return pd.Index(["=".join(str(part) for part in name if part != "") for name in columns])


def _is_sparse_indicator(dtype: Any) -> bool:
    is_sparse: bool = isinstance(dtype, pd.SparseDtype) and dtype.kind in "biuf"
    return is_sparse and (pd.isna(dtype.fill_value) or dtype.fill_value == 0)


def _convert_indicator_frame(frame: Any, column_names: Any) -> Table | None:
    """Returns the baskets of `frame` if all its columns are sparse or all are boolean.

    The cost of the conversion is proportional to the stored cells, and is far below that of
    scanning every cell as a table.
    """
    dtypes = set(frame.dtypes)
    if dtypes == {np.dtype(bool)}:
        matrix = frame.to_numpy()
        if matrix.flags.c_contiguous:
            row_indexes, column_indexes = np.divmod(np.flatnonzero(matrix), matrix.shape[1])
        else:
            column_indexes, row_indexes = np.divmod(np.flatnonzero(matrix.T), matrix.shape[0])
    elif dtypes and all(map(_is_sparse_indicator, dtypes)):
        arrays = [column.array for _, column in frame.items()]
        rows_by_column = [
            array.sp_index.to_int_index().indices[array.sp_values > 0] for array in arrays
        ]
        row_indexes = np.concatenate(rows_by_column)
        column_indexes = np.repeat(np.arange(len(arrays)), list(map(len, rows_by_column)))
    else:
        return None
    return _convert_matrix_entries(row_indexes, column_indexes, len(frame), column_names)


def _has_only_indicators(frame: Any) -> bool:
    """Returns whether `frame` has several columns, which contain only 0, 1 and missing values."""
    return len(frame.columns) > 1 and all(
        column.dtype.kind in "biuf"
        and column.head(_INDICATOR_SAMPLE_SIZE).dropna().isin([0, 1]).all()
        for _, column in frame.items()
    )


def _select_index_levels(frame: Any, column_names: Any, keywords: dict[str, Any]) -> list[int]:
    """Returns the levels of the index of `frame` that are read as columns.

    An unnamed index is omitted. So is a unique one that no keyword refers to, if it has one level
    or `frame` is one-hot, because it then only identifies the rows.
    """
    names = frame.index.names
    levels = [i for i, name in enumerate(names) if name is not None and name not in column_names]
    prefixes = tuple(str(names[level]).casefold() for level in levels)
    if not levels or any(
        text.casefold().startswith(prefixes)
        for option_name, text in format_settings(SOURCE_OPTIONS, keywords)
        if option_name.endswith("column") or option_name in ("where", "bins")
    ):
        return levels
    layout = keywords.get("layout")
    is_onehot = layout == "onehot" or (layout is None and _has_only_indicators(frame))
    return [] if (is_onehot or len(names) == 1) and frame.index.is_unique else levels


def _convert_frame(frame: Any, keywords: dict[str, Any], skips_unused_columns: bool) -> Table:
    """Converts a DataFrame. The selected levels of its index become the leading columns."""
    column_names = _flatten_column_names(frame.columns)
    index_levels = _select_index_levels(frame, column_names, keywords)
    has_only_item_keywords = keywords.keys() - {"layout"} <= _ITEM_KEYWORDS
    if not index_levels and has_only_item_keywords and keywords.get("layout") in (None, "onehot"):
        table = _convert_indicator_frame(frame, column_names)
        if table is not None:
            keywords.pop("layout", None)
            return table
    labels = [frame.index.names[level] for level in index_levels] + list(column_names)
    resolve_numeric_labels(labels, keywords)
    unused_labels = find_unused_labels(labels, keywords) if skips_unused_columns else set()
    columns = [frame.index.get_level_values(level) for level in index_levels]
    columns += [column for _, column in frame.items()]
    arrays = [
        create_null_column(len(frame)) if label in unused_labels else convert_series(column)
        for label, column in zip(labels, columns, strict=True)
    ]
    batch = create_struct_column(list(map(format_scalar, labels)), arrays, len(frame))
    return Table(batch, any(isinstance(label, numbers.Real) for label in labels), {})


def _convert_row(index: int, row: Any, row_noun: str) -> list[Any]:
    """Returns the elements of `row`, the basket or sequence `index`. A missing row has none."""
    if pd.isna(row) is True:
        return []
    if isinstance(row, str | bytes | Mapping) or not isinstance(row, Iterable):
        raise BadDataError(
            f"{row_noun} {index} is of type {type(row).__name__}; specify each {row_noun} "
            "as a list, a table as a data frame, or several sources as a dict"
        )
    return list(row)


def _convert_rows(rows: Collection[Any], row_noun: str) -> Array:
    """Returns `rows`, the baskets or sequences that `row_noun` names, as an array of lists."""
    if not all(issubclass(row_type, list | tuple | Set) for row_type in set(map(type, rows))):
        rows = [_convert_row(index, row, row_noun) for index, row in enumerate(rows)]
    return np.fromiter(rows, object, len(rows))


def _convert_sequences(sequences: Array) -> Table:
    """Returns a table with one row per event. An event is an item or a list of items."""
    if any(isinstance(sequence, Set) for sequence in sequences):
        raise BadDataError("a sequence is a set, which has no order; specify it as a list")
    # An empty sequence counts towards the total, and so has one row without items.
    event_lists = [sequence or [()] for sequence in sequences]
    event_counts = np.fromiter(map(len, event_lists), np.int64, len(event_lists))
    row_count = int(event_counts.sum())
    columns = {
        "sequence": np.repeat(np.arange(len(event_lists)), event_counts),
        "time": np.arange(row_count),
        "items": np.fromiter(itertools.chain.from_iterable(event_lists), object, row_count),
    }
    batch = create_struct_column(
        list(columns), list(map(convert_array, columns.values())), row_count
    )
    default_keywords: dict[str, object] = {
        "sequence_column": "sequence",
        "time_column": "time",
        "time_unit": "second",
        "item_column": "items",
        "item_syntax": "text",
    }
    return Table(batch, False, default_keywords)


def convert_table(
    data: Any, keywords: dict[str, Any], has_sequences: bool, skips_unused_columns: bool
) -> Table:
    """Converts `data`, and updates the source `keywords` to refer to the converted table.

    If `has_sequences` is set, each element of a list is a sequence instead of a basket. If
    `skips_unused_columns` is set, the columns that a query does not read become nulls.
    """
    if isinstance(data, pd.Series) and has_sequences and "sequence_column" not in keywords:
        data = data.tolist()
    if isinstance(data, pd.Series):
        default_name = "items" if data.index.nlevels == 1 else "value"
        data = data.to_frame(default_name if data.name is None else data.name)
    if isinstance(data, np.ndarray) and (data.ndim == 2 or data.dtype.names):
        data = pd.DataFrame(data, copy=False)
    if isinstance(data, pd.DataFrame):
        return _convert_frame(data, keywords, skips_unused_columns)
    if hasattr(data, "tocsr"):
        return _convert_sparse_matrix(data, keywords)
    if not isinstance(data, Sequence | Set | np.ndarray):
        raise TypeError(
            f"data of type {type(data).__name__} is not supported; specify a data frame, a list of "
            "baskets or graphs, a matrix, a path, or a dict of those"
        )
    if has_sequences:
        return _convert_sequences(_convert_rows(data, "sequence"))
    baskets = convert_array(_convert_rows(data, "basket"))
    if baskets.schema.n_children > 0 and baskets.schema.children[0][0].format == b"+L":
        raise BadDataError(
            "a basket contains a list instead of an item; flatten it, or call fedmine.sequences()"
        )
    return _create_basket_table(baskets)
