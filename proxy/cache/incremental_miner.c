#include "proxy/cache/incremental_miner.h"

#include <math.h>

#include "common/mining/itemsets/top_sink.h"
#include "common/mining/sketches/border_search.h"
#include "common/mining/sketches/delta_steps.h"
#include "common/query/itemset_index.h"
#include "common/query/itemset_storage.h"
#include "common/query/tree_cursor.h"
#include "proxy/cache/tree_filter.h"

/*
 * A slide larger than the window size divided by MAX_SLIDE_DIVISOR costs about as much to apply as
 * mining the window again.
 */
enum { MAX_SLIDE_DIVISOR = 3 };

enum {
    /* For a watch, a larger change is faster to count with a search than with bitmaps. */
    MAX_WATCH_BITMAP_BASKETS = 2048,
    /* The limit on the work of an update, in bitmap words, and its minimum. */
    WORK_PER_MINING_US = 3000,
    MIN_WORK_LIMIT = 100000000,
};

struct IncrementalMiner {
    Dictionary *items;
    ItemsetList *tracked_itemsets;
    Buffer packed_itemsets; /* The delta_steps_pack_itemsets() of `tracked_itemsets`. */
    ItemsetIndex *index;    /* The index of `tracked_itemsets`, or nullptr until it is needed. */
    int64_t mining_us;
    uint32_t max_size;
    uint32_t untracked_count_bound;
    /* Maximum support of an untracked itemset when the window was mined. */
    double untracked_support;
};

void incremental_miner_free(IncrementalMiner *incremental_miner)
{
    if (incremental_miner == nullptr)
        return;
    itemset_index_free(incremental_miner->index);
    buffer_clear(&incremental_miner->packed_itemsets);
    itemset_list_free(incremental_miner->tracked_itemsets);
    dictionary_free(incremental_miner->items);
    g_free(incremental_miner);
}

static bool build_index(IncrementalMiner *incremental_miner)
{
    if (incremental_miner->index == nullptr)
        incremental_miner->index = itemset_index_new(incremental_miner->tracked_itemsets,
                                                     dictionary_get_size(incremental_miner->items));
    return incremental_miner->index != nullptr && itemset_index_update(incremental_miner->index, 1);
}

static bool pack_itemsets(IncrementalMiner *incremental_miner, Budget *budget)
{
    incremental_miner->packed_itemsets.budget = budget;
    if (!budget_is_stopped(budget))
        delta_steps_pack_itemsets(incremental_miner->items, incremental_miner->tracked_itemsets,
                                  &incremental_miner->packed_itemsets);
    return !budget_is_stopped(budget);
}

char *incremental_miner_hash_itemsets(const IncrementalMiner *incremental_miner)
{
    return delta_steps_hash_itemsets(incremental_miner->packed_itemsets.data,
                                     incremental_miner->packed_itemsets.size);
}

IncrementalMiner *incremental_miner_new_from_basis(const QueryResult *basis, int64_t mining_us)
{
    const Tree *tree = query_result_get_itemset_tree(basis);
    g_autoptr(IncrementalMiner) incremental_miner = g_new(IncrementalMiner, 1);
    *incremental_miner = (IncrementalMiner){
        .items = dictionary_copy(basis->items, basis->budget),
        .tracked_itemsets = itemset_list_from_tree(tree, basis->items, 1),
        .mining_us = mining_us,
        .max_size = tree->sizes.max,
        .untracked_count_bound = basis->min_count - 1,
        .untracked_support = (double)(basis->min_count - 1) / MAX(basis->baskets, 1)};
    return pack_itemsets(incremental_miner, basis->budget) ? g_steal_pointer(&incremental_miner)
                                                           : nullptr;
}

