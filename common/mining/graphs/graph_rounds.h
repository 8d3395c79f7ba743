/*
 * common/mining/graphs/graph_rounds.h: the distributed search for graph patterns, which extends
 * patterns by one edge per round.
 */
#pragma once

#include "common/graph/graph_tree.h"
#include "common/mining/graphs/graph_setup.h"

typedef struct {
    /*
     * Whether the search found a large pattern with mostly distinct vertex labels, which has
     * exponentially many subgraphs, and every site supports closure_search.h.
     */
    bool is_closure_search_applicable;
    /* Whether the tree is incomplete because of GraphSearch.abandon_pattern_count. */
    bool is_abandoned;
} GraphSearchOutcome;

/*
 * Runs the search, and sets `*labels` to the dictionary for the tree's label ids. On failure,
 * returns nullptr and records the error in `group->budget`, which cancels the job.
 */
GraphTree *graph_rounds_search(SiteGroup *group, const GraphSearch *search, Dictionary **labels,
                               GraphSearchOutcome *outcome);
