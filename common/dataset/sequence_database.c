#include "common/dataset/sequence_database.h"

#include "common/base/sort.h"

typedef struct {
    uint32_t part, basket;
} BasketAddress;

typedef struct {
    const Snapshot *snapshot;
    const BasketAddress *addresses;
} BasketOrder;

/* The arrays of a SequenceDatabase while they are filled. */
typedef struct {
    uint32_t *sequence_starts, *event_starts, *entries;
    int64_t *times_us;
    size_t sequence_capacity;
    uint32_t sequence_count, event_count, entry_count;
    uint64_t last_sequence_id;
    int64_t last_time_us;
    /* For each item, the event count when the item was last merged into an existing event. */
    uint32_t *merge_marks;
    uint32_t marked_entry_count; /* The number of leading entries that `merge_marks` reflects. */
    Budget *budget;
} DatabaseBuilder;

static inline bool is_event(const Segment *segment, uint32_t basket)
{
    return segment->sequence_ids != nullptr &&
           segment->sequence_ids[basket] != SEGMENT_NO_SEQUENCE &&
           (segment->times_us == nullptr || segment->times_us[basket] != SEGMENT_NO_TIME);
}

/* A stream's segment lacks sequence ids if none of its events has a key, which is not an error. */
static bool check_sequence_ids(const Snapshot *snapshot, GError **error)
{
    bool has_ids = false;
    bool is_missing_ids = false;
    for (size_t part = 0; part < snapshot->n_parts; part++) {
        const Segment *segment = snapshot->parts[part].segment;
        has_ids |= segment->sequence_ids != nullptr;
        is_missing_ids |= segment->sequence_ids == nullptr && segment->n_baskets > 0 &&
                          segment->first_position == 0;
    }
    return snapshot->n_baskets == 0 || (has_ids && !is_missing_ids) ||
           error_set(error, ERROR_BAD_REQUEST,
                     "%s no sequence ids; specify sequence-column and time-column for the source "
                     "and for each upload, or append events with keys to the stream",
                     has_ids ? "the source or one of the uploads has" : "the baskets have");
}

static bool has_all_times(const Snapshot *snapshot)
{
    for (size_t part = 0; part < snapshot->n_parts; part++) {
        const Segment *segment = snapshot->parts[part].segment;
        if (segment->sequence_ids != nullptr && segment->n_baskets > 0 &&
            segment->times_us == nullptr)
            return false;
    }
    return true;
}

/* Returns whether the events of `snapshot` are stored in order of sequence id and time. */
static bool is_sorted(const Snapshot *snapshot)
{
    uint64_t last_id = SEGMENT_NO_SEQUENCE;
    int64_t last_time_us = INT64_MIN;
    for (size_t part = 0; part < snapshot->n_parts; part++) {
        const Segment *segment = snapshot->parts[part].segment;
        for (uint32_t basket = 0; basket < segment->n_baskets; basket++) {
            if (!is_event(segment, basket))
                continue;
            uint64_t id = segment->sequence_ids[basket];
            int64_t time_us = segment->times_us != nullptr ? segment->times_us[basket] : 0;
            if (id < last_id || (id == last_id && time_us < last_time_us))
                return false;
            last_id = id;
            last_time_us = time_us;
        }
    }
    return true;
}

/* Adds the items of `basket` that the last event does not contain yet to that event. */
static void merge_basket(DatabaseBuilder *builder, const SnapshotPart *part, uint32_t basket)
{
    const Segment *segment = part->segment;
    uint32_t mark = builder->event_count;
    for (uint32_t i = MAX(builder->event_starts[mark - 1], builder->marked_entry_count);
         i < builder->entry_count; i++)
        builder->merge_marks[builder->entries[i]] = mark;
    builder->marked_entry_count = builder->entry_count;
    for (uint32_t i = segment->starts[basket]; i < segment->starts[basket + 1]; i++) {
        uint32_t item = part->items[segment->entries[i]];
        if (builder->merge_marks[item] != mark)
            builder->entries[builder->entry_count++] = item;
    }
}

static inline bool add_basket(DatabaseBuilder *builder, const SnapshotPart *part, uint32_t basket)
{
    const Segment *segment = part->segment;
    int64_t time_us = segment->times_us != nullptr ? segment->times_us[basket] : SEGMENT_NO_TIME;
    if (segment->sequence_ids[basket] != builder->last_sequence_id) {
        if (builder->sequence_count + 1 >= builder->sequence_capacity &&
            !budget_grow(builder->budget, &builder->sequence_starts, &builder->sequence_capacity,
                         (size_t)builder->sequence_count + 2, sizeof *builder->sequence_starts))
            return false;
        builder->sequence_starts[builder->sequence_count++] = builder->event_count;
        builder->last_sequence_id = segment->sequence_ids[basket];
    } else if (time_us == builder->last_time_us && time_us != SEGMENT_NO_TIME) {
        merge_basket(builder, part, basket);
        return true;
    }
    builder->last_time_us = time_us;
    if (builder->times_us != nullptr)
        builder->times_us[builder->event_count] = time_us;
    builder->event_starts[builder->event_count++] = builder->entry_count;
    for (uint32_t i = segment->starts[basket]; i < segment->starts[basket + 1]; i++)
        builder->entries[builder->entry_count++] = part->items[segment->entries[i]];
    return true;
}

