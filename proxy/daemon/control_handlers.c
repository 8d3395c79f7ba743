#include "proxy/daemon/control_handlers.h"

#include <inttypes.h>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/net/control_protocol.h"
#include "proxy/handlers/site_handlers.h"

typedef struct {
    const Proxy *proxy;
    SocketStream *connection;
    /* The control message's arguments after the command name and, if present, the site name. */
    char *const *arguments;
    SiteClient *site_client;
    const char *site_name; /* The site name, once authenticated. */
    GStrvBuilder *reply;
} ControlRequest;

static const char *empty_to_null(const char *text)
{
    return *text != '\0' ? text : nullptr;
}

static const char *string_or_empty(const char *text)
{
    return text != nullptr ? text : "";
}

static void audit_request(const ControlRequest *request, const char *action, const GError *failure)
{
    audit_write(request->proxy->audit,
                &(AuditEntry){.action = action, .subject = request->site_name, .failure = failure});
}

static bool handle_ca_request(ControlRequest *request, [[maybe_unused]] GError **error)
{
    const SiteRegistry *site_registry = request->proxy->site_registry;
    g_strv_builder_add_many(request->reply, site_registry->authority_pem, site_registry->proxy_name,
                            nullptr);
    return true;
}

static bool handle_enroll_request(ControlRequest *request, GError **error)
{
    char *const *arguments = request->arguments;
    EnrollmentRequest enrollment = {arguments[0], empty_to_null(arguments[1]),
                                    empty_to_null(arguments[2]), request->connection};
    if ((enrollment.key == nullptr) == (enrollment.authority == nullptr))
        return error_set(error, ERROR_BAD_REQUEST,
                         "exactly one of a key and a certificate authority is required");
    g_autofree char *certificate = nullptr;
    const SiteClient *site_client = enrollment_service_enroll(request->proxy->enrollment_service,
                                                              &enrollment, &certificate, error);
    if (site_client == nullptr)
        return false;
    request->site_name = site_client->name;
    log_write(LOG_LEVEL_INFO, (LogFields){.site = site_client->name}, "site %s has enrolled",
              site_client->name);
    g_strv_builder_add_many(request->reply, site_client->name, string_or_empty(certificate),
                            string_or_empty(site_client->url), nullptr);
    return true;
}

/*
 * Appends to the reply `interval_s`, the seconds until the site's next report, and
 * `renewed_certificate`, which may be nullptr.
 */
static void add_renewal_to_reply(ControlRequest *request, int64_t interval_s,
                                 const char *renewed_certificate)
{
    if (renewed_certificate != nullptr) {
        log_write(LOG_LEVEL_INFO, (LogFields){.site = request->site_name},
                  "site %s has a renewed certificate", request->site_name);
        audit_request(request, "renew", nullptr);
    }
    g_autofree char *interval_text = g_strdup_printf("%" PRId64, interval_s);
    g_strv_builder_add_many(request->reply, interval_text, string_or_empty(renewed_certificate),
                            nullptr);
}

/*
 * Reissues the certificate of a site that cannot authenticate because the certificate is not yet
 * valid. If this proxy signed the certificate, the reply contains only a copy with current dates,
 * with which the site repeats its report.
 */
static bool renew_not_yet_valid_certificate(ControlRequest *request, const char *site)
{
    const SiteRegistry *site_registry = request->proxy->site_registry;
    const SiteClient *site_client = site_registry_find_site(site_registry, site, nullptr);
    X509 *certificate = SSL_get0_peer_certificate(request->connection->ssl);
    if (site_client == nullptr || site_client->revocation_reason != nullptr ||
        certificate == nullptr || !certificate_is_not_yet_valid(certificate))
        return false;
    g_autofree char *name = certificate_get_common_name(certificate);
    g_autofree char *renewed_certificate =
        g_strcmp0(name, site_client->certificate_name) == 0
            ? certificate_renew(site_registry->signing_ca, certificate,
                                (int64_t)site_registry->certificate_lifetime_s)
            : nullptr;
    if (renewed_certificate == nullptr)
        return false;
    request->site_name = site_client->name;
    add_renewal_to_reply(request, 1, renewed_certificate);
    return true;
}

