/* common/dataset/snapshot.h: one version of a site's baskets, as a list of shared segments. */
#pragma once

#include "common/dataset/read_report.h"
#include "common/dataset/segment.h"

enum { SNAPSHOT_VERSION_DIGITS = 24 };

typedef struct {
    Segment *segment;
    uint32_t *items; /* Maps each item id of the segment to the snapshot's item id. */
} SnapshotPart;

/* A snapshot is immutable once shared, and therefore thread-safe. */
typedef struct {
    SnapshotPart *parts;
    size_t n_parts;
    Dictionary *items;
    uint32_t *item_counts;
    uint32_t n_baskets;
    size_t n_entries;
    bool is_case_folded; /* Whether any segment is case-folded. */
    /*
     * Warnings about skipped input. The warnings are sent outside the site, so they must not quote
     * data.
     */
    GPtrArray *notes;
    /* Optional. Describes how the file was read. Snapshots derived from this one do not copy it. */
    ReadReport *read_report;
    GPtrArray *bins; /* The binning of each attribute column; see common/protocol/shared_bins.h. */
    /*
     * The partitions, if workers store the baskets and this snapshot has only their counts;
     * otherwise nullptr.
     */
    struct PartitionedSnapshot *partitioned_snapshot;
    void (*free_partitioned_snapshot)(struct PartitionedSnapshot *partitioned_snapshot);
    _Atomic unsigned ref_count;
} Snapshot;

/*
 * Creates a snapshot that holds a reference to each segment. The cost is linear in the number of
 * items, not of baskets.
 */
[[nodiscard]] Snapshot *snapshot_new(Segment *const *segments, size_t n_segments, Budget *budget,
                                     GError **error);
Snapshot *snapshot_ref(Snapshot *snapshot);
void snapshot_unref(Snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_unref)

/* Copies `texts`, such as the notes or bins of a snapshot. Free the result with g_strfreev(). */
GStrv snapshot_copy_strings(const GPtrArray *texts);

/* Appends the notes and bins of `source` to those of `snapshot`. */
void snapshot_copy_notes_and_bins(Snapshot *snapshot, const Snapshot *source);

bool snapshot_has_labels(const Snapshot *snapshot);

/* Returns whether `snapshot` has items and is not case-folded. */
bool snapshot_is_case_sensitive(const Snapshot *snapshot);

/*
 * Returns the LabelCounts of `item`, sorted by descending count and then by label. The strings are
 * owned by `snapshot`.
 */
GArray *snapshot_get_labels(const Snapshot *snapshot, const char *item);

/*
 * Returns a hash of the content and timestamp of each basket, keyed with `key`, or nullptr if
 * `budget` is cancelled or exhausted. Free the result with budget_free(). Sites store these hashes,
 * so the hash function must not change between releases.
 */
uint64_t *snapshot_hash_each_basket(const Snapshot *snapshot, const char *key, Budget *budget);

/*
 * Adds the hashes of the baskets and labels of `segment` to `total`, the sum from which
 * snapshot_compute_version() derives the version.
 */
bool snapshot_hash_baskets(const Segment *segment, const char *key, uint64_t total[2],
                           Budget *budget);

/*
 * Computes a keyed hash of the baskets, their timestamps and labels, and `settings`. The hash is
 * independent of basket order and segment boundaries. `key` prevents dictionary attacks on the
 * data. Makes one pass over the baskets. Free the result with g_free().
 */
char *snapshot_compute_version(const Snapshot *snapshot, const char *key, const char *settings,
                               Budget *budget, GError **error);
