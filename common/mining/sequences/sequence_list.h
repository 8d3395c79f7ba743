/* common/mining/sequences/sequence_list.h: a list of sequential patterns or rules. */
#pragma once

#include "common/base/arena.h"
#include "common/mining/sequences/sequence_sink.h"

/* A pattern, or a rule whose consequent is the last element and whose antecedent is the rest. */
typedef struct {
    const SequenceElement *elements;
    uint32_t size, count;
    uint32_t antecedent_count, consequent_count; /* Both counts are zero except in a rule. */
    uint32_t last_item; /* The item of the last element, which sequence_list_add() sets. */
} SequencePattern;

/*
 * Initialize a list with `{.arena.budget = budget}`. A function that fails records the error in
 * that budget, which cancels the job.
 */
typedef struct {
    SequencePattern *patterns;
    size_t length, capacity;
    Arena arena; /* The arena owns the elements of all patterns. */
} SequenceList;

void sequence_list_clear(SequenceList *list);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SequenceList, sequence_list_clear)

/* Appends `pattern` to `list`, with a copy of its elements. */
bool sequence_list_add(SequenceList *list, const SequencePattern *pattern);

/*
 * Sorts `list` and retains the first `max_length` patterns, or all if `max_length` is zero.
 * Patterns rank by count, then fewer items, then elements. Rules first rank
 * by the sort measure of `result`, confidence and lift.
 */
bool sequence_list_rank(SequenceList *list, const QueryResult *result, size_t max_length);

/* Returns the counts from which the measures of `pattern`, a pattern of `result`, are computed. */
static inline RuleCounts sequence_pattern_get_counts(const SequencePattern *pattern,
                                                     const QueryResult *result)
{
    return (RuleCounts){.joint_count = pattern->count,
                        .antecedent = pattern->antecedent_count,
                        .consequent = pattern->consequent_count,
                        .baskets = result->baskets};
}

/* Returns the index of the first element after the event of `pattern` that starts at `start`. */
static inline uint32_t sequence_pattern_find_event_end(const SequencePattern *pattern,
                                                       uint32_t start)
{
    uint32_t end = start + 1;
    while (end < pattern->size && !sequence_element_is_event_start(pattern->elements[end]))
        end++;
    return end;
}

/* Returns whether `pattern` has at least two events, the last of which has one item. */
static inline bool sequence_pattern_has_rule_shape(const SequencePattern *pattern)
{
    return pattern->size > 1 &&
           sequence_element_is_event_start(pattern->elements[pattern->size - 1]);
}
