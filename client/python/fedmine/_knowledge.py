"""The saved results in a proxy's knowledge base."""

import ctypes
import datetime
from collections.abc import Iterable, Mapping
from ctypes import c_bool, c_char_p, c_void_p
from typing import TYPE_CHECKING, Any

from fedmine._frames import run_to_frame
from fedmine._keywords import check_keywords, create_query, format_settings
from fedmine._library import Handle
from fedmine._options import Option, get_query_options
from fedmine._output_file import OutputPath
from fedmine._proxy_calls import (
    ProxyCaller,
    create_proxy_task,
    declare_proxy_function,
    encode_settings,
    read_table,
)
from fedmine.errors import BadRequestError

if TYPE_CHECKING:
    import pandas

_run_knowledge_command = declare_proxy_function(
    "run_knowledge_command", c_char_p, *[c_void_p] * 4, return_type=c_bool
)

Items = str | int | Iterable[str | int] | None
Timestamp = str | datetime.date | None


def _format_knowledge_settings(keywords: Mapping[str, object]) -> list[tuple[str, str]]:
    """Returns the option names and texts of `keywords`, which the proxy validates."""
    options = {
        keyword: Option(keyword, None if isinstance(value, bool) else "TEXT", "", True)
        for keyword, value in keywords.items()
    }
    return format_settings(options, keywords)


class KnowledgeBase:
    """A tree of containers, each with the versions that queries with `save=PATH` have added.

    A `path` may end in `@N` to select version N; otherwise it selects the latest version.
    """

    def __init__(self, caller: ProxyCaller) -> None:
        self._caller = caller

    def _run_command(
        self,
        command: str,
        query: Handle | None = None,
        output: OutputPath = None,
        **keywords: object,
    ) -> "pandas.DataFrame":
        task, result_pointer, table_pointer = create_proxy_task(), c_void_p(), c_void_p()
        arguments = [command, encode_settings(_format_knowledge_settings(keywords)), query]
        arguments += [ctypes.byref(result_pointer), ctypes.byref(table_pointer)]
        task.run(lambda: self._caller.call_function(_run_knowledge_command, task, *arguments))
        frame: pandas.DataFrame
        if table_pointer.value is not None:
            frame = self._caller.convert_table(read_table(table_pointer.value))
            if output is not None:
                raise BadRequestError(
                    "output: the saved version is a table, not a query result; omit output",
                    "output",
                )
        else:
            frame = run_to_frame(
                task,
                lambda: result_pointer.value or 0,
                self._caller.frame_library,
                output=output,
                item_type=self._caller.item_type,
            )
        return frame

    def list_versions(
        self,
        path: str | None = None,
        *,
        question: str | None = None,
        algorithm: str | None = None,
        parameter: str | Iterable[str] | None = None,
        item: Items = None,
        since: Timestamp = None,
        until: Timestamp = None,
        covers: Timestamp = None,
        latest: bool | None = None,
    ) -> "pandas.DataFrame":
        """Returns the versions under `path` that pass the filters of `fedmine knowledge list`."""
        return self._run_command(
            "list",
            path=path,
            question=question,
            algorithm=algorithm,
            parameter=parameter,
            item=item,
            since=since,
            until=until,
            covers=covers,
            latest=latest,
        )

    def open_version(self, path: str, *, output: OutputPath = None) -> "pandas.DataFrame":
        """Returns the saved result or table at `path`. A result is also written to `output`."""
        return self._run_command("show", output=output, path=path)

    def compare_versions(
        self, path: str, later_path: str | None = None, *, measure: str | None = None
    ) -> "pandas.DataFrame":
        """Returns the patterns that differ from `path` to `later_path` in `measure`.

        Without `later_path`, compares the last two versions at `path`.
        """
        return self._run_command("compare", path=path, other=later_path, measure=measure)

    def follow_pattern(
        self, path: str | None = None, *, item: Items, consequent: Items = None
    ) -> "pandas.DataFrame":
        """Returns the measures of one itemset or rule in each version under `path`."""
        return self._run_command("follow", path=path, item=item, consequent=consequent)

    def recommend_items(self, path: str, **keywords: Any) -> "pandas.DataFrame":
        """Recommends from the rules at `path`, with the keywords of `recommend`, such as `basket`.

        No site is queried.
        """
        check_keywords("recommend_items", get_query_options("recommend"), keywords)
        return self._run_command("recommend", create_query("recommend", keywords), path=path)

    def delete_versions(self, path: str, *, recursive: bool | None = None) -> "pandas.DataFrame":
        """Deletes the version `PATH@N`, or all versions at `path`, and returns what was deleted."""
        return self._run_command("delete", path=path, recursive=recursive)
