#include "agent/enrollment/reverse_connector.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/scoped_lock.h"
#include "common/base/timed_wait.h"
#include "common/crypto/certificate.h"
#include "common/crypto/pem.h"

enum { MIN_BACKOFF_MS = 50, MAX_BACKOFF_MS = 8000, MAX_REPORT_INTERVAL_S = 86400 };

struct ReverseConnector {
    ProxyDialer *dialer;
    int connection_pipe[2]; /* A pipe that carries SocketStream pointers to the server. */
    int stop_fd;            /* An eventfd that is signalled on shutdown. */
    Budget *budget;         /* The budget that is cancelled when `stop_fd` is signalled. */
    GArray *threads;
    pthread_mutex_t lock;
    pthread_cond_t wake_condition;
    /* Names to report to the proxy. `dataset_names` is protected by `lock`. */
    GStrv stream_names, dataset_names;
    int datasets_changed_fd; /* An eventfd that is signalled when `dataset_names` changes. */
};

/* Returns the poll events of `fd`, or zero on timeout or shutdown. */
static int poll_fd(const ReverseConnector *connector, int fd, int timeout_ms)
{
    struct pollfd poll_fds[] = {{.fd = fd, .events = POLLIN | POLLRDHUP},
                                {.fd = connector->stop_fd, .events = POLLIN}};
    poll(poll_fds, G_N_ELEMENTS(poll_fds), timeout_ms);
    return poll_fds[0].revents;
}

/*
 * Doubles `backoff_ms` and sleeps. The delay has jitter, so that the sites do not all reconnect to
 * a restarted proxy simultaneously.
 */
static void sleep_with_backoff(ReverseConnector *connector, int *backoff_ms)
{
    *backoff_ms = CLAMP(2 * *backoff_ms, MIN_BACKOFF_MS, MAX_BACKOFF_MS);
    int64_t delay_us = g_random_int_range(*backoff_ms / 2, *backoff_ms) * INT64_C(1000);
    MUTEX_LOCK_SCOPED(&connector->lock);
    if (!budget_is_stopped(connector->budget))
        timed_wait_on_condition(&connector->wake_condition, &connector->lock, delay_us);
}

static void interrupt_backoff(ReverseConnector *connector)
{
    MUTEX_LOCK_SCOPED(&connector->lock);
    pthread_cond_broadcast(&connector->wake_condition);
}

/* Logs transitions between success and failure, and changes of the error message. */
static void log_status_change(const ReverseConnector *connector, const char *action,
                              char **last_message, const GError *error)
{
    const char *message = error != nullptr ? error->message : "";
    if (g_strcmp0(*last_message, message) == 0 || budget_is_stopped(connector->budget))
        return;
    if (error != nullptr)
        log_warning("cannot %s %s (retrying): %s", action, connector->dialer->link_settings.url,
                    message);
    else
        log_info("now able to %s %s", action, connector->dialer->link_settings.url);
    g_free(*last_message);
    *last_message = g_strdup(message);
}

/*
 * Waits for a request on `connection` and transfers the connection to the server. Returns false if
 * the proxy disconnects instead.
 */
static bool pass_connection_to_server(const ReverseConnector *connector, SocketStream **connection)
{
    socket_stream_enable_keepalive(*connection);
    (*connection)->wait_options = (WaitOptions){0};
    void *pointer = *connection;
    if ((!socket_stream_has_buffered_data(*connection) &&
         poll_fd(connector, (*connection)->fd, -1) != POLLIN) ||
        write(connector->connection_pipe[1], &pointer, sizeof pointer) != sizeof pointer)
        return false;
    *connection = nullptr;
    return true;
}

