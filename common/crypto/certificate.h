/* common/crypto/certificate.h: issues and renews the certificates that tls.h expects. */
#pragma once

#include <stdint.h>

#include "common/crypto/pem.h"

typedef enum {
    CERTIFICATE_AUTHORITY,
    CERTIFICATE_PROXY, /* The client certificate that the proxy presents to sites. */
    /*
     * The server certificate that the proxy presents to clients. CertificateSpec.name is the
     * proxy's host name.
     */
    CERTIFICATE_SERVER,
    CERTIFICATE_SITE,
} CertificateRole;

/* The X.509 limit on the length of a common name. */
enum { CERTIFICATE_MAX_NAME_CHARACTERS = 64 };

#define CERTIFICATE_YEAR_S (INT64_C(365) * 24 * 3600)

/*
 * Checks that `name` is a valid name for `entity_kind`, "site" or "dataset". Fails with
 * ERROR_BAD_REQUEST.
 */
bool certificate_check_name(const char *entity_kind, const char *name, GError **error);

/* A CA certificate with its private key. Signing is thread-safe. */
typedef struct {
    X509 *certificate;
    EVP_PKEY *key;
} CertificateAuthority;

/*
 * Loads a CA. Fails with ERROR_BAD_CONFIG unless the file's first certificate is a CA certificate
 * that matches the key.
 */
CertificateAuthority *certificate_authority_load(const char *certificate_path, const char *key_path,
                                                 GError **error);
void certificate_authority_free(CertificateAuthority *ca);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CertificateAuthority, certificate_authority_free)

typedef struct {
    CertificateRole role;
    const char *name;
    int64_t lifetime_s;
} CertificateSpec;

EVP_PKEY *certificate_new_key(void);

/*
 * Returns a certificate for `key` in PEM format, which the caller frees with g_free(). The
 * certificate is self-signed if `ca` is nullptr.
 */
char *certificate_sign(const CertificateAuthority *ca, EVP_PKEY *key, CertificateSpec spec,
                       GError **error);

/*
 * Generates a key and its certificate, and writes them to `path_stem` with the suffixes .key and
 * .crt.
 */
bool certificate_issue(const char *path_stem, const CertificateAuthority *ca, CertificateSpec spec,
                       GError **error);

/*
 * Returns a copy of `old_certificate` with a new validity period, in PEM format, if `ca` issued the
 * certificate and either the certificate is not yet valid or a third of its lifetime has elapsed.
 * Returns nullptr otherwise, or if `ca` is nullptr. Free the result with g_free().
 */
char *certificate_renew(const CertificateAuthority *ca, X509 *old_certificate, int64_t lifetime_s);

/* Returns the common name, which the caller frees with g_free(), or nullptr. */
char *certificate_get_common_name(const X509 *certificate);

/*
 * These functions return the start and the end of the validity period of `certificate`, in seconds
 * since the Unix epoch.
 */
int64_t certificate_get_not_before(const X509 *certificate);
int64_t certificate_get_not_after(const X509 *certificate);

/*
 * Returns whether the validity period of `certificate` starts in the future, as happens if the
 * issuer's clock was ahead.
 */
bool certificate_is_not_yet_valid(const X509 *certificate);
