#include "agent/workers/partitioned_snapshot.h"

#include <inttypes.h>

#include "agent/workers/bucket.h"
#include "common/base/log.h"

/*
 * Number of buckets over which a chunk is distributed round-robin, so that even a small dataset
 * uses several workers, and buckets have similar contents even if the source is sorted.
 */
enum { BUCKETS_PER_CHUNK = 4 };

/*
 * The memory limit divided by this value bounds the chunk size. The budget must cover the builder's
 * arrays, which double as they grow, and one packed bucket.
 */
enum { CHUNKS_PER_BUDGET = 4 };

typedef struct {
    uint32_t attempt_id, size_kib, n_without_timestamp;
} StoredBucket;

typedef struct {
    Spill spill;
    Pool *pool;
    const char *version_key;
    /* The following fields describe the read in progress. */
    BlobStreamId stream_id;
    GArray *stored_buckets; /* Array of StoredBucket, indexed by key. */
    uint64_t n_messages;
    uint32_t n_attempts;
} BucketWriter;

static uint32_t count_baskets_without_time(const BasketSelection *selection)
{
    const int64_t *times_us = selection->segment->times_us;
    uint32_t n_without_timestamp = 0;
    for (uint32_t i = 0; times_us != nullptr && i < selection->count; i++)
        n_without_timestamp += times_us[selection->indexes[i]] == SEGMENT_NO_TIME;
    return n_without_timestamp;
}

/* Returns the bucket of `basket`. All events of a sequence are in the same bucket. */
static inline size_t get_bucket_index(const Segment *segment, uint32_t basket, size_t bucket_count)
{
    uint64_t id =
        segment->sequence_ids != nullptr ? segment->sequence_ids[basket] : SEGMENT_NO_SEQUENCE;
    return (id != SEGMENT_NO_SEQUENCE ? id * UINT64_C(0x9e3779b97f4a7c15) >> 32 : basket) %
           bucket_count;
}

/*
 * Returns `bucket_count` + 1 offsets, one for the baskets of each bucket and one for their end,
 * followed by the basket indexes of `segment` to which they refer. Free the array with
 * budget_free().
 */
static uint32_t *group_by_bucket(const Segment *segment, size_t bucket_count, Budget *budget)
{
    uint32_t *offsets =
        budget_alloc0(budget, bucket_count + 1 + segment->n_baskets, sizeof *offsets);
    if (offsets == nullptr)
        return nullptr;
    for (uint32_t basket = 0; basket < segment->n_baskets; basket++)
        offsets[get_bucket_index(segment, basket, bucket_count)]++;
    offsets[0] += (uint32_t)bucket_count + 1;
    for (size_t bucket = 1; bucket <= bucket_count; bucket++)
        offsets[bucket] += offsets[bucket - 1];
    for (uint32_t basket = segment->n_baskets; basket-- > 0;)
        offsets[--offsets[get_bucket_index(segment, basket, bucket_count)]] = basket;
    return offsets;
}

/* Divides the baskets of the `part_count` `parts` among at most `bucket_count` new buckets. */
static bool write_buckets(BucketWriter *writer, const SnapshotPart *parts, size_t part_count,
                          uint32_t attempt_id, size_t bucket_count, Budget *budget, GError **error)
{
    if (writer->stream_id == 0 &&
        (writer->stream_id = pool_add_blob_stream(writer->pool, budget, error)) == 0)
        return false;
    size_t basket_count = 0;
    for (size_t p = 0; p < part_count; p++)
        basket_count += parts[p].segment->n_baskets;
    bucket_count = MIN(bucket_count, MAX(basket_count, 1));
    g_autoptr(GPtrArray) groupings = g_ptr_array_new_with_free_func(budget_free);
    for (size_t p = 0; p < part_count; p++)
        g_ptr_array_add(groupings, group_by_bucket(parts[p].segment, bucket_count, budget));
    g_auto(Buffer) packed = {.budget = budget};
    for (size_t index = 0; index < bucket_count && !budget_is_stopped(budget); index++) {
        StoredBucket bucket = {.attempt_id = attempt_id};
        packed.size = 0;
        for (size_t p = 0; p < part_count; p++) {
            const uint32_t *offsets = groupings->pdata[p];
            BasketSelection selection = {parts[p].segment, offsets + offsets[index],
                                         offsets[index + 1] - offsets[index]};
            bucket_pack(&selection, &packed);
            bucket.n_without_timestamp += count_baskets_without_time(&selection);
        }
        if (!blob_store_put(pool_get_broker(writer->pool), writer->stream_id,
                            writer->stored_buckets->len, &packed, &writer->n_messages, error))
            return false;
        bucket.size_kib = (uint32_t)(packed.size >> 10) + 1;
        g_array_append_val(writer->stored_buckets, bucket);
    }
    return budget_check(budget, error);
}

