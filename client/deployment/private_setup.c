#include "client/deployment/private_setup.h"

#include "client/cli/diagnostics.h"
#include "client/deployment/node.h"
#include "common/base/error.h"
#include "common/config/config_file.h"
#include "common/privacy/item_catalog.h"
#include "common/privacy/mask_key.h"
#include "common/privacy/roster_config.h"

/* Checks `dataset` against the existing configuration of `site`, if the site has one. */
static bool check_existing_site(const char *root_directory, const char *site,
                                const DeploymentDataset *dataset, GError **error)
{
    g_autofree char *path = node_build_config_path(root_directory, site);
    g_autoptr(ConfigFile) file = config_file_read(path, nullptr);
    if (file == nullptr)
        return true;
    bool is_noisy_site = disclosure_is_differentially_private(file);
    if (is_noisy_site != (dataset->disclosure.mode != nullptr))
        return error_set(error, ERROR_BAD_REQUEST,
                         "site %s %s for all its datasets; %s, or use another directory", site,
                         is_noisy_site ? "uses differential privacy" : "discloses exact counts",
                         is_noisy_site ? "add --private --epsilon E" : "omit --epsilon");
    if (!dataset->is_private && config_file_find(file, "private", dataset->name) != nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "dataset %s is private; add --private, or remove its [private] "
                         "section from each site's agent.conf",
                         dataset->name);
    return disclosure_write(file, &dataset->disclosure, error);
}

bool private_setup_check(const char *root_directory, const DeploymentDataset *dataset,
                         const GPtrArray *placements, GError **error)
{
    bool has_items = false;
    for (guint i = 0; i < placements->len; i++) {
        const Placement *placement = placements->pdata[i];
        has_items |= dataset->is_private && dictionary_get_size(placement->items) > 0;
        if (!check_existing_site(root_directory, placement->site, dataset, error))
            return false;
    }
    if (dataset->catalog_path != nullptr) {
        g_autoptr(Budget) budget = budget_new(0, 0);
        g_autoptr(Snapshot) catalog =
            item_catalog_read(dataset->catalog_path, false, budget, error);
        if (catalog == nullptr)
            return false;
        has_items = true;
    }
    if (dataset->is_private && placements->len < GROUP_MIN_MEMBERS)
        return error_set(error, ERROR_BAD_REQUEST,
                         "--private requires at least %d sites: with two, each could subtract its "
                         "own counts from the totals",
                         GROUP_MIN_MEMBERS);
    return !dataset->is_private || has_items ||
           error_set(error, ERROR_BAD_DATA,
                     "--private: the sources contain no item for a catalogue");
}

/* Writes the member list and the item catalog of `site`, and records whether they changed. */
static bool write_site_private_config(const char *root_directory, const char *site,
                                      const char *dataset, const char *catalog,
                                      const GPtrArray *members, GPtrArray *stale_pid_paths,
                                      GError **error)
{
    g_autofree char *path = node_build_config_path(root_directory, site);
    g_autoptr(ConfigFile) file = config_file_read(path, error);
    bool is_changed = false;
    if (file == nullptr || !roster_config_save(file, dataset, catalog, members, &is_changed, error))
        return false;
    if (is_changed)
        g_ptr_array_add(stale_pid_paths, node_build_path(root_directory, site, "pid"));
    return true;
}

static char *build_catalog(const DeploymentDataset *dataset, const GPtrArray *placements,
                           GError **error)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    if (dataset->catalog_path != nullptr)
        return roster_config_read_catalog(dataset->catalog_path, budget, error);
    if (dataset->disclosure.mode != nullptr)
        diagnostics_print("the catalogue lists every item of the sources, so the proxy learns "
                          "which items occur; specify --catalogue FILE with a public list to "
                          "protect item names");
    g_autoptr(Dictionary) items = dictionary_new(budget);
    for (guint i = 0; i < placements->len; i++)
        placement_add_items(items, ((const Placement *)placements->pdata[i])->items);
    return item_catalog_to_csv(items, budget, error);
}

bool private_setup_write(const char *root_directory, const DeploymentDataset *dataset,
                         const GPtrArray *placements, GPtrArray *stale_pid_paths, GError **error)
{
    g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < placements->len; i++) {
        const Placement *placement = placements->pdata[i];
        g_autofree char *key_path =
            node_build_path(root_directory, placement->site, ROSTER_KEY_FILE_NAME);
        char *member = mask_key_create_if_missing(key_path, placement->site, error);
        if (member == nullptr)
            return false;
        g_ptr_array_add(members, member);
    }
    g_autofree char *catalog = build_catalog(dataset, placements, error);
    for (guint i = 0; catalog != nullptr && i < placements->len; i++) {
        const Placement *placement = placements->pdata[i];
        if (!write_site_private_config(root_directory, placement->site, dataset->name, catalog,
                                       members, stale_pid_paths, error))
            return false;
    }
    return catalog != nullptr;
}
