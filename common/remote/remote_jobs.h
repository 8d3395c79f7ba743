/* common/remote/remote_jobs.h: submits, monitors and fetches the jobs of a proxy's queue. */
#pragma once

#include "common/formats/data_table.h"
#include "common/remote/proxy_client.h"

/* The indexes of the columns that identify a job in a table of jobs. */
enum { JOB_COLUMN_ID = 0, JOB_COLUMN_DATASET = 8, JOB_COLUMN_QUERY = 9 };

/* Returns a table of the jobs on `dataset`, or on all datasets if `dataset` is nullptr. */
DataTable *remote_jobs_list(ProxyClient *client, const char *dataset, Budget *budget,
                            GError **error);

/* Queues a validated `query`, and returns a table whose only row is the new job. */
DataTable *remote_jobs_submit(ProxyClient *client, const char *dataset, const Query *query,
                              int priority, Budget *budget, GError **error);

/* An operation on the job `id`. It returns a table whose only row is the job's resulting state. */
typedef DataTable *JobOperation(ProxyClient *client, const char *id, Budget *budget,
                                GError **error);
JobOperation remote_jobs_get, remote_jobs_cancel, remote_jobs_delete;

/*
 * Waits until the job has ended, and fails unless the job has succeeded. Updates the progress
 * counters of `budget`. Cancelling `budget` leaves the job running.
 */
JobOperation remote_jobs_wait;

/*
 * Returns at most `limit` patterns from position `offset` of the result of the finished job `id`.
 * A `limit` of zero selects all remaining patterns.
 */
QueryResult *remote_jobs_fetch(ProxyClient *client, const char *id, int64_t offset, int64_t limit,
                               Budget *budget, GError **error);