static bool on_spill_chunk(Spill *spill, const Segment *chunk, SpillTotals *spill_totals,
                           Budget *budget, GError **error)
{
    BucketWriter *writer = (BucketWriter *)spill;
    if (spill_totals->attempt_id == 0)
        spill_totals->attempt_id = ++writer->n_attempts;
    snapshot_hash_baskets(chunk, writer->version_key, spill_totals->hash, budget);
    return write_buckets(writer, &(SnapshotPart){.segment = (Segment *)chunk}, 1,
                         spill_totals->attempt_id, BUCKETS_PER_CHUNK, budget, error);
}

static void reset_writer(Spill *spill)
{
    BucketWriter *writer = (BucketWriter *)spill;
    pool_drop_blob_stream(writer->pool, writer->stream_id);
    writer->stream_id = writer->n_messages = writer->n_attempts = 0;
    g_array_set_size(writer->stored_buckets, 0);
}

static size_t choose_bucket_count(const BucketWriter *writer, const Segment *segment,
                                  const Snapshot *remainder)
{
    size_t bytes = segment_get_basket_bytes(segment);
    size_t n_buckets = 1 + bytes / (writer->spill.chunk_bytes / BUCKETS_PER_CHUNK);
    size_t min_buckets = (BUCKETS_PER_CHUNK + remainder->n_parts - 1) / MAX(remainder->n_parts, 1);
    return segment->spill_totals.attempt_id != 0 ? n_buckets : MAX(n_buckets, min_buckets);
}

static bool write_unspilled_baskets(BucketWriter *writer, const Snapshot *remainder, Budget *budget,
                                    GError **error)
{
    bool has_sequences = false;
    for (size_t p = 0; p < remainder->n_parts; p++)
        has_sequences |= remainder->parts[p].segment->sequence_ids != nullptr;
    /* A sequence may span several parts, so all parts of sequence data share their buckets. */
    size_t group_size = has_sequences ? remainder->n_parts : 1;
    for (size_t start = 0; start < remainder->n_parts; start += group_size) {
        size_t bucket_count = 0;
        for (size_t p = start; p < start + group_size; p++)
            bucket_count += choose_bucket_count(writer, remainder->parts[p].segment, remainder);
        if (!write_buckets(writer, remainder->parts + start, group_size, 0, bucket_count, budget,
                           error))
            return false;
    }
    g_autoptr(Dictionary) empty_dictionary = dictionary_new(budget);
    return remainder->n_parts > 0 ||
           write_buckets(writer, &(SnapshotPart){.segment = &(Segment){.items = empty_dictionary}},
                         1, 0, 1, budget, error);
}

static bool includes_attempt(const Snapshot *remainder, uint32_t attempt_id)
{
    for (size_t p = 0; p < remainder->n_parts; p++) {
        if (remainder->parts[p].segment->spill_totals.attempt_id == attempt_id)
            return true;
    }
    return attempt_id == 0;
}

static void partitioned_snapshot_free(PartitionedSnapshot *partitions)
{
    pool_drop_blob_stream(partitions->pool, partitions->stream_id);
    g_free(partitions->bucket_keys);
    g_free(partitions->queue_sizes_kib);
    g_free(partitions);
}

