/* common/dataset/segment.h: an immutable sequence of baskets with segment-local item ids. */
#pragma once

#include "common/base/decimal.h"
#include "common/dataset/code_map.h"
#include "common/dataset/key_table.h"
#include "common/dataset/labels.h"

/* The timestamp of a basket without a time. No time range contains it. */
#define SEGMENT_NO_TIME INT64_MAX

/* The sequence id of a basket that belongs to no sequence. */
constexpr uint64_t SEGMENT_NO_SEQUENCE = 0;

/* Totals of the baskets that were read for a segment and then spilled; see Spill. */
typedef struct {
    uint64_t hash[2];
    size_t n_entries, n_baskets;
    /*
     * Identifies the read attempt, to distinguish its spilled baskets from those of an abandoned
     * attempt.
     */
    uint32_t attempt_id;
} SpillTotals;

typedef struct {
    Dictionary *items;
    uint32_t *item_counts; /* Number of baskets that contain each item. */
    /* Concatenated item ids of all baskets, without duplicates within a basket. */
    uint32_t *entries;
    /*
     * Start offset of each basket in `entries`, followed by the end offset (`n_baskets` + 1
     * values).
     */
    uint32_t *starts;
    /* Timestamp of each basket, or nullptr if the source has no time column. */
    int64_t *times_us;
    /* A hash of each basket's person, or nullptr if the source has no person column. */
    uint64_t *person_hashes;
    /*
     * The id of the sequence in which each basket is an event, or nullptr if the source has no
     * sequences. Ids are comparable between the segments of a site; see sequence_database.h.
     */
    uint64_t *sequence_ids;
    /*
     * The value of each element of `entries`, in units of 10^-`value_scale`, or nullptr if the
     * source has no values.
     */
    int64_t *values;
    unsigned value_scale;
    Labels *labels; /* Display names of the items, or nullptr if there are none. */
    /* The graph of each basket, or nullptr if the source contains no graphs. */
    struct GraphStore *graphs;
    /*
     * For a stream segment, the sequence number of the first basket plus one; zero for any other
     * segment.
     */
    uint64_t first_position;
    /*
     * The sequence number plus one of each basket, in ascending order; nullptr if the sequence
     * numbers are consecutive.
     */
    uint64_t *positions;
    SpillTotals spill_totals;
    uint32_t n_baskets;
    bool is_case_folded; /* Whether the items were case-folded. */
    /* Whether `sequence_ids` are file offsets, which must be made distinct between files. */
    bool has_anonymous_sequences;
    _Atomic unsigned ref_count;
} Segment;

Segment *segment_ref(Segment *segment);
void segment_unref(Segment *segment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Segment, segment_unref)

/*
 * Receives baskets from a SegmentBuilder while they are read, to bound its memory use. The segment
 * then has all items with their counts and labels, but only the first basket and the baskets added
 * since the last chunk. Supports one read at a time, on one thread.
 */
typedef struct Spill Spill;
struct Spill {
    size_t chunk_bytes;
    /*
     * Stores `chunk`, which is borrowed and has no item counts. Sets the attempt id and the hash in
     * `spill_totals`.
     */
    bool (*write_chunk)(Spill *spill, const Segment *chunk, SpillTotals *spill_totals,
                        Budget *budget, GError **error);
    /* Releases the spilled chunks of a read that has failed. */
    void (*abort_read)(Spill *spill);
    /*
     * Set by a reader that fails because the input is unsorted, so later rows might belong to a
     * basket that is already finalized.
     */
    bool is_unsorted;
};

/* Returns the memory used by the baskets of `segment`, for comparison with `chunk_bytes`. */
size_t segment_get_basket_bytes(const Segment *segment);

/* Sentinel values that segment_builder_get_item_id() returns instead of an id. */
#define SEGMENT_NO_ITEM (UINT32_MAX - 1) /* The item is empty or ignored. */
#define SEGMENT_INVALID_ITEM UINT32_MAX  /* The lookup failed and set `error`. */

typedef struct {
    uint32_t count;
    uint32_t last_basket; /* The 1-based index of the last basket that contained the item. */
} ItemCounter;

/* Options that replace the labels that a reader passes to a GraphBuilder. */
typedef struct {
    bool ignores_edge_labels; /* If true, every edge has the empty label. */
    bool uses_vertex_ids;     /* If true, the label of each vertex is its id. */
} GraphLabelRules;

/* Options for converting raw text to an item. */
typedef struct {
    bool fold_case;
    const char *const *ignored_items; /* Optional. Null-terminated list of items to omit. */
    const CodeMap *code_map;          /* Optional. Maps local item codes to common codes. */
    Spill *spill;                     /* Optional. Receives the baskets when the builder is full. */
    GraphLabelRules graph_label_rules;
} ItemRules;

