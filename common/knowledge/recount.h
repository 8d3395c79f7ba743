/*
 * common/knowledge/recount.h: counts patterns that a saved result does not list, if the sites still
 * have the data from which the result was mined.
 */
#pragma once

#include "common/query/query_result.h"

/* The interface through which a knowledge base runs a query on a dataset. */
typedef struct DatasetQueryRunner {
    /* Returns the result of `query` on `dataset`, or nullptr if the query fails. */
    QueryResult *(*run_query)(const struct DatasetQueryRunner *runner, const char *dataset,
                              const Query *query, Budget *budget);
} DatasetQueryRunner;

/* A saved result, and the means to query its data. */
typedef struct {
    const QueryResult *result;
    const char *dataset;              /* The dataset of `result`, or nullptr if it is unknown. */
    const DatasetQueryRunner *runner; /* This is nullptr if no sites are available. */
} RecountSource;

/*
 * Replaces the counts of the `pattern_count` itemsets or rules in `patterns`, which belong to
 * `pattern_result`, with their counts in the data of `source->result`. Returns false if that data
 * has changed or is unavailable, or if the sites reject the query. A failure does not stop
 * `budget`.
 */
[[nodiscard]] bool recount_patterns(const RecountSource *source, const QueryResult *pattern_result,
                                    Rule *patterns, size_t pattern_count, Budget *budget);
