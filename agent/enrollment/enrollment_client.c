#include "agent/enrollment/enrollment_client.h"

#include "agent/enrollment/proxy_dialer.h"
#include "common/base/error.h"
#include "common/crypto/certificate.h"

static GStrv send_request(const Token *token, SSL_CTX *tls, const char *proxy_name,
                          const char *const *arguments, unsigned min_reply_fields, GError **error)
{
    g_autoptr(SocketStream) connection =
        proxy_dialer_connect_to_url(token->url, tls, proxy_name, nullptr);
    GStrv reply = control_protocol_request(connection, arguments, min_reply_fields, error);
    if (reply == nullptr)
        g_prefix_error(error, "%s: ", token->url);
    return reply;
}

/*
 * Fetches the proxy's CA certificate and name. The peer need not be authenticated, because the
 * reply is verified against the fingerprint pinned in `token`.
 */
static bool fetch_authority(const Token *token, EnrollmentResult *result, GError **error)
{
    g_autoptr(SSL_CTX) tls = tls_unverified_context_new(&(TlsFiles){0}, error);
    g_auto(GStrv) reply =
        tls != nullptr
            ? send_request(token, tls, nullptr, (const char *[]){"authority", nullptr}, 2, error)
            : nullptr;
    if (reply == nullptr)
        return false;
    result->authority = g_strdup(reply[0]);
    result->proxy_name = g_strdup(reply[1]);
    g_autofree char *pin = token_compute_pin(reply[0], reply[1]);
    return g_str_equal(pin, token->pin) ||
           error_set(error, ERROR_UNAUTHORIZED,
                     "%s is not the proxy that issued the token: its CA certificate does not match",
                     token->url);
}

static SSL_CTX *create_pinned_tls_context(const char *authority, const TlsFiles *tls_files,
                                          GError **error)
{
    g_autoptr(X509_STORE) trust_store = pem_to_trust_store(authority);
    if (trust_store == nullptr) {
        error_set(error, ERROR_PROTOCOL, "the proxy sent an invalid CA certificate");
        return nullptr;
    }
    SSL_CTX *tls =
        tls_reverse_context_new(tls_files != nullptr ? tls_files : &(TlsFiles){0}, error);
    if (tls != nullptr)
        SSL_CTX_set1_cert_store(tls, trust_store);
    return tls;
}

bool enrollment_client_enroll(const Token *token, const TlsFiles *tls_files,
                              EnrollmentResult *result, GError **error)
{
    g_autoptr(EVP_PKEY) key = tls_files == nullptr ? certificate_new_key() : nullptr;
    g_autofree char *credential =
        tls_files != nullptr ? pem_load(tls_files->authority, error) : pem_from_public_key(key);
    result->key = pem_from_private_key(key);
    if (tls_files == nullptr && (credential == nullptr || result->key == nullptr))
        return error_set(error, ERROR_INTERNAL, "cannot generate the site's private key");
    if (credential != nullptr && strstr(credential, "PRIVATE KEY") != nullptr)
        return error_set(
            error, ERROR_BAD_REQUEST,
            "the --authority file contains a private key, which must not be sent to the proxy");
    if (credential == nullptr || !fetch_authority(token, result, error))
        return false;
    g_autoptr(SSL_CTX) tls = create_pinned_tls_context(result->authority, tls_files, error);
    const char *const arguments[] = {"enrol", token->secret, tls_files == nullptr ? credential : "",
                                     tls_files != nullptr ? credential : "", nullptr};
    g_auto(GStrv) reply = tls != nullptr
                              ? send_request(token, tls, result->proxy_name, arguments, 3, error)
                              : nullptr;
    if (reply == nullptr)
        return false;
    result->site = g_strdup(reply[0]);
    result->certificate = tls_files == nullptr ? g_strdup(reply[1]) : nullptr;
    result->url = *reply[2] != '\0' ? g_strdup(reply[2]) : nullptr;
    return true;
}

void enrollment_client_clear(EnrollmentResult *result)
{
    g_free(result->authority);
    g_free(result->proxy_name);
    g_free(result->site);
    g_free(result->url);
    g_free(result->certificate);
    g_free(result->key);
}
