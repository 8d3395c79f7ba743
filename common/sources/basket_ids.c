#include "common/sources/basket_ids.h"

enum { MIN_SLOTS = 64, MAX_DIRECT_SLOTS_PER_HASH_SLOT = 4 };
constexpr uint32_t NOT_DECIMAL = UINT32_MAX;

void basket_ids_clear(BasketIds *ids)
{
    budget_free(ids->keys);
    budget_free(ids->basket_numbers);
    basket_ids_close(ids);
    *ids = (BasketIds){.budget = ids->budget};
}

void basket_ids_close(BasketIds *ids)
{
    g_clear_pointer(&ids->slots, budget_free);
    g_clear_pointer(&ids->direct_slots, budget_free);
    ids->mask = ids->n_direct_slots = 0;
}

/*
 * Returns the value of `key` if its text has at most 8 digits and no leading zero, and NOT_DECIMAL
 * otherwise. The first and last four bytes are located as in text_key_from_text().
 */
static inline uint32_t parse_decimal_key(TextKey key)
{
    uint64_t length = key.high >> 56;
    if (length > 8 || ((uint8_t)key.low == '0' && length > 1))
        return NOT_DECIMAL;
    uint64_t text = (uint32_t)key.low;
    if (length > 4)
        text |= (uint64_t)(uint32_t)(key.high >> 24) << 8 * (length - 4);
    /* The shift pads the digits with leading zeros. The products combine adjacent digits. */
    uint64_t digits = (text ^ 0x3030303030303030) << 8 * (8 - length);
    if (((digits | (digits + 0x0606060606060606)) & 0xf0f0f0f0f0f0f0f0) != 0)
        return NOT_DECIMAL;
    digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ff;
    digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffff;
    return (uint32_t)(digits * 10000 + (digits >> 32));
}

/* Returns the element of `ids->direct_slots` for `key`, or nullptr if `key` must be hashed. */
static inline uint32_t *find_direct_slot(const BasketIds *ids, TextKey key)
{
    if (ids->n_direct_slots == 0)
        return nullptr;
    uint32_t index = parse_decimal_key(key) - ids->first_direct_id;
    return index < ids->n_direct_slots ? &ids->direct_slots[index] : nullptr;
}

/* Allocates `direct_slots` for the range of the decimal ids, unless it exceeds `max_slots`. */
static bool allocate_direct_slots(BasketIds *ids, size_t max_slots)
{
    uint32_t min_id = NOT_DECIMAL;
    uint32_t max_id = 0;
    for (size_t i = 0; i < ids->n_keys; i++) {
        uint32_t id = parse_decimal_key(ids->keys[i]);
        min_id = MIN(min_id, id);
        max_id = id != NOT_DECIMAL ? MAX(max_id, id) : max_id;
    }
    if (min_id == NOT_DECIMAL || max_id - min_id >= max_slots)
        return true;
    uint32_t n_slots = max_id - min_id + 1;
    ids->direct_slots = budget_alloc(ids->budget, n_slots, sizeof *ids->direct_slots);
    if (ids->direct_slots == nullptr)
        return false;
    memset(ids->direct_slots, 0, n_slots * sizeof *ids->direct_slots);
    ids->first_direct_id = min_id;
    ids->n_direct_slots = n_slots;
    return true;
}

/* Returns the first slot from `slot` onward that is empty or matches `hash`. */
static inline uint32_t probe_slots(const uint32_t *slots, uint32_t mask, uint32_t slot,
                                   uint32_t hash)
{
    while (slots[slot & mask] != 0 && ((slots[slot & mask] ^ hash) & ~mask) != 0)
        slot++;
    return slot & mask;
}

