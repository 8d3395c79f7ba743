#include "common/mining/sketches/reservoir.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/query/pattern_text.h"

void reservoir_init(Reservoir *reservoir, uint64_t capacity, uint64_t seed)
{
    *reservoir = (Reservoir){.capacity = capacity, .random_state = seed};
}

void reservoir_clear(Reservoir *reservoir)
{
    for (uint64_t i = 0; i < reservoir->size; i++)
        g_free(reservoir->baskets[i]);
    g_free(reservoir->baskets);
}

static bool reserve_slot(Reservoir *reservoir)
{
    if (reservoir->size == reservoir->n_allocated_slots &&
        reservoir->n_allocated_slots < reservoir->capacity) {
        uint64_t n_allocated_slots = MIN(2 * reservoir->n_allocated_slots + 1, reservoir->capacity);
        char **baskets = g_try_renew(char *, reservoir->baskets, n_allocated_slots);
        if (baskets == nullptr)
            return false;
        reservoir->baskets = baskets;
        reservoir->n_allocated_slots = n_allocated_slots;
    }
    return reservoir->size < reservoir->n_allocated_slots;
}

/*
 * Returns a random number below `limit`. Hashing a counter is several times faster than GRand, and
 * this function runs for every basket.
 */
static uint64_t generate_random_index(Reservoir *reservoir, uint64_t limit)
{
    reservoir->random_state++;
    uint64_t bits = XXH3_64bits(&reservoir->random_state, sizeof reservoir->random_state);
    return (uint64_t)((unsigned __int128)bits * limit >> 64);
}

void reservoir_add(Reservoir *reservoir, const Segment *segment)
{
    g_autoptr(GString) text = g_string_new(nullptr);
    for (uint32_t i = 0; i < segment->n_baskets; i++) {
        bool has_free_slot =
            reservoir->size == reservoir->n_seen_baskets && reserve_slot(reservoir);
        char **baskets = reservoir->baskets;
        uint64_t index = generate_random_index(reservoir, ++reservoir->n_seen_baskets);
        if (has_free_slot) {
            baskets[reservoir->size] = index < reservoir->size ? baskets[index] : nullptr;
            reservoir->size++;
        } else if (index < reservoir->size) {
            g_free(baskets[index]);
        } else {
            continue;
        }
        uint32_t start = segment->starts[i];
        pattern_text_append(g_string_truncate(text, 0), segment->items,
                            (Itemset){segment->entries + start, segment->starts[i + 1] - start, 0});
        baskets[index] = g_strdup(text->str);
    }
}

Segment *reservoir_to_segment(const Reservoir *reservoir, Budget *budget, GError **error)
{
    g_autoptr(SegmentBuilder) builder = segment_builder_new(nullptr, budget);
    for (uint64_t i = 0; i < reservoir->size; i++) {
        for (const char *item = reservoir->baskets[i]; *item != '\0';) {
            size_t length = strcspn(item, PATTERN_ITEM_SEPARATOR);
            if (!segment_builder_add_item(builder, item, length, error))
                return nullptr;
            item += length + (item[length] != '\0');
        }
        if (!segment_builder_end_basket(builder, error))
            return nullptr;
    }
    return segment_builder_finish(builder, error);
}

void reservoir_pack(const Reservoir *reservoir, Buffer *out)
{
    buffer_put_varint(out, reservoir->n_seen_baskets);
    buffer_put_varint(out, reservoir->size);
    for (uint64_t i = 0; i < reservoir->size; i++)
        buffer_put_string(out, reservoir->baskets[i]);
}

void reservoir_unpack(Reservoir *reservoir, ByteReader *in)
{
    reservoir->n_seen_baskets = byte_reader_read_varint(in);
    for (uint32_t n_remaining_baskets = byte_reader_read_length(in); n_remaining_baskets > 0;
         n_remaining_baskets--) {
        const char *basket = byte_reader_read_string(in);
        if (reserve_slot(reservoir))
            reservoir->baskets[reservoir->size++] = g_strdup(basket);
    }
}
