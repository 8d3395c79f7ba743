"""The structs of the Arrow C interfaces, and their exchange in PyCapsules."""

import ctypes
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int64, c_void_p, py_object

_ReleaseCallback = CFUNCTYPE(None, c_void_p)
_ReadCallback = CFUNCTYPE(c_int, c_void_p, c_void_p)
_create_capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_get_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
STREAM_CAPSULE_NAME = b"arrow_array_stream"


class ArrowStruct(ctypes.Structure):
    """The base class of the structs that have a release callback."""

    def close(self) -> None:
        """Releases the struct, unless it has been moved or released."""
        if self.release:
            self.release(ctypes.addressof(self))


class ArrowSchema(ArrowStruct):
    """The type of an array."""


class ArrowArray(ArrowStruct):
    """The buffers of an array."""


class ArrowArrayStream(ArrowStruct):
    """A sequence of record batches, which implements the Arrow PyCapsule protocol."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Returns a capsule that borrows this struct, so the consumer must move it at once."""
        return _create_capsule(ctypes.addressof(self), STREAM_CAPSULE_NAME, None)

    def __del__(self) -> None:
        self.close()


ArrowSchema._fields_ = [
    ("format", c_char_p),
    ("name", c_char_p),
    ("metadata", c_void_p),
    ("flags", c_int64),
    ("n_children", c_int64),
    ("children", POINTER(POINTER(ArrowSchema))),
    ("dictionary", POINTER(ArrowSchema)),
    ("release", _ReleaseCallback),
    ("private_data", c_void_p),
]
ArrowArray._fields_ = [
    ("length", c_int64),
    ("null_count", c_int64),
    ("offset", c_int64),
    ("n_buffers", c_int64),
    ("n_children", c_int64),
    ("buffers", POINTER(c_void_p)),
    ("children", POINTER(POINTER(ArrowArray))),
    ("dictionary", POINTER(ArrowArray)),
    ("release", _ReleaseCallback),
    ("private_data", c_void_p),
]
ArrowArrayStream._fields_ = [
    ("get_schema", _ReadCallback),
    ("get_next", _ReadCallback),
    ("get_last_error", c_void_p),
    ("release", _ReleaseCallback),
    ("private_data", c_void_p),
]


def get_capsule_address(capsule: object, capsule_name: bytes) -> int:
    """Returns the address of the struct in `capsule`. Raises ValueError if the name differs."""
    return int(_get_capsule_pointer(capsule, capsule_name))
