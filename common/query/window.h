/* common/query/window.h: the window of a stream that a query selects. */
#pragma once

#include "common/query/query.h"

/* Returns whether `query` has an option that applies only to streams. */
bool window_is_set(const Query *query);

/* Returns whether the window of `query` is relative to the time of the newest basket. */
bool window_is_relative(const Query *query);

/*
 * Replaces the relative window of `query` with an absolute time range. `newest_us` is the time of
 * the newest basket at any site, or INT64_MIN if there are no baskets. `newest_us` is clamped to
 * the current time, so that one basket with a future timestamp cannot move the window past all
 * other baskets.
 */
bool window_resolve(Query *query, int64_t newest_us, GError **error);

/*
 * Returns the start of the period of length `span_us` that contains `time_us`. Periods are aligned
 * to the Unix epoch.
 */
int64_t window_get_period_start(int64_t time_us, int64_t span_us);
