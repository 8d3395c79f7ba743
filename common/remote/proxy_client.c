#include "common/remote/proxy_client.h"

#include <unistd.h>

#include "common/base/error.h"
#include "common/config/client_settings.h"
#include "common/crypto/secret.h"
#include "common/query/result_codec.h"
#include "common/soap/rpc_client.h"

enum { PROGRESS_INTERVAL_MS = 250 };

/* The state of a call that awaits its response. */
typedef struct {
    ProxyClient *client;
    const char *request_id;
    Budget *budget;
    /* The time of the first of the consecutive failed progress checks, or zero. */
    int64_t first_failure_us;
} PendingCall;

struct ProxyClient {
    /* The client that owns `settings` and `tls_context`, or nullptr if this client owns them. */
    const ProxyClient *parent;
    ClientSettings settings;
    SSL_CTX *tls_context;
    RpcClient *rpc_client;
    pid_t process_id; /* The process that owns the sockets of `rpc_client`. */
    NoteHandler note_handler;
    PendingCall pending_call; /* The state of the call started by proxy_client_begin_call(). */
};

static ConfigFile *read_config(const char *path, GError **error)
{
    const char *explicit_path = path != nullptr ? path : g_getenv("FEDMINE_CONFIG");
    if (explicit_path != nullptr && *explicit_path != '\0')
        return config_file_read(explicit_path, error);
    g_autofree char *default_path =
        g_build_filename(g_get_user_config_dir(), "fedmine", "client.conf", nullptr);
    if (g_file_test(default_path, G_FILE_TEST_EXISTS))
        return config_file_read(default_path, error);
    error_set(error, ERROR_BAD_CONFIG,
              "no proxy is configured: set --config or FEDMINE_CONFIG to the client.conf that "
              "`fedmine up` wrote, or copy it to %s",
              default_path);
    return nullptr;
}

static bool apply_override(ConfigFile *file, const char *name, const char *value, GError **error)
{
    const Setting *setting = client_settings;
    while (setting->name != nullptr && !g_str_equal(setting->name, name))
        setting++;
    if (setting->name == nullptr)
        return error_set(error, ERROR_BAD_CONFIG, "unknown connection setting \"%s\"", name);
    if (g_str_equal(name, "url") && strchr(value, '@') != nullptr)
        return error_set(error, ERROR_BAD_CONFIG,
                         "url must not contain credentials; set user and password instead");
    g_autofree char *resolved_value =
        setting->type == SETTING_PATH ? g_canonicalize_filename(value, nullptr) : g_strdup(value);
    config_file_set(file, "proxy", name, resolved_value);
    return true;
}

/* Returns the configuration that proxy_client_new_with_overrides() describes. */
static ConfigFile *build_config(const char *path, const char *const *overrides, GError **error)
{
    bool has_url = false;
    for (const char *const *pair = overrides; *pair != nullptr; pair += 2)
        has_url |= g_str_equal(pair[0], "url");
    g_autoptr(ConfigFile) file = nullptr;
    if (has_url && path == nullptr) {
        file = config_file_new("");
        g_free(file->path);
        file->path = g_strdup("connection settings");
    } else {
        file = read_config(path, error);
        if (file == nullptr || !settings_check_sections(file, client_sections, error) ||
            !config_check_file_permissions(file->path, error))
            return nullptr;
    }
    for (const char *const *pair = overrides; *pair != nullptr; pair += 2) {
        if (!apply_override(file, pair[0], pair[1], error))
            return nullptr;
    }
    return g_steal_pointer(&file);
}

static bool create_rpc_client(ProxyClient *client, GError **error)
{
    client->process_id = getpid();
    client->rpc_client = rpc_client_new(&(EndpointSettings){.url = client->settings.url,
                                                            .tls = client->tls_context,
                                                            .user = client->settings.user,
                                                            .password = client->settings.password},
                                        error);
    return client->rpc_client != nullptr;
}

ProxyClient *proxy_client_new_with_overrides(const char *config_path, const char *const *overrides,
                                             GError **error)
{
    g_autoptr(ProxyClient) client = g_new0(ProxyClient, 1);
    ClientSettings *settings = &client->settings;
    g_autoptr(ConfigFile) file = build_config(config_path, overrides, error);
    g_auto(Address) address = {0};
    if (file == nullptr ||
        !settings_read_unnamed_section(client_settings, file, "proxy", settings, error) ||
        !address_parse(settings->url, &address, error))
        return nullptr;
    if (address.uses_tls) {
        client->tls_context =
            tls_client_context_new(&(TlsFiles){.authority = settings->authority}, error);
        if (client->tls_context == nullptr)
            return nullptr;
    }
    return create_rpc_client(client, error) ? g_steal_pointer(&client) : nullptr;
}

ProxyClient *proxy_client_new(const char *config_path, GError **error)
{
    return proxy_client_new_with_overrides(config_path, (const char *const[]){nullptr}, error);
}

