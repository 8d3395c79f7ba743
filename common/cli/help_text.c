#include "common/cli/help_text.h"

#include <stdio.h>
#include <string.h>

enum { COMMAND_COLUMN = 17, TEXT_COLUMN = 30, LINE_WIDTH = 100, MIN_COLUMN_GAP = 2 };

void help_text_print_title(const char *title)
{
    printf("\n%s:\n", title);
}

static void print_wrapped_entry(const char *term, const char *text, size_t indent)
{
    size_t column = (size_t)printf("  %s", term);
    g_auto(GStrv) tokens = g_strsplit(text, " ", -1);
    for (char **token = tokens; *token != nullptr; token++) {
        if (token == tokens ? column + MIN_COLUMN_GAP > indent
                            : column + strlen(*token) >= LINE_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += (size_t)printf("%*s%s", column < indent ? (int)(indent - column) : 1, "", *token);
    }
    putchar('\n');
}

void help_text_print_entry(const char *term, const char *text)
{
    print_wrapped_entry(term, text, TEXT_COLUMN);
}

static void print_commands(const char *title, const Command *commands)
{
    if (commands != nullptr)
        help_text_print_title(title);
    for (; commands != nullptr && commands->name != nullptr; commands++)
        print_wrapped_entry(command_get_short_name(commands), commands->summary, COMMAND_COLUMN);
}

/*
 * Prints the entries of `options` that belong to `section`, under the section's title. Prints
 * nothing if there are no such entries.
 */
static void print_options(const Command *command, const GArray *options, OptionSection section)
{
    unsigned n_printed_options = 0;
    for (guint i = 0; i < options->len; i++) {
        const Option *option = &g_array_index(options, Option, i);
        if ((option->scope != section.scope && (option->scope & section.scope) == 0) ||
            command_rejects_option(command, option->name))
            continue;
        if (n_printed_options++ == 0)
            help_text_print_title(section.title);
        g_autofree char *term = g_strconcat(
            "--", option->name, option->argument != nullptr ? " " : "", option->argument, nullptr);
        g_autofree char *text =
            g_strconcat(option->help, option->is_repeatable ? " (repeatable)" : "", nullptr);
        help_text_print_entry(term, text);
    }
}

void help_text_print(const Program *program, const Command *command, const char *title,
                     const GArray *options)
{
    printf("%s.\n\nUsage:\n", command->summary);
    g_auto(GStrv) usage_forms = g_strsplit(command->usage, "\n", -1);
    for (char **usage_form = usage_forms; *usage_form != nullptr; usage_form++)
        printf("  %s %s\n", title, *usage_form);
    printf("\nExamples:\n%s", command->examples);
    print_options(command, options, (OptionSection){0, "Options"});
    print_commands("Commands", command->subcommands);
    for (const OptionSection *section = program->sections;
         section != nullptr && section->title != nullptr; section++)
        print_options(command, options, *section);
    if (command == program->root) {
        for (const CommandGroup *group = program->groups;
             group != nullptr && group->title != nullptr; group++)
            print_commands(group->title, group->commands);
        printf("\n`%s COMMAND --help` shows a command's options, with examples.\n", title);
    } else if (program->print_help_footer != nullptr) {
        program->print_help_footer(command);
    }
}
