/*
 * The rules are ranked once and then grouped by antecedent in lexicographic order, which forms an
 * implicit trie without pointers. A lookup finds the groups whose antecedent is a subset of the
 * basket, and a heap merges them by rank until enough items are recommended. The cost therefore
 * depends on the result size and the number of matching antecedents, not on the number of rules.
 */
#include "common/knowledge/rule_index.h"
#include "common/query/legacy_note.h"

#include "common/base/error.h"
#include "common/base/sort.h"
#include "common/mining/rules/rules.h"
#include "common/query/case_folding.h"
#include "common/query/estimate.h"
#include "common/query/itemset_storage.h"
#include "common/query/result_codec.h"
#include "common/query/unknown_item_warnings.h"
#include "common/query/window.h"

typedef struct {
    Itemset antecedent;
    uint32_t begin, end; /* The group's range in RuleIndex.ranks. */
} AntecedentGroup;

struct RuleIndex {
    QueryResult *result;
    uint32_t *ranks; /* Rule indexes in `result`, ascending within each group. */
    AntecedentGroup *groups;
    uint32_t n_groups;
};

/*
 * A range of one group's rules, or a range of groups whose antecedents share a prefix of `depth`
 * items.
 */
typedef struct {
    uint32_t begin, end, depth;
} IndexRange;

typedef struct {
    IndexRange *spans;
    size_t length, capacity;
} IndexRangeList;

enum { ITEM_IN_BASKET = 1, ITEM_EXCLUDED = 2, ITEM_RECOMMENDED = 4 };

typedef struct {
    const RuleIndex *index;
    const Query *query;
    Budget *budget;
    /* Bitwise OR of ITEM_IN_BASKET, ITEM_EXCLUDED and ITEM_RECOMMENDED, indexed by item id. */
    uint8_t *item_flags;
    uint32_t min_count;
    size_t standard_error_capacity; /* The capacity of the view's QueryResult.standard_errors. */
    IndexRangeList heap; /* Heap of the matching groups, ordered by the rank of their next rule. */
} RuleLookup;

static bool get_antecedent_sort_key(const void *result, uint32_t rank, uint32_t depth,
                                    uint64_t *key)
{
    Itemset antecedent = query_result_get_rule(result, rank).antecedent;
    *key = depth < antecedent.size    ? antecedent.items[depth] + UINT64_C(1)
           : depth == antecedent.size ? 0
                                      : rank;
    return depth <= antecedent.size + 1;
}

static bool are_itemsets_equal(Itemset a, Itemset b)
{
    return a.size == b.size && memcmp(a.items, b.items, a.size * sizeof *a.items) == 0;
}

static bool rank_single_consequent_rules(QueryResult *result)
{
    RuleList *rules = itemset_storage_get(result)->rules;
    size_t n_retained = 0;
    for (size_t i = 0; i < rules->length; i++) {
        if (query_result_get_rule(result, i).consequent.size != 1)
            continue;
        if (result->privacy != nullptr)
            result->standard_errors[n_retained] = result->standard_errors[i];
        rules->entries[n_retained++] = rules->entries[i];
    }
    rules->length = n_retained;
    g_clear_pointer(&result->site_counts, budget_free);
    g_clear_pointer(&result->values, budget_free);
    query_free(result->query);
    result->query = query_new(QUERY_KIND_RULES);
    return result->query->type->payload_type->rank(result, 1);
}

