#include "common/plugins/plugin_command.h"

#include "common/base/error.h"
#include "common/plugins/plugin_directory.h"

static bool install_plugin(const PluginDirectory *directory, const char *library_path,
                           GError **error)
{
    g_autoptr(Plugin) plugin = plugin_directory_install(directory, library_path, error);
    if (plugin != nullptr)
        g_print("installed %s %s\n", plugin->name, plugin->version);
    return plugin != nullptr;
}

static bool remove_versions(const PluginDirectory *directory, const char *name, const char *version,
                            GError **error)
{
    g_autoptr(GPtrArray) plugins = plugin_directory_list(directory, name);
    if (plugins->len == 0 || (version != nullptr && plugin_list_find(plugins, name, version) < 0))
        return error_set(error, ERROR_NOT_FOUND, "plug-in not found in %s; see `plugin list`",
                         directory->path);
    for (guint i = 0; i < plugins->len; i++) {
        const Plugin *plugin = plugins->pdata[i];
        if (version != nullptr && !g_str_equal(version, plugin->version))
            continue;
        if (!plugin_directory_remove(plugin, error))
            return false;
        g_print("removed %s %s\n", plugin->name, plugin->version);
    }
    return true;
}

static bool list_plugins(const PluginDirectory *directory)
{
    g_autoptr(GPtrArray) plugins = plugin_directory_list(directory, nullptr);
    for (guint i = 0; i < plugins->len; i++) {
        const Plugin *plugin = plugins->pdata[i];
        g_auto(GStrv) description = plugin_directory_read_description(plugin);
        g_print("%s %s: %s\n", plugin->name, plugin->version, description[0]);
    }
    return true;
}

static bool dispatch_action(const PluginDirectory *directory, GStrv arguments, GError **error)
{
    guint n_arguments = g_strv_length(arguments);
    if (n_arguments == 2 && g_str_equal(arguments[0], "install"))
        return install_plugin(directory, arguments[1], error);
    if ((n_arguments == 2 || n_arguments == 3) && g_str_equal(arguments[0], "remove"))
        return remove_versions(directory, arguments[1], n_arguments == 3 ? arguments[2] : nullptr,
                               error);
    if (n_arguments == 1 && g_str_equal(arguments[0], "list"))
        return list_plugins(directory);
    return error_set(error, ERROR_BAD_REQUEST,
                     "expected install FILE, remove NAME [VERSION] or list");
}

static bool run_plugin_command(const Invocation *invocation, GError **error)
{
    PluginDirectory directory = {0};
    g_autoptr(ConfigFile) file =
        config_file_read(invocation_get_value(invocation, "config"), error);
    bool ok = file != nullptr &&
              settings_read_unnamed_section(plugin_settings, file, "plugins", &directory, error) &&
              dispatch_action(&directory, invocation->operands, error);
    settings_clear(plugin_settings, &directory);
    return ok;
}

static const Option plugin_command_options[] = {
    {"config", "FILE", "The daemon's configuration file", .is_required = true}, {0}};

const Command plugin_command = {
    .name = "plugin",
    .summary = "Install, remove or list plug-ins, also while the daemon runs",
    .usage = "install FILE --config FILE\nremove NAME [VERSION] --config FILE\nlist --config FILE",
    .examples = "  fedmine-agent plugin install hypercliques.so --config north/agent.conf\n"
                "  fedmine-proxy plugin install hypercliques.so --config hub/proxy.conf\n",
    .options = plugin_command_options,
    .max_operands = 3,
    .invoke = run_plugin_command,
};
