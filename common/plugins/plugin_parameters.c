#include "common/plugins/plugin_parameters.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/fraction.h"

static const char *match_setting(const char *setting, const char *name)
{
    size_t length = strlen(name);
    return strncmp(setting, name, length) == 0 && setting[length] == '=' ? setting + length + 1
                                                                         : nullptr;
}

static bool check_parameter_declared(const FedmineParameter *declarations, size_t n_declarations,
                                     const char *setting, GError **error)
{
    g_autoptr(GString) names = g_string_new(nullptr);
    for (size_t i = 0; i < n_declarations; i++) {
        if (match_setting(setting, declarations[i].name) != nullptr)
            return true;
        g_string_append_printf(names, "%s%s", i > 0 ? ", " : "", declarations[i].name);
    }
    return error_set(error, ERROR_BAD_REQUEST,
                     "\"%s\" does not set a declared parameter; declared parameters: %s", setting,
                     n_declarations > 0 ? names->str : "none");
}

static bool read_parameter_value(const FedmineParameter *parameter, const char *const *settings,
                                 FedmineValue *value, GError **error)
{
    value->text = parameter->fallback;
    while (*settings != nullptr && match_setting(*settings, parameter->name) == nullptr)
        settings++;
    if (*settings != nullptr)
        value->text = match_setting(*settings, parameter->name);
    if (value->text == nullptr)
        return error_set(error, ERROR_BAD_REQUEST, "missing required parameter; add --set %s=VALUE",
                         parameter->name);
    if (parameter->type == FEDMINE_TEXT)
        return true;
    Fraction number = {0};
    bool is_integer = parameter->type == FEDMINE_WHOLE;
    if (!fraction_parse(value->text, &number, nullptr) || (is_integer && number.denominator != 1) ||
        fraction_to_double(number) < parameter->least ||
        fraction_to_double(number) > parameter->most)
        return error_set(error, ERROR_BAD_REQUEST,
                         "%s: \"%s\" is not a valid %s from %.15g to %.15g", parameter->name,
                         value->text, is_integer ? "integer" : "number", parameter->least,
                         parameter->most);
    *value = (FedmineValue){value->text, fraction_to_double(number), number.numerator,
                            number.denominator};
    return true;
}

FedmineValue *plugin_parameters_read(const FedmineParameter *declarations,
                                     const char *const *settings, GError **error)
{
    size_t n_declarations = 0;
    while (declarations != nullptr && declarations[n_declarations].name != nullptr)
        n_declarations++;
    for (const char *const *setting = settings; *setting != nullptr; setting++) {
        if (!check_parameter_declared(declarations, n_declarations, *setting, error))
            return nullptr;
    }
    g_autofree FedmineValue *values = g_new0(FedmineValue, n_declarations + 1);
    for (size_t i = 0; i < n_declarations; i++) {
        if (!read_parameter_value(&declarations[i], settings, &values[i], error))
            return nullptr;
    }
    return g_steal_pointer(&values);
}

char *plugin_parameter_format_help(const FedmineParameter *parameter)
{
    bool has_help = parameter->help != nullptr;
    return g_strdup_printf("%s=%s%s%s", parameter->name,
                           parameter->fallback != nullptr ? parameter->fallback : "(required)",
                           has_help ? ": " : "", has_help ? parameter->help : "");
}
