#include "common/privacy/roster_config.h"

#include "common/privacy/item_catalog.h"

char *roster_config_read_catalog(const char *path, Budget *budget, GError **error)
{
    g_autoptr(Snapshot) catalog = item_catalog_read(path, false, budget, error);
    return catalog != nullptr ? item_catalog_to_csv(catalog->items, budget, error) : nullptr;
}

void roster_config_set_section(ConfigFile *file, const char *dataset, const char *catalog_path,
                               const GPtrArray *members)
{
    static const char *const generated_keys[] = {"key", "catalogue", "member", nullptr};
    const ConfigSection *old_section = config_file_find(file, "private", dataset);
    g_autofree char *old_key_path =
        old_section != nullptr ? g_strdup(config_section_get(old_section, "key")) : nullptr;
    g_autoptr(GPtrArray) retained_entries = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; old_section != nullptr && i < old_section->entries->len; i++) {
        const ConfigEntry *entry = old_section->entries->pdata[i];
        if (g_strv_contains(generated_keys, entry->key))
            continue;
        g_ptr_array_add(retained_entries, g_strdup(entry->key));
        g_ptr_array_add(retained_entries, g_strdup(entry->value));
    }
    ConfigSection *section = config_file_add(file, "private", dataset);
    if (members->len > 0)
        config_section_add(section, "key",
                           old_key_path != nullptr ? old_key_path : ROSTER_KEY_FILE_NAME);
    config_section_add(section, "catalogue", catalog_path);
    for (guint i = 0; i < members->len; i++)
        config_section_add(section, "member", members->pdata[i]);
    for (guint i = 0; i < retained_entries->len; i += 2)
        config_section_add(section, retained_entries->pdata[i], retained_entries->pdata[i + 1]);
}

static char *copy_section_text(const ConfigFile *file, const char *dataset)
{
    const ConfigSection *section = config_file_find(file, "private", dataset);
    return g_strchomp(g_strdup(section != nullptr ? section->text->str : ""));
}

bool roster_config_save(ConfigFile *file, const char *dataset, const char *catalog_csv,
                        const GPtrArray *members, bool *is_changed, GError **error)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, dataset, -1);
    g_autofree char *catalog_name = g_strdup_printf("catalogue-%.12s.csv", hash);
    g_autofree char *directory = g_path_get_dirname(file->path);
    g_autofree char *catalog_path = g_build_filename(directory, catalog_name, nullptr);
    g_autofree char *old_catalog_csv = nullptr;
    g_file_get_contents(catalog_path, &old_catalog_csv, nullptr, nullptr);
    g_autofree char *old_text = copy_section_text(file, dataset);
    roster_config_set_section(file, dataset, catalog_name, members);
    g_autofree char *new_text = copy_section_text(file, dataset);
    *is_changed = !g_str_equal(old_text, new_text) || g_strcmp0(old_catalog_csv, catalog_csv) != 0;
    return !*is_changed || (config_save_private_file(catalog_path, catalog_csv, error) &&
                            config_file_save(file, error));
}
