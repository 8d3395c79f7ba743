/*
 * common/dataset/key_table.h: a hash table from strings to integers that reads one cache line per
 * lookup.
 *
 * A Dictionary stores its strings and therefore dereferences three pointers per lookup, which
 * accounted for 40% of the time to parse an input table.
 */
#pragma once

#include <string.h>

#include "common/base/budget.h"

/*
 * A hash table key: a string of up to 15 bytes and its length or, for a longer string, 120 bits of
 * a hash with a secret seed.
 */
typedef struct {
    uint64_t low, high;
} TextKey;

typedef struct {
    TextKey key; /* The key of the slot. `key.high` is zero if the slot is free. */
    uint32_t value;
} KeySlot;

typedef struct {
    Budget *budget;
    KeySlot *slots;
    size_t mask, size;
} KeyTable;

TextKey text_key_from_long_text(const char *text, size_t length);

static inline uint64_t text_key_load_uint32(const char *text)
{
    uint32_t bytes = 0;
    memcpy(&bytes, text, sizeof bytes);
    return GUINT32_FROM_LE(bytes);
}

/* Returns the key for `text`. `length` must not be zero. */
static inline TextKey text_key_from_text(const char *text, size_t length)
{
    enum { LENGTH_SHIFT = 56 };
    TextKey key = {0, (uint64_t)length << LENGTH_SHIFT};
    if (length >= sizeof key)
        return text_key_from_long_text(text, length);
    /* Four loads, which may overlap, cover 4 to 15 bytes without a branch on the length. */
    if (length >= sizeof(uint32_t)) {
        size_t inner_offset = length / 8 * sizeof(uint32_t);
        const char *last_word = text + length - sizeof(uint32_t);
        key.low = text_key_load_uint32(text) | text_key_load_uint32(text + inner_offset) << 32;
        key.high |= text_key_load_uint32(last_word - inner_offset) >> 8 |
                    text_key_load_uint32(last_word) << 24;
    } else {
        const uint8_t *bytes = (const uint8_t *)text;
        key.low = (uint64_t)(bytes[0] | bytes[length / 2] << 8 | bytes[length - 1] << 16);
    }
    return key;
}

static inline bool text_key_equal(TextKey a, TextKey b)
{
    return ((a.low ^ b.low) | (a.high ^ b.high)) == 0;
}

/* Random per-process hash seeds, which prevent hash flooding by crafted input. */
extern uint64_t text_key_seeds[2];

static inline uint32_t text_key_hash(TextKey key)
{
    unsigned __int128 product =
        (unsigned __int128)(key.low ^ text_key_seeds[0]) * (key.high ^ text_key_seeds[1]);
    uint64_t folded_product = (uint64_t)product ^ (uint64_t)(product >> 64);
    return (uint32_t)(folded_product * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

/*
 * Initializes `table` with capacity for `expected_count` keys. Returns false if the allocation from
 * `budget` fails.
 */
bool key_table_init(KeyTable *table, size_t expected_count, Budget *budget);
void key_table_clear(KeyTable *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KeyTable, key_table_clear)

static inline size_t key_table_get_home_slot(const KeyTable *table, TextKey key)
{
    return text_key_hash(key) & table->mask;
}

/* Returns the slot that contains `key`, or the free slot in which to insert it. */
static inline KeySlot *key_table_find_slot(const KeyTable *table, TextKey key)
{
    for (size_t index = key_table_get_home_slot(table, key);; index = (index + 1) & table->mask) {
        KeySlot *slot = &table->slots[index];
        if (G_LIKELY(text_key_equal(slot->key, key)) || slot->key.high == 0)
            return slot;
    }
}

/*
 * Inserts `key` into the free `slot` just returned by key_table_find_slot(). Returns false if the
 * table must grow and the allocation fails.
 */
bool key_table_insert(KeyTable *table, KeySlot *slot, TextKey key, uint32_t value);
