/*
 * Row 0 of an index holds the pattern count and the serialized result without patterns. Each later
 * row holds CHUNK_PATTERNS patterns, followed by their per-site counts, scores and values.
 */
#include "common/storage/page_index.h"

#include "common/base/double_codec.h"
#include "common/query/result_codec.h"

enum { CHUNK_PATTERNS = 1 << 10, MIN_INDEXED_PATTERNS = 1 << 14 };

bool page_index_is_applicable(const QueryResult *result)
{
    return result->query->type->payload_type->append_range != nullptr &&
           query_result_get_size(result) >= MIN_INDEXED_PATTERNS && result->privacy == nullptr &&
           query_result_get_categories(result) == nullptr;
}

/* A result that borrows all fields of another result except for its payload. */
typedef QueryResult ResultView;

static ResultView create_view(const QueryResult *result, Budget *budget)
{
    ResultView view = *result;
    view.budget = budget;
    view.payload = g_malloc0(result->query->type->payload_type->storage_size);
    return view;
}

static void result_view_clear(ResultView *view)
{
    view->query->type->payload_type->clear(view);
    g_free(view->payload);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ResultView, result_view_clear)

static bool pack_header(const QueryResult *result, Buffer *out)
{
    const PayloadType *payload_type = result->query->type->payload_type;
    g_auto(ResultView) view = create_view(result, out->budget);
    payload_type->init(&view);
    buffer_put_varint(out, query_result_get_size(result));
    return payload_type->append_range(&view, result, 0, 0) && result_pack(&view, out, nullptr);
}

static bool pack_chunk(const QueryResult *result, size_t start, Buffer *out)
{
    const PayloadType *payload_type = result->query->type->payload_type;
    size_t count = MIN(CHUNK_PATTERNS, query_result_get_size(result) - start);
    g_auto(ResultView) view = create_view(result, out->budget);
    payload_type->init(&view);
    if (!payload_type->append_range(&view, result, start, count))
        return false;
    payload_type->pack(&view, out);
    for (size_t i = start; i < start + count; i++) {
        for (uint32_t site = 0; result->query->has_per_site_counts && site < result->n_sites;
             site++)
            buffer_put_varint(out, query_result_get_site_counts(result, i)[site]);
        if (result->query->type->has_scores)
            buffer_put_double(out, result->scores[i]);
        if (result->query->value.is_shown)
            decimal_pack(result->values[i], out);
    }
    return !out->has_failed;
}

bool page_index_write(Transaction *transaction, const char *owner, const QueryResult *result,
                      uint64_t max_bytes, Budget *budget)
{
    g_auto(Buffer) bytes = {.budget = budget};
    size_t n_chunks = (query_result_get_size(result) + CHUNK_PATTERNS - 1) / CHUNK_PATTERNS;
    store_execute_sql(transaction, "DELETE FROM page WHERE owner = ?", "t", owner);
    for (size_t number = 0; number <= n_chunks; number++) {
        bytes.size = 0;
        if (!(number == 0 ? pack_header(result, &bytes)
                          : pack_chunk(result, (number - 1) * CHUNK_PATTERNS, &bytes)) ||
            bytes.size > max_bytes)
            return false;
        max_bytes -= bytes.size;
        store_execute_sql(transaction, "INSERT INTO page VALUES (?1, ?2, ?3, checksum(?3))", "tib",
                          owner, (int64_t)number, bytes.data, bytes.size);
        if (!store_check_status(transaction, nullptr) || budget_is_stopped(budget))
            return false;
    }
    return true;
}

/* Sets `*in` to row `number` of the index. The bytes are valid until the next row is read. */
static bool read_row(Transaction *transaction, const char *owner, uint64_t number, ByteReader *in)
{
    sqlite3_stmt *row =
        store_query(transaction, "SELECT bytes, checksum FROM page WHERE owner = ? AND number = ?",
                    "ti", owner, (int64_t)number);
    const void *bytes = nullptr;
    size_t size = 0;
    if (!store_next_row(transaction, row) || !store_get_verified_blob(row, 0, &bytes, &size))
        return false;
    *in = byte_reader_from_bytes(bytes, size);
    return true;
}

/* Appends to `result` the `count` patterns from index `start` of the chunk in `in`. */
static bool append_from_chunk(QueryResult *result, ByteReader *in, size_t start, size_t count)
{
    const PayloadType *payload_type = result->query->type->payload_type;
    g_auto(ResultView) chunk = create_view(result, result->budget);
    uint64_t encoding = byte_reader_read_varint(in);
    payload_type->unpack(&chunk, in, encoding, byte_reader_read_varint(in));
    size_t first_index = query_result_get_size(result);
    if (in->has_failed || query_result_get_size(&chunk) < start + count ||
        !payload_type->append_range(result, &chunk, start, count))
        return false;
    /* The values of the patterns before `start` are read into the first slot and overwritten. */
    for (size_t i = 0; i < start + count; i++) {
        size_t index = first_index + MAX(i, start) - start;
        for (uint32_t site = 0; result->query->has_per_site_counts && site < result->n_sites;
             site++)
            result->site_counts[index * result->n_sites + site] =
                byte_reader_read_bounded(in, result->sites[site].baskets);
        if (result->query->type->has_scores)
            result->scores[index] = byte_reader_read_double(in);
        if (result->query->value.is_shown)
            result->values[index] = decimal_unpack(in);
    }
    return !in->has_failed;
}

static bool reserve_pattern_values(QueryResult *result, size_t count)
{
    if (result->query->has_per_site_counts) {
        budget_free(result->site_counts);
        result->site_counts =
            budget_alloc(result->budget, count, result->n_sites * sizeof *result->site_counts);
    }
    if (result->query->type->has_scores) {
        budget_free(result->scores);
        result->scores = budget_alloc(result->budget, count, sizeof *result->scores);
    }
    if (result->query->value.is_shown) {
        budget_free(result->values);
        result->values = budget_alloc(result->budget, count, sizeof *result->values);
    }
    return !budget_is_stopped(result->budget);
}

bool page_index_read(Transaction *transaction, const char *owner, PageRange range, Budget *budget,
                     ResultPage *page)
{
    ByteReader in;
    if (!read_row(transaction, owner, 0, &in))
        return false;
    uint64_t total_count = byte_reader_read_varint(&in);
    g_autoptr(QueryResult) result =
        result_unpack(in.cursor, byte_reader_get_remaining(&in), budget, nullptr);
    uint64_t start = MIN(range.offset, total_count);
    uint64_t end = start + MIN(range.limit, total_count - start);
    if (result == nullptr || !reserve_pattern_values(result, end - start))
        return false;
    for (uint64_t index = start; index < end;) {
        size_t count = MIN(end - index, CHUNK_PATTERNS - index % CHUNK_PATTERNS);
        if (!read_row(transaction, owner, 1 + index / CHUNK_PATTERNS, &in) ||
            !append_from_chunk(result, &in, index % CHUNK_PATTERNS, count))
            return false;
        index += count;
    }
    *page = (ResultPage){g_steal_pointer(&result), start, total_count, .is_from_index = true};
    return true;
}
