/* common/sources/reading_fit.h: tests one candidate reading of a table against the sampled data. */
#pragma once

#include "common/sources/table_reading.h"

/* The evidence for a reading, in ascending order of strength. */
typedef enum {
    FIT_NONE,
    FIT_POSSIBLE, /* The data neither contradicts nor supports the reading. */
    FIT_SHAPE,    /* The lengths of the rows, or the options, support the reading. */
    FIT_NAMES,    /* The column names support the reading. */
    FIT_VALUES,   /* The cells make sense only under the reading, as zeros and ones do. */
} ReadingFit;

/*
 * Returns the evidence for reading `shape` with `layout` and `has_header`, or FIT_NONE if there is
 * no positive evidence.
 */
ReadingFit reading_fit_find_support(const TableShape *shape, TableLayout layout, bool has_header);

/* Returns whether the sampled data is consistent with `reading`. */
bool reading_fit_is_possible(const TableReading *reading);

/*
 * Returns whether each row of `shape` consists of one or two ascending ids and an item, and
 * adjacent rows share their ids.
 */
bool reading_fit_has_grouped_rows(const TableShape *shape);

/* Returns whether at least half of the columns of `shape` contain only booleans. */
bool reading_fit_has_mostly_flags(const TableShape *shape);

/* Returns the only column of `body` that contains lists, or else NO_COLUMN. */
size_t reading_fit_find_list_column(const TableBody *body);
