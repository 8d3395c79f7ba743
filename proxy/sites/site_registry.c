#include "proxy/sites/site_registry.h"

#include "common/base/error.h"
#include "common/base/scoped_lock.h"

enum { MAX_RENEWAL_INTERVAL_S = 3600, RENEWAL_CHECKS_PER_LIFETIME = 6 };

typedef struct {
    char *url, *certificate_name, *authority;
} SiteSettings;

const Setting site_registry_settings[] = {
    {"listen", SETTING_TEXT, offsetof(SiteRegistry, listen), nullptr},
    {"url", SETTING_TEXT, offsetof(SiteRegistry, url), nullptr},
    {"authority", SETTING_PATH, offsetof(SiteRegistry, authority), SETTING_REQUIRED},
    {"authority-key", SETTING_PATH, offsetof(SiteRegistry, authority_key), nullptr},
    {"certificate", SETTING_PATH, offsetof(SiteRegistry, certificate), SETTING_REQUIRED},
    {"key", SETTING_PATH, offsetof(SiteRegistry, key), SETTING_REQUIRED},
    {"certificate-lifetime", SETTING_NUMBER, offsetof(SiteRegistry, certificate_lifetime_s),
     "31536000"},
    {"site-timeout", SETTING_NUMBER, offsetof(SiteRegistry, client_config.timeout_s), "15"},
    {0},
};

const Setting site_settings[] = {
    {"url", SETTING_RELOADABLE | SETTING_TEXT, offsetof(SiteSettings, url), nullptr},
    {"certificate-name", SETTING_RELOADABLE | SETTING_TEXT,
     offsetof(SiteSettings, certificate_name), nullptr},
    {"authority", SETTING_RELOADABLE | SETTING_PATH, offsetof(SiteSettings, authority), nullptr},
    {0},
};

const Setting dataset_settings[] = {
    {"site", SETTING_RELOADABLE | SETTING_LIST, offsetof(Dataset, site_names), nullptr},
    {"hierarchy", SETTING_RELOADABLE | SETTING_PATH, offsetof(Dataset, hierarchy_path), nullptr},
    {0},
};

static void dataset_free(void *pointer)
{
    Dataset *dataset = pointer;
    g_ptr_array_unref(dataset->site_clients);
    settings_clear(dataset_settings, dataset);
    g_free(dataset->name);
    g_free(dataset);
}

static SiteClient *make_site_client(const SiteRegistry *site_registry, const char *name,
                                    const SiteSettings *settings, GError **error)
{
    if (settings->url == nullptr && site_registry->listen == nullptr) {
        error_set(
            error, ERROR_BAD_CONFIG,
            "[site] requires a url, unless [sites] has a listen address for reverse connections");
        return nullptr;
    }
    g_autofree char *authority =
        settings->authority != nullptr ? pem_load(settings->authority, error) : nullptr;
    Credentials credentials = {name, settings->url, settings->certificate_name,
                               .authority = authority};
    return settings->authority == nullptr || authority != nullptr
               ? site_client_new(&site_registry->client_config, &credentials, error)
               : nullptr;
}

static bool add_site(SiteRegistry *site_registry, const ConfigSection *section, GError **error)
{
    SiteSettings settings = {0};
    bool ok = settings_read(site_settings, section, &settings, error);
    SiteClient *site_client =
        ok ? make_site_client(site_registry, section->name, &settings, error) : nullptr;
    settings_clear(site_settings, &settings);
    if (site_client == nullptr)
        return ok && config_add_line_context(section->path, section->line, error);
    g_ptr_array_add(site_registry->site_clients, site_client);
    g_ptr_array_add(site_registry->all_site_clients, site_client);
    return true;
}

static gboolean has_site_name(const void *site_client, const void *name)
{
    return strcmp(((const SiteClient *)site_client)->name, name) == 0;
}