/* Adds the events of `snapshot` in storage order, and returns the number of their baskets. */
static uint32_t add_sorted_baskets(DatabaseBuilder *builder, const Snapshot *snapshot)
{
    uint32_t basket_count = 0;
    for (const SnapshotPart *part = snapshot->parts; part < snapshot->parts + snapshot->n_parts;
         part++) {
        for (uint32_t basket = 0; basket < part->segment->n_baskets; basket++) {
            if (!is_event(part->segment, basket))
                continue;
            if (!add_basket(builder, part, basket))
                return 0;
            basket_count++;
        }
    }
    return basket_count;
}

/* Computes the sort key that orders baskets by sequence id, then by time or storage order. */
static bool get_basket_key(const void *context, uint32_t index, uint32_t depth, uint64_t *key)
{
    constexpr uint64_t SIGN_BIT = UINT64_C(1) << 63;
    const BasketOrder *order = context;
    BasketAddress address = order->addresses[index];
    const Segment *segment = order->snapshot->parts[address.part].segment;
    *key = depth == 0                     ? segment->sequence_ids[address.basket]
           : segment->times_us != nullptr ? (uint64_t)segment->times_us[address.basket] ^ SIGN_BIT
                                          : index;
    return depth <= 1;
}

/* Sorts and adds the events of `snapshot`, and returns the number of their baskets. */
static uint32_t add_unsorted_baskets(DatabaseBuilder *builder, const Snapshot *snapshot)
{
    budget_auto BasketAddress *addresses =
        budget_alloc(builder->budget, snapshot->n_baskets, sizeof *addresses);
    if (addresses == nullptr)
        return 0;
    uint32_t basket_count = 0;
    for (uint32_t part = 0; part < snapshot->n_parts; part++) {
        const Segment *segment = snapshot->parts[part].segment;
        for (uint32_t basket = 0; basket < segment->n_baskets; basket++) {
            if (is_event(segment, basket))
                addresses[basket_count++] = (BasketAddress){part, basket};
        }
    }
    budget_auto uint32_t *permutation = sort_compute_permutation(
        basket_count, get_basket_key, &(BasketOrder){snapshot, addresses}, 1, builder->budget);
    for (uint32_t i = 0; permutation != nullptr && i < basket_count; i++) {
        BasketAddress address = addresses[permutation[i]];
        if (!add_basket(builder, &snapshot->parts[address.part], address.basket))
            return 0;
    }
    return basket_count;
}

SequenceDatabase *sequence_database_new(Snapshot *snapshot, Budget *budget, GError **error)
{
    if (!check_sequence_ids(snapshot, error))
        return nullptr;
    uint32_t item_count = dictionary_get_size(snapshot->items);
    budget_auto uint32_t *merge_marks = budget_alloc0(budget, item_count, sizeof *merge_marks);
    DatabaseBuilder builder = {
        .sequence_starts = budget_alloc(budget, 1, sizeof(uint32_t)),
        .event_starts = budget_alloc(budget, (size_t)snapshot->n_baskets + 1, sizeof(uint32_t)),
        .entries = budget_alloc(budget, snapshot->n_entries, sizeof(uint32_t)),
        .times_us = has_all_times(snapshot)
                        ? budget_alloc(budget, snapshot->n_baskets, sizeof(int64_t))
                        : nullptr,
        .sequence_capacity = 1,
        .merge_marks = merge_marks,
        .budget = budget};
    uint32_t basket_count = budget_is_stopped(budget) ? 0
                            : is_sorted(snapshot)     ? add_sorted_baskets(&builder, snapshot)
                                                      : add_unsorted_baskets(&builder, snapshot);
    g_autoptr(SequenceDatabase) database = g_new(SequenceDatabase, 1);
    *database = (SequenceDatabase){.sequence_count = builder.sequence_count,
                                   .item_count = item_count,
                                   .sequence_starts = builder.sequence_starts,
                                   .event_starts = builder.event_starts,
                                   .entries = builder.entries,
                                   .times_us = builder.times_us,
                                   .excluded_basket_count = snapshot->n_baskets - basket_count};
    if (!budget_check(budget, error))
        return nullptr;
    builder.sequence_starts[builder.sequence_count] = builder.event_count;
    builder.event_starts[builder.event_count] = builder.entry_count;
    return g_steal_pointer(&database);
}

void sequence_database_free(SequenceDatabase *database)
{
    if (database == nullptr)
        return;
    budget_free((void *)database->sequence_starts);
    budget_free((void *)database->event_starts);
    budget_free((void *)database->entries);
    budget_free((void *)database->times_us);
    g_free(database);
}
