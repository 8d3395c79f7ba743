/* proxy/watches/soap_pattern.h: SOAP conversions shared by the watch and summary operations. */
#pragma once

#include "proxy/soap/soap_query.h"

/* Converts `text`, in the format of pattern_text.h, to a Pattern element. */
struct fm__Pattern *soap_pattern_from_text(struct soap *soap, const char *text);

/*
 * Parses a request that has either one of `query_elements`, or a `dataset` and a generic `query`.
 */
bool soap_query_from_request(const void *const *query_elements, const char *dataset,
                             const struct fm__Query *query, SoapQuery *soap_query, GError **error);
