/* common/query/value_options.h: the query options that concern the values of patterns. */
#pragma once

#include "common/query/query.h"

/*
 * Returns whether `query` is evaluated by the high-utility itemset search. Other queries that
 * select by value filter the patterns that reach their support threshold.
 */
bool value_options_use_search(const Query *query);

/* Validates the value options of `query`. Fails with ERROR_BAD_REQUEST. */
bool value_options_check(const Query *query, GError **error);
