#include "common/api/handles.h"
#include "common/base/error.h"

struct FedmineError {
    GError *cause;
    char *option_name;
};

bool api_export_error(GError *cause, const char *option_name, FedmineError **error)
{
    bool is_successful = cause == nullptr;
    if (!is_successful && error != nullptr)
        *error = g_memdup2(&(FedmineError){cause, g_strdup(option_name)}, sizeof **error);
    else
        g_clear_error(&cause);
    return is_successful;
}

const char *fedmine_error_get_code(const FedmineError *error)
{
    return error_get_code_name(error->cause);
}

const char *fedmine_error_get_message(const FedmineError *error)
{
    return error->cause->message;
}

const char *fedmine_error_get_option(const FedmineError *error)
{
    return error->option_name;
}

const char *fedmine_error_get_site(const FedmineError *error)
{
    return error_get_site(error->cause);
}

void fedmine_error_free(FedmineError *error)
{
    if (error == nullptr)
        return;
    g_error_free(error->cause);
    g_free(error->option_name);
    g_free(error);
}
