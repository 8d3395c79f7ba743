#include "common/crypto/tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "common/base/error.h"
#include "common/crypto/certificate.h"
#include "common/crypto/openssl_error.h"

/* Security level 2 requires 112 bits of strength, which excludes SHA-1 and RSA below 2,048 bits. */
enum { READ_BUFFER_BYTES = 128 << 10, SECURITY_LEVEL = 2 };

static bool has_common_name(const X509 *certificate, const char *expected_name)
{
    g_autofree char *name = certificate_get_common_name(certificate);
    return g_strcmp0(name, expected_name) == 0;
}

static int verify_peer_name(int preverify_ok, X509_STORE_CTX *store_context)
{
    const SSL *ssl =
        X509_STORE_CTX_get_ex_data(store_context, SSL_get_ex_data_X509_STORE_CTX_idx());
    const char *expected_name = SSL_get_app_data(ssl);
    if (!preverify_ok || expected_name == nullptr ||
        X509_STORE_CTX_get_error_depth(store_context) > 0)
        return preverify_ok;
    bool name_matches =
        has_common_name(X509_STORE_CTX_get_current_cert(store_context), expected_name);
    if (!name_matches)
        X509_STORE_CTX_set_error(store_context, X509_V_ERR_APPLICATION_VERIFICATION);
    return name_matches;
}

static char *format_verify_error(long verify_result, const char *expected_name)
{
    if (verify_result == X509_V_ERR_APPLICATION_VERIFICATION)
        return g_strdup_printf("the peer's certificate does not match the name \"%s\"",
                               expected_name);
    return g_strdup_printf("the peer's certificate is not trusted: %s",
                           X509_verify_cert_error_string(verify_result));
}

static int verify_site_certificate(const SSL *ssl, X509 *certificate, X509_STORE *trust_store)
{
    X509_STORE_CTX *store_context = X509_STORE_CTX_new();
    int verify_result = X509_V_ERR_UNSPECIFIED;
    if (store_context != nullptr &&
        X509_STORE_CTX_init(store_context, trust_store, certificate,
                            SSL_get_peer_cert_chain(ssl)) &&
        X509_STORE_CTX_set_purpose(store_context, X509_PURPOSE_SSL_SERVER)) {
        X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(store_context), SECURITY_LEVEL);
        if (X509_verify_cert(store_context) == 1)
            verify_result = X509_V_OK;
        else if (X509_STORE_CTX_get_error(store_context) != X509_V_OK)
            verify_result = X509_STORE_CTX_get_error(store_context);
    }
    X509_STORE_CTX_free(store_context);
    ERR_clear_error();
    return verify_result;
}

bool tls_verify_site_certificate(const SSL *ssl, X509_STORE *trust_store, const char *name,
                                 GError **error)
{
    X509 *certificate = SSL_get0_peer_certificate(ssl);
    if (certificate == nullptr)
        return error_set(error, ERROR_UNAUTHORIZED, "the peer presented no certificate");
    int verify_result = verify_site_certificate(ssl, certificate, trust_store);
    if (verify_result == X509_V_OK && has_common_name(certificate, name))
        return true;
    g_autofree char *reason = format_verify_error(
        verify_result != X509_V_OK ? verify_result : X509_V_ERR_APPLICATION_VERIFICATION, name);
    return error_set(error, ERROR_UNAUTHORIZED, "%s", reason);
}

void tls_set_expected_name(SSL *ssl, const char *name)
{
    SSL_set_app_data(ssl, (void *)name);
}

char *tls_format_error(const SSL *ssl)
{
    long verify_result = ssl != nullptr ? SSL_get_verify_result(ssl) : X509_V_OK;
    if (verify_result == X509_V_OK)
        return openssl_error_format();
    ERR_clear_error();
    return format_verify_error(verify_result, SSL_get_app_data(ssl));
}

static SSL_CTX *context_new(const SSL_METHOD *method, const TlsFiles *files, GError **error)
{
    g_autoptr(SSL_CTX) context = SSL_CTX_new(method);
    if (!openssl_error_check_status(context != nullptr, "OpenSSL", error))
        return nullptr;
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* AES-128-GCM is preferred, because it is the fastest on CPUs with AES instructions. */
    SSL_CTX_set_ciphersuites(
        context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
    SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
    /*
     * Session resumption is disabled and connections are pooled, so every connection has a full
     * certificate check.
     */
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    /* An intermediate CA may be trusted without its root CA. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_default_read_buffer_len(context, READ_BUFFER_BYTES);
    if (files->certificate != nullptr &&
        !certificate_reloader_attach(context, files->certificate, files->key, error))
        return nullptr;
    if (files->authority != nullptr &&
        !openssl_error_check_status(SSL_CTX_load_verify_file(context, files->authority),
                                    files->authority, error))
        return nullptr;
    return g_steal_pointer(&context);
}

SSL_CTX *tls_server_context_new(const TlsFiles *files, GError **error)
{
    SSL_CTX *context = context_new(TLS_server_method(), files, error);
    if (context != nullptr && files->authority != nullptr)
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
                           verify_peer_name);
    return context;
}

SSL_CTX *tls_client_context_new(const TlsFiles *files, GError **error)
{
    SSL_CTX *context = context_new(TLS_client_method(), files, error);
    if (context == nullptr)
        return nullptr;
    if (files->authority == nullptr)
        SSL_CTX_set_default_verify_paths(context);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, verify_peer_name);
    return context;
}

SSL_CTX *tls_reverse_context_new(const TlsFiles *files, GError **error)
{
    SSL_CTX *context = tls_client_context_new(files, error);
    if (context != nullptr)
        SSL_CTX_set_purpose(context, X509_PURPOSE_SSL_CLIENT);
    return context;
}

static int defer_verification([[maybe_unused]] X509_STORE_CTX *store_context,
                              [[maybe_unused]] void *unused)
{
    return 1;
}

SSL_CTX *tls_unverified_context_new(const TlsFiles *files, GError **error)
{
    SSL_CTX *context = context_new(TLS_method(), files, error);
    if (context == nullptr)
        return nullptr;
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_cert_verify_callback(context, defer_verification, nullptr);
    return context;
}
