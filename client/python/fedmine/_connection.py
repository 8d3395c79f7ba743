"""The connection to a proxy, with its queries, sites, uploads, appends and jobs."""

import contextlib
import datetime
import os
from collections.abc import Callable, Iterable, Mapping
from ctypes import c_bool, c_char_p, c_int, c_void_p
from typing import TYPE_CHECKING, Any, Self, get_args

from fedmine._frames import FrameLibrary, ItemType, emit_note_warnings
from fedmine._jobs import Job, check_integer_range
from fedmine._keywords import check_keywords, create_query, format_settings
from fedmine._knowledge import KnowledgeBase
from fedmine._library import Handle, declare_function, decode_text, encode_text
from fedmine._messages import call_checked
from fedmine._options import QUERY_KINDS, SOURCE_OPTIONS, Option, get_query_options
from fedmine._proxy_calls import (
    ProxyCaller,
    create_proxy_task,
    declare_proxy_function,
    encode_settings,
)
from fedmine._queries import QueryMethods
from fedmine._sources import create_dataset, select_frame_library, split_sites
from fedmine.errors import BadConfigurationError, BadRequestError

if TYPE_CHECKING:
    import pandas

_create_connection = declare_function(
    "fedmine_connection_new", c_void_p, c_char_p, c_void_p, c_void_p
)
_free_connection = declare_function("fedmine_connection_free", None, c_void_p)
_get_url = declare_function("fedmine_connection_get_url", c_char_p, c_void_p)
_get_user = declare_function("fedmine_connection_get_user", c_char_p, c_void_p)
_run_query = declare_proxy_function("run_query", c_char_p, c_void_p)
_list_sites = declare_proxy_function("list_sites", c_char_p)
_list_jobs = declare_proxy_function("list_jobs", c_char_p)
_submit_job = declare_proxy_function("submit_job", c_char_p, c_void_p, c_int)
_upload_data = declare_proxy_function("upload", c_char_p, c_void_p, c_void_p)
_append_data = declare_proxy_function("append", c_char_p, c_void_p, c_void_p)
_list_uploads = declare_proxy_function("list_uploads", c_char_p, c_char_p)
_remove_upload = declare_proxy_function(
    "remove_upload", c_char_p, c_char_p, c_char_p, return_type=c_bool
)

_TRANSFER_OPTIONS = {
    "id": Option("id", "ID", ""),
    "replace": Option("replace", None, ""),
    "retry": Option("retry", "TIME", ""),
    "events": Option("events", None, ""),
    "key_column": Option("key-column", "COLUMN", ""),
    "field_column": Option("field-column", "COLUMN", "", is_repeatable=True),
}

FilePath = str | os.PathLike[str]


