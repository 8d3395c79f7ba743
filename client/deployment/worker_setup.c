#include "client/deployment/worker_setup.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>

#include "client/deployment/node.h"
#include "common/base/error.h"
#include "common/crypto/secret.h"
#include "common/daemon/worker_settings.h"

enum { POOL_NAME_LENGTH = 12 };

static bool is_path_setting(const char *key)
{
    const Setting *setting = worker_settings;
    while (setting->name != nullptr && strcmp(setting->name, key) != 0)
        setting++;
    return setting->name != nullptr && setting->type == SETTING_PATH;
}

static void set_default_setting(ConfigFile *file, const char *key, const char *value)
{
    if (config_section_get(config_file_find(file, "workers", nullptr), key) == nullptr)
        config_file_set(file, "workers", key, value);
}

static bool fill_workers_section(ConfigFile *file, const ConfigFile *user_config, const char *url,
                                 GError **error)
{
    const ConfigSection *user_section =
        user_config != nullptr ? config_file_find(user_config, "workers", nullptr) : nullptr;
    if (user_config != nullptr && user_section == nullptr)
        return error_set(error, ERROR_BAD_CONFIG, "%s has no [workers] section", user_config->path);
    for (guint i = 0; user_section != nullptr && i < user_section->entries->len; i++) {
        const ConfigEntry *entry = user_section->entries->pdata[i];
        if (strcmp(entry->key, "pool") == 0 || strcmp(entry->key, "dataset") == 0)
            return error_set(
                error, ERROR_BAD_CONFIG,
                "%s: remove the setting %s, which `fedmine up` sets automatically for each site",
                user_config->path, entry->key);
        g_autofree char *value = is_path_setting(entry->key)
                                     ? config_section_resolve_path(user_section, entry->value)
                                     : g_strdup(entry->value);
        config_file_set(file, "workers", entry->key, value);
    }
    g_autofree char *pool_name = secret_generate_token();
    pool_name[POOL_NAME_LENGTH] = '\0';
    config_file_set(file, "workers", "url", url);
    set_default_setting(file, "pool", pool_name);
    set_default_setting(file, "threads", "1");
    return true;
}

static bool configure_workers(ConfigFile *file, const DeploymentDataset *dataset, GError **error)
{
    const char *path = dataset->nats_config;
    g_autoptr(ConfigFile) user_config = path != nullptr ? config_file_read(path, error) : nullptr;
    return (path == nullptr || user_config != nullptr) &&
           fill_workers_section(file, user_config, dataset->nats_url, error);
}

bool worker_setup_check(const DeploymentDataset *dataset, GError **error)
{
    if (dataset->is_private)
        return error_set(error, ERROR_BAD_REQUEST,
                         "--private cannot be combined with --nats: masks are not applied to the "
                         "sums of workers");
    g_autoptr(ConfigFile) scratch_file =
        config_file_new(dataset->nats_config != nullptr ? dataset->nats_config : "--nats");
    g_auto(WorkerSettings) settings = {0};
    return configure_workers(scratch_file, dataset, error) &&
           worker_settings_read(&settings, scratch_file, error);
}

static gboolean is_dataset_entry(const void *data, const void *name)
{
    const ConfigEntry *entry = data;
    return strcmp(entry->key, "dataset") == 0 && strcmp(entry->value, name) == 0;
}

static bool has_dataset(const ConfigSection *section, const char *name)
{
    return g_ptr_array_find_with_equal_func(section->entries, name, is_dataset_entry, nullptr);
}

static char *format_workers_section(const ConfigFile *file)
{
    const ConfigSection *section = config_file_find(file, "workers", nullptr);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; section != nullptr && i < section->entries->len; i++) {
        const ConfigEntry *entry = section->entries->pdata[i];
        g_ptr_array_add(lines, g_strconcat(entry->key, "=", entry->value, nullptr));
    }
    g_ptr_array_add(lines, nullptr);
    return g_strjoinv("\n", (GStrv)lines->pdata);
}

/*
 * Stops the workers numbered `first_worker_to_stop` and above, and removes the directories of the
 * workers numbered `first_worker_to_remove` and above.
 */
