/* common/dataset/read_report.h: describes how a file was read. */
#pragma once

#include <glib.h>
#include <stdint.h>

/*
 * A report contains column names and exact counts. It may therefore be shown only to someone who
 * has the file, and is never part of a site's state.
 */
typedef struct {
    char *file_name;
    const char *format; /* The display name of the file format, such as "CSV". Static. */
    const char *layout; /* The value of the "layout" option, or nullptr. Static. */
    GPtrArray *details; /* Phrases about the delimiter, the header and the columns. */
    uint64_t n_rows;    /* The number of data rows, or zero if the format has no rows. */
    uint64_t n_baskets; /* The number of baskets or graphs, summed over all sites of the file. */
    bool has_graphs;
} ReadReport;

[[nodiscard]] ReadReport *read_report_new(const char *file_name, const char *format);
[[nodiscard]] ReadReport *read_report_copy(const ReadReport *report);
void read_report_free(ReadReport *report);

/*
 * Appends a phrase such as `sheet "Orders"` to `report->details`. Has no effect if `report` is
 * nullptr.
 */
void read_report_add_detail(ReadReport *report, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Returns `report`, except for its file name, as one line of valid UTF-8. Free the line with
 * g_free(). */
[[nodiscard]] char *read_report_format_line(const ReadReport *report);
