/*
 * agent/publication/sequence_blocks.h: blocks of whole sequences, so that published versions differ
 * by at least the floor in sequences, and not merely in the events of one sequence.
 */
#pragma once

#include "agent/publication/partition.h"
#include "common/dataset/snapshot.h"

/*
 * Like partition_update() for the `baskets` of `snapshot`. If `snapshot` has sequence ids, each
 * sequence takes the role of one basket, as do all baskets without a sequence together.
 */
[[nodiscard]] bool sequence_blocks_update_partition(Partition *partition, const Snapshot *snapshot,
                                                    BasketKeys baskets, uint32_t floor,
                                                    uint32_t *basket_blocks, Budget *budget);
