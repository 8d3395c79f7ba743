#include "common/dataset/time_range.h"

#include "common/base/error.h"
#include "common/query/window.h"

typedef struct {
    int64_t start_us, end_us;
    SegmentBuilder *builder;
    /* Indexed by the snapshot's item id: the builder's id plus one, or zero before first use. */
    uint32_t *builder_ids;
    uint32_t n_baskets_without_time;
} TimeRangeSelection;

static bool copy_basket(TimeRangeSelection *selection, const SnapshotPart *part, uint32_t basket,
                        GError **error)
{
    const Segment *segment = part->segment;
    SegmentBuilder *builder = selection->builder;
    uint32_t start = segment->starts[basket];
    uint32_t end = segment->starts[basket + 1];
    if (!segment_builder_reserve(builder, end - start, error))
        return false;
    for (uint32_t position = start; position < end; position++) {
        uint32_t item = segment->entries[position];
        uint32_t *id = &selection->builder_ids[part->items[item]];
        if (*id == 0)
            *id = segment_builder_intern_item(builder, dictionary_get_text(segment->items, item),
                                              dictionary_get_length(segment->items, item), error) +
                  1;
        if (*id - 1 == SEGMENT_INVALID_ITEM ||
            !segment_builder_copy_entry(builder, *id - 1, segment, position, error))
            return false;
    }
    return segment_builder_copy_event(builder, segment, basket, error) &&
           segment_builder_end_basket(builder, error);
}

bool segment_check_times(const Segment *segment, GError **error)
{
    return segment->n_baskets == 0 || segment->times_us != nullptr ||
           error_set(error, ERROR_BAD_REQUEST,
                     "a time range requires a time-column, in the source and in every upload");
}

static bool copy_part_in_range(TimeRangeSelection *selection, const SnapshotPart *part,
                               GError **error)
{
    const Segment *segment = part->segment;
    if (!segment_check_times(segment, error))
        return false;
    for (uint32_t basket = 0; basket < segment->n_baskets; basket++) {
        int64_t time_us = segment->times_us[basket];
        selection->n_baskets_without_time += time_us == SEGMENT_NO_TIME;
        if (time_us >= selection->start_us && time_us < selection->end_us &&
            !copy_basket(selection, part, basket, error))
            return false;
    }
    return segment_builder_copy_labels(selection->builder, segment, error);
}

void snapshot_warn_missing_times(Snapshot *range, uint32_t n_baskets_without_time)
{
    if (n_baskets_without_time > 0)
        g_ptr_array_add(
            range->notes,
            g_strdup_printf("%u %s no time; excluded from the range", n_baskets_without_time,
                            n_baskets_without_time == 1 ? "basket has" : "baskets have"));
}

Snapshot *snapshot_select_time_range(const Snapshot *snapshot, int64_t start_us, int64_t end_us,
                                     Budget *budget, GError **error)
{
    g_autoptr(SegmentBuilder) builder = segment_builder_new(nullptr, budget);
    budget_auto uint32_t *builder_ids =
        budget_alloc0(budget, dictionary_get_size(snapshot->items), sizeof *builder_ids);
    TimeRangeSelection selection = {start_us, end_us, builder, builder_ids, 0};
    if (!budget_check(budget, error))
        return nullptr;
    for (size_t i = 0; i < snapshot->n_parts; i++) {
        if (!copy_part_in_range(&selection, &snapshot->parts[i], error))
            return nullptr;
    }
    g_autoptr(Segment) segment = segment_builder_finish(builder, error);
    if (segment == nullptr)
        return nullptr;
    segment->is_case_folded = snapshot->is_case_folded;
    Snapshot *range = snapshot_new(&segment, 1, budget, error);
    if (range == nullptr)
        return nullptr;
    snapshot_copy_notes_and_bins(range, snapshot);
    snapshot_warn_missing_times(range, selection.n_baskets_without_time);
    return range;
}

Snapshot *snapshot_select_for_query(Snapshot *snapshot, const Query *query, Budget *budget,
                                    GError **error)
{
    if (query != nullptr && window_is_set(query)) {
        error_set(error, ERROR_BAD_REQUEST,
                  "last, within and tumbling require a stream, and this dataset is not a stream; "
                  "specify a time range with from and before");
        return nullptr;
    }
    if (query == nullptr || (!query->from.is_set && !query->before.is_set))
        return snapshot_ref(snapshot);
    return snapshot_select_time_range(
        snapshot, query->from.is_set ? query->from.unix_us : INT64_MIN,
        query->before.is_set ? query->before.unix_us : SEGMENT_NO_TIME, budget, error);
}
