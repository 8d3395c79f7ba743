#include "proxy/sites/enrollment_service.h"

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/scoped_lock.h"
#include "common/crypto/secret.h"
#include "common/crypto/token.h"

#define REVOKED_REASON "the site was revoked, and requires a new token from `fedmine site invite`"
#define WITHDRAWN_REASON                                                                           \
    "the site was withdrawn, and requires a new token from `fedmine site invite`"

static void revoke_client(SiteRegistry *site_registry, const char *site, const char *reason)
{
    const SiteClient *site_client = site_registry_find_site(site_registry, site, nullptr);
    if (site_client != nullptr)
        site_client_revoke((SiteClient *)site_client, reason);
}

static bool restore_site(SiteRegistry *site_registry, sqlite3_stmt *row, GError **error)
{
    const char *state = store_get_text(row, 1);
    Credentials credentials = {.name = store_get_text(row, 0),
                               .url = store_get_text(row, 2),
                               .certificate_name = store_get_text(row, 3),
                               .authority = store_get_text(row, 4),
                               .key = store_get_text(row, 5),
                               .min_not_before_s = sqlite3_column_int64(row, 6),
                               .is_enrolled = true};
    if (g_str_equal(state, "withdrawn")) {
        if (site_registry_find_site(site_registry, credentials.name, nullptr) != nullptr)
            log_write(LOG_LEVEL_WARNING, (LogFields){.site = credentials.name},
                      "a [site] section for %s exists, but " WITHDRAWN_REASON, credentials.name);
        site_registry_put_site(site_registry, credentials.name, nullptr);
        return true;
    }
    if (credentials.key != nullptr || credentials.authority != nullptr) {
        SiteClient *site_client =
            site_client_new(&site_registry->client_config, &credentials, error);
        if (site_client == nullptr)
            return false;
        site_registry_put_site(site_registry, site_client->name, site_client);
    }
    if (g_str_equal(state, "revoked"))
        revoke_client(site_registry, credentials.name, REVOKED_REASON);
    return true;
}

static bool restore_sites(Store *store, SiteRegistry *site_registry, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_READ);
    sqlite3_stmt *rows = store_query(transaction, "SELECT * FROM sites ORDER BY rowid", "");
    while (store_next_row(transaction, rows)) {
        if (!restore_site(site_registry, rows, error))
            return false;
    }
    return store_check_status(transaction, error);
}

EnrollmentService *enrollment_service_open(const char *state_directory, SiteRegistry *site_registry,
                                           GError **error)
{
    g_autoptr(EnrollmentService) service = g_new(EnrollmentService, 1);
    *service = (EnrollmentService){site_registry, site_store_open(state_directory, error), nullptr,
                                   PTHREAD_MUTEX_INITIALIZER};
    if (service->store != nullptr && restore_sites(service->store, site_registry, error))
        service->memberships = memberships_open(service->store, site_registry, error);
    return service->memberships != nullptr ? g_steal_pointer(&service) : nullptr;
}

void enrollment_service_free(EnrollmentService *service)
{
    if (service == nullptr)
        return;
    memberships_free(service->memberships);
    store_free(service->store);
    g_free(service);
}

bool enrollment_service_reload(EnrollmentService *service, SiteRegistry *staged_registry,
                               GError **error)
{
    MUTEX_LOCK_SCOPED(&service->lock);
    return restore_sites(service->store, staged_registry, error) &&
           memberships_reload(service->memberships, staged_registry, error);
}

static char *hash_secret(const char *secret)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, secret, -1);
}

static void invalidate_tokens(Transaction *transaction, const char *site)
{
    store_execute_sql(transaction,
                      "UPDATE tokens SET state = 'void' WHERE site = ? AND state = 'open'", "t",
                      site);
    store_execute_sql(transaction, "DELETE FROM memberships WHERE site = ? AND state = 'granted'",
                      "t", site);
    store_execute_sql(transaction, "DELETE FROM offers WHERE site = ?", "t", site);
}

