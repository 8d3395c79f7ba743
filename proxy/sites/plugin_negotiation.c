#include "proxy/sites/plugin_negotiation.h"

#include "common/base/error.h"
#include "common/base/parallel.h"
#include "proxy/sites/agent_request.h"

typedef struct {
    GArray *plugins_by_site;
    Budget *budget;
} ListContext;

static void site_plugins_clear(void *pointer)
{
    SitePlugins *site_plugins = pointer;
    g_clear_pointer(&site_plugins->plugins, g_ptr_array_unref);
    g_clear_error(&site_plugins->failure);
}

static void list_site_plugins(void *context, size_t index, [[maybe_unused]] unsigned worker)
{
    const ListContext *list_context = context;
    SitePlugins *site_plugins = &g_array_index(list_context->plugins_by_site, SitePlugins, index);
    AgentRequest request = {site_plugins->site_client, list_context->budget};
    g_autoptr(ClientCall) client_call = agent_request_begin(&request, &site_plugins->failure);
    const struct _site__ListLibrariesResponse *response = CLIENT_CALL_INVOKE(
        client_call, site__ListLibraries, &(struct _site__ListLibraries){}, &site_plugins->failure);
    if (response == nullptr) {
        error_set_site(&site_plugins->failure, site_plugins->site_client->name);
        return;
    }
    site_plugins->plugins = g_ptr_array_new_with_free_func((GDestroyNotify)plugin_free);
    for (int i = 0; i < response->__sizelibrary; i++) {
        const struct fm__Plugin *library = &response->library[i];
        if (library->name != nullptr && library->version != nullptr)
            g_ptr_array_add(site_plugins->plugins,
                            plugin_new(library->name, library->version, nullptr, 0));
    }
}

GArray *plugin_negotiation_list_sites(const Dataset *dataset, GStrv names, Budget *budget)
{
    ListContext list_context = {g_array_new(FALSE, FALSE, sizeof(SitePlugins)), budget};
    g_array_set_clear_func(list_context.plugins_by_site, site_plugins_clear);
    for (guint i = 0; i < dataset->site_clients->len; i++) {
        SitePlugins site_plugins = {.site_client = dataset->site_clients->pdata[i]};
        if (*names == nullptr ||
            g_strv_contains((const char *const *)names, site_plugins.site_client->name))
            g_array_append_val(list_context.plugins_by_site, site_plugins);
    }
    parallel_for(PARALLEL_MAX_THREADS, list_context.plugins_by_site->len, list_site_plugins,
                 &list_context);
    return list_context.plugins_by_site;
}

bool site_plugins_is_missing(const SitePlugins *site_plugins, const Plugin *plugin)
{
    return site_plugins->plugins != nullptr &&
           plugin_list_find(site_plugins->plugins, plugin->name, plugin->version) < 0;
}

static void append_plugin_versions(GString *out, const GPtrArray *plugins, const char *name)
{
    size_t start = out->len;
    for (guint i = 0; i < plugins->len; i++) {
        const Plugin *plugin = plugins->pdata[i];
        if (g_str_equal(plugin->name, name))
            g_string_append_printf(out, "%s%s", out->len > start ? ", " : "", plugin->version);
    }
    g_string_append(out, out->len > start ? "" : "none");
}

/*
 * Appends the installed versions of each site that lacks `plugin`. Returns the first such site, or
 * nullptr.
 */
static const char *append_mismatched_sites(GString *out, const GArray *plugins_by_site,
                                           const Plugin *plugin)
{
    const char *first_site = nullptr;
    for (guint i = 0; i < plugins_by_site->len; i++) {
        const SitePlugins *site_plugins = &g_array_index(plugins_by_site, SitePlugins, i);
        if (!site_plugins_is_missing(site_plugins, plugin))
            continue;
        g_string_append_printf(out, "; %s has ", site_plugins->site_client->name);
        append_plugin_versions(out, site_plugins->plugins, plugin->name);
        first_site = first_site != nullptr ? first_site : site_plugins->site_client->name;
    }
    return first_site;
}

/*
 * Fails if a site did not respond, unless `query` uses --allow-missing or --max-age, in which case
 * mining handles the failure.
 */
static bool check_responses(const GArray *plugins_by_site, const Query *query, GError **error)
{
    for (guint i = 0;
         i < plugins_by_site->len && !query->allows_missing_sites && query->max_age_s == 0; i++) {
        const GError *failure = g_array_index(plugins_by_site, SitePlugins, i).failure;
        if (failure != nullptr) {
            g_propagate_error(error, g_error_copy(failure));
            return false;
        }
    }
    return true;
}

static Plugin *steal_plugin(GPtrArray *plugins, guint index, GError **error)
{
    return plugin_open_library(plugins->pdata[index], error)
               ? g_ptr_array_steal_index(plugins, index)
               : nullptr;
}

Plugin *plugin_negotiation_select(const PluginDirectory *directory, const Dataset *dataset,
                                  const Query *query, Budget *budget, char **note, GError **error)
{
    const PluginCall *call = &query->plugin;
    g_autoptr(GPtrArray) local_plugins = plugin_directory_list(directory, call->name);
    int requested_index =
        call->version != nullptr ? plugin_list_find(local_plugins, call->name, call->version) : 0;
    g_autoptr(GString) versions = g_string_new("the proxy has ");
    append_plugin_versions(versions, local_plugins, call->name);
    if (local_plugins->len == 0 || requested_index < 0) {
        error_set(error, ERROR_NOT_FOUND,
                  "plug-in %s: %s; `fedmine plugins` lists the installed plug-ins", call->name,
                  versions->str);
        return nullptr;
    }
    g_autoptr(GArray) plugins_by_site =
        plugin_negotiation_list_sites(dataset, query->sites, budget);
    if (!budget_check(budget, error) || !check_responses(plugins_by_site, query, error))
        return nullptr;
    const char *mismatched_site =
        append_mismatched_sites(versions, plugins_by_site, local_plugins->pdata[requested_index]);
    if (mismatched_site == nullptr)
        return steal_plugin(local_plugins, (guint)requested_index, error);
    for (guint i = 1; call->version == nullptr && i < local_plugins->len; i++) {
        g_autoptr(GString) discarded_text = g_string_new(nullptr);
        const Plugin *older_plugin = local_plugins->pdata[i];
        if (append_mismatched_sites(discarded_text, plugins_by_site, older_plugin) != nullptr)
            continue;
        *note = g_strdup_printf("used %s %s: %s", older_plugin->name, older_plugin->version,
                                versions->str);
        return steal_plugin(local_plugins, i, error);
    }
    error_set(error, ERROR_BAD_CONFIG, "the sites disagree on the version of plug-in %s: %s",
              call->name, versions->str);
    error_set_site(error, mismatched_site);
    return nullptr;
}
