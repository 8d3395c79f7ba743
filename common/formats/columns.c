#include "common/formats/columns.h"

#include <math.h>

#include "common/base/proportion.h"
#include "common/query/estimate.h"
#include "common/query/tree_expander.h"

void columns_add(GArray *columns, ColumnKind kind, const char *name, uint32_t index)
{
    Column column = {kind, name, index, nullptr, nullptr};
    g_array_append_val(columns, column);
}

void columns_add_measures(GArray *columns, uint32_t measures)
{
    columns_add(columns, COLUMN_COUNT, measure_get_name(MEASURE_COUNT), 0);
    for (Measure measure = MEASURE_SUPPORT; measure < N_MEASURES; measure++) {
        if (measures >> measure & 1)
            columns_add(columns, COLUMN_MEASURE, measure_get_name(measure), measure);
    }
}

static const char *const interval_names[][2] = {
    [MEASURE_COUNT] = {"count_low", "count_high"},
    [MEASURE_SUPPORT] = {"support_low", "support_high"},
    [MEASURE_CONFIDENCE] = {"confidence_low", "confidence_high"}};

void columns_add_confidence_intervals(GArray *columns)
{
    for (Measure measure = MEASURE_SUPPORT; measure <= MEASURE_CONFIDENCE; measure++) {
        columns_add(columns, COLUMN_SAMPLING_LOW, interval_names[measure][0], measure);
        columns_add(columns, COLUMN_SAMPLING_HIGH, interval_names[measure][1], measure);
    }
}

static void add_estimate_column(GArray *columns, const QueryResult *result, ColumnKind kind,
                                const char *name, uint32_t index)
{
    Column column = {kind, name, index, result, nullptr};
    g_array_append_val(columns, column);
}

static void add_interval_columns(GArray *columns, const QueryResult *result)
{
    for (Measure measure = MEASURE_COUNT; measure <= estimate_get_last_interval_measure(result);
         measure++) {
        bool is_count = measure == MEASURE_COUNT;
        add_estimate_column(columns, result, is_count ? COLUMN_COUNT_LOW : COLUMN_MEASURE_LOW,
                            interval_names[measure][0], measure);
        add_estimate_column(columns, result, is_count ? COLUMN_COUNT_HIGH : COLUMN_MEASURE_HIGH,
                            interval_names[measure][1], measure);
    }
}

void columns_add_privacy_cost(GArray *columns, const QueryResult *result)
{
    if (result->privacy == nullptr)
        return;
    add_estimate_column(columns, result, COLUMN_EPSILON, "epsilon", 0);
    add_estimate_column(columns, result, COLUMN_DELTA, "delta", 0);
}

void columns_add_standard_errors(GArray *columns, const QueryResult *result)
{
    static const char *const names[] = {"count_se", "antecedent_se", "consequent_se"};
    uint32_t column_count = query_result_has_consequent(result) ? G_N_ELEMENTS(names) : 1;
    for (uint32_t i = 0; result->privacy != nullptr && i < column_count; i++)
        add_estimate_column(columns, result, COLUMN_STANDARD_ERROR, names[i], i);
}

static void add_value_column(GArray *columns, const QueryResult *result)
{
    Column column = {COLUMN_VALUE, "value", .values = result->values};
    for (size_t i = 0, pattern_count = query_result_get_size(result); i < pattern_count; i++)
        column.index = MAX(column.index, result->values[i].scale);
    g_array_append_val(columns, column);
}

GArray *columns_from_result(const QueryResult *result)
{
    const Query *query = result->query;
    GArray *columns = g_array_new(FALSE, FALSE, sizeof(Column));
    query->type->add_columns(result, columns);
    if (query->value.is_shown)
        add_value_column(columns, result);
    if (result->privacy != nullptr)
        add_interval_columns(columns, result);
    for (uint32_t site = 0; query->has_per_site_counts && site < result->n_sites; site++) {
        if (result->sites[site].missing_reason == nullptr)
            columns_add(columns, COLUMN_SITE_COUNT, result->sites[site].name, site);
    }
    return columns;
}

