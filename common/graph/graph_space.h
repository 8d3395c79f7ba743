/* common/graph/graph_space.h: the search space of a graph query, for adjusted p-values. */
#pragma once

#include "common/graph/categories.h"
#include "common/graph/graph_tree.h"

/*
 * Fills `categories->correction` for the patterns in `tree`, which a search for patterns of
 * `min_edges` to `max_edges` edges has just produced. `max_size` is the edge count of the largest
 * pattern in `tree`.
 *
 * The correction factors depend only on the edge kinds whose count over all categories reaches the
 * search's lowest threshold, and thus not on which graph has which category. On failure, records
 * the error in `tree->budget`, which cancels the job.
 */
[[nodiscard]] bool graph_space_compute_correction(const GraphTree *tree, uint32_t min_edges,
                                                  uint32_t max_edges, uint32_t max_size,
                                                  Categories *categories);
