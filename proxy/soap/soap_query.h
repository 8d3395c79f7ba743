/* proxy/soap/soap_query.h: converts the query elements of fedmine.wsdl to Query objects. */
#pragma once

#include "common/soap/soap_types.h"

typedef struct {
    Query *query;
    /* `dataset` and `page_size` are borrowed from the request and may be nullptr. */
    const char *dataset;
    const int *page_size;
} SoapQuery;

/*
 * Parses and validates `request`, the operation element for `query_kind`. The caller frees the
 * query.
 */
bool soap_query_read(QueryKind query_kind, const void *request, SoapQuery *soap_query,
                     GError **error);

#define SOAP_QUERY_ELEMENT(query_kind, pattern_type, element, request)                             \
    [query_kind] = (request)->element,

/* Expands to the query elements of `request`, indexed by QueryKind. */
#define SOAP_QUERY_ELEMENTS(request)                                                               \
    ((const void *const[N_QUERY_KINDS]){PATTERN_TYPE_LIST(SOAP_QUERY_ELEMENT, request)})

size_t soap_query_count_elements(const void *const *elements);

/* Parses the only element of `elements` that is set. Fails unless there is exactly one. */
bool soap_query_read_single(const void *const *elements, SoapQuery *soap_query, GError **error);