IncrementalMiner *incremental_miner_new(WindowDelta *window_delta, TrackingThreshold threshold,
                                        size_t max_itemsets)
{
    Miner *miner = history_steps_select_part(window_delta, WINDOW_PART_ALL);
    if (miner == nullptr)
        return nullptr;
    g_autoptr(IncrementalMiner) incremental_miner = g_new0(IncrementalMiner, 1);
    SearchSpec search = {KIND_ALL, threshold.min_count / 2 + 1, .sizes = {1, threshold.max_size}};
    g_autoptr(TreeSink) sink = top_sink_new(max_itemsets, miner->budget);
    uint64_t n_candidate_itemsets = 0;
    int64_t start_us = g_get_monotonic_time();
    incremental_miner->items = miner->search(miner, &search, sink, &n_candidate_itemsets);
    if (incremental_miner->items == nullptr)
        return nullptr;
    ItemsetList *list = incremental_miner->tracked_itemsets = top_sink_steal_itemsets(sink);
    incremental_miner->max_size = threshold.max_size;
    incremental_miner->untracked_count_bound =
        list->length == max_itemsets ? list->sets[max_itemsets - 1].count : search.min_count - 1;
    incremental_miner->untracked_support =
        (double)incremental_miner->untracked_count_bound / MAX(miner->n_baskets, 1);
    incremental_miner->mining_us = g_get_monotonic_time() - start_us;
    return pack_itemsets(incremental_miner, miner->budget) ? g_steal_pointer(&incremental_miner)
                                                           : nullptr;
}

bool incremental_miner_covers_threshold(const IncrementalMiner *incremental_miner,
                                        TrackingThreshold threshold)
{
    return incremental_miner->untracked_count_bound < threshold.min_count &&
           incremental_miner->max_size >= threshold.max_size;
}

/*
 * A sink that finds the maximum count of an untracked itemset. It sets `sink.min_count` to
 * `max_count` + 1 to prune the search.
 */
typedef struct {
    TreeSink sink;
    const IncrementalMiner *incremental_miner;
    Budget *budget;
    pthread_mutex_t lock;
    TreeCursor cursor;
    SizeRange sizes;
    /* The incremental miner's id for each item, and scratch space for one itemset. */
    uint32_t *tracked_item_ids, *mapped_ids;
    uint32_t max_count;
} UntrackedMaxSink;

static bool max_sink_begin(TreeSink *sink, const Dictionary *items, SizeRange sizes,
                           [[maybe_unused]] unsigned n_workers)
{
    UntrackedMaxSink *max_sink = (UntrackedMaxSink *)sink;
    uint32_t n_items = dictionary_get_size(items);
    max_sink->sizes = sizes;
    max_sink->tracked_item_ids =
        budget_alloc(max_sink->budget, n_items, 2 * sizeof *max_sink->tracked_item_ids);
    if (max_sink->tracked_item_ids == nullptr)
        return false;
    max_sink->mapped_ids = max_sink->tracked_item_ids + n_items;
    for (uint32_t i = 0; i < n_items; i++)
        max_sink->tracked_item_ids[i] =
            dictionary_find(max_sink->incremental_miner->items, dictionary_get_text(items, i),
                            dictionary_get_length(items, i));
    return tree_cursor_init(&max_sink->cursor, n_items, max_sink->budget);
}

/* Both dictionaries are sorted by text, so the mapped ids remain ascending. */
static bool is_tracked_itemset(const UntrackedMaxSink *max_sink, const uint32_t *items,
                               uint32_t size)
{
    uint32_t *ids = max_sink->mapped_ids;
    for (uint32_t i = 0; i < size; i++) {
        ids[i] = max_sink->tracked_item_ids[items[i]];
        if (ids[i] == DICTIONARY_NONE)
            return false;
    }
    const ItemsetIndex *index = max_sink->incremental_miner->index;
    return itemset_index_find(index, itemset_index_hash(index, ids, size), ids, size) != nullptr;
}

static bool max_sink_visit(void *context, const uint32_t *items, uint32_t size, uint32_t count)
{
    UntrackedMaxSink *max_sink = context;
    if (count > max_sink->max_count && !is_tracked_itemset(max_sink, items, size)) {
        max_sink->max_count = count;
        max_sink->sink.min_count = count + 1;
    }
    return count > max_sink->max_count;
}

