/*
 * common/cli/help_text.h: the shared layout of every program's --help, which is printed to standard
 * output. conf/packaging/manuals.py parses this layout to generate the man pages and the shell
 * completions.
 */
#pragma once

#include "common/cli/command.h"

/* Prints the help of `command`, which is invoked as `title` and accepts the Option array `options`.
 */
void help_text_print(const Program *program, const Command *command, const char *title,
                     const GArray *options);

/*
 * These functions print a section title and a section entry, for use in Program.print_help_footer.
 */
void help_text_print_title(const char *title);
void help_text_print_entry(const char *term, const char *text);
