#include "client/commands/query/result_printer.h"

#include "client/cli/diagnostics.h"
#include "common/formats/row_stream.h"
#include "xml/container.h"

TreeSink *result_printer_new_row_stream(const Arguments *arguments, Output *output)
{
    RowEncoderFactory new_encoder = arguments->format->new_encoder;
    return arguments->settings[OPTION_SORT_NONE] != nullptr && new_encoder != nullptr
               ? row_stream_new(new_encoder, output_get_sink(output))
               : nullptr;
}

TreeSink *result_printer_new_query_stream(const Arguments *arguments, Output *output)
{
    RowEncoderFactory new_encoder = arguments->format->new_encoder;
    bool is_ranked_in_passes = new_encoder != nullptr
                                   ? arguments->settings[OPTION_SORT_NONE] == nullptr
                                   : arguments->format->id == FORMAT_TABLE;
    return is_ranked_in_passes && arguments->query->type->payload_type->has_consequent
               ? row_stream_new_for_ranked_rules(new_encoder, output_get_sink(output))
               : result_printer_new_row_stream(arguments, output);
}

bool result_printer_print(QueryResult *result, const char *dataset, const SaveOptions *save_options,
                          const Format *format, TreeSink *row_stream, Output *output,
                          GError **error)
{
    bool is_written =
        row_stream != nullptr ? row_stream_finish(row_stream, result, error)
        : format->id == FORMAT_CONTAINER
            ? container_write_result(result, save_options->user, dataset,
                                     &save_options->save_target, output_get_sink(output), error)
            : format_write(format, result, output_get_file(output), error);
    if (!is_written || !budget_check(result->budget, error) || !output_commit(output, error))
        return false;
    diagnostics_print_warnings(result);
    return true;
}