static bool max_sink_consume(TreeSink *sink, [[maybe_unused]] unsigned worker, const uint8_t *block,
                             size_t size)
{
    UntrackedMaxSink *max_sink = (UntrackedMaxSink *)sink;
    pthread_mutex_lock(&max_sink->lock);
    tree_cursor_start(&max_sink->cursor, block, size);
    while (tree_cursor_next(&max_sink->cursor))
        tree_cursor_expand(&max_sink->cursor, max_sink->sizes, max_sink_visit, max_sink);
    pthread_mutex_unlock(&max_sink->lock);
    return !budget_is_stopped(max_sink->budget);
}

static bool max_sink_end([[maybe_unused]] TreeSink *sink)
{
    return true;
}

/*
 * Increases the upper bound on untracked counts by the maximum count of an untracked itemset in the
 * baskets of `added_baskets_miner`, and by at least the count that chance explains, below which
 * itemsets are not searched.
 */
static bool increase_untracked_bound(IncrementalMiner *incremental_miner,
                                     Miner *added_baskets_miner)
{
    double expected_count = incremental_miner->untracked_support * added_baskets_miner->n_baskets;
    uint32_t unsearched_count_bound = MIN((uint32_t)(expected_count + 4 * sqrt(expected_count)) + 1,
                                          added_baskets_miner->n_baskets);
    UntrackedMaxSink max_sink = {{max_sink_begin, max_sink_consume, max_sink_end, .is_top_k = true},
                                 incremental_miner,
                                 added_baskets_miner->budget,
                                 PTHREAD_MUTEX_INITIALIZER,
                                 .max_count = unsearched_count_bound};
    SearchSpec search = {KIND_ALL, unsearched_count_bound + 1,
                         .sizes = {1, incremental_miner->max_size}};
    uint64_t n_candidate_itemsets = 0;
    g_autoptr(Dictionary) items = added_baskets_miner->search(
        added_baskets_miner, &search, &max_sink.sink, &n_candidate_itemsets);
    tree_cursor_clear(&max_sink.cursor);
    budget_free(max_sink.tracked_item_ids);
    incremental_miner->untracked_count_bound += max_sink.max_count;
    return items != nullptr;
}

/*
 * Calls increase_untracked_bound() for the added baskets of each site separately, because a joint
 * search would send the itemsets of one site's added baskets to the other sites.
 */
static bool search_added_baskets(IncrementalMiner *incremental_miner, WindowDelta *window_delta)
{
    if (window_delta->basket_counts[WINDOW_PART_ADDED] == 0)
        return true;
    Miner *miner = history_steps_select_part(window_delta, WINDOW_PART_ADDED);
    if (miner == nullptr || !build_index(incremental_miner))
        return false;
    bool ok = true;
    SiteGroup *group = federation_get_group(window_delta->federation);
    Site **sites = group->sites;
    uint32_t n_sites = group->n_sites;
    group->n_sites = 1;
    for (uint32_t i = 0; ok && i < n_sites; i++) {
        group->sites = sites + i;
        miner->n_baskets = group->n_baskets = (uint32_t)sites[i]->state.n_baskets;
        ok = miner->n_baskets == 0 || increase_untracked_bound(incremental_miner, miner);
    }
    group->sites = sites;
    group->n_sites = n_sites;
    miner->n_baskets = group->n_baskets = window_delta->basket_counts[WINDOW_PART_ADDED];
    return ok;
}

