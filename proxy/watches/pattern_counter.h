/*
 * proxy/watches/pattern_counter.h: counts patterns, specified as text, in one WindowPart of a
 * sliding window update.
 */
#pragma once

#include "common/mining/sketches/history_steps.h"

/*
 * Returns the count of each pattern at each site, which the caller frees with budget_free(). A rule
 * is counted as the union of its antecedent and consequent. Returns nullptr if the federation's
 * budget is stopped.
 */
uint32_t *pattern_counter_count_patterns(WindowDelta *window_delta, WindowPart part,
                                         const char *const *patterns, size_t n_patterns);
