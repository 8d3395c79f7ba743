#include "client/commands/query/query_command.h"

#include <string.h>
#include <unistd.h>

#include "client/cli/diagnostics.h"
#include "client/cli/interrupt.h"
#include "client/cli/output.h"
#include "client/cli/progress.h"
#include "client/commands/knowledge/knowledge_client.h"
#include "client/commands/knowledge/save_options.h"
#include "client/commands/query/basket_file.h"
#include "client/commands/query/jobs.h"
#include "client/commands/query/result_printer.h"
#include "common/api/format.h"
#include "common/api/local_query.h"
#include "common/base/byte_size.h"
#include "common/base/error.h"
#include "common/remote/proxy_client.h"
#include "common/sources/mapping_source.h"
#include "common/sources/site_operand.h"

bool query_command_check_target(const Arguments *arguments, GError **error)
{
    const char *const *settings = arguments->settings;
    bool is_remote = settings[OPTION_DATASET] != nullptr || settings[OPTION_CONFIG] != nullptr;
    if (arguments->n_operands > 0 && settings[OPTION_DATASET] != nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "specify either --dataset or sources such as '%s', not both",
                         arguments->operands[0]);
    if (arguments->n_operands > 0)
        return true;
    if (!is_remote && g_getenv("FEDMINE_CONFIG") == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "specify the files to mine, or --dataset NAME to query a proxy");
    if (arguments->source_option != nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "--%s applies only to files; a dataset is read as configured by `fedmine "
                         "up` or the daemons' configuration",
                         arguments->source_option);
    if (arguments->limit_option != nullptr)
        return error_set(
            error, ERROR_BAD_REQUEST,
            "--%s applies only to runs on files; a proxy's limits are in its configuration",
            arguments->limit_option);
    return true;
}

Budget *query_command_create_budget(const Arguments *arguments, GError **error)
{
    const char *max_memory_text = arguments->settings[OPTION_MAX_MEMORY];
    const char *max_results_text = arguments->settings[OPTION_MAX_RESULTS];
    uint64_t memory_bytes = 0;
    /* A proxy has already applied its result limit, which may exceed the client's default. */
    uint64_t result_limit = arguments->n_operands == 0 ? UINT64_MAX : 0;
    if (max_memory_text != nullptr && !byte_size_parse(max_memory_text, &memory_bytes))
        error_set(error, ERROR_BAD_REQUEST, "--max-memory: '%s' is not a size such as 512M or 8G",
                  max_memory_text);
    else if (max_results_text != nullptr &&
             !g_ascii_string_to_unsigned(max_results_text, 10, 1, UINT64_MAX, &result_limit,
                                         nullptr))
        error_set(error, ERROR_BAD_REQUEST, "--max-results: '%s' is not a positive integer",
                  max_results_text);
    else
        return budget_new(memory_bytes, result_limit);
    return nullptr;
}

static bool check_source_not_output(const Output *output, const SiteOperand *operand,
                                    GError **error)
{
    bool ok = output_check_not_input(output, operand->shared_category_path, error);
    g_auto(GStrv) settings = source_spec_list_settings(operand->spec);
    for (GStrv pair = settings; ok && *pair != nullptr; pair += 2)
        ok = !source_spec_is_path(pair[0], pair[1]) ||
             output_check_not_input(output, pair[1], error);
    g_auto(GStrv) mapped_files = mapping_source_list_files(operand->path);
    for (GStrv file = mapped_files; ok && *file != nullptr; file++)
        ok = output_check_not_input(output, *file, error);
    return ok;
}

GArray *query_command_parse_operands(const Arguments *arguments, const Output *output,
                                     GError **error)
{
    g_autoptr(GArray) operands = site_operands_parse(arguments->operands, arguments->n_operands,
                                                     arguments->source_spec, error);
    if (operands == nullptr ||
        !output_check_not_input(output, arguments->settings[OPTION_HIERARCHY], error))
        return nullptr;
    for (guint i = 0; i < operands->len; i++) {
        if (!check_source_not_output(output, &g_array_index(operands, SiteOperand, i), error))
            return nullptr;
    }
    return g_steal_pointer(&operands);
}

