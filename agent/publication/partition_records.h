/* agent/publication/partition_records.h: the stored state of a partition; see partition.h. */
#pragma once

#include "common/base/budget.h"

/* The null index of a block, a basket or a history entry. */
constexpr uint32_t PARTITION_NONE = UINT32_MAX;

/* A node in the linked list of the blocks that have contained a basket. */
typedef struct {
    uint32_t block;
    /* The index of the previous node in Partition.histories, or PARTITION_NONE. */
    uint32_t previous_index;
} PartitionHistory;

/*
 * The record of a basket that has been published. Baskets with equal hashes are matched to records
 * by position.
 */
typedef struct {
    uint64_t hash;
    PartitionHistory last_entry;
} PartitionRecord;

typedef struct {
    uint32_t basket_count;
    uint32_t floor; /* The site's minimum cell size at the time when the block was formed. */
} PartitionBlock;

/*
 * The assignment of baskets to blocks. Must be zero-initialized. The arrays are allocated from a
 * budget.
 */
typedef struct {
    PartitionRecord *records; /* The basket records, sorted by hash. */
    PartitionBlock *blocks;
    PartitionHistory *histories;
    size_t record_count, block_count, history_count;
} Partition;
