/*
 * common/query/rule_sequence.h: the rules of a query in rank order, produced in passes that each
 * hold only a part of the rules in memory.
 */
#pragma once

#include "common/query/pattern.h"

typedef struct RuleSequence RuleSequence;

/*
 * An implementation embeds this struct as its first member. All methods except `free` require the
 * query's result to exist. On failure, a method records the error in the result's budget.
 */
struct RuleSequence {
    /*
     * Sorts the rules that follow those of the previous pass, and returns their number. Returns
     * zero after the last rule, or if the job is stopped.
     */
    size_t (*run_pass)(RuleSequence *sequence);
    /*
     * Returns `n_rules` rules of the current pass from index `start`, or nullptr on failure. The
     * rules are valid until the next call with the same `worker`. Workers may call concurrently.
     */
    const Rule *(*read_rules)(RuleSequence *sequence, unsigned worker, size_t start,
                              size_t n_rules);
    void (*free)(RuleSequence *sequence);
};
