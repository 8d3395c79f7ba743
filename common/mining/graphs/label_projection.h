/*
 * common/mining/graphs/label_projection.h: projects the graphs on the patterns that start with one
 * label.
 *
 * A pattern starts at its least frequent label. It therefore occurs only in graphs with that label,
 * contains no less frequent label, and uses only edges that are frequent in those graphs. After
 * this reduction, many graphs are identical.
 */
#pragma once

#include "common/mining/graphs/graph_bag.h"

typedef struct LabelProjection LabelProjection;

/*
 * Creates a projection that borrows all its arguments. `arcs` has `n_types` entries. On failure,
 * records the error in `budget`, which cancels the job.
 */
[[nodiscard]] LabelProjection *label_projection_new(const GraphBag *bag, const uint32_t *arcs,
                                                    uint32_t n_types, const ArcTable *table,
                                                    unsigned n_threads, Budget *budget);
void label_projection_free(LabelProjection *projection);

/*
 * Advances to `label`, which must not be lower than the label of the previous call. Adds to
 * `counts`, by arc and category, an upper bound on the number of graphs in which a pattern that
 * starts with `label` can use the arc.
 */
void label_projection_count_arcs(LabelProjection *projection, uint32_t label, uint32_t *counts);

/*
 * Sets `merged_bag` to the graphs of the current label, reduced to the arcs for which `is_retained`
 * is true.
 */
bool label_projection_build_bag(LabelProjection *projection, const bool *is_retained,
                                GraphBag *merged_bag);
