#include "common/sources/split_sequences.h"

/* This site index marks a sequence that has already been counted. */
constexpr uint32_t SEVERAL_SITES = UINT32_MAX;

typedef struct {
    Budget *budget;
    Dictionary *sequence_ids;
    uint32_t *site_indexes; /* The site of each entry of `sequence_ids`, or SEVERAL_SITES. */
    size_t capacity, split_count;
} SiteAssignment;

static void assign_sequences(SiteAssignment *assignment, const Segment *segment,
                             uint32_t site_index)
{
    const uint64_t *ids = segment->sequence_ids;
    for (uint32_t basket = 0; ids != nullptr && basket < segment->n_baskets; basket++) {
        if (ids[basket] == SEGMENT_NO_SEQUENCE)
            continue;
        uint32_t id_count = dictionary_get_size(assignment->sequence_ids);
        uint32_t index =
            dictionary_add(assignment->sequence_ids, (const char *)&ids[basket], sizeof *ids);
        if (index == DICTIONARY_NONE ||
            !budget_grow(assignment->budget, &assignment->site_indexes, &assignment->capacity,
                         (size_t)index + 1, sizeof *assignment->site_indexes))
            return;
        uint32_t *assigned_site = &assignment->site_indexes[index];
        if (index == id_count) {
            *assigned_site = site_index;
        } else if (*assigned_site != site_index && *assigned_site != SEVERAL_SITES) {
            *assigned_site = SEVERAL_SITES;
            assignment->split_count++;
        }
    }
}

bool split_sequences_count(const GPtrArray *parts, Budget *budget, size_t *sequence_count,
                           GError **error)
{
    g_autoptr(Dictionary) sequence_ids = dictionary_new(budget);
    SiteAssignment assignment = {.budget = budget, .sequence_ids = sequence_ids};
    for (guint site_index = 0; site_index < parts->len; site_index++) {
        const Snapshot *snapshot = ((const SourcePart *)parts->pdata[site_index])->snapshot;
        for (size_t i = 0; i < snapshot->n_parts && !budget_is_stopped(budget); i++)
            assign_sequences(&assignment, snapshot->parts[i].segment, site_index);
    }
    budget_free(assignment.site_indexes);
    *sequence_count = assignment.split_count;
    return budget_check(budget, error);
}
