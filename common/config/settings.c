#include "common/config/settings.h"

#include <string.h>

#include "common/base/byte_size.h"
#include "common/base/error.h"

static unsigned get_base_type(const Setting *setting)
{
    return setting->type & ~(unsigned)SETTING_RELOADABLE;
}

bool settings_check_sections(const ConfigFile *file, const SectionKind *kinds, GError **error)
{
    for (guint i = 0; i < file->sections->len; i++) {
        const ConfigSection *section = file->sections->pdata[i];
        const SectionKind *kind = kinds;
        while (kind->kind != nullptr && strcmp(kind->kind, section->kind) != 0)
            kind++;
        if (kind->kind != nullptr && kind->is_named == (section->name != nullptr))
            continue;
        if (kind->kind == nullptr)
            error_set(error, ERROR_BAD_CONFIG, "unknown section [%s]", section->kind);
        else
            error_set(error, ERROR_BAD_CONFIG, "this header must have the form [%s%s]", kind->kind,
                      kind->is_named ? " NAME" : "");
        return config_add_line_context(file->path, section->line, error);
    }
    return true;
}

static bool parse_number(const Setting *setting, const char *text, uint64_t *number, GError **error)
{
    bool is_byte_size = get_base_type(setting) == SETTING_BYTES;
    /*
     * The upper bound ensures that a value in seconds can be converted to microseconds without
     * overflow.
     */
    if (is_byte_size
            ? byte_size_parse(text, number)
            : g_ascii_string_to_unsigned(text, 10, 1, UINT64_C(1000000000000), number, nullptr))
        return true;
    return error_set(error, ERROR_BAD_CONFIG, "%s: \"%s\" is not %s", setting->name, text,
                     is_byte_size ? "a size such as 512M or 4G" : "an integer from 1 to 10^12");
}

static bool assign_setting(const Setting *setting, const ConfigSection *section, const char *text,
                           void *target, GError **error)
{
    void *field = (char *)target + setting->offset;
    if (*text == '\0')
        return error_set(error, ERROR_BAD_CONFIG, "[%s] requires a value for %s", section->kind,
                         setting->name);
    if (get_base_type(setting) == SETTING_TEXT) {
        *(char **)field = g_strdup(text);
    } else if (get_base_type(setting) == SETTING_PATH) {
        *(char **)field = config_section_resolve_path(section, text);
    } else if (get_base_type(setting) == SETTING_LIST) {
        GStrv *list = field;
        size_t length = *list != nullptr ? g_strv_length(*list) : 0;
        *list = g_renew(char *, *list, length + 2);
        (*list)[length] = g_strdup(text);
        (*list)[length + 1] = nullptr;
    } else {
        return parse_number(setting, text, field, error);
    }
    return true;
}

static bool read_entry(const Setting *table, const ConfigSection *section, const ConfigEntry *entry,
                       void *target, GError **error)
{
    const Setting *setting = table;
    while (setting->name != nullptr && strcmp(setting->name, entry->key) != 0)
        setting++;
    if (setting->name == nullptr)
        return error_set(error, ERROR_BAD_CONFIG, "unknown setting in [%s]: \"%s\"", section->kind,
                         entry->key);
    if (get_base_type(setting) != SETTING_LIST &&
        config_section_get(section, entry->key) != entry->value)
        return error_set(error, ERROR_BAD_CONFIG, "%s is set twice", entry->key);
    return assign_setting(setting, section, entry->value, target, error);
}

bool settings_read(const Setting *table, const ConfigSection *section, void *target, GError **error)
{
    for (guint i = 0; i < section->entries->len; i++) {
        const ConfigEntry *entry = section->entries->pdata[i];
        if (!read_entry(table, section, entry, target, error))
            return config_add_line_context(section->path, entry->line, error);
    }
    for (const Setting *setting = table; setting->name != nullptr; setting++) {
        if (setting->default_value != nullptr &&
            config_section_get(section, setting->name) == nullptr &&
            !assign_setting(setting, section, setting->default_value, target, error))
            return config_add_line_context(section->path, MAX(section->line, 1), error);
    }
    return true;
}

bool settings_read_unnamed_section(const Setting *table, ConfigFile *file, const char *kind,
                                   void *target, GError **error)
{
    const ConfigSection *section = config_file_find(file, kind, nullptr);
    return settings_read(table, section != nullptr ? section : config_file_add(file, kind, nullptr),
                         target, error);
}

void settings_clear(const Setting *table, void *target)
{
    for (const Setting *setting = table; setting->name != nullptr; setting++) {
        void *field = (char *)target + setting->offset;
        if (get_base_type(setting) == SETTING_TEXT || get_base_type(setting) == SETTING_PATH)
            g_free(*(char **)field);
        else if (get_base_type(setting) == SETTING_LIST)
            g_strfreev(*(GStrv *)field);
    }
}

static bool is_setting_reloadable(const SectionKind *kind, const char *kind_name, const char *key)
{
    while (kind->kind != nullptr && strcmp(kind->kind, kind_name) != 0)
        kind++;
    if (kind->settings == nullptr)
        return true;
    const Setting *setting = kind->settings;
    while (setting->name != nullptr && strcmp(setting->name, key) != 0)
        setting++;
    return (setting->type & SETTING_RELOADABLE) != 0;
}

static bool has_entry(const ConfigSection *section, const ConfigEntry *search_entry)
{
    for (guint i = 0; section != nullptr && i < section->entries->len; i++) {
        const ConfigEntry *entry = section->entries->pdata[i];
        if (strcmp(entry->key, search_entry->key) == 0 &&
            strcmp(entry->value, search_entry->value) == 0)
            return true;
    }
    return false;
}

static void collect_changed_settings(const ConfigFile *file, const ConfigFile *other_file,
                                     const SectionKind *kinds, GPtrArray *names)
{
    for (guint s = 0; s < file->sections->len; s++) {
        const ConfigSection *section = file->sections->pdata[s];
        const ConfigSection *other_section =
            config_file_find(other_file, section->kind, section->name);
        for (guint i = 0; i < section->entries->len; i++) {
            const ConfigEntry *entry = section->entries->pdata[i];
            if (is_setting_reloadable(kinds, section->kind, entry->key) ||
                has_entry(other_section, entry))
                continue;
            g_autofree char *name =
                section->name != nullptr
                    ? g_strdup_printf("[%s %s] %s", section->kind, section->name, entry->key)
                    : g_strdup_printf("[%s] %s", section->kind, entry->key);
            if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, nullptr))
                g_ptr_array_add(names, g_steal_pointer(&name));
        }
    }
}

char *settings_list_restart_changes(const ConfigFile *old_file, const ConfigFile *new_file,
                                    const SectionKind *kinds)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    collect_changed_settings(new_file, old_file, kinds, names);
    collect_changed_settings(old_file, new_file, kinds, names);
    g_ptr_array_add(names, nullptr);
    return g_strjoinv(", ", (GStrv)names->pdata);
}
