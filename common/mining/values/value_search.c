#include "common/mining/values/value_search.h"

#include "common/base/parallel.h"
#include "common/base/sort.h"
#include "common/mining/values/column_list.h"
#include "common/mining/values/value_collector.h"
#include "common/mining/values/value_depth_first.h"
#include "common/mining/values/value_rounds.h"
#include "common/mining/values/value_steps.h"
#include "common/protocol/sum_vector.h"

constexpr size_t ITEMSETS_PER_STEP = 1 << 18;

/* A top-K search lowers its threshold by a quarter, and faster after this many passes. */
constexpr unsigned SMALL_DECREMENT_PASSES = 24;

typedef struct {
    ValueSearch search;
    Round *round;
    const int64_t *item_bounds;
    uint32_t *ordered_items; /* The required items, then the other allowed items by their bound. */
    uint32_t item_count;
} SearchPlan;

bool value_search_open_sites(SiteGroup *group, unsigned *scale)
{
    g_auto(Round) round;
    round_init(&round, group);
    round_begin(&round, STEP_OPEN_VALUES);
    budget_auto int64_t *scale_flags = sum_vector_run_round(&round, DECIMAL_MAX_SCALE);
    for (unsigned i = 0; scale_flags != nullptr && i < DECIMAL_MAX_SCALE; i++)
        *scale = scale_flags[i] != 0 ? i + 1 : *scale;
    return scale_flags != nullptr;
}

/* Returns the local bound of each of `items`. Free the result with budget_free(). */
static int64_t *select_items(Round *round, const Dictionary *items, unsigned scale)
{
    Buffer *step = round_begin(round, STEP_SELECT_VALUE_ITEMS);
    buffer_put_varint(step, scale);
    buffer_put_varint(step, round->group->n_sites);
    dictionary_pack(items, step);
    return sum_vector_run_round(round, dictionary_get_size(items));
}

/* Returns the totals of the root, whose columns are `items`. Free the result with budget_free(). */
static ColumnTotals *start_search(Round *round, ColumnList items, uint32_t max_size)
{
    Buffer *step = round_begin(round, STEP_START_VALUE_SEARCH);
    buffer_put_varint(step, max_size);
    for (uint32_t i = 0; i < items.length; i++)
        buffer_put_varint(step, items.columns[i]);
    return (ColumnTotals *)sum_vector_run_round(round, (size_t)items.length * SUMS_PER_COLUMN);
}

/* Passes all itemsets whose value is at least `min_value` to the sink. */
static void run_pass(SearchPlan *plan, int64_t min_value)
{
    ValueSearch *search = &plan->search;
    budget_auto uint32_t *items = budget_alloc(search->budget, plan->item_count, sizeof *items);
    if (items == nullptr)
        return;
    ValueNode root = {.items = items};
    for (uint32_t i = 0; i < plan->item_count; i++) {
        items[root.column_count] = plan->ordered_items[i];
        root.column_count += plan->item_bounds[plan->ordered_items[i]] >= min_value;
    }
    search->sink->min_value = min_value;
    search->itemset_count = 0;
    budget_auto ColumnTotals *totals =
        start_search(plan->round, (ColumnList){items, root.column_count}, search->sizes.max);
    root.totals = totals;
    if (totals == nullptr)
        return;
    Site *site = plan->round->group->sites[0];
    if (plan->round->group->n_sites == 1 && site->class->get_pattern_state != nullptr)
        value_depth_first_mine(
            search, root,
            value_steps_get_root(site->class->get_pattern_state(site, QUERY_KIND_ITEMSETS)));
    else
        value_rounds_mine(search, root, plan->round);
}

/*
 * Lowers the threshold toward `min_value` until the sink has `top_count` itemsets. The steps are
 * small, because the work can grow exponentially below the final threshold.
 */
