/*
 * common/mining/graphs/edge_types.h: a site's graphs with each edge reduced to its type; see
 * arcs.h.
 *
 * If labels have ancestors, an edge is listed once for each pair of labels that its endpoints
 * match. A pattern that mixes hierarchy levels is then mined like any other.
 */
#pragma once

#include "common/mining/graphs/graph_bag.h"
#include "common/mining/graphs/site_labels.h"

typedef struct {
    Snapshot *frequent_items; /* The edge types as items, with their counts but without baskets. */
    GraphBag bag;
    SiteLabels *labels;
    /* The category names, or nullptr unless the graphs have categories and the query uses them. */
    Dictionary *category_names;
    /*
     * For each graph, its category id plus one. A graph with the value 0 has no category and no
     * edges in `bag`.
     */
    uint8_t *categories;
    bool is_directed;
} EdgeTypes;

/*
 * Handles STEP_USE_EDGE_TYPES. If `step` is malformed, sets its error flag. Other errors are
 * recorded in `budget`, which cancels the job.
 */
[[nodiscard]] EdgeTypes *edge_types_new(const Snapshot *snapshot, ByteReader *step, Buffer *reply,
                                        Budget *budget);
void edge_types_free(EdgeTypes *edge_types);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EdgeTypes, edge_types_free)
