#include "agent/streams/stream_store.h"

#include <inttypes.h>
#include <xxhash.h>

#include "common/base/error.h"

enum { BATCHES_PER_MERGE = 16, MAX_MERGED_BYTES = 1 << 20 };

#define SELECT_BATCH_METADATA                                                                      \
    "SELECT id, first, past, entries, earliest_us, latest_us, size, items_size, merges,"           \
    " header_checksum, items_checksum, packed_checksum"                                            \
    " FROM batches LEFT JOIN batch_checksums USING (id)"

static bool compute_missing_checksums(Transaction *transaction, GError **error);

static const StoreMigration migrations[] = {
    /*
     * The checksums are in a separate table: adding columns to `batches` would rewrite every blob,
     * and reading those columns would traverse the blob's overflow pages.
     */
    {"CREATE TABLE batch_checksums (id INTEGER PRIMARY KEY REFERENCES batches ON DELETE CASCADE,"
     "  header_checksum INT, items_checksum INT, packed_checksum INT);"
     "ALTER TABLE streams ADD content_digest INT NOT NULL DEFAULT 0",
     compute_missing_checksums},
};

static const StoreSchema schema = {
    .name = "streams",
    .create_sql =
        "CREATE TABLE streams (name TEXT PRIMARY KEY, secret TEXT NOT NULL, first INT, past INT,"
        "  newest_us INT, dropped_us INT, bytes INT, filtered INT, late INT, shed INT, bad INT);"
        "CREATE TABLE batches (id INTEGER PRIMARY KEY, stream TEXT NOT NULL, first INT, past INT,"
        "  entries INT, earliest_us INT, latest_us INT, size INT, items_size INT, merges INT,"
        "  packed BLOB, UNIQUE (stream, past));"
        "CREATE TABLE receipts (id INTEGER PRIMARY KEY, stream TEXT, name TEXT, digest INT,"
        "  accepted INT, filtered INT, late INT, shed INT, UNIQUE (stream, name));"
        "CREATE TABLE places (stream TEXT PRIMARY KEY, inode INT, bytes INT, lines INT, mark INT,"
        "  changed_ns INT, header TEXT);"
        "CREATE TABLE open_groups (stream TEXT, key TEXT, first_us INT, last_us INT, items BLOB);"
        "CREATE INDEX groups_by_key ON open_groups (stream, key, last_us);"
        "CREATE INDEX groups_by_time ON open_groups (stream, last_us);",
    .is_durable = true,
    STORE_MIGRATIONS(migrations),
};

Store *stream_store_open(const char *state_directory, GError **error)
{
    return store_open(state_directory, &schema, error);
}

bool stream_store_exists(const char *state_directory)
{
    return store_exists(state_directory, &schema);
}

static uint64_t get_count_column(sqlite3_stmt *row, int column)
{
    return (uint64_t)sqlite3_column_int64(row, column);
}

GPtrArray *stream_store_list_names(Transaction *transaction)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    sqlite3_stmt *rows = store_query(transaction, "SELECT name FROM streams", "");
    while (store_next_row(transaction, rows))
        g_ptr_array_add(names, g_strdup(store_get_text(rows, 0)));
    return names;
}

StreamState stream_store_load_state(Transaction *transaction, const char *stream, char **secret)
{
    sqlite3_stmt *row = store_query(transaction,
                                    "SELECT secret, first, past, newest_us, dropped_us, bytes,"
                                    " filtered, late, shed, bad, content_digest"
                                    " FROM streams WHERE name = ?",
                                    "t", stream);
    bool stream_exists = store_next_row(transaction, row);
    *secret = stream_exists ? g_strdup(store_get_text(row, 0)) : nullptr;
    if (!stream_exists)
        return STREAM_EMPTY;
    return (StreamState){{get_count_column(row, 1), get_count_column(row, 2)},
                         sqlite3_column_int64(row, 3),
                         sqlite3_column_int64(row, 4),
                         get_count_column(row, 5),
                         get_count_column(row, 6),
                         get_count_column(row, 7),
                         get_count_column(row, 8),
                         get_count_column(row, 9),
                         get_count_column(row, 10)};
}

