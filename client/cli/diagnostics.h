/* client/cli/diagnostics.h: prints notes, warnings and errors to standard error. */
#pragma once

#include "common/dataset/read_report.h"
#include "common/query/query_result.h"

void diagnostics_print(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Prints `error`, prefixed with the name of the site that caused it, if any. */
void diagnostics_print_error(const GError *error);

/* Prints the sites that are missing from `result`, and its warnings. */
void diagnostics_print_warnings(const QueryResult *result);

/* Prints how a file was read. This is a ReadReportHandler callback, and ignores `context`. */
void diagnostics_print_read_report(void *context, const ReadReport *report);
