/*
 * proxy/sites/enrollment_service.h: invites, enrolls, revokes and withdraws sites, on disk and in
 * the site registry.
 *
 * The stored record of a site overrides a [site] section of the same name. Thread-safe.
 */
#pragma once

#include "proxy/sites/memberships.h"

typedef struct {
    SiteRegistry *site_registry;
    Store *store;
    Memberships *memberships;
    pthread_mutex_t lock;
} EnrollmentService;

/* Applies the stored records to `site_registry`, which must outlive the service. */
[[nodiscard]] EnrollmentService *
enrollment_service_open(const char *state_directory, SiteRegistry *site_registry, GError **error);
void enrollment_service_free(EnrollmentService *service);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EnrollmentService, enrollment_service_free)

/*
 * Rebuilds the site registry from the sites and datasets of `staged_registry` and the stored
 * enrollment records, with the same result as a restart.
 */
bool enrollment_service_reload(EnrollmentService *service, SiteRegistry *staged_registry,
                               GError **error);

typedef struct {
    const char *site;
    const char *url;       /* The site's URL, or nullptr if it uses a reverse connection. */
    char *const *datasets; /* Datasets to grant to the site. */
    int64_t expires_us;    /* Expiry time, since the Unix epoch. */
} Invitation;

/*
 * Returns a new enrollment token, which the caller frees with g_free(). Invalidates the site's
 * earlier tokens and their dataset grants.
 */
char *enrollment_service_invite(EnrollmentService *service, const Invitation *invitation,
                                GError **error);

/*
 * Subtracts `step_us` from the expiry time of every unused token, to compensate for a backward step
 * of the system clock.
 */
[[nodiscard]] bool enrollment_service_shift_expiry(EnrollmentService *service, int64_t step_us,
                                                   GError **error);

/*
 * An enrollment request, in which a site either requests a certificate for its key or presents a
 * certificate from its own CA.
 */
typedef struct {
    const char *secret;
    /*
     * The site's public key or its CA certificate, as PEM text. Exactly one of `key` and
     * `authority` is non-null.
     */
    const char *key, *authority;
    const SocketStream *connection;
} EnrollmentRequest;

/*
 * Enrolls the site whose token has `request->secret`, and marks the token as used. If
 * `request->key` is set, sets `certificate` to the issued PEM certificate, which the caller frees
 * with g_free().
 */
const SiteClient *enrollment_service_enroll(EnrollmentService *service,
                                            const EnrollmentRequest *request, char **certificate,
                                            GError **error);

/*
 * Returns the client for `site` if the peer of `connection` authenticates as that site. Fails with
 * ERROR_UNAUTHORIZED.
 */
SiteClient *enrollment_service_authenticate(EnrollmentService *service, const char *site,
                                            const SocketStream *connection, GError **error);

/* Fails with ERROR_NOT_FOUND unless `site` is in the site registry or has ever been invited. */
bool enrollment_service_check_site_exists(EnrollmentService *service, const char *site,
                                          GError **error);

/*
 * Disconnects `site` and invalidates its tokens. Queries on its datasets fail until it re-enrolls.
 */
bool enrollment_service_revoke(EnrollmentService *service, const char *site, GError **error);

/*
 * Calls memberships_withdraw(). If `dataset` is nullptr, also revokes `site` and removes it from
 * the site registry.
 */
GStrv enrollment_service_withdraw(EnrollmentService *service, const char *site, const char *dataset,
                                  GError **error);
