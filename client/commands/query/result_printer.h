/* client/commands/query/result_printer.h: prints the result of a query or of a job. */
#pragma once

#include "client/cli/output.h"
#include "client/commands/knowledge/save_options.h"
#include "common/query/tree_sink.h"

/*
 * Returns the sink for the rows under --sort none, or nullptr if `arguments` does not
 * set that option or its format cannot be streamed.
 */
[[nodiscard]] TreeSink *result_printer_new_row_stream(const Arguments *arguments, Output *output);

/* Like result_printer_new_row_stream(), but also returns a sink for the ranked rules of a query. */
[[nodiscard]] TreeSink *result_printer_new_query_stream(const Arguments *arguments, Output *output);

/*
 * Writes `result`, which must have passed format_prepare_result(), and prints its warnings.
 * `row_stream` is the return value of one of the functions above.
 */
bool result_printer_print(QueryResult *result, const char *dataset, const SaveOptions *save_options,
                          const Format *format, TreeSink *row_stream, Output *output,
                          GError **error);