static bool stop_workers(const char *directory, unsigned first_worker_to_stop,
                         unsigned first_worker_to_remove, GError **error)
{
    g_autoptr(GPtrArray) pid_paths = g_ptr_array_new_with_free_func(g_free);
    unsigned n_workers = node_count_workers(directory);
    unsigned n_stopped = 0;
    for (unsigned worker = first_worker_to_stop; worker <= n_workers; worker++)
        g_ptr_array_add(pid_paths, node_build_worker_path(directory, worker, "pid"));
    if (!nodes_stop(pid_paths, &n_stopped, error))
        return false;
    for (unsigned worker = first_worker_to_remove; worker <= n_workers; worker++) {
        g_autofree char *log_path = node_build_worker_path(directory, worker, "log");
        g_autofree char *worker_directory = node_build_worker_path(directory, worker, nullptr);
        g_unlink(log_path);
        if (g_rmdir(worker_directory) != 0)
            return error_set(error, ERROR_IO, "cannot remove %s: %s", worker_directory,
                             g_strerror(errno));
    }
    return true;
}

/*
 * A [workers] section with no remaining `dataset` line is removed, because such a section would
 * apply to all datasets.
 */
bool worker_setup_remove_dataset(const char *root_directory, const char *site, ConfigFile *file,
                                 const char *name, GError **error)
{
    const ConfigSection *old_section = config_file_find(file, "workers", nullptr);
    if (old_section == nullptr || !has_dataset(old_section, name))
        return true;
    g_autoptr(GPtrArray) entries = g_ptr_array_ref(old_section->entries);
    ConfigSection *section = config_file_add(file, "workers", nullptr);
    for (guint i = 0; i < entries->len; i++) {
        const ConfigEntry *entry = entries->pdata[i];
        if (!is_dataset_entry(entry, name))
            config_section_add(section, entry->key, entry->value);
    }
    if (config_section_get(section, "dataset") != nullptr)
        return true;
    config_file_remove(file, "workers", nullptr);
    g_autofree char *directory = node_build_path(root_directory, site, nullptr);
    return stop_workers(directory, 1, 1, error);
}

static bool write_site_worker_config(const char *root_directory, const char *site,
                                     const DeploymentDataset *dataset, GPtrArray *stale_pid_paths,
                                     GError **error)
{
    g_autofree char *directory = node_build_path(root_directory, site, nullptr);
    g_autofree char *path = node_build_config_path(root_directory, site);
    g_autoptr(ConfigFile) file = config_file_read(path, error);
    g_autofree char *old_text = file != nullptr ? format_workers_section(file) : nullptr;
    if (file == nullptr || !configure_workers(file, dataset, error))
        return false;
    ConfigSection *section = config_file_find(file, "workers", nullptr);
    if (!has_dataset(section, dataset->name))
        config_section_add(section, "dataset", dataset->name);
    g_autofree char *new_text = format_workers_section(file);
    bool has_changed = strcmp(old_text, new_text) != 0;
    if (has_changed)
        g_ptr_array_add(stale_pid_paths, node_build_path(root_directory, site, "pid"));
    if ((has_changed && !config_file_save(file, error)) ||
        !stop_workers(directory, has_changed ? 1 : dataset->n_workers + 1, dataset->n_workers + 1,
                      error))
        return false;
    for (unsigned worker = 1; worker <= dataset->n_workers; worker++) {
        g_autofree char *worker_directory = node_build_worker_path(directory, worker, nullptr);
        if (g_mkdir_with_parents(worker_directory, 0700) != 0)
            return error_set(error, ERROR_IO, "cannot create %s: %s", worker_directory,
                             g_strerror(errno));
    }
    return true;
}

bool worker_setup_write(const char *root_directory, const DeploymentDataset *dataset,
                        const GPtrArray *placements, GPtrArray *stale_pid_paths, GError **error)
{
    for (guint i = 0; i < placements->len; i++) {
        const Placement *placement = placements->pdata[i];
        if (!write_site_worker_config(root_directory, placement->site, dataset, stale_pid_paths,
                                      error))
            return false;
    }
    return true;
}
