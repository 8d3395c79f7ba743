/*
 * common/mining/sequences/pattern_collector.h: a sink that retains patterns, for the queries whose
 * result is selected after the search.
 */
#pragma once

#include "common/mining/sequences/sequence_sink.h"

typedef struct {
    uint32_t count, size;
    SequenceElement elements[];
} CollectedPattern;

typedef struct {
    SequenceSink sink;
    Budget *budget;
    /* The patterns as of the last pattern_collector_update_list(). A caller may remove entries. */
    const CollectedPattern **patterns;
    size_t pattern_count, pattern_capacity;
    /* The following fields are private. */
    struct CollectorWorker *workers;
    unsigned worker_count;
} PatternCollector;

/* Returns a collector for `worker_count` workers, or nullptr if `budget` is exhausted. */
[[nodiscard]] PatternCollector *pattern_collector_new(unsigned worker_count, Budget *budget);
void pattern_collector_free(PatternCollector *collector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PatternCollector, pattern_collector_free)

/* Appends the patterns received since the last call to `collector->patterns`. */
bool pattern_collector_update_list(PatternCollector *collector);

/*
 * Returns the `rank`-th highest count of `collector->patterns` and removes the patterns with lower
 * counts. Returns zero if fewer than `rank` patterns exist. `rank` must be positive.
 */
uint32_t pattern_collector_retain_top(PatternCollector *collector, size_t rank);
