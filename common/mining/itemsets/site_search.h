/*
 * common/mining/itemsets/site_search.h: the site side of a multi-site itemset search; see
 * common/protocol/steps.h.
 */
#pragma once

#include "common/crypto/digest.h"
#include "common/mining/itemsets/root_projection.h"
#include "common/protocol/count_vector.h"
#include "common/protocol/steps.h"

typedef struct SiteSearch SiteSearch;

/*
 * Creates the search state. `local_slack` is this site's share of the global slack. Returns nullptr
 * if `budget` is exhausted or the job is cancelled.
 */
[[nodiscard]] SiteSearch *site_search_new(const Snapshot *snapshot, const RootRequest *request,
                                          PatternClass kind, uint32_t local_slack,
                                          unsigned n_threads, Budget *budget);
void site_search_free(SiteSearch *search);

/*
 * These functions handle STEP_EXTEND and STEP_RECOUNT, and are thread-safe. If `step` is malformed,
 * they set its error flag. Other errors are recorded in the budget, which cancels the job.
 */
void site_search_extend(SiteSearch *search, ByteReader *step, CountEncoding encoding,
                        Buffer *reply);
void site_search_recount(SiteSearch *search, ByteReader *step, CountEncoding encoding,
                         Buffer *reply);

typedef void (*CountConsumer)(void *context, const Digest *origin_digest,
                              const CountVector *counts);

/*
 * Handles STEP_EXTEND for a masked job: passes every count to `consume_counts`. Each count depends
 * only on the baskets, not on the site's representation of the baskets. `origin_digest` is the
 * digest of the step; `consume_counts` receives it combined with the provenance digests of the
 * batches that the step read.
 */
void site_search_extend_dense(SiteSearch *search, ByteReader *step, Digest origin_digest,
                              CountConsumer consume_counts, void *context);