static bool apply_part_counts(IncrementalMiner *incremental_miner, WindowDelta *window_delta,
                              WindowPart part)
{
    ItemsetList *list = incremental_miner->tracked_itemsets;
    if (window_delta->basket_counts[part] == 0 || list->length == 0)
        return true;
    Miner *miner = history_steps_select_part(window_delta, part);
    budget_auto Itemset *sets =
        miner != nullptr ? budget_alloc(miner->budget, list->length, sizeof *sets) : nullptr;
    if (sets == nullptr)
        return false;
    memcpy(sets, list->sets, list->length * sizeof *sets);
    if (!miner->count(miner, incremental_miner->items, sets, list->length, nullptr))
        return false;
    for (size_t i = 0; i < list->length; i++)
        list->sets[i].count += part == WINDOW_PART_ADDED ? sets[i].count : -sets[i].count;
    return true;
}

/* Updates the tracked counts and the upper bound on untracked counts with HISTORY_COUNT_DELTA. */
static bool apply_delta_with_bitmaps(IncrementalMiner *incremental_miner, WindowDelta *window_delta)
{
    DeltaCount delta_count = {
        .tracked_itemsets = incremental_miner->tracked_itemsets,
        .packed_itemsets = &incremental_miner->packed_itemsets,
        .max_size = MIN(incremental_miner->max_size, BORDER_MAX_ITEMSET_SIZE),
        .max_work = MAX(incremental_miner->mining_us * WORK_PER_MINING_US, MIN_WORK_LIMIT)};
    bool is_counted = delta_steps_count_delta(window_delta, &delta_count);
    incremental_miner->untracked_count_bound += delta_count.max_untracked_count;
    return is_counted;
}

bool incremental_miner_apply_delta(IncrementalMiner *incremental_miner, WindowDelta *window_delta,
                                   TrackingThreshold threshold)
{
    uint32_t n_changed_baskets = MAX(window_delta->basket_counts[WINDOW_PART_ADDED],
                                     window_delta->basket_counts[WINDOW_PART_EXPIRED]);
    uint32_t n_baskets = window_delta->basket_counts[WINDOW_PART_ALL];
    if (!window_delta->has_bookmark || n_changed_baskets > n_baskets / MAX_SLIDE_DIVISOR ||
        !incremental_miner_covers_threshold(incremental_miner, threshold))
        return false;
    if (window_delta->permits_delta_steps &&
        (n_changed_baskets <= MAX_WATCH_BITMAP_BASKETS || !window_delta->permits_part_selection))
        return apply_delta_with_bitmaps(incremental_miner, window_delta) &&
               incremental_miner_covers_threshold(incremental_miner, threshold);
    return window_delta->permits_part_selection &&
           search_added_baskets(incremental_miner, window_delta) &&
           incremental_miner_covers_threshold(incremental_miner, threshold) &&
           apply_part_counts(incremental_miner, window_delta, WINDOW_PART_ADDED) &&
           apply_part_counts(incremental_miner, window_delta, WINDOW_PART_EXPIRED);
}

QueryResult *incremental_miner_build_basis(const IncrementalMiner *incremental_miner,
                                           WindowDelta *window_delta, uint32_t min_count)
{
    const Miner *miner = history_steps_select_part(window_delta, WINDOW_PART_ALL);
    if (miner == nullptr)
        return nullptr;
    g_autoptr(Query) query = query_new(QUERY_KIND_ITEMSETS);
    g_autoptr(QueryResult) basis = federation_create_result(window_delta->federation, query);
    basis->min_count = MAX(min_count, incremental_miner->untracked_count_bound + 1);
    basis->items = dictionary_new(miner->budget);
    for (uint32_t i = 0; i < dictionary_get_size(incremental_miner->items); i++)
        dictionary_add(basis->items, dictionary_get_text(incremental_miner->items, i),
                       dictionary_get_length(incremental_miner->items, i));
    itemset_storage_get(basis)->tree = tree_new(miner->budget);
    SearchSpec search = {KIND_ALL, basis->min_count, .sizes = {1, incremental_miner->max_size}};
    return tree_filter_list(incremental_miner->tracked_itemsets, basis->items, &search,
                            &itemset_storage_get(basis)->tree->sink, miner->budget,
                            &itemset_storage_get(basis)->tree->n_itemsets)
               ? g_steal_pointer(&basis)
               : nullptr;
}
