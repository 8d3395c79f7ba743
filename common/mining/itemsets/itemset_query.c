#include "common/mining/itemsets/itemset_query.h"

#include "common/base/error.h"
#include "common/mining/itemsets/contrast.h"
#include "common/mining/itemsets/site_count_ranking.h"
#include "common/mining/itemsets/top_sink.h"
#include "common/query/floor.h"
#include "common/query/itemset_filter.h"
#include "common/query/itemset_storage.h"
#include "common/query/query_value.h"
#include "common/query/unknown_item_warnings.h"

enum {
    /* Each iteration of a top-K search divides the threshold by this value. */
    THRESHOLD_DIVISOR = 4,
    /*
     * If the minimum itemset size is at least LONG_ITEMSET_SIZE and no itemset has been found yet,
     * an iteration only subtracts threshold / SMALL_DECREMENT_DIVISOR + 1 from the threshold.
     */
    SMALL_DECREMENT_DIVISOR = 6,
    LONG_ITEMSET_SIZE = 12,
    MAX_PROBE_SIZE = 1 << 17,
};

/*
 * Returns the top `k` itemsets of `search`, whose `min_count` is only a lower bound on the
 * threshold.
 */
static ItemsetList *find_top_k_itemsets(Miner *miner, SearchSpec search, size_t k,
                                        Dictionary **items)
{
    uint32_t min_threshold = search.min_count;
    for (search.min_count = miner->n_baskets / 2;;) {
        search.min_count = MAX(search.min_count, min_threshold);
        g_autoptr(TreeSink) sink = top_sink_new(k, miner->budget);
        top_sink_set_selectors(sink, search.selectors);
        uint64_t n_emitted = 0;
        dictionary_free(*items);
        *items = miner->search(miner, &search, sink, &n_emitted);
        g_autoptr(ItemsetList) list = *items != nullptr ? top_sink_steal_itemsets(sink) : nullptr;
        if (list == nullptr || list->length == k || search.min_count == min_threshold)
            return g_steal_pointer(&list);
        /*
         * Use a small decrement, because the number of frequent subsets grows exponentially once
         * the threshold falls below the count of a long itemset.
         */
        bool uses_small_decrement = list->length == 0 && search.kind != KIND_GENERATORS &&
                                    search.sizes.min >= LONG_ITEMSET_SIZE &&
                                    dictionary_get_size(*items) >= search.sizes.min;
        search.min_count = uses_small_decrement
                               ? search.min_count - search.min_count / SMALL_DECREMENT_DIVISOR - 1
                               : search.min_count / THRESHOLD_DIVISOR;
    }
}

/* Returns whether the search yields exactly the requested itemsets, without post-filtering. */
static bool is_direct_search(const SearchSpec *requested_search)
{
    return requested_search->kind == KIND_ALL ||
           (requested_search->kind != KIND_GENERATORS && requested_search->hierarchy == nullptr);
}

static bool list_itemsets(QueryExecution *execution, const SearchSpec *search)
{
    QueryResult *result = execution->result;
    const SearchSpec *requested_search = &execution->requested_search;
    itemset_storage_get(result)->itemsets = itemset_list_from_tree(
        itemset_storage_get(result)->tree, result->items, execution->miner->n_threads);
    g_clear_pointer(&itemset_storage_get(result)->tree, tree_free);
    if (itemset_storage_get(result)->itemsets == nullptr)
        return false;
    if (is_direct_search(requested_search))
        return !search_selectors_are_set(&search->selectors) ||
               itemset_filter_apply_constraints(itemset_storage_get(result)->itemsets,
                                                result->items, requested_search);
    bool ok = requested_search->kind == KIND_GENERATORS
                  ? itemset_filter_retain_generators(itemset_storage_get(result)->itemsets,
                                                     result->items, search, execution->miner)
                  : itemset_filter_remove_ancestors(itemset_storage_get(result)->itemsets,
                                                    result->items, requested_search->hierarchy);
    return ok && itemset_filter_apply_constraints(itemset_storage_get(result)->itemsets,
                                                  result->items, requested_search);
}

/* Returns whether the query reports the per-site counts of most itemsets that `search` visits. */
static bool should_record_site_counts(const QueryExecution *execution, const SearchSpec *search)
{
    const Query *query = execution->query;
    return query->has_per_site_counts && execution->miner->n_sites > 1 &&
           (search->kind == KIND_ALL || search->kind == KIND_CLOSED) && search->sizes.min <= 2 &&
           (query->top == 0 || query->type->get_contrast != nullptr) &&
           !query->type->is_recommendation;
}