class Connection(QueryMethods):
    """A connection to a proxy, which `connect` creates. Threads may share it.

    Each query function of the package is also a method, which takes a dataset's name as its data.
    """

    def __init__(self, handle: Handle, frame_library: FrameLibrary, item_type: ItemType) -> None:
        self._caller = ProxyCaller(handle, frame_library, item_type)
        self.url = decode_text(_get_url(handle))
        self.user = decode_text(_get_user(handle))
        self.knowledge = KnowledgeBase(self._caller)

    def __repr__(self) -> str:
        # The URL in a configuration file may contain user information.
        scheme, _, location = self.url.partition("://")
        return f"<fedmine.Connection to {scheme}://{location.rpartition('@')[2]} as {self.user}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_details: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the sockets once the running calls have returned. Later calls raise ValueError."""
        self._caller.connection = None

    def _run_query(self, query_kind: str, dataset: str | None, keywords: Mapping[str, Any]) -> Any:
        query_keywords = dict(keywords)
        progress = query_keywords.pop("progress", None)
        output = query_keywords.pop("output", None)
        query = _create_checked_query(query_kind, dataset, query_keywords)
        return self._caller.request_result(
            _run_query, dataset, query, progress=progress, output=output
        )

    def _request_listing(self, function: Callable[..., Any], *names: object) -> "pandas.DataFrame":
        table = self._caller.request_table(function, *names)
        frame: pandas.DataFrame = self._caller.convert_table(table)
        return frame

    def list_datasets(self) -> list[str]:
        """Returns the sorted names of the datasets that the user may read."""
        return sorted(set(self._caller.request_table(_list_sites, None).columns["dataset"]))

    def list_sites(self, dataset: str | None = None) -> "pandas.DataFrame":
        """Returns the state and size of each site of `dataset`, or of all datasets."""
        return self._request_listing(_list_sites, dataset)

    def submit_job(
        self, query_kind: str, dataset: str | None = None, *, priority: int = 0, **keywords: Any
    ) -> Job:
        """Queues a query of `query_kind`, such as "rules", with that query's `keywords`."""
        if query_kind not in QUERY_KINDS:
            raise BadRequestError(
                f"query_kind: {query_kind!r} is not one of {', '.join(QUERY_KINDS)}", "query_kind"
            )
        query = _create_checked_query(query_kind, dataset, keywords)
        priority = check_integer_range("priority", priority)
        table = self._caller.request_table(_submit_job, dataset, query, priority)
        return self.get_job(table.get_first_row()["id"])

    def get_job(self, job_id: str) -> Job:
        """Returns the handle of the job `job_id`, without contacting the proxy."""
        return Job(self._caller, str(job_id))

    def list_jobs(self, dataset: str | None = None) -> "pandas.DataFrame":
        """Returns the status of each job on `dataset`, or on all datasets."""
        return self._request_listing(_list_jobs, dataset)

    def _transfer_data(
        self,
        function: Callable[..., Any],
        data: object,
        dataset: str,
        site: str,
        source_keywords: Mapping[str, object],
        **transfer_keywords: object,
    ) -> dict[str, Any]:
        if isinstance(data, Mapping) and not hasattr(data, "tocsr"):
            raise TypeError("data must be one path or table; make one call for each site")
        options = encode_settings(format_settings(_TRANSFER_OPTIONS, transfer_keywords))
        with contextlib.ExitStack() as cleanup_stack:
            source = create_dataset(split_sites({site: data}), source_keywords, cleanup_stack)
            table = self._caller.request_table(function, str(dataset), source, options)
        emit_note_warnings(table.notes)
        return table.get_first_row() | {"notes": table.notes}

    def upload(
        self,
        data: object,
        *,
        dataset: str,
        site: str,
        id: str | None = None,
        replace: bool = False,
        **keywords: Any,
    ) -> dict[str, Any]:
        """Adds the path or table `data` to `dataset` at `site`, and creates a missing dataset.

        `keywords` are source options. Returns the upload's `id`, `outcome`, `baskets` and `notes`.
        """
        check_keywords("upload", SOURCE_OPTIONS, keywords)
        return self._transfer_data(
            _upload_data, data, dataset, site, keywords, id=id, replace=replace
        )

    def append(
        self,
        data: object,
        *,
        dataset: str,
        site: str,
        id: str | None = None,
        retry: str | datetime.timedelta | None = None,
        events: bool = False,
        key_column: str | None = None,
        field_column: str | Iterable[str] | None = None,
        **keywords: Any,
    ) -> dict[str, Any]:
        """Appends the path or table `data` to the stream `dataset` at `site`.

        `keywords` are source options, and the other parameters are those of `fedmine append`.
        Returns `notes` and the basket counts `accepted`, `duplicate`, `filtered`, `late`, `shed`.
        """
        check_keywords("append", SOURCE_OPTIONS, keywords)
        return self._transfer_data(
            _append_data,
            data,
            dataset,
            site,
            keywords,
            id=id,
            retry=retry,
            events=events,
            key_column=key_column,
            field_column=field_column,
        )

    def list_uploads(
        self, dataset: str | None = None, *, site: str | None = None
    ) -> "pandas.DataFrame":
        """Returns the uploads of `dataset`, at `site` or at all sites."""
        return self._request_listing(_list_uploads, dataset, site)

    def remove_upload(self, upload_id: str, *, dataset: str, site: str) -> None:
        """Deletes an upload, with the cached results and job results of its dataset."""
        task, names = create_proxy_task(), (str(dataset), str(site), str(upload_id))
        task.run(lambda: self._caller.call_function(_remove_upload, task, *names))


def _create_checked_query(query_kind: str, dataset: object, keywords: Mapping[str, Any]) -> Handle:
    if not isinstance(dataset, str | None):
        raise TypeError(
            f"dataset must be the name of a dataset at the proxy, not a {type(dataset).__name__}; "
            f"call upload() first, or fedmine.{query_kind}() for local data"
        )
    check_keywords(query_kind, get_query_options(query_kind), keywords)
    return create_query(query_kind, keywords)


def _encode_secret_settings(**settings: object) -> object:
    """Returns the C array of the `settings` that are not None, or None if one cannot be encoded."""
    try:
        return encode_settings(
            (name, os.fsdecode(value) if isinstance(value, bytes | os.PathLike) else str(value))
            for name, value in settings.items()
            if value is not None
        )
    except ValueError:
        # The exception is discarded because its message and its frames contain the value.
        return None


def connect(
    config: FilePath | None = None,
    *,
    url: str | None = None,
    user: str | None = None,
    password: str | None = None,
    authority: FilePath | None = None,
    timeout: int | None = None,
    frame_library: FrameLibrary | None = None,
    item_type: ItemType = str,
) -> Connection:
    """Returns a connection to a proxy. The first call opens a socket and authenticates.

    `config` is a client.conf, by default $FEDMINE_CONFIG or ~/.config/fedmine/client.conf. The
    keywords override its settings; with `url` and without `config`, no file is read. `authority`
    is the file of CA certificates, and `timeout` the seconds for which the proxy may be silent.
    Results are frames of `frame_library`, by default pandas if it is installed. Sites store items
    as text, so they are returned as `item_type`, which is str or int.
    """
    settings = _encode_secret_settings(
        url=url, user=user, password=password, authority=authority, timeout=timeout
    )
    # Debuggers and error reporters print the local variables of each frame in a traceback.
    del url, password
    if settings is None:
        raise BadConfigurationError("a connection setting contains a NUL or invalid character")
    frame_library = frame_library or select_frame_library({})
    if frame_library not in get_args(FrameLibrary):
        raise BadRequestError(
            f"frame_library: {frame_library!r} is not 'pandas' or 'polars'", "frame_library"
        )
    if item_type not in (str, int):
        raise BadRequestError(f"item_type: {item_type!r} is not str or int", "item_type")
    config_path = None if config is None else encode_text(os.fsdecode(config))
    handle = Handle(call_checked(_create_connection, config_path, settings), _free_connection)
    return Connection(handle, frame_library, item_type)