RuleIndex *rule_index_new(QueryResult *result, GError **error)
{
    g_autoptr(RuleIndex) index = g_new0(RuleIndex, 1);
    index->result = result;
    if (result->query->recommendation.ranking != RANKING_CONFIDENCE) {
        error_set(error, ERROR_BAD_REQUEST,
                  "the version contains scored recommendations, not rules; save the result of "
                  "`fedmine rules`");
        return nullptr;
    }
    if (rank_single_consequent_rules(result)) {
        index->ranks = sort_compute_permutation(itemset_storage_get(result)->rules->length,
                                                get_antecedent_sort_key, result, 1, result->budget);
        index->groups = budget_alloc(result->budget, itemset_storage_get(result)->rules->length,
                                     sizeof(AntecedentGroup));
    }
    if (index->ranks == nullptr || index->groups == nullptr) {
        budget_check(result->budget, error);
        return nullptr;
    }
    AntecedentGroup *group = nullptr;
    for (uint32_t position = 0; position < itemset_storage_get(result)->rules->length; position++) {
        Itemset antecedent = query_result_get_rule(result, index->ranks[position]).antecedent;
        if (group == nullptr || !are_itemsets_equal(group->antecedent, antecedent)) {
            group = &index->groups[index->n_groups++];
            *group = (AntecedentGroup){antecedent, position, position};
        }
        group->end++;
    }
    return g_steal_pointer(&index);
}

void rule_index_free(RuleIndex *index)
{
    if (index == nullptr)
        return;
    budget_free(index->ranks);
    budget_free(index->groups);
    query_result_free(index->result);
    g_free(index);
}

static void push_span(IndexRangeList *list, IndexRange span, Budget *budget)
{
    if (list->length < list->capacity ||
        budget_grow(budget, &list->spans, &list->capacity, list->length + 1, sizeof span))
        list->spans[list->length++] = span;
}

/* Returns the first group in `span` whose item at span.depth is not less than `item`. */
static uint32_t find_lower_bound(const AntecedentGroup *groups, IndexRange span, uint32_t item)
{
    while (span.begin < span.end) {
        uint32_t middle = span.begin + (span.end - span.begin) / 2;
        if (groups[middle].antecedent.items[span.depth] < item)
            span.begin = middle + 1;
        else
            span.end = middle;
    }
    return span.begin;
}

/*
 * Appends the matching groups to the heap array, without heapifying it. `basket` must be sorted in
 * ascending order.
 */
static void match_groups(RuleLookup *lookup, const uint32_t *basket, size_t n_basket_items)
{
    const AntecedentGroup *groups = lookup->index->groups;
    SizeRange antecedent_sizes = rules_get_antecedent_sizes(lookup->query);
    if (lookup->query->itemset.max_size > 0)
        antecedent_sizes.max = MIN(antecedent_sizes.max, lookup->query->itemset.max_size - 1);
    IndexRangeList pending_spans = {0};
    push_span(&pending_spans, (IndexRange){0, lookup->index->n_groups, 0}, lookup->budget);
    while (pending_spans.length > 0 && !budget_is_stopped(lookup->budget)) {
        IndexRange span = pending_spans.spans[--pending_spans.length];
        if (span.begin < span.end && groups[span.begin].antecedent.size == span.depth) {
            const AntecedentGroup *group = &groups[span.begin++];
            if (span.depth >= antecedent_sizes.min)
                push_span(&lookup->heap, (IndexRange){group->begin, group->end, 0}, lookup->budget);
        }
        for (size_t i = 0;
             i < n_basket_items && span.begin < span.end && span.depth < antecedent_sizes.max;
             i++) {
            if (basket[i] < groups[span.begin].antecedent.items[span.depth])
                continue;
            uint32_t range_begin = span.begin = find_lower_bound(groups, span, basket[i]);
            span.begin = find_lower_bound(groups, span, basket[i] + 1);
            if (range_begin < span.begin)
                push_span(&pending_spans, (IndexRange){range_begin, span.begin, span.depth + 1},
                          lookup->budget);
        }
    }
    budget_free(pending_spans.spans);
}

static void sift_down(RuleLookup *lookup, size_t position)
{
    const uint32_t *ranks = lookup->index->ranks;
    IndexRange *heap = lookup->heap.spans;
    for (size_t child = 0; (child = 2 * position + 1) < lookup->heap.length; position = child) {
        child += child + 1 < lookup->heap.length &&
                 ranks[heap[child + 1].begin] < ranks[heap[child].begin];
        if (ranks[heap[position].begin] < ranks[heap[child].begin])
            return;
        IndexRange swapped_span = heap[position];
        heap[position] = heap[child];
        heap[child] = swapped_span;
    }
}

