#include "common/mining/sketches/border_search.h"

#include "common/query/itemset_index.h"

/* The baskets and the extension items of the prefix at one depth of the search. */
typedef struct {
    uint64_t *bitmap;
    uint32_t *extensions, *extension_counts;
} SearchLevel;

typedef struct {
    BorderSearch *search;
    ItemBitmaps *bitmaps;
    const ItemsetIndex *tracked_index;
    Budget *budget;
    uint32_t itemset[BORDER_MAX_ITEMSET_SIZE + 1];
    SearchLevel levels[BORDER_MAX_ITEMSET_SIZE + 1];
} SearchState;

static SearchLevel *get_level(SearchState *state, uint32_t depth)
{
    SearchLevel *level = &state->levels[depth];
    size_t capacity = (size_t)state->bitmaps->n_items + 1;
    if (level->bitmap == nullptr) {
        level->bitmap = item_bitmaps_alloc_scratch(state->bitmaps);
        level->extensions = budget_alloc(state->budget, capacity, 2 * sizeof(uint32_t));
        level->extension_counts =
            level->extensions != nullptr ? level->extensions + capacity : nullptr;
    }
    return level->extension_counts == nullptr || budget_is_stopped(state->budget) ? nullptr : level;
}

/* Extends the first `depth` ids of `state->itemset` with each of the `n_items` ids of `items`. */
static void extend_prefix(SearchState *state, uint32_t depth, uint64_t prefix_hash,
                          const uint32_t *items, uint32_t n_items)
{
    BorderSearch *search = state->search;
    const ItemBitmaps *bitmaps = state->bitmaps;
    const uint64_t *item_hashes = state->tracked_index->item_hashes;
    const SearchLevel *level = &state->levels[depth];
    memset(level->extension_counts, 0, n_items * sizeof *level->extension_counts);
    bitmaps->kernels->count_intersections(level->bitmap, bitmaps->n_words, bitmaps->words,
                                          bitmaps->stride, items, n_items, level->extension_counts);
    search->remaining_work -= (int64_t)n_items * bitmaps->n_words;
    uint32_t n_extensions = 0;
    for (uint32_t i = 0; i < n_items; i++) {
        uint32_t count = level->extension_counts[i];
        if (count <= search->max_untracked_count)
            continue;
        uint32_t item = state->itemset[depth] = items[i];
        if (itemset_index_find(state->tracked_index, prefix_hash + item_hashes[item],
                               state->itemset, depth + 1) == nullptr) {
            search->max_untracked_count = count;
            continue;
        }
        level->extensions[n_extensions] = item;
        level->extension_counts[n_extensions++] = count;
    }
    if (depth + 1 >= search->max_size)
        return;
    for (uint32_t i = 0; i + 1 < n_extensions && search->remaining_work >= 0; i++) {
        if (level->extension_counts[i] <= search->max_untracked_count)
            continue;
        const SearchLevel *child = get_level(state, depth + 1);
        if (child == nullptr)
            return;
        uint32_t item = state->itemset[depth] = level->extensions[i];
        item_bitmaps_intersect(bitmaps, level->bitmap, item, child->bitmap);
        extend_prefix(state, depth + 1, prefix_hash + item_hashes[item], level->extensions + i + 1,
                      n_extensions - i - 1);
    }
}

bool border_search_run(BorderSearch *search, ItemBitmaps *bitmaps, Budget *budget)
{
    uint32_t n_items = bitmaps->n_items;
    g_autoptr(ItemsetIndex) index = itemset_index_new(search->tracked_itemsets, n_items);
    SearchState state = {search, bitmaps, index, .budget = budget};
    const SearchLevel *root =
        index != nullptr && itemset_index_update(index, 1) ? get_level(&state, 0) : nullptr;
    if (root != nullptr) {
        memset(root->bitmap, 0xff, bitmaps->n_words * sizeof *root->bitmap);
        for (uint32_t item = 0; item < n_items; item++)
            root->extensions[item] = item;
        extend_prefix(&state, 0, 0, root->extensions, n_items);
    }
    for (size_t depth = 0; depth < G_N_ELEMENTS(state.levels); depth++)
        budget_free(state.levels[depth].extensions);
    return !budget_is_stopped(budget);
}
