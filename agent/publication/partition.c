#include "agent/publication/partition.h"

#include "agent/publication/survivors.h"
#include "common/base/error.h"
#include "common/base/sort.h"

typedef struct {
    Partition *partition;
    BasketKeys baskets;
    uint32_t floor;
    Budget *budget;
    size_t block_capacity, history_capacity;
    /* For each record, the index of its basket, or PARTITION_NONE if the basket was deleted. */
    uint32_t *record_baskets;
    uint32_t *basket_records;
    uint32_t *basket_blocks;
} PartitionUpdate;

void partition_clear(Partition *partition)
{
    budget_free(partition->records);
    budget_free(partition->blocks);
    budget_free(partition->histories);
    *partition = (Partition){};
}

static bool get_hash_key(const void *hashes, uint32_t basket, uint32_t depth, uint64_t *key)
{
    *key = depth == 0 ? ((const uint64_t *)hashes)[basket] : basket;
    return depth < 2;
}

static bool get_time_key(const void *times_us, uint32_t basket, uint32_t depth, uint64_t *key)
{
    uint64_t time_us = (uint64_t)((const int64_t *)times_us)[basket];
    *key = depth == 0 ? time_us - (uint64_t)INT64_MIN : basket;
    return depth < 2;
}

/* Links baskets and records, and inserts a record without a block for each new basket. */
static bool match_records(PartitionUpdate *update)
{
    Partition *partition = update->partition;
    BasketKeys baskets = update->baskets;
    size_t capacity = partition->record_count + baskets.count;
    if (MAX(capacity, partition->history_count + baskets.count) >= UINT32_MAX) {
        budget_stop(update->budget,
                    g_error_new(FEDMINE_ERROR, ERROR_BAD_DATA,
                                "current, deleted and republished baskets exceed the limit of %u",
                                UINT32_MAX - 1));
        return false;
    }
    budget_auto uint32_t *hash_order =
        sort_compute_permutation(baskets.count, get_hash_key, baskets.hashes, 1, update->budget);
    budget_auto PartitionRecord *stored_records = partition->records;
    partition->records = budget_alloc(update->budget, capacity, sizeof *stored_records);
    update->record_baskets = budget_alloc(update->budget, capacity, sizeof(uint32_t));
    update->basket_records = budget_alloc(update->budget, baskets.count, sizeof(uint32_t));
    if (budget_is_stopped(update->budget))
        return false;
    uint32_t record_count = 0;
    for (size_t stored_index = 0, rank = 0;
         stored_index < partition->record_count || rank < baskets.count; record_count++) {
        uint64_t hash = rank < baskets.count ? baskets.hashes[hash_order[rank]] : UINT64_MAX;
        bool is_stored =
            stored_index < partition->record_count && stored_records[stored_index].hash <= hash;
        PartitionRecord record = is_stored
                                     ? stored_records[stored_index++]
                                     : (PartitionRecord){hash, {PARTITION_NONE, PARTITION_NONE}};
        uint32_t basket =
            rank < baskets.count && record.hash == hash ? hash_order[rank++] : PARTITION_NONE;
        partition->records[record_count] = record;
        update->record_baskets[record_count] = basket;
        if (basket != PARTITION_NONE)
            update->basket_records[basket] = record_count;
    }
    partition->record_count = record_count;
    return true;
}

static PartitionRecord *get_record(const PartitionUpdate *update, uint32_t basket)
{
    return &update->partition->records[update->basket_records[basket]];
}

/* Sets `basket_blocks` for the baskets whose blocks are complete. */
static bool find_complete_blocks(PartitionUpdate *update)
{
    const Partition *partition = update->partition;
    budget_auto uint32_t *basket_counts =
        budget_alloc0(update->budget, partition->block_count, sizeof *basket_counts);
    if (basket_counts == nullptr)
        return false;
    uint32_t *blocks = update->basket_blocks;
    for (uint32_t basket = 0; basket < update->baskets.count; basket++) {
        blocks[basket] = get_record(update, basket)->last_entry.block;
        if (blocks[basket] != PARTITION_NONE)
            basket_counts[blocks[basket]]++;
    }
    for (uint32_t basket = 0; basket < update->baskets.count; basket++) {
        uint32_t block = blocks[basket];
        if (block != PARTITION_NONE &&
            basket_counts[block] != partition->blocks[block].basket_count)
            blocks[basket] = PARTITION_NONE;
    }
    return true;
}

