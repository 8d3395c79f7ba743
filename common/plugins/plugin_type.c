/* common/plugins/plugin_type.c: the pattern type of scored itemsets from a plug-in. */
#include "common/base/error.h"
#include "common/mining/itemsets/itemset_payload.h"
#include "common/mining/itemsets/itemset_types.h"
#include "common/plugins/plugin_merge.h"
#include "common/query/floor.h"

static bool check_query(const Query *query, GError **error)
{
    return query->plugin.name != nullptr ||
           error_set(error, ERROR_BAD_REQUEST, "specify the plug-in to run (--name NAME)");
}

static bool execute_query(QueryResult *result, const ExecutionContext *context, GError **error)
{
    return plugin_merge_run(result, context->group, context->plugin, error);
}

static void add_columns(const QueryResult *result, GArray *columns)
{
    itemset_type_add_columns(result, columns);
    columns_add(columns, COLUMN_SCORE, "score", 0);
}

static void load_record(const QueryResult *result, size_t index, PatternRecord *record)
{
    itemset_type_load_record(result, index, record);
    record->score = result->scores[index];
}

const PatternType pattern_type_plugin = {
    .id = QUERY_KIND_PLUGIN,
    .name = "plugin",
    .option_groups = OPTIONS_COMMON | OPTIONS_THRESHOLD | OPTIONS_WINDOW | OPTIONS_PLUGIN,
    .input = INPUT_BASKETS,
    .payload_type = &itemset_payload,
    .default_top_count = DEFAULT_TOP_COUNT,
    .check_query = check_query,
    .execute = execute_query,
    .check_disclosure = floor_check_min_count,
    .add_columns = add_columns,
    .load_record = load_record,
    .table_style = {"itemset", "items"},
    .uses_plugin = true,
    .has_scores = true,
};