bool column_is_ratio(const Column *column)
{
    if (column->kind == COLUMN_MEASURE || column->kind == COLUMN_MEASURE_LOW ||
        column->kind == COLUMN_MEASURE_HIGH)
        return column->index == MEASURE_SUPPORT || column->index == MEASURE_CONFIDENCE ||
               column->index == MEASURE_ANTECEDENT_SUPPORT ||
               column->index == MEASURE_CONSEQUENT_SUPPORT;
    return column->kind == COLUMN_COMPARISON_RATIO || column->kind == COLUMN_SAMPLING_LOW ||
           column->kind == COLUMN_SAMPLING_HIGH || column->kind == COLUMN_SITE_SUPPORT ||
           column->kind == COLUMN_OTHER_SITES_SUPPORT || column->kind == COLUMN_RATIO_FIELD;
}

/* This function is not inlined, so that it does not enlarge the row loops of exact results. */
[[gnu::noinline]] static double get_estimate_value(const Column *column,
                                                   const PatternRecord *record)
{
    const QueryResult *result = column->estimated_result;
    NoisyCounts counts = estimate_get_noisy_counts(result, record->index, &record->rule.counts);
    switch (column->kind) {
    case COLUMN_EPSILON:
        return result->privacy->epsilon;
    case COLUMN_DELTA:
        return result->privacy->delta;
    case COLUMN_STANDARD_ERROR:
        return (const float[]){counts.errors.count, counts.errors.antecedent,
                               counts.errors.consequent}[column->index];
    case COLUMN_COUNT_LOW:
    case COLUMN_MEASURE_LOW:
        return estimate_compute_interval(&counts, column->index).low;
    default:
        return estimate_compute_interval(&counts, column->index).high;
    }
}

/* Returns the confidence interval of `measure`, which must be the support or the confidence. */
static Interval compute_confidence_interval(Measure measure, const RuleCounts *counts)
{
    return proportion_compute_interval((Proportion){
        counts->joint_count, measure == MEASURE_SUPPORT ? counts->baskets : counts->antecedent});
}

double column_get_value(const Column *column, const PatternRecord *record)
{
    switch (column->kind) {
    case COLUMN_SITE:
        return record->contrast.site;
    case COLUMN_CATEGORY:
        return record->category_score.category;
    case COLUMN_SITE_COUNT:
        return record->site_counts[column->index];
    case COLUMN_CATEGORY_COUNT:
        return record->category_counts[column->index];
    case COLUMN_INTERESTINGNESS:
        return record->category_score.interestingness;
    case COLUMN_ADJUSTED_P:
        return exp(MIN(record->category_score.log_p, 0));
    case COLUMN_RANK:
        return (double)record->index + 1;
    case COLUMN_MEASURE:
        return measure_compute(column->index, &record->rule.counts);
    case COLUMN_SITE_SUPPORT:
        return record->contrast.site_support;
    case COLUMN_OTHER_SITES_SUPPORT:
        return record->contrast.other_sites_support;
    case COLUMN_RANKING:
    case COLUMN_INTEGER_FIELD:
    case COLUMN_RATIO_FIELD:
    case COLUMN_REAL_FIELD:
        return record->fields[column->index];
    case COLUMN_SCORE:
        return record->score;
    case COLUMN_VALUE:
        return decimal_to_double(column->values[record->index]);
    case COLUMN_COMPARISON_COUNT:
    case COLUMN_COMPARISON_DENOMINATOR:
    case COLUMN_COMPARISON_RATIO:
    case COLUMN_COMPARISON_P_VALUE:
        return record->comparison_values[column->index];
    case COLUMN_SAMPLING_LOW:
        return compute_confidence_interval(column->index, &record->rule.counts).low;
    case COLUMN_SAMPLING_HIGH:
        return compute_confidence_interval(column->index, &record->rule.counts).high;
    case COLUMN_CONTRAST:
        return record->contrast.chi_square;
    case COLUMN_COUNT_LOW:
    case COLUMN_COUNT_HIGH:
    case COLUMN_MEASURE_LOW:
    case COLUMN_MEASURE_HIGH:
    case COLUMN_STANDARD_ERROR:
    case COLUMN_EPSILON:
    case COLUMN_DELTA:
        return get_estimate_value(column, record);
    default:
        return record->rule.counts.joint_count;
    }
}

const char *column_get_name_by_index(const Column *column, const QueryResult *result, size_t index)
{
    if (column->kind == COLUMN_RANKING)
        return value_ranking.choices[index];
    return column->kind == COLUMN_SITE ? result->sites[index].name
                                       : query_result_get_categories(result)->entries[index].name;
}

