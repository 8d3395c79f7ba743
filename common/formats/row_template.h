/*
 * common/formats/row_template.h: the layout of one output row, as literal text interleaved with
 * columns.
 *
 * A format describes its row once. Items and names are also escaped only once, so writing millions
 * of rows only copies bytes and formats numbers.
 */
#pragma once

#include "common/formats/escape.h"
#include "common/formats/list_formatter.h"
#include "common/formats/row_encoder.h"

typedef struct RowStyle {
    EscapeFunction escape_item, escape_site;
    const char *item_separator, *row_separator;
    /* The strings written for infinity and NaN, each shorter than TEXT_NUMBER_BYTES. */
    const char *infinity_text, *nan_text;
    /* Whether to round numbers, show ratios as percentages, and show labels with items. */
    bool is_human_readable;
    const char *event_separator; /* The text between two itemsets of a COLUMN_EVENTS. */
} RowStyle;

typedef struct RowTemplate RowTemplate;

/*
 * Creates an empty row template for `result`. `result` and `style` are
 * borrowed. Takes ownership of `list_formatter`, which is nullptr unless `result` has structured
 * lists.
 */
[[nodiscard]] RowTemplate *row_template_new(const QueryResult *result, const RowStyle *style,
                                            ListFormatter *list_formatter);
void row_template_free(RowTemplate *row_template);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RowTemplate, row_template_free)

/*
 * Returns the literal text at the current end of the row. The caller may append to the returned
 * string until the next row_template_add_column().
 */
GString *row_template_get_literal(RowTemplate *row_template);

/* Adds a column. A number or a site name is right-aligned in `width` characters. */
void row_template_add_column(RowTemplate *row_template, const Column *column, size_t width);

/*
 * Adds the literal `text`, followed by a column of `kind`. `kind` must not require Column.name or
 * Column.index.
 */
void row_template_add_prefixed_column(RowTemplate *row_template, const char *text, ColumnKind kind);

/* Adds an item list column in which each item that has a label is replaced by the label. */
void row_template_add_labels(RowTemplate *row_template, const Column *column);

/*
 * Returns the width that `column` needs in the rows of `sample`. `column` must not be a list, and
 * the style must be human-readable.
 */
size_t row_template_get_column_width(const RowTemplate *row_template, const Column *column,
                                     const PatternBatch *sample);