static void find_top_itemsets(SearchPlan *plan, int64_t min_value, uint32_t top_count)
{
    int64_t threshold = 0;
    for (uint32_t i = 0; i < plan->item_count; i++)
        threshold = MAX(threshold, plan->item_bounds[plan->ordered_items[i]]);
    for (unsigned pass = 0; !budget_is_stopped(plan->search.budget); pass++) {
        threshold = pass < SMALL_DECREMENT_PASSES ? threshold / 4 * 3 : threshold / 8;
        threshold = threshold > 0 ? MAX(threshold, min_value) : min_value;
        value_collector_reset(plan->search.sink);
        run_pass(plan, threshold);
        if (threshold == min_value || value_collector_get_size(plan->search.sink) >= top_count)
            return;
    }
}

static bool get_bound_key(const void *context, uint32_t element, uint32_t depth, uint64_t *key)
{
    *key = depth == 0 ? (uint64_t)((const int64_t *)context)[element] : element;
    return depth < 2;
}

/* Sets `flag` for each of `names` in `items`. Returns whether `items` contains all `names`. */
static bool flag_named_items(const Dictionary *items, GStrv names, uint8_t *item_flags,
                             uint8_t flag)
{
    bool has_all_names = true;
    for (; *names != nullptr; names++) {
        uint32_t item = dictionary_find(items, *names, strlen(*names));
        has_all_names &= item != DICTIONARY_NONE;
        if (item != DICTIONARY_NONE)
            item_flags[item] |= flag;
    }
    return has_all_names;
}

/*
 * Fills `plan->ordered_items`, and reduces the zeroed `item_flags` to ValueSearch.selector_flags.
 * Returns false if no itemset can satisfy the constraints of `result->query`.
 */
static bool order_items(SearchPlan *plan, const QueryResult *result, uint8_t *item_flags)
{
    enum { FLAG_SELECTED = 1, FLAG_REQUIRED = 2, FLAG_EXCLUDED = 4 };
    const ItemConstraints *constraints = &result->query->itemset;
    uint32_t item_count = dictionary_get_size(result->items);
    budget_auto uint32_t *order =
        sort_compute_permutation(item_count, get_bound_key, plan->item_bounds, 1, result->budget);
    item_selector_flag_items(&constraints->with_any, result->items, item_flags, FLAG_SELECTED);
    item_selector_flag_items(&constraints->without_any, result->items, item_flags, FLAG_EXCLUDED);
    flag_named_items(result->items, constraints->excluded_items, item_flags, FLAG_EXCLUDED);
    if (order == nullptr ||
        !flag_named_items(result->items, constraints->required_items, item_flags, FLAG_REQUIRED))
        return false;
    for (uint32_t i = 0; i < item_count; i++) {
        if ((item_flags[order[i]] & ~FLAG_SELECTED) == FLAG_REQUIRED)
            plan->ordered_items[plan->item_count++] = order[i];
    }
    plan->search.required_items = plan->ordered_items;
    plan->search.required_count = plan->item_count;
    bool has_selected_item = false;
    for (uint32_t i = 0; i < item_count; i++) {
        uint8_t *flags = &item_flags[order[i]];
        if ((*flags & ~FLAG_SELECTED) == 0)
            plan->ordered_items[plan->item_count++] = order[i];
        *flags = (*flags & ~FLAG_REQUIRED) == FLAG_SELECTED;
        has_selected_item |= *flags != 0;
    }
    if (!item_selector_is_empty(&constraints->with_any))
        plan->search.selector_flags = item_flags;
    return plan->search.required_count == g_strv_length(constraints->required_items) &&
           (has_selected_item || plan->search.selector_flags == nullptr);
}

