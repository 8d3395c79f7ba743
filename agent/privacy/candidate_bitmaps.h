/*
 * agent/privacy/candidate_bitmaps.h: matches listed candidates against blocks of baskets, by
 * intersecting one bitmap per item. The time is proportional to the number of candidates, so this
 * is faster than the trie unless there are many rare candidates.
 */
#pragma once

#include "agent/privacy/candidate_trie.h"
#include "agent/privacy/unit_table.h"

/*
 * Adds to `totals` the number of baskets of `units` that contain each listed candidate of `trie`.
 * Unless `match_counts` is nullptr, adds to it the number of candidates in each basket. Fails if
 * `budget` is stopped. The memory use depends only on `trie`.
 */
[[nodiscard]] bool candidate_bitmaps_count(const CandidateTrie *trie, const UnitTable *units,
                                           uint64_t *totals, uint64_t *match_counts,
                                           Budget *budget);