/* Finds the patterns at the single threshold `min_count`. */
static bool find_patterns(QueryExecution *execution, uint32_t min_count, TreeSink *stream)
{
    QueryResult *result = execution->result;
    const Query *query = execution->query;
    Miner *miner = execution->miner;
    const ItemsetStrategy *strategy = query->type->itemset_strategy;
    SearchSpec search = execution->requested_search;
    search.min_count = result->min_count = min_count;
    /*
     * Rules and generators need the counts of subsets, which are cheaper to retain than to recount.
     */
    if ((!is_direct_search(&search) && !execution->recounts_subsets) ||
        (strategy->needs_subsets && search.kind == KIND_ALL))
        search.sizes.min = 1;
    if (!is_direct_search(&search) && search.kind != KIND_GENERATORS) {
        search.sizes.max = UINT32_MAX;
        search.excluded_items = nullptr;
        search.selectors.excluded = nullptr;
    }
    bool is_tree_output = strategy->derive_patterns == nullptr && is_direct_search(&search) &&
                          query->top == 0 && !query->has_per_site_counts &&
                          !search_selectors_are_set(&search.selectors);
    query_result_clear_patterns(result);
    if (is_tree_output && stream != nullptr) {
        result->items = miner->search(miner, &search, stream, &execution->n_streamed_patterns);
        return result->items != nullptr;
    }
    g_clear_pointer(&execution->site_count_table, site_count_table_free);
    if (should_record_site_counts(execution, &search))
        search.site_count_table = execution->site_count_table =
            site_count_table_new(miner->n_sites, miner->budget);
    itemset_storage_get(result)->tree = tree_new(miner->budget);
    result->items = miner->search(miner, &search, &itemset_storage_get(result)->tree->sink,
                                  &itemset_storage_get(result)->tree->n_itemsets);
    if (result->items != nullptr && miner->on_search_complete != nullptr)
        miner->on_search_complete(miner->callback_context, &search, result);
    if (result->items == nullptr || is_tree_output)
        return result->items != nullptr;
    if (site_count_ranking_applies(result, &search, miner))
        return site_count_ranking_list_itemsets(
            result, g_steal_pointer(&execution->site_count_table), miner);
    if (search.site_count_table != nullptr &&
        !site_count_table_index_tree(search.site_count_table, itemset_storage_get(result)->tree,
                                     result->items, miner))
        return false;
    if (!(strategy->accepts_tree && is_direct_search(&search)) &&
        !list_itemsets(execution, &search))
        return false;
    if (strategy->derive_patterns != nullptr &&
        !strategy->derive_patterns(execution, &search, stream))
        return false;
    return query->top == 0 || query_result_rank(result, nullptr);
}

static bool find_top_itemsets(QueryExecution *execution, uint32_t min_count)
{
    QueryResult *result = execution->result;
    SearchSpec search = execution->requested_search;
    search.min_count = MAX(min_count, floor_get_min_threshold(result));
    itemset_storage_get(result)->itemsets =
        find_top_k_itemsets(execution->miner, search, execution->query->top, &result->items);
    result->is_ranked = true;
    result->min_count = search.min_count;
    if (itemset_storage_get(result)->itemsets == nullptr)
        return false;
    /*
     * Itemsets with the same count as the last retained itemset may have been omitted, so the list
     * is complete only above that count.
     */
    if (itemset_storage_get(result)->itemsets->length == execution->query->top)
        search.min_count =
            itemset_storage_get(result)->itemsets->sets[execution->query->top - 1].count + 1;
    if (execution->miner->on_search_complete != nullptr)
        execution->miner->on_search_complete(execution->miner->callback_context, &search, result);
    return true;
}

/* Returns whether the top K patterns are the same at any threshold low enough to yield K. */
static bool has_exact_top_k(const Query *query)
{
    return query->type->itemset_strategy->derive_patterns == nullptr &&
           query->pattern_class != KIND_MAXIMAL;
}

/*
 * Returns the search whose itemset count estimates the work at a threshold. A search for generators
 * also emits a timing-dependent set of other itemsets, so a generator search is used as the probe
 * only where the threshold cannot change the result.
 */
static SearchSpec make_probe_search(const QueryExecution *execution)
{
    SearchSpec probe_search = execution->requested_search;
    probe_search.min_count = 1;
    if (probe_search.kind != KIND_ALL && !execution->recounts_subsets) {
        probe_search = (SearchSpec){KIND_CLOSED,
                                    1,
                                    {1, UINT32_MAX},
                                    probe_search.required_items,
                                    .hierarchy = probe_search.hierarchy,
                                    .selectors = probe_search.selectors};
        probe_search.selectors.excluded = nullptr;
    }
    return probe_search;
}

/*
 * Limits the itemset size when so many itemsets have the count of `first_excluded_itemset` that any
 * threshold selects either all or none of them. All shorter itemsets with that count rank before
 * `first_excluded_itemset`, so a size limit selects a prefix of the ranking.
 */
