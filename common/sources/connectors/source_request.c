#include "common/sources/connectors/source_request.h"

#include "common/base/error.h"
#include "common/text/rows.h"

SourceRequest source_request_start(const SourceConnectionConfig *endpoint, Budget *budget,
                                   bool is_background)
{
    return (SourceRequest){endpoint, budget, is_background,
                           g_get_monotonic_time() + endpoint->timeout_s * G_TIME_SPAN_SECOND};
}

bool source_request_check(const SourceRequest *request, GError **error)
{
    if (g_get_monotonic_time() < request->deadline_us)
        return budget_check(request->budget, error);
    return error_set(error, ERROR_IO, "reading %s timed out after %u s (timeout-seconds)",
                     request->endpoint->name, request->endpoint->timeout_s);
}

bool source_request_get_password(const SourceRequest *request, char **password, GError **error)
{
    const SourceConnectionConfig *endpoint = request->endpoint;
    g_autoptr(GError) cause = nullptr;
    *password = nullptr;
    if (endpoint->password_file != nullptr) {
        if (!g_file_get_contents(endpoint->password_file, password, nullptr, &cause)) {
            error_set(error, ERROR_BAD_CONFIG, "cannot read the source-password-file");
            return error_append_cell(error, "cause", cell_from_string(cause->message));
        }
        (*password)[strcspn(*password, "\r\n")] = '\0';
    } else if (endpoint->password_env != nullptr) {
        *password = g_strdup(g_getenv(endpoint->password_env));
        if (*password == nullptr)
            return error_set(error, ERROR_BAD_CONFIG,
                             "the environment variable named by source-password-env is not set");
    }
    return true;
}

bool source_request_set_error(const SourceRequest *request, int code, const char *cause,
                              const char *server_message, GError **error)
{
    if (!source_request_check(request, error))
        return false;
    error_set(error, code, "%s: %s", request->endpoint->name, cause);
    g_autoptr(GString) text = g_string_new(server_message);
    g_autofree char *password = nullptr;
    if (source_request_get_password(request, &password, nullptr) && password != nullptr &&
        *password != '\0')
        g_string_replace(text, password, "***", 0);
    return text->len > 0 && error_append_cell(error, "server message", cell_from_string(text->str));
}
