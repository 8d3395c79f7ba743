#include "common/mining/itemsets/hierarchy_rollup.h"

#include "common/base/error.h"
#include "common/base/parallel.h"

typedef struct {
    const Snapshot *snapshot;
    const Hierarchy *hierarchy;
    uint32_t level;
    uint32_t ids_per_item;
    Budget *budget;
    Segment **segments;
} RollupJob;

/*
 * Fills `ids` with the ids that replace `item`. The item's own id is used for each level at which
 * the item has no group.
 */
static bool map_item_to_groups(const RollupJob *job, const char *item, SegmentBuilder *builder,
                               uint32_t *ids, GError **error)
{
    if (hierarchy_is_group(job->hierarchy, item))
        return error_set(error, ERROR_BAD_DATA,
                         "an item has the same name as a group of the hierarchy, in the form "
                         "\"level:name\"; rename that level");
    for (uint32_t i = 0; i < job->ids_per_item; i++) {
        uint32_t level = job->level != HIERARCHY_ALL_LEVELS ? job->level : i;
        const char *group = level < hierarchy_get_level_count(job->hierarchy)
                                ? hierarchy_get_group(job->hierarchy, item, level)
                                : nullptr;
        const char *name = group != nullptr ? group : item;
        ids[i] = segment_builder_get_item_id(builder, name, strlen(name), error);
        if (ids[i] >= SEGMENT_NO_ITEM)
            return ids[i] == SEGMENT_NO_ITEM &&
                   error_set(error, ERROR_PROTOCOL, "a hierarchy group has no name");
    }
    return true;
}

/* Returns whether `ids[index]` also occurs before `index`, so that its value is already added. */
static bool is_repeated_id(const uint32_t *ids, size_t index)
{
    for (size_t i = 0; i < index; i++) {
        if (ids[i] == ids[index])
            return true;
    }
    return false;
}

static Segment *rebuild_segment(const RollupJob *job, const Segment *segment, GError **error)
{
    size_t ids_per_item = job->ids_per_item;
    uint32_t n_items = dictionary_get_size(segment->items);
    g_autoptr(SegmentBuilder) builder = segment_builder_new(&(ItemRules){0}, job->budget);
    budget_auto uint32_t *ids = budget_alloc(job->budget, n_items * ids_per_item, sizeof *ids);
    if (!budget_check(job->budget, error))
        return nullptr;
    for (uint32_t item = 0; item < n_items; item++) {
        if (!map_item_to_groups(job, dictionary_get_text(segment->items, item), builder,
                                ids + item * ids_per_item, error))
            return nullptr;
    }
    for (uint32_t basket = 0; basket < segment->n_baskets; basket++) {
        uint32_t start = segment->starts[basket];
        uint32_t end = segment->starts[basket + 1];
        if (!segment_builder_reserve(builder, (end - start) * ids_per_item, error))
            return nullptr;
        for (uint32_t position = start; position < end; position++) {
            const uint32_t *group_ids = ids + segment->entries[position] * ids_per_item;
            for (size_t i = 0; i < ids_per_item; i++) {
                if (!is_repeated_id(group_ids, i) &&
                    !segment_builder_copy_entry(builder, group_ids[i], segment, position, error))
                    return nullptr;
            }
        }
        if (!segment_builder_copy_event(builder, segment, basket, error) ||
            !segment_builder_end_basket(builder, error))
            return nullptr;
    }
    Segment *grouped_segment = segment_builder_finish(builder, error);
    if (grouped_segment != nullptr)
        grouped_segment->first_position = segment->first_position;
    return grouped_segment;
}

static void rebuild_snapshot_part(void *context, size_t part, [[maybe_unused]] unsigned worker)
{
    RollupJob *job = context;
    GError *error = nullptr;
    job->segments[part] = rebuild_segment(job, job->snapshot->parts[part].segment, &error);
    if (error != nullptr)
        budget_stop(job->budget, error);
}

Snapshot *hierarchy_rollup_apply(const Snapshot *snapshot, const Hierarchy *hierarchy,
                                 uint32_t level, unsigned n_threads, Budget *budget)
{
    g_autofree Segment **segments = g_new0(Segment *, snapshot->n_parts);
    uint32_t ids_per_item =
        level == HIERARCHY_ALL_LEVELS ? hierarchy_get_level_count(hierarchy) + 1 : 1;
    RollupJob job = {snapshot, hierarchy, level, ids_per_item, budget, segments};
    parallel_for(n_threads, snapshot->n_parts, rebuild_snapshot_part, &job);
    GError *error = nullptr;
    Snapshot *grouped_snapshot = budget_is_stopped(budget)
                                     ? nullptr
                                     : snapshot_new(segments, snapshot->n_parts, budget, &error);
    if (error != nullptr)
        budget_stop(budget, error);
    for (size_t part = 0; part < snapshot->n_parts; part++)
        segment_unref(segments[part]);
    return grouped_snapshot;
}
