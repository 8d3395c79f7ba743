/*
 * common/mining/values/utility_writer.h: writes itemsets in the output format of the SPMF library.
 *
 *     1 2 #UTIL: 950      if the result has values
 *     1 2 #SUP: 17        otherwise
 */
#pragma once

#include "common/query/query_result.h"
#include "common/query/tree_sink.h"

bool utility_writer_write(QueryResult *result, int fd, GError **error);

/*
 * Creates a sink that writes each itemset to `fd` as soon as it is mined. Its `payload_sink` is a
 * ValueSink, and its `end` method writes the buffered lines.
 */
[[nodiscard]] TreeSink *utility_writer_new_sink(int fd, Budget *budget);
