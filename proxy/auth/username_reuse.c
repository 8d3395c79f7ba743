#include "proxy/auth/username_reuse.h"

static const char *get_recorded_hash(const ConfigFile *users_file, const char *kind,
                                     const char *name)
{
    const ConfigSection *section = config_file_find(users_file, kind, name);
    return section != nullptr ? config_section_get(section, "password-hash") : nullptr;
}

static void record_hash(ConfigFile *users_file, const char *kind, const char *name,
                        const char *hash)
{
    config_section_add(config_file_add(users_file, kind, name), "password-hash", hash);
}

/*
 * Marks the users that were removed from the configuration as absent in `users_file`. Returns
 * whether `users_file` changed.
 */
static bool record_removed_users(GHashTable *users, ConfigFile *users_file)
{
    bool has_changed = false;
    for (guint i = users_file->sections->len; i-- > 0;) {
        ConfigSection *section = users_file->sections->pdata[i];
        const char *hash = config_section_get(section, "password-hash");
        if (!g_str_equal(section->kind, "present") || section->name == nullptr || hash == nullptr ||
            g_hash_table_contains(users, section->name))
            continue;
        record_hash(users_file, "absent", section->name, hash);
        g_ptr_array_remove(users_file->sections, section);
        has_changed = true;
    }
    return has_changed;
}

bool username_reuse_reconcile(GHashTable *users, ConfigFile *users_file,
                              UserCleanupCallback user_cleanup, GError **error)
{
    bool has_changed = record_removed_users(users, users_file);
    g_autoptr(GList) user_list = g_hash_table_get_values(users);
    for (const GList *iter = user_list; iter != nullptr; iter = iter->next) {
        const User *user = iter->data;
        if (!user->is_configured || g_strcmp0(get_recorded_hash(users_file, "present", user->name),
                                              user->password_hash) == 0)
            continue;
        const char *previous_hash = get_recorded_hash(users_file, "absent", user->name);
        if (previous_hash != nullptr && !g_str_equal(previous_hash, user->password_hash) &&
            !user_cleanup.run(user_cleanup.context, user->name, error))
            return false;
        config_file_remove(users_file, "absent", user->name);
        record_hash(users_file, "present", user->name, user->password_hash);
        has_changed = true;
    }
    return !has_changed || config_file_save(users_file, error);
}
