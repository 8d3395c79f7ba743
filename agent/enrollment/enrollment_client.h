/*
 * agent/enrollment/enrollment_client.h: redeems an enrollment token for a certificate and a site
 * name at the proxy.
 */
#pragma once

#include "common/crypto/tls.h"
#include "common/crypto/token.h"

/* The outcome of an enrollment. Certificates and keys are PEM strings. */
typedef struct {
    char *authority, *proxy_name;
    char *site;
    /*
     * URL at which the proxy connects to the site, or nullptr if the site uses reverse connections.
     */
    char *url;
    /*
     * The issued certificate and its private key. Both are nullptr if the site supplied its own
     * certificate.
     */
    char *certificate, *key;
} EnrollmentResult;

/*
 * Redeems `token`. The token's secret is sent only after the proxy has been authenticated against
 * the fingerprint pinned in the token. `tls_files` is nullptr, or names the site's own certificate,
 * key and issuing CA. `result` must be zero-initialized.
 */
bool enrollment_client_enroll(const Token *token, const TlsFiles *tls_files,
                              EnrollmentResult *result, GError **error);
void enrollment_client_clear(EnrollmentResult *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(EnrollmentResult, enrollment_client_clear)