static void maintain_connection(ReverseConnector *connector, bool is_reserved)
{
    const char *const arguments[] = {is_reserved ? "reserve" : "serve",
                                     connector->dialer->link_settings.site, nullptr};
    g_autofree char *last_message = nullptr;
    int backoff_ms = 0;
    bool is_failing = false;
    while (!budget_is_stopped(connector->budget)) {
        g_autoptr(GError) error = nullptr;
        g_autoptr(SocketStream) connection =
            proxy_dialer_connect(connector->dialer, connector->budget);
        g_auto(GStrv) reply = control_protocol_request(connection, arguments, 0, &error);
        if (is_reserved)
            log_status_change(connector, "accept requests from", &last_message, error);
        /* The first thread that reconnects wakes the others from their backoff. */
        if (is_failing && reply != nullptr)
            interrupt_backoff(connector);
        is_failing = reply == nullptr;
        if (!is_failing)
            backoff_ms = 0;
        if (is_failing || !pass_connection_to_server(connector, &connection))
            sleep_with_backoff(connector, &backoff_ms);
    }
}

static void *run_idle_connection_thread(void *connector)
{
    maintain_connection(connector, false);
    return nullptr;
}

static void *run_reserved_connection_thread(void *connector)
{
    maintain_connection(connector, true);
    return nullptr;
}

static bool install_certificate(const ReverseConnector *connector, const SocketStream *connection,
                                const char *text, GError **error)
{
    g_autoptr(X509) renewed_certificate = pem_to_certificate(text);
    if (renewed_certificate == nullptr ||
        X509_check_private_key(renewed_certificate, SSL_get_privatekey(connection->ssl)) != 1)
        return error_set(error, ERROR_PROTOCOL,
                         "the renewed certificate does not match the site's private key");
    if (!config_save_private_file(connector->dialer->server_settings.certificate, text, error))
        return false;
    log_info("renewed certificate %s", connector->dialer->server_settings.certificate);
    return true;
}

static bool send_report(ReverseConnector *connector, guint64 *interval_s, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "report", connector->dialer->link_settings.site, nullptr);
    eventfd_read(connector->datasets_changed_fd, &(eventfd_t){0});
    pthread_mutex_lock(&connector->lock);
    g_strv_builder_addv(builder, (const char **)connector->dataset_names);
    pthread_mutex_unlock(&connector->lock);
    g_strv_builder_addv(builder, (const char **)connector->stream_names);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    g_autoptr(SocketStream) connection = proxy_dialer_connect(connector->dialer, connector->budget);
    g_auto(GStrv) reply =
        control_protocol_request(connection, (const char *const *)arguments, 2, error);
    if (reply == nullptr)
        return false;
    for (GStrv note = reply + 2; *note != nullptr; note++)
        log_warning("%s", *note);
    return g_ascii_string_to_unsigned(reply[0], 10, 1, MAX_REPORT_INTERVAL_S, interval_s, error) &&
           (*reply[1] == '\0' || install_certificate(connector, connection, reply[1], error));
}

/*
 * Waits until `interval_s` has elapsed, the list of datasets changes, or the connector is stopped.
 * If the site's certificate is not yet valid, for example after the clock was set back, the wait
 * ends early so that the next report renews the certificate.
 */
static void wait_for_next_report(const ReverseConnector *connector, guint64 interval_s)
{
    constexpr guint64 renewal_retry_s = 30;
    g_autofree char *pem = pem_load(connector->dialer->server_settings.certificate, nullptr);
    g_autoptr(X509) certificate = pem_to_certificate(pem);
    bool was_valid = certificate != nullptr && !certificate_is_not_yet_valid(certificate);
    guint64 timeout_s = was_valid ? interval_s : MIN(interval_s, renewal_retry_s);
    for (guint64 elapsed_s = 0; elapsed_s < timeout_s; elapsed_s++) {
        if (poll_fd(connector, connector->datasets_changed_fd, 1000) != 0 ||
            budget_is_stopped(connector->budget) ||
            (was_valid && certificate_is_not_yet_valid(certificate)))
            return;
    }
}

static void *run_report_thread(void *argument)
{
    ReverseConnector *connector = argument;
    g_autofree char *last_message = nullptr;
    int backoff_ms = 0;
    while (!budget_is_stopped(connector->budget)) {
        g_autoptr(GError) error = nullptr;
        guint64 interval_s = 0;
        bool ok = send_report(connector, &interval_s, &error);
        log_status_change(connector, "report to", &last_message, error);
        if (ok) {
            backoff_ms = 0;
            wait_for_next_report(connector, interval_s);
        } else {
            sleep_with_backoff(connector, &backoff_ms);
        }
    }
    return nullptr;
}

