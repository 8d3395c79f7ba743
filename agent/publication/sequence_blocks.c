#include "agent/publication/sequence_blocks.h"

#include <xxhash.h>

#include "common/base/sort.h"

static bool has_sequence_ids(const Snapshot *snapshot)
{
    for (size_t part = 0; part < snapshot->n_parts; part++) {
        if (snapshot->parts[part].segment->sequence_ids != nullptr)
            return true;
    }
    return false;
}

static void copy_sequence_ids(const Snapshot *snapshot, uint64_t *ids)
{
    for (size_t part = 0; part < snapshot->n_parts; part++) {
        const Segment *segment = snapshot->parts[part].segment;
        for (uint32_t i = 0; i < segment->n_baskets; i++)
            *ids++ =
                segment->sequence_ids != nullptr ? segment->sequence_ids[i] : SEGMENT_NO_SEQUENCE;
    }
}

/* Orders baskets by sequence id, then by storage order. */
static bool get_basket_key(const void *ids, uint32_t basket, uint32_t depth, uint64_t *key)
{
    *key = depth == 0 ? ((const uint64_t *)ids)[basket] : basket;
    return depth <= 1;
}

bool sequence_blocks_update_partition(Partition *partition, const Snapshot *snapshot,
                                      BasketKeys baskets, uint32_t floor, uint32_t *basket_blocks,
                                      Budget *budget)
{
    if (!has_sequence_ids(snapshot))
        return partition_update(partition, baskets, floor, basket_blocks, budget);
    budget_auto uint64_t *ids = budget_alloc(budget, baskets.count, sizeof *ids);
    if (ids == nullptr)
        return false;
    copy_sequence_ids(snapshot, ids);
    budget_auto uint32_t *order =
        sort_compute_permutation(baskets.count, get_basket_key, ids, 1, budget);
    budget_auto uint64_t *hashes = budget_alloc0(budget, baskets.count, sizeof *hashes);
    budget_auto int64_t *start_times_us = budget_alloc(budget, baskets.count, sizeof(int64_t));
    budget_auto uint32_t *sequence_blocks = budget_alloc(budget, baskets.count, sizeof(uint32_t));
    if (budget_is_stopped(budget))
        return false;
    /* Ids are not hashed, because those of an SPMF file change when an earlier line changes. */
    uint32_t sequence_count = 0;
    for (uint32_t i = 0, start = 0; i < baskets.count; i++) {
        uint32_t basket = order[i];
        if (i == 0 || ids[basket] != ids[order[start]]) {
            start = i;
            start_times_us[sequence_count++] = SEGMENT_NO_TIME;
        }
        uint32_t sequence = basket_blocks[basket] = sequence_count - 1;
        int64_t time_us = baskets.times_us[basket];
        /* Without times, only the storage order determines the order of the events. */
        hashes[sequence] += XXH3_64bits_withSeed(&baskets.hashes[basket], sizeof *baskets.hashes,
                                                 time_us == SEGMENT_NO_TIME ? i - start : 0);
        start_times_us[sequence] = MIN(start_times_us[sequence], time_us);
    }
    if (!partition_update(partition, (BasketKeys){hashes, start_times_us, sequence_count}, floor,
                          sequence_blocks, budget))
        return false;
    for (uint32_t basket = 0; basket < baskets.count; basket++)
        basket_blocks[basket] = sequence_blocks[basket_blocks[basket]];
    return true;
}
