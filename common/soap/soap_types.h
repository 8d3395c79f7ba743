/*
 * common/soap/soap_types.h: the two WSDL files, and conversions between their generated types and
 * fedmine's types.
 */
#pragma once

#include "common/query/query.h"
#include "wsdl/soapH.h"

#define WSU_NAMESPACE                                                                              \
    "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-utility-1.0.xsd"

#define SOAP11_NAMESPACE "http://schemas.xmlsoap.org/soap/envelope/"
#define SOAP12_NAMESPACE "http://www.w3.org/2003/05/soap-envelope"

/*
 * Returns the text of "fedmine.wsdl" or "site.wsdl" with the service at `url`, or of
 * "transactions.xsd". Returns nullptr for any other `name`. The caller frees the text with
 * g_free().
 */
char *soap_types_render_wsdl(const char *name, const char *url);

static inline enum xsd__boolean soap_types_from_bool(bool value)
{
    return value ? xsd__boolean__true_ : xsd__boolean__false_;
}

/*
 * These functions allocate memory that remains valid until the current message of `soap` is freed.
 */
void *soap_types_alloc(struct soap *soap, size_t count, size_t size);
void *soap_types_copy(struct soap *soap, const void *value, size_t size);

/*
 * Returns a copy of `text` in which characters that are invalid in XML are replaced. Returns
 * nullptr if `text` is nullptr.
 */
char *soap_types_copy_string(struct soap *soap, const char *text);
char **soap_types_copy_strings(struct soap *soap, char *const *strings, size_t count, int *size);

/*
 * Copies `text` like soap_types_copy_string(), but sets `error` instead of aborting if out of
 * memory.
 */
char *soap_types_try_copy_string(struct soap *soap, const char *text, GError **error);

/* Copies the received list `strings`, omitting nil entries. Free the result with g_strfreev(). */
GStrv soap_types_to_strv(char *const *strings, int size);

struct fm__Query *soap_types_encode_query(struct soap *soap, const Query *query);

/* Returns a validated query, or nullptr with ERROR_BAD_REQUEST. */
Query *soap_types_decode_query(const struct fm__Query *soap_query, GError **error);