void stream_store_save_state(Transaction *transaction, const char *stream, const char *secret,
                             const StreamState *state)
{
    store_execute_sql(
        transaction, "REPLACE INTO streams VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "ttiiiiiiiiii", stream, secret, (int64_t)state->retained_range.first,
        (int64_t)state->retained_range.end, state->newest_us, state->latest_dropped_us,
        (int64_t)state->size_bytes, (int64_t)state->n_filtered, (int64_t)state->n_late,
        (int64_t)state->n_overload_dropped, (int64_t)state->n_invalid,
        (int64_t)state->content_digest);
}

/*
 * Returns a checksum of the columns that determine whether a batch is read and which sequence
 * numbers its baskets have.
 */
static int64_t compute_header_checksum(const BatchMetadata *metadata)
{
    uint64_t columns[] = {metadata->range.first,         metadata->range.end,
                          metadata->n_entries,           (uint64_t)metadata->earliest_us,
                          (uint64_t)metadata->latest_us, metadata->size,
                          metadata->items_size};
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        columns[i] = GUINT64_TO_LE(columns[i]);
    return store_compute_checksum(columns, sizeof columns);
}

static BatchMetadata read_batch_metadata(sqlite3_stmt *row)
{
    BatchMetadata metadata = {sqlite3_column_int64(row, 0),
                              {get_count_column(row, 1), get_count_column(row, 2)},
                              get_count_column(row, 3),
                              sqlite3_column_int64(row, 4),
                              sqlite3_column_int64(row, 5),
                              get_count_column(row, 6),
                              get_count_column(row, 7),
                              (unsigned)get_count_column(row, 8),
                              .items_checksum = sqlite3_column_int64(row, 10),
                              .packed_checksum = sqlite3_column_int64(row, 11)};
    metadata.is_header_valid = compute_header_checksum(&metadata) == sqlite3_column_int64(row, 9);
    return metadata;
}

/* Stores the checksums of a batch. `packed` points to the batch's `metadata->size` bytes. */
static void insert_checksums(Transaction *transaction, const BatchMetadata *metadata,
                             const void *packed)
{
    store_execute_sql(transaction, "REPLACE INTO batch_checksums VALUES (?, ?, ?, ?)", "iiii",
                      metadata->row_id, compute_header_checksum(metadata),
                      store_compute_checksum(packed, metadata->items_size),
                      store_compute_checksum(packed, metadata->size));
}

static bool compute_missing_checksums(Transaction *transaction, GError **)
{
    sqlite3_stmt *rows = store_query(transaction, SELECT_BATCH_METADATA " ORDER BY id", "");
    while (store_next_row(transaction, rows)) {
        BatchMetadata metadata = read_batch_metadata(rows);
        sqlite3_stmt *blob = store_query(transaction, "SELECT packed FROM batches WHERE id = ?",
                                         "i", metadata.row_id);
        const void *packed =
            store_next_row(transaction, blob) ? sqlite3_column_blob(blob, 0) : nullptr;
        /*
         * No checksums are stored for a batch with inconsistent sizes, so reading the batch reports
         * corruption.
         */
        if (packed != nullptr && (size_t)sqlite3_column_bytes(blob, 0) == metadata.size &&
            metadata.items_size <= metadata.size)
            insert_checksums(transaction, &metadata, packed);
    }
    return true;
}

bool stream_store_is_tombstone(const BatchMetadata *metadata)
{
    return metadata->size == 0 && metadata->range.first == metadata->range.end;
}

bool stream_store_report_summary_gap(const char *stream, GError **error)
{
    return error_set(
        error, ERROR_IO,
        "the summary of stream %s lacks baskets that are no longer stored, because a batch was "
        "corrupt or summaries.db is outdated; restore a backup of the site, or remove the stream",
        stream);
}

bool stream_store_report_corruption(const char *stream, const BatchMetadata *metadata,
                                    GError **error)
{
    if (metadata != nullptr && stream_store_is_tombstone(metadata))
        return stream_store_report_summary_gap(stream, error);
    g_autofree char *cause =
        metadata != nullptr ? g_strdup_printf("batch %" PRId64 " of stream %s fails its checksum",
                                              metadata->row_id, stream)
                            : g_strdup_printf("a batch of stream %s is missing", stream);
    return error_set(error, ERROR_IO,
                     "%s.db is corrupt: %s; restore a backup of the site, remove the stream, or "
                     "query a window of later baskets",
                     schema.name, cause);
}

