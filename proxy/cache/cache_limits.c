#include "proxy/cache/cache_limits.h"

const Setting cache_settings[] = {
    {"cache-size", SETTING_BYTES, offsetof(CacheLimits, max_bytes), "1G"},
    {"cache-memory", SETTING_BYTES, offsetof(CacheLimits, memory_bytes), "256M"},
    {"half-life", SETTING_NUMBER, offsetof(CacheLimits, half_life_s), "86400"},
    {"refresh-check", SETTING_NUMBER, offsetof(CacheLimits, refresh_interval_s), "2"},
    {0},
};
