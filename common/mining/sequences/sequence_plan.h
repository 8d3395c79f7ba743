/*
 * common/mining/sequences/sequence_plan.h: the rules of one search at one threshold, which the
 * depth-first and the level-wise search share: which extensions are candidates, and which patterns
 * are reported.
 */
#pragma once

#include "common/mining/sequences/extension.h"
#include "common/mining/sequences/sequence_filter.h"

/* The maximum number of dense blocks of a site's index. Witnesses are counted only in those. */
enum { MAX_DENSE_BLOCK_COUNT = 64 };

/* The capacity of a path, which holds one item too many while the size limit is checked. */
enum { PATH_CAPACITY = SEQUENCE_MAX_PATTERN_SIZE + 1 };

typedef struct {
    Budget *budget;
    unsigned worker_count;
    /*
     * For closed and maximal patterns, `sink` receives an unfiltered superset of the result, which
     * has a super-pattern for each pattern that is not closed or not maximal.
     */
    PatternClass kind;
    SequenceSink *sink;
    SequenceFilter filter;
    uint32_t min_count;
    uint32_t max_size; /* The size of the patterns that are not extended. */
    bool has_multi_item_events, has_max_gap, has_witnesses;
    uint32_t column_count;
    uint32_t *column_items;  /* The id of each column's item in the sink's dictionary. */
    uint32_t *column_counts; /* The count of each column, in descending order. */
    ExtensionSet root_set;   /* The extensions of the empty pattern, which are all columns. */
    /* For each column, the frequent extensions of its one-item pattern; set by the search. */
    ExtensionSet *pair_sets;
    _Atomic uint64_t visited_count;
} SequencePlan;

/* A pattern in the search's notation and in the sink's notation. */
typedef struct {
    Extension extensions[PATH_CAPACITY];
    SequenceElement elements[PATH_CAPACITY];
} PatternPath;

/* Frees the arrays and the filter of `plan`. */
void sequence_plan_clear(SequencePlan *plan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SequencePlan, sequence_plan_clear)

/*
 * Assigns columns to the `item_count` items of the sink's dictionary, whose counts are
 * `item_counts`. Omits excluded items if they cannot affect the result.
 */
bool sequence_plan_assign_columns(SequencePlan *plan, const uint32_t *item_counts,
                                  uint32_t item_count);

/* Returns an upper bound on the number of blocks that sequence_plan_list_candidates() writes. */
static inline size_t sequence_plan_get_max_block_count(const SequencePlan *plan)
{
    return (size_t)EXTENSION_KIND_COUNT * plan->root_set.length;
}

/*
 * Writes to `candidates` the extensions to count for the pattern of the first `size` extensions of
 * `path`, and returns the number of blocks. `siblings` has the frequent extensions of the pattern's
 * parent. Unless `size` is 1, `plan->pair_sets` must be complete.
 */
uint32_t sequence_plan_list_candidates(const SequencePlan *plan, const Extension *path,
                                       uint32_t size, ExtensionSet siblings,
                                       ExtensionBlock *candidates);

/*
 * Passes the pattern of the first `size` extensions of `path` to the sink, unless the filter
 * rejects it. Returns false if the job has stopped.
 */
bool sequence_plan_report_pattern(const SequencePlan *plan, unsigned worker, PatternPath *path,
                                  uint32_t size, uint32_t count);

/* Cancels the job because a frequent pattern exceeds SEQUENCE_MAX_PATTERN_SIZE. Returns false. */
bool sequence_plan_reject_size(const SequencePlan *plan);

/*
 * Adds `count` to the number of frequent patterns that the search has visited, including those that
 * it does not report. Returns false if the job has stopped or that number exceeds its limit.
 */
bool sequence_plan_add_visited_count(SequencePlan *plan, uint64_t count);
