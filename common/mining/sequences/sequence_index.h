/*
 * common/mining/sequences/sequence_index.h: a site's sequences, reduced to the columns of a search.
 *
 * A row is a sequence that can support a pattern of two or more items. The non-empty events of all
 * rows are numbered consecutively. The window of an event is the range of later events of its row
 * that satisfy the minimum and maximum gap. The most frequent columns are dense, and are stored as
 * bit masks; the others are sparse, and are stored as lists.
 */
#pragma once

#include "common/mining/sequences/extension.h"
#include "common/mining/sequences/gap_limits.h"
#include "common/mining/sequences/sequence_parts.h"

typedef struct {
    /* The snapshot's item id of each column, or DICTIONARY_NONE if the site lacks the item. */
    const uint32_t *column_items;
    /* For each column, whether a sequence must contain the column to become a row. */
    const bool *is_column_required;
    uint32_t column_count;
    uint32_t max_dense_block_count;
    GapLimits gap_limits;
    bool has_witnesses; /* Whether the search counts the witness kinds of ExtensionKind. */
    unsigned thread_count;
} SequenceIndexOptions;

/* A SequenceIndex is immutable, and therefore thread-safe. */
typedef struct SequenceIndex {
    uint32_t column_count, row_count, event_count, dense_block_count;
    uint32_t max_row_length;
    /* An upper bound on the distance from an event to the last event of its window. */
    uint32_t max_window_length;
    bool has_multi_item_events, has_witnesses;
    /*
     * Whether a later match of a pattern can have extensions that its earliest match lacks. This
     * holds with multi-item events, a maximum gap or a maximum span.
     */
    bool tracks_all_matches;
    /* Whether `window_masks` is set, and each window is empty or consists of the next event. */
    bool has_adjacent_windows;
    uint32_t *row_ends;      /* For each event, the exclusive end of its row. */
    uint32_t *window_starts; /* For each event; nullptr without a minimum gap. */
    uint32_t *window_ends;   /* For each event, exclusive; nullptr without a maximum gap. */
    /* For each event, the exclusive end of a match that starts there; nullptr without a span. */
    uint32_t *span_ends;
    /*
     * `dense_block_count` masks per event, of the columns in its window. nullptr with a maximum
     * span, and with a maximum gap that allows long windows.
     */
    uint32_t *window_masks;
    /*
     * `dense_block_count` masks per event, of its own columns. nullptr if the search does not
     * read them: `tracks_all_matches` and `has_witnesses` are false, or `has_adjacent_windows` is
     * true and all events have one item.
     */
    uint32_t *event_masks;
    /*
     * The column of each event, capped at UINT8_MAX, followed by COLUMN_SEARCH_BYTES
     * of padding. nullptr if `tracks_all_matches` is set.
     */
    uint8_t *event_columns;
    /* The offset of each event in `sparse_columns`, then the end offset; nullptr if all columns are
     * dense. */
    uint32_t *sparse_starts;
    /*
     * The sparse columns of each event. Unless `tracks_all_matches` is set, a column that recurs
     * later in its row is replaced with `column_count`, so that a window has no duplicates.
     */
    uint32_t *sparse_columns;
    /* The offset of each column in `column_events`, followed by the end offset. */
    uint32_t *column_starts;
    /*
     * The ascending events of each column. Unless `tracks_all_matches` is set, a dense column has
     * only its first event in each row.
     */
    uint32_t *column_events;
} SequenceIndex;

/*
 * Builds the index of `sequences`, which must have times if `options` has a limit in time. Returns
 * nullptr if `budget` is exhausted.
 */
[[nodiscard]] SequenceIndex *sequence_index_new(const SequenceParts *sequences,
                                                const SequenceIndexOptions *options,
                                                Budget *budget);
void sequence_index_free(SequenceIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SequenceIndex, sequence_index_free)

static inline uint32_t sequence_index_get_window_start(const SequenceIndex *index, uint32_t event)
{
    return index->window_starts != nullptr ? index->window_starts[event] : event + 1;
}

/* Returns whether `index` has a maximum gap or a maximum span. */
static inline bool sequence_index_has_upper_limit(const SequenceIndex *index)
{
    return index->window_ends != nullptr || index->span_ends != nullptr;
}
