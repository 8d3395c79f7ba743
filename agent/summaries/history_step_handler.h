/*
 * agent/summaries/history_step_handler.h: the site side of STEP_HISTORY. See
 * common/mining/sketches/history_steps.h.
 */
#pragma once

#include "agent/summaries/summary_store.h"
#include "common/engine/site_job.h"

/* The data of the job whose history steps a handler executes. */
typedef struct {
    const char *dataset;
    /*
     * The snapshot_history_format_scope() of the job's query, or nullptr to reject the steps that
     * update cached results.
     */
    const char *scope;
    const char *version; /* The data version of `snapshot`. */
    Snapshot *snapshot;  /* The job's pinned baskets. */
    /* The value of snapshot_history_get_removal_count() from before `snapshot` was pinned. */
    uint64_t removal_count;
    /* If true, only steps that read summaries are allowed; otherwise those steps are rejected. */
    bool uses_summaries;
} HistoryJob;

/* Creates the handler of the history steps of `job`, for `SiteJob.history`. Copies `job`. */
[[nodiscard]] HistoryHandler history_step_handler_new(SummaryStore *summary_store,
                                                      const HistoryJob *job, Budget *budget);