static bool choose_size_limit(QueryExecution *execution, Itemset first_excluded_itemset)
{
    QueryResult *result = execution->result;
    execution->requested_search.sizes.max = result->query->itemset.max_size =
        first_excluded_itemset.size - 1;
    query_result_add_note(result,
                          "applied a limit of %u items, since too many longer itemsets have a "
                          "count of %u; set --max-size, or use --kind closed",
                          first_excluded_itemset.size - 1, first_excluded_itemset.count);
    return find_patterns(execution, first_excluded_itemset.count, nullptr);
}

/*
 * Lowers the support threshold until the result has the requested number of patterns. Each
 * threshold is the lowest that yields at most a fixed number of itemsets, so the cost of each
 * iteration is bounded even on dense data.
 */
static bool choose_threshold(QueryExecution *execution)
{
    QueryResult *result = execution->result;
    execution->recounts_subsets =
        execution->requested_search.kind == KIND_GENERATORS && has_exact_top_k(execution->query);
    SearchSpec probe_search = make_probe_search(execution);
    size_t size_factor = execution->query->type->itemset_strategy->probe_size_factor;
    uint32_t min_threshold = probe_search.min_count = floor_get_min_threshold(result);
    uint32_t previous_min_count = 0;
    for (size_t probe_size = execution->query->top * size_factor;;
         probe_size *= THRESHOLD_DIVISOR) {
        g_autoptr(Dictionary) items = nullptr;
        g_autoptr(ItemsetList) probe_itemsets =
            find_top_k_itemsets(execution->miner, probe_search, probe_size + 1, &items);
        if (probe_itemsets == nullptr)
            return false;
        uint32_t min_count = probe_itemsets->length > probe_size
                                 ? probe_itemsets->sets[probe_size].count + 1
                                 : min_threshold;
        if (min_count != previous_min_count && !find_patterns(execution, min_count, nullptr))
            return false;
        previous_min_count = min_count;
        if (query_result_get_size(result) >= execution->query->top || min_count == min_threshold)
            return true;
        if (has_exact_top_k(execution->query) || probe_size < MAX_PROBE_SIZE)
            continue;
        Itemset first_excluded_itemset = probe_itemsets->sets[probe_size];
        bool has_tied_counts =
            probe_itemsets->sets[probe_size / 2].count == first_excluded_itemset.count;
        if (has_tied_counts && query_result_get_size(result) == 0 &&
            probe_search.kind == KIND_ALL && first_excluded_itemset.size > probe_search.sizes.min)
            return choose_size_limit(execution, first_excluded_itemset);
        execution->has_reached_probe_limit = true;
        return true;
    }
}

static bool count_requested_itemsets(QueryExecution *execution)
{
    QueryResult *result = execution->result;
    const GPtrArray *itemsets_to_count = execution->query->itemsets_to_count;
    Budget *budget = result->budget;
    result->items = list_query_items(result->query, nullptr, budget);
    itemset_storage_get(result)->itemsets = itemset_list_new(budget);
    result->is_ranked = true;
    budget_auto uint32_t *ids =
        budget_alloc(budget, dictionary_get_size(result->items), sizeof *ids);
    for (guint i = 0; i < itemsets_to_count->len && !budget_is_stopped(budget); i++) {
        uint32_t size = 0;
        for (GStrv name = itemsets_to_count->pdata[i]; *name != nullptr; name++)
            ids[size++] = dictionary_find(result->items, *name, strlen(*name));
        itemset_list_add(itemset_storage_get(result)->itemsets, ids, size, 0);
    }
    return !budget_is_stopped(budget) &&
           (execution->query->has_per_site_counts ||
            execution->miner->count(execution->miner, result->items,
                                    itemset_storage_get(result)->itemsets->sets,
                                    itemset_storage_get(result)->itemsets->length, nullptr));
}

static bool has_wildcards(Query *query)
{
    g_autoptr(GPtrArray) wildcard_lists = query_get_wildcard_lists(query);
    for (guint i = 0; i < wildcard_lists->len; i++) {
        if (**(GStrv *)wildcard_lists->pdata[i] != nullptr)
            return true;
    }
    return false;
}

static bool add_empty_result_warning(QueryExecution *execution)
{
    QueryResult *result = execution->result;
    SearchSpec search = {KIND_ALL,
                         1,
                         {1, 1},
                         execution->requested_search.required_items,
                         .excluded_items = execution->requested_search.excluded_items};
    search.sizes.max = MAX(g_strv_length((GStrv)search.required_items), 1);
    g_autoptr(Dictionary) items = nullptr;
    g_autoptr(ItemsetList) top_itemsets = find_top_k_itemsets(execution->miner, search, 1, &items);
    if (top_itemsets == nullptr)
        return false;
    uint32_t count = top_itemsets->length > 0 ? top_itemsets->sets[0].count : 0;
    if (floor_suppresses_count(result->floor, count))
        query_result_add_note(result, "no itemset reaches the sites' floor of %u", result->floor);
    else if (count < result->min_count)
        query_result_add_note(
            result, "no itemset reaches a count of %u; %s %u of %u baskets", result->min_count,
            *search.required_items != nullptr ? "the required items reach" : "the top item reaches",
            count, result->baskets);
    else
        query_result_add_note(
            result, "no itemset meets the conditions at a count of %u or more%s", result->min_count,
            has_wildcards(result->query)
                ? "; a wildcard pattern must match an entire item, and never matches labels"
                : "");
    return true;
}

