"""Describes NumPy arrays and pandas columns as Arrow arrays, without requiring pyarrow."""

import collections
import ctypes
import itertools
from collections.abc import Sequence, Set, ValuesView
from ctypes import POINTER, c_void_p
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from fedmine._arrow import ArrowArray, ArrowSchema, get_capsule_address
from fedmine._keywords import format_scalar
from fedmine._library import encode_text

Array = npt.NDArray[Any]

_NUMBER_FORMATS = dict(zip("i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split(), "csilCSILfg", strict=True))
_IDENTITY_SAMPLE_SIZE = 10_000
# A tuple inside a collection is one item, such as ("color", "red").
_NESTED_COLLECTION_TYPES = (
    list,
    range,
    collections.deque,
    Set,
    ValuesView,
    np.ndarray,
    pd.api.extensions.ExtensionArray,
    pd.Index,
    pd.Series,
)
_COLLECTION_TYPES = (tuple, *_NESTED_COLLECTION_TYPES)


class Column:
    """An Arrow schema and array, which keep the memory that they point to alive."""

    def __init__(self, schema: ArrowSchema, array: ArrowArray, owner: object) -> None:
        self.schema, self.array, self._owner = schema, array, owner


def _create_column(
    format_string: str,
    length: int,
    buffers: Sequence[Array],
    null_mask: Array | None = None,
    children: Sequence[Column] = (),
) -> Column:
    null_count = 0 if null_mask is None else int(np.count_nonzero(null_mask))
    validity = None
    if null_mask is not None and null_count > 0:
        validity = np.packbits(~null_mask, bitorder="little")
    contiguous_buffers = [
        buffer if buffer.flags.c_contiguous and buffer.flags.aligned else buffer.copy()
        for buffer in buffers
    ]
    addresses = [
        None if buffer is None else buffer.ctypes.data for buffer in (validity, *contiguous_buffers)
    ]
    schema = ArrowSchema(format=format_string.encode(), name=b"", n_children=len(children))
    array = ArrowArray(length, null_count, 0, len(addresses), len(children))
    array.buffers = (c_void_p * len(addresses))(*addresses)
    if children:
        schema.children = (POINTER(ArrowSchema) * len(children))(
            *(ctypes.pointer(child.schema) for child in children)
        )
        array.children = (POINTER(ArrowArray) * len(children))(
            *(ctypes.pointer(child.array) for child in children)
        )
    return Column(schema, array, (validity, contiguous_buffers, children))


def create_struct_column(
    names: Sequence[str], columns: Sequence[Column], length: int, null_mask: Array | None = None
) -> Column:
    """Returns a struct array or record batch of `length` rows, with `columns` as its fields."""
    for name, column in zip(names, columns, strict=True):
        column.schema.name = encode_text(name)
    return _create_column("+s", length, [], null_mask, columns)


def create_null_column(length: int) -> Column:
    """Returns an array of `length` nulls."""
    return Column(ArrowSchema(format=b"n", name=b""), ArrowArray(length, length), None)


def _compute_offsets(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def create_list_column(lengths: Array, elements: Column) -> Column:
    """Returns a list array in which list i has the next `lengths[i]` of `elements`."""
    return _create_column("+L", len(lengths), [_compute_offsets(lengths)], None, [elements])


def create_dictionary_column(codes: Array, dictionary: Column) -> Column:
    """Returns an array of the values of `dictionary` at `codes`. A negative code is null."""
    indexes = convert_array(codes, codes < 0)
    indexes.schema.dictionary = ctypes.pointer(dictionary.schema)
    indexes.array.dictionary = ctypes.pointer(dictionary.array)
    return Column(indexes.schema, indexes.array, (indexes, dictionary))


def _create_string_column(texts: Sequence[str]) -> Column:
    joined_text = "".join(texts)
    if joined_text.isascii():
        byte_counts = map(len, texts)
    else:
        byte_counts = map(len, (text.encode(errors="surrogatepass") for text in texts))
    offsets = _compute_offsets(np.fromiter(byte_counts, np.int64, len(texts)))
    text_bytes = np.frombuffer(joined_text.encode(errors="surrogatepass"), np.uint8)
    return _create_column("U", len(texts), [offsets, text_bytes])


def _convert_collections(values: Array) -> Column:
    """Returns a list array. A scalar is a list of one element, which is null if it is missing."""
    cells = [cell if isinstance(cell, _COLLECTION_TYPES) else (cell,) for cell in values]
    lengths = np.fromiter(map(len, cells), np.int64, len(cells))
    elements = np.fromiter(itertools.chain.from_iterable(cells), object, int(lengths.sum()))
    return create_list_column(lengths, _convert_objects(elements, _NESTED_COLLECTION_TYPES))


def _convert_records(values: Array) -> Column:
    """Returns a struct array for `values`, each of which is a dict or is missing."""
    null_mask = pd.isna(values)
    if not all(isinstance(value, dict) for value in values[~null_mask]):
        raise TypeError("a column mixes dicts with other values; convert it to a single type")
    records = [value if isinstance(value, dict) else {} for value in values]
    keys = list(dict.fromkeys(itertools.chain.from_iterable(records)))
    fields = [
        _convert_objects(np.fromiter((record.get(key) for record in records), object, len(records)))
        for key in keys
    ]
    return create_struct_column(list(map(str, keys)), fields, len(records), null_mask)


def _find_distinct_objects(values: Array) -> tuple[Array, Array] | None:
    """Factorizes `values` by object identity, unless most of a sample are separate objects.

    Readers such as read_csv() share one object between equal cells, and hashing its address is
    several times faster than hashing and comparing its value.
    """
    sample = values[:_IDENTITY_SAMPLE_SIZE]
    if len(values) <= len(sample) or 2 * len(set(map(id, sample))) > len(sample):
        return None
    codes, addresses = pd.factorize(np.frombuffer(values.tobytes(), np.intp), size_hint=len(sample))
    row_indexes = np.empty(len(addresses), np.intp)
    row_indexes[codes] = np.arange(len(values))
    return codes.astype(np.int32), values[row_indexes]


def _convert_objects(
    values: Array, collection_types: tuple[type, ...] = _COLLECTION_TYPES
) -> Column:
    object_codes, objects = _find_distinct_objects(values) or (None, values)
    inferred_type = pd.api.types.infer_dtype(objects, skipna=True)
    if inferred_type.startswith("mixed"):
        value_types = set(map(type, objects))
        if any(issubclass(value_type, collection_types) for value_type in value_types):
            return _convert_collections(values)
        if any(issubclass(value_type, dict) for value_type in value_types):
            return _convert_records(values)
        if value_types & {bool, np.bool_}:
            # True equals 1, so factorization would merge the two.
            null_mask = pd.isna(objects)
            objects = np.array(list(map(format_scalar, objects)), object)
            objects[null_mask] = None
    codes, distinct_values = pd.factorize(objects)
    codes = codes.astype(np.int32)
    if object_codes is not None:
        codes = codes[object_codes]
    if inferred_type in ("integer", "floating", "mixed-integer-float", "boolean", "empty"):
        numbers = np.array(distinct_values.tolist())
        if numbers.dtype != object and numbers.tolist() == distinct_values.tolist():
            return create_dictionary_column(codes, convert_array(numbers))
    texts = distinct_values.tolist()
    if inferred_type != "string":
        texts = list(map(format_scalar, texts))
    return create_dictionary_column(codes, _create_string_column(texts))


def convert_array(values: Array, null_mask: Array | None = None) -> Column:
    """Converts the one-dimensional `values`. `null_mask` applies only to numbers and booleans."""
    dtype = values.dtype
    if dtype.kind == "b":
        return _create_column("b", len(values), [np.packbits(values, bitorder="little")], null_mask)
    if dtype.kind == "M":
        microseconds = values.astype("datetime64[us]").view(np.int64)
        return _create_column("tsu:", len(values), [microseconds], np.isnat(values))
    if dtype.kind not in "iuf":
        return _convert_objects(values.astype(object, copy=False))
    type_code = dtype.str[1:] if dtype.str[1:] in _NUMBER_FORMATS else "f8"
    native_values = values.astype(type_code, copy=False)
    return _create_column(_NUMBER_FORMATS[type_code], len(values), [native_values], null_mask)


def _borrow_arrow_array(chunked_array: Any) -> Column:
    has_single_chunk = chunked_array.num_chunks == 1
    array = chunked_array.chunk(0) if has_single_chunk else chunked_array.combine_chunks()
    capsules = array.__arrow_c_array__()
    schema = ArrowSchema.from_address(get_capsule_address(capsules[0], b"arrow_schema"))
    array = ArrowArray.from_address(get_capsule_address(capsules[1], b"arrow_array"))
    # The copies can be renamed, while the capsules release the originals.
    return Column(
        ArrowSchema.from_buffer_copy(schema), ArrowArray.from_buffer_copy(array), capsules
    )


def convert_series(series: Any) -> Column:
    """Converts a pandas Series or Index."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return convert_array(series.to_numpy())
    if isinstance(dtype, pd.CategoricalDtype):
        return create_dictionary_column(series.array.codes, convert_series(dtype.categories))
    if isinstance(dtype, pd.DatetimeTZDtype):
        return convert_array(series.array.tz_convert(None).to_numpy())
    if isinstance(dtype, pd.SparseDtype):
        return convert_array(np.asarray(series))
    if isinstance(series.array, pd.arrays.ArrowExtensionArray):
        chunked_array = series.array.__arrow_array__()
        if hasattr(chunked_array.type, "__arrow_c_schema__"):
            return _borrow_arrow_array(chunked_array)
    if dtype.kind in "biuf":
        values = series.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return convert_array(values, np.asarray(series.isna()))
    return convert_array(series.to_numpy(object))
