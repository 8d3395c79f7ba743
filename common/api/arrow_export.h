/* common/api/arrow_export.h: converts a result to a stream of Arrow record batches. */
#pragma once

#include "common/include/fedmine.h"
#include "common/query/query_result.h"

/*
 * Implements fedmine_result_export_arrow() for `result`, which must be ranked or an itemset tree.
 * If `prefers_integer_items` is set and all items are integers, they are exported as such.
 */
bool arrow_export_result(const QueryResult *result, FedmineTextType text_type,
                         bool prefers_integer_items, struct ArrowArrayStream *stream,
                         GError **error);
