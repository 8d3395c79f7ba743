/*
 * common/mining/graphs/graph_setup.h: the setup rounds that precede the extension of graph
 * patterns.
 */
#pragma once

#include "common/graph/arcs.h"
#include "common/graph/categories.h"
#include "common/protocol/round.h"
#include "common/query/hierarchy.h"

/* Properties of the sites' graphs, as reported during setup. */
typedef struct {
    /* The categories, or nullptr if the graphs have no categories or the query ignores them. */
    Categories *categories;
    bool has_mixed_levels; /* Whether any label has an ancestor in a hierarchy. */
} GraphProperties;

void graph_properties_clear(GraphProperties *properties);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GraphProperties, graph_properties_clear)

/*
 * Runs the round in which the sites list the edge types that the patterns of `query` can contain.
 * Must be called once, before any search. `hierarchy` may be nullptr.
 */
bool graph_setup_prepare(SiteGroup *group, const Query *query, const Hierarchy *hierarchy,
                         GraphProperties *properties, GError **error);

typedef struct {
    bool is_directed, has_mixed_levels;
    /*
     * The graph categories, or nullptr. If set, `min_count` is the lowest minimum count of the
     * categories.
     */
    const Categories *categories;
    uint32_t min_count;
    uint32_t min_edges, max_edges;
    const char *const *required_labels; /* The labels that a reported pattern must contain. */
    size_t top; /* If not zero, patterns that cannot rank among the first `top` may be omitted. */
    bool omits_ties; /* Whether patterns as frequent as the pattern at rank `top` may be omitted. */
    /*
     * If not zero, the search is abandoned once it has more than this many patterns and
     * GraphSearchOutcome.is_closure_search_applicable is set.
     */
    size_t abandon_pattern_count;
    unsigned n_threads;
} GraphSearch;

typedef struct {
    ArcTable *table;
    /* The parent of each text id of `table`, if the search mixes hierarchy levels. */
    uint32_t *label_parents;
    bool is_projected_by_label; /* Whether the sites project their graphs on one label at a time. */
    bool can_count_extensions;  /* Whether every site implements STEP_COUNT_EXTENSIONS. */
} GraphSearchSetup;

void graph_search_setup_clear(GraphSearchSetup *start);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GraphSearchSetup, graph_search_setup_clear)

/*
 * Finds the frequent edge types and sends them to the sites. On failure, records the error in
 * `group->budget`, which cancels the job.
 */
bool graph_setup_start(SiteGroup *group, const GraphSearch *search, bool allows_projection,
                       GraphSearchSetup *start);

/* Returns whether a pattern may have `n_edges` edges, and otherwise records an error in `budget`.
 */
bool graph_setup_check_edge_count(size_t n_edges, Budget *budget);