/*
 * Appends `count` empty blocks and returns the index of the first one, or PARTITION_NONE if the
 * budget is exhausted or cancelled.
 */
static uint32_t add_blocks(PartitionUpdate *update, uint32_t count)
{
    Partition *partition = update->partition;
    size_t first_block = partition->block_count;
    if (first_block + count >= PARTITION_NONE)
        budget_stop(update->budget,
                    g_error_new(FEDMINE_ERROR, ERROR_BAD_DATA,
                                "published blocks exceed the limit of %u", UINT32_MAX - 1));
    if (budget_is_stopped(update->budget) ||
        !budget_grow(update->budget, &partition->blocks, &update->block_capacity,
                     first_block + count, sizeof *partition->blocks))
        return PARTITION_NONE;
    while (partition->block_count < first_block + count)
        partition->blocks[partition->block_count++] = (PartitionBlock){0, update->floor};
    return (uint32_t)first_block;
}

/*
 * Moves `basket` to `block`, and records its previous block in its history. An allocation failure
 * is recorded in `update->budget`.
 */
static void move_basket(PartitionUpdate *update, uint32_t basket, uint32_t block)
{
    Partition *partition = update->partition;
    PartitionHistory *last_entry = &get_record(update, basket)->last_entry;
    if (last_entry->block != PARTITION_NONE) {
        if (!budget_grow(update->budget, &partition->histories, &update->history_capacity,
                         partition->history_count + 1, sizeof *last_entry))
            return;
        partition->histories[partition->history_count] = *last_entry;
        last_entry->previous_index = (uint32_t)partition->history_count++;
    }
    last_entry->block = update->basket_blocks[basket] = block;
    partition->blocks[block].basket_count++;
}

/*
 * Returns the floor under which the block of `basket` was formed, or UINT32_MAX if `basket` is not
 * in a complete block.
 */
static uint32_t get_block_min_size(const PartitionUpdate *update, uint32_t basket)
{
    uint32_t block = update->basket_blocks[basket];
    return block != PARTITION_NONE ? update->partition->blocks[block].floor : UINT32_MAX;
}

/*
 * Merges the complete blocks that were formed under `old_floor`, in time order, until each merged
 * block has at least `floor` baskets. These baskets count as witnesses for results under any higher
 * floor, and earlier results cover only entire pre-merge blocks.
 */
static bool merge_blocks(PartitionUpdate *update, uint32_t old_floor, const uint32_t *time_order)
{
    Partition *partition = update->partition;
    size_t remaining_baskets = 0;
    for (uint32_t basket = 0; basket < update->baskets.count; basket++)
        remaining_baskets += get_block_min_size(update, basket) == old_floor;
    /*
     * For each old block, the index of its merged block plus one, or zero if none is assigned yet.
     */
    budget_auto uint32_t *merged_blocks =
        budget_alloc0(update->budget, partition->block_count, sizeof *merged_blocks);
    uint32_t merged_block = PARTITION_NONE;
    size_t merged_block_size = update->floor;
    for (uint32_t rank = 0; merged_blocks != nullptr && rank < update->baskets.count; rank++) {
        uint32_t basket = time_order[rank];
        uint32_t block = update->basket_blocks[basket];
        if (get_block_min_size(update, basket) != old_floor)
            continue;
        if (merged_blocks[block] == 0 && merged_block_size >= update->floor &&
            remaining_baskets >= update->floor) {
            merged_block = add_blocks(update, 1);
            merged_block_size = 0;
        }
        if (merged_block == PARTITION_NONE) {
            update->basket_blocks[basket] = PARTITION_NONE;
            continue;
        }
        if (merged_blocks[block] == 0) {
            merged_blocks[block] = merged_block + 1;
            merged_block_size += partition->blocks[block].basket_count;
            remaining_baskets -= partition->blocks[block].basket_count;
        }
        move_basket(update, basket, merged_blocks[block] - 1);
    }
    return !budget_is_stopped(update->budget);
}

static bool merge_blocks_below_floor(PartitionUpdate *update, const uint32_t *time_order)
{
    for (uint32_t basket = 0; basket < update->baskets.count; basket++) {
        uint32_t old_floor = get_block_min_size(update, basket);
        if (old_floor < update->floor && !merge_blocks(update, old_floor, time_order))
            return false;
    }
    return true;
}

