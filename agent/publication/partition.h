/*
 * agent/publication/partition.h: assigns the baskets of a changing dataset to immutable blocks.
 *
 * A block is published while all its baskets exist and none has joined a later block. Any two
 * unions of published blocks, of the same or different versions, are equal or differ by at least
 * `floor` baskets. To see why, take the newest block that is in only one of them. It was formed
 * with `floor` witnesses of one kind:
 *
 * - New baskets, which no earlier block contains. None of them is in the other union.
 * - Survivors, such that every earlier block with j of them also has j deleted baskets. For each
 *   survivor, the other union either lacks it or contains one of those deleted baskets.
 *
 * The kinds do not add up, because one modified basket is a witness of each.
 */
#pragma once

#include "agent/publication/partition_records.h"

void partition_clear(Partition *partition);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Partition, partition_clear)

/* The hashes and timestamps of the dataset's current baskets. */
typedef struct {
    const uint64_t *hashes;  /* For each basket, a hash of its content and timestamp. */
    const int64_t *times_us; /* For each basket, its timestamp or SEGMENT_NO_TIME. */
    uint32_t count;
} BasketKeys;

/*
 * Forms new blocks from the unpublished `baskets` where possible, and merges blocks that were
 * formed under a lower floor. Sets `basket_blocks` to each basket's published block, or
 * PARTITION_NONE. `partition` changes only if its `block_count` increases. Returns false if
 * `budget` is exhausted or cancelled; `partition` is then unusable.
 */
[[nodiscard]] bool partition_update(Partition *partition, BasketKeys baskets, uint32_t floor,
                                    uint32_t *basket_blocks, Budget *budget);
