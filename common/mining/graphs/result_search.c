#include "common/mining/graphs/result_search.h"

#include "common/mining/graphs/graph_storage.h"

bool result_search_run(QueryResult *result, SiteGroup *group, const GraphSearch *search,
                       GraphSearchOutcome *outcome)
{
    query_result_clear_patterns(result);
    result->min_count = search->min_count;
    graph_storage_get(result)->tree = graph_rounds_search(
        group, search, &result->items, outcome != nullptr ? outcome : &(GraphSearchOutcome){});
    return graph_storage_get(result)->tree != nullptr;
}

bool result_search_list_patterns(QueryResult *result, const GraphSearch *search)
{
    graph_storage_get(result)->list = graph_list_from_tree(graph_storage_get(result)->tree,
                                                           search->is_directed, search->n_threads);
    g_clear_pointer(&graph_storage_get(result)->tree, graph_tree_free);
    return graph_storage_get(result)->list != nullptr;
}
