/*
 * agent/streams/stream_store.h: persistent storage for a site's streams, in streams.db.
 *
 * A stream consists of one state row and a sequence of packed batches. Functions without an `error`
 * parameter record failures in the transaction.
 */
#pragma once

#include "agent/streams/batch_preprocessor.h"
#include "agent/streams/stream.h"
#include "common/storage/store.h"

[[nodiscard]] Store *stream_store_open(const char *state_directory, GError **error);
bool stream_store_exists(const char *state_directory);

/* Returns the names of all streams. The array owns the strings. */
GPtrArray *stream_store_list_names(Transaction *transaction);

/*
 * Returns the state of `stream`, which is empty if the stream is unknown. `secret` receives a
 * string to free with g_free(), or nullptr.
 */
StreamState stream_store_load_state(Transaction *transaction, const char *stream, char **secret);
void stream_store_save_state(Transaction *transaction, const char *stream, const char *secret,
                             const StreamState *state);

/* Appends `batch`, and merges the last BATCHES_PER_MERGE batches if they are small. */
bool stream_store_append_batch(Transaction *transaction, const char *stream, StreamState *state,
                               const EventBatch *batch, Budget *budget, GError **error);

/* Advances the start of the stream past the batches that have expired under `rules`. */
void stream_store_apply_retention(Transaction *transaction, const char *stream, StreamState *state,
                                  const StreamRules *rules);

/* Deletes the batches that end at or before the sequence number `end`. */
void stream_store_erase_batches(Transaction *transaction, const char *stream, uint64_t end);

/*
 * Inserts a tombstone, which records that the batches up to `end` were erased before the observer
 * read them. The tombstone has no checksum, so the observer fails on reading it, even after a
 * restart. Query windows start after the tombstone.
 */
void stream_store_insert_tombstone(Transaction *transaction, const char *stream, uint64_t end);

/*
 * Deletes all data of `stream` except its log file position, without which the old lines would be
 * read again.
 */
void stream_store_delete_stream(Transaction *transaction, const char *stream);

/* The metadata of a stored batch. */
typedef struct {
    int64_t row_id;
    SequenceRange range;
    uint64_t n_entries;
    int64_t earliest_us, latest_us;
    size_t size, items_size;
    unsigned n_merges;
    bool is_header_valid; /* True if the metadata matches the stored header checksum. */
    int64_t items_checksum, packed_checksum;
} BatchMetadata;

/* Advances the start of the stream in `state` past the batch `oldest_batch`. */
void stream_store_drop_batch(StreamState *state, const BatchMetadata *oldest_batch);

/* Returns the metadata of the first `max_count` batches that overlap `range`, in order. */
GArray *stream_store_list_batches(Transaction *transaction, const char *stream, SequenceRange range,
                                  int64_t max_count);

/*
 * Replaces the contents of `bytes` with the first `size` bytes of the batch `metadata`, and
 * verifies their checksum. `size` must be `metadata->size` or `metadata->items_size`.
 */
bool stream_store_read_batch(Transaction *transaction, const char *stream,
                             const BatchMetadata *metadata, size_t size, Buffer *bytes,
                             GError **error);

bool stream_store_is_tombstone(const BatchMetadata *metadata);

/*
 * Sets `error` to report that baskets of `stream` were erased before they were summarized, and
 * returns false.
 */
bool stream_store_report_summary_gap(const char *stream, GError **error);

/*
 * Sets `error` to report that the batch `metadata` is corrupt, or that a batch is missing if
 * `metadata` is nullptr. Returns false.
 */
bool stream_store_report_corruption(const char *stream, const BatchMetadata *metadata,
                                    GError **error);

/*
 * Returns whether a batch with `id` was already received. If so, sets `*is_same_digest` and
 * `*result`.
 */
bool stream_store_find_result(Transaction *transaction, const char *stream, const char *id,
                              uint64_t digest, bool *is_same_digest, AppendResult *result);

/*
 * Records the `result` of the batch `id`, and deletes all but the site's newest `max_retained`
 * results.
 */
void stream_store_add_result(Transaction *transaction, const char *stream, const char *id,
                             uint64_t digest, const AppendResult *result, uint64_t max_retained);

/* The read position in a tailed log file. */
typedef struct {
    uint64_t inode, offset, n_lines;
    uint64_t fingerprint; /* A hash of the first and the last bytes before `offset`. */
    int64_t mtime_ns;     /* The file's modification time when it was last read, or zero. */
    /* The most recent header line of this file or of an earlier rotated file, or nullptr. */
    char *header;
} FilePosition;

/* Returns the saved file position, or all zeros if there is none. The caller frees its `header`. */
FilePosition stream_store_load_position(Transaction *transaction, const char *stream);
void stream_store_save_position(Transaction *transaction, const char *stream,
                                const FilePosition *position);
