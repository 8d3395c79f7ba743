#include "agent/publication/survivors.h"

/*
 * Returns the history entry of the block that contained the basket before `entry.block`, or an
 * entry of PARTITION_NONE.
 */
static PartitionHistory get_previous_entry(const Partition *partition, PartitionHistory entry)
{
    return entry.previous_index != PARTITION_NONE
               ? partition->histories[entry.previous_index]
               : (PartitionHistory){PARTITION_NONE, PARTITION_NONE};
}

static void add_capacity(const Partition *partition, uint32_t *capacities, PartitionHistory entry,
                         int delta)
{
    for (; entry.block != PARTITION_NONE; entry = get_previous_entry(partition, entry))
        capacities[entry.block] += (uint32_t)delta;
}

uint32_t *survivors_count_deleted(const Partition *partition, const uint32_t *record_baskets,
                                  Budget *budget)
{
    budget_auto uint32_t *deleted_counts =
        budget_alloc0(budget, partition->block_count, sizeof *deleted_counts);
    uint32_t *capacities = deleted_counts != nullptr ? budget_alloc0(budget, partition->block_count,
                                                                     sizeof *deleted_counts)
                                                     : nullptr;
    for (size_t i = 0; capacities != nullptr && i < partition->record_count; i++) {
        if (record_baskets[i] == PARTITION_NONE)
            deleted_counts[partition->records[i].last_entry.block]++;
    }
    for (size_t i = 0; capacities != nullptr && i < partition->record_count; i++) {
        PartitionHistory last_entry = partition->records[i].last_entry;
        /*
         * Skip entirely deleted blocks, because such a block is published again, alongside the new
         * blocks, if its baskets reappear.
         */
        if (record_baskets[i] == PARTITION_NONE &&
            deleted_counts[last_entry.block] < partition->blocks[last_entry.block].basket_count)
            add_capacity(partition, capacities, last_entry, 1);
    }
    return capacities;
}

static PartitionHistory get_last_block(const SurvivorSet *survivor_set, uint32_t basket)
{
    return survivor_set->partition->records[survivor_set->basket_records[basket]].last_entry;
}

bool survivors_reserve(SurvivorSet *survivor_set, uint32_t basket)
{
    PartitionHistory last_entry = get_last_block(survivor_set, basket);
    for (PartitionHistory entry = last_entry; entry.block != PARTITION_NONE;
         entry = get_previous_entry(survivor_set->partition, entry)) {
        if (survivor_set->capacities[entry.block] == 0)
            return false;
    }
    add_capacity(survivor_set->partition, survivor_set->capacities, last_entry, -1);
    return last_entry.block != PARTITION_NONE;
}

void survivors_release(SurvivorSet *survivor_set, uint32_t basket)
{
    add_capacity(survivor_set->partition, survivor_set->capacities,
                 get_last_block(survivor_set, basket), 1);
}

/*
 * Moves a set of baskets that satisfies the condition in survivors.h to the front of `candidates`,
 * and returns whether the set has `floor` baskets.
 */
static bool find_witness_set(SurvivorSet *survivor_set, PendingBasketList candidates,
                             uint32_t floor)
{
    size_t count = 0;
    for (size_t i = 0; i < candidates.count && count < floor; i++) {
        PendingBasket candidate = candidates.baskets[i];
        if (!survivors_reserve(survivor_set, candidate.basket_index))
            continue;
        candidates.baskets[i] = candidates.baskets[count];
        candidates.baskets[count++] = candidate;
    }
    for (size_t i = 0; i < count; i++)
        survivors_release(survivor_set, candidates.baskets[i].basket_index);
    return count == floor;
}

uint32_t survivors_split_blocks(SurvivorSet *survivor_set, PendingBasketList non_witnesses,
                                uint32_t floor, uint32_t block_count, const Budget *budget)
{
    for (size_t start = 0, end = 0; start < non_witnesses.count; start = end) {
        while (end < non_witnesses.count &&
               non_witnesses.baskets[end].block_index == non_witnesses.baskets[start].block_index)
            end++;
        while (!budget_is_stopped(budget) &&
               find_witness_set(survivor_set,
                                (PendingBasketList){non_witnesses.baskets + start, end - start},
                                floor)) {
            for (uint32_t i = 0; i < floor; i++)
                non_witnesses.baskets[start++].block_index = block_count;
            block_count++;
        }
    }
    return block_count;
}
