/*
 * common/mining/graphs/graphml_writer.h: writes graph patterns as one GraphML document with one
 * <graph> per pattern.
 */
#pragma once

#include "common/formats/byte_sink.h"
#include "common/query/query_result.h"

/* Writes `result`, which must be ranked, to `sink`. */
bool graphml_write(const QueryResult *result, ByteSink sink, GError **error);
