/*
 * common/plugins/plugin_parameters.h: validates a caller's values against a plug-in's parameter
 * declarations.
 */
#pragma once

#include <glib.h>

#include "common/include/fedmine_plugin.h"

/*
 * Parses `settings`, a nullptr-terminated list of NAME=VALUE strings. Returns one value for each
 * parameter in `declarations`, which may be nullptr. The values borrow their strings from the
 * arguments. Free the array with g_free().
 */
FedmineValue *plugin_parameters_read(const FedmineParameter *declarations,
                                     const char *const *settings, GError **error);

/* Returns a help line in the form "NAME=DEFAULT: HELP". Free the result with g_free(). */
char *plugin_parameter_format_help(const FedmineParameter *parameter);