static bool check_invitation(const SiteRegistry *site_registry, const Invitation *invitation,
                             GError **error)
{
    const SiteClient *site_client =
        site_registry_find_site(site_registry, invitation->site, nullptr);
    g_auto(Address) address = {0};
    if (site_registry->listen == nullptr)
        return error_set(
            error, ERROR_BAD_CONFIG,
            "this proxy does not accept site connections; set listen in its [sites] section");
    if (site_client != nullptr && site_client->revocation_reason == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "site \"%s\" already exists; to replace its key, revoke it first",
                         site_client->name);
    if (invitation->url != nullptr &&
        (!address_parse(invitation->url, &address, nullptr) || !address.uses_tls))
        return error_set(error, ERROR_BAD_REQUEST, "\"%s\" is not a URL like https://host:port/",
                         invitation->url);
    for (char *const *dataset = invitation->datasets; *dataset != nullptr; dataset++) {
        if (!certificate_check_name("dataset", *dataset, error))
            return false;
    }
    return certificate_check_name("site", invitation->site, error);
}

static bool store_token(EnrollmentService *service, const Invitation *invitation,
                        const char *secret, GError **error)
{
    g_autofree char *digest = hash_secret(secret);
    g_autoptr(Transaction) transaction = store_begin_transaction(service->store, STORE_WRITE);
    invalidate_tokens(transaction, invitation->site);
    store_execute_sql(transaction, "INSERT INTO tokens VALUES (?, ?, ?, ?, 'open')", "ttti", digest,
                      invitation->site, invitation->url, invitation->expires_us);
    return store_commit(transaction, error);
}

char *enrollment_service_invite(EnrollmentService *service, const Invitation *invitation,
                                GError **error)
{
    const SiteRegistry *site_registry = service->site_registry;
    g_auto(Token) token = {
        g_strdup(site_registry->url != nullptr ? site_registry->url : site_registry->listen),
        token_compute_pin(site_registry->authority_pem, site_registry->proxy_name),
        secret_generate_token()};
    pthread_mutex_lock(&service->lock);
    bool ok = check_invitation(site_registry, invitation, error) &&
              store_token(service, invitation, token.secret, error);
    for (char *const *dataset = invitation->datasets; ok && *dataset != nullptr; dataset++)
        ok = memberships_grant(service->memberships, *dataset, invitation->site, error);
    pthread_mutex_unlock(&service->lock);
    return ok ? token_format(&token) : nullptr;
}

bool enrollment_service_shift_expiry(EnrollmentService *service, int64_t step_us, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(service->store, STORE_WRITE);
    store_execute_sql(transaction,
                      "UPDATE tokens SET expires_us = expires_us - ? WHERE state = 'open'", "i",
                      step_us);
    return store_commit(transaction, error);
}

static bool check_token(Transaction *transaction, sqlite3_stmt *row, GError **error)
{
    const char *reason = nullptr;
    if (!store_next_row(transaction, row))
        reason = "was not issued by this proxy";
    else if (g_str_equal(store_get_text(row, 3), "used"))
        reason = "has already been used";
    else if (g_str_equal(store_get_text(row, 3), "void"))
        reason = "was revoked, or replaced by a later one";
    else if (sqlite3_column_int64(row, 2) <= g_get_real_time())
        reason = "has expired";
    return store_check_status(transaction, error) &&
           (reason == nullptr ||
            error_set(error, ERROR_UNAUTHORIZED,
                      "the token %s; request a new token from the administrator", reason));
}

static bool issue_certificate(const SiteRegistry *site_registry, const SiteClient *site_client,
                              char **certificate, GError **error)
{
    if (site_registry->signing_ca == nullptr)
        return error_set(
            error, ERROR_BAD_REQUEST,
            "the proxy has no authority-key; enrol with --certificate, --key and --authority");
    CertificateSpec spec = {CERTIFICATE_SITE, site_client->name,
                            (int64_t)site_registry->certificate_lifetime_s};
    *certificate = certificate_sign(site_registry->signing_ca, site_client->key, spec, error);
    return *certificate != nullptr;
}

