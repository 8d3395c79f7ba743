#include "client/deployment/provision.h"

#include <errno.h>
#include <string.h>

#include "client/deployment/node.h"
#include "client/deployment/worker_setup.h"
#include "common/base/error.h"
#include "common/crypto/certificate.h"
#include "common/crypto/secret.h"
#include "common/daemon/daemon.h"
#include "common/daemon/proxy_bootstrap.h"
#include "common/net/address.h"
#include "common/privacy/privacy_ledger.h"
#include "common/storage/store.h"

/*
 * Site certificates are long-lived, because a deployment may be unused for years and an agent
 * without a reverse connection never requests a certificate renewal.
 */
enum { SITE_CERTIFICATE_YEARS = 10 };

typedef struct {
    const char *root_directory;
    ConfigFile *proxy_config;
    GPtrArray *stale_pid_paths;
} ProvisionContext;

static bool is_port_assigned(const ConfigFile *proxy_config, const char *port_suffix)
{
    for (guint i = 0; i < proxy_config->sections->len; i++) {
        const ConfigSection *section = proxy_config->sections->pdata[i];
        const char *url = config_section_get(section, section->name != nullptr ? "url" : "listen");
        if (url != nullptr && g_str_has_suffix(url, port_suffix))
            return true;
    }
    return false;
}

static char *allocate_url(const ProvisionContext *context, const char *scheme, GError **error)
{
    for (;;) {
        Address address = {.host = "127.0.0.1"};
        if (!address_reserve_port(&address, error))
            return nullptr;
        g_autofree char *suffix = g_strdup_printf(":%d/", address.port);
        /*
         * Skip the ports that the proxy configuration already assigns, because the port of a
         * stopped daemon is unbound and would appear free.
         */
        if (!is_port_assigned(context->proxy_config, suffix))
            return g_strconcat(scheme, "://", address.host, suffix, nullptr);
    }
}

static bool make_directory(const ProvisionContext *context, const char *site, GError **error)
{
    g_autofree char *directory = node_build_path(context->root_directory, site, nullptr);
    return g_mkdir_with_parents(directory, 0700) == 0 ||
           error_set(error, ERROR_IO, "cannot create %s: %s", directory, g_strerror(errno));
}

static bool create_proxy(ProvisionContext *context, GError **error)
{
    g_autofree char *url = allocate_url(context, "http", error);
    g_autofree char *sites_url = url != nullptr ? allocate_url(context, "https", error) : nullptr;
    g_autofree char *client_path =
        g_build_filename(context->root_directory, "client.conf", nullptr);
    BootstrapOptions bootstrap_options = {url, url, sites_url, sites_url,
                                          .client_config = client_path};
    return sites_url != nullptr && make_directory(context, nullptr, error) &&
           proxy_bootstrap_create(&bootstrap_options, context->proxy_config, error);
}

static bool issue_site_certificate(const ProvisionContext *context, const char *site,
                                   GError **error)
{
    g_autofree char *path_prefix = node_build_path(context->root_directory, site, "site");
    g_autofree char *ca_path = node_build_path(context->root_directory, nullptr, "authority.crt");
    g_autofree char *ca_key_path =
        node_build_path(context->root_directory, nullptr, "authority.key");
    g_autoptr(CertificateAuthority) ca = certificate_authority_load(ca_path, ca_key_path, error);
    CertificateSpec spec = {CERTIFICATE_SITE, site, SITE_CERTIFICATE_YEARS * CERTIFICATE_YEAR_S};
    return ca != nullptr && certificate_issue(path_prefix, ca, spec, error);
}

static ConfigFile *create_agent(ProvisionContext *context, const char *site, bool accepts_data,
                                GError **error)
{
    g_autofree char *path = node_build_config_path(context->root_directory, site);
    g_autofree char *version_key = secret_generate_token();
    g_autofree char *url = allocate_url(context, "https", error);
    if (url == nullptr || !make_directory(context, site, error) ||
        !issue_site_certificate(context, site, error))
        return nullptr;
    ConfigFile *file = config_file_new(path);
    ConfigSection *server = config_file_add(file, "server", nullptr);
    config_section_add(server, "listen", url);
    config_section_add(server, "certificate", "site.crt");
    config_section_add(server, "key", "site.key");
    ConfigSection *agent = config_file_add(file, "agent", nullptr);
    config_section_add(agent, "authority", "../proxy/authority.crt");
    config_section_add(agent, "version-key", version_key);
    if (accepts_data) {
        config_section_add(agent, "accept-uploads", "*");
        config_section_add(config_file_add(file, "collector", nullptr), "accept", "*");
    }
    config_section_add(config_file_add(context->proxy_config, "site", site), "url", url);
    return file;
}

