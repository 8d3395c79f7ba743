#include "proxy/auth/user_edit.h"

#include <string.h>

#include "common/base/error.h"

static bool contains_grant(const GArray *grants, guint length, Permission permission,
                           const char *target)
{
    for (guint i = 0; i < length; i++) {
        const Grant *grant = &g_array_index(grants, Grant, i);
        if (grant->permission == permission && strcmp(grant->target, target) == 0)
            return true;
    }
    return false;
}

static guint count_grants(const GArray *grants)
{
    return grants != nullptr ? grants->len : 0;
}

static bool has_grant(const User *user, const Grant *grant)
{
    GStrv targets = user->grants.targets[grant->permission];
    return targets != nullptr && g_strv_contains((const char *const *)targets, grant->target);
}

static void write_user(ConfigFile *users_file, const User *old_user, const UserEdit *user_edit)
{
    ConfigSection *section = config_file_add(users_file, "user", user_edit->name);
    config_section_add(section, "password-hash",
                       user_edit->password_hash != nullptr ? user_edit->password_hash
                                                           : old_user->password_hash);
    for (Permission permission = 0; permission < N_PERMISSIONS; permission++) {
        for (GStrv target = old_user->grants.targets[permission];
             target != nullptr && *target != nullptr; target++) {
            if (!contains_grant(user_edit->removed_grants, count_grants(user_edit->removed_grants),
                                permission, *target))
                config_section_add(section, permission_to_name(permission), *target);
        }
    }
    for (guint i = 0; i < count_grants(user_edit->added_grants); i++) {
        const Grant *grant = &g_array_index(user_edit->added_grants, Grant, i);
        if (!has_grant(old_user, grant) &&
            !contains_grant(user_edit->added_grants, i, grant->permission, grant->target))
            config_section_add(section, permission_to_name(grant->permission), grant->target);
    }
    uint64_t max_rate = user_edit->max_rate > 0 ? user_edit->max_rate : old_user->max_rate;
    g_autofree char *rate_text = g_strdup_printf("%" G_GUINT64_FORMAT, max_rate);
    if (max_rate > 0)
        config_section_add(section, "max-rate", rate_text);
}

static const User *find_user(GHashTable *users, const char *name, GError **error)
{
    const User *user = g_hash_table_lookup(users, name);
    if (user == nullptr)
        error_set(error, ERROR_NOT_FOUND, "user \"%s\" not found", name);
    return user;
}

bool user_edit_add(void *user_edit, GHashTable *users, ConfigFile *users_file, GError **error)
{
    const char *name = ((const UserEdit *)user_edit)->name;
    if (g_hash_table_contains(users, name))
        return error_set(error, ERROR_BAD_REQUEST, "user \"%s\" already exists", name);
    config_file_remove(users_file, "absent", name);
    write_user(users_file, &(User){0}, user_edit);
    return true;
}

bool user_edit_change(void *user_edit, GHashTable *users, ConfigFile *users_file, GError **error)
{
    const UserEdit *change = user_edit;
    const User *user = find_user(users, change->name, error);
    if (user == nullptr)
        return false;
    if (user->is_configured)
        return error_set(error, ERROR_BAD_REQUEST,
                         "%s is defined in the proxy's configuration; edit the [user] section "
                         "there and send SIGHUP",
                         user->name);
    for (guint i = 0; i < count_grants(change->removed_grants); i++) {
        const Grant *grant = &g_array_index(change->removed_grants, Grant, i);
        if (!has_grant(user, grant))
            return error_set(
                error, ERROR_BAD_REQUEST,
                "%s has no grant %s=%s; specify the grant exactly as `fedmine users` lists it",
                user->name, permission_to_name(grant->permission), grant->target);
    }
    write_user(users_file, user, change);
    return true;
}

bool user_edit_revoke(void *user_edit, GHashTable *users, ConfigFile *users_file, GError **error)
{
    const User *user = find_user(users, ((const UserEdit *)user_edit)->name, error);
    if (user == nullptr)
        return false;
    config_file_remove(users_file, "user", user->name);
    if (user->is_configured)
        config_section_add(config_file_add(users_file, "revoked", user->name), "password-hash",
                           user->password_hash);
    return true;
}
