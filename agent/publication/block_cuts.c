/*
 * The baskets are split recursively at the coarsest calendar boundary that leaves at least `floor`
 * witnesses on each side. A query for whole days or hours is therefore exact wherever those periods
 * have enough baskets.
 */
#include "agent/publication/block_cuts.h"

#include "agent/publication/calendar.h"
#include "common/dataset/segment.h"

/* Removes the baskets before `time_us` from `list`, and returns them. */
static PendingBasketList extract_earlier_baskets(PendingBasketList *list, int64_t time_us)
{
    PendingBasketList previous_basket_count = {list->baskets, 0};
    while (previous_basket_count.count < list->count &&
           list->baskets[previous_basket_count.count].time_us < time_us)
        previous_basket_count.count++;
    *list = (PendingBasketList){list->baskets + previous_basket_count.count,
                                list->count - previous_basket_count.count};
    return previous_basket_count;
}

static bool find_split_time(PendingBasketList witnesses, uint32_t floor, int64_t *split_time_us)
{
    if (witnesses.count / 2 < floor)
        return false;
    int64_t after_us = witnesses.baskets[floor - 1].time_us;
    *split_time_us = witnesses.baskets[witnesses.count - floor].time_us;
    return *split_time_us == SEGMENT_NO_TIME
               ? after_us != SEGMENT_NO_TIME
               : calendar_find_boundary(after_us, *split_time_us, split_time_us);
}

static void distribute_baskets_evenly(PendingBasketList list, uint32_t first_block,
                                      size_t block_count)
{
    for (size_t i = 0; i < list.count; i++)
        list.baskets[i].block_index = first_block + (uint32_t)(i * block_count / list.count);
}

/*
 * Assigns the baskets to blocks numbered from `next_block`, and returns the next unused block
 * index.
 */
static uint32_t assign_blocks(PendingBasketList witnesses, PendingBasketList non_witnesses,
                              uint32_t floor, uint32_t next_block)
{
    for (int64_t split_time_us = 0; find_split_time(witnesses, floor, &split_time_us);)
        next_block = assign_blocks(extract_earlier_baskets(&witnesses, split_time_us),
                                   extract_earlier_baskets(&non_witnesses, split_time_us), floor,
                                   next_block);
    /*
     * Limit the block size even if no calendar boundary separates the baskets, because deleting one
     * basket unpublishes its entire block.
     */
    size_t block_count = witnesses.count / floor;
    distribute_baskets_evenly(witnesses, next_block, block_count);
    distribute_baskets_evenly(non_witnesses, next_block, block_count);
    return next_block + (uint32_t)block_count;
}

uint32_t block_cuts_assign_blocks(PendingBasketList witnesses, PendingBasketList non_witnesses,
                                  uint32_t floor)
{
    return assign_blocks(witnesses, non_witnesses, floor, 0);
}
