/* xml/result_privacy_xml.h: the <privacy> element and the standard errors of xml/answer.xsd. */
#pragma once

#include "common/query/estimate.h"
#include "xml/tag.h"

/* Appends the <privacy> element of `result` to `out`, unless the result is exact. */
void result_privacy_xml_append(GString *out, const QueryResult *result);

/* Sets `result->privacy` from the <privacy> element `tag`. Fails with ERROR_BAD_DATA. */
bool result_privacy_xml_read(QueryResult *result, const Tag *tag, GError **error);

/*
 * Reads the standard errors of pattern `index` from its start tag `tag`, and grows
 * `result->standard_errors`, whose capacity is `*capacity`. For an exact result, only checks that
 * the first pattern has no standard error.
 */
bool result_privacy_xml_read_errors(QueryResult *result, const Tag *tag, size_t index,
                                    size_t *capacity, GError **error);
