#include "common/mining/graphs/graph_query.h"

#include "common/base/error.h"
#include "common/base/parallel.h"
#include "common/mining/graphs/characteristic.h"
#include "common/mining/graphs/condensed_query.h"
#include "common/mining/graphs/graph_storage.h"
#include "common/mining/graphs/result_search.h"
#include "common/mining/itemsets/itemset_query.h"
#include "common/query/floor.h"

enum { THRESHOLD_DIVISOR = 2 };

/*
 * Finds the top `search.top` patterns. `search.min_count` is only a lower bound on the threshold.
 */
static bool find_top_patterns(QueryResult *result, SiteGroup *group, GraphSearch search)
{
    uint32_t min_threshold = search.min_count;
    search.min_count = group->n_baskets;
    do {
        search.min_count = MAX(search.min_count / THRESHOLD_DIVISOR, min_threshold);
        if (!result_search_run(result, group, &search, nullptr))
            return false;
    } while (query_result_get_size(result) < search.top && search.min_count > min_threshold);
    result->is_ranked =
        result_search_list_patterns(result, &search) &&
        graph_list_rank(graph_storage_get(result)->list, search.top, search.n_threads);
    return result->is_ranked;
}

/* Returns whether the result is filtered from the complete set of frequent patterns. */
static bool is_result_condensed(const Query *query, const GraphSearch *search)
{
    return query->pattern_class != KIND_ALL ||
           (search->has_mixed_levels && !query->includes_redundant_graphs);
}

static bool find_patterns(QueryResult *result, SiteGroup *group, GraphSearch search,
                          uint32_t min_count)
{
    const Query *query = result->query;
    search.min_count = MAX(min_count, floor_get_min_threshold(result));
    if (is_result_condensed(query, &search))
        return (min_count > 0 ? condensed_query_find_patterns
                              : condensed_query_find_top_patterns)(result, group, search);
    if (query->top == 0)
        return result_search_run(result, group, &search, nullptr);
    search.top = query->top;
    if (!find_top_patterns(result, group, search))
        return false;
    bool is_threshold_automatic = min_count == 0 && query_result_get_size(result) > 0;
    result->min_count =
        is_threshold_automatic
            ? query_result_get_graph(result, query_result_get_size(result) - 1).count
            : search.min_count;
    return true;
}

/*
 * Sets `error` to the error recorded in `budget`, if any. Replaces the message's default hint to
 * mine closed or maximal patterns, because those graph patterns are usually filtered from all
 * frequent patterns and so require as much memory and time.
 */
static bool report_stop_reason(const Budget *budget, GError **error)
{
    g_autoptr(GError) reason = nullptr;
    if (budget_check(budget, &reason))
        return true;
    const char *hint_start = strrchr(reason->message, ';');
    if (hint_start == nullptr || strstr(hint_start, "closed or maximal") == nullptr)
        return budget_check(budget, error);
    return error_set(error, (ErrorCode)reason->code,
                     "%.*s; raise the threshold or set --max-edges, since patterns that --kind or "
                     "--min-edges exclude are also searched",
                     (int)(hint_start - reason->message), reason->message);
}

static bool check_query(const Query *query, const GraphProperties *properties, GError **error)
{
    if (query->pattern_class != KIND_ALL &&
        (properties->categories != nullptr || properties->has_mixed_levels))
        return error_set(error, ERROR_BAD_REQUEST,
                         properties->has_mixed_levels
                             ? "kind: closed or maximal is not supported for patterns that mix "
                               "levels, which are reduced to the most specific"
                             : "kind: closed or maximal is not supported for characteristic "
                               "patterns; omit --kind, or use --ignore-categories");
    return properties->categories != nullptr ||
           (query->category == nullptr && !fraction_is_set(query->min_interestingness) &&
            !bound_is_set(query->significance_level)) ||
           error_set(error, ERROR_BAD_REQUEST,
                     "category, min-interestingness and significance compare categories, but the "
                     "graphs have none; assign a category to each graph with --categories FILE");
}

bool graph_query_execute(QueryResult *result, SiteGroup *group, const Hierarchy *hierarchy,
                         GError **error)
{
    const Query *query = result->query;
    const ItemConstraints *constraints = &query->itemset;
    g_auto(GraphProperties) properties = {0};
    if (!graph_setup_prepare(group, query, hierarchy, &properties, error) ||
        !check_query(query, &properties, error))
        return false;
    GraphSearch search = {.is_directed = query->is_directed,
                          .has_mixed_levels = properties.has_mixed_levels,
                          .min_edges = constraints->min_size,
                          .max_edges =
                              constraints->max_size > 0 ? constraints->max_size : UINT32_MAX,
                          .required_labels = (const char *const *)constraints->required_items,
                          .n_threads = parallel_get_thread_count(query->threads)};
    if (query->level != nullptr && !properties.has_mixed_levels &&
        g_ascii_strcasecmp(query->level, "all") == 0)
        query_result_add_note(result, "no label is in a group of the hierarchy");
    if (properties.categories != nullptr)
        return characteristic_mine_patterns(result, group, search,
                                            g_steal_pointer(&properties.categories)) ||
               report_stop_reason(result->budget, error);
    Threshold threshold = itemset_query_resolve_threshold(result);
    if (!find_patterns(result, group, search, threshold.min_count))
        return report_stop_reason(result->budget, error);
    if (search.has_mixed_levels && !query->includes_redundant_graphs &&
        query_result_get_size(result) > 0)
        query_result_add_note(result,
                              "showing only the most specific patterns; --keep-redundant adds "
                              "those with broader labels, whose counts may be higher");
    if (query_result_get_size(result) == 0)
        query_result_add_note(result, "no pattern meets the conditions in %u or more of %u graphs",
                              result->min_count, result->baskets);
    else
        itemset_query_report_threshold(result, threshold,
                                       query->pattern_class == KIND_CLOSED ||
                                           !is_result_condensed(query, &search));
    return true;
}