/* Builds a PartitionedSnapshot, which takes ownership of the blob stream of `writer`. */
static PartitionedSnapshot *build_partitioned_snapshot(BucketWriter *writer,
                                                       const Snapshot *remainder)
{
    uint32_t max_queues = (uint32_t)pool_get_settings(writer->pool)->queue_count;
    PartitionedSnapshot *partitions = g_new(PartitionedSnapshot, 1);
    *partitions = (PartitionedSnapshot){writer->pool, writer->stream_id, writer->n_messages,
                                        g_new(uint32_t, writer->stored_buckets->len),
                                        .queue_sizes_kib = g_new0(uint32_t, max_queues)};
    uint64_t size_kib = 0;
    for (guint key = 0; key < writer->stored_buckets->len; key++) {
        StoredBucket bucket = g_array_index(writer->stored_buckets, StoredBucket, key);
        if (!includes_attempt(remainder, bucket.attempt_id))
            continue;
        partitions->queue_sizes_kib[partitions->n_buckets % max_queues] += bucket.size_kib;
        partitions->bucket_keys[partitions->n_buckets++] = key;
        partitions->n_without_timestamp += bucket.n_without_timestamp;
        size_kib += bucket.size_kib;
    }
    partitions->n_queues = MIN(partitions->n_buckets, max_queues);
    log_info("distributed %u baskets over %u buckets, %" PRIu64 " KiB in total",
             remainder->n_baskets, partitions->n_buckets, size_kib);
    writer->stream_id = 0;
    reset_writer(&writer->spill);
    return partitions;
}

Snapshot *snapshot_from_item_counts(Dictionary *items, uint32_t *counts, uint32_t n_baskets,
                                    const Snapshot *template_snapshot, Budget *budget,
                                    GError **error)
{
    g_autoptr(Segment) segment = g_new(Segment, 1);
    *segment = (Segment){items,
                         counts,
                         .starts = budget_alloc0(budget, 1, sizeof(uint32_t)),
                         .spill_totals = {.n_baskets = n_baskets},
                         .is_case_folded = template_snapshot->is_case_folded,
                         .ref_count = 1};
    if (snapshot_has_labels(template_snapshot))
        segment->labels = labels_new(budget);
    for (size_t p = 0; p < template_snapshot->n_parts; p++) {
        const Labels *labels = template_snapshot->parts[p].segment->labels;
        if (labels != nullptr && !labels_merge(segment->labels, labels, error))
            return nullptr;
    }
    Snapshot *count_snapshot =
        budget_check(budget, error) ? snapshot_new(&segment, 1, budget, error) : nullptr;
    if (count_snapshot != nullptr)
        snapshot_copy_notes_and_bins(count_snapshot, template_snapshot);
    return count_snapshot;
}

Snapshot *partitioned_snapshot_spill_finish(Spill *spill, const Snapshot *remainder, Budget *budget,
                                            GError **error)
{
    BucketWriter *writer = (BucketWriter *)spill;
    if (!write_unspilled_baskets(writer, remainder, budget, error))
        return nullptr;
    uint32_t n_items = dictionary_get_size(remainder->items);
    Dictionary *items = dictionary_new(budget);
    uint32_t *counts = budget_alloc(budget, n_items, sizeof *counts);
    for (uint32_t item = 0; counts != nullptr && item < n_items; item++) {
        dictionary_add(items, dictionary_get_text(remainder->items, item),
                       dictionary_get_length(remainder->items, item));
        counts[item] = remainder->item_counts[item];
    }
    Snapshot *count_snapshot =
        snapshot_from_item_counts(items, counts, remainder->n_baskets, remainder, budget, error);
    if (count_snapshot != nullptr) {
        count_snapshot->partitioned_snapshot = build_partitioned_snapshot(writer, remainder);
        count_snapshot->free_partitioned_snapshot = partitioned_snapshot_free;
    }
    return count_snapshot;
}

Spill *partitioned_snapshot_spill_new(Pool *pool, const char *version_key,
                                      size_t memory_limit_bytes)
{
    size_t chunk_bytes = MIN(pool_get_settings(pool)->bucket_bytes * BUCKETS_PER_CHUNK,
                             memory_limit_bytes / CHUNKS_PER_BUDGET + BUCKETS_PER_CHUNK);
    BucketWriter *writer = g_new(BucketWriter, 1);
    *writer = (BucketWriter){{chunk_bytes, on_spill_chunk, reset_writer, false},
                             pool,
                             version_key,
                             .stored_buckets = g_array_new(FALSE, FALSE, sizeof(StoredBucket))};
    return &writer->spill;
}

void partitioned_snapshot_spill_free(Spill *spill)
{
    g_array_unref(((BucketWriter *)spill)->stored_buckets);
    g_free(spill);
}
