/*
 * common/mining/itemsets/apriori.h: counts each level's candidates against the original baskets.
 *
 * Agrawal and Srikant, "Fast algorithms for mining association rules" (1994). A projection here
 * stores no baskets, only its prefix and columns, so no conditional database is retained from one
 * level to the next. The candidates of a step form a prefix tree. Instead of matching one basket at
 * a time, a scan descends that tree with all baskets that contain the current prefix.
 */
#pragma once

#include "common/mining/itemsets/projection.h"

/*
 * Returns the projection of the empty prefix, which borrows `baskets`. It and its descendants
 * support only ProjectionClass.project_member; apriori_scan() counts them.
 */
const Projection *apriori_new_root(const Projection *baskets, Arena *arena);

/* Receives the `baskets` that match the candidate at `index`. They are valid only for the call. */
typedef void (*CandidateCounter)(void *context, size_t index, const Projection *baskets);

typedef struct {
    /* Apriori projections. Adjacent candidates share the matching of their common prefix. */
    const Projection *const *candidates;
    size_t n_candidates;
    bool has_witnesses;
    CandidateCounter count_candidate;
    void *context;
} AprioriScan;

/*
 * Calls `scan->count_candidate` for each candidate, in order. Returns early if the budget of
 * `workspace` is exhausted or the job is cancelled.
 */
void apriori_scan(const AprioriScan *scan, Workspace *workspace);
