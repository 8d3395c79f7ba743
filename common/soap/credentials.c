#include "common/soap/credentials.h"

#include "common/base/error.h"

static bool is_form_content_type(const char *type)
{
    static const char *const form_content_types[] = {"application/x-www-form-urlencoded",
                                                     "multipart/form-data", "text/plain"};
    for (size_t i = 0; i < G_N_ELEMENTS(form_content_types); i++) {
        if (g_ascii_strncasecmp(type, form_content_types[i], strlen(form_content_types[i])) == 0)
            return true;
    }
    return false;
}

void credentials_record_header(CsrfHeaders *headers, struct soap *soap, const char *key,
                               const char *value)
{
    if (g_ascii_strcasecmp(key, "Content-Type") == 0)
        headers->has_form_content_type |= is_form_content_type(value);
    else if (g_ascii_strcasecmp(key, "Origin") == 0)
        headers->origin = soap_strdup(soap, value);
    else if (g_ascii_strcasecmp(key, "Sec-Fetch-Site") == 0)
        headers->fetch_site = soap_strdup(soap, value);
    /* Browsers send an Origin header with every POST and PUT. */
    headers->is_from_browser = headers->origin != nullptr || headers->fetch_site != nullptr;
}

/*
 * Returns whether the request is cross-origin. Sec-Fetch-Site takes precedence over Origin, because
 * a reverse proxy may have rewritten the Host header.
 */
static bool is_cross_origin(const CsrfHeaders *headers)
{
    if (headers->fetch_site != nullptr)
        return strcmp(headers->fetch_site, "same-origin") != 0;
    return headers->origin != nullptr && !headers->is_same_origin;
}

const struct wsse__UsernameTokenType *credentials_get_token(const struct soap *soap)
{
    const struct SOAP_ENV__Header *header = soap->header;
    return header != nullptr && header->wsse__Security != nullptr
               ? header->wsse__Security->wsse__UsernameToken
               : nullptr;
}

bool credentials_check(const Service *service, ServerCall *call, const CsrfHeaders *headers,
                       bool is_put, GError **error)
{
    const struct wsse__UsernameTokenType *token = credentials_get_token(call->soap);
    const char *user = call->soap->userid;
    const char *password = call->soap->passwd;
    if (is_cross_origin(headers))
        return error_set(error, ERROR_FORBIDDEN,
                         "cross-origin requests to the proxy are forbidden");
    if (token != nullptr && token->wsse__Password != nullptr) {
        const char *type = token->wsse__Password->Type;
        if (type != nullptr && !g_str_has_suffix(type, "#PasswordText"))
            return error_set(error, ERROR_UNAUTHORIZED,
                             "unsupported UsernameToken password type; use PasswordText");
        user = token->wsse__Username;
        password = token->wsse__Password->__item;
    } else if (headers->has_form_content_type && !is_put) {
        return error_set(
            error, ERROR_FORBIDDEN,
            "the request has the content type of a web form; send Content-Type: text/xml");
    }
    if (user == nullptr || password == nullptr)
        return error_set(error, ERROR_UNAUTHORIZED,
                         "a user name and password are required, by HTTP Basic or a UsernameToken");
    return service->authenticate(call, user, password, error);
}
