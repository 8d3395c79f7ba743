/*
 * proxy/cache/incremental_miner.h: maintains the exact frequent itemsets of changing data, for
 * watches and for cached results.
 *
 * The miner tracks a downward-closed set of itemsets with exact counts, and an upper bound on the
 * count of any untracked itemset. While that bound is below the minimum count, no untracked itemset
 * can be frequent. An update counts only the baskets that were added or have expired. It raises the
 * bound by the maximum count of an untracked itemset in the added baskets. No site receives an
 * itemset that depends on another site's added baskets.
 */
#pragma once

#include "common/mining/sketches/history_steps.h"

typedef struct IncrementalMiner IncrementalMiner;

/* The minimum count and maximum size that the tracked itemsets must cover. */
typedef struct {
    uint32_t min_count, max_size;
} TrackingThreshold;

/*
 * Mines the window at half of `threshold`, and tracks at most `max_itemsets` itemsets. On failure,
 * this function and the others in this header record the error in the federation's budget, which
 * cancels the job.
 */
[[nodiscard]] IncrementalMiner *
incremental_miner_new(WindowDelta *window_delta, TrackingThreshold threshold, size_t max_itemsets);

/* Tracks the itemsets of `basis`, an unconstrained itemset tree that took `mining_us` to mine. */
[[nodiscard]] IncrementalMiner *incremental_miner_new_from_basis(const QueryResult *basis,
                                                                 int64_t mining_us);
void incremental_miner_free(IncrementalMiner *incremental_miner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(IncrementalMiner, incremental_miner_free)

/* Returns the delta_steps_hash_itemsets() of the tracked itemsets. Free it with g_free(). */
char *incremental_miner_hash_itemsets(const IncrementalMiner *incremental_miner);

bool incremental_miner_covers_threshold(const IncrementalMiner *incremental_miner,
                                        TrackingThreshold threshold);

/*
 * Updates the tracked counts with the baskets that entered and left the window. Returns false if an
 * untracked itemset could now meet `threshold`, or if mining is estimated to be faster; the caller
 * must then free `incremental_miner`.
 */
bool incremental_miner_apply_delta(IncrementalMiner *incremental_miner, WindowDelta *window_delta,
                                   TrackingThreshold threshold);

/*
 * Returns the tracked itemsets whose counts reach `min_count` and exceed the upper bound on
 * untracked counts, as the `basis` argument of subsumption_derive_result().
 */
QueryResult *incremental_miner_build_basis(const IncrementalMiner *incremental_miner,
                                           WindowDelta *window_delta, uint32_t min_count);
