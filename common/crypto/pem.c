#include "common/crypto/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "common/base/error.h"

/*
 * Frees `bio` and clears OpenSSL's error queue, where a stale error would be reported as the cause
 * of the thread's next failure.
 */
static void close_memory_bio(BIO *bio)
{
    BIO_free(bio);
    ERR_clear_error();
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, close_memory_bio)

static char *bio_to_string(BIO *bio, int write_status)
{
    char *bytes = nullptr;
    long size = write_status == 1 ? BIO_get_mem_data(bio, &bytes) : 0;
    return g_strndup(bytes, (size_t)size);
}

char *pem_from_certificate(const X509 *certificate)
{
    g_autoptr(BIO) bio = BIO_new(BIO_s_mem());
    return bio_to_string(bio, bio != nullptr && certificate != nullptr &&
                                  PEM_write_bio_X509(bio, certificate));
}

char *pem_from_public_key(const EVP_PKEY *key)
{
    g_autoptr(BIO) bio = BIO_new(BIO_s_mem());
    return bio_to_string(bio, bio != nullptr && key != nullptr && PEM_write_bio_PUBKEY(bio, key));
}

char *pem_from_private_key(const EVP_PKEY *key)
{
    g_autoptr(BIO) bio = BIO_new(BIO_s_mem());
    return bio_to_string(
        bio, bio != nullptr && key != nullptr &&
                 PEM_write_bio_PrivateKey(bio, key, nullptr, nullptr, 0, nullptr, nullptr));
}

char *pem_load(const char *path, GError **error)
{
    char *text = nullptr;
    g_autoptr(GError) cause = nullptr;
    if (!g_file_get_contents(path, &text, nullptr, &cause))
        error_set(error, ERROR_BAD_CONFIG, "%s", cause->message);
    return text;
}

static BIO *open_memory_bio(const char *text)
{
    return text != nullptr ? BIO_new_mem_buf(text, -1) : nullptr;
}

/* Without a passphrase argument, OpenSSL would prompt on the terminal. */
static char empty_passphrase[] = "";

X509 *pem_to_certificate(const char *text)
{
    g_autoptr(BIO) bio = open_memory_bio(text);
    return bio != nullptr ? PEM_read_bio_X509(bio, nullptr, nullptr, empty_passphrase) : nullptr;
}

EVP_PKEY *pem_to_public_key(const char *text)
{
    g_autoptr(BIO) bio = open_memory_bio(text);
    return bio != nullptr ? PEM_read_bio_PUBKEY(bio, nullptr, nullptr, empty_passphrase) : nullptr;
}

EVP_PKEY *pem_to_private_key(const char *text)
{
    g_autoptr(BIO) bio = open_memory_bio(text);
    return bio != nullptr ? PEM_read_bio_PrivateKey(bio, nullptr, nullptr, empty_passphrase)
                          : nullptr;
}

X509_STORE *pem_to_trust_store(const char *text)
{
    g_autoptr(BIO) bio = open_memory_bio(text);
    g_autoptr(X509_STORE) store = X509_STORE_new();
    bool has_certificate = false;
    while (bio != nullptr && store != nullptr) {
        g_autoptr(X509) certificate = PEM_read_bio_X509(bio, nullptr, nullptr, empty_passphrase);
        if (certificate == nullptr)
            break;
        has_certificate |= X509_STORE_add_cert(store, certificate) == 1;
    }
    return has_certificate && X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN)
               ? g_steal_pointer(&store)
               : nullptr;
}
