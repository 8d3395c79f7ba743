/*
 * common/mining/sketches/border_search.h: finds the maximum count, in a few baskets, of an itemset
 * outside a downward-closed set of tracked itemsets. That maximum is attained in the negative
 * border: the untracked itemsets whose proper subsets are all tracked.
 */
#pragma once

#include "common/mining/sketches/item_bitmaps.h"
#include "common/query/itemset_list.h"

/* A downward-closed set with a larger itemset would exceed the 32-bit positions of its index. */
enum { BORDER_MAX_ITEMSET_SIZE = 32 };

typedef struct {
    /* The tracked itemsets whose counts exceed the initial value of `max_untracked_count`. */
    ItemsetList *tracked_itemsets;
    uint32_t max_size;
    /* The search raises this value to the count of each untracked itemset of up to `max_size`. */
    uint32_t max_untracked_count;
    /*
     * The work limit, in bitmap words. The search subtracts its work, and stops with an incomplete
     * result once the value is negative.
     */
    int64_t remaining_work;
} BorderSearch;

/* Searches `bitmaps`. On failure, records the error in `budget`, which cancels the job. */
bool border_search_run(BorderSearch *search, ItemBitmaps *bitmaps, Budget *budget);