GArray *stream_store_list_batches(Transaction *transaction, const char *stream, SequenceRange range,
                                  int64_t max_count)
{
    GArray *batches = g_array_new(false, false, sizeof(BatchMetadata));
    sqlite3_stmt *rows = store_query(
        transaction, SELECT_BATCH_METADATA " WHERE stream = ? AND past > ? ORDER BY past LIMIT ?",
        "tii", stream, (int64_t)range.first, max_count);
    while (range.first < range.end && store_next_row(transaction, rows)) {
        BatchMetadata metadata = read_batch_metadata(rows);
        if (metadata.is_header_valid && metadata.range.first >= range.end)
            break;
        g_array_append_val(batches, metadata);
    }
    return batches;
}

/* Reads the first `size` bytes of a batch into `bytes`, without verifying the checksum. */
static bool read_blob(Transaction *transaction, const BatchMetadata *metadata, size_t size,
                      Buffer *bytes, GError **error)
{
    bytes->size = 0;
    uint8_t *destination = buffer_reserve(bytes, size);
    if (destination == nullptr)
        return budget_check(bytes->budget, error);
    sqlite3_blob *blob = nullptr;
    if (store_record_status(transaction,
                            sqlite3_blob_open(store_get_connection(transaction), "main", "batches",
                                              "packed", metadata->row_id, 0, &blob)))
        store_record_status(transaction, sqlite3_blob_read(blob, destination, (int)size, 0));
    sqlite3_blob_close(blob);
    buffer_commit(bytes, destination + size);
    return store_check_status(transaction, error);
}

static bool matches_checksum(const BatchMetadata *metadata, const Buffer *bytes)
{
    return store_compute_checksum(bytes->data, bytes->size) ==
           (bytes->size == metadata->size ? metadata->packed_checksum : metadata->items_checksum);
}

bool stream_store_read_batch(Transaction *transaction, const char *stream,
                             const BatchMetadata *metadata, size_t size, Buffer *bytes,
                             GError **error)
{
    return read_blob(transaction, metadata, size, bytes, error) &&
           (matches_checksum(metadata, bytes) ||
            stream_store_report_corruption(stream, metadata, error));
}

static void insert_batch(Transaction *transaction, const char *stream, StreamState *state,
                         const EventBatch *batch, unsigned n_merges)
{
    uint64_t end = state->retained_range.end;
    BatchMetadata metadata = {.range = {end - batch->n_events, end},
                              .n_entries = batch->n_entries,
                              .earliest_us = batch->earliest_us,
                              .latest_us = batch->latest_us,
                              .size = batch->bytes.size,
                              .items_size = batch->items_size};
    store_execute_sql(
        transaction, "INSERT INTO batches VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "tiiiiiiiib", stream, (int64_t)metadata.range.first, (int64_t)end,
        (int64_t)batch->n_entries, batch->earliest_us, batch->latest_us, (int64_t)batch->bytes.size,
        (int64_t)batch->items_size, (int64_t)n_merges, batch->bytes.data, batch->bytes.size);
    metadata.row_id = store_execute_sql(transaction, "SELECT last_insert_rowid()", "");
    insert_checksums(transaction, &metadata, batch->bytes.data);
    state->size_bytes += batch->bytes.size;
}

/*
 * Finds BATCHES_PER_MERGE trailing batches to merge. Only batches with equal `n_merges` are merged,
 * so a basket is rewritten at most three times.
 */
static bool find_mergeable_batches(Transaction *transaction, const char *stream,
                                   const StreamState *state,
                                   BatchMetadata last_batches[BATCHES_PER_MERGE])
{
    sqlite3_stmt *rows = store_query(
        transaction, SELECT_BATCH_METADATA " WHERE stream = ? AND past > ? ORDER BY past DESC",
        "ti", stream, (int64_t)state->retained_range.first);
    size_t size = 0;
    for (size_t i = BATCHES_PER_MERGE; i-- > 0;) {
        if (!store_next_row(transaction, rows))
            return false;
        last_batches[i] = read_batch_metadata(rows);
        size += last_batches[i].size;
        if (!last_batches[i].is_header_valid ||
            (i + 1 < BATCHES_PER_MERGE &&
             last_batches[i].range.end != last_batches[i + 1].range.first) ||
            last_batches[i].n_merges != last_batches[BATCHES_PER_MERGE - 1].n_merges ||
            size > MAX_MERGED_BYTES ||
            state->retained_range.end - last_batches[i].range.first > BATCH_MAX_EVENTS)
            return false;
    }
    return true;
}