static bool is_new_basket(const PartitionUpdate *update, uint32_t basket)
{
    return get_record(update, basket)->last_entry.block == PARTITION_NONE;
}

/*
 * Sets `is_witness` for one of two subsets of `pending`, whichever is larger: the new baskets, or a
 * qualifying set of the baskets that remain from unpublished blocks (see survivors.h). Returns the
 * size of that subset.
 */
static size_t mark_witnesses(const PartitionUpdate *update, SurvivorSet *survivor_set,
                             const uint32_t *pending_indexes, size_t pending_count,
                             bool *is_witness)
{
    size_t new_count = 0;
    size_t survivor_count = 0;
    for (size_t i = 0; i < pending_count; i++) {
        new_count += is_new_basket(update, pending_indexes[i]);
        is_witness[i] = survivors_reserve(survivor_set, pending_indexes[i]);
        survivor_count += is_witness[i];
    }
    for (size_t i = 0; i < pending_count; i++) {
        if (is_witness[i])
            survivors_release(survivor_set, pending_indexes[i]);
        if (new_count >= survivor_count)
            is_witness[i] = is_new_basket(update, pending_indexes[i]);
    }
    return MAX(new_count, survivor_count);
}

/*
 * Assigns all unpublished baskets to new blocks, unless they include fewer than `floor` witnesses.
 * Overwrites `time_order`.
 */
static bool create_blocks(PartitionUpdate *update, uint32_t *time_order)
{
    Budget *budget = update->budget;
    size_t pending_count = 0;
    for (uint32_t rank = 0; rank < update->baskets.count; rank++) {
        if (update->basket_blocks[time_order[rank]] == PARTITION_NONE)
            time_order[pending_count++] = time_order[rank];
    }
    budget_auto bool *is_witness = budget_alloc(budget, pending_count, sizeof *is_witness);
    budget_auto PendingBasket *pending_baskets =
        budget_alloc(budget, pending_count, sizeof *pending_baskets);
    budget_auto uint32_t *capacities =
        survivors_count_deleted(update->partition, update->record_baskets, budget);
    if (budget_is_stopped(budget))
        return false;
    SurvivorSet survivor_set = {update->partition, update->basket_records, capacities};
    size_t witness_count =
        mark_witnesses(update, &survivor_set, time_order, pending_count, is_witness);
    if (witness_count < update->floor)
        return true;
    PendingBasketList witnesses = {pending_baskets, 0};
    PendingBasketList non_witnesses = {pending_baskets + witness_count, 0};
    for (size_t i = 0; i < pending_count; i++) {
        PendingBasketList *list = is_witness[i] ? &witnesses : &non_witnesses;
        list->baskets[list->count++] =
            (PendingBasket){update->baskets.times_us[time_order[i]], .basket_index = time_order[i]};
    }
    uint32_t block_count = block_cuts_assign_blocks(witnesses, non_witnesses, update->floor);
    block_count =
        survivors_split_blocks(&survivor_set, non_witnesses, update->floor, block_count, budget);
    uint32_t first_block = add_blocks(update, block_count);
    for (size_t i = 0; first_block != PARTITION_NONE && i < pending_count; i++)
        move_basket(update, pending_baskets[i].basket_index,
                    first_block + pending_baskets[i].block_index);
    return !budget_is_stopped(budget);
}

static void remove_unpublished_records(Partition *partition)
{
    size_t count = 0;
    for (size_t i = 0; i < partition->record_count; i++) {
        if (partition->records[i].last_entry.block != PARTITION_NONE)
            partition->records[count++] = partition->records[i];
    }
    partition->record_count = count;
}

bool partition_update(Partition *partition, BasketKeys baskets, uint32_t floor,
                      uint32_t *basket_blocks, Budget *budget)
{
    PartitionUpdate update = {partition,
                              baskets,
                              floor,
                              budget,
                              partition->block_count,
                              partition->history_count,
                              .basket_blocks = basket_blocks};
    budget_auto uint32_t *time_order =
        sort_compute_permutation(baskets.count, get_time_key, baskets.times_us, 1, budget);
    bool ok = time_order != nullptr && match_records(&update) && find_complete_blocks(&update) &&
              merge_blocks_below_floor(&update, time_order) && create_blocks(&update, time_order);
    if (ok)
        remove_unpublished_records(partition);
    budget_free(update.record_baskets);
    budget_free(update.basket_records);
    return ok;
}
