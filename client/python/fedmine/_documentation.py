"""Derives the docstrings and type annotations of the query functions from the option tables."""

import functools

from fedmine._keywords import CSV_RECORD_ARGUMENT
from fedmine._messages import translate_options
from fedmine._options import Option, OptionTable

_TYPES_BY_ARGUMENT = {
    None: "bool",
    "N": "int",
    "K": "int",
    "SHARE": "float | Fraction | Decimal | str",
    "X": "float | Fraction | Decimal | str",
    "TIME": "date | timedelta | int | str",
    "FILE": "PathLike[str] | str",
    "yes|no": "bool",
    CSV_RECORD_ARGUMENT: "Iterable[int | str] | str",
}


@functools.cache
def _format_help_text(option: Option) -> str:
    help_text = translate_options(option.help_text)
    return help_text[0].upper() + help_text[1:] + ("; also a list" if option.is_repeatable else "")


def format_docstring(query_kind: str, options: OptionTable) -> str:
    """Returns the docstring of the function for `query_kind`, whose keywords are `options`."""
    lines = [f"    {keyword}: {_format_help_text(option)}." for keyword, option in options.items()]
    lines.append(
        "    output: A file to write the result to, in the format that its extension names."
    )
    summary = f"Runs the query `fedmine {query_kind}`, and returns one row per pattern."
    return "\n".join([summary, "", "Keyword Args:", *lines])


def format_annotation(option: Option) -> str:
    """Returns the type of the keyword for `option`."""
    argument = option.argument or ""
    annotation = _TYPES_BY_ARGUMENT.get(option.argument, "int | str")
    if "|" in argument and argument not in _TYPES_BY_ARGUMENT:
        annotation = f"Literal{argument.split('|')}"
    if option.name == "categories":
        annotation += " | Mapping[str, Any] | Iterable[object]"
    elif "=" in argument:
        annotation += " | Mapping[str, object] | Iterable[str]"
    elif option.is_repeatable:
        annotation += f" | Iterable[{annotation}]"
    return annotation + " | None"
