#include "common/mining/sketches/snapshot_diff.h"

#include "common/crypto/secret.h"
#include "common/mining/sketches/segment_filter.h"

/* The stream positions from `first_position` (inclusive) to `end_position` (exclusive). */
typedef struct {
    uint64_t first_position, end_position;
} PositionRange;

typedef struct {
    PositionRange *ranges;
    size_t length, capacity;
} PositionRangeList;

static GHashTable *collect_segments(const Snapshot *snapshot)
{
    GHashTable *segments = g_hash_table_new(nullptr, nullptr);
    for (size_t i = 0; i < snapshot->n_parts; i++)
        g_hash_table_add(segments, snapshot->parts[i].segment);
    return segments;
}

static bool add_range(PositionRangeList *ranges, uint64_t first_position, uint64_t length,
                      Budget *budget)
{
    if (ranges->length > 0 && ranges->ranges[ranges->length - 1].end_position == first_position) {
        ranges->ranges[ranges->length - 1].end_position += length;
        return true;
    }
    if (!budget_grow(budget, &ranges->ranges, &ranges->capacity, ranges->length + 1,
                     sizeof(PositionRange)))
        return false;
    ranges->ranges[ranges->length++] = (PositionRange){first_position, first_position + length};
    return true;
}

/*
 * Collects the stream position ranges of `snapshot`. The ranges are ascending, because a stream's
 * segments are ordered.
 */
static bool collect_ranges(PositionRangeList *ranges, const Snapshot *snapshot,
                           GHashTable *excluded_segments, Budget *budget)
{
    for (size_t i = 0; i < snapshot->n_parts && !budget_is_stopped(budget); i++) {
        const Segment *segment = snapshot->parts[i].segment;
        if (segment->first_position == 0 || g_hash_table_contains(excluded_segments, segment))
            continue;
        if (segment->positions == nullptr)
            add_range(ranges, segment->first_position, segment->n_baskets, budget);
        for (uint32_t j = 0; segment->positions != nullptr && j < segment->n_baskets; j++)
            add_range(ranges, segment->positions[j], 1, budget);
    }
    return !budget_is_stopped(budget);
}

static uint64_t get_position(const Segment *segment, uint32_t basket)
{
    return segment->positions != nullptr ? segment->positions[basket]
                                         : segment->first_position + basket;
}

/*
 * Flags the baskets outside `ranges`, and returns their count. `*next_range` is the first range to
 * test.
 */
static uint32_t mark_baskets_outside_ranges(const Segment *segment, const PositionRangeList *ranges,
                                            size_t *next_range, bool *is_outside_ranges)
{
    uint32_t n_outside_baskets = 0;
    for (uint32_t i = 0; i < segment->n_baskets; i++) {
        uint64_t position = get_position(segment, i);
        while (*next_range < ranges->length && ranges->ranges[*next_range].end_position <= position)
            ++*next_range;
        is_outside_ranges[i] =
            *next_range == ranges->length || position < ranges->ranges[*next_range].first_position;
        n_outside_baskets += is_outside_ranges[i];
    }
    return n_outside_baskets;
}

/* Returns the baskets that are in neither `excluded_segments` nor `ranges`. */
static Snapshot *collect_difference(const Snapshot *snapshot, GHashTable *excluded_segments,
                                    const PositionRangeList *ranges, Budget *budget, GError **error)
{
    g_autoptr(GPtrArray) segments = g_ptr_array_new_with_free_func((GDestroyNotify)segment_unref);
    g_autoptr(SegmentBuilder) builder = segment_builder_new(nullptr, budget);
    size_t next_range = 0;
    for (size_t i = 0; i < snapshot->n_parts; i++) {
        Segment *segment = snapshot->parts[i].segment;
        if (g_hash_table_contains(excluded_segments, segment))
            continue;
        budget_auto bool *is_outside_ranges =
            budget_alloc(budget, segment->n_baskets, sizeof *is_outside_ranges);
        if (!budget_check(budget, error))
            return nullptr;
        uint32_t n_outside_baskets =
            segment->first_position != 0
                ? mark_baskets_outside_ranges(segment, ranges, &next_range, is_outside_ranges)
                : segment->n_baskets;
        if (n_outside_baskets == segment->n_baskets)
            g_ptr_array_add(segments, segment_ref(segment));
        else if (n_outside_baskets > 0 &&
                 !segment_filter_add(builder, segment, is_outside_ranges, budget, error))
            return nullptr;
    }
    Segment *filtered_segment = segment_builder_finish(builder, error);
    if (filtered_segment == nullptr)
        return nullptr;
    g_ptr_array_add(segments, filtered_segment);
    return snapshot_new((Segment **)segments->pdata, segments->len, budget, error);
}

Snapshot *snapshot_diff_subtract(const Snapshot *snapshot, const Snapshot *excluded_snapshot,
                                 Budget *budget, GError **error)
{
    g_autoptr(GHashTable) snapshot_segments = collect_segments(snapshot);
    g_autoptr(GHashTable) excluded_segments = collect_segments(excluded_snapshot);
    PositionRangeList ranges = {0};
    Snapshot *difference =
        collect_ranges(&ranges, excluded_snapshot, snapshot_segments, budget) ||
                budget_check(budget, error)
            ? collect_difference(snapshot, excluded_segments, &ranges, budget, error)
            : nullptr;
    budget_free(ranges.ranges);
    return difference;
}

