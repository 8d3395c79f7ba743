/*
 * agent/publication/survivors.h: chooses witnesses among the survivors, which are the remaining
 * baskets of blocks that a deletion has unpublished.
 *
 * A set of survivors qualifies if every block that has contained j of them has at least j deleted
 * baskets; see partition.h.
 */
#pragma once

#include "agent/publication/block_cuts.h"
#include "agent/publication/partition_records.h"

typedef struct {
    const Partition *partition;
    const uint32_t *basket_records; /* For each basket, the index of its record. */
    /* For each block, the number of deleted baskets minus the number of reserved survivors. */
    uint32_t *capacities;
} SurvivorSet;

/*
 * Returns the initial value of SurvivorSet.capacities, which the caller frees with budget_free(),
 * or nullptr if `budget` is exhausted or cancelled. `record_baskets` holds PARTITION_NONE for each
 * record of a deleted basket.
 */
[[nodiscard]] uint32_t *survivors_count_deleted(const Partition *partition,
                                                const uint32_t *record_baskets, Budget *budget);

/*
 * Adds `basket` to the reserved set if an earlier block contained it and the set still satisfies
 * the condition in survivors.h.
 */
[[nodiscard]] bool survivors_reserve(SurvivorSet *survivor_set, uint32_t basket);
void survivors_release(SurvivorSet *survivor_set, uint32_t basket);

/*
 * Moves qualifying sets of `floor` baskets in `non_witnesses` from their assigned blocks to new
 * blocks numbered from `block_count`, and returns the new block count. Without this split, repeated
 * deletions would merge a dataset into one block. No survivor may be reserved at the time of the
 * call. Reorders `non_witnesses`.
 */
uint32_t survivors_split_blocks(SurvivorSet *survivor_set, PendingBasketList non_witnesses,
                                uint32_t floor, uint32_t block_count, const Budget *budget);
