#include "agent/publication/block_store.h"

#include "common/crypto/secret.h"
#include "common/dataset/snapshot.h"

/* Arrays are stored in chunks, because SQLite limits the size of a value. */
constexpr size_t CHUNK_BYTES = 1 << 20;

static const StoreSchema store_schema = {
    .name = "publications",
    .format = 1,
    .create_sql =
        "CREATE TABLE publications (dataset TEXT PRIMARY KEY, hash_key TEXT NOT NULL,"
        "  content TEXT NOT NULL, as_of_us INT NOT NULL, block_size INT NOT NULL,"
        "  checksum INT NOT NULL);"
        "CREATE TABLE chunks (dataset TEXT, array TEXT, start INT, total INT, checksum INT,"
        "  bytes BLOB, PRIMARY KEY (dataset, array, start));",
    .is_durable = true};

Store *block_store_open(const char *state_directory, GError **error)
{
    return store_open(state_directory, &store_schema, error);
}

bool block_store_exists(const char *state_directory)
{
    return store_exists(state_directory, &store_schema);
}

void publication_state_clear(PublicationState *state)
{
    g_clear_pointer(&state->hash_key, g_free);
    g_clear_pointer(&state->content_id, g_free);
}

void publication_state_set_content_id(PublicationState *state, const char *content_id)
{
    g_free(state->content_id);
    state->content_id = g_strdup(content_id);
    state->snapshot_time_us = g_get_real_time();
}

/*
 * The hash includes the as-of time, so that the version changes when equal baskets are in different
 * blocks, or when a restored stream reuses sequence numbers.
 */
char *publication_state_get_version(const PublicationState *state)
{
    g_autofree char *text =
        g_strdup_printf("%s %" G_GINT64_FORMAT, state->content_id, state->snapshot_time_us);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    return g_strndup(digest, SNAPSHOT_VERSION_DIGITS);
}

/*
 * Returns a checksum of `hash_key` and `block_size`, the fields on which blocks depend. Corruption
 * of the other fields only changes the version.
 */
static int64_t compute_state_checksum(const PublicationState *state)
{
    g_autofree char *text =
        g_strdup_printf("%s %" G_GUINT64_FORMAT, state->hash_key, state->block_size);
    return store_compute_checksum(text, strlen(text));
}

PublicationState block_store_load_state(Transaction *transaction, const char *dataset)
{
    sqlite3_stmt *row = store_query(transaction,
                                    "SELECT hash_key, content, as_of_us, block_size, checksum"
                                    " FROM publications WHERE dataset = ?",
                                    "t", dataset);
    if (!store_next_row(transaction, row)) {
        if (store_execute_sql(transaction, "SELECT 1 FROM chunks WHERE dataset = ? LIMIT 1", "t",
                              dataset))
            store_record_status(transaction, SQLITE_CORRUPT);
        return (PublicationState){.hash_key = secret_generate_token(), .content_id = g_strdup("")};
    }
    PublicationState state = {g_strdup(store_get_text(row, 0)), g_strdup(store_get_text(row, 1)),
                              sqlite3_column_int64(row, 2), (uint64_t)sqlite3_column_int64(row, 3)};
    if (state.hash_key == nullptr || state.content_id == nullptr ||
        compute_state_checksum(&state) != sqlite3_column_int64(row, 4))
        store_record_status(transaction, SQLITE_CORRUPT);
    return state;
}

void block_store_save_state(Transaction *transaction, const char *dataset,
                            const PublicationState *state)
{
    store_execute_sql(transaction, "REPLACE INTO publications VALUES (?, ?, ?, ?, ?, ?)", "tttiii",
                      dataset, state->hash_key, state->content_id, state->snapshot_time_us,
                      (int64_t)state->block_size, compute_state_checksum(state));
}

bool block_store_reset_stream_versions(const char *state_directory, GError **error)
{
    g_autoptr(Store) store = block_store_open(state_directory, error);
    if (store == nullptr)
        return false;
    g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_WRITE);
    store_execute_sql(transaction, "UPDATE publications SET content = '' WHERE block_size > 0", "");
    return store_commit(transaction, error);
}

