/* common/mining/compare/comparison_type.c: the PatternType of `fedmine compare`. */
#include "common/formats/columns.h"
#include "common/mining/compare/comparison_payload.h"
#include "common/mining/compare/comparison_query.h"
#include "common/mining/compare/comparison_storage.h"
#include "common/query/floor.h"

constexpr size_t PREFETCH_DISTANCE = 8;

static ColumnKind get_column_kind(ComparisonField field)
{
    switch (field) {
    case COMPARISON_FIELD_COUNT:
        return COLUMN_COUNT;
    case COMPARISON_FIELD_BASELINE_COUNT:
        return COLUMN_COMPARISON_COUNT;
    case COMPARISON_FIELD_DENOMINATOR:
    case COMPARISON_FIELD_BASELINE_DENOMINATOR:
        return COLUMN_COMPARISON_DENOMINATOR;
    case COMPARISON_FIELD_P_VALUE:
    case COMPARISON_FIELD_ADJUSTED_P:
        return COLUMN_COMPARISON_P_VALUE;
    default:
        return COLUMN_COMPARISON_RATIO;
    }
}

static void add_comparison_columns(const QueryResult *result, GArray *columns)
{
    if (comparison_is_rule_query(result->query)) {
        columns_add(columns, COLUMN_ANTECEDENT, "antecedent", 0);
        columns_add(columns, COLUMN_CONSEQUENT, "consequent", 0);
    } else {
        columns_add(columns, COLUMN_ITEMS, "items", 0);
    }
    for (ComparisonField field = 0; field < N_COMPARISON_FIELDS; field++)
        columns_add(columns, get_column_kind(field),
                    comparison_get_field_name(result->query, field), field);
}

static void load_comparison_record(const QueryResult *result, size_t index, PatternRecord *record)
{
    const ComparisonStorage *storage = comparison_storage_get(result);
    const ComparedPattern *pattern = &storage->patterns[index];
    /* The itemsets of ranked patterns are scattered in memory, and rows are read in order. */
    const Itemset *itemsets = storage->itemsets->sets;
    size_t remaining_count = storage->length - 1 - index;
    __builtin_prefetch(
        &itemsets[pattern[MIN(2 * PREFETCH_DISTANCE, remaining_count)].antecedent_index]);
    __builtin_prefetch(
        itemsets[pattern[MIN(PREFETCH_DISTANCE, remaining_count)].antecedent_index].items);
    record->rule = comparison_storage_get_items(result, pattern);
    record->rule.counts.joint_count = pattern->samples[COMPARISON_GROUP].success_count;
    record->site_counts = nullptr;
    record->index = index;
    comparison_storage_compute_fields(result, index, record->comparison_values);
}

const PatternType pattern_type_compare = {
    .id = QUERY_KIND_COMPARE,
    .name = "compare",
    .option_groups = (OPTIONS_ITEMSET_SEARCH & ~OPTIONS_PER_SITE) | OPTIONS_RULES | OPTIONS_COMPARE,
    .input = INPUT_BASKETS,
    .payload_type = &comparison_payload,
    .default_top_count = DEFAULT_TOP_COUNT,
    .check_query = comparison_query_check,
    .execute = comparison_query_execute,
    .check_disclosure = floor_check_min_count,
    .add_columns = add_comparison_columns,
    .load_record = load_comparison_record,
    .table_style = {"itemset", "pattern", 0, " => "},
    .compares_sides = true,
};
