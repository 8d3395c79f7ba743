/*
 * A summary is saved when one of its batches is closed, or every few batches in a high-rate stream.
 * The stream retains the baskets until the summary is saved, and replays them after a restart.
 */
#include "agent/summaries/summary_store.h"

#include <inttypes.h>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/memory_pool.h"
#include "common/base/scoped_lock.h"
#include "common/base/timed_wait.h"
#include "common/storage/state_directory.h"
#include "common/storage/store.h"

enum { SAVE_INTERVAL_US = G_USEC_PER_SEC, MAX_UNSAVED_BASKETS = 1 << 19 };

static const StoreMigration migrations[] = {
    {.sql = "ALTER TABLE summary ADD checksum INTEGER; UPDATE summary SET checksum = "
            "checksum(packed)"},
};

static const StoreSchema schema = {
    .name = "summaries",
    .create_sql =
        "CREATE TABLE summary (stream TEXT PRIMARY KEY, end INTEGER NOT NULL, packed BLOB "
        "NOT NULL);",
    .is_durable = true,
    STORE_MIGRATIONS(migrations),
};

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t progress_condition;
    SummaryLimits limits;
    Summary *summary;
    uint64_t end; /* Sequence number after the last summarized basket. */
    /* The value of `end` and the monotonic time at the last save attempt. */
    uint64_t last_saved_offset;
    int64_t last_save_us;
    bool is_failing;
} SummaryEntry;

struct SummaryStore {
    SummaryLimits limits;
    size_t memory_limit_bytes;
    Streams *streams;
    SnapshotHistory *snapshot_history;
    char *directory;
    pthread_mutex_t lock; /* Protects `store` and `entries`. */
    Store *store;         /* The summary database, or nullptr until its first use. */
    GHashTable *entries;  /* Maps stream name to SummaryEntry. */
};

static void entry_free(void *entry)
{
    summary_free(((SummaryEntry *)entry)->summary);
    g_free(entry);
}

static void reset_entry(SummaryEntry *entry)
{
    summary_free(entry->summary);
    entry->summary = summary_new(&entry->limits, (uint64_t)g_random_int() << 32 | g_random_int());
    entry->end = entry->last_saved_offset = 0;
}

static SummaryEntry *get_or_create_entry(SummaryStore *summary_store, const char *name)
{
    MUTEX_LOCK_SCOPED(&summary_store->lock);
    SummaryEntry *entry = g_hash_table_lookup(summary_store->entries, name);
    if (entry == nullptr) {
        entry = g_new(SummaryEntry, 1);
        *entry = (SummaryEntry){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                                .limits = summary_store->limits};
        if (!streams_is_sample_allowed(summary_store->streams, name))
            entry->limits.sample_size = 0;
        reset_entry(entry);
        g_hash_table_insert(summary_store->entries, g_strdup(name), entry);
    }
    return entry;
}

static Store *get_or_open_store(SummaryStore *summary_store, GError **error)
{
    MUTEX_LOCK_SCOPED(&summary_store->lock);
    if (summary_store->store == nullptr)
        summary_store->store = store_open(summary_store->directory, &schema, error);
    return summary_store->store;
}

/*
 * Fails if `summary_end` is beyond the end of the stream `name`. Resetting such a summary would
 * lose history that cannot be rebuilt from the stream.
 */
static bool check_stream_end(const SummaryStore *summary_store, const char *path, const char *name,
                             uint64_t summary_end, GError **error)
{
    Stream *stream = streams_find(summary_store->streams, name);
    uint64_t stream_end = stream != nullptr ? stream_get_state(stream).retained_range.end : 0;
    /*
     * An inspector process loaded the streams earlier, and the running agent may have advanced the
     * summary since then.
     */
    return summary_end <= stream_end || state_directory_get_role() == STATE_ROLE_INSPECTOR ||
           error_set(error, ERROR_IO,
                     "%s covers %" PRIu64 " baskets of stream %s, and streams.db only %" PRIu64
                     ", so streams.db is outdated or was lost; restore the current streams.db, "
                     "restore a backup, or move %s* to another directory to rebuild all summaries",
                     path, summary_end, name, stream_end, path);
}

