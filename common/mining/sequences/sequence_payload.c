#include "common/mining/sequences/sequence_payload.h"

#include "common/formats/columns.h"
#include "common/mining/sequences/sequence_codec.h"
#include "common/mining/sequences/sequence_xml.h"

/* The encoding id appears in stored results, so it must not change. */
enum { ENCODING_FRONT_CODED = 6 };

static bool is_rule_query(const Query *query)
{
    return query->sequence.generates_rules || query->sequence.history_events->len > 0 ||
           fraction_is_set(query->min_confidence) || fraction_is_set(query->min_lift);
}

static void init_patterns(QueryResult *result)
{
    *sequence_storage_get(result) = (SequenceStorage){.encoded_patterns.budget = result->budget,
                                                      .list.arena.budget = result->budget};
}

static void clear_patterns(QueryResult *result)
{
    SequenceStorage *storage = sequence_storage_get(result);
    buffer_clear(&storage->encoded_patterns);
    sequence_list_clear(&storage->list);
    init_patterns(result);
}

static uint64_t get_pattern_count(const QueryResult *result)
{
    const SequenceStorage *storage = sequence_storage_get(result);
    return storage->encoded_pattern_count + storage->list.length;
}

/* Validates `pattern_count` patterns from `in`, and appends them to `list` unless it is nullptr. */
static bool read_patterns(const QueryResult *result, ByteReader *in, uint64_t pattern_count,
                          bool is_rule, SequenceList *list)
{
    g_auto(SequenceCodec) codec = {.budget = result->budget};
    for (uint64_t i = 0; i < pattern_count; i++) {
        if (!sequence_codec_decode(&codec, result, is_rule, in) ||
            (list != nullptr && !sequence_list_add(list, &codec.pattern)))
            return false;
    }
    return true;
}

bool sequence_storage_decode(QueryResult *result)
{
    SequenceStorage *storage = sequence_storage_get(result);
    ByteReader in =
        byte_reader_from_bytes(storage->encoded_patterns.data, storage->encoded_patterns.size);
    if (!read_patterns(result, &in, storage->encoded_pattern_count, false, &storage->list))
        return false;
    buffer_clear(&storage->encoded_patterns);
    storage->encoded_pattern_count = 0;
    return true;
}

static bool rank_patterns(QueryResult *result, [[maybe_unused]] unsigned thread_count)
{
    return sequence_storage_decode(result) &&
           sequence_list_rank(&sequence_storage_get(result)->list, result, result->query->top);
}

static void slice_patterns(QueryResult *result, size_t start, size_t count)
{
    SequenceList *list = &sequence_storage_get(result)->list;
    query_result_slice_array(list->patterns, start, count, sizeof *list->patterns);
    list->length = count;
}

static bool append_patterns(QueryResult *result, const QueryResult *source, size_t start,
                            size_t count)
{
    for (size_t i = start; i < start + count; i++) {
        if (!sequence_list_add(&sequence_storage_get(result)->list,
                               &sequence_storage_get(source)->list.patterns[i]))
            return false;
    }
    return true;
}

static void pack_patterns(const QueryResult *result, Buffer *out)
{
    const SequenceStorage *storage = sequence_storage_get(result);
    buffer_put_varint(out, ENCODING_FRONT_CODED);
    buffer_put_varint(out, get_pattern_count(result));
    buffer_append(out, storage->encoded_patterns.data, storage->encoded_patterns.size);
    g_auto(SequenceCodec) codec = {.budget = out->budget};
    for (size_t i = 0; i < storage->list.length && !out->has_failed; i++)
        out->has_failed = !sequence_codec_encode(&codec, &storage->list.patterns[i], out);
}

static void unpack_patterns(QueryResult *result, ByteReader *in, uint64_t encoding, uint64_t size)
{
    SequenceStorage *storage = sequence_storage_get(result);
    const uint8_t *start = in->cursor;
    bool is_rule = is_rule_query(result->query);
    init_patterns(result);
    if (encoding != ENCODING_FRONT_CODED || (is_rule && !result->is_ranked) ||
        !read_patterns(result, in, size, is_rule, result->is_ranked ? &storage->list : nullptr)) {
        byte_reader_set_failed(in);
    } else if (!result->is_ranked) {
        buffer_append(&storage->encoded_patterns, start, (size_t)(in->cursor - start));
        storage->encoded_pattern_count = size;
    }
}

/* The events of a rule are its antecedent, so they exclude the last element. */
static const uint32_t *get_events(const QueryResult *result, [[maybe_unused]] const Column *column,
                                  size_t index, size_t *length)
{
    const SequencePattern *pattern = &sequence_storage_get(result)->list.patterns[index];
    *length = pattern->size - (pattern->antecedent_count > 0);
    return pattern->elements;
}

static uint32_t mark_items_used(const QueryResult *result, size_t index, bool *is_used)
{
    const SequencePattern *pattern = &sequence_storage_get(result)->list.patterns[index];
    uint32_t marked_item_count = 0;
    for (uint32_t i = 0; i < pattern->size; i++) {
        uint32_t item = sequence_element_get_item(pattern->elements[i]);
        marked_item_count += columns_mark_items_used(is_used, (Itemset){&item, 1, 0});
    }
    return marked_item_count;
}

const PayloadType sequence_payload = {
    .noun = "sequence",
    .formats = {"spmf"},
    .storage_size = sizeof(SequenceStorage),
    .is_rule_query = is_rule_query,
    .xml_codec = &sequence_xml_codec,
    .init = init_patterns,
    .clear = clear_patterns,
    .get_size = get_pattern_count,
    .rank = rank_patterns,
    .slice = slice_patterns,
    .append_range = append_patterns,
    .pack = pack_patterns,
    .unpack = unpack_patterns,
    .get_structured_list = get_events,
    .mark_items_used = mark_items_used,
};
