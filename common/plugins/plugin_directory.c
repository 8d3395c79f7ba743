#include "common/plugins/plugin_directory.h"

#include <errno.h>
#include <unistd.h>

#include "common/base/error.h"

#define LIBRARY_SUFFIX ".so"

const Setting plugin_settings[] = {
    {"folder", SETTING_PATH, offsetof(PluginDirectory, path), "plugins"},
    {"plugin-timeout", SETTING_NUMBER, offsetof(PluginDirectory, timeout_s), "600"},
    {0},
};

static int compare_plugins(const void *a, const void *b)
{
    const Plugin *left = *(const Plugin *const *)a;
    const Plugin *right = *(const Plugin *const *)b;
    int order = strcmp(left->name, right->name);
    return order != 0 ? order : strverscmp(right->version, left->version);
}

GPtrArray *plugin_directory_list(const PluginDirectory *directory, const char *name)
{
    GPtrArray *plugins = g_ptr_array_new_with_free_func((GDestroyNotify)plugin_free);
    g_autoptr(GDir) directory_stream = g_dir_open(directory->path, 0, nullptr);
    for (const char *file_name = nullptr;
         directory_stream != nullptr &&
         (file_name = g_dir_read_name(directory_stream)) != nullptr;) {
        if (!g_str_has_suffix(file_name, LIBRARY_SUFFIX) || !g_str_is_ascii(file_name))
            continue;
        g_autofree char *file_stem =
            g_strndup(file_name, strlen(file_name) - strlen(LIBRARY_SUFFIX));
        g_auto(GStrv) parts = g_strsplit(file_stem, "@", 2);
        g_autofree char *path = g_build_filename(directory->path, file_name, nullptr);
        if (g_strv_length(parts) == 2 && (name == nullptr || g_str_equal(name, parts[0])))
            g_ptr_array_add(plugins, plugin_new(parts[0], parts[1], path, directory->timeout_s));
    }
    g_ptr_array_sort(plugins, compare_plugins);
    return plugins;
}

int plugin_list_find(const GPtrArray *plugins, const char *name, const char *version)
{
    for (guint i = 0; i < plugins->len; i++) {
        const Plugin *plugin = plugins->pdata[i];
        if (g_strcmp0(plugin->name, name) == 0 && g_strcmp0(plugin->version, version) == 0)
            return (int)i;
    }
    return -1;
}

Plugin *plugin_directory_find(const PluginDirectory *directory, const char *name,
                              const char *version, GError **error)
{
    g_autoptr(GPtrArray) plugins = plugin_directory_list(directory, name);
    int index = plugin_list_find(plugins, name, version);
    if (index >= 0)
        return plugin_open_library(plugins->pdata[index], error)
                   ? g_ptr_array_steal_index(plugins, (guint)index)
                   : nullptr;
    error_set(error, ERROR_BAD_CONFIG, "plug-in %s %s is not installed", name,
              version != nullptr ? version : "(version not specified)");
    return nullptr;
}

/* Returns the path of the .about file, whose first line is a digest of the library. */
static char *build_description_path(const Plugin *plugin)
{
    return g_strdup_printf("%.*s.about", (int)(strlen(plugin->path) - strlen(LIBRARY_SUFFIX)),
                           plugin->path);
}

GStrv plugin_directory_read_description(const Plugin *plugin)
{
    g_autofree char *path = build_description_path(plugin);
    g_autofree char *text = nullptr;
    const char *newline =
        g_file_get_contents(path, &text, nullptr, nullptr) ? strchr(text, '\n') : nullptr;
    return g_strsplit(newline != nullptr && newline[1] != '\0' ? newline + 1 : " ", "\n", -1);
}

static bool write_file(const char *path, const char *bytes, gssize size, GError **error)
{
    return g_file_set_contents_full(path, bytes, size,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0644, error);
}

Plugin *plugin_directory_install(const PluginDirectory *directory, const char *library_path,
                                 GError **error)
{
    g_autofree char *bytes = nullptr;
    size_t size = 0;
    g_auto(GStrv) description = nullptr;
    g_autoptr(Plugin) plugin = g_file_get_contents(library_path, &bytes, &size, error)
                                   ? plugin_load(library_path, &description, error)
                                   : nullptr;
    if (plugin == nullptr)
        return nullptr;
    g_free(plugin->path);
    plugin->path =
        g_strdup_printf("%s/%s@%s" LIBRARY_SUFFIX, directory->path, plugin->name, plugin->version);
    g_autofree char *path = build_description_path(plugin);
    g_autofree char *digest = g_compute_checksum_for_data(G_CHECKSUM_SHA256, (guchar *)bytes, size);
    g_autofree char *lines = g_strjoinv("\n", description);
    g_autofree char *text = g_strconcat(digest, "\n", lines, nullptr);
    g_autofree char *existing_text = nullptr;
    if (g_file_get_contents(path, &existing_text, nullptr, nullptr) &&
        !g_str_has_prefix(existing_text, digest))
        error_set(error, ERROR_BAD_REQUEST,
                  "another library has been installed as %s %s, and results may be cached under "
                  "that version; assign a new version to this library",
                  plugin->name, plugin->version);
    else if (g_mkdir_with_parents(directory->path, 0755) != 0)
        error_set(error, ERROR_IO, "cannot create %s: %s", directory->path, g_strerror(errno));
    else if (write_file(path, text, -1, error) &&
             write_file(plugin->path, bytes, (gssize)size, error))
        return g_steal_pointer(&plugin);
    return nullptr;
}

bool plugin_directory_remove(const Plugin *plugin, GError **error)
{
    return unlink(plugin->path) == 0 ||
           error_set(error, ERROR_IO, "cannot remove %s: %s", plugin->path, g_strerror(errno));
}
