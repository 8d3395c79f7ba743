/*
 * common/soap/credentials.h: extracts the user name and password from a request, with CSRF
 * protection.
 *
 * A browser adds cached Basic credentials to any request, including one from a cross-origin page.
 * Basic credentials are therefore accepted only in requests that a cross-origin page cannot send.
 */
#pragma once

#include "common/soap/service.h"

/* The HTTP headers that identify a request's origin. Must be zero-initialized. */
typedef struct {
    const char *origin, *fetch_site;
    /* Whether `origin` is an origin of this service. The request dispatcher sets this field. */
    bool is_same_origin;
    /*
     * Whether the Content-Type is a type that a page may send cross-origin without a CORS
     * preflight.
     */
    bool has_form_content_type;
    /* Whether the request is from a browser, where a 401 challenge would open a password dialog. */
    bool is_from_browser;
} CsrfHeaders;

void credentials_record_header(CsrfHeaders *headers, struct soap *soap, const char *key,
                               const char *value);

/* Returns the request's WS-Security token, or nullptr. */
const struct wsse__UsernameTokenType *credentials_get_token(const struct soap *soap);

/* Authenticates the caller with `service`. */
bool credentials_check(const Service *service, ServerCall *call, const CsrfHeaders *headers,
                       bool is_put, GError **error);
