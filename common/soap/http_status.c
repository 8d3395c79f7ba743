#include "common/soap/http_status.h"

#include "common/base/error.h"

/*
 * Maps HTTP statuses to error codes. Client commands retry after ERROR_UNREACHABLE for a limited
 * time, and after ERROR_BUSY indefinitely.
 */
static const struct {
    int status;
    ErrorCode code;
    const char *description;
} http_error_mappings[] = {
    {HTTP_STATUS_FORBIDDEN, ERROR_FORBIDDEN, "Forbidden: a reverse proxy denied access"},
    {HTTP_STATUS_NOT_FOUND, ERROR_BAD_CONFIG, "Not Found: check the path of `url` in client.conf"},
    {HTTP_STATUS_METHOD_NOT_ALLOWED, ERROR_BAD_CONFIG,
     "Method Not Allowed: check `url` in client.conf; a reverse proxy must forward POST and PUT"},
    {HTTP_STATUS_REQUEST_TIMEOUT, ERROR_UNREACHABLE,
     "Request Timeout: a reverse proxy timed out while reading the request"},
    {HTTP_STATUS_CONTENT_TOO_LARGE, ERROR_BAD_REQUEST,
     "Content Too Large: the request exceeds a reverse proxy's size limit (client_max_body_size in "
     "nginx)"},
    {HTTP_STATUS_TOO_MANY_REQUESTS, ERROR_BUSY,
     "Too Many Requests: max-per-address or a reverse proxy's rate limit was reached"},
    {HTTP_STATUS_BAD_GATEWAY, ERROR_UNREACHABLE,
     "Bad Gateway: the reverse proxy received no valid response from the fedmine daemon"},
    {HTTP_STATUS_SERVICE_UNAVAILABLE, ERROR_UNREACHABLE,
     "Service Unavailable: the reverse proxy cannot forward the request now"},
    {HTTP_STATUS_GATEWAY_TIMEOUT, ERROR_UNREACHABLE,
     "Gateway Timeout: the call exceeded a reverse proxy's timeout (proxy_read_timeout in nginx); "
     "increase that timeout, or run long queries with --submit"},
};

bool http_status_set_error(int status, const char *url, const char *location, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(http_error_mappings); i++) {
        if (http_error_mappings[i].status == status)
            return error_set(error, http_error_mappings[i].code, "%s: HTTP %d %s", url, status,
                             http_error_mappings[i].description);
    }
    /* Following a redirect would send the password to a URL that the user did not configure. */
    if (status >= HTTP_STATUS_MULTIPLE_CHOICES && status < HTTP_STATUS_BAD_REQUEST) {
        g_autofree char *escaped_location = g_strescape(location, nullptr);
        return error_set(error, ERROR_BAD_CONFIG,
                         "%s: HTTP %d redirects to \"%s\"; if that URL is the fedmine service, set "
                         "`url` in client.conf to that URL",
                         url, status, escaped_location);
    }
    return error_set(error, ERROR_PROTOCOL,
                     "%s: the HTTP %d response is not a SOAP message; check `url` in client.conf "
                     "and the log of any reverse proxy",
                     url, status);
}