uint64_t value_search_mine(QueryResult *result, SiteGroup *group, unsigned scale, ValueSink *stream)
{
    const Query *query = result->query;
    uint32_t item_count = dictionary_get_size(result->items);
    g_auto(Round) round;
    round_init(&round, group);
    budget_auto int64_t *item_bounds = select_items(&round, result->items, scale);
    budget_auto uint32_t *ordered_items = budget_alloc(group->budget, item_count, sizeof(uint32_t));
    budget_auto uint8_t *item_flags = budget_alloc0(group->budget, item_count, 1);
    if (budget_is_stopped(group->budget))
        return 0;
    ValueSink *sink = stream != nullptr ? stream : value_collector_new(result);
    SizeRange sizes = {query->itemset.min_size,
                       query->itemset.max_size > 0 ? query->itemset.max_size : UINT32_MAX};
    SearchPlan plan = {{sink, group->budget, result->min_count, sizes,
                        .thread_count = parallel_get_thread_count(query->threads)},
                       &round,
                       item_bounds,
                       .ordered_items = ordered_items};
    int64_t min_value = INT64_MIN;
    if (query->value.has_minimum)
        decimal_to_units(query->value.minimum, scale, &min_value);
    sink->begin_output(sink, result->items, scale, plan.search.thread_count);
    bool is_satisfiable = order_items(&plan, result, item_flags);
    if (is_satisfiable && query->top > 0 && query->value.is_sort_key)
        find_top_itemsets(&plan, min_value, query->top);
    else if (is_satisfiable)
        run_pass(&plan, min_value);
    if (stream == nullptr) {
        value_collector_finish(sink);
        value_collector_free(sink);
    }
    return plan.search.itemset_count;
}

static bool get_item_key(const void *context, uint32_t element, uint32_t depth, uint64_t *key)
{
    const Itemset *itemset = &((const ItemsetList *)context)->sets[element];
    /* Zero ends an itemset, so that all itemsets with equal keys have the same number of keys. */
    *key = depth < itemset->size ? itemset->items[depth] + 1 : 0;
    return depth <= itemset->size;
}

/* Stores the values of the `itemset_count` itemsets with the `indexes` in `result->values`. */
static bool sum_itemset_chunk(QueryResult *result, Round *round, unsigned scale,
                              const ItemsetList *itemsets, const uint32_t *indexes,
                              size_t itemset_count)
{
    Buffer *step = round_begin(round, STEP_SUM_VALUES);
    buffer_put_varint(step, itemset_count);
    for (size_t i = 0; i < itemset_count; i++) {
        const Itemset *itemset = &itemsets->sets[indexes[i]];
        if (itemset->size > STEP_MAX_ITEMSET_SIZE)
            return budget_stop(result->budget,
                               g_error_new(FEDMINE_ERROR, ERROR_RESULT_LIMIT,
                                           "an itemset of %u items exceeds the limit of %d for "
                                           "values; set --max-size",
                                           itemset->size, STEP_MAX_ITEMSET_SIZE));
        column_list_pack((ColumnList){(uint32_t *)itemset->items, itemset->size}, step);
    }
    budget_auto int64_t *sums = sum_vector_run_round(round, itemset_count);
    for (size_t i = 0; sums != nullptr && i < itemset_count; i++)
        result->values[indexes[i]] = decimal_normalize((Decimal){sums[i], scale});
    return sums != nullptr;
}

bool value_search_sum_itemsets(QueryResult *result, SiteGroup *group, unsigned scale,
                               const ItemsetList *itemsets)
{
    Budget *budget = group->budget;
    uint32_t item_count = dictionary_get_size(result->items);
    g_auto(Round) round;
    round_init(&round, group);
    budget_free(select_items(&round, result->items, scale));
    budget_auto uint32_t *items = budget_alloc(budget, item_count, sizeof *items);
    budget_auto uint32_t *order =
        sort_compute_permutation(itemsets->length, get_item_key, itemsets, 1, budget);
    result->values = budget_alloc(budget, itemsets->length, sizeof *result->values);
    if (budget_is_stopped(budget))
        return false;
    for (uint32_t item = 0; item < item_count; item++)
        items[item] = item;
    budget_free(start_search(&round, (ColumnList){items, item_count}, UINT32_MAX));
    for (size_t start = 0; start < itemsets->length && !budget_is_stopped(budget);
         start += ITEMSETS_PER_STEP)
        sum_itemset_chunk(result, &round, scale, itemsets, order + start,
                          MIN(itemsets->length - start, ITEMSETS_PER_STEP));
    return !budget_is_stopped(budget);
}
