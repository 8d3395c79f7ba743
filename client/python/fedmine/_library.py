"""Loads libfedmine with ctypes, which releases the GIL during every call."""

import ctypes
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

_SONAME = "libfedmine.so.0"
# This dictionary maps each system library that libfedmine links to its Debian package.
_DEBIAN_PACKAGES = {
    "libcrypt.so": "libcrypt1",
    "libcrypto.so": "libssl3",
    "libcsv.so": "libcsv3",
    "libglib-2.0.so": "libglib2.0-0",
    "libinih.so": "libinih1",
    "libsqlite3.so": "libsqlite3-0",
    "libssl.so": "libssl3",
    "libxml2.so": "libxml2",
    "libxxhash.so": "libxxhash0",
    "libz.so": "zlib1g",
}


def _load_library() -> ctypes.CDLL:
    """Loads $FEDMINE_LIBRARY, the package's own library or the system's, in that order."""
    bundled_path = Path(__file__).with_name(_SONAME)
    path = os.environ.get("FEDMINE_LIBRARY") or (bundled_path if bundled_path.exists() else _SONAME)
    try:
        # RTLD_LOCAL hides the library's dependencies from extension modules that load later.
        return ctypes.CDLL(os.fspath(path), mode=os.RTLD_LOCAL)
    except OSError as error:
        remedies = [
            f"install that library, on Debian or Ubuntu with `sudo apt install {package}`"
            for file_prefix, package in _DEBIAN_PACKAGES.items()
            if file_prefix in str(error)
        ] or [f"reinstall the package with pip, or set FEDMINE_LIBRARY to the path of {_SONAME}"]
        raise ImportError(f"cannot load libfedmine: {error}; {remedies[0]}") from error


_library = _load_library()


def declare_function(name: str, return_type: Any, *parameter_types: Any) -> Callable[..., Any]:
    """Returns the library function `name`, with the given ctypes signature."""
    function = _library[name]
    function.restype = return_type
    function.argtypes = parameter_types
    return function


class Handle:
    """Owns a library object, and is accepted by ctypes as a pointer to it.

    The object is freed with the last reference, so a thread that still uses it keeps it valid.
    `dependencies` holds the Python objects whose memory the library object borrows.
    """

    def __init__(self, address: int, free_object: Callable[..., None]) -> None:
        self._as_parameter_ = ctypes.c_void_p(address)
        self._free_object = free_object
        self.dependencies: list[object] = []

    def __del__(self) -> None:
        self._free_object(self._as_parameter_)


def encode_text(text: str) -> bytes:
    """Returns `text` as a C string. Raises ValueError if it contains a NUL character."""
    if "\0" in text:
        raise ValueError(f"{text!r} contains a NUL character, which fedmine does not support")
    return text.encode(errors="surrogateescape")


def decode_text(text: bytes) -> str:
    """Returns the C string `text`, in which a path may contain invalid UTF-8."""
    return text.decode(errors="replace")


def encode_text_array(texts: Sequence[str]) -> "ctypes.Array[ctypes.c_char_p]":
    """Returns `texts` as a NULL-terminated array of C strings."""
    return (ctypes.c_char_p * (len(texts) + 1))(*map(encode_text, texts))


def iterate_until_null(get_element: Callable[..., Any], *arguments: object) -> Iterator[Any]:
    """Yields `get_element(*arguments, index)` for ascending indexes, until it returns NULL."""
    elements = (get_element(*arguments, index) for index in itertools.count())
    return itertools.takewhile(lambda element: element is not None, elements)


def get_version() -> str:
    """Returns the version of the loaded library."""
    return decode_text(declare_function("fedmine_get_version", ctypes.c_char_p)())