ProxyClient *proxy_client_new_child(const ProxyClient *parent, GError **error)
{
    g_autoptr(ProxyClient) client = g_memdup2(parent, sizeof *parent);
    client->parent = parent;
    /* After fork(), the sockets of `parent` are still in use by the original process. */
    return parent->process_id == getpid() || create_rpc_client(client, error)
               ? g_steal_pointer(&client)
               : nullptr;
}

void proxy_client_free(ProxyClient *client)
{
    if (client == nullptr)
        return;
    if (client->process_id == getpid() &&
        (client->parent == nullptr || client->rpc_client != client->parent->rpc_client))
        rpc_client_free(client->rpc_client);
    if (client->parent == nullptr) {
        SSL_CTX_free(client->tls_context);
        settings_clear(client_settings, &client->settings);
    }
    g_free(client);
}

const char *proxy_client_get_url(const ProxyClient *client)
{
    return client->settings.url;
}

const char *proxy_client_get_user(const ProxyClient *client)
{
    return client->settings.user;
}

void proxy_client_set_note_handler(ProxyClient *client, NoteHandler handler)
{
    client->note_handler = handler;
}

void proxy_client_report_note(const ProxyClient *client, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (client->note_handler.handle_note != nullptr)
        client->note_handler.handle_note(client->note_handler.context, note);
}

static WaitOptions make_wait_options(const PendingCall *pending_call)
{
    return (WaitOptions){.timeout_s = pending_call->client->settings.timeout_s,
                         .setting_name = "timeout",
                         .budget = pending_call->budget};
}

static bool request_progress(const PendingCall *pending_call, const struct pollfd *call_pollfd,
                             GError **error)
{
    WaitOptions wait_options = make_wait_options(pending_call);
    wait_options.interrupt_pollfd = call_pollfd;
    g_autoptr(ClientCall) call =
        rpc_client_begin_call(pending_call->client->rpc_client, &wait_options, error);
    struct _fm__GetProgress request = {.ticket = (char *)pending_call->request_id};
    const struct _fm__GetProgressResponse *response =
        CLIENT_CALL_INVOKE(call, fm__GetProgress, &request, error);
    if (response != nullptr && response->running == xsd__boolean__true_) {
        pending_call->budget->pattern_count = (uint64_t)response->patterns;
        pending_call->budget->round_count = (uint64_t)response->rounds;
    }
    return response != nullptr;
}

/*
 * Polls the call's progress. A poll that is rejected by the user's rate limit or permissions does
 * not abort the call, which is still running. Connection failures are tolerated until the timeout
 * expires.
 */
static bool poll_progress(void *context, const struct pollfd *call_pollfd, GError **error)
{
    PendingCall *pending_call = context;
    g_autoptr(GError) failure = nullptr;
    int64_t failure_start_us = pending_call->first_failure_us != 0 ? pending_call->first_failure_us
                                                                   : g_get_monotonic_time();
    pending_call->first_failure_us = 0;
    if (request_progress(pending_call, call_pollfd, &failure) || failure->code == ERROR_BUSY ||
        failure->code == ERROR_FORBIDDEN)
        return true;
    int64_t timeout_us = (int64_t)pending_call->client->settings.timeout_s * G_USEC_PER_SEC;
    if (failure->code == ERROR_UNREACHABLE &&
        g_get_monotonic_time() - failure_start_us < timeout_us) {
        pending_call->first_failure_us = failure_start_us;
        return true;
    }
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

/* Starts a call that has no time limit as long as the proxy responds to progress requests. */
static ClientCall *begin_call(PendingCall *pending_call, GError **error)
{
    WaitOptions wait_options = make_wait_options(pending_call);
    wait_options.liveness_probe = poll_progress;
    wait_options.context = pending_call;
    wait_options.probe_interval_ms = PROGRESS_INTERVAL_MS;
    return rpc_client_begin_call(pending_call->client->rpc_client, &wait_options, error);
}

ClientCall *proxy_client_begin_call(ProxyClient *client, Budget *budget, GError **error)
{
    client->pending_call = (PendingCall){client, "", .budget = budget};
    return begin_call(&client->pending_call, error);
}

char *proxy_client_copy_string(ClientCall *call, const char *text)
{
    return call != nullptr ? soap_types_copy_string(client_call_get_channel(call)->soap, text)
                           : nullptr;
}

QueryResult *proxy_client_execute_query(ProxyClient *client, const char *dataset,
                                        const Query *query, Budget *budget, GError **error)
{
    g_autofree char *request_id = secret_generate_token();
    PendingCall pending_call = {client, request_id, .budget = budget};
    g_autoptr(ClientCall) call = begin_call(&pending_call, error);
    if (call == nullptr)
        return nullptr;
    struct soap *soap = client_call_get_channel(call)->soap;
    struct _fm__AskPacked request = {soap_types_copy_string(soap, dataset),
                                     soap_types_encode_query(soap, query), request_id};
    const struct _fm__AskPackedResponse *response =
        CLIENT_CALL_INVOKE(call, fm__AskPacked, &request, error);
    g_auto(Buffer) packed_result = {.budget = budget};
    if (response == nullptr ||
        !client_call_receive_attachment(call, response->answer, &packed_result, error))
        return nullptr;
    return result_unpack_buffer(&packed_result, error);
}
