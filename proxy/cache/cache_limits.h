/* proxy/cache/cache_limits.h: the configured limits of the result cache. */
#pragma once

#include "common/config/settings.h"

typedef struct {
    uint64_t max_bytes, memory_bytes, half_life_s, refresh_interval_s;
} CacheLimits;

/* Settings of the [cache] section. */
extern const Setting cache_settings[];
