#include "common/mining/recommendations/record_payload.h"

#include "common/base/double_codec.h"
#include "common/mining/recommendations/record_xml.h"

/* The encoding id appears in stored results, so it must not change. */
enum { ENCODING_RECORDS = 11 };

static void init_records(QueryResult *result)
{
    *record_list_from_result(result) = (RecordList){};
}

static void clear_records(QueryResult *result)
{
    budget_free(record_list_from_result(result)->records);
    init_records(result);
}

static uint64_t get_record_count(const QueryResult *result)
{
    return record_list_from_result(result)->length;
}

/* Records are added in output order, so ranking has no effect. */
static bool rank_records([[maybe_unused]] QueryResult *result,
                         [[maybe_unused]] unsigned thread_count)
{
    return true;
}

static void slice_records(QueryResult *result, size_t start, size_t count)
{
    RecordList *list = record_list_from_result(result);
    query_result_slice_array(list->records, start, count, sizeof *list->records);
    list->length = count;
}

static void pack_records(const QueryResult *result, Buffer *out)
{
    const RecordList *list = record_list_from_result(result);
    buffer_put_varint(out, ENCODING_RECORDS);
    buffer_put_varint(out, list->length);
    for (size_t index = 0; index < list->length; index++) {
        const ResultRecord *record = &list->records[index];
        /* The addition wraps DICTIONARY_NONE to zero. */
        for (size_t i = 0; i < G_N_ELEMENTS(record->items); i++)
            buffer_put_varint(out, (uint32_t)(record->items[i] + 1));
        for (size_t i = 0; i < G_N_ELEMENTS(record->fields); i++)
            buffer_put_double(out, record->fields[i]);
    }
}

static void unpack_records(QueryResult *result, ByteReader *in, uint64_t encoding, uint64_t size)
{
    g_autoptr(GArray) columns = record_list_get_columns(result);
    init_records(result);
    if (encoding != ENCODING_RECORDS)
        byte_reader_set_failed(in);
    for (uint64_t index = 0; index < size && !in->has_failed; index++) {
        ResultRecord record;
        for (size_t i = 0; i < G_N_ELEMENTS(record.items); i++)
            record.items[i] = byte_reader_read_bounded(in, dictionary_get_size(result->items)) - 1;
        for (size_t i = 0; i < G_N_ELEMENTS(record.fields); i++)
            record.fields[i] = byte_reader_read_double(in);
        if (!record_list_is_valid_record(&record, columns) ||
            !record_list_add_record(result, &record))
            byte_reader_set_failed(in);
    }
}

#define RECORD_PAYLOAD_MEMBERS                                                                     \
    .storage_size = sizeof(RecordList), .lacks_pattern_keys = true,                                \
    .xml_codec = &record_xml_codec, .init = init_records, .clear = clear_records,                  \
    .get_size = get_record_count, .rank = rank_records, .slice = slice_records,                    \
    .pack = pack_records, .unpack = unpack_records

const PayloadType recommendation_payload = {
    .noun = "recommendation", .has_consequent = true, RECORD_PAYLOAD_MEMBERS};
const PayloadType evaluation_payload = {.noun = "evaluation", RECORD_PAYLOAD_MEMBERS};
