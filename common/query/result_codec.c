#include "common/query/result_codec.h"

#include "common/base/double_codec.h"
#include "common/base/error.h"
#include "common/query/privacy_codec.h"

/*
 * The version of the serialization format. Increment it for any change to the encoding in this
 * file, to a PayloadType.pack method, or to the block format of tree.h. The multiple-testing
 * correction is an optional last field, which stored results may lack.
 */
enum { PACK_VERSION = 1 };

/* This flag is added to the version of a differentially private result, which has more fields. */
enum { PACK_FLAG_PRIVACY = 1 << 6 };

static void write_strings(Buffer *out, char *const *strings, size_t n_strings)
{
    buffer_put_varint(out, n_strings);
    for (size_t i = 0; i < n_strings; i++)
        buffer_put_string(out, strings[i]);
}

static void write_header(const QueryResult *result, Buffer *out)
{
    g_auto(GStrv) settings = query_get_settings(result->query);
    buffer_put_varint(out, PACK_VERSION | (result->privacy != nullptr ? PACK_FLAG_PRIVACY : 0));
    buffer_put_varint(out, result->query->type->id);
    write_strings(out, settings, g_strv_length(settings));
    const uint64_t header_fields[] = {
        result->baskets,        result->min_count, result->is_complete, result->is_cached,
        result->access_count,   result->n_rounds,  result->wire_bytes,  result->is_ranked,
        result->is_case_folded, result->floor,     result->n_sites};
    for (size_t i = 0; i < G_N_ELEMENTS(header_fields); i++)
        buffer_put_varint(out, header_fields[i]);
    for (const ResultSite *site = result->sites; site < result->sites + result->n_sites; site++) {
        g_autofree char *missing_reason =
            g_utf8_make_valid(site->missing_reason != nullptr ? site->missing_reason : "", -1);
        buffer_put_string(out, site->name);
        buffer_put_varint(out, site->baskets);
        buffer_put_varint(out, site->is_masked);
        buffer_put_string(out, site->version);
        buffer_put_varint(out, (uint64_t)site->snapshot_time_us);
        buffer_put_string(out, missing_reason);
    }
    write_strings(out, (char *const *)result->notes->pdata, result->notes->len);
    item_labels_pack(result->labels, out);
}

bool result_pack(const QueryResult *result, Buffer *out, GError **error)
{
    uint64_t size = query_result_get_size(result);
    write_header(result, out);
    dictionary_pack(result->items, out);
    result->query->type->payload_type->pack(result, out);
    for (size_t i = 0; result->scores != nullptr && i < size; i++)
        buffer_put_double(out, result->scores[i]);
    for (size_t i = 0; result->query->has_per_site_counts && i < size * result->n_sites; i++)
        buffer_put_varint(out, result->site_counts[i]);
    for (size_t i = 0; result->query->value.is_shown && i < size; i++)
        decimal_pack(result->values[i], out);
    if (result->privacy != nullptr)
        privacy_codec_pack(result, out);
    const Correction *correction = query_result_get_correction(result);
    if (correction != nullptr && correction->length > 0) {
        g_autofree char *text = correction_format(correction);
        buffer_put_string(out, text);
    }
    return !out->has_failed || budget_check(out->budget, error);
}

static QueryResult *read_query(ByteReader *in, Budget *budget)
{
    g_autoptr(Query) query = query_new(byte_reader_read_bounded(in, N_QUERY_KINDS - 1));
    for (uint32_t n_remaining = byte_reader_read_length(in) / 2; n_remaining > 0 && !in->has_failed;
         n_remaining--) {
        const char *name = byte_reader_read_string(in);
        if (!query_set_option(query, name, byte_reader_read_string(in), nullptr))
            byte_reader_set_failed(in);
    }
    return query_result_new(query, budget);
}

