/*
 * common/mining/sketches/history_steps.h: the rounds that access data other than a job's pinned
 * baskets: the difference between those baskets and the baskets of an earlier job, and the
 * summaries of a stream.
 *
 * On failure, the functions record the error in the job's budget, which cancels the job.
 */
#pragma once

#include "common/engine/federation.h"
#include "common/mining/sketches/lossy_counter.h"
#include "common/protocol/round.h"

/* The operation name, as used in a site's policy, of a job that reads summaries but no baskets. */
#define HISTORY_SUMMARY "summary"

/* The prefix of the job names of watches, as it appears in the sites' logs. */
#define HISTORY_WATCH_JOB_PREFIX "watch-"

/* The first field of STEP_HISTORY. */
typedef enum {
    /*
     * Fields: a checkpoint's name and serial number. Advances the checkpoint to this job's baskets
     * and increments the serial number. The reply contains whether the site had the checkpoint, the
     * numbers of baskets that have entered and left the window since the checkpoint was set, and,
     * for a stream, the position of the job's last basket. A final field, which version 0.1.0
     * omits, is whether the site permits HISTORY_COUNT_DELTA.
     */
    HISTORY_ADVANCE_WINDOW,
    /*
     * Field: a WindowPart, which replaces the job's baskets in later steps. The reply contains the
     * part's basket count. A site rejects this step after HISTORY_COMPARE_VERSION.
     */
    HISTORY_SELECT_PART,
    /*
     * Field: whether itemsets are requested. The reply contains the stream's LossyCounter of items,
     * followed by its LossyCounter of itemsets if requested.
     */
    HISTORY_GET_COUNTERS,
    /*
     * No fields. Pins the stream's sample. The reply contains the sizes of the history and the
     * sample.
     */
    HISTORY_GET_SIZE,
    /*
     * Fields: a numerator and a denominator. Selects a sample of that fraction of the history for
     * later steps. The reply contains the sample's basket count.
     */
    HISTORY_SELECT_SAMPLE,
    /*
     * Field: a stream position that this site reported earlier. The baskets after that position
     * become WINDOW_PART_UNPROCESSED.
     */
    HISTORY_SELECT_AFTER_POSITION,
    /*
     * Fields: the data version and the hash of an earlier HISTORY_RETAIN_VERSION. Replies like
     * HISTORY_ADVANCE_WINDOW, with the baskets of that version in place of the checkpoint.
     */
    HISTORY_COMPARE_VERSION,
    /*
     * Fields: the maximum itemset size, a work limit, item names and the tracked itemsets. The
     * reply contains whether the work was within the limit, and if so, the nonzero counts of the
     * tracked itemsets in the added and in the expired baskets, and the maximum count of an
     * untracked itemset in the added baskets; see delta_steps.h.
     */
    HISTORY_COUNT_DELTA,
    /*
     * Field: the hash of a set of tracked itemsets. The site retains the job's baskets. After they
     * are deleted from the source, it counts only that set in them. The step has no reply.
     */
    HISTORY_RETAIN_VERSION,
} HistoryStep;

typedef enum {
    WINDOW_PART_ALL,
    WINDOW_PART_ADDED,
    WINDOW_PART_EXPIRED,
    WINDOW_PART_UNPROCESSED,
    N_WINDOW_PARTS
} WindowPart;

/* The change in a window since its last checkpoint (bookmark). */
typedef struct {
    Federation *federation;
    /* Whether every site had the window's checkpoint. If false, only WINDOW_PART_ALL is valid. */
    bool has_bookmark;
    uint32_t basket_counts[N_WINDOW_PARTS];
    WindowPart selected_part;
    uint64_t *positions; /* The stream position of each site's last basket. */
    /* The Site pointers at which baskets were added or have expired. */
    GPtrArray *changed_sites;
    bool permits_delta_steps;    /* Whether every site permits the steps of delta_steps.h. */
    bool permits_part_selection; /* Whether every site can select each WindowPart. */
} WindowDelta;

void history_steps_clear_delta(WindowDelta *delta);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WindowDelta, history_steps_clear_delta)

/* Initializes `round` for `group`, and starts `step`, whose fields the caller appends. */
Buffer *history_steps_begin_step(Round *round, SiteGroup *group, HistoryStep step);

/* Adds the numbers of rounds and bytes of `subgroup` to those of `group`. */
void history_steps_add_traffic(SiteGroup *group, const SiteGroup *subgroup);

/* Runs HISTORY_RETAIN_VERSION at every site. */
bool history_steps_retain_versions(Federation *federation, const char *itemsets_hash);

/*
 * Fills in `delta` with the change since the data of `previous_sites`, which has one element per
 * open site and was retained under `itemsets_hash`. Sends a step only to the sites whose version
 * differs.
 */
bool history_steps_compare_versions(WindowDelta *delta, Federation *federation,
                                    const ResultSite *previous_sites, const char *itemsets_hash);

/*
 * Advances the checkpoint `bookmark_name` to the job's baskets and fills in `delta`. `positions`
 * must have one element per site, and must outlive `delta`.
 */
bool history_steps_advance_bookmark(WindowDelta *delta, Federation *federation,
                                    const char *bookmark_name, uint64_t serial_number,
                                    uint64_t *positions);

/*
 * Determines WINDOW_PART_UNPROCESSED from the `positions` of an earlier WindowDelta. Unlike a
 * window checkpoint, stream positions remain valid across restarts.
 */
bool history_steps_find_unprocessed(WindowDelta *delta, const uint64_t *positions);

/*
 * Returns the federation's miner, restricted to `part`, or nullptr on failure. Updates the basket
 * counts in the sites' states.
 */
Miner *history_steps_select_part(WindowDelta *delta, WindowPart part);

/*
 * Sums the sites' item counters into sums[0] and, if `n_sums` is 2, their itemset counters into
 * sums[1]. The caller frees the counters in `sums`.
 */
bool history_steps_sum_counters(Federation *federation, LossyCounter **sums, size_t n_sums);

/*
 * Restricts the federation to the largest sample that covers the same fraction of each site's
 * history.
 */
bool history_steps_select_sample(Federation *federation, uint64_t *n_history_baskets);
