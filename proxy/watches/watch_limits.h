/* proxy/watches/watch_limits.h: settings of the [watches] section. */
#pragma once

#include "common/config/settings.h"

typedef struct WatchLimits {
    uint64_t max_watches, max_patterns, max_log_bytes, interval_ms;
} WatchLimits;

extern const Setting watch_settings[];
