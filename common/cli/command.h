/* common/cli/command.h: the tables that define a program's command line, and its parsed form. */
#pragma once

#include <glib.h>

#include "common/base/option.h"

typedef struct Command Command;

typedef struct {
    const Option *option;
    const char *text; /* The option's value, or nullptr for a flag without a value. */
} OptionValue;

/* A parsed command line. Its strings are borrowed from `argv`. */
typedef struct {
    const Command *command;
    GArray *values;  /* The OptionValue entries, in command-line order. */
    char **operands; /* The non-option arguments, terminated by nullptr. */
    size_t n_operands;
} Invocation;

/*
 * The program-specific arguments for Command.run. A program defines this struct if its
 * Program.execute converts the Invocation.
 */
struct Arguments;

struct Command {
    /*
     * The command's full name as typed after the program's name, such as "job fetch"; nullptr for
     * Program.root.
     */
    const char *name;
    const char *summary;  /* A one-line description of the command, without a final period. */
    const char *usage;    /* One usage form per line, each without "PROGRAM NAME". */
    const char *examples; /* Indented example lines. */

    /*
     * The fields from `option_groups` to `directory_operand_number` are interpreted only by
     * Program.add_options and Program.execute.
     */
    unsigned option_groups;
    unsigned variant; /* Distinguishes commands that share a handler. */
    unsigned formats; /* A bit mask of the supported output formats. */
    unsigned min_operands, max_operands;
    /*
     * The 1-based index of the operand that names a daemon's directory or a path inside that
     * directory; 0 if there is no such operand.
     */
    unsigned directory_operand_number;

    /* At most one handler is set. A command without a handler requires a subcommand. */
    bool (*invoke)(const Invocation *invocation, GError **error);
    bool (*run)(const struct Arguments *arguments, GError **error);

    /* Both arrays are optional, and are terminated by an entry whose name is nullptr. */
    const Option *options;
    const Command *subcommands;
    /* Optional. Appends Option entries from another table to `options`. */
    void (*add_options)(GArray *options);
    /*
     * Optional. The nullptr-terminated names of options that --help omits, because the command
     * rejects each with a specific error message.
     */
    const char *const *rejected_options;
};

typedef struct {
    /*
     * The group's heading in the help text. Must start with "Commands", which the man page
     * generator searches for.
     */
    const char *title;
    /* The group's commands, terminated by an entry whose name is nullptr. */
    const Command *commands;
} CommandGroup;

/* A section of the help text. Options whose scope is 0 precede all sections, under "Options". */
typedef struct {
    unsigned scope;
    const char *title;
} OptionSection;

typedef struct {
    const char *name;
    const Command *root; /* The command that runs when the command line has no command name. */
    /* Validates `invocation`, and calls the handler of the invoked command. */
    bool (*execute)(const Invocation *invocation, GError **error);

    /* The remaining members are optional. Arrays end with an entry whose title is nullptr. */
    /* The command groups, which are used instead of `root->subcommands`. */
    const CommandGroup *groups;
    const OptionSection *sections;
    /* Appends the shared options that `command` accepts to `options`. */
    void (*add_options)(const Command *command, GArray *options);
    void (*print_help_footer)(const Command *command);
} Program;

/* Returns the last word of the name of `command`, which must not be a root. */
const char *command_get_short_name(const Command *command);

bool command_rejects_option(const Command *command, const char *name);

/*
 * invocation_get_value() returns the last value of option `name`, "true" for a flag, or nullptr if
 * the option is not set. invocation_get_values() returns all values of the option, which the caller
 * frees with g_strfreev().
 */
const char *invocation_get_value(const Invocation *invocation, const char *name);
GStrv invocation_get_values(const Invocation *invocation, const char *name);

/*
 * Parses option `name` as an integer from 1 to `max_value`. Leaves `*number` unchanged if the
 * option is not set.
 */
bool invocation_parse_integer(const Invocation *invocation, const char *name, int max_value,
                              int *number, GError **error);
