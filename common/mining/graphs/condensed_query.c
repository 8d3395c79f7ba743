#include "common/mining/graphs/condensed_query.h"

#include "common/mining/graphs/closure_search.h"
#include "common/mining/graphs/graph_storage.h"
#include "common/mining/graphs/pattern_condensation.h"
#include "common/mining/graphs/result_search.h"
#include "common/mining/graphs/threshold_probe.h"

enum {
    PROBE_SIZE_FACTOR = 10,
    PROBE_GROWTH_FACTOR = 4,
    MAX_PROBE_SIZE = 1 << 17,
    COUNT_RANGES_PER_PROBE = 8,
};

/*
 * The number of frequent patterns after which closure_search.h is first tried, and the work units
 * that it may use per pattern, which cost about as much as filtering that pattern.
 */
enum { FIRST_ABANDON_PATTERN_COUNT = 1 << 14, WORK_UNITS_PER_PATTERN = 8 };

static bool has_label(const Graph *graph, uint32_t label)
{
    bool is_present = false;
    for (uint32_t vertex = 0; vertex < graph->n_vertices; vertex++)
        is_present |= graph->labels[vertex] == label;
    for (uint32_t e = 0; e < graph->n_edges; e++)
        is_present |= graph->edges[e].label == label;
    return is_present;
}

static bool find_most_specific_patterns(QueryResult *result, SiteGroup *group, GraphSearch search)
{
    if (!result_search_run(result, group, &search, nullptr))
        return false;
    budget_auto uint32_t *parents =
        g_steal_pointer(&graph_storage_get(result)->tree->label_parents);
    return result_search_list_patterns(result, &search) &&
           pattern_condensation_filter_levels(graph_storage_get(result)->list, parents,
                                              search.is_directed, search.n_threads) &&
           (result->query->top == 0 || query_result_rank(result, nullptr));
}

/* Replaces the tree of frequent patterns in `result` with a list of the closed or maximal ones. */
static bool condense_tree(QueryResult *result, const GraphSearch *search)
{
    return result_search_list_patterns(result, search) &&
           pattern_condensation_filter_class(graph_storage_get(result)->list,
                                             result->query->pattern_class, search->is_directed,
                                             search->n_threads);
}

/*
 * Sets the list of `result` to the closed or maximal patterns. They are filtered from a search of
 * the frequent patterns with one extra edge, unless that search indicates that the closure search
 * applies. The two searches then alternate with growing limits until one of them completes, so the
 * total cost is a bounded multiple of that of the faster search.
 */
static bool search_closed_patterns(QueryResult *result, SiteGroup *group, const GraphSearch *search)
{
    GraphSearch frequent_search = *search;
    frequent_search.max_edges += search->max_edges < UINT32_MAX;
    for (size_t n_patterns = FIRST_ABANDON_PATTERN_COUNT;; n_patterns *= PROBE_GROWTH_FACTOR) {
        GraphSearchOutcome outcome;
        frequent_search.abandon_pattern_count = n_patterns;
        if (!result_search_run(result, group, &frequent_search, &outcome))
            return false;
        if (!outcome.is_abandoned)
            return condense_tree(result, search);
        n_patterns = MAX(n_patterns, graph_storage_get(result)->tree->n_nodes);
        query_result_clear_patterns(result);
        graph_storage_get(result)->list =
            closure_search_find_patterns(group, search, result->query->pattern_class,
                                         n_patterns * WORK_UNITS_PER_PATTERN, &result->items);
        if (graph_storage_get(result)->list != nullptr || budget_is_stopped(group->budget))
            return !budget_is_stopped(group->budget);
    }
}

static bool has_label_membership(const QueryResult *result, const Graph *graph, GStrv names,
                                 bool expected)
{
    for (; *names != nullptr; names++) {
        if (has_label(graph, dictionary_find(result->items, *names, strlen(*names))) != expected)
            return false;
    }
    return true;
}

/* Removes from `list` the patterns that violate the constraints of `search` or of the query. */
static void apply_constraints(const QueryResult *result, const GraphSearch *search, GraphList *list)
{
    const ItemConstraints *constraints = &result->query->itemset;
    for (Graph *graph = list->graphs; graph < list->graphs + list->length; graph++)
        graph->count *= graph->n_edges >= search->min_edges &&
                        graph->n_edges <= search->max_edges &&
                        has_label_membership(result, graph, constraints->required_items, true) &&
                        has_label_membership(result, graph, constraints->excluded_items, false);
    graph_list_remove_zero_counts(list);
}

/* Applies the constraints and `top` to the closed or maximal patterns in `result`. */
static bool select_patterns(QueryResult *result, const GraphSearch *search)
{
    apply_constraints(result, search, graph_storage_get(result)->list);
    return result->query->top == 0 || query_result_rank(result, nullptr);
}

bool condensed_query_find_patterns(QueryResult *result, SiteGroup *group, GraphSearch search)
{
    if (result->query->pattern_class == KIND_ALL)
        return find_most_specific_patterns(result, group, search);
    return search_closed_patterns(result, group, &search) && select_patterns(result, &search);
}

/*
 * Sets the list of `result` to at least the top closed patterns of `tree`, whose counts it
 * overwrites. Closedness depends only on equally frequent patterns, so ranges of counts are
 * filtered in descending order, starting with the counts of at least `first_range_start`.
 */