static bool add_dataset(SiteRegistry *site_registry, const ConfigSection *section, GError **error)
{
    Dataset *dataset = g_new0(Dataset, 1);
    g_ptr_array_add(site_registry->all_datasets, dataset);
    dataset->name = g_strdup(section->name);
    dataset->site_clients = g_ptr_array_new();
    if (!settings_read(dataset_settings, section, dataset, error))
        return false;
    for (GStrv name = dataset->site_names; name != nullptr && *name != nullptr; name++) {
        guint index = 0;
        bool is_known = g_ptr_array_find_with_equal_func(site_registry->site_clients, *name,
                                                         has_site_name, &index);
        if (!is_known || g_ptr_array_find(dataset->site_clients,
                                          site_registry->site_clients->pdata[index], nullptr)) {
            error_set(error, ERROR_BAD_CONFIG, "site \"%s\" %s", *name,
                      is_known ? "is listed twice" : "has no [site] section");
            return config_add_line_context(section->path, section->line, error);
        }
        g_ptr_array_add(dataset->site_clients, site_registry->site_clients->pdata[index]);
    }
    /* A section without sites holds the settings for sites that later enroll or receive uploads. */
    if (dataset->site_clients->len > 0)
        g_ptr_array_add(site_registry->datasets, dataset);
    return true;
}

static bool
add_sections_of_kind(SiteRegistry *site_registry, const ConfigFile *file, const char *kind,
                     bool (*add_section)(SiteRegistry *, const ConfigSection *, GError **),
                     GError **error)
{
    for (guint i = 0; i < file->sections->len; i++) {
        const ConfigSection *section = file->sections->pdata[i];
        if (strcmp(section->kind, kind) == 0 && !add_section(site_registry, section, error))
            return false;
    }
    return true;
}

static bool check_https_url(const char *url, GError **error)
{
    g_auto(Address) address = {0};
    return url == nullptr ||
           (address_parse(url, &address, error) &&
            (address.uses_tls ||
             error_set(error, ERROR_BAD_CONFIG, "[sites]: %s must start with https://", url)));
}

static bool load_keys(SiteRegistry *site_registry, GError **error)
{
    site_registry->client_config.tls = tls_unverified_context_new(
        &(TlsFiles){site_registry->certificate, site_registry->key, nullptr}, error);
    site_registry->authority_pem = site_registry->client_config.tls != nullptr
                                       ? pem_load(site_registry->authority, error)
                                       : nullptr;
    if (site_registry->authority_pem == nullptr)
        return false;
    site_registry->client_config.ca_store = pem_to_trust_store(site_registry->authority_pem);
    /*
     * The authority PEM text is sent to unauthenticated callers, so it must not contain a private
     * key.
     */
    if (site_registry->client_config.ca_store == nullptr ||
        strstr(site_registry->authority_pem, "PRIVATE KEY") != nullptr)
        return error_set(error, ERROR_BAD_CONFIG, "%s must contain only PEM certificates",
                         site_registry->authority);
    g_autofree char *certificate_pem = pem_load(site_registry->certificate, nullptr);
    g_autoptr(X509) proxy_certificate = pem_to_certificate(certificate_pem);
    site_registry->proxy_name =
        proxy_certificate != nullptr ? certificate_get_common_name(proxy_certificate) : nullptr;
    if (site_registry->proxy_name == nullptr)
        return error_set(error, ERROR_BAD_CONFIG, "%s has no common name",
                         site_registry->certificate);
    if (site_registry->authority_key != nullptr)
        site_registry->signing_ca = certificate_authority_load(site_registry->authority,
                                                               site_registry->authority_key, error);
    return site_registry->authority_key == nullptr || site_registry->signing_ca != nullptr;
}

static SiteRegistry *site_registry_new(void)
{
    SiteRegistry *site_registry = g_new0(SiteRegistry, 1);
    pthread_mutex_init(&site_registry->write_lock, nullptr);
    site_registry->removal_tracker = removal_tracker_new();
    site_registry->site_clients = g_ptr_array_new();
    site_registry->all_site_clients =
        g_ptr_array_new_with_free_func((GDestroyNotify)site_client_free);
    site_registry->datasets = g_ptr_array_new();
    site_registry->all_datasets = g_ptr_array_new_with_free_func(dataset_free);
    site_registry->all_lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_ptr_array_add(site_registry->all_lists, site_registry->datasets);
    g_ptr_array_add(site_registry->all_lists, site_registry->site_clients);
    return site_registry;
}

static bool add_sections(SiteRegistry *site_registry, const ConfigFile *file, GError **error)
{
    return add_sections_of_kind(site_registry, file, "site", add_site, error) &&
           add_sections_of_kind(site_registry, file, "dataset", add_dataset, error);
}

