/*
 * common/query/floor.h: the floor (minimum cell size), which is the smallest count that may be
 * disclosed to a client.
 *
 * Sites still send small counts to the proxy, since totals must be exact; the floor applies to the
 * output. With several sites, the highest floor applies. A floor of 0 or 1 suppresses nothing.
 */
#pragma once

#include "common/graph/categories.h"
#include "common/query/query_result.h"

/*
 * Returns whether `count` is below `floor` and must not be disclosed. A count of zero is suppressed
 * too; otherwise a rejection would disclose that the count is positive.
 */
static inline bool floor_suppresses_count(uint32_t floor, uint64_t count)
{
    return floor > 1 && count < floor;
}

/*
 * Returns the lowest minimum count that a search may select automatically: the larger of
 * `result->floor` and 1.
 */
static inline uint32_t floor_get_min_threshold(const QueryResult *result)
{
    return MAX(result->floor, 1);
}

/*
 * Fails if `floor` suppresses `count`. `subject` describes the count, such as "the count of milk".
 * All checks in this file fail with ERROR_FORBIDDEN.
 */
bool floor_check_count(uint32_t floor, uint64_t count, const char *subject, GError **error);

/*
 * Checks before mining that neither the query's minimum count nor the number of baskets is below
 * `result->floor`.
 */
bool floor_check_threshold(const QueryResult *result, GError **error);

/*
 * Implements PatternType.check_disclosure for pattern types whose counts are all at least
 * `result->min_count`.
 */
bool floor_check_min_count(const QueryResult *result, GError **error);

/* Checks after mining that `result` contains no count below `result->floor`. */
bool floor_check_result(const QueryResult *result, GError **error);

/* Checks before mining by category that no category has fewer graphs than `result->floor`. */
bool floor_check_categories(const QueryResult *result, const Categories *categories,
                            GError **error);

/* Fails if `floor` is above 1, because two holdouts may differ by fewer than `floor` baskets. */
bool floor_check_holdout(uint32_t floor, GError **error);

/* Adds a note to `result` that patterns with counts below `result->floor` are suppressed. */
void floor_add_note(QueryResult *result);

/*
 * Calls floor_add_note() if `result` has a floor and contains fewer patterns than --top requests.
 */
void floor_add_note_if_truncated(QueryResult *result);
