"""Reads the library's tables of query kinds and options, from which all keywords are derived."""

import functools
from collections.abc import Iterable
from ctypes import c_bool, c_char_p, c_size_t, c_void_p
from keyword import iskeyword
from typing import NamedTuple

from fedmine._library import declare_function, decode_text, encode_text, iterate_until_null

_get_query_kind = declare_function("fedmine_get_query_kind", c_char_p, c_size_t)
_get_query_option = declare_function("fedmine_get_query_option", c_void_p, c_char_p, c_size_t)
_get_source_option = declare_function("fedmine_get_source_option", c_void_p, c_size_t)
_get_option_name = declare_function("fedmine_option_get_name", c_char_p, c_void_p)
_get_option_argument = declare_function("fedmine_option_get_argument", c_char_p, c_void_p)
_get_option_help = declare_function("fedmine_option_get_help", c_char_p, c_void_p)
_is_option_repeatable = declare_function("fedmine_option_is_repeatable", c_bool, c_void_p)


class Option(NamedTuple):
    """A command-line option. `argument` names its value in help text, and is None for a flag."""

    name: str
    argument: str | None
    help_text: str
    is_repeatable: bool = False


# A mapping from keywords to their options.
OptionTable = dict[str, Option]


def format_keyword(option_name: str) -> str:
    """Returns the keyword for `option_name`, such as `min_support` or `with_`."""
    keyword = option_name.replace("-", "_")
    return keyword + "_" if iskeyword(keyword) else keyword


def _index_options(options: Iterable[Option]) -> OptionTable:
    return {format_keyword(option.name): option for option in options}


def _read_option(address: int) -> Option:
    argument = _get_option_argument(address)
    return Option(
        decode_text(_get_option_name(address)),
        argument and decode_text(argument),
        decode_text(_get_option_help(address)),
        _is_option_repeatable(address),
    )


QUERY_KINDS = [decode_text(name) for name in iterate_until_null(_get_query_kind)]
SOURCE_OPTIONS = _index_options(map(_read_option, iterate_until_null(_get_source_option)))
# These options are parameters of library functions, and so are in none of its tables.
LOCAL_OPTIONS = _index_options(
    [
        Option("hierarchy", "FILE", "A CSV file with the item hierarchy that --level refers to"),
        Option("max-memory", "SIZE", "The memory limit, as 512M or 8G (default: half of memory)"),
        Option("max-results", "N", "The maximum number of patterns (default 100000000)"),
    ]
)


@functools.cache
def get_query_options(query_kind: str) -> OptionTable:
    """Returns the options that queries of `query_kind` accept."""
    addresses = iterate_until_null(_get_query_option, encode_text(query_kind))
    return _index_options(map(_read_option, addresses))


@functools.cache
def get_local_query_options(query_kind: str) -> OptionTable:
    """Returns the options of a query of `query_kind` on data in this process."""
    return get_query_options(query_kind) | SOURCE_OPTIONS | LOCAL_OPTIONS


@functools.cache
def get_all_options() -> dict[str, Option]:
    """Returns the options of all query kinds and of sources, by command-line name."""
    return {
        option.name: option
        for query_kind in QUERY_KINDS
        for option in get_local_query_options(query_kind).values()
    }
