/* common/sources/connectors/http.h: downloads from and posts to HTTP and HTTPS URLs. */
#pragma once

#include "common/sources/connectors/source_request.h"
#include "common/text/text_file.h"

typedef struct {
    /* The SOAPAction header and body of a SOAP POST request. Both are nullptr for a GET request. */
    const char *soap_action, *soap_body;
    TextOptions text_options;
    /* Accept a body that has an HTML Content-Type but is not HTML. */
    bool allows_html_content_type;
    /*
     * The ETag and final URL of the caller's cached copy, separated by a newline, or nullptr.
     * http_fetch() replaces the string with that of the new download, or with nullptr if the new
     * ETag might not reflect a later change. The caller frees the string.
     */
    char *etag;
    /* Set by http_fetch() if the caller's cached copy, identified by `etag`, is still current. */
    bool is_unchanged;
} HttpRequest;

typedef struct {
    const char *name, *value;
} HttpHeader;

bool http_is_address(const char *address);

/* Returns whether `address` is an HTTPS URL, or an HTTP URL of a loopback host. */
bool http_is_confidential_url(const char *address);

/*
 * Posts `body` with `headers`, an array that ends with a null name, and discards the response body.
 * Does not follow redirects, and fails with ERROR_IO unless the response has a 2xx status.
 */
bool http_post(const SourceRequest *source_request, const HttpHeader *headers, const char *body,
               GError **error);

/* Performs `request`. Returns nullptr on failure, and also when it sets `request->is_unchanged`. */
TextFile *http_fetch(const SourceRequest *source_request, HttpRequest *request, GError **error);
