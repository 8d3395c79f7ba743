/* common/mining/graphs/gspan_writer.h: writes graph patterns in gSpan text format, unordered. */
#pragma once

#include "common/query/query_result.h"

/*
 * Writes `result`, which need not be ranked, to `fd`. A label that is empty or contains white space
 * is written as a JSON string.
 */
bool gspan_write_result(QueryResult *result, int fd, GError **error);
