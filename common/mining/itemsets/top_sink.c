#include "common/mining/itemsets/top_sink.h"

#include "common/query/tree_cursor.h"

typedef struct {
    TreeSink sink;
    size_t max_itemsets;
    Budget *budget;
    SizeRange sizes;
    pthread_mutex_t lock;
    TreeCursor cursor;
    ItemsetList *list;
    /*
     * Whether `list` starts with K ranked itemsets, so that a new itemset is added only if it ranks
     * before the K-th itemset.
     */
    bool is_full;
    SearchSelectors selectors;
    uint8_t required_mask;
    uint8_t *selector_flags; /* The flags of each item, or nullptr if no selector is set. */
} TopSink;

/*
 * Ranks the list and truncates it to K itemsets. Truncating only after the list has grown by half
 * is cheaper than maintaining a heap.
 */
static bool truncate_to_top_k(TopSink *top_sink)
{
    g_autoptr(ItemsetList) retained_itemsets = itemset_list_new(top_sink->budget);
    if (!itemset_list_rank(top_sink->list, top_sink->cursor.n_items, top_sink->max_itemsets, 1))
        return false;
    for (size_t i = 0; i < top_sink->list->length; i++) {
        const Itemset *set = &top_sink->list->sets[i];
        if (!itemset_list_add(retained_itemsets, set->items, set->size, set->count))
            return false;
    }
    itemset_list_free(top_sink->list);
    top_sink->list = g_steal_pointer(&retained_itemsets);
    top_sink->is_full = top_sink->list->length == top_sink->max_itemsets;
    if (top_sink->is_full)
        top_sink->sink.min_count = top_sink->list->sets[top_sink->max_itemsets - 1].count;
    return true;
}

static bool add_candidate(void *context, const uint32_t *items, uint32_t size, uint32_t count)
{
    TopSink *top_sink = context;
    if (top_sink->is_full && itemset_compare(&(Itemset){items, size, count},
                                             &top_sink->list->sets[top_sink->max_itemsets - 1]) > 0)
        return false;
    if (top_sink->selector_flags != nullptr) {
        uint8_t flags = combine_item_flags(top_sink->selector_flags, items, size);
        /* Other combinations of the optional items are visited only if they can match. */
        if (flags != top_sink->required_mask)
            return (~(flags |
                      combine_item_flags(top_sink->selector_flags, top_sink->cursor.optional_items,
                                         top_sink->cursor.n_optional_items)) &
                    top_sink->required_mask) == 0 &&
                   !budget_is_stopped(top_sink->budget);
    }
    if (!itemset_list_add(top_sink->list, items, size, count))
        return false;
    return top_sink->list->length <
               top_sink->max_itemsets + (top_sink->is_full ? top_sink->max_itemsets / 2 : 0) ||
           truncate_to_top_k(top_sink);
}

static bool on_begin(TreeSink *sink, const Dictionary *items, SizeRange sizes,
                     [[maybe_unused]] unsigned n_workers)
{
    TopSink *top_sink = (TopSink *)sink;
    top_sink->sizes = sizes;
    if (search_selectors_are_set(&top_sink->selectors))
        top_sink->selector_flags =
            search_selectors_flag_items(&top_sink->selectors, items, top_sink->budget);
    return tree_cursor_init(&top_sink->cursor, dictionary_get_size(items), top_sink->budget);
}

static bool on_block(TreeSink *sink, [[maybe_unused]] unsigned worker, const uint8_t *block,
                     size_t size)
{
    TopSink *top_sink = (TopSink *)sink;
    pthread_mutex_lock(&top_sink->lock);
    tree_cursor_start(&top_sink->cursor, block, size);
    while (!budget_is_stopped(top_sink->budget) && tree_cursor_next(&top_sink->cursor))
        tree_cursor_expand(&top_sink->cursor, top_sink->sizes, add_candidate, top_sink);
    pthread_mutex_unlock(&top_sink->lock);
    return !budget_is_stopped(top_sink->budget);
}

static bool on_end(TreeSink *sink)
{
    return truncate_to_top_k((TopSink *)sink);
}

static void free_sink(TreeSink *sink)
{
    TopSink *top_sink = (TopSink *)sink;
    tree_cursor_clear(&top_sink->cursor);
    itemset_list_free(top_sink->list);
    pthread_mutex_destroy(&top_sink->lock);
    budget_free(top_sink->selector_flags);
    g_free(top_sink);
}

TreeSink *top_sink_new(size_t max_itemsets, Budget *budget)
{
    TopSink *top_sink = g_new0(TopSink, 1);
    top_sink->sink = (TreeSink){on_begin, on_block, on_end, free_sink, .is_top_k = true};
    top_sink->max_itemsets = max_itemsets;
    top_sink->budget = budget;
    top_sink->list = itemset_list_new(budget);
    pthread_mutex_init(&top_sink->lock, nullptr);
    return &top_sink->sink;
}

void top_sink_set_selectors(TreeSink *sink, SearchSelectors selectors)
{
    TopSink *top_sink = (TopSink *)sink;
    top_sink->selectors = selectors;
    top_sink->required_mask = search_selectors_get_required_mask(&selectors);
}

ItemsetList *top_sink_steal_itemsets(TreeSink *sink)
{
    return g_steal_pointer(&((TopSink *)sink)->list);
}