static QueryResult *query_files(const Arguments *arguments, const Format *format,
                                bool should_save_result, TreeSink *row_stream, const Output *output,
                                Budget *budget, GError **error)
{
    const char *hierarchy_path = arguments->settings[OPTION_HIERARCHY];
    g_autoptr(GArray) operands = query_command_parse_operands(arguments, output, error);
    if (operands == nullptr)
        return nullptr;
    g_autoptr(TreeSink) format_stream =
        should_save_result
            ? nullptr
            : format_new_stream(format, arguments->query, output_get_fd(output), budget);
    TreeSink *stream = row_stream != nullptr && !should_save_result ? row_stream : format_stream;
    LocalRun run = {operands, hierarchy_path, format->includes_versions || should_save_result,
                    stream};
    return local_query_execute(&run, arguments->query, budget, error);
}

static QueryResult *query_proxy(const Arguments *arguments, Budget *budget, GError **error)
{
    g_autoptr(ProxyClient) client = proxy_client_new(arguments->settings[OPTION_CONFIG], error);
    if (client == nullptr)
        return nullptr;
    return proxy_client_execute_query(client, arguments->settings[OPTION_DATASET], arguments->query,
                                      budget, error);
}

static QueryResult *execute_query(const Arguments *arguments, const SaveOptions *save_options,
                                  const Format *format, TreeSink *row_stream, const Output *output,
                                  Budget *budget, GError **error)
{
    bool is_unsorted = row_stream != nullptr && row_stream->set_rule_sequence == nullptr;
    /* The progress line would interleave with streamed results. */
    bool is_terminal_stream =
        (format->new_stream != nullptr || is_unsorted) && isatty(output_get_fd(output));
    [[maybe_unused]] g_autoptr(Progress) progress =
        is_terminal_stream ? nullptr : progress_start(budget);
    g_autoptr(QueryResult) result =
        save_options->uses_saved_rules ? save_options_recommend(arguments, budget, error)
        : arguments->n_operands > 0
            ? query_files(arguments, format, save_options->is_saved_by_client, row_stream, output,
                          budget, error)
            : query_proxy(arguments, budget, error);
    if (result == nullptr || !format_prepare_result(format, result, is_unsorted, error))
        return nullptr;
    return g_steal_pointer(&result);
}

bool query_command_run(const Arguments *arguments, GError **error)
{
    const char *path = arguments->settings[OPTION_OUTPUT];
    const Format *format = arguments->format;
    g_auto(SaveOptions) save_options = {0};
    if (!basket_file_add_baskets(arguments->settings[OPTION_BASKET_FILE], arguments->query,
                                 error) ||
        !query_check(arguments->query, error) ||
        !save_options_prepare(&save_options, arguments, format, error) ||
        (!save_options.uses_saved_rules && !query_command_check_target(arguments, error)))
        return false;
    if (arguments->settings[OPTION_SUBMIT] != nullptr)
        return jobs_submit(arguments, error);
    if (arguments->settings[OPTION_PRIORITY] != nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "--priority applies only to a job; add --submit");
    g_autoptr(Budget) budget = query_command_create_budget(arguments, error);
    if (budget == nullptr)
        return false;
    interrupt_install_handlers(budget);
    g_autoptr(Output) output = output_open(path, budget, error);
    if (output == nullptr || !format_check_output(format, output_get_fd(output), error) ||
        !output_check_not_input(output, arguments->settings[OPTION_BASKET_FILE], error) ||
        !knowledge_client_check_output(arguments, output, error))
        return false;
    g_autoptr(TreeSink) row_stream = result_printer_new_query_stream(arguments, output);
    g_autoptr(QueryResult) result =
        execute_query(arguments, &save_options, format, row_stream, output, budget, error);
    return result != nullptr && save_options_save(&save_options, arguments, result, error) &&
           result_printer_print(result, arguments->settings[OPTION_DATASET], &save_options, format,
                                row_stream, output, error);
}
