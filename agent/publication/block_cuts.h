/*
 * agent/publication/block_cuts.h: divides unpublished baskets into blocks, splitting at calendar
 * boundaries.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    int64_t time_us; /* The basket's timestamp, or SEGMENT_NO_TIME. */
    uint32_t basket_index;
    uint32_t block_index; /* The basket's block, set by block_cuts_assign_blocks(). */
} PendingBasket;

/* An array of unpublished baskets, sorted by timestamp. */
typedef struct {
    PendingBasket *baskets;
    size_t count;
} PendingBasketList;

/*
 * Assigns a zero-based block index to each basket of `witnesses` and `non_witnesses`, so that each
 * block has at least `floor` witnesses (see partition.h). `witnesses` must contain at least `floor`
 * baskets. Returns the number of blocks.
 */
uint32_t block_cuts_assign_blocks(PendingBasketList witnesses, PendingBasketList non_witnesses,
                                  uint32_t floor);
