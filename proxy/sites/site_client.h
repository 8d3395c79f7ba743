/* proxy/sites/site_client.h: the connections to one site, and its authentication. Thread-safe. */
#pragma once

#include "common/crypto/certificate.h"
#include "common/soap/rpc_client.h"
#include "proxy/sites/reverse_connection_pool.h"

/* The address and authentication settings of a site. Only `name` is required. */
typedef struct {
    const char *name;
    const char *url;              /* The site's URL, or nullptr if it uses a reverse connection. */
    const char *certificate_name; /* Expected certificate name, or nullptr for `name`. */
    const char *authority;        /* CA certificate as PEM, or nullptr for the proxy's CA. */
    const char *key;              /* Pinned public key as PEM, or nullptr to accept any key. */
    /* Certificates whose validity starts before this time are rejected. */
    int64_t min_not_before_s;
    /* Whether the site enrolled with a token instead of being configured. */
    bool is_enrolled;
} Credentials;

/* Configuration shared by all site clients, which it must outlive. */
typedef struct {
    SSL_CTX *tls; /* The TLS client context, created by tls_unverified_context_new(). */
    X509_STORE *ca_store;
    uint64_t timeout_s;
} SiteClientConfig;

typedef struct SiteClient {
    char *name;
    char *url; /* The site's URL, or nullptr if it uses a reverse connection. */
    uint64_t timeout_s;
    bool is_enrolled;
    /*
     * Whether this client is a placeholder for a site whose membership is unknown; see
     * site_registry_add_placeholder().
     */
    bool is_placeholder;
    RpcClient *endpoint;
    /* Endpoint for pings and CloseJob calls, which must not be queued behind other calls. */
    RpcClient *reserved_endpoint;
    /* The reason for the site's revocation, or nullptr if the site is not revoked. */
    const char *_Atomic revocation_reason;
    /* Expiry time of the last certificate that the site presented, or zero. */
    _Atomic int64_t certificate_expiry_s;
    /* The fields below are private. */
    char *certificate_name, *authority;
    X509_STORE *ca_store;
    EVP_PKEY *key;
    int64_t min_not_before_s;
    SSL_CTX *tls;
    Address address;
    ReverseConnectionPool *connection_pool;
    struct SiteClient *placeholder;
} SiteClient;

[[nodiscard]] SiteClient *site_client_new(const SiteClientConfig *config,
                                          const Credentials *credentials, GError **error);
void site_client_free(SiteClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SiteClient, site_client_free)

/*
 * Returns a revoked SiteClient with the same name as `client`, which represents an unknown
 * membership. `client` owns the placeholder. Not thread-safe.
 */
const SiteClient *site_client_get_placeholder(SiteClient *client, const SiteClientConfig *config);

/* Returns whether both clients were created from the same credentials. */
bool site_client_equal(const SiteClient *client, const SiteClient *other_client);

/* Checks that the TLS peer of `connection` is this site. Fails with ERROR_UNAUTHORIZED. */
bool site_client_authenticate(SiteClient *client, const SocketStream *connection, GError **error);

/* Takes ownership of an authenticated reverse connection, on which the site waits for a call. */
void site_client_add_connection(SiteClient *client, SocketStream *connection, bool is_reserved);

/* Returns whether the site has an idle reverse connection. */
bool site_client_has_idle_connection(const SiteClient *client);

/*
 * Closes the site's connections and rejects it permanently. `reason` must have static storage
 * duration.
 */
void site_client_revoke(SiteClient *client, const char *reason);
