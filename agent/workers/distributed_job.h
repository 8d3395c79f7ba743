/* agent/workers/distributed_job.h: the StepExecutor that reduces the replies of workers. */
#pragma once

#include "common/dataset/snapshot.h"
#include "common/protocol/step_executor.h"
#include "common/query/query.h"

/*
 * Creates an executor on `*snapshot`, which must be partitioned, and adds a reference to `budget`.
 * On success, replaces the reference in `*snapshot` with one to the item counts within the query's
 * time range.
 */
[[nodiscard]] StepExecutor *distributed_job_new(Snapshot **snapshot, const Query *query,
                                                Budget *budget, GError **error);
