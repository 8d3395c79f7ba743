/*
 * common/mining/graphs/pattern_condensation.h: selects the closed, maximal or most specific
 * patterns from all frequent ones.
 */
#pragma once

#include "common/graph/graph_list.h"
#include "common/query/query.h"

/*
 * Retains the closed or maximal patterns, according to `kind`. `list` must contain every frequent
 * one-edge extension of the patterns to be evaluated.
 */
bool pattern_condensation_filter_class(GraphList *list, PatternClass kind, bool is_directed,
                                       unsigned n_threads);

/*
 * Removes from `list` each pattern for which `list` also contains a specialization that differs in
 * one label.
 */
bool pattern_condensation_filter_levels(GraphList *list, const uint32_t *label_parents,
                                        bool is_directed, unsigned n_threads);
