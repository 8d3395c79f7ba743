/* proxy/releases/release_query.h: derives the result of a query from a release, at no cost. */
#pragma once

#include "common/query/query_result.h"
#include "proxy/releases/release.h"

/* Fails with ERROR_FORBIDDEN and the reason if no release can support `query`. */
[[nodiscard]] bool release_query_check(const Query *query, GError **error);

/*
 * Returns the ranked result of `query`, which must pass release_query_check(). No count in it is
 * below `floor`. Fails with ERROR_FORBIDDEN if the query requires counts below the threshold of
 * `release`. The caller frees the result.
 */
[[nodiscard]] QueryResult *release_query_execute(const Release *release, const Query *query,
                                                 uint32_t floor, Budget *budget, GError **error);
