/* proxy/scripts/process_limits.h: the configured limits of script runs. */
#pragma once

#include "proxy/scripts/script.h"

typedef struct {
    ScriptLimits script;
    uint64_t timeout_s, max_output_bytes, max_requests, retained_run_count, change_interval_s;
} ProcessLimits;
