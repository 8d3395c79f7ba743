/* common/sources/time_of_day.h: the canonical text of a typed time without a date. */
#pragma once

#include "common/sources/connectors/column_type.h"

/*
 * Formats the non-negative `time_us` in `buffer` as HH:MM:SS, with microseconds unless they are
 * zero. The hours may exceed 23.
 */
[[nodiscard]] Cell time_of_day_format(int64_t time_us, ValueBuffer *buffer);
