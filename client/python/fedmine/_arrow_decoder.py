"""Converts an exported result to NumPy arrays, for installations of pandas without pyarrow."""

import ctypes
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

from fedmine._arrow import ArrowArray, ArrowArrayStream, ArrowSchema
from fedmine.errors import MemoryLimitError

_NUMBER_TYPES = {b"i": np.int32, b"l": np.int64, b"g": np.float64}
# The approximate size in CPython of one element of a list array and of a struct array.
_OBJECT_BYTES = {b"+l": 72, b"+s": 192}
_POINTER_BYTES = 8


def _read_buffer(array: ArrowArray, format_string: bytes, length: int) -> npt.NDArray[Any]:
    """Returns a copy of the first `length` values or offsets of `array`."""
    dtype = np.dtype(_NUMBER_TYPES[format_string])
    return np.frombuffer(ctypes.string_at(array.buffers[1], length * dtype.itemsize), dtype)


def _iterate_children(
    schema: ArrowSchema, array: ArrowArray
) -> Iterator[tuple[ArrowSchema, ArrowArray]]:
    return ((schema.children[i][0], array.children[i][0]) for i in range(schema.n_children))


def _estimate_byte_count(schema: ArrowSchema, array: ArrowArray) -> int:
    """Returns the memory that the decoded `array` occupies."""
    element_bytes = _OBJECT_BYTES.get(schema.format, _POINTER_BYTES)
    child_bytes = sum(itertools.starmap(_estimate_byte_count, _iterate_children(schema, array)))
    return int(array.length * element_bytes + child_bytes)


class _ArrayDecoder:
    """Decodes arrays without nulls or offsets. Equal items share one Python object."""

    def __init__(self) -> None:
        self._dictionaries_by_address: dict[int, npt.NDArray[Any]] = {}

    def decode_array(self, schema: ArrowSchema, array: ArrowArray) -> npt.NDArray[Any]:
        """Returns the values of `array`, with lists and structs as Python objects."""
        if schema.format not in _OBJECT_BYTES:
            values = _read_buffer(array, schema.format, array.length)
            if schema.dictionary:
                values = self._decode_dictionary(array.dictionary[0])[values]
            return values
        children = {
            child_schema.name.decode(): self._decode_objects(child_schema, child_array)
            for child_schema, child_array in _iterate_children(schema, array)
        }
        cells: Iterator[object]
        if schema.format == b"+s":
            rows = zip(*children.values(), strict=True)
            cells = (dict(zip(children, row, strict=True)) for row in rows)
        else:
            offsets = _read_buffer(array, b"i", array.length + 1).tolist()
            cells = map(children["item"].__getitem__, map(slice, offsets, offsets[1:]))
        return np.fromiter(cells, object, array.length)

    def _decode_objects(self, schema: ArrowSchema, array: ArrowArray) -> list[object]:
        values = self.decode_array(schema, array)
        if schema.format == b"l":
            distinct_values, indexes = np.unique(values, return_inverse=True)
            values = distinct_values.astype(object)[indexes]
        objects: list[object] = values.tolist()
        return objects

    def _decode_dictionary(self, array: ArrowArray) -> npt.NDArray[Any]:
        address = array.buffers[2]
        if address not in self._dictionaries_by_address:
            offsets = _read_buffer(array, b"i", array.length + 1).tolist()
            text = ctypes.string_at(address, offsets[-1])
            names = [text[begin:end].decode() for begin, end in itertools.pairwise(offsets)]
            self._dictionaries_by_address[address] = np.array(names, object)
        return self._dictionaries_by_address[address]


def decode_stream(stream: ArrowArrayStream, memory_limit: int) -> dict[str, npt.NDArray[Any]]:
    """Returns the columns of `stream`, whose text type is FEDMINE_TEXT_DICTIONARY, by name.

    Raises MemoryLimitError if they exceed `memory_limit` bytes.
    """
    schema, batch, decoder = ArrowSchema(), ArrowArray(), _ArrayDecoder()
    chunks_by_name: dict[str, list[npt.NDArray[Any]]] = {}
    byte_count = 0
    try:
        stream.get_schema(ctypes.addressof(stream), ctypes.addressof(schema))
        while (
            stream.get_next(ctypes.addressof(stream), ctypes.addressof(batch)) == 0
            and batch.release
        ):
            columns = list(_iterate_children(schema, batch))
            byte_count += sum(itertools.starmap(_estimate_byte_count, columns))
            if byte_count > memory_limit:
                raise MemoryLimitError(
                    f"the result's Python lists exceed the memory limit of {memory_limit} bytes "
                    "(max_memory); install pyarrow, or raise min_support or min_count"
                )
            for column_schema, column_array in columns:
                chunks = chunks_by_name.setdefault(column_schema.name.decode(), [])
                chunks.append(decoder.decode_array(column_schema, column_array))
            batch.close()
    finally:
        batch.close()
        schema.close()
    return {name: np.concatenate(chunks) for name, chunks in chunks_by_name.items()}
