#include "common/mining/sequences/sequence_parts.h"

#include "common/base/parallel.h"
#include "common/base/scoped_lock.h"

enum { MIN_PARALLEL_BASKET_COUNT = 64 << 10 };

/* The temporary state of sequence_parts_new(). */
typedef struct {
    SequenceParts *sequences;
    Budget *budget;
    _Atomic bool has_unsorted_segment;
    pthread_mutex_t totals_lock; /* Protects the counts of `sequences`. */
} PartsBuilder;

typedef struct {
    uint32_t sequence_count;
    uint32_t last_sequence; /* The 1-based index of the last sequence that contained the item. */
} SequenceCounter;

/* Adds the counts of `part` to those of `builder->sequences`. */
static void count_items(PartsBuilder *builder, const SequencePart *part)
{
    const SequenceDatabase database = part->database;
    budget_auto SequenceCounter *counters =
        budget_alloc0(builder->budget, database.item_count, sizeof *counters);
    if (counters == nullptr)
        return;
    uint32_t event_count = database.sequence_starts[database.sequence_count];
    bool has_multi_item_events = false;
    for (uint32_t event = 0; event < event_count; event++)
        has_multi_item_events |=
            database.event_starts[event + 1] - database.event_starts[event] > 1;
    uint32_t multi_item_sequence_count = 0;
    for (uint32_t sequence = 1; sequence <= database.sequence_count; sequence++) {
        uint32_t event = database.sequence_starts[sequence - 1];
        uint32_t end_event = database.sequence_starts[sequence];
        for (uint32_t entry = database.event_starts[event], end = database.event_starts[end_event];
             entry < end; entry++) {
            SequenceCounter *counter = &counters[database.entries[entry]];
            counter->sequence_count += counter->last_sequence != sequence;
            counter->last_sequence = sequence;
        }
        if (!has_multi_item_events)
            continue;
        while (event < end_event &&
               database.event_starts[event + 1] - database.event_starts[event] <= 1)
            event++;
        multi_item_sequence_count += event < end_event;
    }
    SequenceParts *sequences = builder->sequences;
    MUTEX_LOCK_SCOPED(&builder->totals_lock);
    sequences->sequence_count += database.sequence_count;
    sequences->multi_item_sequence_count += multi_item_sequence_count;
    for (uint32_t item = 0; item < database.item_count; item++)
        sequences->item_counts[sequence_part_get_snapshot_item(part, item)] +=
            counters[item].sequence_count;
}

/* Returns whether the segments have no times, and ascending sequence ids at their boundaries. */
static bool can_borrow_segments(const Snapshot *snapshot)
{
    uint64_t last_id = SEGMENT_NO_SEQUENCE;
    for (size_t i = 0; i < snapshot->n_parts; i++) {
        const Segment *segment = snapshot->parts[i].segment;
        if (segment->n_baskets == 0 || segment->sequence_ids == nullptr ||
            segment->times_us != nullptr || segment->sequence_ids[0] <= last_id)
            return false;
        last_id = segment->sequence_ids[segment->n_baskets - 1];
    }
    return snapshot->n_parts > 0;
}

/* Initializes and counts part `index`, unless the sequence ids of its segment are unsorted. */
static void borrow_segment(void *context, size_t index, [[maybe_unused]] unsigned worker)
{
    PartsBuilder *builder = context;
    const SnapshotPart *source = &builder->sequences->snapshot->parts[index];
    const Segment *segment = source->segment;
    const uint64_t *ids = segment->sequence_ids;
    uint32_t event_count = segment->n_baskets;
    uint32_t sequence_count = 1;
    bool is_unsorted = false;
    for (uint32_t event = 1; event < event_count; event++) {
        sequence_count += ids[event] != ids[event - 1];
        is_unsorted |= ids[event] < ids[event - 1];
    }
    if (is_unsorted) {
        builder->has_unsorted_segment = true;
        return;
    }
    uint32_t *starts = budget_alloc(builder->budget, (size_t)sequence_count + 1, sizeof *starts);
    if (starts == nullptr)
        return;
    starts[0] = 0;
    for (uint32_t event = 1, sequence = 1; event < event_count; event++) {
        starts[sequence] = event;
        sequence += ids[event] != ids[event - 1];
    }
    starts[sequence_count] = event_count;
    SequencePart *part = &builder->sequences->parts[index];
    *part = (SequencePart){{sequence_count, dictionary_get_size(segment->items), starts,
                            segment->starts, .entries = segment->entries},
                           source->items};
    count_items(builder, part);
}

/* Returns `part_count` empty parts of `snapshot`, or nullptr if `budget` is exhausted. */
static SequenceParts *allocate_parts(Snapshot *snapshot, size_t part_count, Budget *budget)
{
    g_autoptr(SequenceParts) sequences = g_new(SequenceParts, 1);
    *sequences = (SequenceParts){
        snapshot_ref(snapshot), budget_alloc0(budget, part_count, sizeof(SequencePart)),
        .item_counts =
            budget_alloc0(budget, dictionary_get_size(snapshot->items), sizeof(uint32_t))};
    if (budget_is_stopped(budget))
        return nullptr;
    sequences->part_count = part_count;
    return g_steal_pointer(&sequences);
}

SequenceParts *sequence_parts_new(Snapshot *snapshot, unsigned thread_count, Budget *budget)
{
    g_autoptr(SequenceParts) sequences = nullptr;
    PartsBuilder builder = {.budget = budget, .totals_lock = PTHREAD_MUTEX_INITIALIZER};
    if (can_borrow_segments(snapshot)) {
        builder.sequences = sequences = allocate_parts(snapshot, snapshot->n_parts, budget);
        if (sequences == nullptr)
            return nullptr;
        parallel_for(snapshot->n_baskets >= MIN_PARALLEL_BASKET_COUNT ? thread_count : 1,
                     snapshot->n_parts, borrow_segment, &builder);
        if (!builder.has_unsorted_segment)
            return budget_is_stopped(budget) ? nullptr : g_steal_pointer(&sequences);
        sequence_parts_free(sequences);
    }
    builder.sequences = sequences = allocate_parts(snapshot, 1, budget);
    if (sequences == nullptr)
        return nullptr;
    GError *error = nullptr;
    sequences->grouped_database = sequence_database_new(snapshot, budget, &error);
    if (sequences->grouped_database == nullptr) {
        budget_stop(budget, error);
        return nullptr;
    }
    sequences->parts->database = *sequences->grouped_database;
    count_items(&builder, sequences->parts);
    return budget_is_stopped(budget) ? nullptr : g_steal_pointer(&sequences);
}

void sequence_parts_free(SequenceParts *sequences)
{
    if (sequences == nullptr)
        return;
    for (size_t i = 0; sequences->grouped_database == nullptr && i < sequences->part_count; i++)
        budget_free((void *)sequences->parts[i].database.sequence_starts);
    sequence_database_free(sequences->grouped_database);
    budget_free(sequences->parts);
    budget_free(sequences->item_counts);
    snapshot_unref(sequences->snapshot);
    g_free(sequences);
}
