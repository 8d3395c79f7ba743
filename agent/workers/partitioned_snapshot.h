/*
 * agent/workers/partitioned_snapshot.h: one version of a dataset, stored as buckets in a blob
 * stream.
 */
#pragma once

#include "agent/workers/pool.h"
#include "common/dataset/snapshot.h"

/*
 * The bucket layout of a dataset version. Immutable, and owned by the Snapshot that represents it,
 * whose parts contain no baskets.
 */
typedef struct PartitionedSnapshot {
    Pool *pool;
    BlobStreamId stream_id;
    uint64_t n_messages;
    uint32_t *bucket_keys; /* The keys of the buckets in the blob stream. */
    uint32_t n_buckets;
    uint32_t *queue_sizes_kib; /* Total bucket size per queue, in KiB. */
    uint32_t n_queues;
    uint32_t n_without_timestamp; /* Number of baskets without a timestamp. */
} PartitionedSnapshot;

static inline uint32_t partitioned_snapshot_get_queue(const PartitionedSnapshot *partitions,
                                                      uint32_t bucket_index)
{
    return bucket_index % partitions->n_queues;
}

/*
 * Returns a Spill that turns each read of a source into a PartitionedSnapshot. `pool` and
 * `version_key` must outlive the Spill.
 */
[[nodiscard]] Spill *partitioned_snapshot_spill_new(Pool *pool, const char *version_key,
                                                    size_t memory_limit_bytes);
void partitioned_snapshot_spill_free(Spill *spill);

/*
 * The SpillFinisher for partitioned_snapshot_spill_new(). Writes the baskets of `remainder` as
 * buckets, and returns a snapshot that holds the item counts and the bucket layout.
 */
Snapshot *partitioned_snapshot_spill_finish(Spill *spill, const Snapshot *remainder, Budget *budget,
                                            GError **error);

/*
 * Returns a snapshot with only `items` and their `counts`, and with the other properties of
 * `template_snapshot`. Takes ownership of `items` and `counts`.
 */
Snapshot *snapshot_from_item_counts(Dictionary *items, uint32_t *counts, uint32_t n_baskets,
                                    const Snapshot *template_snapshot, Budget *budget,
                                    GError **error);