/*
 * Loads the chunks of the array `name` into `array`. Returns false if a chunk is corrupt or
 * missing.
 */
static bool load_array(Transaction *transaction, const char *dataset, const char *name,
                       Buffer *array)
{
    sqlite3_stmt *rows = store_query(transaction,
                                     "SELECT total, bytes, checksum FROM chunks"
                                     " WHERE dataset = ? AND array = ? ORDER BY start",
                                     "tt", dataset, name);
    size_t total_bytes = 0;
    while (store_next_row(transaction, rows)) {
        const void *bytes = nullptr;
        size_t size = 0;
        if (!store_get_verified_blob(rows, 1, &bytes, &size))
            return false;
        total_bytes = (size_t)sqlite3_column_int64(rows, 0);
        buffer_append(array, bytes, size);
    }
    return array->size == total_bytes;
}

/*
 * Returns whether `entry` refers to an existing block, and its `previous_index` index is
 * PARTITION_NONE or below `history_count`.
 */
static bool is_valid_history(const Partition *partition, PartitionHistory entry,
                             size_t history_count)
{
    return entry.block < partition->block_count &&
           (entry.previous_index == PARTITION_NONE || entry.previous_index < history_count);
}

bool block_store_load_partition(Transaction *transaction, const char *dataset, Partition *partition,
                                Buffer *label_hashes, Budget *budget, GError **error)
{
    Buffer records = {.budget = budget};
    Buffer blocks = {.budget = budget};
    Buffer histories = {.budget = budget};
    bool is_intact = load_array(transaction, dataset, "records", &records) &&
                     load_array(transaction, dataset, "blocks", &blocks) &&
                     load_array(transaction, dataset, "histories", &histories) &&
                     load_array(transaction, dataset, "labels", label_hashes) &&
                     (records.size == 0) == (blocks.size == 0);
    *partition = (Partition){.records = (void *)records.data,
                             .blocks = (void *)blocks.data,
                             .histories = (void *)histories.data,
                             .record_count = records.size / sizeof(PartitionRecord),
                             .block_count = blocks.size / sizeof(PartitionBlock),
                             .history_count = histories.size / sizeof(PartitionHistory)};
    for (size_t i = 0; i < partition->record_count; i++)
        is_intact &=
            is_valid_history(partition, partition->records[i].last_entry, partition->history_count);
    for (size_t i = 0; i < partition->history_count; i++)
        is_intact &= is_valid_history(partition, partition->histories[i], i);
    if (!budget_check(budget, error))
        return false;
    if (!is_intact)
        store_record_status(transaction, SQLITE_CORRUPT);
    return store_check_status(transaction, error);
}

static void save_array(Transaction *transaction, const char *dataset, const char *name,
                       const void *array, size_t total_bytes)
{
    store_execute_sql(transaction, "DELETE FROM chunks WHERE dataset = ? AND array = ?", "tt",
                      dataset, name);
    for (size_t start = 0; start < total_bytes; start += CHUNK_BYTES) {
        const char *bytes = (const char *)array + start;
        size_t size = MIN(CHUNK_BYTES, total_bytes - start);
        store_execute_sql(transaction, "INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)", "ttiiib",
                          dataset, name, (int64_t)start, (int64_t)total_bytes,
                          store_compute_checksum(bytes, size), bytes, size);
    }
}

void block_store_save_labels(Transaction *transaction, const char *dataset,
                             const Buffer *label_hashes)
{
    save_array(transaction, dataset, "labels", label_hashes->data, label_hashes->size);
}

void block_store_save_partition(Transaction *transaction, const char *dataset,
                                const Partition *partition)
{
    save_array(transaction, dataset, "records", partition->records,
               partition->record_count * sizeof *partition->records);
    save_array(transaction, dataset, "blocks", partition->blocks,
               partition->block_count * sizeof *partition->blocks);
    save_array(transaction, dataset, "histories", partition->histories,
               partition->history_count * sizeof *partition->histories);
}
