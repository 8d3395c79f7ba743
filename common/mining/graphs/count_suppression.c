#include "common/mining/graphs/count_suppression.h"

#include "common/mining/graphs/graph_storage.h"
#include "common/mining/graphs/graph_text.h"
#include "common/query/floor.h"

enum { DEFAULT_LISTED_PATTERNS = 10, MAX_LISTED_PATTERNS = 100 };

bool count_suppression_is_required(const GraphList *list, size_t index, uint32_t floor)
{
    bool is_below_floor = false;
    for (uint32_t c = 0; c < list->categories->length; c++)
        is_below_floor |= floor_suppresses_count(floor, list->graphs[index].category_counts[c]);
    return is_below_floor;
}

bool count_suppression_clamp_counts(GraphList *list, uint32_t floor)
{
    for (size_t i = 0; i < list->length; i++) {
        if (!count_suppression_is_required(list, i, floor))
            continue;
        Graph *pattern = &list->graphs[i];
        uint32_t *counts = arena_alloc(&list->arena, list->categories->length, sizeof *counts);
        if (counts == nullptr)
            return false;
        for (uint32_t c = 0; c < list->categories->length; c++) {
            counts[c] = MAX(pattern->category_counts[c], floor - 1);
            pattern->count += counts[c] - pattern->category_counts[c];
        }
        pattern->category_counts = counts;
    }
    return true;
}

static void add_pattern_warning(QueryResult *result, const ListFormatter *text, size_t index)
{
    const Categories *categories = graph_storage_get(result)->list->categories;
    CategoryScore score =
        categories_score_pattern(categories, &graph_storage_get(result)->list->graphs[index]);
    g_auto(Buffer) formatted_edges = {.budget = result->budget};
    text->append_list(text, COLUMN_EDGES, index, &formatted_edges);
    if (!formatted_edges.has_failed)
        query_result_add_note(result, "withheld, and characteristic of %s: %.*s",
                              categories->entries[score.category].name, (int)formatted_edges.size,
                              (const char *)formatted_edges.data);
}

bool count_suppression_remove_patterns(QueryResult *result, unsigned n_threads)
{
    GraphList *list = graph_storage_get(result)->list;
    if (result->floor <= 1)
        return true;
    size_t n_suppressed_patterns = 0;
    for (size_t i = 0; i < list->length; i++)
        n_suppressed_patterns += count_suppression_is_required(list, i, result->floor);
    query_result_add_note(result,
                          "a pattern's statistics are withheld if its count in any category is "
                          "below the sites' floor of %u; patterns affected: %zu",
                          result->floor, n_suppressed_patterns);
    g_autoptr(ListFormatter) text =
        graph_text_from_syntax(result, LIST_SYNTAX_TABLE, result->budget);
    if (budget_is_stopped(result->budget) || !graph_list_rank(list, 0, n_threads))
        return false;
    size_t max_listed_patterns = result->query->top > 0
                                     ? MIN(result->query->top, MAX_LISTED_PATTERNS)
                                     : DEFAULT_LISTED_PATTERNS;
    for (size_t i = 0, n_listed_patterns = 0; i < list->length; i++) {
        if (!count_suppression_is_required(list, i, result->floor))
            continue;
        if (n_listed_patterns++ < max_listed_patterns)
            add_pattern_warning(result, text, i);
        list->graphs[i].count = 0;
    }
    graph_list_remove_zero_counts(list);
    return true;
}
