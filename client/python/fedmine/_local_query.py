"""Runs a query on data in this process."""

import contextlib
import os
from collections.abc import Mapping
from ctypes import c_char_p, c_void_p
from typing import Any

from fedmine._frames import run_to_frame
from fedmine._keywords import create_query
from fedmine._library import declare_function
from fedmine._messages import call_checked
from fedmine._options import get_query_options
from fedmine._output_file import OutputPath
from fedmine._sources import (
    create_dataset,
    infer_keywords,
    is_instance_of,
    select_frame_library,
    split_sites,
)
from fedmine._task import Task
from fedmine.errors import BadRequestError

_set_hierarchy = declare_function("fedmine_dataset_set_hierarchy", None, c_void_p, c_char_p)
_run_task = declare_function(
    "fedmine_task_run_compact", c_void_p, c_void_p, c_void_p, c_void_p, c_void_p
)


def _check_event_times(sites: Mapping[str, object], keywords: Mapping[str, object]) -> None:
    """Rejects times and durations in `keywords` if a site is a list, whose events have no times."""
    has_list = any(
        isinstance(source, list | tuple) or is_instance_of(source, "pandas", "Series")
        for source in sites.values()
    )
    if not has_list or keywords.get("sequence_column") is not None:
        return
    for keyword in ("min_gap", "max_gap", "max_span", "from_", "before"):
        value = keywords.get(keyword)
        is_event_count = keyword.endswith(("gap", "span")) and str(value).isdecimal()
        if value is not None and not is_event_count:
            raise BadRequestError(
                f"{keyword}: {value!r} requires event times, which a list does not have; specify "
                "a table with time_column, or a gap or span as a number of events",
                keyword,
            )


def run_local_query(
    query_kind: str,
    data: object,
    keywords: Mapping[str, Any],
    progress: bool | None,
    output: OutputPath,
) -> Any:
    """Returns the data frame of the query of `query_kind` with `keywords` on `data`."""
    sites = split_sites(data)
    if query_kind == "sequences":
        _check_event_times(sites, keywords)
    query = create_query(query_kind, infer_keywords(sites, get_query_options(query_kind), keywords))
    task = Task(keywords.get("max_memory"), keywords.get("max_results"))
    with contextlib.ExitStack() as cleanup_stack:
        dataset = create_dataset(sites, keywords, cleanup_stack, query_kind)
        if keywords.get("hierarchy") is not None:
            _set_hierarchy(dataset, os.fsencode(keywords["hierarchy"]))
        return run_to_frame(
            task,
            lambda: call_checked(_run_task, task, dataset, query),
            select_frame_library(sites),
            progress,
            output,
        )