/*
 * Merges `last_batches` into one batch. If one of them is corrupt, sets `is_corrupt` and changes
 * nothing, so that appends continue and reads report the corruption.
 */
static bool merge_batches(Transaction *transaction, const char *stream, StreamState *state,
                          const BatchMetadata last_batches[BATCHES_PER_MERGE], bool *is_corrupt,
                          Budget *budget, GError **error)
{
    g_autoptr(BatchWriter) writer = batch_writer_new(budget);
    g_auto(Buffer) bytes = {.budget = budget};
    for (size_t i = 0; i < BATCHES_PER_MERGE; i++) {
        if (!read_blob(transaction, &last_batches[i], last_batches[i].size, &bytes, error))
            return false;
        *is_corrupt = !matches_checksum(&last_batches[i], &bytes);
        if (*is_corrupt)
            return true;
        if (!batch_writer_add_all(writer, bytes.data, bytes.size, error))
            return false;
    }
    for (size_t i = 0; i < BATCHES_PER_MERGE; i++) {
        store_execute_sql(transaction, "DELETE FROM batches WHERE id = ?", "i",
                          last_batches[i].row_id);
        state->size_bytes -= last_batches[i].size;
    }
    g_autoptr(EventBatch) merged_batch = batch_writer_finish(writer, error);
    if (merged_batch != nullptr)
        insert_batch(transaction, stream, state, merged_batch, last_batches[0].n_merges + 1);
    return merged_batch != nullptr;
}

bool stream_store_append_batch(Transaction *transaction, const char *stream, StreamState *state,
                               const EventBatch *batch, Budget *budget, GError **error)
{
    state->retained_range.end += batch->n_events;
    state->newest_us = MAX(state->newest_us, batch->latest_us);
    state->content_digest =
        XXH3_64bits_withSeed(batch->bytes.data, batch->bytes.size, state->content_digest);
    insert_batch(transaction, stream, state, batch, 0);
    BatchMetadata last_batches[BATCHES_PER_MERGE];
    for (bool is_corrupt = false;
         !is_corrupt && find_mergeable_batches(transaction, stream, state, last_batches);) {
        if (!merge_batches(transaction, stream, state, last_batches, &is_corrupt, budget, error))
            return false;
    }
    return true;
}

static bool is_batch_expired(const BatchMetadata *oldest_batch, const StreamState *state,
                             const StreamRules *rules)
{
    uint64_t n_later_baskets = state->retained_range.end - oldest_batch->range.end;
    return (rules->retention_baskets != 0 && n_later_baskets >= rules->retention_baskets) ||
           (rules->retention_bytes != 0 && n_later_baskets > 0 &&
            state->size_bytes > rules->retention_bytes) ||
           (rules->retention_s != 0 &&
            oldest_batch->latest_us <
                stream_get_current_time_us(state) - (int64_t)rules->retention_s * G_USEC_PER_SEC);
}

void stream_store_drop_batch(StreamState *state, const BatchMetadata *oldest_batch)
{
    state->retained_range.first = oldest_batch->range.end;
    state->latest_dropped_us = MAX(state->latest_dropped_us, oldest_batch->latest_us);
    state->size_bytes -= oldest_batch->size;
}

static bool find_first_valid_batch(Transaction *transaction, const char *stream,
                                   SequenceRange range, BatchMetadata *batch)
{
    for (;; range.first = MAX(range.first + 1, batch->range.end)) {
        g_autoptr(GArray) batches = stream_store_list_batches(transaction, stream, range, 1);
        if (batches->len == 0)
            return false;
        *batch = g_array_index(batches, BatchMetadata, 0);
        if (batch->is_header_valid)
            return true;
    }
}

/*
 * Drops the corrupt or missing batches before `next_valid_batch`. The timestamps and sizes of those
 * batches are unknown.
 */
