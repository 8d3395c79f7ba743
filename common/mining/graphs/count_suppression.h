/*
 * common/mining/graphs/count_suppression.h: applies the minimum cell size to characteristic
 * patterns (see floor.h).
 *
 * If one of a pattern's counts is below the floor, its total, interestingness and p-value would
 * each disclose that count. All its statistics are therefore suppressed, and only its structure is
 * reported.
 */
#pragma once

#include "common/graph/graph_list.h"
#include "common/query/query_result.h"

bool count_suppression_is_required(const GraphList *list, size_t index, uint32_t floor);

/*
 * Raises each per-category count in `list` that is below `floor` to `floor` - 1, the largest
 * suppressed value, so that later filtering and ranking of a pattern disclose nothing about the
 * true count.
 */
bool count_suppression_clamp_counts(GraphList *list, uint32_t floor);

/*
 * Removes from `result` the patterns with a count below the minimum cell size, and lists the
 * highest-ranked removed patterns in the notes of `result`.
 */
bool count_suppression_remove_patterns(QueryResult *result, unsigned n_threads);