SiteRegistry *site_registry_read(ConfigFile *file, GError **error)
{
    g_autoptr(SiteRegistry) site_registry = site_registry_new();
    if (!settings_read_unnamed_section(site_registry_settings, file, "sites", site_registry, error))
        return nullptr;
    if (!check_https_url(site_registry->listen, error) ||
        !check_https_url(site_registry->url, error) || !load_keys(site_registry, error) ||
        !add_sections(site_registry, file, error))
        return nullptr;
    return g_steal_pointer(&site_registry);
}

SiteRegistry *site_registry_stage(const SiteRegistry *site_registry, const ConfigFile *file,
                                  GError **error)
{
    g_autoptr(SiteRegistry) staged_registry = site_registry_new();
    staged_registry->listen = g_strdup(site_registry->listen);
    staged_registry->client_config = site_registry->client_config;
    SSL_CTX_up_ref(staged_registry->client_config.tls);
    X509_STORE_up_ref(staged_registry->client_config.ca_store);
    return add_sections(staged_registry, file, error) ? g_steal_pointer(&staged_registry) : nullptr;
}

void site_registry_free(SiteRegistry *site_registry)
{
    if (site_registry == nullptr)
        return;
    g_ptr_array_unref(site_registry->all_lists);
    g_ptr_array_unref(site_registry->all_datasets);
    g_ptr_array_unref(site_registry->all_site_clients);
    SSL_CTX_free(site_registry->client_config.tls);
    X509_STORE_free(site_registry->client_config.ca_store);
    certificate_authority_free(site_registry->signing_ca);
    g_free(site_registry->authority_pem);
    g_free(site_registry->proxy_name);
    g_free(site_registry->removal_tracker);
    pthread_mutex_destroy(&site_registry->write_lock);
    settings_clear(site_registry_settings, site_registry);
    g_free(site_registry);
}

const Dataset *site_registry_find_dataset(const SiteRegistry *site_registry, const char *name,
                                          GError **error)
{
    const GPtrArray *datasets = site_registry->datasets;
    for (guint i = 0; i < datasets->len; i++) {
        const Dataset *dataset = datasets->pdata[i];
        if (name != nullptr ? strcmp(dataset->name, name) == 0 : datasets->len == 1)
            return dataset;
    }
    if (name == nullptr)
        error_set(error, ERROR_BAD_REQUEST, "a dataset name is required");
    else
        error_set(error, ERROR_NOT_FOUND, "unknown dataset \"%s\"", name);
    return nullptr;
}

const SiteClient *site_registry_find_site(const SiteRegistry *site_registry, const char *name,
                                          GError **error)
{
    g_autoptr(GString) names = g_string_new(nullptr);
    const GPtrArray *site_clients = site_registry->site_clients;
    for (guint i = 0; i < site_clients->len; i++) {
        const SiteClient *site_client = site_clients->pdata[i];
        if (has_site_name(site_client, name))
            return site_client;
        g_string_append_printf(names, "%s%s", i > 0 ? ", " : "", site_client->name);
    }
    error_set(error, ERROR_NOT_FOUND, "unknown site \"%s\"; the sites are %s", name,
              names->len > 0 ? names->str : "none yet");
    return nullptr;
}

/* Returns the SiteClient or placeholder for `site` in `dataset`, or nullptr. */
static const SiteClient *find_site_in_dataset(const SiteRegistry *site_registry,
                                              const char *dataset, const char *site)
{
    const Dataset *match = site_registry_find_dataset(site_registry, dataset, nullptr);
    guint index = 0;
    return match != nullptr && g_ptr_array_find_with_equal_func(match->site_clients, site,
                                                                has_site_name, &index)
               ? match->site_clients->pdata[index]
               : nullptr;
}

bool site_registry_has_membership(const SiteRegistry *site_registry, const char *dataset,
                                  const char *site)
{
    const SiteClient *site_client = find_site_in_dataset(site_registry, dataset, site);
    return site_client != nullptr && !site_client->is_placeholder;
}

bool site_registry_has_placeholder(const SiteRegistry *site_registry, const char *dataset,
                                   const char *site)
{
    const SiteClient *site_client = find_site_in_dataset(site_registry, dataset, site);
    return site_client != nullptr && site_client->is_placeholder;
}

/*
 * Returns the registered SiteClient for `site`, or its placeholder if `is_placeholder` is set.
 * Returns nullptr for an unknown site. The caller must hold `write_lock`.
 */
static const SiteClient *resolve_site_client(const SiteRegistry *site_registry, const char *site,
                                             bool is_placeholder)
{
    SiteClient *site_client = (SiteClient *)site_registry_find_site(site_registry, site, nullptr);
    return site_client != nullptr && is_placeholder
               ? site_client_get_placeholder(site_client, &site_registry->client_config)
               : site_client;
}

