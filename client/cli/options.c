#include "client/cli/options.h"

#include <string.h>

#include "client/cli/format_selection.h"
#include "common/base/error.h"
#include "common/sources/mapping_source.h"
#include "common/sources/upload_file.h"

static const struct {
    CommonOption id;
    Option option;
} common_options[] = {
    /* The help text of --format depends on the command; see format_selection_describe(). */
    {OPTION_FORMAT, {"format", "FORMAT", nullptr, .scope = ACCEPTS_OUTPUT}},
    {OPTION_OUTPUT,
     {"output", "FILE", "Write to this file, which is replaced only by a complete result",
      .scope = ACCEPTS_OUTPUT}},
    {OPTION_OUTPUT,
     {"output", "FILE", "Write to this new file, whose name ends in .mapping",
      .scope = ACCEPTS_DATABASES}},
    {OPTION_DATASET,
     {"dataset", "NAME", "The dataset's name at the proxy", .scope = ACCEPTS_DATASET}},
    {OPTION_CONFIG,
     {"config", "FILE",
      "File with the proxy's address and the password; by default $FEDMINE_CONFIG, or else "
      "~/.config/fedmine/client.conf",
      .scope = ACCEPTS_PROXY}},
    {OPTION_CONTAINER,
     {"container", "FILE", "Use this local XML file as the knowledge base instead of the proxy's",
      .scope = ACCEPTS_CONTAINER}},
    {OPTION_SAVED_RESULT,
     {"saved", "PATH[@N]", "Recommend from these saved rules without querying any site",
      .scope = ACCEPTS_SAVED_RESULT}},
    {OPTION_BASKET_FILE,
     {"basket-file", "FILE", "CSV file with one basket to score per line; requires --ranking",
      .scope = ACCEPTS_SAVED_RESULT}},
    {OPTION_HIERARCHY,
     {"hierarchy", "FILE", "CSV file that maps each item to its groups, one column per level",
      .scope = ACCEPTS_SOURCES}},
    {OPTION_PRIVATE,
     {"private", nullptr,
      "Mask the counts of three or more sites, so that the proxy receives only totals",
      .scope = ACCEPTS_PRIVATE_OPTION}},
    {OPTION_MAX_MEMORY,
     {"max-memory", "SIZE",
      "Memory limit, such as 512M or 8G; by default half of the system's limit",
      .scope = ACCEPTS_LIMITS}},
    {OPTION_MAX_RESULTS,
     {"max-results", "N", "Fail if more than N patterns are found; by default 100000000",
      .scope = ACCEPTS_LIMITS}},
    {OPTION_SUBMIT,
     {"submit", nullptr, "Queue the query as a job, and print its id; see `fedmine job`",
      .scope = ACCEPTS_SUBMIT}},
    {OPTION_PRIORITY,
     {"priority", "N", "Submitted jobs of higher priority start first (default 0)",
      .scope = ACCEPTS_SUBMIT}},
    {OPTION_SORT_NONE,
     {"sort", "none", "Write csv, json or parquet rows in any order, as they are found",
      .scope = ACCEPTS_UNSORTED}},
    {OPTION_OFFSET, {"offset", "N", "Skip the first N patterns", .scope = ACCEPTS_PAGINATION}},
    {OPTION_LIMIT, {"limit", "N", "Fetch at most N patterns", .scope = ACCEPTS_PAGINATION}},
    {OPTION_TOP,
     {"top", "K", "List the top K queries and items (default 20)", .scope = ACCEPTS_TOP_OPTION}},
    {OPTION_SITE, {"site", "SITE", "The site's name at the proxy", .scope = ACCEPTS_SITE}},
    {OPTION_ID,
     {"id", "ID", "The upload's name; by default the SHA-256 of its content",
      .scope = ACCEPTS_UPLOAD}},
    {OPTION_REPLACE,
     {"replace", nullptr, "Overwrite an upload that has the same id and different content",
      .scope = ACCEPTS_UPLOAD}},
};

static const char *const scope_options[] = {"top",           "from",         "before", "sites",
                                            "allow-missing", "threads",      "last",   "within",
                                            "tumbling",      "periods-back", nullptr};

static void add_option_if_accepted(GArray *options, const Command *command, Option option,
                                   unsigned groups)
{
    option.scope = command->option_groups & groups;
    if (option.scope != 0)
        g_array_append_val(options, option);
}

static unsigned get_formats(const Command *command)
{
    return command->formats != 0 ? command->formats : FORMATS_TABULAR;
}

/*
 * Adds the value "none" to the help text of the query option --sort in `options`. Returns false if
 * `options` has no such option.
 */
static bool extend_sort_option(GArray *options)
{
    for (guint i = 0; i < options->len; i++) {
        Option *option = &g_array_index(options, Option, i);
        if (!g_str_equal(option->name, "sort"))
            continue;
        g_autofree char *help = g_strconcat(option->help, "; none allows any order", nullptr);
        option->help = g_intern_string(help);
        return true;
    }
    return false;
}

