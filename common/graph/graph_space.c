/*
 * Every connected pattern of k edges extends a pattern of k - 1 edges, which has at most k
 * vertices. The new edge is an arc from one of those vertices. That arc ends at a new vertex or is
 * a self-loop (k choices of source vertex), or ends at another existing vertex (k (k - 1) / 2
 * pairs). If no label has more than D arcs, the number of patterns therefore grows by a factor of
 * at most D k (k + 1) / 2.
 */
#include "common/graph/graph_space.h"

#include <math.h>

bool graph_space_compute_correction(const GraphTree *tree, uint32_t min_edges, uint32_t max_edges,
                                    uint32_t max_size, Categories *categories)
{
    if (!correction_reset(&categories->correction, MAX(max_size, 1), tree->budget))
        return false;
    min_edges = MAX(min_edges, 1);
    double log_test_count = log((double)tree->edge_kind_count * categories->length);
    for (uint32_t size = 1; size <= MIN(max_size, max_edges); size++) {
        if (size > 1)
            log_test_count += log((double)tree->max_arc_count * size * (size + 1) / 2);
        if (size >= min_edges)
            correction_set_layer(&categories->correction, size, log_test_count, min_edges,
                                 max_edges);
    }
    return true;
}
