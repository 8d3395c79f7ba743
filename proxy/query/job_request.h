/* proxy/query/job_request.h: the arguments of one execution of a query. */
#pragma once

#include "common/knowledge/knowledge.h"

/*
 * The source of a job request. Only ORIGIN_CALL counts against max-jobs; the queue and the cache
 * refresher limit their own concurrency.
 */
typedef enum { ORIGIN_CALL, ORIGIN_QUEUE, ORIGIN_CACHE } JobOrigin;

typedef struct {
    const char *user;
    const char *dataset; /* The dataset name. May be nullptr if the proxy has only one dataset. */
    const Query *query;
    const char *request_id; /* Client-chosen id of the request, or nullptr. */
    Budget *budget;         /* The job's resource budget, created by runner_new_budget(). */
    JobOrigin origin;
    const char *job_name; /* Job name for the logs of the proxy and the sites, or nullptr. */
    /* Optional. Receives the result in result_pack() format, unless the query has a save target. */
    GBytes **packed;
    /* Optional. Receives the result, with its "saved as" note, before the save is committed. */
    const SaveHook *save_hook;
    /*
     * Whether the request may be repeated under the same job name, in which case its result is
     * saved only once.
     */
    bool is_retryable;
    /* Whether to rank the result within the scheduled job, so that ranking can wait for memory. */
    bool needs_ranking;
} JobRequest;
