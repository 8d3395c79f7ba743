/*
 * common/crypto/tls.h: TLS contexts and peer authentication.
 *
 * A proxy and its agents identify each other by the common name in a certificate from a trusted CA.
 * Extended key usage separates the roles: an agent is the SOAP server and a proxy is the SOAP
 * client, regardless of which side opened the connection.
 */
#pragma once

#include "common/crypto/certificate_reloader.h"

typedef struct {
    /* Paths of the local certificate and key, in PEM; optional for a client. */
    const char *certificate, *key;
    /*
     * Optional path of the CA certificate. A server with a CA requires client certificates; a
     * client without a CA uses the system trust store.
     */
    const char *authority;
} TlsFiles;

/*
 * These functions create a server or client TLS context. Both fail with ERROR_BAD_CONFIG if a file
 * is invalid or if other users can read the key. A replaced certificate or key takes effect at the
 * next handshake.
 */
[[nodiscard]] SSL_CTX *tls_server_context_new(const TlsFiles *files, GError **error);
[[nodiscard]] SSL_CTX *tls_client_context_new(const TlsFiles *files, GError **error);

/*
 * Creates the context for an agent's reverse connection, on which the proxy is the TLS server but
 * presents a client certificate.
 */
[[nodiscard]] SSL_CTX *tls_reverse_context_new(const TlsFiles *files, GError **error);

/*
 * Creates a client or server context that accepts any certificate whose private key the peer holds.
 * As a server, the context also accepts a peer without a certificate. Do not trust received data or
 * send secrets until tls_verify_site_certificate() succeeds.
 */
[[nodiscard]] SSL_CTX *tls_unverified_context_new(const TlsFiles *files, GError **error);

/* Checks that the peer presented a site certificate for `name`. Fails with ERROR_UNAUTHORIZED. */
bool tls_verify_site_certificate(const SSL *ssl, X509_STORE *trust_store, const char *name,
                                 GError **error);

/* Makes the handshake fail unless the peer's common name is `name`, which must outlive `ssl`. */
void tls_set_expected_name(SSL *ssl, const char *name);

/*
 * Formats the last OpenSSL error of this thread, or the verification error of the optional `ssl`.
 * The caller frees the string with g_free().
 */
char *tls_format_error(const SSL *ssl);