static bool select_top_closed_patterns(QueryResult *result, const GraphSearch *search,
                                       GraphTree *tree, uint32_t first_range_start)
{
    GraphList *list = graph_storage_get(result)->list = graph_list_new(result->budget);
    budget_auto uint32_t *counts = budget_alloc(result->budget, tree->n_nodes, sizeof *counts);
    if (counts == nullptr)
        return false;
    for (size_t node = 0; node < tree->n_nodes; node++)
        counts[node] = tree->nodes[node].count;
    uint32_t range_start = MAX(first_range_start, search->min_count);
    uint32_t range_width = (range_start - search->min_count) / COUNT_RANGES_PER_PROBE + 1;
    for (uint32_t range_end = UINT32_MAX; range_end > search->min_count &&
                                          list->length < result->query->top &&
                                          !budget_is_stopped(result->budget);) {
        for (size_t node = 0; node < tree->n_nodes; node++)
            tree->nodes[node].count =
                counts[node] >= range_start && counts[node] < range_end ? counts[node] : 0;
        g_autoptr(GraphList) range_list =
            graph_list_from_tree(tree, search->is_directed, search->n_threads);
        if (range_list == nullptr ||
            !pattern_condensation_filter_class(range_list, KIND_CLOSED, search->is_directed,
                                               search->n_threads))
            return false;
        apply_constraints(result, search, range_list);
        for (size_t i = 0; i < range_list->length; i++)
            graph_list_add(list, &range_list->graphs[i]);
        range_end = range_start;
        range_start -= MIN(range_width, range_start);
    }
    return !budget_is_stopped(result->budget) && query_result_rank(result, nullptr);
}

/*
 * Finds the condensed patterns at the threshold of `probe`, from its tree if that is sufficient.
 * `previous_min_count` is a threshold that is known to yield too few patterns.
 */
static bool condense_probe(QueryResult *result, SiteGroup *group, GraphSearch search,
                           ThresholdProbe *probe, uint32_t previous_min_count)
{
    search.min_count = probe->min_count;
    if (result->query->pattern_class == KIND_ALL || search.max_edges < UINT32_MAX) {
        threshold_probe_clear(probe);
        return condensed_query_find_patterns(result, group, search);
    }
    query_result_clear_patterns(result);
    result->min_count = probe->min_count;
    result->items = g_steal_pointer(&probe->labels);
    if (result->query->pattern_class == KIND_CLOSED)
        return select_top_closed_patterns(result, &search, probe->tree, previous_min_count);
    graph_storage_get(result)->tree = g_steal_pointer(&probe->tree);
    return condense_tree(result, &search) && select_patterns(result, &search);
}

/*
 * Lowers the threshold from `result->min_count` by a quarter at a time, until the result has
 * `min_patterns` patterns or the threshold reaches `search.min_count`.
 */
static bool lower_threshold_geometrically(QueryResult *result, SiteGroup *group, GraphSearch search,
                                          size_t min_patterns)
{
    uint32_t min_threshold = search.min_count;
    do {
        search.min_count = MAX((uint32_t)(result->min_count * UINT64_C(3) / 4), min_threshold);
        if (!condensed_query_find_patterns(result, group, search))
            return false;
    } while (query_result_get_size(result) < min_patterns && search.min_count > min_threshold);
    return true;
}

/*
 * Completes a query whose `probe` has reached MAX_PROBE_SIZE. If `result` is still empty, the next
 * threshold has too many frequent patterns to list, so only the closure search can continue.
 */
static bool handle_probe_limit(QueryResult *result, SiteGroup *group, GraphSearch search,
                               ThresholdProbe *probe)
{
    if (query_result_get_size(result) > 0)
        return true;
    threshold_probe_clear(probe);
    if (result->query->pattern_class == KIND_MAXIMAL && probe->outcome.is_closure_search_applicable)
        return lower_threshold_geometrically(result, group, search, 1);
    query_result_add_note(result,
                          "stopped lowering the minimum count at %u, below which the frequent "
                          "patterns exceed the search limit; set --min-count or --max-edges",
                          result->min_count);
    return true;
}

bool condensed_query_find_top_patterns(QueryResult *result, SiteGroup *group, GraphSearch search)
{
    const Query *query = result->query;
    g_auto(ThresholdProbe) probe = {0};
    for (size_t probe_size = (size_t)query->top * PROBE_SIZE_FACTOR;;
         probe_size *= PROBE_GROWTH_FACTOR) {
        uint32_t previous_min_count = probe.min_count > 0 ? probe.min_count : group->n_baskets + 1;
        if (!threshold_probe_lower_count(&probe, group, search, probe_size) ||
            !condense_probe(result, group, search, &probe, previous_min_count))
            return false;
        if (query_result_get_size(result) >= query->top || probe.min_count == search.min_count)
            return true;
        /*
         * The top closed patterns do not depend on the threshold, so MAX_PROBE_SIZE does not apply
         * to a query for closed patterns. The cost of the closure search does not depend on the
         * number of frequent patterns, so that search requires no further probes.
         */
        if (query->pattern_class != KIND_CLOSED && probe_size >= MAX_PROBE_SIZE)
            return handle_probe_limit(result, group, search, &probe);
        if (query->pattern_class == KIND_CLOSED && probe_size >= FIRST_ABANDON_PATTERN_COUNT &&
            probe.outcome.is_closure_search_applicable)
            return lower_threshold_geometrically(result, group, search, query->top);
    }
}
