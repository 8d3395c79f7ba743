/*
 * common/dataset/sequence_database.h: the baskets of a snapshot, grouped into sequences of events.
 *
 * Baskets with equal Segment.sequence_ids form a sequence, in any segment and order. Baskets of one
 * sequence with equal times form one event. A basket without a sequence id, or with the time
 * SEGMENT_NO_TIME, belongs to no sequence. In a segment without times, each basket is an event, and
 * the events of a sequence are in storage order.
 */
#pragma once

#include "common/dataset/snapshot.h"

/* A SequenceDatabase is immutable, and therefore thread-safe. */
typedef struct {
    uint32_t sequence_count;
    uint32_t item_count; /* The size of the snapshot's item dictionary. */
    /* The index of each sequence's first event, followed by the number of events. */
    const uint32_t *sequence_starts;
    /* The offset of each event in `entries`, followed by the end offset. An event may be empty. */
    const uint32_t *event_starts;
    /* The snapshot's item ids of each event, without duplicates and in any order. */
    const uint32_t *entries;
    /* Each event's time, strictly ascending in a sequence; nullptr if a segment has no times. */
    const int64_t *times_us;
    /* The number of baskets that belong to no sequence. */
    uint32_t excluded_basket_count;
} SequenceDatabase;

/*
 * Groups the baskets of `snapshot`, in time linear in their size. Fails with ERROR_BAD_REQUEST,
 * naming the source options to set, if a segment has baskets but no sequence ids.
 */
[[nodiscard]] SequenceDatabase *sequence_database_new(Snapshot *snapshot, Budget *budget,
                                                      GError **error);
void sequence_database_free(SequenceDatabase *database);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SequenceDatabase, sequence_database_free)
