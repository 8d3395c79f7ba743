/*
 * common/mining/compare/comparison_query.h: mines each side of a comparison, and tests each pattern
 * for a difference between the sides.
 */
#pragma once

#include "common/protocol/execution_context.h"

/* Implements PatternType.check_query for comparisons. */
bool comparison_query_check(const Query *query, GError **error);

/* Implements PatternType.execute for comparisons. Requires `context->side_miners`. */
bool comparison_query_execute(QueryResult *result, const ExecutionContext *context, GError **error);