static bool load_summaries(SummaryStore *summary_store, GError **error)
{
    g_autofree char *path = g_strdup_printf("%s/%s.db", summary_store->directory, schema.name);
    if (!store_exists(summary_store->directory, &schema))
        return true;
    Store *store = get_or_open_store(summary_store, error);
    if (store == nullptr)
        return false;
    g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_READ);
    sqlite3_stmt *rows =
        store_query(transaction, "SELECT stream, end, packed, checksum FROM summary", "");
    while (store_next_row(transaction, rows)) {
        SummaryEntry *entry = get_or_create_entry(summary_store, store_get_text(rows, 0));
        entry->end = (uint64_t)sqlite3_column_int64(rows, 1);
        const void *bytes = nullptr;
        size_t size = 0;
        bool is_valid = store_get_verified_blob(rows, 2, &bytes, &size);
        ByteReader in = byte_reader_from_bytes(bytes, size);
        if (is_valid)
            summary_unpack(entry->summary, &in);
        g_autoptr(GError) cause = nullptr;
        if (!is_valid || !byte_reader_check_complete(&in, &cause, ERROR_IO, "summary"))
            return error_set(
                error, ERROR_IO,
                "%s: the summary of %s is corrupt (%s); restore a backup, or move %s* to another "
                "directory to rebuild all summaries from the retained baskets",
                path, store_get_text(rows, 0), is_valid ? cause->message : "checksum mismatch",
                path);
        if (!check_stream_end(summary_store, path, store_get_text(rows, 0), entry->end, error))
            return false;
    }
    return store_check_status(transaction, error);
}

static bool write_entry(SummaryStore *summary_store, const char *name, const SummaryEntry *entry,
                        GError **error)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_auto(Buffer) packed = {.budget = budget};
    summary_pack(entry->summary, &packed);
    Store *store = budget_check(budget, error) ? get_or_open_store(summary_store, error) : nullptr;
    if (store == nullptr)
        return false;
    g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_WRITE);
    store_execute_sql(transaction, "REPLACE INTO summary VALUES (?1, ?2, ?3, checksum(?3))", "tib",
                      name, (int64_t)entry->end, packed.data, packed.size);
    return store_commit(transaction, error);
}

static bool delete_summary(Store *store, const char *name, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_DELETE);
    store_execute_sql(transaction, "DELETE FROM summary WHERE stream = ?", "t", name);
    return store_commit(transaction, error);
}

static bool on_stream_removed(void *context, const char *name, GError **error)
{
    SummaryStore *summary_store = context;
    pthread_mutex_lock(&summary_store->lock);
    SummaryEntry *entry = g_hash_table_lookup(summary_store->entries, name);
    Store *store = summary_store->store;
    pthread_mutex_unlock(&summary_store->lock);
    if (store != nullptr &&
        !(delete_summary(store, name, error) && store_erase_deleted_data(store, error)))
        return false;
    snapshot_history_remove(summary_store->snapshot_history, name);
    if (entry != nullptr) {
        pthread_mutex_lock(&entry->lock);
        reset_entry(entry);
        pthread_mutex_unlock(&entry->lock);
    }
    return true;
}

/*
 * Saves `entry`, which must have no open batch. Only the observer thread modifies entries, so it
 * may read them without the lock.
 */
static void save_entry(SummaryStore *summary_store, Stream *stream, SummaryEntry *entry)
{
    g_autoptr(GError) error = nullptr;
    if (write_entry(summary_store, stream_get_name(stream), entry, &error))
        stream_release_batches(stream, entry->end);
    else if (!entry->is_failing)
        log_warning("summary of %s: %s; retrying", stream_get_name(stream), error->message);
    entry->is_failing = error != nullptr;
    entry->last_saved_offset = entry->end;
    entry->last_save_us = g_get_monotonic_time();
}

static uint64_t on_resume(void *context, Stream *stream)
{
    SummaryStore *summary_store = context;
    SummaryEntry *entry = get_or_create_entry(summary_store, stream_get_name(stream));
    /* The file may contain a sample that the stream's rules no longer allow. */
    if (entry->end > 0 && entry->limits.sample_size == 0) {
        save_entry(summary_store, stream, entry);
        store_erase_deleted_data(summary_store->store, nullptr);
    }
    return entry->end;
}

static void close_batch(const SummaryStore *summary_store, SummaryEntry *entry)
{
    MUTEX_LOCK_SCOPED(&entry->lock);
    summary_close_batch(entry->summary, summary_store->memory_limit_bytes);
}

static bool should_save_entry(const SummaryEntry *entry)
{
    return g_get_monotonic_time() - entry->last_save_us >= SAVE_INTERVAL_US;
}

