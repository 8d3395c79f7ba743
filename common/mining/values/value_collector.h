/* common/mining/values/value_collector.h: a ValueSink that stores itemsets in a QueryResult. */
#pragma once

#include "common/mining/values/value_sink.h"
#include "common/query/query_result.h"

/* Creates a sink that retains the itemsets that the `top` and sort key of `result` select. */
[[nodiscard]] ValueSink *value_collector_new(QueryResult *result);
void value_collector_free(ValueSink *sink);

/* Returns the number of retained itemsets, which may exceed `top`. */
size_t value_collector_get_size(const ValueSink *sink);

/* Discards the retained itemsets. */
void value_collector_reset(ValueSink *sink);

/*
 * Moves the itemsets and their values to the result, in rank order. On failure, records the error
 * in the result's budget, which cancels the job.
 */
void value_collector_finish(ValueSink *sink);
