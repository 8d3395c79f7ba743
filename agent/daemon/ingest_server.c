#include "agent/daemon/ingest_server.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "agent/streams/stream_config.h"
#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/scoped_lock.h"
#include "common/soap/login_throttle.h"
#include "common/soap/operation_table.h"
#include "common/soap/server.h"
#include "common/soap/soap_events.h"

/*
 * Sender passwords are not protected by a slow hash, so they must be long enough to resist
 * distributed brute-force attacks.
 */
enum { MIN_PASSWORD_LENGTH = 20 };

struct IngestServer {
    Collector *collector;
    GHashTable *senders;  /* Maps sender name to SenderAccount. */
    pthread_mutex_t lock; /* Protects `login_throttle`. */
    LoginThrottle *login_throttle;
    ServerSettings settings;
    Service service;
    Server *http_server; /* The HTTP server, or nullptr if the ingest endpoint is disabled. */
    /* An eventfd that stops the server thread, or -1 until the thread is running. */
    int stop_fd;
    pthread_t thread;
};

static void sender_free(void *sender)
{
    settings_clear(sender_settings, sender);
    g_free(sender);
}

static bool authenticate_sender(ServerCall *call, const char *user, const char *password,
                                GError **error)
{
    IngestServer *server = call->context;
    void *name = nullptr;
    void *value = nullptr;
    g_hash_table_lookup_extended(server->senders, user, &name, &value);
    const SenderAccount *sender = value;
    call->user = name;
    bool is_valid = sender != nullptr && strlen(password) == strlen(sender->password) &&
                    CRYPTO_memcmp(password, sender->password, strlen(password)) == 0;
    LoginAttempt attempt =
        login_attempt_create(sender != nullptr ? user : "", call->address, "", password);
    pthread_mutex_lock(&server->lock);
    attempt.time_us = g_get_monotonic_time();
    bool is_allowed = login_throttle_check(server->login_throttle, &attempt, error);
    if (is_allowed && !is_valid)
        login_throttle_record_failure(server->login_throttle, &attempt);
    pthread_mutex_unlock(&server->lock);
    return is_allowed &&
           (is_valid || error_set(error, ERROR_UNAUTHORIZED, "wrong user name or password"));
}

static bool authorize_call([[maybe_unused]] ServerCall *call,
                           [[maybe_unused]] const Operation *operation,
                           [[maybe_unused]] GError **error)
{
    return true;
}

static bool check_stream_permission(ServerCall *call, const char *dataset, GError **error)
{
    const IngestServer *server = call->context;
    const SenderAccount *sender = g_hash_table_lookup(server->senders, call->user);
    const char *const *streams = (const char *const *)sender->allowed_streams;
    server_call_set_audit_subject(call, dataset, nullptr);
    return g_strv_contains(streams, "*") ||
           (dataset != nullptr && g_strv_contains(streams, dataset)) ||
           error_set(error, ERROR_FORBIDDEN, "user %s has no permission to append to the stream",
                     call->user);
}

static bool handle_append(ServerCall *call, const struct _fm__Append *request,
                          struct _fm__AppendResponse *response, GError **error)
{
    const IngestServer *server = call->context;
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(EventBatch) batch = check_stream_permission(call, request->dataset, error)
                                      ? soap_events_pack(request, budget, error)
                                      : nullptr;
    if (batch != nullptr)
        response->receipt = collector_append(server->collector, call, request->dataset, request->id,
                                             &batch->bytes, error);
    return response->receipt != nullptr;
}

static bool handle_append_packed(ServerCall *call, const struct _fm__AppendPacked *request,
                                 struct _fm__AppendPackedResponse *response, GError **error)
{
    const IngestServer *server = call->context;
    if (check_stream_permission(call, request->dataset, error))
        response->receipt = collector_append_packed(server->collector, call, request->dataset,
                                                    request->id, request->batch, error);
    return response->receipt != nullptr;
}

/*
 * Returns an empty response, which the command-line client uses as a liveness check during a slow
 * call.
 */
static bool handle_get_progress([[maybe_unused]] ServerCall *call,
                                [[maybe_unused]] const struct _fm__GetProgress *request,
                                [[maybe_unused]] struct _fm__GetProgressResponse *response,
                                [[maybe_unused]] GError **error)
{
    return true;
}

