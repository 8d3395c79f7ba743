/*
 * common/mining/sequences/sequence_parts.h: the sequences of a snapshot, in disjoint parts.
 *
 * If the segments store whole sequences in order and without times, as those of an SPMF file do,
 * each part borrows the arrays of one segment. Otherwise the only part is a SequenceDatabase.
 */
#pragma once

#include "common/dataset/sequence_database.h"

typedef struct {
    SequenceDatabase database;
    /* The snapshot's id of each item of `database`, or nullptr if the ids are equal. */
    const uint32_t *snapshot_items;
} SequencePart;

/* A SequenceParts is immutable, and therefore thread-safe. */
typedef struct {
    Snapshot *snapshot; /* An owned reference. */
    SequencePart *parts;
    size_t part_count;
    SequenceDatabase *grouped_database; /* The owner of the only part's arrays, or nullptr. */
    uint32_t sequence_count;
    uint32_t multi_item_sequence_count; /* The number of sequences with a multi-item event. */
    uint32_t *item_counts; /* The number of sequences that contain each item of `snapshot`. */
} SequenceParts;

/*
 * Groups and counts the sequences of `snapshot` on up to `thread_count` threads. On failure,
 * records the error in `budget`, which cancels the job, and returns nullptr.
 */
[[nodiscard]] SequenceParts *sequence_parts_new(Snapshot *snapshot, unsigned thread_count,
                                                Budget *budget);
void sequence_parts_free(SequenceParts *sequences);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SequenceParts, sequence_parts_free)

static inline bool sequence_parts_have_times(const SequenceParts *sequences)
{
    return sequences->grouped_database != nullptr &&
           sequences->grouped_database->times_us != nullptr;
}

static inline uint32_t sequence_part_get_snapshot_item(const SequencePart *part, uint32_t item)
{
    return part->snapshot_items != nullptr ? part->snapshot_items[item] : item;
}
