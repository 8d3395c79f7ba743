#include "common/cli/command.h"

#include "common/base/error.h"

const char *command_get_short_name(const Command *command)
{
    const char *space = strrchr(command->name, ' ');
    return space != nullptr ? space + 1 : command->name;
}

bool command_rejects_option(const Command *command, const char *name)
{
    return command->rejected_options != nullptr && g_strv_contains(command->rejected_options, name);
}

const char *invocation_get_value(const Invocation *invocation, const char *name)
{
    for (guint i = invocation->values->len; i-- > 0;) {
        const OptionValue *value = &g_array_index(invocation->values, OptionValue, i);
        if (g_str_equal(value->option->name, name))
            return value->text != nullptr ? value->text : "true";
    }
    return nullptr;
}

GStrv invocation_get_values(const Invocation *invocation, const char *name)
{
    g_autoptr(GStrvBuilder) texts = g_strv_builder_new();
    for (guint i = 0; i < invocation->values->len; i++) {
        const OptionValue *value = &g_array_index(invocation->values, OptionValue, i);
        if (g_str_equal(value->option->name, name))
            g_strv_builder_add(texts, value->text);
    }
    return g_strv_builder_end(texts);
}

bool invocation_parse_integer(const Invocation *invocation, const char *name, int max_value,
                              int *number, GError **error)
{
    const char *text = invocation_get_value(invocation, name);
    gint64 value = *number;
    if (text != nullptr && !g_ascii_string_to_signed(text, 10, 1, max_value, &value, nullptr))
        return error_set(error, ERROR_BAD_REQUEST, "--%s must be an integer from 1 to %d", name,
                         max_value);
    *number = (int)value;
    return true;
}