static uint32_t pop_best_rank(RuleLookup *lookup)
{
    IndexRange *heap_root = lookup->heap.spans;
    uint32_t rank = lookup->index->ranks[heap_root->begin++];
    if (heap_root->begin == heap_root->end)
        *heap_root = heap_root[--lookup->heap.length];
    sift_down(lookup, 0);
    return rank;
}

static void set_item_flags(const RuleLookup *lookup, GStrv names, uint8_t flag, uint32_t *ids,
                           size_t *n_ids)
{
    for (; *names != nullptr; names++) {
        uint32_t item = dictionary_find(lookup->index->result->items, *names, strlen(*names));
        if (item == DICTIONARY_NONE)
            continue;
        if (ids != nullptr && lookup->item_flags[item] == 0)
            ids[(*n_ids)++] = item;
        lookup->item_flags[item] |= flag;
    }
}

/*
 * Pops rules from the heap and appends those that meet the query's thresholds to `view`.
 * Stops at `max_rules` if the query sorts by confidence, as the index does; otherwise collects
 * every matching rule.
 */
static void collect_recommendations(RuleLookup *lookup, size_t max_rules, RecommendationView *view)
{
    RuleList *selected_rules = &view->rules;
    const QueryResult *saved_result = lookup->index->result;
    bool uses_index_order = lookup->query->sort_measure == MEASURE_CONFIDENCE;
    for (size_t position = lookup->heap.length / 2; position > 0; position--)
        sift_down(lookup, position - 1);
    while (lookup->heap.length > 0 && (!uses_index_order || selected_rules->length < max_rules)) {
        uint32_t rank = pop_best_rank(lookup);
        Rule rule = query_result_get_rule(saved_result, rank);
        uint8_t *flag = &lookup->item_flags[rule.consequent.items[0]];
        if (*flag != 0 || rule.counts.joint_count < lookup->min_count ||
            !rules_meets_thresholds(lookup->query, &rule.counts))
            continue;
        *flag = uses_index_order ? ITEM_RECOMMENDED : 0;
        if (!rule_list_add(selected_rules, &itemset_storage_get(saved_result)->rules->entries[rank],
                           1))
            return;
        if (saved_result->privacy != nullptr &&
            budget_grow(lookup->budget, &view->result.standard_errors,
                        &lookup->standard_error_capacity, selected_rules->length,
                        sizeof(StandardErrors)))
            view->result.standard_errors[selected_rules->length - 1] =
                saved_result->standard_errors[rank];
    }
}

static bool check_options(const Query *query, const QueryResult *saved_result, GError **error)
{
    if (query->recommendation.ranking != RANKING_CONFIDENCE)
        return error_set(
            error, ERROR_BAD_REQUEST,
            "saved rules support only --ranking confidence, because other rankings require the "
            "counts of all items and pairs; query a dataset or files instead");
    if (query->has_per_site_counts || query->level != nullptr || *query->sites != nullptr ||
        query->from.is_set || query->before.is_set || window_is_set(query) ||
        query->bypasses_cache || query->save_target.path != nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "per-site, level, sites, from, before, windows, refresh and save do not "
                         "apply to saved rules");
    if (saved_result->privacy != nullptr)
        return estimate_check_measures(query, error);
    return (query->measures >> MEASURE_ADJUSTED_P & 1) == 0 ||
           itemset_storage_get(saved_result)->rules->legacy_test_count > 0 ||
           itemset_storage_get(saved_result)->rules->correction.length > 0 ||
           error_set(error, ERROR_BAD_REQUEST,
                     "the saved rules do not include the adjusted_p measure; mine and save them "
                     "again with adjusted_p in --measures");
}

/*
 * Returns true if the basket or the excluded items of `query` contain a name that is not an item of
 * `saved_result` and may therefore be an item label.
 */