void options_add_common(const Command *command, GArray *options)
{
    guint n_command_options = options->len;
    for (size_t i = 0; (command->option_groups & ACCEPTS_QUERY) && query_get_option(i) != nullptr;
         i++) {
        const Option *entry = query_get_option(i);
        if (command->option_groups & ACCEPTS_ONLY_SCOPE
                ? g_strv_contains(scope_options, entry->name)
                : (entry->scope & pattern_types[command->variant]->option_groups) != 0)
            add_option_if_accepted(options, command, *entry, ACCEPTS_QUERY);
    }
    for (size_t i = 0; request_get_option(i) != nullptr; i++) {
        const Option *entry = request_get_option(i);
        if (entry->help != nullptr && (entry->scope >> command->variant & 1))
            add_option_if_accepted(options, command, *entry, ACCEPTS_KNOWLEDGE_OPTIONS);
    }
    /* Source option 0 is the file path, which is an operand on the command line. */
    for (size_t i = 1; source_spec_get_option(i) != nullptr; i++) {
        Option entry = *source_spec_get_option(i);
        add_option_if_accepted(options, command, entry, ACCEPTS_SOURCES);
        if (upload_file_accepts_option(entry.name))
            add_option_if_accepted(options, command, entry, ACCEPTS_UPLOAD | ACCEPTS_LAYOUT);
        entry.is_repeatable = false;
        if (mapping_source_accepts_option(entry.name))
            add_option_if_accepted(options, command, entry, ACCEPTS_DATABASES);
    }
    /*
     * The query, knowledge and source option tables parse their own values, including Boolean
     * values.
     */
    for (guint i = n_command_options; i < options->len; i++)
        g_array_index(options, Option, i).accepts_boolean = true;
    g_autofree char *format_help = format_selection_describe(get_formats(command));
    for (size_t i = 0; i < G_N_ELEMENTS(common_options); i++) {
        Option entry = common_options[i].option;
        if (common_options[i].id == OPTION_FORMAT)
            entry.help = g_intern_string(format_help);
        if (common_options[i].id == OPTION_SORT_NONE &&
            (command->option_groups & ACCEPTS_UNSORTED) && extend_sort_option(options))
            continue;
        if (common_options[i].id != OPTION_FORMAT || command->formats != FORMATS_TEXT)
            add_option_if_accepted(options, command, entry, entry.scope);
    }
}

static bool apply_option(const Option *option, const char *value, Arguments *arguments,
                         GError **error)
{
    const char *text = value != nullptr ? value : "true";
    if (option->scope == ACCEPTS_SOURCES)
        arguments->source_option = option->name;
    if (option->scope == ACCEPTS_LIMITS)
        arguments->limit_option = option->name;
    if (g_str_equal(option->name, "sort") && g_ascii_strcasecmp(text, "none") == 0 &&
        (arguments->invocation->command->option_groups & ACCEPTS_UNSORTED)) {
        arguments->settings[OPTION_SORT_NONE] = text;
        return true;
    }
    if (option->scope == ACCEPTS_UNSORTED)
        return error_set(error, ERROR_BAD_REQUEST,
                         "--sort: '%s' is not supported by this command, which accepts only none",
                         text);
    bool is_setting = option->scope == 0;
    for (size_t i = 0; i < G_N_ELEMENTS(common_options); i++) {
        const Option *entry = &common_options[i].option;
        if (entry->scope == option->scope && g_str_equal(entry->name, option->name)) {
            arguments->settings[common_options[i].id] = text;
            is_setting = true;
        }
    }
    if (is_setting)
        return *text != '\0' ||
               error_set(error, ERROR_BAD_REQUEST, "--%s must not be empty", option->name);
    if (option->scope == ACCEPTS_KNOWLEDGE_OPTIONS) {
        request_add_setting(arguments->request, option->name, text);
        return true;
    }
    if (option->scope == ACCEPTS_QUERY)
        return query_set_option(arguments->query, option->name, value, error);
    return source_spec_set(arguments->source_spec, option->name, value, error);
}

bool options_convert(const Invocation *invocation, Arguments *arguments, GError **error)
{
    const Command *command = invocation->command;
    *arguments = (Arguments){
        .invocation = invocation,
        .query = command->option_groups & ACCEPTS_QUERY ? query_new(command->variant) : nullptr,
        .request = command->option_groups & ACCEPTS_KNOWLEDGE_OPTIONS
                       ? request_new(command->variant)
                       : nullptr,
        .source_spec = source_spec_new(),
        .operands = (const char *const *)invocation->operands,
        .n_operands = invocation->n_operands,
    };
    for (guint i = 0; i < invocation->values->len; i++) {
        const OptionValue *value = &g_array_index(invocation->values, OptionValue, i);
        if (!apply_option(value->option, value->text, arguments, error))
            return false;
    }
    const char *output_path =
        command->option_groups & ACCEPTS_OUTPUT ? arguments->settings[OPTION_OUTPUT] : nullptr;
    arguments->format = format_selection_resolve(
        get_formats(command), arguments->settings[OPTION_FORMAT], output_path, error);
    return arguments->format != nullptr;
}

const char *options_get_value(const Arguments *arguments, const char *name)
{
    return invocation_get_value(arguments->invocation, name);
}

GStrv options_get_values(const Arguments *arguments, const char *name)
{
    return invocation_get_values(arguments->invocation, name);
}

void options_clear(Arguments *arguments)
{
    g_clear_pointer(&arguments->query, query_free);
    g_clear_pointer(&arguments->request, request_free);
    g_clear_pointer(&arguments->source_spec, source_spec_free);
}
