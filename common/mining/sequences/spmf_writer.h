/*
 * common/mining/sequences/spmf_writer.h: writes sequential patterns as unordered lines in the
 * output format of the SPMF library.
 *
 *     1 2 -1 3 -1 #SUP: 17
 *     1 2 -1 ==> 3 #SUP: 17 #CONF: 0.5000 #LIFT: 1.2500
 */
#pragma once

#include "common/query/query_result.h"
#include "common/query/tree_sink.h"

bool spmf_write_result(QueryResult *result, int fd, GError **error);

/*
 * Creates a sink that writes each pattern to `fd` as soon as it is mined. Its `payload_sink` is a
 * SequenceSink, and its `end` method writes the buffered lines.
 */
[[nodiscard]] TreeSink *spmf_sink_new(int fd, Budget *budget);