static const SiteClient *enroll_site(EnrollmentService *service, const EnrollmentRequest *request,
                                     char **certificate, GError **error)
{
    const X509 *peer_certificate =
        request->key == nullptr ? SSL_get0_peer_certificate(request->connection->ssl) : nullptr;
    g_autofree char *peer_name =
        peer_certificate != nullptr ? certificate_get_common_name(peer_certificate) : nullptr;
    g_autofree char *digest = hash_secret(request->secret);
    g_autoptr(Transaction) transaction = store_begin_transaction(service->store, STORE_WRITE);
    sqlite3_stmt *row =
        store_query(transaction, "SELECT site, url, expires_us, state FROM tokens WHERE digest = ?",
                    "t", digest);
    if (!check_token(transaction, row, error))
        return nullptr;
    Credentials credentials = {
        .name = store_get_text(row, 0),
        .url = store_get_text(row, 1),
        .certificate_name = peer_name,
        .authority = request->authority,
        .key = request->key,
        .min_not_before_s =
            peer_certificate != nullptr ? certificate_get_not_before(peer_certificate) : 0,
        .is_enrolled = true};
    g_autoptr(SiteClient) site_client =
        site_client_new(&service->site_registry->client_config, &credentials, error);
    if (site_client == nullptr ||
        !(request->key != nullptr
              ? issue_certificate(service->site_registry, site_client, certificate, error)
              : site_client_authenticate(site_client, request->connection, error)))
        return nullptr;
    store_execute_sql(transaction, "REPLACE INTO sites VALUES (?, 'enrolled', ?, ?, ?, ?, ?)",
                      "ttttti", site_client->name, site_client->url, peer_name, request->authority,
                      request->key, credentials.min_not_before_s);
    store_execute_sql(transaction, "UPDATE tokens SET state = 'used' WHERE digest = ?", "t",
                      digest);
    if (!store_commit(transaction, error))
        return nullptr;
    revoke_client(service->site_registry, site_client->name, REVOKED_REASON);
    site_registry_put_site(service->site_registry, site_client->name, site_client);
    return g_steal_pointer(&site_client);
}

const SiteClient *enrollment_service_enroll(EnrollmentService *service,
                                            const EnrollmentRequest *request, char **certificate,
                                            GError **error)
{
    MUTEX_LOCK_SCOPED(&service->lock);
    return enroll_site(service, request, certificate, error);
}

SiteClient *enrollment_service_authenticate(EnrollmentService *service, const char *site,
                                            const SocketStream *connection, GError **error)
{
    SiteClient *site_client =
        (SiteClient *)site_registry_find_site(service->site_registry, site, nullptr);
    if (site_client == nullptr)
        error_set(error, ERROR_UNAUTHORIZED, "the site is not enrolled, or was withdrawn");
    else if (site_client_authenticate(site_client, connection, error))
        return site_client;
    g_prefix_error(error, "site \"%.64s\": ", site);
    return nullptr;
}

bool enrollment_service_check_site_exists(EnrollmentService *service, const char *site,
                                          GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(service->store, STORE_READ);
    return store_execute_sql(
               transaction,
               "SELECT 1 FROM sites WHERE name = ?1 UNION SELECT 1 FROM tokens WHERE site = ?1",
               "t", site) != 0 ||
           site_registry_find_site(service->site_registry, site, error) != nullptr;
}

/*
 * Revokes `site`. The site is disconnected before the store is updated, so that the revocation
 * takes effect even if the disk is full.
 */
static bool revoke_site(EnrollmentService *service, const char *site, const char *state,
                        const char *reason, GError **error)
{
    revoke_client(service->site_registry, site, reason);
    g_autoptr(Transaction) transaction = store_begin_transaction(service->store, STORE_WRITE);
    invalidate_tokens(transaction, site);
    store_execute_sql(transaction,
                      "INSERT INTO sites (name, state) VALUES (?1, ?2)"
                      "  ON CONFLICT DO UPDATE SET state = ?2 WHERE state != 'withdrawn'",
                      "tt", site, state);
    return store_commit(transaction, error);
}

bool enrollment_service_revoke(EnrollmentService *service, const char *site, GError **error)
{
    MUTEX_LOCK_SCOPED(&service->lock);
    return enrollment_service_check_site_exists(service, site, error) &&
           revoke_site(service, site, "revoked", REVOKED_REASON, error);
}

static GStrv withdraw_from_all_datasets(EnrollmentService *service, const char *site,
                                        GError **error)
{
    g_auto(GStrv) datasets = revoke_site(service, site, "revoked", WITHDRAWN_REASON, error)
                                 ? memberships_withdraw(service->memberships, nullptr, site, error)
                                 : nullptr;
    if (datasets == nullptr || !revoke_site(service, site, "withdrawn", WITHDRAWN_REASON, error))
        return nullptr;
    site_registry_put_site(service->site_registry, site, nullptr);
    return g_steal_pointer(&datasets);
}

GStrv enrollment_service_withdraw(EnrollmentService *service, const char *site, const char *dataset,
                                  GError **error)
{
    GStrv datasets = nullptr;
    MUTEX_LOCK_SCOPED(&service->lock);
    if (enrollment_service_check_site_exists(service, site, error))
        datasets = dataset != nullptr
                       ? memberships_withdraw(service->memberships, dataset, site, error)
                       : withdraw_from_all_datasets(service, site, error);
    return datasets;
}
