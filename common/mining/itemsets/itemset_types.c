#include "common/mining/itemsets/itemset_types.h"

#include "common/base/error.h"
#include "common/mining/itemsets/contrast.h"
#include "common/mining/itemsets/itemset_payload.h"
#include "common/mining/itemsets/itemset_query.h"
#include "common/mining/values/value_steps.h"
#include "common/query/floor.h"
#include "common/query/itemset_storage.h"
#include "common/query/value_options.h"

bool itemset_type_check_query(const Query *query, GError **error)
{
    if (!value_options_check(query, error))
        return false;
    return query_check_constraints(&query->itemset, "itemset", error);
}

bool itemset_type_execute(QueryResult *result, const ExecutionContext *context, GError **error)
{
    return itemset_query_execute(result, context->miner, context->hierarchy, context->stream,
                                 error);
}

void itemset_type_add_columns([[maybe_unused]] const QueryResult *result, GArray *columns)
{
    columns_add(columns, COLUMN_ITEMS, "items", 0);
    columns_add_measures(columns, 1U << MEASURE_SUPPORT);
}

void itemset_type_load_record(const QueryResult *result, size_t index, PatternRecord *record)
{
    Itemset itemset = query_result_get_itemset(result, index);
    record->rule =
        (Rule){itemset, .counts = {.joint_count = itemset.count, .baskets = result->baskets}};
    record->site_counts = query_result_get_site_counts(result, index);
    record->index = index;
}

static const ItemsetStrategy itemsets_strategy = {.probe_size_factor = DEFAULT_PROBE_SIZE_FACTOR};

const PatternType pattern_type_itemsets = {
    .id = QUERY_KIND_ITEMSETS,
    .name = "itemsets",
    .option_groups = OPTIONS_ITEMSET_SEARCH | OPTIONS_SHOW_VALUE | OPTIONS_SELECT_BY_VALUE,
    .input = INPUT_BASKETS,
    .payload_type = &itemset_payload,
    .default_top_count = DEFAULT_TOP_COUNT,
    .check_query = itemset_type_check_query,
    .execute = itemset_type_execute,
    .run_step = value_steps_run,
    .free_site_state = value_steps_free_state,
    .itemset_strategy = &itemsets_strategy,
    .check_disclosure = floor_check_min_count,
    .add_columns = itemset_type_add_columns,
    .load_record = itemset_type_load_record,
    .table_style = {"itemset", "items"},
    .supports_subsumption = true,
    .supports_watch = true,
    .disclosure_level = 2,
    .allows_private_data = true,
    .supports_sample = true,
    .supports_lossy_counters = true,
};

static bool check_count_query(const Query *query, GError **error)
{
    return query->itemsets_to_count->len > 0 ||
           error_set(error, ERROR_BAD_REQUEST, "specify at least one itemset (--itemset A,B)");
}

static bool check_itemset_counts(const QueryResult *result, GError **error)
{
    for (size_t i = 0; i < query_result_get_size(result); i++) {
        Itemset itemset = query_result_get_itemset(result, i);
        if (!floor_suppresses_count(result->floor, itemset.count))
            continue;
        g_autoptr(GString) count_description = g_string_new("the count of");
        for (uint32_t position = 0; position < itemset.size; position++)
            g_string_append_printf(count_description, "%s \"%s\"", position > 0 ? " with" : "",
                                   dictionary_get_text(result->items, itemset.items[position]));
        return floor_check_count(result->floor, itemset.count, count_description->str, error);
    }
    return true;
}

const PatternType pattern_type_count = {
    .id = QUERY_KIND_COUNT,
    .name = "count",
    .option_groups = OPTIONS_MINER | OPTIONS_COUNT | OPTIONS_SHOW_VALUE,
    .input = INPUT_BASKETS,
    .payload_type = &itemset_payload,
    .default_top_count = DEFAULT_TOP_COUNT,
    .check_query = check_count_query,
    .execute = itemset_type_execute,
    .itemset_strategy = &itemsets_strategy,
    .check_disclosure = check_itemset_counts,
    .add_columns = itemset_type_add_columns,
    .load_record = itemset_type_load_record,
    .table_style = {"itemset", "items"},
    .has_explicit_patterns = true,
    .supports_subsumption = true,
    .supports_watch = true,
    .allows_private_data = true,
};

static bool execute_contrast(QueryResult *result, const ExecutionContext *context, GError **error)
{
    return context->miner->n_sites < 2
               ? error_set(error, ERROR_BAD_REQUEST, "a contrast requires at least two sites")
               : itemset_type_execute(result, context, error);
}

static bool derive_contrasts(QueryExecution *execution, [[maybe_unused]] const SearchSpec *search,
                             [[maybe_unused]] TreeSink *stream)
{
    return contrast_count_sites(execution->result, execution->miner, execution->site_count_table) &&
           contrast_rank(execution->result, execution->miner->n_threads);
}

static void add_contrast_columns(const QueryResult *result, GArray *columns)
{
    itemset_type_add_columns(result, columns);
    columns_add(columns, COLUMN_SITE, "site", 0);
    columns_add(columns, COLUMN_SITE_SUPPORT, "support_here", 0);
    columns_add(columns, COLUMN_OTHER_SITES_SUPPORT, "support_elsewhere", 0);
    columns_add(columns, COLUMN_CONTRAST, measure_get_name(MEASURE_CHI_SQUARE), 0);
}

static void load_contrast_record(const QueryResult *result, size_t index, PatternRecord *record)
{
    itemset_type_load_record(result, index, record);
    record->contrast = contrast_compute(result, index);
}

/*
 * The contrast strategy mines more itemsets per requested pattern than the default, because an
 * itemset that is over-represented at a small site has low global support.
 */
static const ItemsetStrategy contrast_strategy = {.probe_size_factor = 100,
                                                  .derive_patterns = derive_contrasts};

const PatternType pattern_type_contrast = {
    .id = QUERY_KIND_CONTRAST,
    .name = "contrast",
    .option_groups = OPTIONS_ITEMSET_SEARCH | OPTIONS_CONTRAST,
    .input = INPUT_BASKETS,
    .payload_type = &itemset_payload,
    .default_top_count = DEFAULT_TOP_COUNT,
    .check_query = itemset_type_check_query,
    .execute = execute_contrast,
    .itemset_strategy = &contrast_strategy,
    .check_disclosure = floor_check_min_count,
    .add_columns = add_contrast_columns,
    .load_record = load_contrast_record,
    .table_style = {"itemset", "items"},
    .get_contrast = contrast_compute,
};
