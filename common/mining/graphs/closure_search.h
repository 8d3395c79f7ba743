/*
 * common/mining/graphs/closure_search.h: finds closed or maximal patterns without enumerating their
 * subgraphs. The search is efficient if most vertex labels are distinct within a graph.
 */
#pragma once

#include "common/graph/graph_list.h"
#include "common/mining/graphs/graph_setup.h"

/*
 * Returns the patterns of `pattern_class` with at most `search->max_edges` edges, and sets
 * `*labels` to the dictionary for their label ids; the caller frees both. The other constraints of
 * `search` are not applied. Returns nullptr if the search requires more than `max_work_units`, or
 * if it fails, in which case the error is recorded in `group->budget`.
 */
[[nodiscard]] GraphList *closure_search_find_patterns(SiteGroup *group, const GraphSearch *search,
                                                      PatternClass pattern_class,
                                                      uint64_t max_work_units, Dictionary **labels);