int64_t site_registry_get_renew_interval_s(const SiteRegistry *site_registry)
{
    return CLAMP((int64_t)site_registry->certificate_lifetime_s / RENEWAL_CHECKS_PER_LIFETIME, 1,
                 MAX_RENEWAL_INTERVAL_S);
}

/*
 * Returns a copy of `site_clients` in which `site_client` replaces `site` or is appended. If
 * `site_client` is nullptr, the copy omits `site`.
 */
static GPtrArray *copy_with_site(GPtrArray *site_clients, const char *site,
                                 const SiteClient *site_client)
{
    GPtrArray *copy = g_ptr_array_copy(site_clients, nullptr, nullptr);
    guint index = copy->len;
    if (g_ptr_array_find_with_equal_func(copy, site, has_site_name, &index))
        g_ptr_array_remove_index(copy, index);
    if (site_client != nullptr)
        g_ptr_array_insert(copy, (gint)index, (void *)site_client);
    return copy;
}

/*
 * Returns the latest version of the dataset, even if it has no sites, so that its settings apply
 * when a site joins.
 */
static const Dataset *find_latest_dataset(const SiteRegistry *site_registry, const char *name)
{
    for (guint i = site_registry->all_datasets->len; i-- > 0;) {
        const Dataset *dataset = site_registry->all_datasets->pdata[i];
        if (g_str_equal(dataset->name, name))
            return dataset;
    }
    return nullptr;
}

static void replace_dataset(SiteRegistry *site_registry, const char *name, const char *site,
                            const SiteClient *site_client)
{
    const Dataset *old_dataset = find_latest_dataset(site_registry, name);
    g_autoptr(GPtrArray) empty_site_list = g_ptr_array_new();
    Dataset *dataset = g_new(Dataset, 1);
    *dataset = (Dataset){
        .name = g_strdup(name),
        .hierarchy_path = old_dataset != nullptr ? g_strdup(old_dataset->hierarchy_path) : nullptr,
        .site_clients =
            copy_with_site(old_dataset != nullptr ? old_dataset->site_clients : empty_site_list,
                           site, site_client)};
    GPtrArray *datasets = g_ptr_array_copy(site_registry->datasets, nullptr, nullptr);
    g_ptr_array_remove(datasets, (void *)old_dataset);
    if (dataset->site_clients->len > 0)
        g_ptr_array_add(datasets, dataset);
    g_ptr_array_add(site_registry->all_datasets, dataset);
    g_ptr_array_add(site_registry->all_lists, datasets);
    site_registry->datasets = datasets;
}

void site_registry_set_membership(SiteRegistry *site_registry, const char *dataset,
                                  const char *site, bool is_member)
{
    MUTEX_LOCK_SCOPED(&site_registry->write_lock);
    const SiteClient *site_client =
        is_member ? site_registry_find_site(site_registry, site, nullptr) : nullptr;
    if (find_site_in_dataset(site_registry, dataset, site) != site_client)
        replace_dataset(site_registry, dataset, site, site_client);
}

void site_registry_add_placeholder(SiteRegistry *site_registry, const char *dataset,
                                   const char *site)
{
    MUTEX_LOCK_SCOPED(&site_registry->write_lock);
    const SiteClient *placeholder = resolve_site_client(site_registry, site, true);
    if (placeholder != nullptr && find_site_in_dataset(site_registry, dataset, site) == nullptr)
        replace_dataset(site_registry, dataset, site, placeholder);
}

void site_registry_put_site(SiteRegistry *site_registry, const char *site, SiteClient *site_client)
{
    MUTEX_LOCK_SCOPED(&site_registry->write_lock);
    if (site_client != nullptr)
        g_ptr_array_add(site_registry->all_site_clients, site_client);
    GPtrArray *site_clients = copy_with_site(site_registry->site_clients, site, site_client);
    g_ptr_array_add(site_registry->all_lists, site_clients);
    site_registry->site_clients = site_clients;
    const GPtrArray *datasets = site_registry->datasets;
    for (guint i = 0; i < datasets->len; i++) {
        const char *name = ((const Dataset *)datasets->pdata[i])->name;
        const SiteClient *old_client = find_site_in_dataset(site_registry, name, site);
        if (old_client != nullptr)
            replace_dataset(site_registry, name, site,
                            resolve_site_client(site_registry, site, old_client->is_placeholder));
    }
}

