#include "client/deployment/deployment.h"

#include <string.h>

#include "client/deployment/node.h"
#include "client/deployment/private_setup.h"
#include "client/deployment/provision.h"
#include "client/deployment/worker_setup.h"
#include "common/base/error.h"
#include "common/remote/remote_sites.h"

/*
 * The timeout for sites to connect to the proxy. It must exceed an agent's delay between reverse
 * connection attempts.
 */
enum { REVERSE_CONNECTION_TIMEOUT_S = 10 };

void deployment_summary_clear(DeploymentSummary *summary)
{
    g_free(summary->url);
    g_free(summary->client_config_path);
}

static bool check_deployment_exists(const char *root_directory, GError **error)
{
    g_autofree char *path = node_build_config_path(root_directory, nullptr);
    return g_file_test(path, G_FILE_TEST_EXISTS) ||
           error_set(error, ERROR_NOT_FOUND,
                     "%s contains no deployment; create one with `fedmine up DIR --dataset NAME "
                     "SOURCE...`",
                     root_directory);
}

static bool configure_dataset(const char *root_directory, const DeploymentDataset *dataset,
                              GError **error)
{
    if (dataset->nats_url != nullptr && !worker_setup_check(dataset, error))
        return false;
    g_autoptr(GPtrArray) placements = placements_plan(dataset, error);
    g_autoptr(GPtrArray) stale_pid_paths = g_ptr_array_new_with_free_func(g_free);
    unsigned n_stopped = 0;
    return placements != nullptr &&
           private_setup_check(root_directory, dataset, placements, error) &&
           provision_dataset(root_directory, dataset, placements, stale_pid_paths, error) &&
           (!dataset->is_private ||
            private_setup_write(root_directory, dataset, placements, stale_pid_paths, error)) &&
           (dataset->nats_url == nullptr ||
            worker_setup_write(root_directory, dataset, placements, stale_pid_paths, error)) &&
           nodes_stop(stale_pid_paths, &n_stopped, error);
}

/*
 * Returns whether `site` has a configuration file in the deployment directory. An enrolled or
 * manually added site has no such file, because it runs on another host.
 */
