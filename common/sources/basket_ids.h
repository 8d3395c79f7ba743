/*
 * common/sources/basket_ids.h: assigns sequential indexes to basket ids in order of first
 * occurrence.
 *
 * Ids are buffered and looked up in batches, so that their cache misses overlap. A hash slot has 4
 * bytes, because clearing the 24-byte slots of a KeyTable would cost more than the lookups. See the
 * "readers" benchmark. Decimal ids in a dense range are not hashed, but index an array.
 */
#pragma once

#include "common/dataset/key_table.h"

enum { BASKET_IDS_BATCH_SIZE = 256 };

/* A table of basket ids. Zero-initialize it and set `budget`. */
typedef struct {
    Budget *budget;
    /*
     * The first `n_distinct_ids` entries are the distinct ids, indexed by number. Pending ids
     * follow.
     */
    TextKey *keys;
    size_t n_keys, n_distinct_ids;
    /* The index in `keys` that was assigned to each added id. Pending ids have no entry yet. */
    uint32_t *basket_numbers;
    size_t n_basket_numbers;

    /* The capacities of `keys` and `basket_numbers`. These and the following fields are private. */
    size_t keys_capacity, numbers_capacity;
    /*
     * Hash table. A slot holds a number plus one in the bits of `mask`, and the id's hash in the
     * remaining bits.
     */
    uint32_t *slots;
    uint32_t mask;
    /*
     * The number plus one, or zero, of each of the `n_direct_slots` decimal ids from
     * `first_direct_id` on. These ids are not in `slots`.
     */
    uint32_t *direct_slots;
    uint32_t first_direct_id, n_direct_slots;
} BasketIds;

void basket_ids_clear(BasketIds *ids);

/*
 * Adds `key` as a pending id. This function and the flush functions return false if an allocation
 * fails. There may be up to INT32_MAX distinct ids.
 */
static inline bool basket_ids_add(BasketIds *ids, TextKey key)
{
    if (G_UNLIKELY(ids->n_keys == ids->keys_capacity) &&
        !budget_grow(ids->budget, &ids->keys, &ids->keys_capacity, ids->n_keys + 1, sizeof key))
        return false;
    ids->keys[ids->n_keys++] = key;
    return true;
}

/* Looks up all pending ids and appends their indexes to `ids->basket_numbers`. */
bool basket_ids_flush(BasketIds *ids);

/* Calls basket_ids_flush() if at least BASKET_IDS_BATCH_SIZE ids are pending. */
static inline bool basket_ids_flush_if_full(BasketIds *ids)
{
    return ids->n_keys - ids->n_distinct_ids < BASKET_IDS_BATCH_SIZE || basket_ids_flush(ids);
}

/* Frees the hash table, which is needed only for adding more ids. */
void basket_ids_close(BasketIds *ids);
