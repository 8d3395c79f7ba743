/* common/engine/value_query.h: executes the queries whose results have values. */
#pragma once

#include "common/protocol/execution_context.h"

/* Returns whether the itemsets of `query` can be passed to a ValueSink as they are found. */
bool value_query_can_stream(const Query *query);

/*
 * Replaces PatternType.execute for a query that shows values. `context->stream` must be nullptr,
 * unless value_query_can_stream() is true and the stream's `payload_sink` is a ValueSink.
 */
bool value_query_execute(QueryResult *result, const ExecutionContext *context, GError **error);
