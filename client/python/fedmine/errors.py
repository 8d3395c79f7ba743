"""The exceptions and warnings of fedmine. Each exception class corresponds to one fault code."""


class FedmineError(Exception):
    """The base class of all errors that libfedmine or a proxy reports.

    `code` is the stable fault code. `keyword` names the rejected keyword argument and `site` the
    site that failed; each is None if it does not apply.
    """

    code = "Internal"

    def __init__(self, message: str, keyword: str | None = None, site: str | None = None) -> None:
        super().__init__(message)
        self.keyword = keyword
        self.site = site


class BadRequestError(FedmineError, ValueError):
    """The value of a keyword, or a combination of keywords, is invalid."""

    code = "BadRequest"


class BadDataError(FedmineError, ValueError):
    """The input data is malformed or ambiguous."""

    code = "BadData"


class BadConfigurationError(FedmineError):
    """A configuration file is invalid."""

    code = "BadConfiguration"


class InputOutputError(FedmineError, OSError):
    """A file or database cannot be read or written."""

    code = "InputOutput"


class NotFoundError(FedmineError, LookupError):
    """A file, dataset, site or saved result does not exist."""

    code = "NotFound"


class UnauthorizedError(FedmineError):
    """The credentials were rejected."""

    code = "Unauthorized"


class ForbiddenError(FedmineError):
    """The user's permissions or a site's policy deny the request."""

    code = "Forbidden"


class UnreachableError(FedmineError, ConnectionError):
    """A proxy, site or database server is unreachable."""

    code = "Unreachable"


class ProtocolError(FedmineError):
    """A peer sent a malformed or unexpected message."""

    code = "Protocol"


class MemoryLimitError(FedmineError, MemoryError):
    """The query exceeds `max_memory`."""

    code = "MemoryLimit"


class ResultLimitError(FedmineError):
    """The result has more than `max_results` patterns."""

    code = "ResultLimit"


class CancelledError(FedmineError):
    """The job was cancelled."""

    code = "Cancelled"


class BusyError(FedmineError):
    """The server is overloaded, and a later retry may succeed."""

    code = "Busy"


class FedmineWarning(UserWarning):
    """A note about a result, such as the number of skipped rows or a chosen threshold."""


class IncompleteResultWarning(FedmineWarning):
    """The result omits the data of at least one site."""