static void drop_corrupt_batches(Transaction *transaction, const char *stream, StreamState *state,
                                 const BatchMetadata *next_valid_batch)
{
    state->retained_range.first = next_valid_batch->range.first;
    state->latest_dropped_us = state->newest_us;
    state->size_bytes = (uint64_t)store_execute_sql(
        transaction, "SELECT sum(length(packed)) FROM batches WHERE stream = ? AND past > ?", "ti",
        stream, (int64_t)state->retained_range.first);
}

void stream_store_apply_retention(Transaction *transaction, const char *stream, StreamState *state,
                                  const StreamRules *rules)
{
    while (rules->retention_baskets != 0 || rules->retention_bytes != 0 ||
           rules->retention_s != 0) {
        BatchMetadata oldest_batch;
        if (!find_first_valid_batch(transaction, stream, state->retained_range, &oldest_batch) ||
            !is_batch_expired(&oldest_batch, state, rules))
            return;
        if (oldest_batch.range.first > state->retained_range.first)
            drop_corrupt_batches(transaction, stream, state, &oldest_batch);
        else
            stream_store_drop_batch(state, &oldest_batch);
    }
}

void stream_store_erase_batches(Transaction *transaction, const char *stream, uint64_t end)
{
    store_execute_sql(transaction, "DELETE FROM batches WHERE stream = ? AND past <= ?", "ti",
                      stream, (int64_t)end);
}

void stream_store_insert_tombstone(Transaction *transaction, const char *stream, uint64_t end)
{
    store_execute_sql(transaction,
                      "INSERT INTO batches (stream, first, past, size) VALUES (?1, ?2, ?2, 0)",
                      "ti", stream, (int64_t)end);
}

void stream_store_delete_stream(Transaction *transaction, const char *stream)
{
    stream_store_erase_batches(transaction, stream, INT64_MAX);
    store_execute_sql(transaction, "DELETE FROM receipts WHERE stream = ?", "t", stream);
    store_execute_sql(transaction, "DELETE FROM open_groups WHERE stream = ?", "t", stream);
    store_execute_sql(transaction, "DELETE FROM streams WHERE name = ?", "t", stream);
}

bool stream_store_find_result(Transaction *transaction, const char *stream, const char *id,
                              uint64_t digest, bool *is_same_digest, AppendResult *result)
{
    sqlite3_stmt *row = store_query(transaction,
                                    "SELECT digest, accepted, filtered, late, shed FROM receipts"
                                    " WHERE stream = ? AND name = ?",
                                    "tt", stream, id);
    if (!store_next_row(transaction, row))
        return false;
    *is_same_digest = get_count_column(row, 0) == digest;
    *result = (AppendResult){get_count_column(row, 1), get_count_column(row, 2),
                             get_count_column(row, 3), get_count_column(row, 4), true};
    return true;
}

void stream_store_add_result(Transaction *transaction, const char *stream, const char *id,
                             uint64_t digest, const AppendResult *result, uint64_t max_retained)
{
    store_execute_sql(transaction, "INSERT INTO receipts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                      "ttiiiii", stream, id, (int64_t)digest, (int64_t)result->n_accepted,
                      (int64_t)result->n_filtered, (int64_t)result->n_late,
                      (int64_t)result->n_overload_dropped);
    store_execute_sql(transaction, "DELETE FROM receipts WHERE id <= last_insert_rowid() - ?", "i",
                      (int64_t)MIN(max_retained, INT64_MAX));
}

FilePosition stream_store_load_position(Transaction *transaction, const char *stream)
{
    sqlite3_stmt *row = store_query(
        transaction,
        "SELECT inode, bytes, lines, mark, changed_ns, header FROM places WHERE stream = ?", "t",
        stream);
    return store_next_row(transaction, row)
               ? (FilePosition){get_count_column(row, 0),     get_count_column(row, 1),
                                get_count_column(row, 2),     get_count_column(row, 3),
                                sqlite3_column_int64(row, 4), g_strdup(store_get_text(row, 5))}
               : (FilePosition){0};
}

void stream_store_save_position(Transaction *transaction, const char *stream,
                                const FilePosition *position)
{
    store_execute_sql(transaction, "REPLACE INTO places VALUES (?, ?, ?, ?, ?, ?, ?)", "tiiiiit",
                      stream, (int64_t)position->inode, (int64_t)position->offset,
                      (int64_t)position->n_lines, (int64_t)position->fingerprint,
                      position->mtime_ns, position->header);
}