static void on_batch(void *context, Stream *stream, uint64_t first, Segment *baskets)
{
    SummaryEntry *entry = get_or_create_entry(context, stream_get_name(stream));
    pthread_mutex_lock(&entry->lock);
    summary_add(entry->summary, baskets);
    entry->end = first + baskets->n_baskets;
    pthread_cond_broadcast(&entry->progress_condition);
    pthread_mutex_unlock(&entry->lock);
    if (!summary_is_batch_full(entry->summary))
        return;
    close_batch(context, entry);
    if (should_save_entry(entry) || entry->end - entry->last_saved_offset >= MAX_UNSAVED_BASKETS)
        save_entry(context, stream, entry);
}

static void on_release_timeout(void *context, Stream *stream)
{
    SummaryEntry *entry = get_or_create_entry(context, stream_get_name(stream));
    if (!should_save_entry(entry))
        return;
    close_batch(context, entry);
    save_entry(context, stream, entry);
}

SummaryStore *summary_store_open(ConfigFile *file, const char *directory, Streams *streams,
                                 size_t memory_limit_bytes, GError **error)
{
    SummaryStore *summary_store = g_new(SummaryStore, 1);
    *summary_store = (SummaryStore){
        .memory_limit_bytes = memory_limit_bytes,
        .streams = streams,
        .snapshot_history = snapshot_history_new(memory_pool_get_capacity() / 4),
        .directory = g_strdup(directory),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, entry_free)};
    if (!settings_read_unnamed_section(summary_settings, file, "summaries", &summary_store->limits,
                                       error) ||
        !load_summaries(summary_store, error)) {
        summary_store_free(summary_store);
        return nullptr;
    }
    streams_set_observer(streams, (StreamObserver){on_resume, on_batch, on_release_timeout,
                                                   on_stream_removed, summary_store});
    return summary_store;
}

void summary_store_free(SummaryStore *summary_store)
{
    if (summary_store == nullptr)
        return;
    g_hash_table_unref(summary_store->entries);
    snapshot_history_free(summary_store->snapshot_history);
    store_free(summary_store->store);
    g_free(summary_store->directory);
    g_free(summary_store);
}

SnapshotHistory *summary_store_get_snapshot_history(const SummaryStore *summary_store)
{
    return summary_store->snapshot_history;
}

Stream *summary_store_find_stream(const SummaryStore *summary_store, const char *dataset,
                                  GError **error)
{
    Stream *stream = streams_find(summary_store->streams, dataset);
    if (stream == nullptr)
        error_set(error, ERROR_BAD_REQUEST,
                  "only streams have summaries, and %s is not a stream at this site; use `fedmine "
                  "itemsets` or `fedmine rules` instead",
                  dataset);
    return stream;
}

static SummaryEntry *lock_current_entry(SummaryStore *summary_store, Stream *stream, Budget *budget)
{
    uint64_t end = stream_get_state(stream).retained_range.end;
    SummaryEntry *entry = get_or_create_entry(summary_store, stream_get_name(stream));
    pthread_mutex_lock(&entry->lock);
    /*
     * Re-read the stream's end on each iteration: it drops to zero if the stream is removed during
     * the wait.
     */
    while (entry->end < MIN(end, stream_get_state(stream).retained_range.end) &&
           !budget_is_stopped(budget)) {
        GError *failure = nullptr;
        if (stream_check_observer(stream, &failure))
            timed_wait_on_condition(&entry->progress_condition, &entry->lock,
                                    STOP_POLL_INTERVAL_US);
        else
            budget_stop(budget, failure);
    }
    return entry;
}

void summary_store_copy_counters(SummaryStore *summary_store, Stream *stream, LossyCounter **items,
                                 LossyCounter **itemsets, Budget *budget)
{
    SummaryEntry *entry = lock_current_entry(summary_store, stream, budget);
    *items = summary_compute_counter(entry->summary, false, budget);
    if (itemsets != nullptr)
        *itemsets = summary_compute_counter(entry->summary, true, budget);
    pthread_mutex_unlock(&entry->lock);
}

Segment *summary_store_copy_sample(SummaryStore *summary_store, Stream *stream,
                                   uint64_t *n_history_baskets, Budget *budget, GError **error)
{
    SummaryEntry *entry = lock_current_entry(summary_store, stream, budget);
    const Reservoir *reservoir = &entry->summary->sample;
    *n_history_baskets = reservoir->n_seen_baskets;
    bool has_sample = reservoir->size > 0 || reservoir->n_seen_baskets == 0;
    Segment *sample = has_sample ? reservoir_to_segment(reservoir, budget, error) : nullptr;
    pthread_mutex_unlock(&entry->lock);
    if (!has_sample)
        error_set(error, ERROR_FORBIDDEN,
                  "the site stores no sample of this stream (keep-sample in its [stream] section); "
                  "query without --sample, or mine the retained baskets");
    return sample;
}
