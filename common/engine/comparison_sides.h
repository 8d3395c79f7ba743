/* common/engine/comparison_sides.h: divides open sites into the two sides of a comparison. */
#pragma once

#include "common/protocol/round.h"
#include "common/query/query_result.h"

/* The sides of a comparison. Each array is indexed by ComparisonSide. */
typedef struct {
    /*
     * The Site pointers of each side. A group borrows open sites. A period owns unopened
     * duplicates, which the caller opens with the period's query.
     */
    GPtrArray *sites[N_COMPARISON_SIDES];
    Query *period_queries[N_COMPARISON_SIDES]; /* Both are nullptr for groups of sites. */
} ComparisonSides;

/*
 * Fills the zeroed `sides` with the sides that `query` defines on `open_sites`. Fails with
 * ERROR_BAD_REQUEST if the time range of a period is empty. Call comparison_sides_clear() in either
 * case, before closing `open_sites`.
 */
[[nodiscard]] bool comparison_sides_init(ComparisonSides *sides, const SiteGroup *open_sites,
                                         const Query *query, GError **error);
void comparison_sides_clear(ComparisonSides *sides);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ComparisonSides, comparison_sides_clear)

/*
 * Adds notes on the opened `sides` of `open_sites` to `result`, and updates its floor and basket
 * count. Fails if a side is empty or smaller than the floor.
 */
[[nodiscard]] bool comparison_sides_describe(const ComparisonSides *sides,
                                             const SiteGroup *open_sites, QueryResult *result,
                                             GError **error);