/* Builds one segment. Not thread-safe: a multithreaded reader builds several segments. */
typedef struct {
    /* All fields are private. */
    Budget *budget;
    bool fold_case;
    const CodeMap *code_map;
    Dictionary *ignored_items;
    Dictionary *items;
    KeyTable item_cache; /* Maps raw text to its item id. */
    ItemCounter *counters;
    uint32_t *entries, *starts;
    size_t counters_capacity, entries_capacity, starts_capacity;
    Labels *labels;
    struct GraphStore *graphs; /* The graphs that a GraphBuilder has added, or nullptr. */
    int64_t *times_us;
    size_t n_times, times_capacity;
    uint64_t *person_hashes;
    size_t person_capacity;
    uint64_t *sequence_ids;
    size_t sequence_id_count, sequence_id_capacity;
    int64_t *values;
    uint32_t *entry_indexes; /* The index in `entries` of the last occurrence of each item. */
    size_t value_count, value_capacity, entry_index_capacity;
    unsigned value_scale;
    size_t n_entries;
    uint32_t n_baskets;
    Spill *spill;
    SpillTotals spill_totals;
    GraphLabelRules graph_label_rules;
} SegmentBuilder;

/* Creates a builder. `rules` may be nullptr for no case folding, code mapping or ignored items. */
[[nodiscard]] SegmentBuilder *segment_builder_new(const ItemRules *rules, Budget *budget);
void segment_builder_free(SegmentBuilder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SegmentBuilder, segment_builder_free)

/* Validates and normalises the raw `text`, and returns its item id. */
uint32_t segment_builder_intern_item(SegmentBuilder *builder, const char *text, size_t length,
                                     GError **error);

/* Returns the item id like segment_builder_intern_item(), but caches it for each distinct raw
 * `text`. */
uint32_t segment_builder_get_item_id(SegmentBuilder *builder, const char *text, size_t length,
                                     GError **error);

/*
 * Preallocates the basket arrays for the entire input, extrapolating from `fraction_read`, to avoid
 * repeated reallocation.
 */
bool segment_builder_preallocate(SegmentBuilder *builder, double fraction_read, GError **error);

/* Reserves capacity for `n_entries` more calls of segment_builder_put_item(). */
bool segment_builder_reserve(SegmentBuilder *builder, size_t n_entries, GError **error);

/* Adds the id `item` to the open basket, unless the basket already contains it. */
static inline void segment_builder_put_item(SegmentBuilder *builder, uint32_t item)
{
    ItemCounter *counter = &builder->counters[item];
    uint32_t basket = builder->n_baskets + 1;
    uint32_t is_new = counter->last_basket != basket;
    *counter = (ItemCounter){counter->count + is_new, basket};
    builder->entries[builder->n_entries] = item;
    builder->n_entries += is_new;
}

/*
 * Reserves capacity, adds the id `item` to the open basket, and adds `value` to the item's value in
 * that basket. The segment has values only if every entry was added with this function.
 */
bool segment_builder_add_valued_item(SegmentBuilder *builder, uint32_t item, Decimal value,
                                     GError **error);

/*
 * Adds the id `item` to the open basket, with the value of entry `position` of `source` if `source`
 * has values. The capacity for the entry must be reserved.
 */
static inline bool segment_builder_copy_entry(SegmentBuilder *builder, uint32_t item,
                                              const Segment *source, uint32_t position,
                                              GError **error)
{
    if (source->values != nullptr)
        return segment_builder_add_valued_item(
            builder, item, (Decimal){source->values[position], source->value_scale}, error);
    segment_builder_put_item(builder, item);
    return true;
}

/* Looks up the item for `text`, reserves capacity and adds the item to the open basket. */
bool segment_builder_add_item(SegmentBuilder *builder, const char *text, size_t length,
                              GError **error);

/* Reserves capacity and adds `items` to the open basket, skipping SEGMENT_NO_ITEM. */
bool segment_builder_put_items(SegmentBuilder *builder, const uint32_t *items, size_t n_items,
                               GError **error);

/* Counts one occurrence of the raw `text` as a display name of `item`. */
bool segment_builder_add_label(SegmentBuilder *builder, uint32_t item, const char *text,
                               size_t length, GError **error);

/*
 * Sets the timestamp of the open basket to `time_us`, unless the basket already has an earlier
 * timestamp.
 */
bool segment_builder_set_time(SegmentBuilder *builder, int64_t time_us, GError **error);

/*
 * Sets the person of the open basket to `person_hash`. If one basket of a segment has a person,
 * every basket must have one.
 */
bool segment_builder_set_person(SegmentBuilder *builder, uint64_t person_hash, GError **error);

/* Sets the sequence of the open basket. A basket without this call has SEGMENT_NO_SEQUENCE. */
bool segment_builder_set_sequence(SegmentBuilder *builder, uint64_t sequence_id, GError **error);

/* Sets the timestamp and the sequence of the open basket to those of `basket` in `source`. */
bool segment_builder_copy_event(SegmentBuilder *builder, const Segment *source, uint32_t basket,
                                GError **error);

/* Returns the sequence id of the normalized `key`, which is never SEGMENT_NO_SEQUENCE. */
uint64_t segment_hash_sequence_key(const char *key);

/* Adds the item labels of the segment `source` to `builder`. */
bool segment_builder_copy_labels(SegmentBuilder *builder, const Segment *source, GError **error);

/* Closes the open basket, which may be empty. */
bool segment_builder_end_basket(SegmentBuilder *builder, GError **error);

/* Moves the closed baskets into a new segment. Afterwards, the builder may only be freed. */
Segment *segment_builder_finish(SegmentBuilder *builder, GError **error);

/*
 * Spills a chunk if the buffered baskets have reached `chunk_bytes`. Call this after each basket or
 * graph.
 */
bool segment_builder_spill_if_full(SegmentBuilder *builder, GError **error);