Itemset column_get_list(const Column *column, const QueryResult *result,
                        const PatternRecord *record)
{
    if (!column_is_structured_list(column))
        return column->kind == COLUMN_CONSEQUENT ? record->rule.consequent
                                                 : record->rule.antecedent;
    size_t length = 0;
    const uint32_t *elements = result->query->type->payload_type->get_structured_list(
        result, column, record->index, &length);
    return (Itemset){elements, (uint32_t)length, 0};
}

uint32_t columns_mark_items_used(bool *is_used, Itemset itemset)
{
    uint32_t n_newly_marked = 0;
    for (uint32_t i = 0; i < itemset.size; i++) {
        n_newly_marked += !is_used[itemset.items[i]];
        is_used[itemset.items[i]] = true;
    }
    return n_newly_marked;
}

/* Sets the flags in `is_used` of the items that occur in an itemset of `tree`. */
static void mark_tree_items(const Tree *tree, uint32_t n_items, bool *is_used)
{
    TreeCursor cursor;
    tree_cursor_init(&cursor, n_items, tree->budget);
    for (size_t block = 0; block < tree->n_blocks; block++) {
        tree_cursor_start(&cursor, tree->blocks[block].data, tree->blocks[block].size);
        while (!budget_is_stopped(tree->budget) && tree_cursor_next(&cursor)) {
            unsigned used_lattice_items = 0;
            uint32_t min_size = UINT32_MAX;
            for (uint64_t mask = cursor.subset_mask; mask != 0; mask &= mask - 1) {
                unsigned subset = (unsigned)__builtin_ctzll(mask);
                uint32_t size = cursor.n_fixed + lattice_count_items(subset);
                if (size > tree->sizes.max || size + cursor.n_optional_items < tree->sizes.min)
                    continue;
                used_lattice_items |= subset;
                min_size = MIN(min_size, size);
            }
            if (min_size == UINT32_MAX)
                continue;
            for (; used_lattice_items != 0; used_lattice_items &= used_lattice_items - 1)
                is_used[cursor.lattice_items[__builtin_ctz(used_lattice_items)]] = true;
            columns_mark_items_used(is_used, (Itemset){cursor.fixed_items, cursor.n_fixed, 0});
            if (min_size < tree->sizes.max)
                columns_mark_items_used(
                    is_used, (Itemset){cursor.optional_items, cursor.n_optional_items, 0});
        }
    }
    tree_cursor_clear(&cursor);
}

/* For an itemset tree, `offset` and `count` are ignored. */
static bool *find_used_items(const QueryResult *result, size_t offset, size_t count, Budget *budget)
{
    uint32_t n_unused_items = dictionary_get_size(result->items);
    bool *is_used = budget_alloc0(budget, n_unused_items, sizeof *is_used);
    const Tree *tree = query_result_get_itemset_tree(result);
    if (tree != nullptr && is_used != nullptr) {
        mark_tree_items(tree, n_unused_items, is_used);
        return is_used;
    }
    PatternRecord record;
    const PayloadType *payload_type = result->query->type->payload_type;
    RecordLoader load_record = result->query->type->load_record;
    for (size_t row = offset; is_used != nullptr && n_unused_items > 0 && row < offset + count;
         row++) {
        load_record(result, row, &record);
        n_unused_items -= columns_mark_items_used(is_used, record.rule.antecedent);
        n_unused_items -= columns_mark_items_used(is_used, record.rule.consequent);
        if (payload_type->mark_items_used != nullptr)
            n_unused_items -= payload_type->mark_items_used(result, row, is_used);
    }
    return is_used;
}

bool *columns_find_used_items(const QueryResult *result)
{
    return find_used_items(result, 0, query_result_get_size(result), result->budget);
}

GPtrArray *columns_collect_labels(const QueryResult *result, size_t offset, size_t count,
                                  Budget *budget)
{
    GPtrArray *item_label_pairs = g_ptr_array_new();
    budget_auto bool *is_used =
        result->labels != nullptr ? find_used_items(result, offset, count, budget) : nullptr;
    for (uint32_t item = 0; is_used != nullptr && item < dictionary_get_size(result->items);
         item++) {
        const char *label = is_used[item] ? query_result_get_label(result, item) : nullptr;
        if (label != nullptr) {
            g_ptr_array_add(item_label_pairs, (void *)dictionary_get_text(result->items, item));
            g_ptr_array_add(item_label_pairs, (void *)label);
        }
    }
    return item_label_pairs;
}
