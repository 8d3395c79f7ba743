/*
 * common/mining/sketches/delta_steps.h: both sides of HISTORY_COUNT_DELTA, with which the proxy
 * updates a set of tracked itemsets. Only the changed sites receive the step, and nothing in it
 * depends on their baskets.
 *
 * On failure, the functions record the error in the job's budget, which cancels the job.
 */
#pragma once

#include "common/dataset/snapshot.h"
#include "common/mining/sketches/history_steps.h"

/* The inputs and outputs of delta_steps_count_delta(). */
typedef struct {
    ItemsetList *tracked_itemsets; /* A downward-closed set, whose counts the step updates. */
    const Buffer *packed_itemsets; /* The delta_steps_pack_itemsets() of `tracked_itemsets`. */
    uint32_t max_size;
    int64_t max_work; /* The limit on the work at the sites, in bitmap words. */
    /*
     * Receives an upper bound on the count in the added baskets of each untracked itemset of up to
     * `max_size` items.
     */
    uint32_t max_untracked_count;
} DeltaCount;

/* Appends `items` and the itemsets of `list`, without their counts, to `out`. */
void delta_steps_pack_itemsets(const Dictionary *items, const ItemsetList *list, Buffer *out);

/* Returns the SHA-256 of the output of delta_steps_pack_itemsets(). Free it with g_free(). */
char *delta_steps_hash_itemsets(const uint8_t *packed_itemsets, size_t size);

/* Runs HISTORY_COUNT_DELTA. Also returns false if the work would exceed `delta_count->max_work`. */
bool delta_steps_count_delta(WindowDelta *window_delta, DeltaCount *delta_count);

/*
 * Executes HISTORY_COUNT_DELTA at a site. Sets the error flag of `step` if it is malformed, or if
 * `permitted_hash` is neither nullptr nor the hash of the step's itemsets.
 */
void delta_steps_handle_count_delta(const Snapshot *added_baskets, const Snapshot *expired_baskets,
                                    const char *permitted_hash, ByteReader *step, Buffer *reply,
                                    Budget *budget);
