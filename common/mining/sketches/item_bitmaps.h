/*
 * common/mining/sketches/item_bitmaps.h: one bitmap per item, over the baskets of a snapshot.
 *
 * On failure, the functions record the error in `budget`, which cancels the job.
 */
#pragma once

#include "common/base/arena.h"
#include "common/dataset/snapshot.h"
#include "common/mining/itemsets/kernels.h"

typedef struct {
    /* The bitmap of item i starts at word i * `stride`, and has `n_words` words. */
    uint64_t *words;
    uint32_t n_words, stride;
    uint32_t n_items;
    uint32_t *item_counts;
    /* The maximum count of an item of the snapshot that has no bitmap. */
    uint32_t max_unlisted_item_count;
    const Kernels *kernels;
    uint64_t *prefix_bitmap; /* Scratch space for item_bitmaps_count_itemset(). */
    Arena arena;             /* Owns the arrays and the scratch bitmaps. */
} ItemBitmaps;

/*
 * Fills `bitmaps` with the baskets of `snapshot`, for the ids of `items`. Call item_bitmaps_clear()
 * even if this fails.
 */
bool item_bitmaps_init(ItemBitmaps *bitmaps, const Snapshot *snapshot, const Dictionary *items,
                       Budget *budget);
void item_bitmaps_clear(ItemBitmaps *bitmaps);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ItemBitmaps, item_bitmaps_clear)

/* Returns an uninitialized bitmap of `bitmaps->n_words` words, which `bitmaps` owns. */
uint64_t *item_bitmaps_alloc_scratch(ItemBitmaps *bitmaps);

/* Sets `intersection` to the bits that are set in both `bitmap` and the bitmap of `item`. */
void item_bitmaps_intersect(const ItemBitmaps *bitmaps, const uint64_t *bitmap, uint32_t item,
                            uint64_t *intersection);

/* Returns the number of baskets that contain the `size` ids of `items`. Not thread-safe. */
uint32_t item_bitmaps_count_itemset(const ItemBitmaps *bitmaps, const uint32_t *items,
                                    uint32_t size);
