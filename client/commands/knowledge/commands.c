#include "client/commands/knowledge/commands.h"

#include "client/cli/diagnostics.h"
#include "client/cli/interrupt.h"
#include "client/commands/knowledge/knowledge_client.h"
#include "common/api/format.h"
#include "common/base/error.h"

#define COMMAND_PREFIX "knowledge "
#define KNOWLEDGE_OPTION_GROUPS                                                                    \
    (ACCEPTS_KNOWLEDGE_OPTIONS | ACCEPTS_CONTAINER | ACCEPTS_PROXY | ACCEPTS_OUTPUT)

/*
 * For each operation, the setting that each operand sets ("" is the input file), and the number of
 * required operands.
 */
static const struct {
    const char *setting_names[3];
    size_t n_required_operands;
} operand_specs[N_VERBS] = {
    [VERB_LIST] = {{"path"}, 0},
    [VERB_SHOW] = {{"path"}, 0},
    [VERB_QUERY] = {{"xpath", "path"}, 1},
    [VERB_COMPARE] = {{"path", "other"}, 0},
    [VERB_PATTERN_HISTORY] = {{"path"}, 0},
    [VERB_STORE] = {{"", "path"}, 2},
    [VERB_DELETE] = {{"path"}, 1},
    [VERB_EXPORT] = {{"path"}, 0},
    [VERB_IMPORT] = {{"", "path"}, 1},
};

static bool parse_operands(const Arguments *arguments, Buffer *input, GError **error)
{
    Request *request = arguments->request;
    const char *const *setting_names = operand_specs[request->verb].setting_names;
    const Command *command = knowledge_subcommands;
    while (command->variant != request->verb)
        command++;
    if (arguments->n_operands < operand_specs[request->verb].n_required_operands ||
        arguments->n_operands > g_strv_length((GStrv)setting_names))
        return error_set(error, ERROR_BAD_REQUEST, "usage: fedmine %s %s", command->name,
                         command->usage);
    for (size_t i = 0; i < arguments->n_operands; i++) {
        const char *operand = arguments->operands[i];
        if (*setting_names[i] != '\0')
            request_add_setting(request, setting_names[i], operand);
        else if (knowledge_client_read_file(operand, input, error))
            request->input = (RequestInput){operand, input->data, input->size, false};
        else
            return false;
    }
    return true;
}

static bool print_reply(const Reply *reply, const Format *format, Output *output, GError **error)
{
    QueryResult *result = reply->content.result;
    ByteSink sink = output_get_sink(output);
    if (reply->content.table != nullptr)
        return format_write_table(format, reply->content.table, sink, error);
    if (result == nullptr)
        return sink.write(sink.context, reply->document.data, reply->document.size, error);
    diagnostics_print_warnings(result);
    return format_write(format, result, output_get_file(output), error);
}

static bool run_subcommand(const Arguments *arguments, GError **error)
{
    const char *const *settings = arguments->settings;
    Request *request = arguments->request;
    const Format *format = arguments->format;
    g_autoptr(Budget) budget = budget_new(0, UINT64_MAX);
    g_auto(Buffer) input = {.budget = budget};
    if (!parse_operands(arguments, &input, error))
        return false;
    if (request->verb == VERB_SHOW && format->id == FORMAT_CONTAINER)
        request->verb = VERB_SHOW_CONTAINER;
    interrupt_install_handlers(budget);
    g_autoptr(Output) output = output_open(settings[OPTION_OUTPUT], budget, error);
    g_auto(Reply) reply = {0};
    return output != nullptr && knowledge_client_check_output(arguments, output, error) &&
           output_check_not_input(output, request->input.name, error) &&
           knowledge_client_run(arguments, request, budget, &reply, error) &&
           print_reply(&reply, format, output, error) && output_commit(output, error);
}

const Command knowledge_subcommands[] = {
    {COMMAND_PREFIX "list", "List the saved versions of a container and its descendants",
     "[PATH] [options]",
     "  fedmine knowledge list shop --question rules --item coffee --since 2024-03-01\n"
     "  fedmine knowledge list --algorithm apriori --parameter min-support=2%\n",
     KNOWLEDGE_OPTION_GROUPS, .run = run_subcommand, .variant = VERB_LIST},
    {COMMAND_PREFIX "show", "Print a saved result or table; without @N, the latest version",
     "[PATH[@N]] [options]",
     "  fedmine knowledge show shop/rules@2 --format csv\n"
     "  fedmine knowledge show --container rules.xml\n",
     KNOWLEDGE_OPTION_GROUPS, .run = run_subcommand, .variant = VERB_SHOW,
     .formats = FORMATS_ANY_RESULT},
    {COMMAND_PREFIX "query", "Evaluate XPath 1.0, without namespace prefixes, over containers",
     "XPATH [PATH[@N]] [options]",
     "  fedmine knowledge query '//rule[@lift > 3]/consequent/item' shop --latest\n"
     "  fedmine knowledge query 'count(//itemset)' --container sets.xml\n",
     KNOWLEDGE_OPTION_GROUPS, .run = run_subcommand, .variant = VERB_QUERY},
    {COMMAND_PREFIX "compare",
     "Show the patterns that were added, removed, strengthened or weakened",
     "[PATH[@N] [LATER[@N]]] [options]",
     "  fedmine knowledge compare shop/rules        # the last two versions\n"
     "  fedmine knowledge compare shop/rules@1 shop/rules --measure lift\n",
     KNOWLEDGE_OPTION_GROUPS, .run = run_subcommand, .variant = VERB_COMPARE},
    {COMMAND_PREFIX "follow",
     "Track one itemset or rule across the versions of a container and its descendants",
     "[PATH] --item ITEM... [--consequent ITEM...] [options]",
     "  fedmine knowledge follow shop/itemsets --item bread --item butter\n"
     "  fedmine knowledge follow shop --item pasta --consequent parmesan\n",
     KNOWLEDGE_OPTION_GROUPS, .run = run_subcommand, .variant = VERB_PATTERN_HISTORY},
    {COMMAND_PREFIX "store", "Save a small table of statistics, from CSV with a header",
     "FILE PATH [options]", "  fedmine knowledge store takings.csv shop/takings\n",
     KNOWLEDGE_OPTION_GROUPS, .run = run_subcommand, .variant = VERB_STORE},
    {COMMAND_PREFIX "delete", "Delete one version, or a container with all its versions",
     "PATH[@N] [options]",
     "  fedmine knowledge delete shop/rules@1\n  fedmine knowledge delete shop --recursive\n",
     KNOWLEDGE_OPTION_GROUPS, .run = run_subcommand, .variant = VERB_DELETE},
    {COMMAND_PREFIX "export", "Write a container and its descendants as one XML document",
     "[PATH[@N]] [options]", "  fedmine knowledge export shop --output shop.xml\n",
     KNOWLEDGE_OPTION_GROUPS, .run = run_subcommand, .variant = VERB_EXPORT,
     .formats = FORMATS_DOCUMENT},
    {COMMAND_PREFIX "import", "Import a document's versions, at PATH or under the document's name",
     "FILE [PATH] [options]", "  fedmine knowledge import shop.xml archive/2024\n",
     KNOWLEDGE_OPTION_GROUPS, .run = run_subcommand, .variant = VERB_IMPORT},
    {0},
};
