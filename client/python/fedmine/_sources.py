"""Adds Python objects to a FedmineDataset as sites."""

import contextlib
import ctypes
import importlib.util
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from ctypes import c_bool, c_char_p, c_void_p
from pathlib import Path
from typing import Any

from fedmine._arrow import STREAM_CAPSULE_NAME, get_capsule_address
from fedmine._column_keywords import find_unused_labels, resolve_numeric_labels
from fedmine._frames import FrameLibrary
from fedmine._graphs import write_categories, write_graphml
from fedmine._keywords import format_settings
from fedmine._library import Handle, declare_function, encode_text, encode_text_array
from fedmine._messages import call_checked
from fedmine._options import SOURCE_OPTIONS, OptionTable
from fedmine.errors import BadRequestError

_create_dataset = declare_function("fedmine_dataset_new", c_void_p)
_free_dataset = declare_function("fedmine_dataset_free", None, c_void_p)
_add_source = declare_function(
    "fedmine_dataset_add_source", c_bool, c_void_p, c_char_p, c_char_p, c_void_p, c_void_p
)
_add_arrow_stream = declare_function(
    "fedmine_dataset_add_arrow_stream", c_bool, c_void_p, c_char_p, c_void_p, c_void_p, c_void_p
)
_add_arrow_batch = declare_function(
    "fedmine_dataset_add_arrow_batch",
    c_bool,
    *(c_void_p, c_char_p, c_void_p, c_void_p, c_bool, c_void_p, c_void_p),
)

_DEFAULT_SITE_NAME = "data"


def is_instance_of(value: object, module_name: str, *class_names: str) -> bool:
    """Tests `value` against classes of an optional package, without importing the package."""
    module = sys.modules.get(module_name)
    return module is not None and isinstance(
        value, tuple(getattr(module, name) for name in class_names)
    )


def _is_installed(module_name: str) -> bool:
    return importlib.util.find_spec(module_name) is not None


def _require_pandas(purpose: str) -> None:
    if not _is_installed("pandas"):
        raise ImportError(f"{purpose} requires pandas; run `pip install pandas`", name="pandas")


def _is_path(data: object) -> bool:
    return isinstance(data, str | bytes | os.PathLike)


def _is_graph_list(data: Any) -> bool:
    return (
        isinstance(data, list | tuple)
        and len(data) > 0
        and is_instance_of(data[0], "networkx", "Graph")
    )


def _format_polars_objects(frame: Any) -> Any:
    """Converts the Object columns of `frame` to text, because polars exports their addresses."""
    polars = sys.modules["polars"]
    text_columns = [
        polars.Series(name, [None if cell is None else str(cell) for cell in frame[name]])
        for name, dtype in frame.schema.items()
        if dtype == polars.Object
    ]
    return frame.with_columns(text_columns) if text_columns else frame


def _normalize_source(data: Any) -> Any:
    """Returns `data` in a form that can be inspected without consuming it."""
    if is_instance_of(data, "networkx", "Graph"):
        return [data]
    if is_instance_of(data, "polars", "LazyFrame"):
        data = data.collect()
    if is_instance_of(data, "polars", "Series"):
        data = data.to_frame()
    if is_instance_of(data, "polars", "DataFrame"):
        return _format_polars_objects(data)
    if is_instance_of(data, "pyarrow", "Array", "ChunkedArray"):
        return sys.modules["pyarrow"].table({"items": data})
    is_iterator = isinstance(data, Iterator) and not hasattr(data, "__arrow_c_stream__")
    return list(data) if is_iterator or isinstance(data, type({}.values())) else data


def split_sites(data: Any) -> dict[str, Any]:
    """Returns the source of each site of `data` by site name."""
    if isinstance(data, Mapping) and not hasattr(data, "tocsr"):
        sites = {str(name): _normalize_source(source) for name, source in data.items()}
        if len(sites) < len(data):
            raise BadRequestError(f"the site names {list(data)} are not distinct as strings")
        return sites
    # A server address may contain a user name, and so is not used as the site name.
    is_file = _is_path(data) and os.path.exists(data)
    site_name = Path(os.fsdecode(data)).stem.encode(errors="replace").decode() if is_file else ""
    return {site_name or _DEFAULT_SITE_NAME: _normalize_source(data)}


def select_frame_library(sites: Mapping[str, object]) -> FrameLibrary:
    """Returns "polars" if all `sites` are polars frames or pandas is not installed."""
    is_polars = all(is_instance_of(source, "polars", "DataFrame") for source in sites.values())
    if (sites and is_polars) or (not _is_installed("pandas") and _is_installed("polars")):
        return "polars"
    _require_pandas("returning a data frame")
    return "pandas"