static bool save_config(ProvisionContext *context, const char *site, const ConfigFile *file,
                        GError **error)
{
    g_ptr_array_add(context->stale_pid_paths,
                    node_build_path(context->root_directory, site, "pid"));
    return config_file_save(file, error);
}

static bool section_entries_equal(const ConfigSection *section, char *const *key_value_pairs)
{
    if (section == nullptr || 2 * section->entries->len != g_strv_length((GStrv)key_value_pairs))
        return false;
    for (guint i = 0; i < section->entries->len; i++, key_value_pairs += 2) {
        const ConfigEntry *entry = section->entries->pdata[i];
        if (strcmp(entry->key, key_value_pairs[0]) != 0 ||
            strcmp(entry->value, key_value_pairs[1]) != 0)
            return false;
    }
    return true;
}

/*
 * Writes the [dataset] section `name` to `file`. If the section is unchanged, writes nothing, so
 * the daemon is not restarted.
 */
static bool write_dataset_section(ProvisionContext *context, const char *site, ConfigFile *file,
                                  const char *name, char *const *key_value_pairs, GError **error)
{
    if (section_entries_equal(config_file_find(file, "dataset", name), key_value_pairs))
        return true;
    ConfigSection *section = config_file_add(file, "dataset", name);
    for (; *key_value_pairs != nullptr; key_value_pairs += 2)
        config_section_add(section, key_value_pairs[0], key_value_pairs[1]);
    return save_config(context, site, file, error);
}

/*
 * Configures `site` to use a reverse connection. A later `fedmine up` without --call-home does not
 * revert the setting.
 */
static bool enable_reverse_connection(ProvisionContext *context, const char *site, ConfigFile *file,
                                      GError **error)
{
    const ConfigSection *sites = config_file_find(context->proxy_config, "sites", nullptr);
    const char *url = sites != nullptr ? config_section_get(sites, "listen") : nullptr;
    if (config_file_find(file, "home", nullptr) != nullptr)
        return true;
    if (url == nullptr)
        return error_set(error, ERROR_BAD_CONFIG, "%s: [sites] requires listen for --call-home",
                         context->proxy_config->path);
    config_file_set(file, "server", "listen", "none");
    config_file_set(file, "home", "url", url);
    config_file_set(file, "home", "site", site);
    config_file_add(context->proxy_config, "site", site);
    return save_config(context, site, file, error) &&
           save_config(context, nullptr, context->proxy_config, error);
}

static bool set_floor(ProvisionContext *context, const char *site, ConfigFile *file,
                      const char *floor, GError **error)
{
    const ConfigSection *policy = config_file_find(file, "policy", nullptr);
    if (floor == nullptr ||
        (policy != nullptr && g_strcmp0(config_section_get(policy, "floor"), floor) == 0))
        return true;
    config_file_set(file, "policy", "floor", floor);
    return save_config(context, site, file, error);
}

/* Writes the [disclosure] settings of `site`, and creates the ledger of a new site. */
static bool set_disclosure(ProvisionContext *context, const char *site, ConfigFile *file,
                           const DisclosureOptions *options, GError **error)
{
    if (options->mode == nullptr)
        return true;
    g_autofree char *state_directory = daemon_get_state_directory(file);
    DisclosureTerms old_terms;
    DisclosureTerms new_terms;
    if (!disclosure_read(file, &old_terms, error) || !disclosure_write(file, options, error) ||
        !disclosure_read(file, &new_terms, error))
        return false;
    if (old_terms.release_rho == new_terms.release_rho &&
        old_terms.lifetime_rho == new_terms.lifetime_rho)
        return true;
    return (old_terms.is_differentially_private ||
            privacy_ledger_create_if_absent(file, state_directory, error)) &&
           save_config(context, site, file, error);
}

