#include "common/crypto/certificate.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "common/base/error.h"
#include "common/base/item.h"
#include "common/config/config_file.h"
#include "common/crypto/openssl_error.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_EXTENSION, X509_EXTENSION_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIGNUM, BN_free)

enum { CLOCK_SKEW_S = 3600, SERIAL_BITS = 127 };

bool certificate_check_name(const char *entity_kind, const char *name, GError **error)
{
    g_autofree char *normalized_name = item_normalize(name, strlen(name), false, nullptr);
    if (g_strcmp0(normalized_name, name) == 0 && *name != '\0' &&
        g_utf8_strlen(name, -1) <= CERTIFICATE_MAX_NAME_CHARACTERS)
        return true;
    return error_set(error, ERROR_BAD_REQUEST,
                     "\"%s\" is not a valid %s name: use 1 to %d characters in Unicode NFC, "
                     "without leading or trailing spaces",
                     name, entity_kind, CERTIFICATE_MAX_NAME_CHARACTERS);
}

CertificateAuthority *certificate_authority_load(const char *certificate_path, const char *key_path,
                                                 GError **error)
{
    g_autofree char *certificate_pem = pem_load(certificate_path, error);
    g_autofree char *key_pem =
        certificate_pem != nullptr && config_check_file_permissions(key_path, error)
            ? pem_load(key_path, error)
            : nullptr;
    if (key_pem == nullptr)
        return nullptr;
    g_autoptr(CertificateAuthority) ca = g_new(CertificateAuthority, 1);
    *ca = (CertificateAuthority){pem_to_certificate(certificate_pem), pem_to_private_key(key_pem)};
    if (ca->certificate == nullptr || X509_check_ca(ca->certificate) == 0)
        error_set(error, ERROR_BAD_CONFIG, "%s does not start with a CA certificate in PEM format",
                  certificate_path);
    else if (ca->key == nullptr || X509_check_private_key(ca->certificate, ca->key) != 1)
        error_set(error, ERROR_BAD_CONFIG, "%s is not the key of %s, in PEM without a passphrase",
                  key_path, certificate_path);
    else
        return g_steal_pointer(&ca);
    return nullptr;
}

void certificate_authority_free(CertificateAuthority *ca)
{
    if (ca == nullptr)
        return;
    X509_free(ca->certificate);
    EVP_PKEY_free(ca->key);
    g_free(ca);
}

static bool add_extension(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
    g_autoptr(X509_EXTENSION) extension = X509V3_EXT_conf_nid(nullptr, &context, nid, value);
    return extension != nullptr && X509_add_ext(certificate, extension, -1);
}

static bool add_role_extensions(X509 *certificate, X509 *issuer, CertificateSpec spec)
{
    if (!add_extension(certificate, issuer, NID_subject_key_identifier, "hash"))
        return false;
    if (spec.role == CERTIFICATE_AUTHORITY)
        return add_extension(certificate, issuer, NID_basic_constraints,
                             "critical,CA:TRUE,pathlen:0") &&
               add_extension(certificate, issuer, NID_key_usage, "critical,keyCertSign,cRLSign");
    /*
     * Without a subject alternative name, clients use the common name as the host name, so a site
     * could impersonate a host.
     */
    const char *host = spec.role == CERTIFICATE_SERVER ? spec.name : "fedmine.invalid";
    g_autofree char *alt_name = g_strconcat(
        g_hostname_is_ip_address(host) ? "DNS:fedmine.invalid,IP:" : "DNS:", host, nullptr);
    return add_extension(certificate, issuer, NID_authority_key_identifier, "keyid,issuer") &&
           add_extension(certificate, issuer, NID_basic_constraints, "critical,CA:FALSE") &&
           add_extension(certificate, issuer, NID_key_usage, "critical,digitalSignature") &&
           add_extension(certificate, issuer, NID_subject_alt_name, alt_name) &&
           add_extension(certificate, issuer, NID_ext_key_usage,
                         spec.role == CERTIFICATE_PROXY ? "clientAuth" : "serverAuth");
}

static bool add_subject(X509 *certificate, CertificateSpec spec)
{
    static const char *const organizational_units[] = {"authority", "proxy", "server", "site"};
    const char *name = spec.role == CERTIFICATE_SERVER ? "fedmine" : spec.name;
    X509_NAME *subject = X509_get_subject_name(certificate);
    return X509_NAME_add_entry_by_txt(subject, "OU", MBSTRING_UTF8,
                                      (const unsigned char *)organizational_units[spec.role], -1,
                                      -1, 0) &&
           X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_UTF8, (const unsigned char *)name, -1,
                                      -1, 0);
}

/*
 * Returns the number of seconds by which to backdate notBefore. A long-lived certificate is never
 * renewed, so it is backdated further, to be valid even if the issuer's clock was far ahead.
 */
static int64_t get_validity_offset_s(int64_t lifetime_s)
{
    return lifetime_s >= 10 * CERTIFICATE_YEAR_S ? lifetime_s / 4 : CLOCK_SKEW_S;
}

