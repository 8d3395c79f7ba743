/*
 * agent/workers/candidate_merger.h: builds a site's reply to STEP_EXTEND from the replies of its
 * buckets.
 *
 * For a prefix class with more than MAX_DENSE_COLUMNS columns, a site must report the exact count
 * of each column whose count exceeds the site's local slack. The site divides that slack among its
 * buckets, as the proxy divides slack among sites, so at least one bucket reports each such column.
 * Columns that not every bucket reported are recounted.
 */
#pragma once

#include "agent/workers/parsed_step.h"
#include "agent/workers/reducers.h"

/* The parameters of the search, from its STEP_PLAN_SEARCH. */
typedef struct {
    uint32_t n_columns;
    bool has_witnesses;
    /* The site's share of the global slack: the count up to which the site may omit a candidate. */
    uint32_t local_slack;
    Slack slack; /* The division of `local_slack` among the site's buckets. */
} DistributedPlan;

typedef struct CandidateMerger CandidateMerger;

/*
 * Creates a merger for `step`. Returns nullptr, with the error recorded in `budget`, if `step` is
 * malformed or `budget` is exhausted or cancelled.
 */
[[nodiscard]] CandidateMerger *candidate_merger_new(const DistributedPlan *plan,
                                                    const ParsedStep *step, Budget *budget);
void candidate_merger_free(CandidateMerger *merger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CandidateMerger, candidate_merger_free)

/* Adds the `reply` of one bucket to the CandidateMerger `context`. Used as a ReplyHandler. */
void candidate_merger_add_reply(void *context, uint32_t n_baskets, ByteReader *reply);

/*
 * Writes a STEP_RECOUNT to `recount`, unless all counts are already exact. Must be called after the
 * last reply is added.
 */
void candidate_merger_plan_recount(CandidateMerger *merger, Buffer *recount);

/*
 * Writes the site's reply. `recount_sums` holds the summed replies to the STEP_RECOUNT, if one was
 * sent.
 */
void candidate_merger_write_reply(CandidateMerger *merger, const CountVector *recount_sums,
                                  CountEncoding encoding, Buffer *reply);