static void commit_sites(SiteRegistry *site_registry, SiteRegistry *staged_registry)
{
    const GPtrArray *old_clients = site_registry->site_clients;
    GPtrArray *site_clients = g_ptr_array_copy(staged_registry->site_clients, nullptr, nullptr);
    for (guint i = 0; i < site_clients->len; i++) {
        const SiteClient *site_client = site_clients->pdata[i];
        const SiteClient *existing_client =
            site_registry_find_site(site_registry, site_client->name, nullptr);
        guint index = 0;
        if (existing_client != nullptr && site_client_equal(existing_client, site_client))
            site_clients->pdata[i] = (void *)existing_client;
        else if (g_ptr_array_find(staged_registry->all_site_clients, site_client, &index))
            g_ptr_array_add(site_registry->all_site_clients,
                            g_ptr_array_steal_index(staged_registry->all_site_clients, index));
    }
    g_ptr_array_add(site_registry->all_lists, site_clients);
    site_registry->site_clients = site_clients;
    for (guint i = 0; i < old_clients->len; i++) {
        if (!g_ptr_array_find(site_clients, old_clients->pdata[i], nullptr))
            site_client_revoke(old_clients->pdata[i],
                               "the site's [site] section was changed or removed");
    }
}

static bool is_dataset_equal(const Dataset *dataset, const char *hierarchy_path,
                             const GPtrArray *site_clients)
{
    bool is_equal = dataset != nullptr && g_strcmp0(dataset->hierarchy_path, hierarchy_path) == 0 &&
                    dataset->site_clients->len == site_clients->len;
    for (guint i = 0; is_equal && i < site_clients->len; i++)
        is_equal = g_ptr_array_find(dataset->site_clients, site_clients->pdata[i], nullptr);
    return is_equal;
}

/*
 * Returns the dataset `name` updated to match `staged_dataset`, which is nullptr if the staged
 * registry has no such dataset.
 */
static const Dataset *commit_dataset(SiteRegistry *site_registry, const char *name,
                                     const Dataset *staged_dataset)
{
    const char *hierarchy_path =
        staged_dataset != nullptr ? staged_dataset->hierarchy_path : nullptr;
    g_autoptr(GPtrArray) site_clients = g_ptr_array_new();
    for (guint i = 0; staged_dataset != nullptr && i < staged_dataset->site_clients->len; i++) {
        const SiteClient *site_client = staged_dataset->site_clients->pdata[i];
        g_ptr_array_add(site_clients, (void *)resolve_site_client(site_registry, site_client->name,
                                                                  site_client->is_placeholder));
    }
    const Dataset *latest_dataset = find_latest_dataset(site_registry, name);
    if (is_dataset_equal(latest_dataset, hierarchy_path, site_clients))
        return latest_dataset;
    Dataset *dataset = g_new(Dataset, 1);
    *dataset = (Dataset){.name = g_strdup(name),
                         .hierarchy_path = g_strdup(hierarchy_path),
                         .site_clients = g_steal_pointer(&site_clients)};
    g_ptr_array_add(site_registry->all_datasets, dataset);
    return dataset;
}

void site_registry_commit(SiteRegistry *site_registry, SiteRegistry *staged_registry)
{
    MUTEX_LOCK_SCOPED(&site_registry->write_lock);
    commit_sites(site_registry, staged_registry);
    for (guint i = site_registry->all_datasets->len; i-- > 0;) {
        const char *name = ((const Dataset *)site_registry->all_datasets->pdata[i])->name;
        if (find_latest_dataset(staged_registry, name) == nullptr)
            commit_dataset(site_registry, name, nullptr);
    }
    GPtrArray *datasets = g_ptr_array_new();
    for (guint i = 0; i < staged_registry->all_datasets->len; i++) {
        const Dataset *staged_dataset = staged_registry->all_datasets->pdata[i];
        const Dataset *dataset =
            staged_dataset == find_latest_dataset(staged_registry, staged_dataset->name)
                ? commit_dataset(site_registry, staged_dataset->name, staged_dataset)
                : nullptr;
        if (dataset != nullptr && dataset->site_clients->len > 0)
            g_ptr_array_add(datasets, (void *)dataset);
    }
    g_ptr_array_add(site_registry->all_lists, datasets);
    site_registry->datasets = datasets;
}
