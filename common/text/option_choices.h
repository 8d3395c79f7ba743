/* common/text/option_choices.h: lists the valid values of an option in an error message. */
#pragma once

#include <glib.h>

/*
 * Appends a line with `option` and a shell-quoted value to the message of `error`, for each of the
 * first strings in `values`. Returns false.
 */
bool option_choices_append(GError **error, const char *option, const GPtrArray *values);
