/* client/cli/format_selection.h: selects a command's output format from --format and --output. */
#pragma once

#include "common/api/format.h"

/*
 * Returns the member of `formats` called `name`. If `name` is nullptr, returns the format that
 * matches the extension of `output_path`, or else the default format. `output_path` may also be
 * nullptr.
 *
 * Fails with ERROR_BAD_REQUEST if `name` is not in `formats`, or if the extension denotes a known
 * file format other than the selected format.
 */
[[nodiscard]] const Format *format_selection_resolve(unsigned formats, const char *name,
                                                     const char *output_path, GError **error);

/* Returns the help text of --format for a command that writes `formats`. Free it with g_free(). */
[[nodiscard]] char *format_selection_describe(unsigned formats);