/* Grows the table so that its load factor with `n_keys` keys is at most one half. */
static bool reserve_slots(BasketIds *ids, size_t n_keys)
{
    size_t n_slots = (size_t)ids->mask + 1;
    if (2 * n_keys <= n_slots)
        return true;
    for (n_slots = MAX(n_slots, MIN_SLOTS); n_slots < 2 * n_keys;)
        n_slots *= 2;
    basket_ids_close(ids);
    if (!allocate_direct_slots(ids, MAX_DIRECT_SLOTS_PER_HASH_SLOT * n_slots))
        return false;
    /* An explicit fill avoids double page faults, but would map pages that direct ids never use. */
    uint32_t *slots = ids->slots = ids->n_direct_slots > 0
                                       ? budget_alloc0(ids->budget, n_slots, sizeof *slots)
                                       : budget_alloc(ids->budget, n_slots, sizeof *slots);
    if (slots == nullptr)
        return false;
    if (ids->n_direct_slots == 0)
        memset(slots, 0, n_slots * sizeof *slots);
    uint32_t mask = ids->mask = (uint32_t)(n_slots - 1);
    for (uint32_t number = 0; number < ids->n_distinct_ids; number++) {
        uint32_t *direct_slot = find_direct_slot(ids, ids->keys[number]);
        if (direct_slot != nullptr) {
            *direct_slot = number + 1;
            continue;
        }
        uint32_t hash = text_key_hash(ids->keys[number]);
        uint32_t slot = hash;
        while (slots[slot & mask] != 0)
            slot++;
        slots[slot & mask] = (hash & ~mask) | (number + 1);
    }
    return true;
}

static void assign_batch_numbers(BasketIds *ids, const TextKey *batch, size_t size)
{
    uint32_t *direct_slots[BASKET_IDS_BATCH_SIZE];
    uint32_t hashes[BASKET_IDS_BATCH_SIZE];
    uint32_t first_slots[BASKET_IDS_BATCH_SIZE];
    uint32_t *slots = ids->slots;
    uint32_t mask = ids->mask;
    TextKey *keys = ids->keys;
    for (size_t i = 0; i < size; i++) {
        direct_slots[i] = find_direct_slot(ids, batch[i]);
        hashes[i] = direct_slots[i] == nullptr ? text_key_hash(batch[i]) : 0;
        __builtin_prefetch(direct_slots[i] != nullptr ? direct_slots[i] : &slots[hashes[i] & mask]);
    }
    for (size_t i = 0; i < size; i++) {
        if (direct_slots[i] != nullptr)
            continue;
        first_slots[i] = probe_slots(slots, mask, hashes[i], hashes[i]);
        __builtin_prefetch(&keys[MAX(slots[first_slots[i]] & mask, 1) - 1]);
    }
    uint32_t *basket_numbers = ids->basket_numbers + ids->n_basket_numbers;
    for (size_t i = 0; i < size; i++) {
        uint32_t *slot = direct_slots[i];
        if (slot == nullptr) {
            uint32_t index = first_slots[i];
            while (slots[index] != 0 && !text_key_equal(keys[(slots[index] & mask) - 1], batch[i]))
                index = probe_slots(slots, mask, index + 1, hashes[i]);
            slot = &slots[index];
        }
        if (*slot == 0) {
            keys[ids->n_distinct_ids++] = batch[i];
            *slot = (hashes[i] & ~mask) | (uint32_t)ids->n_distinct_ids;
        }
        basket_numbers[i] = (*slot & mask) - 1;
    }
    ids->n_basket_numbers += size;
}

bool basket_ids_flush(BasketIds *ids)
{
    size_t batch_start = ids->n_distinct_ids;
    if (!reserve_slots(ids, ids->n_keys) ||
        !budget_grow(ids->budget, &ids->basket_numbers, &ids->numbers_capacity,
                     ids->n_basket_numbers + ids->n_keys - batch_start,
                     sizeof *ids->basket_numbers))
        return false;
    for (; batch_start < ids->n_keys; batch_start += BASKET_IDS_BATCH_SIZE)
        assign_batch_numbers(ids, ids->keys + batch_start,
                             MIN(ids->n_keys - batch_start, BASKET_IDS_BATCH_SIZE));
    ids->n_keys = ids->n_distinct_ids;
    return true;
}
