#include "client/commands/scripts/script_arguments.h"

#include "client/cli/options.h"
#include "common/base/error.h"

#define SCRIPT_SUFFIX ".lua"

bool script_arguments_start_session(Session *session, const Arguments *arguments,
                                    const char *operand_description, GError **error)
{
    if (arguments->n_operands != 1)
        return error_set(error, ERROR_BAD_REQUEST, "expected %s; see `fedmine process --help`",
                         operand_description);
    return session_start(session, arguments, error);
}

bool script_arguments_parse_name(struct soap *soap, const char *argument, char **name,
                                 LONG64 **version, GError **error)
{
    *name = soap_types_copy_string(soap, argument);
    char *at_sign = version != nullptr ? strchr(*name, '@') : nullptr;
    gint64 version_number = 0;
    if (at_sign != nullptr &&
        !g_ascii_string_to_signed(at_sign + 1, 10, 1, INT32_MAX, &version_number, nullptr))
        return error_set(error, ERROR_BAD_REQUEST, "%s: expected a version number after the @",
                         argument);
    if (at_sign != nullptr) {
        *at_sign = '\0';
        *version = soap_types_copy(soap, &(LONG64){version_number}, sizeof(LONG64));
    }
    if (g_str_has_suffix(*name, SCRIPT_SUFFIX))
        (*name)[strlen(*name) - strlen(SCRIPT_SUFFIX)] = '\0';
    return true;
}

bool script_arguments_parse_parameters(struct soap *soap, const Arguments *arguments,
                                       struct fm__Setting **parameters, int *n_parameters,
                                       GError **error)
{
    g_auto(GStrv) assignments = options_get_values(arguments, "param");
    *n_parameters = (int)g_strv_length(assignments);
    *parameters = soap_types_alloc(soap, (size_t)*n_parameters, sizeof **parameters);
    for (int i = 0; i < *n_parameters; i++) {
        char *value = soap_types_copy_string(soap, assignments[i]);
        if (!g_str_equal(value, assignments[i]) || strchr(value, '=') == nullptr)
            return error_set(error, ERROR_BAD_REQUEST, "--param %s: expected NAME=VALUE, in UTF-8",
                             value);
        char *name = strsep(&value, "=");
        (*parameters)[i] = (struct fm__Setting){name, value};
    }
    return true;
}

void script_arguments_add_parameters(DataTable *table, const struct fm__Setting *parameters,
                                     int n_parameters)
{
    g_auto(GStrv) assignments = g_new0(char *, n_parameters + 1);
    for (int i = 0; i < n_parameters; i++)
        assignments[i] = g_strconcat(parameters[i].name != nullptr ? parameters[i].name : "", "=",
                                     parameters[i].value, nullptr);
    session_add_strings(table, DATA_TABLE_ITEM_SEPARATOR, assignments, n_parameters);
}

bool script_arguments_require_field(const void *field, GError **error)
{
    return field != nullptr ||
           error_set(error, ERROR_PROTOCOL,
                     "malformed response from the proxy: a required element is missing");
}
