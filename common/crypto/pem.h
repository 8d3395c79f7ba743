/*
 * common/crypto/pem.h: converts certificates and keys to and from PEM. Each function returns
 * nullptr on failure.
 */
#pragma once

#include <glib.h>
#include <openssl/x509.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, X509_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_STORE, X509_STORE_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)

/* The caller frees the returned string with g_free(). */
char *pem_from_certificate(const X509 *certificate);
char *pem_from_public_key(const EVP_PKEY *key);
char *pem_from_private_key(const EVP_PKEY *key);

/* Returns the contents of the file at `path`. Fails with ERROR_BAD_CONFIG. */
char *pem_load(const char *path, GError **error);

/*
 * Each function parses the first matching object in `text`, which may be nullptr. A key must have
 * no passphrase.
 */
X509 *pem_to_certificate(const char *text);
EVP_PKEY *pem_to_public_key(const char *text);
EVP_PKEY *pem_to_private_key(const char *text);

/* Returns a store that trusts every certificate in `text`, whether or not it is a root CA. */
X509_STORE *pem_to_trust_store(const char *text);