static bool has_label_candidates(const Query *query, const QueryResult *saved_result)
{
    const GStrv lists[] = {query->basket, query->itemset.excluded_items,
                           query->itemset.without_any.items};
    for (size_t i = 0; saved_result->labels != nullptr && i < G_N_ELEMENTS(lists); i++) {
        for (GStrv name = lists[i]; *name != nullptr; name++) {
            if (dictionary_find(saved_result->items, *name, strlen(*name)) == DICTIONARY_NONE)
                return true;
        }
    }
    return false;
}

bool rule_index_recommend(const RuleIndex *index, const Query *query, Budget *budget,
                          RecommendationView *view, GError **error)
{
    const QueryResult *saved_result = index->result;
    if (!check_options(query, saved_result, error))
        return false;
    uint32_t min_count = query_get_min_count(query, saved_result->baskets);
    size_t max_rules = query->top > 0  ? query->top
                       : min_count > 0 ? SIZE_MAX
                                       : query->type->default_top_count;
    *view = (RecommendationView){
        *saved_result,
        {.itemsets = itemset_storage_get(saved_result)->itemsets, .rules = &view->rules},
        .rules = {.budget = budget,
                  .correction = itemset_storage_get(saved_result)->rules->correction,
                  .legacy_test_count =
                      itemset_storage_get(saved_result)->rules->legacy_test_count}};
    view->result.standard_errors = nullptr;
    if (saved_result->is_case_folded || has_label_candidates(query, saved_result)) {
        query = view->folded_query = query_copy(query);
        if (!unknown_item_warnings_resolve_labels(
                view->folded_query, saved_result->labels,
                (KnownItems){saved_result->items, saved_result->is_case_folded, .is_partial = true},
                error))
            return false;
        if (saved_result->is_case_folded)
            fold_query_items(view->folded_query);
    }
    view->result.query = (Query *)query;
    view->result.budget = budget;
    view->result.payload = &view->storage;
    view->result.min_count = MAX(min_count, saved_result->min_count);

    budget_auto uint8_t *item_flags =
        budget_alloc0(budget, dictionary_get_size(saved_result->items), 1);
    budget_auto uint32_t *basket =
        budget_alloc(budget, g_strv_length(query->basket), sizeof *basket);
    if (!budget_check(budget, error))
        return false;
    RuleLookup lookup = {index, query, budget, item_flags, .min_count = min_count};
    size_t n_basket_items = 0;
    set_item_flags(&lookup, query->itemset.excluded_items, ITEM_EXCLUDED, nullptr, nullptr);
    item_selector_flag_items(&query->itemset.without_any, saved_result->items, item_flags,
                             ITEM_EXCLUDED);
    set_item_flags(&lookup, query->basket, ITEM_IN_BASKET, basket, &n_basket_items);
    match_groups(&lookup, basket, n_basket_items);
    collect_recommendations(&lookup, max_rules, view);
    budget_free(lookup.heap.spans);
    if (query->sort_measure != MEASURE_CONFIDENCE &&
        query->type->payload_type->rank(&view->result, 1))
        view->rules.length = MIN(view->rules.length, max_rules);
    return budget_check(budget, error);
}

void recommendation_view_clear(RecommendationView *view)
{
    g_clear_pointer(&view->rules.entries, budget_free);
    g_clear_pointer(&view->result.standard_errors, budget_free);
    g_clear_pointer(&view->folded_query, query_free);
}

QueryResult *rule_index_build_result(const RuleIndex *index, const Query *query,
                                     const char *version_name, Budget *budget, GError **error)
{
    g_auto(RecommendationView) view = {0};
    g_auto(Buffer) packed = {.budget = budget};
    if (!rule_index_recommend(index, query, budget, &view, error) ||
        !result_pack(&view.result, &packed, error))
        return nullptr;
    QueryResult *result = result_unpack(packed.data, packed.size, budget, error);
    if (result == nullptr)
        return nullptr;
    result->is_cached = false;
    result->access_count = 1;
    result->n_rounds = result->wire_bytes = 0;
    g_ptr_array_set_size(result->notes, 0);
    query_result_add_note(result, "from the rules saved as %s", version_name);
    estimate_add_note(result);
    legacy_note_add(result);
    return result;
}
