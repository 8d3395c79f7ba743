"""Converts keyword arguments to the option names and texts that the library parses."""

import csv
import datetime
import difflib
import io
import math
import numbers
import os
from collections.abc import Iterable, Mapping
from ctypes import c_bool, c_char_p, c_void_p
from fractions import Fraction

from fedmine._library import Handle, declare_function, encode_text
from fedmine._messages import call_checked
from fedmine._options import Option, OptionTable, format_keyword, get_query_options
from fedmine.errors import BadRequestError

_create_query = declare_function("fedmine_query_new", c_void_p, c_char_p, c_void_p)
_free_query = declare_function("fedmine_query_free", None, c_void_p)
_set_query_option = declare_function(
    "fedmine_query_set_option", c_bool, c_void_p, c_char_p, c_char_p, c_void_p
)

# A ratio of two basket counts has at most this denominator.
_MAX_DENOMINATOR = 2**32
_MAX_DECIMAL_LENGTH = 12
CSV_RECORD_ARGUMENT = "A,B"


def _format_threshold(number: float) -> str:
    """Returns the decimal literal or the quotient that was most likely rounded to `number`.

    Thresholds are compared exactly, so the rounding error of 5 / 9835 would exclude a count of 5.
    """
    text = repr(number)
    if len(text) <= _MAX_DECIMAL_LENGTH or not math.isfinite(number):
        return text
    for max_denominator in (2**16, 2**24, _MAX_DENOMINATOR):
        fraction = Fraction(number).limit_denominator(max_denominator)
        if math.isclose(fraction, number, rel_tol=1e-15):
            return f"{fraction.numerator}/{fraction.denominator}" if fraction != 1 else "1.0"
    return text


def _is_boolean(value: object) -> bool:
    """Returns whether `value` is a boolean of Python or of NumPy."""
    return type(value).__name__ in ("bool", "bool_")


def format_scalar(value: object) -> str:
    """Returns the text of `value`, as the library formats a cell of that type."""
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if _is_boolean(value):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def _format_value(option: Option, value: object) -> str:
    is_boolean = _is_boolean(value)
    if option.argument is None:
        if not is_boolean:
            keyword = format_keyword(option.name)
            raise BadRequestError(f"{keyword}: {value!r} is not True or False", keyword)
        return format_scalar(value)
    if is_boolean and option.argument == "yes|no":
        return "yes" if value else "no"
    if isinstance(value, bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds():.15g}s"
    if isinstance(value, float) and option.argument in ("SHARE", "X"):
        return _format_threshold(float(value))
    if isinstance(value, str | numbers.Number | datetime.date) or is_boolean:
        return format_scalar(value)
    if option.argument == CSV_RECORD_ARGUMENT and _is_collection(value):
        return _format_csv_record(value)
    keyword = format_keyword(option.name)
    raise BadRequestError(
        f"{keyword}: a value of type {type(value).__name__} is not supported; specify a string or "
        "a number",
        keyword,
    )


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _format_csv_record(cells: object) -> str:
    assert isinstance(cells, Iterable)
    record = io.StringIO()
    csv.writer(record).writerow(map(format_scalar, cells))
    return record.getvalue().removesuffix("\r\n")


def _format_values(option: Option, value: object) -> list[str]:
    """Returns one text for each occurrence of `option` that `value` represents."""
    if not (option.is_repeatable and isinstance(value, Iterable) and _is_collection(value)):
        return [_format_value(option, value)]
    if isinstance(value, Mapping):
        return [
            f"{name}={','.join(map(str, element)) if _is_collection(element) else element}"
            for name, element in value.items()
        ]
    elements = list(value)
    is_flat = elements and not any(map(_is_collection, elements))
    if is_flat and option.argument == CSV_RECORD_ARGUMENT:
        return [_format_csv_record(elements)]
    return [_format_value(option, element) for element in elements]


def check_keywords(function_name: str, options: OptionTable, keywords: Iterable[str]) -> None:
    """Raises TypeError if one of `keywords` is not in `options`."""
    for keyword in keywords:
        if keyword not in options:
            suggestions = difflib.get_close_matches(keyword, options, n=1)
            raise TypeError(
                f"{function_name}() got an unexpected keyword argument {keyword!r}"
                + "".join(f". Did you mean {suggestion!r}?" for suggestion in suggestions)
            )


def format_settings(options: OptionTable, keywords: Mapping[str, object]) -> list[tuple[str, str]]:
    """Returns the option name and text of each of `keywords` that is set and in `options`."""
    return [
        (options[keyword].name, text)
        for keyword, value in keywords.items()
        if keyword in options and value is not None
        for text in _format_values(options[keyword], value)
    ]


def create_query(query_kind: str, keywords: Mapping[str, object]) -> Handle:
    """Returns a FedmineQuery with those `keywords` that are options of `query_kind`."""
    query = Handle(call_checked(_create_query, encode_text(query_kind)), _free_query)
    for name, text in format_settings(get_query_options(query_kind), keywords):
        call_checked(_set_query_option, query, encode_text(name), encode_text(text))
    return query
