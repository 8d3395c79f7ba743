#include "common/mining/sketches/item_bitmaps.h"

enum {
    WORDS_PER_CACHE_LINE = 8,
    BASKETS_PER_CACHE_LINE = 64 * WORDS_PER_CACHE_LINE,
    /*
     * The number of bitmaps that receive the bits of unselected items. With a single bitmap, each
     * store would depend on the previous store.
     */
    DISCARD_BITMAP_COUNT = 16,
};

/*
 * Sets the bits of the baskets of `part`, starting at bit `first_bit`. `bitmap_indexes` has the
 * bitmap index of each item of the snapshot.
 */
static void load_baskets(ItemBitmaps *bitmaps, const SnapshotPart *part,
                         const uint32_t *bitmap_indexes, uint32_t first_bit)
{
    const Segment *segment = part->segment;
    size_t stride = bitmaps->stride;
    for (uint32_t basket = 0; basket < segment->n_baskets; basket++) {
        uint64_t *words = bitmaps->words + (first_bit + basket) / 64;
        uint64_t mask = UINT64_C(1) << (first_bit + basket) % 64;
        for (uint32_t i = segment->starts[basket]; i < segment->starts[basket + 1]; i++)
            words[bitmap_indexes[part->items[segment->entries[i]]] * stride] |= mask;
    }
}

bool item_bitmaps_init(ItemBitmaps *bitmaps, const Snapshot *snapshot, const Dictionary *items,
                       Budget *budget)
{
    uint32_t n_cache_lines = (MAX(snapshot->n_baskets, 1) - 1) / BASKETS_PER_CACHE_LINE + 1;
    uint32_t n_items = dictionary_get_size(items);
    uint32_t n_snapshot_items = dictionary_get_size(snapshot->items);
    /* An odd number of cache lines per bitmap distributes the bitmaps over all cache sets. */
    *bitmaps = (ItemBitmaps){.n_words = n_cache_lines * WORDS_PER_CACHE_LINE,
                             .stride = (n_cache_lines | 1) * WORDS_PER_CACHE_LINE,
                             .n_items = n_items,
                             .kernels = kernels_get_active(),
                             .arena = {.budget = budget}};
    size_t n_bytes = ((size_t)n_items + DISCARD_BITMAP_COUNT) * bitmaps->stride * sizeof(uint64_t);
    bitmaps->words = arena_alloc_cache_aligned(&bitmaps->arena, n_bytes);
    bitmaps->prefix_bitmap = item_bitmaps_alloc_scratch(bitmaps);
    bitmaps->item_counts = arena_alloc(&bitmaps->arena, (size_t)n_items + 1, sizeof(uint32_t));
    budget_auto uint32_t *bitmap_indexes =
        budget_alloc(budget, n_snapshot_items, sizeof *bitmap_indexes);
    if (budget_is_stopped(budget))
        return false;
    memset(bitmaps->words, 0, n_bytes);
    memset(bitmaps->item_counts, 0, n_items * sizeof(uint32_t));
    for (uint32_t id = 0; id < n_snapshot_items; id++) {
        uint32_t item = dictionary_find(items, dictionary_get_text(snapshot->items, id),
                                        dictionary_get_length(snapshot->items, id));
        bitmap_indexes[id] = item != DICTIONARY_NONE ? item : n_items + id % DISCARD_BITMAP_COUNT;
        uint32_t *count = item != DICTIONARY_NONE ? &bitmaps->item_counts[item]
                                                  : &bitmaps->max_unlisted_item_count;
        *count = MAX(*count, snapshot->item_counts[id]);
    }
    uint32_t first_bit = 0;
    for (size_t i = 0; i < snapshot->n_parts; i++) {
        load_baskets(bitmaps, &snapshot->parts[i], bitmap_indexes, first_bit);
        first_bit += snapshot->parts[i].segment->n_baskets;
    }
    return true;
}

void item_bitmaps_clear(ItemBitmaps *bitmaps)
{
    arena_clear(&bitmaps->arena);
}

uint64_t *item_bitmaps_alloc_scratch(ItemBitmaps *bitmaps)
{
    return arena_alloc_cache_aligned(&bitmaps->arena, bitmaps->n_words * sizeof(uint64_t));
}

void item_bitmaps_intersect(const ItemBitmaps *bitmaps, const uint64_t *bitmap, uint32_t item,
                            uint64_t *intersection)
{
    const uint64_t *item_bitmap = bitmaps->words + (size_t)item * bitmaps->stride;
    for (uint32_t word = 0; word < bitmaps->n_words; word += WORDS_PER_CACHE_LINE) {
        uint64_t line[WORDS_PER_CACHE_LINE];
        for (uint32_t i = 0; i < WORDS_PER_CACHE_LINE; i++)
            line[i] = bitmap[word + i] & item_bitmap[word + i];
        memcpy(intersection + word, line, sizeof line);
    }
}

uint32_t item_bitmaps_count_itemset(const ItemBitmaps *bitmaps, const uint32_t *items,
                                    uint32_t size)
{
    uint32_t count = UINT32_MAX;
    for (uint32_t i = 0; i < size; i++)
        count = MIN(count, bitmaps->item_counts[items[i]]);
    if (count == 0 || size == 1)
        return count;
    const uint64_t *prefix_bitmap = bitmaps->words + (size_t)items[0] * bitmaps->stride;
    for (uint32_t i = 1; i + 1 < size; i++) {
        item_bitmaps_intersect(bitmaps, prefix_bitmap, items[i], bitmaps->prefix_bitmap);
        prefix_bitmap = bitmaps->prefix_bitmap;
    }
    count = 0;
    bitmaps->kernels->count_intersections(prefix_bitmap, bitmaps->n_words, bitmaps->words,
                                          bitmaps->stride, &items[size - 1], 1, &count);
    return count;
}