static GStrv list_section_names(const ConfigFile *file, const char *kind)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (guint i = 0; i < file->sections->len; i++) {
        const ConfigSection *section = file->sections->pdata[i];
        if (g_str_equal(section->kind, kind) && !g_str_equal(section->name, "*"))
            g_strv_builder_add(builder, section->name);
    }
    return g_strv_builder_end(builder);
}

ReverseConnector *reverse_connector_new(ConfigFile *file, const char *authority,
                                        const char *proxy_name, GError **error)
{
    ProxyDialer *dialer = proxy_dialer_new(file, authority, proxy_name, error);
    if (dialer == nullptr)
        return nullptr;
    ReverseConnector *connector = g_new(ReverseConnector, 1);
    *connector = (ReverseConnector){.dialer = dialer,
                                    .connection_pipe = {-1, -1},
                                    .stop_fd = eventfd(0, EFD_CLOEXEC),
                                    .budget = budget_new(0, 0),
                                    .threads = g_array_new(FALSE, FALSE, sizeof(pthread_t)),
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .wake_condition = PTHREAD_COND_INITIALIZER,
                                    .stream_names = list_section_names(file, "stream"),
                                    .dataset_names = list_section_names(file, "dataset"),
                                    .datasets_changed_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (pipe2(connector->connection_pipe, O_CLOEXEC | O_NONBLOCK) == 0)
        return connector;
    error_set(error, ERROR_IO, "cannot create a pipe: %s", g_strerror(errno));
    reverse_connector_free(connector);
    return nullptr;
}

void reverse_connector_free(ReverseConnector *connector)
{
    if (connector == nullptr)
        return;
    budget_cancel(connector->budget);
    eventfd_write(connector->stop_fd, 1);
    interrupt_backoff(connector);
    for (guint i = 0; i < connector->threads->len; i++)
        pthread_join(g_array_index(connector->threads, pthread_t, i), nullptr);
    for (void *connection = nullptr;
         read(connector->connection_pipe[0], &connection, sizeof connection) == sizeof connection;)
        socket_stream_free(connection);
    close(connector->connection_pipe[0]);
    close(connector->connection_pipe[1]);
    close(connector->stop_fd);
    g_array_unref(connector->threads);
    close(connector->datasets_changed_fd);
    g_strfreev(connector->stream_names);
    g_strfreev(connector->dataset_names);
    budget_unref(connector->budget);
    proxy_dialer_free(connector->dialer);
    g_free(connector);
}

void reverse_connector_update_datasets(ReverseConnector *connector, const ConfigFile *file)
{
    pthread_mutex_lock(&connector->lock);
    g_strfreev(connector->dataset_names);
    connector->dataset_names = list_section_names(file, "dataset");
    pthread_mutex_unlock(&connector->lock);
    eventfd_write(connector->datasets_changed_fd, 1);
}

int reverse_connector_get_fd(const ReverseConnector *connector)
{
    return connector->connection_pipe[0];
}

static bool start_thread(ReverseConnector *connector, void *(*thread_function)(void *),
                         GError **error)
{
    pthread_t thread;
    int error_number = pthread_create(&thread, nullptr, thread_function, connector);
    if (error_number != 0)
        return error_set(error, ERROR_INTERNAL, "cannot start a thread: %s",
                         g_strerror(error_number));
    g_array_append_val(connector->threads, thread);
    return true;
}

bool reverse_connector_start(ReverseConnector *connector, GError **error)
{
    bool uses_reverse_connections = g_str_equal(connector->dialer->server_settings.listen, "none");
    for (uint64_t i = 0;
         uses_reverse_connections && i <= connector->dialer->link_settings.n_idle_connections;
         i++) {
        if (!start_thread(connector,
                          i == 0 ? run_reserved_connection_thread : run_idle_connection_thread,
                          error))
            return false;
    }
    return start_thread(connector, run_report_thread, error);
}
