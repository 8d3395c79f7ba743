#include "proxy/jobs/queue_limits.h"

const Setting queue_settings[] = {
    {"max-running", SETTING_NUMBER, offsetof(QueueLimits, max_running_jobs), "2"},
    {"max-queued", SETTING_NUMBER, offsetof(QueueLimits, max_queued_jobs), "1000"},
    {"keep-jobs", SETTING_NUMBER, offsetof(QueueLimits, expiry_s), "604800"},
    {"result-space", SETTING_BYTES, offsetof(QueueLimits, max_result_bytes), "4G"},
    {0},
};
