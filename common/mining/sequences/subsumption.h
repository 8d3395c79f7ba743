/* common/mining/sequences/subsumption.h: the selection of closed and maximal patterns. */
#pragma once

#include "common/mining/sequences/pattern_collector.h"

/*
 * Removes from `collector->patterns` each pattern that has a proper super-pattern in that list,
 * with the same count if `kind` is KIND_CLOSED. If `is_contiguous` is set, a super-pattern must
 * contain the pattern in consecutive events. Returns false if the job has stopped.
 */
bool subsumption_remove_patterns(PatternCollector *collector, PatternClass kind,
                                 bool is_contiguous);