#define OPERATIONS(X)                                                                              \
    X(fm, Append, handle_append, .permission = REQUIRES_WRITE, .audits_only_failures = true,       \
      .has_data_payload = true)                                                                    \
    X(fm, AppendPacked, handle_append_packed, .permission = REQUIRES_WRITE,                        \
      .has_attachment = true, .audits_only_failures = true, .has_data_payload = true)              \
    X(fm, GetProgress, handle_get_progress, .permission = REQUIRES_ACCOUNT,                        \
      .audits_only_failures = true)

DEFINE_OPERATION_TABLE(operations, OPERATIONS);

static void expire_login_throttle(void *context)
{
    IngestServer *server = context;
    MUTEX_LOCK_SCOPED(&server->lock);
    login_throttle_expire(server->login_throttle, g_get_monotonic_time());
}

static bool read_senders(IngestServer *server, const ConfigFile *file, GError **error)
{
    for (guint i = 0; i < file->sections->len; i++) {
        const ConfigSection *section = file->sections->pdata[i];
        if (strcmp(section->kind, "sender") != 0)
            continue;
        SenderAccount *sender = g_new0(SenderAccount, 1);
        g_hash_table_insert(server->senders, g_strdup(section->name), sender);
        if (!settings_read(sender_settings, section, sender, error) ||
            !config_check_file_permissions(file->path, error))
            return false;
        if (strlen(sender->password) < MIN_PASSWORD_LENGTH) {
            error_set(error, ERROR_BAD_CONFIG,
                      "a sender's password must have at least %d characters", MIN_PASSWORD_LENGTH);
            return config_add_line_context(section->path, section->line, error);
        }
    }
    return true;
}

IngestServer *ingest_server_new(ConfigFile *file, Collector *collector, Audit *audit,
                                GError **error)
{
    g_autoptr(IngestServer) server = g_new0(IngestServer, 1);
    server->collector = collector;
    server->senders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, sender_free);
    server->login_throttle = login_throttle_new();
    pthread_mutex_init(&server->lock, nullptr);
    server->stop_fd = -1;
    server->service = (Service){.wsdl = "fedmine.wsdl",
                                .operations = operations,
                                .context = server,
                                .audit = audit,
                                .authenticate = authenticate_sender,
                                .authorize = authorize_call,
                                .run_maintenance = expire_login_throttle};
    if (!read_senders(server, file, error) ||
        !settings_read_unnamed_section(server_settings, file, "server", &server->settings, error))
        return nullptr;
    if (!stream_handlers_apply_address(collector, &server->settings))
        return g_steal_pointer(&server);
    server->http_server = server_new(&server->settings, &server->service, error);
    return server->http_server != nullptr ? g_steal_pointer(&server) : nullptr;
}

static void *run_server_thread(void *context)
{
    IngestServer *server = context;
    server_run(server->http_server, server->stop_fd);
    server_stop(server->http_server);
    return nullptr;
}

bool ingest_server_open(IngestServer *server, GError **error)
{
    if (server->http_server == nullptr)
        return true;
    if (!server_listen(server->http_server, error))
        return false;
    server->stop_fd = eventfd(0, EFD_CLOEXEC);
    int error_number = server->stop_fd >= 0
                           ? pthread_create(&server->thread, nullptr, run_server_thread, server)
                           : errno;
    if (error_number == 0) {
        log_info("the collector listens on %s", server->settings.listen);
        return true;
    }
    if (server->stop_fd >= 0)
        close(server->stop_fd);
    server->stop_fd = -1;
    return error_set(error, ERROR_INTERNAL, "cannot start a thread: %s", g_strerror(error_number));
}

void ingest_server_free(IngestServer *server)
{
    if (server == nullptr)
        return;
    if (server->stop_fd >= 0) {
        eventfd_write(server->stop_fd, 1);
        pthread_join(server->thread, nullptr);
        close(server->stop_fd);
    }
    server_free(server->http_server);
    settings_clear(server_settings, &server->settings);
    g_hash_table_unref(server->senders);
    login_throttle_free(server->login_throttle);
    g_free(server);
}
