#include "common/query/window.h"

#include "common/base/error.h"

/* 1000-01-01, the earliest time that a query can express. */
constexpr int64_t MIN_TIME_US = -30610224000000000;

bool window_is_relative(const Query *query)
{
    return query->window.sliding_span_s != 0 || query->window.tumbling_span_s != 0;
}

bool window_is_set(const Query *query)
{
    return query->window.last != 0 || window_is_relative(query);
}

int64_t window_get_period_start(int64_t time_us, int64_t span_us)
{
    return time_us - (time_us % span_us + span_us) % span_us;
}

bool window_resolve(Query *query, int64_t newest_us, GError **error)
{
    if (!window_is_relative(query))
        return true;
    const Window *window = &query->window;
    int64_t span_us =
        (int64_t)MAX(window->sliding_span_s, window->tumbling_span_s) * G_USEC_PER_SEC;
    int64_t end_us = newest_us != INT64_MIN ? MIN(newest_us, g_get_real_time()) + 1 : 0;
    int64_t n_spans = window->sliding_span_s != 0 ? 1 : MAX(window->period_offset, 1);
    if (window->tumbling_span_s != 0)
        end_us = window_get_period_start(end_us - 1, span_us);
    if (n_spans > (end_us - MIN_TIME_US) / span_us)
        return error_set(error, ERROR_BAD_REQUEST, "the window begins before the year 1000");
    query->from = (TimeBound){true, end_us - n_spans * span_us};
    query->before = (TimeBound){true, query->from.unix_us + span_us};
    if (window->sliding_span_s != 0)
        query->before.unix_us = MAX(query->before.unix_us, newest_us + 1);
    query->window = (Window){0};
    return true;
}
