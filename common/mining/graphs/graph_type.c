/* common/mining/graphs/graph_type.c: the pattern type of connected subgraphs. */
#include "common/base/error.h"
#include "common/formats/columns.h"
#include "common/mining/graphs/graph_payload.h"
#include "common/mining/graphs/graph_query.h"
#include "common/mining/graphs/graph_steps.h"
#include "common/mining/graphs/graph_storage.h"
#include "common/protocol/execution_context.h"
#include "common/query/floor.h"

static bool check_graph_options(const Query *query, GError **error)
{
    const ItemConstraints *constraints = &query->itemset;
    if (query->pattern_class == KIND_GENERATORS)
        return error_set(error, ERROR_BAD_REQUEST,
                         "kind: expected all, closed or maximal for graph patterns");
    if (bound_is_set(query->significance_level) &&
        (query->significance_level.value <= 0 || query->significance_level.value > 1))
        return error_set(
            error, ERROR_BAD_REQUEST,
            "significance: the value must be above 0 and at most 100%%, such as 5%% or 0.01");
    if (query->min_interestingness.numerator < 0)
        return error_set(error, ERROR_BAD_REQUEST,
                         "min-interestingness: the value cannot be negative");
    if (constraints->max_size != 0 && constraints->min_size > constraints->max_size)
        return error_set(error, ERROR_BAD_REQUEST, "min-edges must not exceed max-edges");
    return query_check_constraints(
        &(ItemConstraints){.required_items = constraints->required_items,
                           .excluded_items = constraints->excluded_items},
        "pattern", error);
}

static bool execute_query(QueryResult *result, const ExecutionContext *context, GError **error)
{
    return graph_query_execute(result, context->group, context->hierarchy, error);
}

static void add_graph_columns(const QueryResult *result, GArray *columns)
{
    const Categories *categories = query_result_get_categories(result);
    columns_add(columns, COLUMN_VERTICES, "vertices", 0);
    columns_add(columns, COLUMN_EDGES, "edges", 0);
    columns_add_measures(columns, 1U << MEASURE_SUPPORT);
    if (categories == nullptr)
        return;
    columns_add(columns, COLUMN_CATEGORY, "category", 0);
    columns_add(columns, COLUMN_INTERESTINGNESS, "interestingness", 0);
    columns_add(columns, COLUMN_ADJUSTED_P, "adjusted_p", 0);
    for (uint32_t c = 0; c < categories->length; c++)
        columns_add(columns, COLUMN_CATEGORY_COUNT, categories->entries[c].name, c);
}

static void load_graph_record(const QueryResult *result, size_t index, PatternRecord *record)
{
    Graph graph = query_result_get_graph(result, index);
    const Categories *categories = query_result_get_categories(result);
    *record = (PatternRecord){
        .rule.counts = {.joint_count = graph.count, .baskets = result->baskets}, .index = index};
    if (categories == nullptr)
        return;
    record->rule.counts.baskets = categories->n_graphs;
    record->category_counts = graph.category_counts;
    record->category_score = categories_score_pattern(categories, &graph);
}

const PatternType pattern_type_graphs = {
    .id = QUERY_KIND_GRAPHS,
    .name = "graphs",
    .option_groups = OPTIONS_SEARCH | OPTIONS_GRAPHS,
    .input = INPUT_GRAPHS,
    .payload_type = &graph_payload,
    .default_top_count = DEFAULT_TOP_COUNT,
    .check_query = check_graph_options,
    .execute = execute_query,
    .run_step = graph_steps_run,
    .free_site_state = graph_steps_free_state,
    .check_disclosure = floor_check_min_count,
    .add_columns = add_graph_columns,
    .load_record = load_graph_record,
    .table_style = {"pattern", "edges", 1},
};