Threshold itemset_query_resolve_threshold(QueryResult *result)
{
    Query *query = result->query;
    Threshold threshold = {query_get_min_count(query, result->baskets), false};
    threshold.uses_default_top = threshold.min_count == 0 && query->top == 0;
    if (threshold.uses_default_top)
        query->top = query->type->default_top_count;
    return threshold;
}

void itemset_query_report_threshold(QueryResult *result, Threshold threshold, bool is_exact_top_k)
{
    if (threshold.min_count == 0 && (is_exact_top_k || result->min_count == result->floor))
        floor_add_note_if_truncated(result);
    if (threshold.uses_default_top)
        query_result_add_note(result,
                              "showing up to %u, at a minimum count of %u; override with --top, "
                              "--min-support or --min-count",
                              result->query->top, result->min_count);
    else if (threshold.min_count == 0 && !is_exact_top_k)
        query_result_add_note(
            result,
            "using an automatic minimum count of %u; override with --min-support or --min-count",
            result->min_count);
}

static bool mine_patterns(QueryExecution *execution, TreeSink *stream)
{
    QueryResult *result = execution->result;
    Query *query = result->query;
    Threshold threshold = itemset_query_resolve_threshold(result);
    uint32_t min_count = threshold.min_count;
    const ItemsetStrategy *strategy = query->type->itemset_strategy;
    if (strategy->prepare_search != nullptr && !strategy->prepare_search(execution, min_count))
        return false;
    bool is_top_k =
        has_exact_top_k(query) && query->top > 0 && is_direct_search(&execution->requested_search);
    if (!(is_top_k        ? find_top_itemsets(execution, min_count)
          : min_count > 0 ? find_patterns(execution, min_count, stream)
                          : choose_threshold(execution)))
        return false;
    if (execution->has_reached_probe_limit)
        query_result_add_note(result,
                              "stopped lowering the minimum count at %u, below which the itemsets "
                              "exceed the search limit; a lower --min-count may find more%s",
                              result->min_count,
                              query->itemset.max_size == 0 ? ", preferably with --max-size" : "");
    if (query_result_get_size(result) + execution->n_streamed_patterns == 0)
        return add_empty_result_warning(execution);
    if (min_count == 0 && has_exact_top_k(query))
        result->min_count =
            query_result_get_itemset(result, query_result_get_size(result) - 1).count;
    itemset_query_report_threshold(result, threshold, has_exact_top_k(query));
    return true;
}

static void add_items(GStrv *list, GStrv items, GStrv allowed_items)
{
    for (; *items != nullptr; items++) {
        if (allowed_items == nullptr || g_strv_contains((const char *const *)allowed_items, *items))
            query_value_add_item(list, *items, nullptr);
    }
}

bool itemset_query_execute(QueryResult *result, Miner *miner, const Hierarchy *hierarchy,
                           TreeSink *stream, GError **error)
{
    const Query *query = result->query;
    g_auto(GStrv) required_items = g_strdupv(query->itemset.required_items);
    g_auto(GStrv) excluded_items = g_strdupv(query->itemset.excluded_items);
    add_items(&required_items, query->antecedent.required_items, nullptr);
    add_items(&required_items, query->consequent.required_items, nullptr);
    add_items(&excluded_items, query->antecedent.excluded_items, query->consequent.excluded_items);
    QueryExecution execution = {
        result, query, miner,
        .requested_search = {
            .kind = query->pattern_class,
            .sizes = {MAX(query->itemset.min_size, 1),
                      query->itemset.max_size > 0 ? query->itemset.max_size : UINT32_MAX},
            .required_items = (const char *const *)required_items,
            .excluded_items = (const char *const *)excluded_items,
            .hierarchy = hierarchy,
            .selectors = search_selectors_from_query(query),
        }};
    bool ok = query->type->has_explicit_patterns ? count_requested_itemsets(&execution)
                                                 : mine_patterns(&execution, stream);
    if (ok && query->has_per_site_counts && result->site_counts == nullptr &&
        query_result_rank(result, nullptr))
        contrast_count_sites(result, miner, execution.site_count_table);
    site_count_table_free(execution.site_count_table);
    if (ok && !budget_is_stopped(result->budget))
        warn_about_unknown_items(result, miner);
    return budget_check(result->budget, error);
}
