/* client/cli/options.h: the options that commands share, and their conversion to Arguments. */
#pragma once

#include "client/cli/command.h"

/*
 * Appends the shared options of `command` to `options` in help order, and sets Option.scope of each
 * option to its ACCEPTS_ flag. Used as Program.add_options.
 */
void options_add_common(const Command *command, GArray *options);

/*
 * Validates the values of `invocation`, which must outlive `arguments`. Fails with
 * ERROR_BAD_REQUEST. The caller must clear `arguments` on success and on failure.
 */
bool options_convert(const Invocation *invocation, Arguments *arguments, GError **error);

/*
 * These functions look up the option `name` of Command.options. options_get_value() returns the
 * last value, "true" for a flag, or nullptr if the option is not set. options_get_values() returns
 * all values.
 */
const char *options_get_value(const Arguments *arguments, const char *name);
GStrv options_get_values(const Arguments *arguments, const char *name);

void options_clear(Arguments *arguments);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, options_clear)