static void read_header(QueryResult *result, ByteReader *in)
{
    result->baskets = byte_reader_read_bounded(in, INT32_MAX);
    result->min_count = byte_reader_read_bounded(in, UINT32_MAX);
    result->is_complete = byte_reader_read_bounded(in, 1);
    result->is_cached = byte_reader_read_bounded(in, 1);
    result->access_count = byte_reader_read_varint(in);
    result->n_rounds = byte_reader_read_varint(in);
    result->wire_bytes = byte_reader_read_varint(in);
    result->is_ranked = byte_reader_read_bounded(in, 1);
    result->is_case_folded = byte_reader_read_bounded(in, 1);
    result->floor = byte_reader_read_bounded(in, INT32_MAX);
    result->n_sites = byte_reader_read_bounded(in, MIN(byte_reader_get_remaining(in), UINT16_MAX));
    result->sites = g_new0(ResultSite, result->n_sites);
    for (uint32_t i = 0; i < result->n_sites; i++) {
        ResultSite *site = &result->sites[i];
        site->name = g_strdup(byte_reader_read_string(in));
        site->baskets = byte_reader_read_bounded(in, result->baskets);
        site->is_masked = byte_reader_read_bounded(in, 1);
        site->version = g_strdup(byte_reader_read_string(in));
        site->snapshot_time_us = (int64_t)byte_reader_read_varint(in);
        const char *missing_reason = byte_reader_read_string(in);
        site->missing_reason = *missing_reason != '\0' ? g_strdup(missing_reason) : nullptr;
    }
    for (uint32_t n_remaining = byte_reader_read_length(in); n_remaining > 0 && !in->has_failed;
         n_remaining--)
        query_result_add_note(result, "%s", byte_reader_read_string(in));
    result->labels = item_labels_unpack(in, result->budget);
}

static void read_scores(QueryResult *result, ByteReader *in)
{
    if (in->has_failed || !result->is_ranked) {
        byte_reader_set_failed(in);
        return;
    }
    result->scores = budget_alloc(result->budget, query_result_get_size(result), sizeof(double));
    for (size_t i = 0; result->scores != nullptr && i < query_result_get_size(result); i++)
        result->scores[i] = byte_reader_read_double(in);
}

static void read_values(QueryResult *result, ByteReader *in)
{
    if (in->has_failed || !result->is_ranked) {
        byte_reader_set_failed(in);
        return;
    }
    uint64_t pattern_count = query_result_get_size(result);
    result->values = budget_alloc(result->budget, pattern_count, sizeof *result->values);
    for (size_t i = 0; result->values != nullptr && i < pattern_count; i++)
        result->values[i] = decimal_unpack(in);
}

static void read_body(QueryResult *result, ByteReader *in)
{
    uint64_t encoding = byte_reader_read_varint(in);
    uint64_t size = byte_reader_read_varint(in);
    result->query->type->payload_type->unpack(result, in, encoding, size);
    if (result->query->has_per_site_counts &&
        (query_result_get_size(result) != size || !result->is_ranked))
        byte_reader_set_failed(in);
    if (!result->query->has_per_site_counts || in->has_failed)
        return;
    result->site_counts = budget_alloc(result->budget, size, result->n_sites * sizeof(uint32_t));
    for (size_t i = 0; result->site_counts != nullptr && i < size * result->n_sites; i++)
        result->site_counts[i] =
            byte_reader_read_bounded(in, result->sites[i % result->n_sites].baskets);
}

/* Deserializes `bytes`. `source` is the buffer that owns them and may be emptied, or nullptr. */
static QueryResult *read_result(const void *bytes, size_t size, Buffer *source, Budget *budget,
                                GError **error)
{
    ByteReader in = byte_reader_from_bytes(bytes, size);
    uint32_t version = byte_reader_read_bounded(&in, UINT32_MAX);
    if ((version & ~PACK_FLAG_PRIVACY) != PACK_VERSION) {
        error_set(error, ERROR_PROTOCOL,
                  "the result is serialized in format %u, but this program reads format %d",
                  version, PACK_VERSION);
        return nullptr;
    }
    g_autoptr(QueryResult) result = read_query(&in, budget);
    read_header(result, &in);
    result->items = dictionary_unpack(&in, budget);
    result->unpack_source = source;
    if (result->items != nullptr)
        read_body(result, &in);
    result->unpack_source = nullptr;
    if (result->query->type->has_scores)
        read_scores(result, &in);
    if (result->query->value.is_shown)
        read_values(result, &in);
    if ((version & PACK_FLAG_PRIVACY) != 0)
        privacy_codec_unpack(result, &in);
    Correction *correction = query_result_get_correction(result);
    if (correction != nullptr && !in.has_failed && byte_reader_get_remaining(&in) > 0 &&
        !correction_parse(correction, byte_reader_read_string(&in), budget, nullptr))
        byte_reader_set_failed(&in);
    if (result->items == nullptr)
        byte_reader_set_failed(&in);
    return budget_check(budget, error) &&
                   byte_reader_check_complete(&in, error, ERROR_PROTOCOL, "serialized result")
               ? g_steal_pointer(&result)
               : nullptr;
}

QueryResult *result_unpack(const void *bytes, size_t size, Budget *budget, GError **error)
{
    return read_result(bytes, size, nullptr, budget, error);
}

QueryResult *result_unpack_buffer(Buffer *packed_result, GError **error)
{
    return read_result(packed_result->data, packed_result->size, packed_result,
                       packed_result->budget, error);
}