static bool configure_site(ProvisionContext *context, const DeploymentDataset *dataset,
                           const Placement *placement, GError **error)
{
    const char *site = placement->site;
    g_autofree char *path = node_build_config_path(context->root_directory, site);
    g_autoptr(ConfigFile) file =
        config_file_find(context->proxy_config, "site", site) != nullptr
            ? config_file_read(path, error)
            : create_agent(context, site, dataset->disclosure.mode == nullptr, error);
    if (file != nullptr && dataset->is_private &&
        config_file_find(file, "workers", nullptr) != nullptr &&
        (!worker_setup_remove_dataset(context->root_directory, site, file, dataset->name, error) ||
         !save_config(context, site, file, error)))
        return false;
    return file != nullptr && set_disclosure(context, site, file, &dataset->disclosure, error) &&
           (!dataset->uses_reverse_connection ||
            enable_reverse_connection(context, site, file, error)) &&
           set_floor(context, site, file, dataset->floor, error) &&
           write_dataset_section(context, site, file, dataset->name, placement->options, error);
}

static bool has_uploads(const ProvisionContext *context, const char *site)
{
    g_autofree char *path = node_build_path(context->root_directory, site, "state/uploads");
    g_autoptr(GDir) directory = g_dir_open(path, 0, nullptr);
    return directory != nullptr && g_dir_read_name(directory) != nullptr;
}

/* Returns whether `site` stores any stream. An unreadable stream store counts as non-empty. */
static bool has_streams(const ProvisionContext *context, const char *site)
{
    g_autofree char *directory = node_build_path(context->root_directory, site, "state");
    return store_may_have_rows(directory, "streams", "SELECT name FROM streams");
}

/*
 * Removes dataset `name` from `site`, and removes the site from the proxy configuration if the site
 * has no remaining datasets, uploads or streams.
 */
static bool remove_dataset_from_site(ProvisionContext *context, const char *name, const char *site,
                                     GError **error)
{
    g_autofree char *path = node_build_config_path(context->root_directory, site);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    g_autoptr(ConfigFile) file = config_file_read(path, error);
    if (file == nullptr ||
        !worker_setup_remove_dataset(context->root_directory, site, file, name, error))
        return false;
    config_file_remove(file, "dataset", name);
    config_file_remove(file, "private", name);
    bool has_data = has_uploads(context, site) || has_streams(context, site);
    for (guint i = 0; i < file->sections->len; i++) {
        const char *kind = ((const ConfigSection *)file->sections->pdata[i])->kind;
        has_data |= g_str_equal(kind, "dataset") || g_str_equal(kind, "stream");
    }
    if (!has_data)
        config_file_remove(context->proxy_config, "site", site);
    return save_config(context, site, file, error);
}

static gboolean has_site_name(const void *placement, const void *site)
{
    return strcmp(((const Placement *)placement)->site, site) == 0;
}

static bool apply_placements(ProvisionContext *context, const DeploymentDataset *dataset,
                             const GPtrArray *placements, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (guint i = 0; i < placements->len; i++) {
        const Placement *placement = placements->pdata[i];
        if (!configure_site(context, dataset, placement, error))
            return false;
        g_strv_builder_add_many(builder, "site", placement->site, nullptr);
    }
    const ConfigSection *old_section =
        config_file_find(context->proxy_config, "dataset", dataset->name);
    for (guint i = 0; old_section != nullptr && i < old_section->entries->len; i++) {
        const ConfigEntry *entry = old_section->entries->pdata[i];
        if (strcmp(entry->key, "site") == 0 &&
            !g_ptr_array_find_with_equal_func((GPtrArray *)placements, entry->value, has_site_name,
                                              nullptr) &&
            !remove_dataset_from_site(context, dataset->name, entry->value, error))
            return false;
    }
    if (dataset->hierarchy_path != nullptr) {
        g_autofree char *path = g_canonicalize_filename(dataset->hierarchy_path, nullptr);
        g_strv_builder_add_many(builder, "hierarchy", path, nullptr);
    }
    g_auto(GStrv) key_value_pairs = g_strv_builder_end(builder);
    return write_dataset_section(context, nullptr, context->proxy_config, dataset->name,
                                 key_value_pairs, error);
}

bool provision_dataset(const char *root_directory, const DeploymentDataset *dataset,
                       const GPtrArray *placements, GPtrArray *stale_pid_paths, GError **error)
{
    g_autofree char *path = node_build_config_path(root_directory, nullptr);
    bool file_exists = g_file_test(path, G_FILE_TEST_EXISTS);
    g_autoptr(ConfigFile) proxy_config =
        file_exists ? config_file_read(path, error) : config_file_new(path);
    ProvisionContext context = {root_directory, proxy_config, stale_pid_paths};
    return proxy_config != nullptr && (file_exists || create_proxy(&context, error)) &&
           apply_placements(&context, dataset, placements, error);
}
