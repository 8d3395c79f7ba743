#include "common/text/option_choices.h"

constexpr guint MAX_LISTED_VALUES = 30;
constexpr size_t MAX_VALUE_BYTES = 300;

bool option_choices_append(GError **error, const char *option, const GPtrArray *values)
{
    if (error == nullptr || *error == nullptr)
        return false;
    GString *message = g_string_new((*error)->message);
    for (guint i = 0; i < MIN(values->len, MAX_LISTED_VALUES); i++) {
        g_autofree char *truncated_value = g_strndup(values->pdata[i], MAX_VALUE_BYTES);
        g_autofree char *value = g_utf8_make_valid(truncated_value, -1);
        for (char *character = value; *character != '\0'; character++) {
            if (g_ascii_iscntrl(*character))
                *character = '?';
        }
        g_autofree char *quoted_value = g_shell_quote(value);
        g_string_append_printf(message, "\n  %s %s", option, quoted_value);
    }
    if (values->len > MAX_LISTED_VALUES)
        g_string_append_printf(message, "\n  and %u more", values->len - MAX_LISTED_VALUES);
    g_free((*error)->message);
    (*error)->message = g_string_free(message, false);
    return false;
}
