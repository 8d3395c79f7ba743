#include "common/mining/sequences/sequence_codec.h"

/* A pattern has two lengths and up to three counts besides its elements. */
enum { MAX_FIXED_FIELD_COUNT = 5 };

void sequence_codec_clear(SequenceCodec *codec)
{
    budget_free(codec->elements);
}

static bool resize_pattern(SequenceCodec *codec, uint32_t size)
{
    if (size > codec->capacity && !budget_grow(codec->budget, &codec->elements, &codec->capacity,
                                               size, sizeof *codec->elements))
        return false;
    codec->pattern.elements = codec->elements;
    codec->pattern.size = size;
    return true;
}

bool sequence_codec_encode(SequenceCodec *codec, const SequencePattern *pattern, Buffer *out)
{
    uint32_t max_prefix_size = MIN(codec->pattern.size, pattern->size);
    uint32_t prefix_size = 0;
    while (prefix_size < max_prefix_size &&
           codec->elements[prefix_size] == pattern->elements[prefix_size])
        prefix_size++;
    size_t suffix_size = pattern->size - prefix_size;
    uint8_t *cursor = buffer_reserve(out, (suffix_size + MAX_FIXED_FIELD_COUNT) * VARINT_MAX_BYTES);
    if (cursor == nullptr || !resize_pattern(codec, pattern->size))
        return false;
    cursor = varint_encode(varint_encode(cursor, prefix_size), suffix_size);
    for (uint32_t i = prefix_size; i < pattern->size; i++) {
        codec->elements[i] = pattern->elements[i];
        cursor = varint_encode(cursor, pattern->elements[i]);
    }
    cursor = varint_encode(cursor, pattern->count);
    if (pattern->antecedent_count > 0)
        cursor = varint_encode(varint_encode(cursor, pattern->antecedent_count),
                               pattern->consequent_count);
    buffer_commit(out, cursor);
    return true;
}

/* Returns whether element `index` starts an event, or has a greater item than its predecessor. */
static bool is_element_ordered(const SequenceElement *elements, uint32_t index)
{
    return sequence_element_is_event_start(elements[index]) ||
           (index > 0 && sequence_element_get_item(elements[index]) >
                             sequence_element_get_item(elements[index - 1]));
}

bool sequence_codec_decode(SequenceCodec *codec, const QueryResult *result, bool is_rule,
                           ByteReader *in)
{
    SequencePattern *pattern = &codec->pattern;
    uint32_t item_count = dictionary_get_size(result->items);
    uint32_t prefix_size = byte_reader_read_bounded(in, pattern->size);
    uint64_t size = (uint64_t)prefix_size + byte_reader_read_length(in);
    bool is_valid = size > 0 && size <= INT32_MAX && resize_pattern(codec, (uint32_t)size);
    for (uint32_t i = prefix_size; is_valid && i < size; i++) {
        codec->elements[i] = byte_reader_read_bounded(in, UINT32_MAX);
        is_valid = sequence_element_get_item(codec->elements[i]) < item_count &&
                   is_element_ordered(codec->elements, i);
    }
    pattern->count = byte_reader_read_bounded(in, result->baskets);
    if (is_valid && is_rule) {
        pattern->antecedent_count = byte_reader_read_bounded(in, result->baskets);
        pattern->consequent_count = byte_reader_read_bounded(in, result->baskets);
        is_valid = sequence_pattern_has_rule_shape(pattern) &&
                   MIN(pattern->antecedent_count, pattern->consequent_count) >= pattern->count;
    }
    if (!is_valid || pattern->count == 0)
        byte_reader_set_failed(in);
    return !in->has_failed;
}
