/*
 * common/dataset/item_queue.h: defers the item lookups of a SegmentBuilder, so that their cache
 * misses overlap with parsing.
 */
#pragma once

#include "common/dataset/segment.h"

enum { ITEM_QUEUE_CAPACITY = 32 };

/* A queue of items whose ids are missing from a builder's `entries`. Zero-initialize it. */
typedef struct {
    size_t length;
    struct {
        TextKey key;
        size_t entry_index;
    } items[ITEM_QUEUE_CAPACITY];
} ItemQueue;

/*
 * Stores the id of each queued item, which may be SEGMENT_NO_ITEM, in `builder->entries`, and
 * empties `queue`. Fails only if an allocation fails.
 */
bool item_queue_flush(ItemQueue *queue, SegmentBuilder *builder, GError **error);

/* Flushes `queue`, and stores the id of the item `text` in `builder->entries[entry_index]`. */
bool item_queue_look_up_item(ItemQueue *queue, SegmentBuilder *builder, const char *text,
                             size_t length, size_t entry_index, GError **error);

/* Returns whether the text of `key`, which has 4 to 15 bytes, is ASCII without C0 controls. */
static inline bool item_queue_is_valid_ascii(TextKey key)
{
    constexpr uint64_t SPACES = 0x2020202020202020;
    uint64_t high = key.high << 8 | ' '; /* The shift removes the length byte. */
    return ((key.low | (key.low - SPACES) | high | (high - SPACES)) & 0x8080808080808080) == 0;
}

/*
 * Stores the id of the item `text` in `builder->entries[entry_index]`, at the latest when `queue`
 * is flushed. Text that may be invalid is not deferred, so that the error refers to its row.
 */
static inline bool item_queue_add(ItemQueue *queue, SegmentBuilder *builder, const char *text,
                                  size_t length, size_t entry_index, GError **error)
{
    const KeyTable *item_cache = &builder->item_cache;
    if (length >= sizeof(uint32_t) && length < sizeof(TextKey) && item_cache->slots != nullptr) {
        TextKey key = text_key_from_text(text, length);
        if (item_queue_is_valid_ascii(key)) {
            const KeySlot *slot = &item_cache->slots[key_table_get_home_slot(item_cache, key)];
            __builtin_prefetch(slot);
            __builtin_prefetch(slot + 2);
            queue->items[queue->length].key = key;
            queue->items[queue->length++].entry_index = entry_index;
            return queue->length < ITEM_QUEUE_CAPACITY || item_queue_flush(queue, builder, error);
        }
    }
    return item_queue_look_up_item(queue, builder, text, length, entry_index, error);
}
