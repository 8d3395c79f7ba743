#include "proxy/watches/watch_limits.h"

#define FIELD(type, member) SETTING_##type, offsetof(WatchLimits, member)

const Setting watch_settings[] = {
    {"max-watches", FIELD(NUMBER, max_watches), "100"},
    {"max-patterns", FIELD(NUMBER, max_patterns), "200000"},
    {"max-log", FIELD(BYTES, max_log_bytes), "256M"},
    {"interval-ms", FIELD(NUMBER, interval_ms), "100"},
    {0},
};