def infer_keywords(
    sites: Mapping[str, Any], options: OptionTable, keywords: Mapping[str, object]
) -> Mapping[str, object]:
    """Returns `keywords`, with `directed` defaulting to that of the NetworkX graphs in `sites`."""
    if "directed" not in options or keywords.get("directed") is not None:
        return keywords
    directions = {
        graph.is_directed()
        for source in filter(_is_graph_list, sites.values())
        for graph in source
        if is_instance_of(graph, "networkx", "Graph")
    }
    if len(directions) > 1:
        raise BadRequestError(
            "directed: the data has both directed and undirected graphs; specify True or False",
            "directed",
        )
    return {**keywords, "directed": True in directions}


def _encode_settings(keywords: Mapping[str, object]) -> object:
    settings = format_settings(SOURCE_OPTIONS, keywords)
    return encode_text_array([text for setting in settings for text in setting])


def _create_temporary_path(file_name: str, cleanup_stack: contextlib.ExitStack) -> Path:
    return Path(cleanup_stack.enter_context(tempfile.TemporaryDirectory()), file_name)


def _prepare_arrow_table(table: Any, keywords: dict[str, Any], skips_unused_columns: bool) -> Any:
    """Returns the table to export for `table`, and resolves the column labels in `keywords`."""
    is_polars = is_instance_of(table, "polars", "DataFrame")
    labels = table.columns if is_polars else getattr(getattr(table, "schema", None), "names", [])
    resolve_numeric_labels(labels, keywords)
    if not (is_polars and skips_unused_columns):
        return table
    # Exporting a polars frame copies each column that has several chunks.
    null_literal = sys.modules["polars"].lit(None)
    return table.with_columns(map(null_literal.alias, find_unused_labels(labels, keywords)))


def _add_site(
    dataset: Handle,
    site_name: str,
    source: Any,
    keywords: dict[str, Any],
    cleanup_stack: contextlib.ExitStack,
    query_kind: str | None,
) -> None:
    site = encode_text(site_name)
    # A graph query infers its columns, and an upload sends all of them.
    skips_unused_columns = query_kind not in (None, "graphs")
    categories = keywords.get("categories")
    if isinstance(categories, Iterable) and not _is_path(categories):
        keywords["categories"] = _create_temporary_path("categories", cleanup_stack)
        write_categories(categories, keywords["categories"])
    if _is_graph_list(source):
        graphml_path = _create_temporary_path("graphs.graphml", cleanup_stack)
        write_graphml(source, graphml_path)
        source = graphml_path
    if _is_path(source):
        path = encode_text(os.fsdecode(source))
        call_checked(_add_source, dataset, site, path, _encode_settings(keywords))
    elif hasattr(source, "__arrow_c_stream__") and not is_instance_of(
        source, "pandas", "DataFrame", "Series"
    ):
        source = _prepare_arrow_table(source, keywords, skips_unused_columns)
        settings, capsule = _encode_settings(keywords), source.__arrow_c_stream__()
        stream_address = get_capsule_address(capsule, STREAM_CAPSULE_NAME)
        call_checked(_add_arrow_stream, dataset, site, stream_address, settings)
    else:
        _require_pandas(f"reading data of type {type(source).__name__}")
        # The import is deferred because _tables imports pandas, which is optional.
        from fedmine._tables import convert_table

        table = convert_table(source, keywords, query_kind == "sequences", skips_unused_columns)
        dataset.dependencies.append(table)
        call_checked(
            _add_arrow_batch,
            *(dataset, site, ctypes.byref(table.batch.schema), ctypes.byref(table.batch.array)),
            table.has_integer_names,
            _encode_settings(table.default_keywords | keywords),
        )


def create_dataset(
    sites: Mapping[str, object],
    keywords: Mapping[str, Any],
    cleanup_stack: contextlib.ExitStack,
    query_kind: str | None = None,
) -> Handle:
    """Returns a FedmineDataset of `sites`, which are read with the source options in `keywords`.

    Closing `cleanup_stack` deletes the temporary files that the dataset refers to. `query_kind` is
    that of the local query that reads the dataset, or None for an upload or an append.
    """
    dataset = Handle(_create_dataset(), _free_dataset)
    categories = keywords.get("categories")
    if categories is not None and len(sites) > 1 and not isinstance(categories, Mapping):
        raise BadRequestError(
            "categories: for several sites, specify a dict with one entry per site", "categories"
        )
    for site_name, source in sites.items():
        site_keywords = {
            keyword: value
            for keyword, value in keywords.items()
            if keyword in SOURCE_OPTIONS and value is not None
        }
        if isinstance(categories, Mapping):
            site_keywords["categories"] = categories.get(site_name)
        _add_site(dataset, site_name, source, site_keywords, cleanup_stack, query_kind)
    return dataset
