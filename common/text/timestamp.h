/* common/text/timestamp.h: parses date and time cells, and detects the order of day and month. */
#pragma once

#include "common/text/rows.h"

typedef enum { DATE_ORDER_UNKNOWN, DATE_ORDER_DMY, DATE_ORDER_MDY, DATE_ORDER_YMD } DateOrder;

/*
 * The date format state of one column or file. While `order` is unknown, 01/02/2024 is parsed as
 * day first.
 */
typedef struct {
    DateOrder order;
    /* The field orders observed so far, while `order` is unknown. */
    bool has_day_first_date, has_month_first_date;
    char ambiguous_date[16]; /* A date that is valid in both orders, or "". */
} DateStyle;

/*
 * Parses a date with an optional time and zone, such as "2024-03-01T08:30:00+01:00", "20240301",
 * "1.3.2024 8:30", "3/1/2024 8:30 PM" or "Fri, 1 Mar 2024", or a Unix time in s, ms, us or ns. Sets
 * `*time_us` to microseconds since 1970. A time without a zone is interpreted as UTC. Fails with
 * ERROR_BAD_DATA.
 */
bool timestamp_parse(Cell cell, DateStyle *style, int64_t *time_us, GError **error);

/* Merges the observations of `source` into `style`. */
void date_style_merge(DateStyle *style, const DateStyle *source);

/*
 * Determines `style->order` from the observed dates, or fails if the observations are contradictory
 * or ambiguous. Sets `*needs_reparse` if some dates were parsed with day and month swapped.
 */
bool date_style_resolve(DateStyle *style, bool *needs_reparse, GError **error);
