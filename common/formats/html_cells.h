/* common/formats/html_cells.h: formats the patterns, values and headings of a report as HTML. */
#pragma once

#include "common/formats/columns.h"

/* The part of a ranked result that a report shows. */
typedef struct {
    const QueryResult *result;
    const GArray *columns;                 /* Array of Column, starting with the list columns. */
    size_t row_count;                      /* The number of patterns in the report's table. */
    const char *pattern_noun, *input_noun; /* Singular nouns, such as "rule" and "basket". */
} HtmlReport;

static inline const Column *html_report_get_column(const HtmlReport *report, size_t index)
{
    return &g_array_index(report->columns, Column, index);
}

/* Returns the value of the non-list `column` for the pattern at index `row`. */
double html_report_get_value(const HtmlReport *report, const Column *column, size_t row);

/* Appends `text` to `out` in a bdi element, so that it cannot reorder the surrounding text. */
void html_append_text(GString *out, const char *text);

/* Appends `value` to `out` with `decimal_count` decimal places and thousands separators. */
void html_append_number(GString *out, double value, unsigned decimal_count);

/* Appends `count` and `noun` to `out`, in the form "1 site" or "1,200 sites". */
void html_append_count(GString *out, uint64_t count, const char *noun);

/* Appends the title of the non-list `column` to `out`. */
void html_append_heading(GString *out, const Column *column);

/* Appends the value of the non-list `column` for the pattern at index `row` to `out`. */
void html_append_cell(GString *out, const HtmlReport *report, const Column *column, size_t row);

/*
 * Appends the pattern at index `row` to `out`, with the labels of its items. If the result has no
 * list column, its first column identifies the row.
 */
void html_append_pattern(GString *out, const HtmlReport *report, size_t row);
