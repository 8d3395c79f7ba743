/*
 * common/mining/graphs/dot_writer.h: writes graph patterns in Graphviz DOT format, one graph per
 * pattern.
 */
#pragma once

#include "common/formats/byte_sink.h"
#include "common/query/query_result.h"

/* Writes `result`, which must be ranked, to `sink` in DOT format. */
bool dot_writer_write(const QueryResult *result, ByteSink sink, GError **error);
