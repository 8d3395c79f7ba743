/*
 * common/append/event_rows.h: converts table rows to events, each with a key, a time, items and
 * fields.
 */
#pragma once

#include "common/events/batch.h"
#include "common/text/rows.h"

/* The text format of events. Unset options are nullptr. */
typedef struct {
    char *delimiter;
    char *columns; /* Header line to use for input that has none. */
    char *key_column, *time_column;
    GStrv item_columns, field_columns;
    char *item_separator;
    GStrv filter_conditions;
    char *date_order, *decimal_mark;
} EventFormat;

/*
 * Returns whether `format` names any column. Without named columns, each cell of a row is an item,
 * and the input has no header.
 */
bool event_format_has_columns(const EventFormat *format);

/*
 * Validates `format`, and sets `*delimiter` to the configured delimiter, or to zero if none is
 * configured. Fails with ERROR_BAD_REQUEST.
 */
bool event_format_check(const EventFormat *format, char *delimiter, GError **error);

typedef struct EventRows EventRows;

/*
 * Creates a converter. `format` must have passed event_format_check(). `format` and `writer` must
 * outlive the result.
 */
[[nodiscard]] EventRows *event_rows_new(const EventFormat *format, BatchWriter *writer);
void event_rows_free(EventRows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventRows, event_rows_free)

/*
 * Resolves the format's columns against the header `names`. Must be called once, before any row, if
 * the format names columns.
 */
bool event_rows_set_header(EventRows *rows, Row names, GError **error);

/* Returns whether any cell of `row` equals a column name. */
bool event_rows_has_any_name(const EventRows *rows, Row row);

/*
 * Converts `row` to an event and adds the event to the batch writer. On failure no event is
 * written.
 */
bool event_rows_add(EventRows *rows, Row row, GError **error);
