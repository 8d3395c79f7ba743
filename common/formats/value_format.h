/*
 * common/formats/value_format.h: locale-independent formatting of numbers and times, shared by all
 * output formats.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

enum { TEXT_NUMBER_BYTES = 32 };

/*
 * Each number formatter writes at most TEXT_NUMBER_BYTES without a NUL terminator, and returns the
 * end of its output.
 */
char *value_format_integer(char *out, uint64_t value);

/*
 * Formats the finite `value` in a syntax valid for JSON, XML Schema and spreadsheets. Parsing the
 * output yields exactly `value`.
 */
char *value_format_double(char *out, double value);

/*
 * Formats the finite `value` with `decimals` decimal places, or in exponent notation if it is very
 * small or very large.
 */
char *value_format_rounded(char *out, double value, unsigned decimals);

/*
 * Formats `unix_us` as ISO 8601 in UTC, with a resolution of one second. Free the result with
 * g_free().
 */
char *value_format_time(int64_t unix_us);

/* Returns the number of terminal columns that the UTF-8 `text` occupies. */
size_t value_format_get_display_width(const char *text);
