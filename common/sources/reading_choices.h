/*
 * common/sources/reading_choices.h: lists the possible readings of an ambiguous file in an error.
 *
 * The list follows the first line of the message, because it quotes column names. Each reading has
 * a line of options, which a program can expand to its own syntax.
 */
#pragma once

#include <glib.h>

/*
 * Appends a reading to the message of `error`, which may be nullptr. `options` contains alternating
 * option names and values.
 */
void reading_choices_append(GError **error, const char *description, const GPtrArray *options);

/*
 * Returns `message` with each reading's options expanded to a complete shell command, which is
 * `argv` followed by those options. Free the result with g_free().
 */
[[nodiscard]] char *reading_choices_format_commands(const char *message, const char *const *argv);

/*
 * Returns `message` with each reading's options expanded to settings for agent.conf. Free the
 * result with g_free().
 */
[[nodiscard]] char *reading_choices_format_settings(const char *message);
