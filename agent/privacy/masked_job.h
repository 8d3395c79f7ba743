/*
 * agent/privacy/masked_job.h: the site side of one query on a private dataset.
 *
 * A reply's mask is derived from everything that determines the meaning of its counts: the member
 * list, the catalog, the query, a new nonce from every site, the current level and plan, the steps
 * that created the prefix classes that it reads, and the bytes of the step itself. If sites
 * received different inputs, their masks do not cancel. Each step serial number is accepted only
 * once, so no mask is reused.
 */
#pragma once

#include "agent/privacy/aggregation_group.h"
#include "common/protocol/step_executor.h"
#include "common/query/query.h"

/* Creates an executor like site_job_new(). All items of `snapshot` must be in the catalog of
 * `group`. */
[[nodiscard]] StepExecutor *masked_job_new(AggregationGroup *group, const Query *query,
                                           Snapshot *snapshot, unsigned thread_count,
                                           Budget *budget, GError **error);
