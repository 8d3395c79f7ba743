#include "common/dataset/item_queue.h"

static void store_uint32(char *text, uint64_t value)
{
    uint32_t bytes = GUINT32_TO_LE((uint32_t)value);
    memcpy(text, &bytes, sizeof bytes);
}

/* Returns the id of the item with `key`, by inverting text_key_from_text() for 4 to 15 bytes. */
G_GNUC_NO_INLINE static uint32_t intern_key(SegmentBuilder *builder, TextKey key, GError **error)
{
    char text[sizeof key];
    size_t length = key.high >> 56;
    size_t inner_offset = length / 8 * sizeof(uint32_t);
    char *last_word = text + length - sizeof(uint32_t);
    /* The key omits the first byte of this word, which the following stores overwrite. */
    store_uint32(last_word - inner_offset, key.high << 8);
    store_uint32(last_word, key.high >> 24);
    store_uint32(text, key.low);
    store_uint32(text + inner_offset, key.low >> 32);
    return segment_builder_get_item_id(builder, text, length, error);
}

bool item_queue_flush(ItemQueue *queue, SegmentBuilder *builder, GError **error)
{
    size_t length = queue->length;
    queue->length = 0;
    for (size_t i = 0; i < length; i++) {
        const KeySlot *slot = key_table_find_slot(&builder->item_cache, queue->items[i].key);
        uint32_t item =
            slot->key.high != 0 ? slot->value : intern_key(builder, queue->items[i].key, error);
        if (item == SEGMENT_INVALID_ITEM)
            return false;
        builder->entries[queue->items[i].entry_index] = item;
    }
    return true;
}

bool item_queue_look_up_item(ItemQueue *queue, SegmentBuilder *builder, const char *text,
                             size_t length, size_t entry_index, GError **error)
{
    if (queue->length > 0 && !item_queue_flush(queue, builder, error))
        return false;
    builder->entries[entry_index] = segment_builder_get_item_id(builder, text, length, error);
    return builder->entries[entry_index] != SEGMENT_INVALID_ITEM;
}