static char *set_validity_and_sign(X509 *certificate, int64_t lifetime_s, EVP_PKEY *signing_key)
{
    g_autoptr(BIGNUM) serial = BN_new();
    bool ok = serial != nullptr &&
              BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
              BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate)) &&
              X509_time_adj_ex(X509_getm_notBefore(certificate), 0,
                               -get_validity_offset_s(lifetime_s), nullptr) &&
              X509_time_adj_ex(X509_getm_notAfter(certificate), 0, lifetime_s, nullptr) &&
              X509_sign(certificate, signing_key, nullptr) > 0;
    return ok ? pem_from_certificate(certificate) : nullptr;
}

EVP_PKEY *certificate_new_key(void)
{
    return EVP_EC_gen("P-256");
}

char *certificate_sign(const CertificateAuthority *ca, EVP_PKEY *key, CertificateSpec spec,
                       GError **error)
{
    g_autoptr(X509) certificate = X509_new();
    CertificateAuthority issuer = ca != nullptr ? *ca : (CertificateAuthority){certificate, key};
    char *certificate_pem = nullptr;
    if (key != nullptr && certificate != nullptr && X509_set_version(certificate, X509_VERSION_3) &&
        X509_set_pubkey(certificate, key) && add_subject(certificate, spec) &&
        X509_set_issuer_name(certificate, X509_get_subject_name(issuer.certificate)) &&
        add_role_extensions(certificate, issuer.certificate, spec))
        certificate_pem = set_validity_and_sign(certificate, spec.lifetime_s, issuer.key);
    if (certificate_pem == nullptr) {
        g_autofree char *reason = openssl_error_format();
        error_set(error, ERROR_INTERNAL, "cannot issue a certificate for %s: %s", spec.name,
                  reason);
    }
    return certificate_pem;
}

bool certificate_issue(const char *path_stem, const CertificateAuthority *ca, CertificateSpec spec,
                       GError **error)
{
    g_autoptr(EVP_PKEY) key = certificate_new_key();
    g_autofree char *key_pem = pem_from_private_key(key);
    g_autofree char *certificate_pem =
        certificate_sign(ca, key_pem != nullptr ? key : nullptr, spec, error);
    g_autofree char *key_path = g_strconcat(path_stem, ".key", nullptr);
    g_autofree char *certificate_path = g_strconcat(path_stem, ".crt", nullptr);
    return certificate_pem != nullptr && config_save_private_file(key_path, key_pem, error) &&
           config_save_private_file(certificate_path, certificate_pem, error);
}

char *certificate_renew(const CertificateAuthority *ca, X509 *old_certificate, int64_t lifetime_s)
{
    int64_t issue_time_s = certificate_get_not_before(old_certificate) + CLOCK_SKEW_S;
    bool needs_renewal =
        ca != nullptr &&
        (certificate_is_not_yet_valid(old_certificate) ||
         g_get_real_time() / G_USEC_PER_SEC >=
             issue_time_s + (certificate_get_not_after(old_certificate) - issue_time_s) / 3) &&
        X509_verify(old_certificate, ca->key) == 1;
    g_autoptr(X509) renewed_certificate = needs_renewal ? X509_dup(old_certificate) : nullptr;
    char *certificate_pem = renewed_certificate != nullptr
                                ? set_validity_and_sign(renewed_certificate, lifetime_s, ca->key)
                                : nullptr;
    ERR_clear_error();
    return certificate_pem;
}

char *certificate_get_common_name(const X509 *certificate)
{
    const X509_NAME *subject = X509_get_subject_name(certificate);
    const X509_NAME_ENTRY *entry =
        X509_NAME_get_entry(subject, X509_NAME_get_index_by_NID(subject, NID_commonName, -1));
    unsigned char *bytes = nullptr;
    int length =
        entry != nullptr ? ASN1_STRING_to_UTF8(&bytes, X509_NAME_ENTRY_get_data(entry)) : -1;
    bool is_valid = length > 0 && memchr(bytes, '\0', (size_t)length) == nullptr;
    char *name = is_valid ? g_strndup((const char *)bytes, (size_t)length) : nullptr;
    OPENSSL_free(bytes);
    return name;
}

static int64_t asn1_time_to_seconds(const ASN1_TIME *asn1_time)
{
    struct tm calendar_time;
    return ASN1_TIME_to_tm(asn1_time, &calendar_time) == 1 ? timegm(&calendar_time) : 0;
}

int64_t certificate_get_not_before(const X509 *certificate)
{
    return asn1_time_to_seconds(X509_get0_notBefore(certificate));
}

int64_t certificate_get_not_after(const X509 *certificate)
{
    return asn1_time_to_seconds(X509_get0_notAfter(certificate));
}

bool certificate_is_not_yet_valid(const X509 *certificate)
{
    return certificate_get_not_before(certificate) > g_get_real_time() / G_USEC_PER_SEC;
}
