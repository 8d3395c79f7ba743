/* client/main.c: the `fedmine` command. */
#include <stdlib.h>

#include "client/cli/diagnostics.h"
#include "client/cli/interrupt.h"
#include "client/cli/options.h"
#include "client/commands.h"
#include "common/api/local_query.h"
#include "common/base/error.h"
#include "common/base/log.h"
#include "common/cli/help_text.h"
#include "common/cli/program.h"
#include "common/knowledge/xpath_worker.h"
#include "common/plugins/plugin_child.h"
#include "common/sources/reading_choices.h"

enum {
    EXIT_USAGE = 2,
    EXIT_INVALID_DATA = 3,
    EXIT_INVALID_CONFIG = 4,
    EXIT_UNREACHABLE = 5,
    EXIT_ACCESS_DENIED = 6,
    EXIT_LIMIT_EXCEEDED = 7,
};

static int error_to_exit_status(const GError *error)
{
    switch (error->domain == FEDMINE_ERROR ? error->code : ERROR_INTERNAL) {
    case ERROR_BAD_REQUEST:
    case ERROR_NOT_FOUND:
        return EXIT_USAGE;
    case ERROR_BAD_DATA:
        return EXIT_INVALID_DATA;
    case ERROR_BAD_CONFIG:
        return EXIT_INVALID_CONFIG;
    case ERROR_UNREACHABLE:
    case ERROR_BUSY:
        return EXIT_UNREACHABLE;
    case ERROR_UNAUTHORIZED:
    case ERROR_FORBIDDEN:
        return EXIT_ACCESS_DENIED;
    case ERROR_MEMORY_LIMIT:
    case ERROR_RESULT_LIMIT:
        return EXIT_LIMIT_EXCEEDED;
    default:
        return EXIT_FAILURE;
    }
}

static void print_measures(const Command *command)
{
    if ((command->option_groups & ACCEPTS_QUERY) && !command_rejects_option(command, "measures") &&
        (pattern_types[command->variant]->option_groups & OPTIONS_MEASURES)) {
        help_text_print_title("Measures of a rule A => B, where P is a fraction of all baskets");
        for (Measure measure = 0; measure < N_MEASURES; measure++)
            help_text_print_entry(measure_get_name(measure), measure_get_definition(measure));
    }
}

static bool execute_command(const Invocation *invocation, GError **error)
{
    const Command *command = invocation->command;
    g_auto(Arguments) arguments = {};
    if (!options_convert(invocation, &arguments, error))
        return false;
    if ((command->option_groups & ACCEPTS_NO_OPERAND) && arguments.n_operands > 0)
        return error_set(error, ERROR_BAD_REQUEST,
                         "`fedmine %s` accepts no operand, but got '%s'; see `fedmine %s --help`",
                         command->name, arguments.operands[0], command->name);
    return command->run(&arguments, error);
}

static const Command root_command = {
    .summary = "Mine itemsets, rules and graphs from files, databases and streams that stay at "
               "their sites",
    .usage = "COMMAND [options]",
    .examples = "  fedmine rules north.xml south.csv --min-support 1% --min-confidence 60%\n"
                "  fedmine up run --dataset shop north.xml south.csv\n"
                "  fedmine itemsets --config run/client.conf --dataset shop --top 20\n",
};

static const OptionSection option_sections[] = {
    {ACCEPTS_UPLOAD, "Upload options"},
    {ACCEPTS_QUERY, "Query options"},
    {ACCEPTS_KNOWLEDGE_OPTIONS | ACCEPTS_CONTAINER | ACCEPTS_SAVED_RESULT,
     "Knowledge base options"},
    {ACCEPTS_OUTPUT | ACCEPTS_PAGINATION | ACCEPTS_TOP_OPTION, "Output"},
    {ACCEPTS_DATASET | ACCEPTS_SITE | ACCEPTS_PROXY | ACCEPTS_SUBMIT, "Proxy"},
    {ACCEPTS_DATABASES, "Mapping and database options"},
    {ACCEPTS_LAYOUT, "Input file options"},
    {ACCEPTS_SOURCES, "Source options"},
    {ACCEPTS_LIMITS, "Limits, without a proxy"},
    {},
};

static const Program program = {
    .name = "fedmine",
    .root = &root_command,
    .execute = execute_command,
    .groups = command_groups,
    .sections = option_sections,
    .add_options = options_add_common,
    .print_help_footer = print_measures,
};

int main(int argc, char **argv)
{
    log_install_writer();
    xpath_worker_run_if_requested(argc, argv);
    plugin_child_run_if_requested(argc, argv);
    local_query_set_report_handler(
        (ReadReportHandler){.handle_report = diagnostics_print_read_report});
    g_auto(GStrv) command_line = g_strdupv(argv); /* Parsing removes the options from `argv`. */
    g_autoptr(GError) error = nullptr;
    if (program_run(&program, argv, &error))
        return EXIT_SUCCESS;
    g_autofree char *message = error->message;
    error->message = reading_choices_format_commands(message, (const char *const *)command_line);
    diagnostics_print_error(error);
    interrupt_reraise_signal();
    return error_to_exit_status(error);
}
