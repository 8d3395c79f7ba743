/*
 * agent/workers/dispatch.h: executes one step as one task per bucket, and delivers each bucket's
 * reply exactly once.
 */
#pragma once

#include "agent/workers/messages.h"
#include "agent/workers/partitioned_snapshot.h"

/*
 * Callback that receives each bucket's `reply` as it arrives. To report an error, the callback sets
 * the error flag of `reply` or calls budget_stop().
 */
typedef void (*ReplyHandler)(void *context, uint32_t n_baskets, ByteReader *reply);

/*
 * Runs a task on every bucket of `partitions`. `task_template` has all fields set except the bucket
 * and the reply subject. On failure, records the error in `budget`, which cancels the job.
 */
bool dispatch_run_tasks(const PartitionedSnapshot *partitions, WorkerTask task_template,
                        ReplyHandler on_reply, void *context, Budget *budget);