static bool handle_status_report(ControlRequest *request, GError **error)
{
    const SiteRegistry *site_registry = request->proxy->site_registry;
    const SiteClient *site_client = request->site_client;
    g_autoptr(GPtrArray) pending_datasets = g_ptr_array_new();
    if (site_client->is_enrolled &&
        !memberships_record_advertised(request->proxy->memberships, site_client, request->arguments,
                                       pending_datasets, error))
        return false;
    g_autofree char *renewed_certificate = certificate_renew(
        site_registry->signing_ca, SSL_get0_peer_certificate(request->connection->ssl),
        (int64_t)site_registry->certificate_lifetime_s);
    add_renewal_to_reply(request, site_registry_get_renew_interval_s(site_registry),
                         renewed_certificate);
    for (guint i = 0; i < pending_datasets->len; i++) {
        g_autofree char *note =
            g_strdup_printf("site %s offers dataset %s, which requires `fedmine site grant`",
                            site_client->name, (const char *)pending_datasets->pdata[i]);
        log_write(LOG_LEVEL_WARNING, (LogFields){.site = request->site_name}, "%s", note);
        g_strv_builder_add(request->reply, note);
    }
    return true;
}

static bool check_reverse_connection(ControlRequest *request, GError **error)
{
    const SiteClient *site_client = request->site_client;
    return site_client->url == nullptr ||
           error_set(error, ERROR_BAD_CONFIG,
                     "the proxy connects to site \"%s\" at %s; listen on that address",
                     site_client->name, site_client->url);
}

static bool handle_leave_request(ControlRequest *request, GError **error)
{
    g_auto(GStrv) datasets = site_handlers_withdraw_and_purge(
        request->proxy, request->site_client->name, nullptr, error);
    if (datasets != nullptr)
        log_write(LOG_LEVEL_INFO, (LogFields){.site = request->site_client->name},
                  "site %s has left", request->site_client->name);
    return datasets != nullptr;
}

typedef enum { REUSE_NONE, REUSE_IDLE, REUSE_RESERVED } ConnectionReuse;

typedef struct {
    const char *verb;
    unsigned min_arguments; /* The minimum number of arguments after the command name. */
    /* Whether the first argument is a site name, which the peer certificate must authenticate. */
    bool is_from_site;
    bool is_always_audited; /* Whether successful requests are audited too. */
    ConnectionReuse connection_reuse;
    bool (*handle)(ControlRequest *request, GError **error);
} ControlCommand;

static const ControlCommand control_commands[] = {
    {"authority", 0, false, false, REUSE_NONE, handle_ca_request},
    {"enrol", 3, false, true, REUSE_NONE, handle_enroll_request},
    {"report", 1, true, false, REUSE_NONE, handle_status_report},
    {"serve", 1, true, false, REUSE_IDLE, check_reverse_connection},
    {"reserve", 1, true, false, REUSE_RESERVED, check_reverse_connection},
    {"leave", 1, true, true, REUSE_NONE, handle_leave_request},
};

static const ControlCommand *execute_command(ControlRequest *request, GStrv arguments,
                                             GError **error)
{
    for (const ControlCommand *command = control_commands;
         command < control_commands + G_N_ELEMENTS(control_commands); command++) {
        if (!g_str_equal(command->verb, arguments[0]) ||
            g_strv_length(arguments) <= command->min_arguments)
            continue;
        request->arguments = arguments + (command->is_from_site ? 2 : 1);
        if (command->handle == handle_status_report &&
            renew_not_yet_valid_certificate(request, arguments[1]))
            return command;
        if (command->is_from_site)
            request->site_client = enrollment_service_authenticate(
                request->proxy->enrollment_service, arguments[1], request->connection, error);
        if (request->site_client != nullptr)
            request->site_name = request->site_client->name;
        bool ok = (!command->is_from_site || request->site_client != nullptr) &&
                  command->handle(request, error);
        if (command->is_always_audited || (!ok && command->connection_reuse == REUSE_NONE))
            audit_request(request, command->verb, *error);
        return ok ? command : nullptr;
    }
    error_set(error, ERROR_BAD_REQUEST, "unknown control message");
    return nullptr;
}

SocketStream *control_handlers_dispatch(void *context, SocketStream *connection)
{
    g_auto(GStrv) arguments = control_protocol_receive(connection);
    if (arguments == nullptr)
        return connection;
    g_autoptr(GError) error = nullptr;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "ok");
    ControlRequest request = {.proxy = context, .connection = connection, .reply = builder};
    const ControlCommand *command = execute_command(&request, arguments, &error);
    if (command == nullptr) {
        /* An agent opens all its idle connections at once, so their rejections are not logged. */
        if (!g_str_equal(arguments[0], "serve"))
            log_warning("rejected a connection from a site: %s", error->message);
        control_protocol_reject(connection, error);
        return connection;
    }
    g_auto(GStrv) reply = g_strv_builder_end(builder);
    if (!control_protocol_send(connection, (const char *const *)reply) ||
        command->connection_reuse == REUSE_NONE)
        return connection;
    connection->wait_options = (WaitOptions){0};
    site_client_add_connection(request.site_client, connection,
                               command->connection_reuse == REUSE_RESERVED);
    return nullptr;
}
