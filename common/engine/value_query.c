#include "common/engine/value_query.h"

#include "common/base/sort.h"
#include "common/mining/itemsets/contrast.h"
#include "common/mining/itemsets/frequent_items.h"
#include "common/mining/itemsets/masked_rounds.h"
#include "common/mining/values/value_search.h"
#include "common/query/floor.h"
#include "common/query/itemset_storage.h"
#include "common/query/rule_itemsets.h"
#include "common/query/unknown_item_warnings.h"
#include "common/query/value_options.h"

static bool has_threshold(const Query *query)
{
    return query->value.has_minimum || query->min_count != 0 || fraction_is_set(query->min_support);
}

bool value_query_can_stream(const Query *query)
{
    return value_options_use_search(query) && has_threshold(query) && query->top == 0 &&
           !query->has_per_site_counts;
}

/* Sets `result->items` to the items that reach `result->min_count`. */
static bool find_items(QueryResult *result, SiteGroup *group)
{
    SearchSpec search = {.min_count = result->min_count, .sizes = {1, 1}};
    g_auto(FrequentItems) frequent_items = {};
    if (!(group->is_masked ? masked_rounds_find_frequent_items
                           : frequent_items_find)(group, &search, &frequent_items))
        return false;
    result->items = g_steal_pointer(&frequent_items.items);
    return true;
}

static void mine_high_utility_itemsets(QueryResult *result, const ExecutionContext *context,
                                       unsigned scale)
{
    Query *query = result->query;
    TreeSink *stream = context->stream;
    uint32_t min_count = query_get_min_count(query, result->baskets);
    result->min_count = MAX(min_count, floor_get_min_threshold(result));
    if (query->top == 0 && !has_threshold(query)) {
        query->top = query->type->default_top_count;
        query_result_add_note(result, "showing up to %u; override with --top or --min-value",
                              query->top);
    }
    if (!find_items(result, context->group))
        return;
    uint64_t itemset_count = value_search_mine(result, context->group, scale,
                                               stream != nullptr ? stream->payload_sink : nullptr);
    if (budget_is_stopped(result->budget) || (stream != nullptr && !stream->end(stream)) ||
        (query->has_per_site_counts && !contrast_count_sites(result, context->miner, nullptr)))
        return;
    if (min_count == 0 && result->floor > 1)
        floor_add_note(result);
    if (itemset_count == 0)
        query_result_add_note(result, "no itemset satisfies the thresholds and constraints; "
                                      "lower --min-value or remove a constraint");
    warn_about_unknown_items(result, context->miner);
}

static bool get_value_key(const void *context, uint32_t element, uint32_t depth, uint64_t *key)
{
    const int64_t *sort_values = context;
    *key = depth == 0 ? (uint64_t)INT64_MAX - (uint64_t)sort_values[element] : element;
    return depth < 2;
}

/* Retains the `pattern_count` patterns of `result` with the `indexes`, in that order. */
static void permute_patterns(QueryResult *result, const uint32_t *indexes, size_t pattern_count)
{
    Budget *budget = result->budget;
    ItemsetStorage *storage = itemset_storage_get(result);
    RuleList *rules = storage->rules;
    if (rules != nullptr &&
        sort_apply_permutation(&rules->entries, sizeof(RuleEntry), indexes, pattern_count, budget))
        rules->length = rules->capacity = pattern_count;
    if (rules == nullptr && sort_apply_permutation(&storage->itemsets->sets, sizeof(Itemset),
                                                   indexes, pattern_count, budget))
        storage->itemsets->length = storage->itemsets->capacity = pattern_count;
    sort_apply_permutation(&result->values, sizeof(Decimal), indexes, pattern_count, budget);
    if (result->site_counts != nullptr)
        sort_apply_permutation(&result->site_counts, result->n_sites * sizeof(uint32_t), indexes,
                               pattern_count, budget);
}

/* Applies --min-value, --sort value and --top to the ranked patterns of `result`. */
static void select_by_value(QueryResult *result, unsigned scale)
{
    const Query *query = result->query;
    size_t pattern_count = query_result_get_size(result);
    int64_t min_value = INT64_MIN;
    if (query->value.has_minimum)
        decimal_to_units(query->value.minimum, scale, &min_value);
    budget_auto int64_t *units = budget_alloc(result->budget, pattern_count, sizeof *units);
    for (size_t i = 0; units != nullptr && i < pattern_count; i++)
        decimal_to_units(result->values[i], scale, &units[i]);
    budget_auto uint32_t *indexes =
        units != nullptr
            ? sort_compute_permutation(pattern_count, get_value_key, units, 1, result->budget)
            : nullptr;
    if (indexes == nullptr)
        return;
    while (pattern_count > 0 && units[indexes[pattern_count - 1]] < min_value)
        pattern_count--;
    if (!query->value.is_sort_key)
        sort_uint32_array(indexes, pattern_count);
    permute_patterns(result, indexes,
                     query->top > 0 ? MIN(pattern_count, query->top) : pattern_count);
}

/* Finds the patterns by their support, and then adds their values. */
static bool mine_and_add_values(QueryResult *result, const ExecutionContext *context,
                                unsigned scale, GError **error)
{
    Query *query = result->query;
    uint32_t top_count = query->top;
    bool selects_by_value = query_selects_by_value(query);
    if (selects_by_value)
        query->top = 0;
    if (!query->type->execute(result, context, error) || !query_result_rank(result, error))
        return false;
    if (selects_by_value)
        query->top = top_count;
    if (query_result_get_size(result) == 0)
        return true;
    const ItemsetStorage *storage = itemset_storage_get(result);
    g_autoptr(ItemsetList) rule_itemsets =
        storage->rules != nullptr ? rule_itemsets_list(result) : nullptr;
    if (!budget_is_stopped(result->budget) &&
        value_search_sum_itemsets(result, context->group, scale,
                                  rule_itemsets != nullptr ? rule_itemsets : storage->itemsets) &&
        selects_by_value)
        select_by_value(result, scale);
    return budget_check(result->budget, error);
}

bool value_query_execute(QueryResult *result, const ExecutionContext *context, GError **error)
{
    unsigned scale = 0;
    /* The cache must not store the intermediate itemsets, which have no values yet. */
    context->miner->on_search_complete = nullptr;
    if (!value_search_open_sites(context->group, &scale))
        return budget_check(result->budget, error);
    if (!value_options_use_search(result->query))
        return mine_and_add_values(result, context, scale, error);
    mine_high_utility_itemsets(result, context, scale);
    return budget_check(result->budget, error);
}