static bool is_local_site(const char *root_directory, const char *site)
{
    g_autofree char *path = node_build_config_path(root_directory, site);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static bool start_daemons(const char *root_directory, DeploymentSummary *summary, GError **error)
{
    g_autofree char *path = node_build_config_path(root_directory, nullptr);
    g_autoptr(ConfigFile) proxy_config = config_file_read(path, error);
    if (proxy_config == nullptr)
        return false;
    g_autoptr(GArray) nodes = g_array_new(FALSE, FALSE, sizeof(Node));
    g_array_append_vals(nodes, &(Node){0}, 1);
    summary->n_sites = 0;
    for (guint i = 0; i < proxy_config->sections->len; i++) {
        const ConfigSection *section = proxy_config->sections->pdata[i];
        if (strcmp(section->kind, "server") == 0 && summary->url == nullptr)
            summary->url = g_strdup(config_section_get(section, "listen"));
        if (strcmp(section->kind, "site") != 0 || section->name == nullptr)
            continue;
        summary->n_sites++;
        if (!is_local_site(root_directory, section->name))
            continue;
        g_autofree char *directory = node_build_path(root_directory, section->name, nullptr);
        for (unsigned worker = 0, n_workers = node_count_workers(directory); worker <= n_workers;
             worker++)
            g_array_append_vals(nodes, &(Node){section->name, worker}, 1);
    }
    return nodes_start(root_directory, nodes, &summary->n_started, error);
}

static gboolean has_site_name(const void *site, const void *name)
{
    return g_str_equal(((const RemoteSite *)site)->name, name);
}

static bool check_sites_granted(const char *root_directory, const char *dataset, GPtrArray *sites,
                                GError **error)
{
    g_autofree char *path = node_build_config_path(root_directory, nullptr);
    g_autoptr(ConfigFile) proxy_config = config_file_read(path, error);
    const ConfigSection *section =
        proxy_config != nullptr ? config_file_find(proxy_config, "dataset", dataset) : nullptr;
    for (guint i = 0; section != nullptr && i < section->entries->len; i++) {
        const ConfigEntry *entry = section->entries->pdata[i];
        if (g_str_equal(entry->key, "site") &&
            !g_ptr_array_find_with_equal_func(sites, entry->value, has_site_name, nullptr))
            return error_set(error, ERROR_FORBIDDEN,
                             "site \"%s\" was withdrawn from %s; see `fedmine site list`",
                             entry->value, dataset);
    }
    return proxy_config != nullptr;
}

/*
 * Lists the sites through the proxy as an end-to-end check, which also makes every agent load its
 * data before the first query.
 */
static bool check_sites_ready(const char *root_directory, const char *client_config_path,
                              const DeploymentDataset *requested_dataset, GError **error)
{
    const char *dataset = requested_dataset != nullptr ? requested_dataset->name : nullptr;
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(ProxyClient) client = proxy_client_new(client_config_path, error);
    g_autoptr(GPtrArray) sites =
        client != nullptr ? remote_sites_list(client, dataset, budget, error) : nullptr;
    for (guint i = 0; sites != nullptr && i < sites->len; i++) {
        const RemoteSite *site = sites->pdata[i];
        if (site->error_message == nullptr || !is_local_site(root_directory, site->name))
            continue;
        error_set(error, ERROR_UNREACHABLE, "cannot serve %s: %s", site->dataset,
                  site->error_message);
        error_set_site(error, site->name);
        return false;
    }
    return sites != nullptr && (requested_dataset == nullptr ||
                                check_sites_granted(root_directory, dataset, sites, error));
}

bool deployment_start(const char *directory, const DeploymentDataset *dataset,
                      DeploymentSummary *summary, GError **error)
{
    g_autofree char *root_directory = g_canonicalize_filename(directory, nullptr);
    if (dataset != nullptr ? !configure_dataset(root_directory, dataset, error)
                           : !check_deployment_exists(root_directory, error))
        return false;
    summary->client_config_path = g_build_filename(root_directory, "client.conf", nullptr);
    int64_t deadline_us =
        g_get_monotonic_time() + REVERSE_CONNECTION_TIMEOUT_S * (int64_t)G_USEC_PER_SEC;
    for (bool is_first_attempt = true; start_daemons(root_directory, summary, error);
         is_first_attempt = false) {
        g_autoptr(GError) failure = nullptr;
        if (check_sites_ready(root_directory, summary->client_config_path, dataset, &failure))
            return true;
        bool is_connection_pending = strstr(failure->message, "is not connected") != nullptr &&
                                     g_get_monotonic_time() < deadline_us;
        /*
         * Retry at least once, because a recently killed daemon may still have held the lock on its
         * pid file.
         */
        if (!is_first_attempt && !is_connection_pending) {
            g_propagate_error(error, g_steal_pointer(&failure));
            break;
        }
    }
    return false;
}

bool deployment_stop(const char *directory, unsigned *n_stopped, GError **error)
{
    g_autoptr(GDir) entries =
        check_deployment_exists(directory, error) ? g_dir_open(directory, 0, error) : nullptr;
    if (entries == nullptr)
        return false;
    g_autoptr(GPtrArray) pid_paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name = nullptr; (name = g_dir_read_name(entries)) != nullptr;) {
        g_autofree char *agent_path = g_build_filename(directory, name, "agent.conf", nullptr);
        if (strcmp(name, "proxy") == 0 || g_file_test(agent_path, G_FILE_TEST_EXISTS))
            g_ptr_array_add(pid_paths, g_build_filename(directory, name, "pid", nullptr));
        g_autofree char *site_directory = g_build_filename(directory, name, nullptr);
        for (unsigned worker = node_count_workers(site_directory); worker > 0; worker--)
            g_ptr_array_add(pid_paths, node_build_worker_path(site_directory, worker, "pid"));
    }
    return nodes_stop(pid_paths, n_stopped, error);
}
