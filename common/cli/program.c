#include "common/cli/program.h"

#include <errno.h>
#include <stdio.h>

#include "common/base/error.h"
#include "common/cli/help_text.h"

typedef struct {
    const char *title;     /* The names of the program and the command. */
    const GArray *options; /* The Option entries that the command accepts. */
    Invocation invocation;
    bool should_print_help, should_print_version;
} CommandLineParser;

static const Command *find_command(const Command *commands, const char *name)
{
    for (; commands != nullptr && commands->name != nullptr; commands++) {
        if (g_strcmp0(command_get_short_name(commands), name) == 0)
            return commands;
    }
    return nullptr;
}

/* Returns the command that the leading arguments name, and advances `*argv` past them. */
static const Command *resolve_command(const Program *program, const Command *parent, char ***argv)
{
    const Command *command = find_command(parent->subcommands, **argv);
    for (const CommandGroup *group = parent == program->root ? program->groups : nullptr;
         command == nullptr && group != nullptr && group->title != nullptr; group++)
        command = find_command(group->commands, **argv);
    if (command == nullptr)
        return parent;
    ++*argv;
    return resolve_command(program, command, argv);
}

/*
 * Returns the Option entries that `command` accepts, terminated by an entry whose name is nullptr.
 */
static GArray *collect_options(const Program *program, const Command *command)
{
    GArray *options = g_array_new(TRUE, FALSE, sizeof(Option));
    for (const Option *option = command->options; option != nullptr && option->name != nullptr;
         option++)
        g_array_append_vals(options, option, 1);
    if (command->add_options != nullptr)
        command->add_options(options);
    if (program->add_options != nullptr)
        program->add_options(command, options);
    return options;
}

/*
 * Parses "--name", "--name=value" or "--name value", and leaves `*argument` at the last argument
 * consumed. Unlike getopt_long(), this parser accepts no abbreviations, whose meaning would change
 * as options are added.
 */
static bool parse_option(CommandLineParser *parser, char ***argument, GError **error)
{
    const char *equals_sign = strchrnul(**argument, '=');
    g_autofree char *name = g_strndup(**argument, (size_t)(equals_sign - **argument));
    const Option *option = &g_array_index(parser->options, Option, 0);
    while (option->name != nullptr &&
           !(g_str_has_prefix(name, "--") && g_str_equal(option->name, name + 2)))
        option++;
    if (option->name == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "`%s` has no option %s; `%s --help` lists the options", parser->title,
                         name, parser->title);
    if (!option->is_repeatable &&
        invocation_get_value(&parser->invocation, option->name) != nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "%s is specified more than once, and is not repeatable", name);
    OptionValue value = {option, *equals_sign == '=' ? equals_sign + 1 : nullptr};
    if (option->argument != nullptr && value.text == nullptr &&
        (value.text = *++*argument) == nullptr)
        return error_set(error, ERROR_BAD_REQUEST, "%s requires a value: %s %s", name, name,
                         option->argument);
    if (option->argument == nullptr && value.text != nullptr && !option->accepts_boolean)
        return error_set(error, ERROR_BAD_REQUEST, "%s does not accept a value", name);
    g_array_append_val(parser->invocation.values, value);
    return true;
}

static bool is_help_option(const char *argument)
{
    return g_str_equal(argument, "--help") || g_str_equal(argument, "-h");
}

/*
 * Parses the arguments in `invocation.operands`, and removes the options from that array. Stops at
 * --help or --version.
 */
static bool parse_arguments(CommandLineParser *parser, GError **error)
{
    Invocation *invocation = &parser->invocation;
    bool has_version_option =
        invocation->command->name == nullptr || invocation->command->invoke != nullptr;
    bool is_after_double_dash = false;
    for (char **argument = invocation->operands;
         *argument != nullptr && !parser->should_print_help && !parser->should_print_version;
         argument++) {
        if (is_after_double_dash || **argument != '-' || g_str_equal(*argument, "-"))
            invocation->operands[invocation->n_operands++] = *argument;
        else if (g_str_equal(*argument, "--"))
            is_after_double_dash = true;
        else if (is_help_option(*argument))
            parser->should_print_help = true;
        else if (has_version_option && g_str_equal(*argument, "--version"))
            parser->should_print_version = true;
        else if (!parse_option(parser, &argument, error))
            return false;
    }
    invocation->operands[invocation->n_operands] = nullptr;
    return true;
}

/* Fails because `parent`, whose full name is `title`, has no subcommand `name`. */
static bool report_unknown_command(const Command *parent, const char *name, const char *title,
                                   GError **error)
{
    if (parent->name == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "unknown command '%s'; `%s --help` lists the commands", name, title);
    g_autoptr(GString) names = g_string_new(nullptr);
    for (const Command *command = parent->subcommands;
         command != nullptr && command->name != nullptr; command++)
        g_string_append_printf(names, "%s%s", names->len > 0 ? ", " : "",
                               command_get_short_name(command));
    return error_set(error, ERROR_BAD_REQUEST, "unknown command '%s %s'; `%s` supports only %s",
                     parent->name, name, title, names->str);
}

static bool dispatch_command(const Program *program, char **argv, GError **error)
{
    bool is_help_command =
        *argv != nullptr && (g_str_equal(*argv, "help") || is_help_option(*argv));
    argv += is_help_command;
    const Command *command = resolve_command(program, program->root, &argv);
    g_autofree char *title = g_strjoin(" ", program->name, command->name, nullptr);
    bool has_handler = command->invoke != nullptr || command->run != nullptr;
    if ((command == program->root || !has_handler) && *argv != nullptr && **argv != '-')
        return report_unknown_command(command, *argv, title, error);
    g_autoptr(GArray) options = collect_options(program, command);
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(OptionValue));
    CommandLineParser parser = {title, options, .invocation = {command, values, argv, 0}};
    if (!parse_arguments(&parser, error))
        return false;
    if (is_help_command || parser.should_print_help)
        help_text_print(program, command, title, options);
    else if (parser.should_print_version)
        printf("%s %s\n", program->name, FEDMINE_VERSION);
    else if (has_handler)
        return program->execute(&parser.invocation, error);
    else
        return error_set(error, ERROR_BAD_REQUEST, "missing %s; see `%s --help`",
                         command == program->root ? "command" : "subcommand", title);
    return true;
}

bool program_run(const Program *program, char **argv, GError **error)
{
    return dispatch_command(program, argv + (*argv != nullptr), error) &&
           (fflush(stdout) == 0 ||
            error_set(error, ERROR_IO, "cannot write to standard output: %s", g_strerror(errno)));
}
