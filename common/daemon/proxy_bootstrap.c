#include "common/daemon/proxy_bootstrap.h"

#include <errno.h>

#include "common/base/error.h"
#include "common/crypto/certificate.h"
#include "common/crypto/secret.h"
#include "common/net/address.h"

#define ADMIN_USER_NAME "admin"

enum { CA_VALIDITY_YEARS = 20 };

static CertificateAuthority *create_ca(const BootstrapOptions *options, const char *directory,
                                       GError **error)
{
    g_autofree char *path_stem = g_build_filename(directory, "authority", nullptr);
    g_autofree char *path = g_strconcat(path_stem, ".crt", nullptr);
    g_autofree char *key_path = g_strconcat(path_stem, ".key", nullptr);
    CertificateSpec spec = {CERTIFICATE_AUTHORITY, "fedmine",
                            CA_VALIDITY_YEARS * CERTIFICATE_YEAR_S};
    if (options->authority == nullptr)
        return certificate_issue(path_stem, nullptr, spec, error)
                   ? certificate_authority_load(path, key_path, error)
                   : nullptr;
    /*
     * Only the signing CA's certificate is copied. Trusting the parent CAs would accept every
     * certificate that the parent CAs issue.
     */
    g_autoptr(CertificateAuthority) external_ca =
        certificate_authority_load(options->authority, options->authority_key, error);
    g_autofree char *text =
        external_ca != nullptr ? pem_from_certificate(external_ca->certificate) : nullptr;
    return external_ca != nullptr && config_save_private_file(path, text, error)
               ? g_steal_pointer(&external_ca)
               : nullptr;
}

static bool issue_certificate(const char *directory, const char *file_stem,
                              const CertificateAuthority *ca, CertificateRole role,
                              const char *name, GError **error)
{
    g_autofree char *path_stem = g_build_filename(directory, file_stem, nullptr);
    return certificate_issue(path_stem, ca, (CertificateSpec){role, name, CERTIFICATE_YEAR_S},
                             error);
}

static bool add_administrator(const BootstrapOptions *options, ConfigFile *proxy_config,
                              bool uses_tls, GError **error)
{
    g_autofree char *password = secret_generate_token();
    g_autofree char *hash = secret_hash_password(password);
    if (hash == nullptr)
        return error_set(error, ERROR_INTERNAL, "cannot hash a password: %s", g_strerror(errno));
    ConfigSection *user_section = config_file_add(proxy_config, "user", ADMIN_USER_NAME);
    config_section_add(user_section, "password-hash", hash);
    config_section_add(user_section, "administer", "*");
    g_autoptr(ConfigFile) client_config = config_file_new(options->client_config);
    ConfigSection *client_section = config_file_add(client_config, "proxy", nullptr);
    config_section_add(client_section, "url", options->url);
    config_section_add(client_section, "user", ADMIN_USER_NAME);
    config_section_add(client_section, "password", password);
    if (uses_tls)
        config_section_add(client_section, "authority", "authority.crt");
    return config_file_save(client_config, error);
}

static void add_sites_section(const BootstrapOptions *options, ConfigFile *proxy_config)
{
    g_autofree char *external_key_path =
        options->authority != nullptr ? g_canonicalize_filename(options->authority_key, nullptr)
                                      : nullptr;
    ConfigSection *sites_section = config_file_add(proxy_config, "sites", nullptr);
    config_section_add(sites_section, "listen", options->sites_listen_url);
    if (!g_str_equal(options->sites_url, options->sites_listen_url))
        config_section_add(sites_section, "url", options->sites_url);
    config_section_add(sites_section, "authority", "authority.crt");
    config_section_add(sites_section, "authority-key",
                       external_key_path != nullptr ? external_key_path : "authority.key");
    config_section_add(sites_section, "certificate", "proxy.crt");
    config_section_add(sites_section, "key", "proxy.key");
}

bool proxy_bootstrap_create(const BootstrapOptions *options, ConfigFile *proxy_config,
                            GError **error)
{
    g_autofree char *directory = g_path_get_dirname(proxy_config->path);
    g_auto(Address) address = {0};
    if (!address_parse(options->url, &address, error))
        return false;
    g_autoptr(CertificateAuthority) ca = create_ca(options, directory, error);
    if (ca == nullptr ||
        !issue_certificate(directory, "proxy", ca, CERTIFICATE_PROXY, "proxy", error))
        return false;
    ConfigSection *server_section = config_file_add(proxy_config, "server", nullptr);
    config_section_add(server_section, "listen", options->listen);
    if (address.uses_tls) {
        if (!issue_certificate(directory, "server", ca, CERTIFICATE_SERVER, address.host, error))
            return false;
        config_section_add(server_section, "certificate", "server.crt");
        config_section_add(server_section, "key", "server.key");
    }
    add_sites_section(options, proxy_config);
    return add_administrator(options, proxy_config, address.uses_tls, error);
}
