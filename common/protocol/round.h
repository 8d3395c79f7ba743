/*
 * common/protocol/round.h: one round, in which every site receives the same step and replies to it.
 */
#pragma once

#include "common/protocol/count_vector.h"
#include "common/protocol/site.h"
#include "common/protocol/steps.h"

/*
 * The open sites that participate in one job. Any thread may start a round (one step sent to all
 * sites) on the group.
 */
typedef struct SiteGroup {
    Site **sites;
    uint32_t n_sites;
    uint32_t n_baskets;
    Budget *budget;
    _Atomic uint64_t n_rounds, wire_bytes;
    /* The duration of the shortest round so far, as an estimate of latency. */
    _Atomic int64_t min_round_trip_us;
    /*
     * Whether the dataset is private. The following fields are set only for a private dataset; see
     * masked_rounds.h.
     */
    bool is_masked;
    uint64_t max_masked_bytes;
    _Atomic uint64_t next_serial_number;
} SiteGroup;

/*
 * Per-thread step and reply buffers, reused across rounds. On failure, the round functions record
 * the error in `group->budget`, which cancels the job.
 */
typedef struct {
    SiteGroup *group;
    Buffer step;
    Buffer *replies;
    ByteReader *readers; /* One reader for each entry of `replies`. */
    SiteCall **calls;
    unsigned masked_width;
    StepCode code; /* The code of `step`, for error messages. */
} Round;

void round_init(Round *round, SiteGroup *group);
void round_clear(Round *round);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Round, round_clear)

/* Starts a new step, whose fields the caller appends to the buffer returned. */
Buffer *round_begin(Round *round, StepCode code);

/*
 * Sets `max_count` as the upper bound on every total of the current step, which may reduce the size
 * of masked replies.
 */
void round_set_max_total_count(Round *round, uint32_t max_count);

/*
 * If a site of `group` lacks `capability`, records an error with the site's name in the group's
 * budget, which cancels the job. Returns whether every site has `capability`.
 */
bool site_group_require_capability(SiteGroup *group, Capability capability);

/* Sends the step to all sites, and then waits for the reply of each site. */
bool round_run(Round *round);

/*
 * If the error flag of any reply reader is set, records an error for the first such site in the
 * group's budget, which cancels the job. Returns whether the job can continue.
 */
bool round_check_replies(Round *round);

/* Sets `sums` to the sum of the vectors of `length` counts at the readers' positions. */
bool round_sum(Round *round, size_t length, CountVector *sums);

/*
 * Sets `sums` to the sum of the sites' unmasked vectors of `length` counts. The entries at
 * `size_indexes` (an array of size_t) are memory sizes, so they may exceed the site's basket count.
 */
bool round_sum_with_sizes(Round *round, size_t length, const GArray *size_indexes,
                          CountVector *sums);
