/*
 * common/formats/fimi_writer.h: writes patterns as unordered FIMI lines, the fastest output format.
 */
#pragma once

#include "common/query/query_result.h"
#include "common/query/tree_sink.h"

/* Writes "item item (count)" or "item item => item (count, confidence, lift)" lines to `fd`. */
bool fimi_write_result(QueryResult *result, int fd, GError **error);

/*
 * Creates a sink that prints each pattern to `fd` as soon as it is mined, without retaining
 * patterns in memory.
 */
[[nodiscard]] TreeSink *fimi_sink_new(int fd, Budget *budget);
