"""Converts the library's errors to exceptions whose messages name keywords instead of flags."""

import ctypes
import re
import shlex
from collections.abc import Callable
from ctypes import c_char_p, c_void_p
from typing import TypeVar

from fedmine._library import Handle, declare_function, decode_text
from fedmine._options import Option, format_keyword, get_all_options
from fedmine.errors import FedmineError

ReturnT = TypeVar("ReturnT")

_free_error = declare_function("fedmine_error_free", None, c_void_p)
_ERROR_GETTERS = [
    declare_function(f"fedmine_error_get_{field}", c_char_p, c_void_p)
    for field in ("code", "message", "option", "site")
]
_ERROR_CLASSES = {error_class.code: error_class for error_class in FedmineError.__subclasses__()}
_OPTIONS_LINE_PREFIX = "    options: "
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
# The first two alternatives match quoted user data and shell commands, which are not translated.
_OPTION_REFERENCE = re.compile(
    r"""
    "[^"\n]*" | `[^`\n]*`
    | (?<![\w/.-]) (?P<dashes>--)? (?P<name>[a-z]+(?:-[a-z]+)*) (?![\w/-]|\.\w)
      (?(dashes) (?:[ ](?!--)(?P<value>'[^'\n]*'|"[^"\n]*"|[^\s,;)]+(?:,[^\s,;)]+)*))? )
    """,
    re.VERBOSE,
)
_FUNCTION_WORDS = frozenset(
    "a an and are as for if in is not of on only or that the to with".split()
)


def _is_option_value(option: Option, word: str) -> bool:
    """Returns whether `word`, which follows `option` in a message, is its value and not prose."""
    if option.argument is None or word.startswith(("-", "(")) or word in _FUNCTION_WORDS:
        return False
    is_plain_word = word.isalpha() and word.islower()
    documented_words = re.findall(r"\w+", f"{option.argument} {option.help_text}")
    return not is_plain_word or word in documented_words or option.argument == "MEASURE"


def _format_argument(option: Option, value: str) -> str:
    is_literal = _NUMBER.fullmatch(value) or value == option.argument
    return f"{format_keyword(option.name)}={value if is_literal else repr(value)}"


def _translate_options_line(line: str) -> str:
    """Converts the options of one possible reading of a table to keyword arguments."""
    words = shlex.split(line.removeprefix(_OPTIONS_LINE_PREFIX))
    values_by_name: dict[str, list[str]] = {}
    for flag, value in zip(words[::2], words[1::2], strict=True):
        values_by_name.setdefault(flag.removeprefix("--"), []).append(value)
    return "    " + ", ".join(
        f"{format_keyword(name)}={values if len(values) > 1 else values[0]!r}"
        for name, values in values_by_name.items()
    )


def translate_options(message: str) -> str:
    """Rewrites the command-line options in `message` as keyword arguments."""
    options = get_all_options()

    def translate_reference(match: re.Match[str]) -> str:
        name, value = match["name"], match["value"]
        if name not in options or not (match["dashes"] or "-" in name):
            return match[0]
        option = options[name]
        if value is not None and _is_option_value(option, value):
            return _format_argument(option, value[1:-1] if value[0] in "'\"" else value)
        is_flag_reference = match["dashes"] and option.argument is None
        reference = format_keyword(name) + ("=True" if is_flag_reference else "")
        return reference if value is None else f"{reference} {translate_options(value)}"

    return "\n".join(
        _translate_options_line(line)
        if line.startswith(_OPTIONS_LINE_PREFIX)
        else _OPTION_REFERENCE.sub(translate_reference, line)
        for line in message.split("\n")
    )


def create_error(
    code: str, message: str, option_name: str | None = None, site: str | None = None
) -> FedmineError:
    """Returns the exception for a fault with `code`, which concerns `option_name` or `site`."""
    if not option_name:
        leading_name = re.match(r"(?:--)?([a-z-]+):", message)
        if leading_name and leading_name[1] in get_all_options():
            option_name = leading_name[1]
    keyword = format_keyword(option_name) if option_name else None
    message = translate_options(message)
    if keyword and not message.startswith(keyword):
        message = f"{keyword}: {message.removeprefix(f'{option_name}: ')}"
    if site and not message.startswith(site):
        message = f"site {site}: {message}"
    return _ERROR_CLASSES.get(code, FedmineError)(message, keyword, site or None)


def call_checked(function: Callable[..., ReturnT], *arguments: object) -> ReturnT:
    """Calls `function` with `arguments` and a FedmineError pointer, and raises any error."""
    error_pointer = c_void_p()
    return_value = function(*arguments, ctypes.byref(error_pointer))
    if error_pointer.value is None:
        return return_value
    error = Handle(error_pointer.value, _free_error)
    raise create_error(*(decode_text(get_field(error) or b"") for get_field in _ERROR_GETTERS))
