/*
 * common/mining/graphs/threshold_probe.h: finds the lowest minimum count at which the number of
 * frequent graph patterns is within a limit.
 */
#pragma once

#include "common/mining/graphs/graph_rounds.h"

/* The state of a series of probes with increasing limits. Initialize it with zeros. */
typedef struct {
    uint32_t min_count; /* The minimum count that the last probe selected. */
    /* The patterns that are frequent at `min_count`, and the dictionary for their label ids. */
    GraphTree *tree;
    Dictionary *labels;
    GraphSearchOutcome outcome;
    /* The last complete pattern count, and the exponent of its growth as the threshold falls. */
    uint64_t n_patterns;
    double growth_exponent;
} ThresholdProbe;

void threshold_probe_clear(ThresholdProbe *probe);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ThresholdProbe, threshold_probe_clear)

/*
 * Lowers `probe->min_count` as far as `search.min_count` while at most `max_patterns` patterns are
 * frequent. On failure, records the error in `group->budget`, which cancels the job.
 */
bool threshold_probe_lower_count(ThresholdProbe *probe, SiteGroup *group, GraphSearch search,
                                 size_t max_patterns);
