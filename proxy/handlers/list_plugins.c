#include "proxy/handlers/list_plugins.h"

#include "proxy/sites/plugin_negotiation.h"
#include "proxy/soap/authorization.h"
#include "proxy/soap/proxy.h"

static void fill_plugin(struct soap *soap, const Plugin *plugin, const GArray *plugins_by_site,
                        struct fm__Plugin *out)
{
    g_auto(GStrv) description = plugin_directory_read_description(plugin);
    out->name = soap_types_copy_string(soap, plugin->name);
    out->version = soap_types_copy_string(soap, plugin->version);
    out->summary = soap_types_copy_string(soap, description[0]);
    out->parameter = soap_types_copy_strings(soap, description + 1, g_strv_length(description + 1),
                                             &out->__sizeparameter);
    out->lackingAt = soap_types_alloc(soap, plugins_by_site->len, sizeof *out->lackingAt);
    for (guint i = 0; i < plugins_by_site->len; i++) {
        const SitePlugins *site_plugins = &g_array_index(plugins_by_site, SitePlugins, i);
        if (site_plugins->failure != nullptr || site_plugins_is_missing(site_plugins, plugin))
            out->lackingAt[out->__sizelackingAt++] =
                soap_types_copy_string(soap, site_plugins->site_client->name);
    }
}

bool list_plugins(ServerCall *call, const struct _fm__ListPlugins *request,
                  struct _fm__ListPluginsResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    const Dataset *dataset =
        authorization_get_dataset(call, request->dataset, PERMISSION_READ, error);
    if (dataset == nullptr)
        return false;
    Budget *budget = proxy_new_call_budget(call);
    g_autoptr(GPtrArray) plugins = plugin_directory_list(&proxy->plugins, nullptr);
    g_autoptr(GArray) plugins_by_site =
        plugin_negotiation_list_sites(dataset, (char *[]){nullptr}, budget);
    response->__sizeplugin = (int)plugins->len;
    response->plugin = soap_types_alloc(call->soap, plugins->len, sizeof *response->plugin);
    for (guint i = 0; i < plugins->len; i++)
        fill_plugin(call->soap, plugins->pdata[i], plugins_by_site, &response->plugin[i]);
    return budget_check(budget, error);
}
