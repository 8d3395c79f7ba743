"""Interprets the source keywords that select columns, given the column labels of a table."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from fedmine._options import SOURCE_OPTIONS

# These source options can refer to a column within a longer text.
_EXPRESSION_KEYWORDS = frozenset({"where", "bins"})


def _list_column_keywords(keywords: Mapping[str, Any]) -> dict[str, list[Any]]:
    return {
        keyword: list(value) if isinstance(value, list | tuple) else [value]
        for keyword, value in keywords.items()
        if SOURCE_OPTIONS[keyword].argument == "COLUMN"
    }


def resolve_numeric_labels(labels: Sequence[Any], keywords: dict[str, Any]) -> None:
    """Replaces each column in `keywords` that is a numeric label with its 1-based position.

    The library reads both 2 and "2" as a position, whereas a data frame reads them as labels.
    """

    def resolve_column(column: object) -> object:
        is_numeric = isinstance(column, numbers.Integral) or str(column).isdecimal()
        return labels.index(column) + 1 if is_numeric and column in labels else column

    for keyword, columns in _list_column_keywords(keywords).items():
        positions = list(map(resolve_column, columns))
        keywords[keyword] = (
            positions if isinstance(keywords[keyword], list | tuple) else positions[0]
        )


def find_unused_labels(labels: Sequence[Any], keywords: Mapping[str, Any]) -> set[Any]:
    """Returns those `labels` whose cells cannot affect a query with the source `keywords`.

    The result is empty unless `keywords` select order lines, and all their columns by label.
    """
    if (
        not {"basket_column", "item_column"} <= keywords.keys()
        or keywords.get("layout", "long") != "long"
        or keywords.keys() & _EXPRESSION_KEYWORDS
    ):
        return set()
    columns = [column for group in _list_column_keywords(keywords).values() for column in group]
    if not all(isinstance(column, str) and column in labels for column in columns):
        return set()
    # The first column may have the label of a total row.
    return set(labels[1:]) - set(columns)