/* The baskets of one snapshot, of which those with `is_unmatched` set have no equal basket yet. */
typedef struct {
    uint64_t *hashes;
    bool *is_unmatched;
    uint32_t n_baskets;
} BasketHashes;

static void clear_basket_hashes(BasketHashes *baskets)
{
    budget_free(baskets->hashes);
    budget_free(baskets->is_unmatched);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BasketHashes, clear_basket_hashes)

static BasketHashes hash_baskets(const Snapshot *snapshot, const char *key, Budget *budget)
{
    return (BasketHashes){snapshot_hash_each_basket(snapshot, key, budget),
                          budget_alloc0(budget, snapshot->n_baskets, sizeof(bool)),
                          snapshot->n_baskets};
}

/* A slot of a hash table of baskets. */
typedef struct {
    uint32_t first_basket; /* The 1-based index of a basket with this hash; zero if free. */
    uint32_t n_unmatched_baskets;
} HashSlot;

static HashSlot *find_slot(HashSlot *slots, size_t n_slots, const uint64_t *hashes, uint64_t hash)
{
    size_t index = (size_t)((unsigned __int128)hash * n_slots >> 64);
    while (slots[index].first_basket != 0 && hashes[slots[index].first_basket - 1] != hash)
        index = index + 1 < n_slots ? index + 1 : 0;
    return &slots[index];
}

static bool flag_unmatched_baskets(BasketHashes *left, BasketHashes *right, Budget *budget)
{
    /* Most changes keep the order of the baskets, so skip the common prefix and suffix. */
    uint32_t start = 0;
    uint32_t left_end = left->n_baskets;
    uint32_t right_end = right->n_baskets;
    while (start < MIN(left_end, right_end) && left->hashes[start] == right->hashes[start])
        start++;
    while (start < MIN(left_end, right_end) &&
           left->hashes[left_end - 1] == right->hashes[right_end - 1]) {
        left_end--;
        right_end--;
    }
    size_t n_slots = 2 * (size_t)(left_end - start) + 1;
    budget_auto HashSlot *slots = budget_alloc0(budget, n_slots, sizeof *slots);
    if (slots == nullptr)
        return false;
    for (uint32_t i = start; i < left_end; i++) {
        HashSlot *slot = find_slot(slots, n_slots, left->hashes, left->hashes[i]);
        *slot = (HashSlot){i + 1, slot->n_unmatched_baskets + 1};
    }
    for (uint32_t i = start; i < right_end; i++) {
        HashSlot *slot = find_slot(slots, n_slots, left->hashes, right->hashes[i]);
        right->is_unmatched[i] = slot->n_unmatched_baskets == 0;
        slot->n_unmatched_baskets -= !right->is_unmatched[i];
    }
    for (uint32_t i = start; i < left_end; i++) {
        HashSlot *slot = find_slot(slots, n_slots, left->hashes, left->hashes[i]);
        left->is_unmatched[i] = slot->n_unmatched_baskets > 0;
        slot->n_unmatched_baskets -= left->is_unmatched[i];
    }
    return true;
}

/* Replaces `*snapshot` with a snapshot of the baskets for which `is_selected` is true. */
static bool retain_baskets(Snapshot **snapshot, const bool *is_selected, Budget *budget,
                           GError **error)
{
    g_autoptr(SegmentBuilder) builder = segment_builder_new(nullptr, budget);
    for (size_t i = 0; i < (*snapshot)->n_parts; i++) {
        const Segment *segment = (*snapshot)->parts[i].segment;
        if (!segment_filter_add(builder, segment, is_selected, budget, error))
            return false;
        is_selected += segment->n_baskets;
    }
    g_autoptr(Segment) segment = segment_builder_finish(builder, error);
    snapshot_unref(*snapshot);
    *snapshot = segment != nullptr ? snapshot_new(&segment, 1, budget, error) : nullptr;
    return *snapshot != nullptr;
}

bool snapshot_diff_remove_equal_baskets(Snapshot **left, Snapshot **right, Budget *budget,
                                        GError **error)
{
    if ((*left)->n_baskets == 0 || (*right)->n_baskets == 0)
        return true;
    g_autofree char *key = secret_generate_token();
    g_auto(BasketHashes) left_baskets = hash_baskets(*left, key, budget);
    g_auto(BasketHashes) right_baskets = hash_baskets(*right, key, budget);
    if (budget_is_stopped(budget) || !flag_unmatched_baskets(&left_baskets, &right_baskets, budget))
        return budget_check(budget, error);
    return retain_baskets(left, left_baskets.is_unmatched, budget, error) &&
           retain_baskets(right, right_baskets.is_unmatched, budget, error);
}

uint64_t snapshot_diff_get_last_position(const Snapshot *snapshot)
{
    const Segment *last_segment =
        snapshot->n_parts > 0 ? snapshot->parts[snapshot->n_parts - 1].segment : nullptr;
    return last_segment != nullptr && last_segment->first_position != 0
               ? get_position(last_segment, last_segment->n_baskets - 1)
               : 0;
}

Snapshot *snapshot_diff_select_after(const Snapshot *snapshot, uint64_t position, Budget *budget,
                                     GError **error)
{
    if (snapshot_diff_get_last_position(snapshot) <= position)
        return snapshot_new(nullptr, 0, budget, error);
    g_autoptr(GHashTable) empty_set = g_hash_table_new(nullptr, nullptr);
    return collect_difference(snapshot, empty_set,
                              &(PositionRangeList){&(PositionRange){0, position + 1}, .length = 1},
                              budget, error);
}
