#include "common/crypto/certificate_reloader.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/stat.h>

#include "common/base/log.h"
#include "common/base/scoped_lock.h"
#include "common/config/config_file.h"
#include "common/crypto/openssl_error.h"

typedef struct {
    char *certificate_path, *key_path;
    pthread_mutex_t lock;
    char *fingerprint;         /* The fingerprint of the files at the last load attempt. */
    SSL_CTX *key_pair_context; /* A context that is used only to store the certificate and key. */
} CertificateReloader;

static int reloader_ex_data_index;

static void certificate_reloader_free([[maybe_unused]] void *context, void *pointer,
                                      [[maybe_unused]] CRYPTO_EX_DATA *ex_data,
                                      [[maybe_unused]] int index, [[maybe_unused]] long number,
                                      [[maybe_unused]] void *argument)
{
    CertificateReloader *reloader = pointer;
    if (reloader == nullptr)
        return;
    g_free(reloader->certificate_path);
    g_free(reloader->key_path);
    g_free(reloader->fingerprint);
    SSL_CTX_free(reloader->key_pair_context);
    g_free(reloader);
}

static void allocate_ex_data_index(void)
{
    reloader_ex_data_index =
        SSL_CTX_get_ex_new_index(0, nullptr, nullptr, nullptr, certificate_reloader_free);
}

static char *compute_file_fingerprint(const CertificateReloader *reloader)
{
    GString *fingerprint = g_string_new(nullptr);
    const char *const paths[] = {reloader->certificate_path, reloader->key_path};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        struct stat file_stat;
        if (stat(paths[i], &file_stat) == 0)
            g_string_append_printf(fingerprint, "%ju %jd %jd.%ld;", (uintmax_t)file_stat.st_ino,
                                   (intmax_t)file_stat.st_size, (intmax_t)file_stat.st_ctim.tv_sec,
                                   file_stat.st_ctim.tv_nsec);
    }
    return g_string_free(fingerprint, FALSE);
}

static bool reload_changed_certificate(CertificateReloader *reloader, GError **error)
{
    g_autofree char *previous_fingerprint = reloader->fingerprint;
    reloader->fingerprint = compute_file_fingerprint(reloader);
    if (g_strcmp0(previous_fingerprint, reloader->fingerprint) == 0)
        return true;
    g_autoptr(SSL_CTX) key_pair_context = SSL_CTX_new(TLS_method());
    if (!openssl_error_check_status(key_pair_context != nullptr, "OpenSSL", error))
        return false;
    SSL_CTX_set_default_passwd_cb_userdata(key_pair_context, "");
    if (!openssl_error_check_status(
            SSL_CTX_use_certificate_chain_file(key_pair_context, reloader->certificate_path),
            reloader->certificate_path, error) ||
        !config_check_file_permissions(reloader->key_path, error) ||
        !openssl_error_check_status(
            SSL_CTX_use_PrivateKey_file(key_pair_context, reloader->key_path, SSL_FILETYPE_PEM),
            reloader->key_path, error) ||
        !openssl_error_check_status(SSL_CTX_check_private_key(key_pair_context), reloader->key_path,
                                    error))
        return false;
    SSL_CTX_free(reloader->key_pair_context);
    reloader->key_pair_context = g_steal_pointer(&key_pair_context);
    return true;
}

static int on_certificate_needed(SSL *ssl, void *context)
{
    CertificateReloader *reloader = context;
    g_autoptr(GError) error = nullptr;
    STACK_OF(X509) *chain = nullptr;
    MUTEX_LOCK_SCOPED(&reloader->lock);
    if (!reload_changed_certificate(reloader, &error))
        log_warning("cannot reload the certificate, so the previous certificate stays in use: %s",
                    error->message);
    SSL_CTX_get0_chain_certs(reloader->key_pair_context, &chain);
    return SSL_use_cert_and_key(ssl, SSL_CTX_get0_certificate(reloader->key_pair_context),
                                SSL_CTX_get0_privatekey(reloader->key_pair_context), chain, 1);
}

bool certificate_reloader_attach(SSL_CTX *context, const char *certificate_path,
                                 const char *key_path, GError **error)
{
    static pthread_once_t init_once = PTHREAD_ONCE_INIT;
    pthread_once(&init_once, allocate_ex_data_index);
    CertificateReloader *reloader = g_new(CertificateReloader, 1);
    *reloader = (CertificateReloader){g_strdup(certificate_path), g_strdup(key_path),
                                      .lock = PTHREAD_MUTEX_INITIALIZER};
    SSL_CTX_set_ex_data(context, reloader_ex_data_index, reloader);
    SSL_CTX_set_cert_cb(context, on_certificate_needed, reloader);
    return reload_changed_certificate(reloader, error);
}
