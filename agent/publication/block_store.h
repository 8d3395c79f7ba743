/*
 * agent/publication/block_store.h: the database publications.db, which records the blocks that a
 * site has published under its minimum cell size. Functions without an `error` parameter record
 * failures in the transaction, where store_check_status() and store_commit() report them.
 */
#pragma once

#include "agent/publication/partition.h"
#include "common/base/buffer.h"
#include "common/storage/store.h"

[[nodiscard]] Store *block_store_open(const char *state_directory, GError **error);
bool block_store_exists(const char *state_directory);

/* The stored state of the most recent publication of a dataset. */
typedef struct {
    char *hash_key; /* The secret key for hashing the dataset's baskets. */
    /* Identifies the published baskets. Empty before the first publication. */
    char *content_id;
    int64_t snapshot_time_us; /* The time at which `content_id` last changed. */
    /* The number of events per block if the dataset is a stream, otherwise zero. */
    uint64_t block_size;
} PublicationState;

void publication_state_clear(PublicationState *state);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PublicationState, publication_state_clear)

/* Copies `content_id` into `state`, and sets `state->snapshot_time_us` to the current time. */
void publication_state_set_content_id(PublicationState *state, const char *content_id);

/*
 * Returns the version string that is disclosed to clients. The caller frees the string with
 * g_free().
 */
char *publication_state_get_version(const PublicationState *state);

/*
 * Loads the publication state of `dataset`, or returns an empty state with a new `hash_key` if none
 * is stored. The caller clears the result with publication_state_clear().
 */
PublicationState block_store_load_state(Transaction *transaction, const char *dataset);
void block_store_save_state(Transaction *transaction, const char *dataset,
                            const PublicationState *state);

/*
 * Forces a new version at the next publication of every stream. Must be called before streams.db is
 * replaced by an older copy, because existing sequence numbers can then be reused for different
 * events.
 */
[[nodiscard]] bool block_store_reset_stream_versions(const char *state_directory, GError **error);

/*
 * Loads `partition` and `label_hashes` of `dataset`; both must be empty. Fails with ERROR_IO if the
 * stored data is corrupt.
 */
[[nodiscard]] bool block_store_load_partition(Transaction *transaction, const char *dataset,
                                              Partition *partition, Buffer *label_hashes,
                                              Budget *budget, GError **error);
void block_store_save_labels(Transaction *transaction, const char *dataset,
                             const Buffer *label_hashes);
void block_store_save_partition(Transaction *transaction, const char *dataset,
                                const Partition *partition);
