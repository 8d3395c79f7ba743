#include "common/soap/upload_request.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/item.h"

enum { MAX_NAME_BYTES = 255 };

static const char upload_path_prefix[] = "/uploads/";

UploadRequest *upload_request_new(const char *dataset, const char *site, const char *file_name)
{
    UploadRequest request = {g_strdup(dataset), g_strdup(site), g_strdup(file_name),
                             .settings = g_ptr_array_new_with_free_func(g_free)};
    return g_memdup2(&request, sizeof request);
}

void upload_request_free(UploadRequest *request)
{
    if (request == nullptr)
        return;
    g_free(request->dataset);
    g_free(request->site);
    g_free(request->file_name);
    g_free(request->id);
    g_free(request->user);
    g_ptr_array_unref(request->settings);
    g_free(request);
}

void upload_request_add_setting(UploadRequest *request, const char *name, const char *value)
{
    g_ptr_array_add(request->settings, g_strdup(name != nullptr ? name : ""));
    g_ptr_array_add(request->settings, g_strdup(value != nullptr ? value : ""));
}

static bool check_name(const char *description, const char *name, GError **error)
{
    if (name == nullptr || *name == '\0')
        return error_set(error, ERROR_BAD_REQUEST, "an upload requires %s", description);
    g_autofree char *normalized_name = item_normalize(name, strlen(name), false, nullptr);
    return (g_strcmp0(normalized_name, name) == 0 && strlen(name) <= MAX_NAME_BYTES &&
            strpbrk(name, "\t\r\n") == nullptr) ||
           error_set(error, ERROR_BAD_REQUEST,
                     "%s must be one line of at most %d bytes in Unicode NFC, without leading or "
                     "trailing spaces",
                     description, MAX_NAME_BYTES);
}

bool upload_request_check(const UploadRequest *request, GError **error)
{
    if (request->should_replace && request->id == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "replace requires the id of the upload to replace");
    return check_name("a dataset", request->dataset, error) &&
           check_name("a site", request->site, error) &&
           (request->id == nullptr || check_name("an id", request->id, error));
}

static void append_target_component(GString *target, const char *separator, const char *text)
{
    if (text != nullptr)
        g_string_append_uri_escaped(g_string_append(target, separator), text, nullptr, false);
}

char *upload_request_to_target(const UploadRequest *request)
{
    GString *target = g_string_new(nullptr);
    append_target_component(target, upload_path_prefix, request->dataset);
    append_target_component(target, "/", request->site);
    append_target_component(target, "/", request->file_name);
    append_target_component(target, "?replace=", request->should_replace ? "true" : "false");
    append_target_component(target, "&id=", request->id);
    for (guint i = 0; i < request->settings->len; i += 2) {
        append_target_component(target, "&", request->settings->pdata[i]);
        append_target_component(target, "=", request->settings->pdata[i + 1]);
    }
    /* The user parameter is appended last, so that no setting can override the user. */
    append_target_component(target, "&user=", request->user);
    return g_string_free(target, false);
}

static bool set_parameter(UploadRequest *request, const char *name, const char *value,
                          GError **error)
{
    char **field = strcmp(name, "id") == 0     ? &request->id
                   : strcmp(name, "user") == 0 ? &request->user
                                               : nullptr;
    if (field != nullptr) {
        g_free(*field);
        *field = g_strdup(value);
    } else if (strcmp(name, "replace") == 0) {
        request->should_replace = strcmp(value, "true") == 0;
        if (!request->should_replace && strcmp(value, "false") != 0)
            return error_set(error, ERROR_BAD_REQUEST, "replace must be true or false");
    } else {
        upload_request_add_setting(request, name, value);
    }
    return true;
}

static bool parse_parameters(UploadRequest *request, const char *query, GError **error)
{
    GUriParamsIter iter;
    g_uri_params_iter_init(&iter, query, -1, "&", G_URI_PARAMS_WWW_FORM);
    for (;;) {
        g_autofree char *name = nullptr;
        g_autofree char *value = nullptr;
        g_autoptr(GError) cause = nullptr;
        if (!g_uri_params_iter_next(&iter, &name, &value, &cause))
            return cause == nullptr || error_set(error, ERROR_BAD_REQUEST,
                                                 "malformed URL parameters: %s", cause->message);
        if (!set_parameter(request, name, value, error))
            return false;
    }
}

UploadRequest *upload_request_parse(const char *target, GError **error)
{
    g_auto(GStrv) path_and_query = g_strsplit(target, "?", 2);
    g_auto(GStrv) path_segments = g_strsplit(g_str_has_prefix(target, upload_path_prefix)
                                                 ? path_and_query[0] + strlen(upload_path_prefix)
                                                 : "",
                                             "/", 4);
    guint n_path_segments = g_strv_length(path_segments);
    if (n_path_segments != 2 && n_path_segments != 3) {
        error_set(error, ERROR_BAD_REQUEST,
                  "the target of a PUT must have the form %sDATASET/SITE/FILE", upload_path_prefix);
        return nullptr;
    }
    g_autoptr(UploadRequest) request = upload_request_new(nullptr, nullptr, nullptr);
    request->dataset = g_uri_unescape_string(path_segments[0], nullptr);
    request->site = g_uri_unescape_string(path_segments[1], nullptr);
    if (path_segments[2] != nullptr && *path_segments[2] != '\0')
        request->file_name = g_uri_unescape_string(path_segments[2], nullptr);
    return (path_and_query[1] == nullptr || parse_parameters(request, path_and_query[1], error)) &&
                   upload_request_check(request, error)
               ? g_steal_pointer(&request)
               : nullptr;
}

void upload_request_audit(const UploadRequest *request, ServerCall *call)
{
    server_call_set_audit_subject(call, request->dataset, nullptr);
    server_call_audit_parameter(call, "site", request->site);
    server_call_audit_parameter(call, "file", request->file_name);
    server_call_audit_parameter(call, "id", request->id);
    server_call_audit_parameter(call, "replace", request->should_replace ? "true" : nullptr);
    for (guint i = 0; i + 1 < request->settings->len; i += 2)
        server_call_audit_parameter(call, request->settings->pdata[i],
                                    request->settings->pdata[i + 1]);
}
