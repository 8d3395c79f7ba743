/* common/soap/http_status.h: HTTP status codes, and their mapping to client errors. */
#pragma once

#include <glib.h>

enum {
    HTTP_STATUS_OK = 200,
    HTTP_STATUS_MULTIPLE_CHOICES = 300,
    HTTP_STATUS_BAD_REQUEST = 400,
    HTTP_STATUS_UNAUTHORIZED = 401,
    HTTP_STATUS_FORBIDDEN = 403,
    HTTP_STATUS_NOT_FOUND = 404,
    HTTP_STATUS_METHOD_NOT_ALLOWED = 405,
    HTTP_STATUS_REQUEST_TIMEOUT = 408,
    HTTP_STATUS_CONTENT_TOO_LARGE = 413,
    HTTP_STATUS_URI_TOO_LONG = 414,
    HTTP_STATUS_UNSUPPORTED_MEDIA_TYPE = 415,
    HTTP_STATUS_TOO_MANY_REQUESTS = 429,
    HTTP_STATUS_HEADER_FIELDS_TOO_LARGE = 431,
    HTTP_STATUS_INTERNAL_SERVER_ERROR = 500,
    HTTP_STATUS_BAD_GATEWAY = 502,
    HTTP_STATUS_SERVICE_UNAVAILABLE = 503,
    HTTP_STATUS_GATEWAY_TIMEOUT = 504,
    HTTP_STATUS_MAX = 599,
};

/*
 * Sets `error` for a response from `url` that has HTTP `status` and no SOAP envelope, such as a
 * reverse proxy's error page. `location` is the value of the response's Location header, or "".
 * Returns false.
 */
bool http_status_set_error(int status, const char *url, const char *location, GError **error);
