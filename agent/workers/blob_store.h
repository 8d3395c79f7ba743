/*
 * agent/workers/blob_store.h: blobs of any size, stored on the broker's disk.
 *
 * A blob stream is a JetStream stream that holds either the buckets of one dataset version or the
 * steps of one job, so that each set can be deleted with one call. ERROR_NOT_FOUND means that the
 * broker has lost data, and ERROR_UNREACHABLE that the broker has been unreachable for
 * worker-timeout.
 */
#pragma once

#include "agent/workers/broker.h"

typedef uint64_t BlobStreamId;

bool blob_store_create_stream(const Broker *broker, BlobStreamId stream_id, const Budget *budget,
                              GError **error);

/*
 * Stores `blob` under `key`. If `n_messages` is not nullptr, it is incremented by the number of
 * messages sent.
 */
bool blob_store_put(const Broker *broker, BlobStreamId stream_id, uint64_t key, const Buffer *blob,
                    uint64_t *n_messages, GError **error);

/* Appends the blob stored under `key` to `blob`. */
bool blob_store_get(const Broker *broker, BlobStreamId stream_id, uint64_t key, Buffer *blob,
                    GError **error);

/* Fails unless the stream still has at least `n_messages` messages. */
bool blob_store_check_stream(const Broker *broker, BlobStreamId stream_id, uint64_t n_messages,
                             const Budget *budget, GError **error);

/*
 * Deletes the pool's blob streams for which `is_in_use` returns false. Returns whether all
 * deletions succeeded.
 */
bool blob_store_delete_unused(const Broker *broker,
                              bool (*is_in_use)(void *context, BlobStreamId stream_id),
                              void *context);
