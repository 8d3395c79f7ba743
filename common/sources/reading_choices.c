#include "common/sources/reading_choices.h"

#include "common/text/rows.h"

static const char options_prefix[] = "    options:";

static void append_shell_word(GString *command, const char *word)
{
    bool is_plain =
        *word != '\0' &&
        word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "%+,-./:=@_")] == '\0';
    g_autofree char *quoted_word = is_plain ? nullptr : g_shell_quote(word);
    g_string_append_printf(command, " %s", is_plain ? word : quoted_word);
}

void reading_choices_append(GError **error, const char *description, const GPtrArray *options)
{
    if (error == nullptr || *error == nullptr)
        return;
    error_append_cell(error, "reading", cell_from_string(description));
    GString *message = g_string_new((*error)->message);
    g_string_append_printf(message, "\n%s", options_prefix);
    for (guint i = 0; i < options->len; i += 2) {
        g_string_append_printf(message, " --%s", (const char *)options->pdata[i]);
        append_shell_word(message, options->pdata[i + 1]);
    }
    g_free((*error)->message);
    (*error)->message = g_string_free(message, false);
}

static void append_command(GString *text, const char *options, const char *const *argv)
{
    g_string_append(text, "   ");
    for (; *argv != nullptr && strcmp(*argv, "--") != 0; argv++)
        append_shell_word(text, *argv);
    g_string_append(text, options);
    for (; *argv != nullptr; argv++)
        append_shell_word(text, *argv);
}

static void append_settings(GString *text, const char *options)
{
    g_auto(GStrv) words = nullptr;
    int n_words = 0;
    g_shell_parse_argv(options, &n_words, &words, nullptr);
    for (int i = 0; i + 1 < n_words; i += 2)
        g_string_append_printf(text, "%s    %s = %s", i > 0 ? "\n" : "",
                               words[i] + strspn(words[i], "-"), words[i + 1]);
}

/* Expands the option lines of `message` to commands, or to settings if `argv` is nullptr. */
static char *expand_options(const char *message, const char *const *argv)
{
    g_auto(GStrv) lines = g_strsplit(message, "\n", -1);
    GString *text = g_string_new(nullptr);
    for (char **line = lines; *line != nullptr; line++) {
        g_string_append(text, line > lines ? "\n" : "");
        if (!g_str_has_prefix(*line, options_prefix))
            g_string_append(text, *line);
        else if (argv != nullptr)
            append_command(text, *line + strlen(options_prefix), argv);
        else
            append_settings(text, *line + strlen(options_prefix));
    }
    return g_string_free(text, false);
}

char *reading_choices_format_commands(const char *message, const char *const *argv)
{
    return expand_options(message, argv);
}

char *reading_choices_format_settings(const char *message)
{
    return expand_options(message, nullptr);
}
