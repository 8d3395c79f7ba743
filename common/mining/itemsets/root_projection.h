/*
 * common/mining/itemsets/root_projection.h: the root projection of a search, built from a snapshot.
 */
#pragma once

#include "common/dataset/snapshot.h"
#include "common/mining/itemsets/projection.h"
#include "common/mining/itemsets/rows.h"

/*
 * Parameters of a root projection. Items are the snapshot's ids, or DICTIONARY_NONE if this site
 * does not have the item.
 */
typedef struct {
    const uint32_t *columns;
    uint32_t n_columns;
    const uint32_t *required_items; /* Only baskets that contain all of these items are included. */
    uint32_t n_required_items;
    Algorithm algorithm;
} RootRequest;

typedef struct {
    const Projection *projection;
    Arena arena;
} RootProjection;

/* Builds the root projection. Returns nullptr if `budget` is exhausted or the job is cancelled. */
[[nodiscard]] RootProjection *root_projection_new(const Snapshot *snapshot,
                                                  const RootRequest *request, unsigned n_threads,
                                                  Budget *budget);
void root_projection_free(RootProjection *root);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RootProjection, root_projection_free)

/*
 * Returns the count of each snapshot item among the baskets that contain all of `required_items`,
 * and sets `*n_baskets` to the number of those baskets. Free the result with budget_free().
 */
uint32_t *root_projection_count_items(const Snapshot *snapshot, const uint32_t *required_items,
                                      uint32_t n_required_items, uint32_t *n_baskets,
                                      Budget *budget);
