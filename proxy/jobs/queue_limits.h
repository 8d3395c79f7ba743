/* proxy/jobs/queue_limits.h: the configured limits of the job queue. */
#pragma once

#include "common/config/settings.h"

typedef struct {
    uint64_t max_running_jobs, max_queued_jobs, expiry_s, max_result_bytes;
} QueueLimits;

/* Settings of the [queue] section. */
extern const Setting queue_settings[];
