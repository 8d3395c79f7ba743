/* common/query/query_time.h: the parser and the option type for times in options. */
#pragma once

#include "common/query/query_value.h"

/* The value type of a TimeBound field. */
extern const ValueType value_time;

/*
 * Parses the ISO 8601 or XML Schema date or time `text`, which is in UTC unless it has an offset.
 * Other formats are rejected, because a date such as 01/02/2024 is ambiguous without the other rows
 * that a data file provides.
 */
bool query_time_parse(const char *text, int64_t *unix_us);

/* Returns `bound` as ISO 8601 in UTC, or nullptr if it is not set. Free with g_free(). */
char *query_time_format(TimeBound bound);
