#include "proxy/auth/users.h"

#include <string.h>

#include "common/base/error.h"
#include "common/crypto/secret.h"

#define FIELD(type, member) SETTING_RELOADABLE | SETTING_##type, offsetof(User, member)

const Setting user_settings[] = {
    {"password-hash", FIELD(TEXT, password_hash), SETTING_REQUIRED},
    {"read", FIELD(LIST, grants.targets[PERMISSION_READ]), nullptr},
    {"write", FIELD(LIST, grants.targets[PERMISSION_WRITE]), nullptr},
    {"administer", FIELD(LIST, grants.targets[PERMISSION_ADMINISTER]), nullptr},
    {"share", FIELD(LIST, grants.targets[PERMISSION_SHARE]), nullptr},
    {"max-rate", FIELD(NUMBER, max_rate), "1000000"},
    {0},
};

static void user_free(void *user)
{
    settings_clear(user_settings, user);
    g_free(((User *)user)->name);
    g_free(user);
}

bool users_check_name(const char *name, GError **error)
{
    bool is_valid = name != nullptr && strlen(name) <= USERS_MAX_NAME_BYTES &&
                    g_utf8_validate(name, -1, nullptr) && g_unichar_isalnum(g_utf8_get_char(name));
    for (const char *cursor = name; is_valid && *cursor != '\0'; cursor = g_utf8_next_char(cursor))
        is_valid =
            g_unichar_isalnum(g_utf8_get_char(cursor)) || strchr("._-+@", *cursor) != nullptr;
    return is_valid || error_set(error, ERROR_BAD_REQUEST,
                                 "a user name must start with a letter or digit, contain only "
                                 "those and . _ - + @, and have at most %d bytes",
                                 USERS_MAX_NAME_BYTES);
}

static bool check_user(User *user, GError **error)
{
    for (Permission permission = 0; permission < N_PERMISSIONS; permission++) {
        for (GStrv target = user->grants.targets[permission];
             target != nullptr && *target != nullptr; target++) {
            char *normalized_target = grants_normalize_target(permission, *target, error);
            if (normalized_target == nullptr)
                return false;
            g_free(*target);
            *target = normalized_target;
        }
    }
    return users_check_name(user->name, error) &&
           (secret_is_secure_hash(user->password_hash) ||
            error_set(error, ERROR_BAD_CONFIG,
                      "password-hash: invalid; generate one with `fedmine-proxy hash-password`"));
}

static bool add_users(GHashTable *users, const ConfigFile *file, bool is_configured, GError **error)
{
    for (guint i = 0; i < file->sections->len; i++) {
        const ConfigSection *section = file->sections->pdata[i];
        if (strcmp(section->kind, "user") != 0 || section->name == nullptr ||
            g_hash_table_contains(users, section->name))
            continue;
        User *user = g_new(User, 1);
        *user = (User){.name = g_strdup(section->name), .is_configured = is_configured};
        g_hash_table_insert(users, user->name, user);
        if (!settings_read(user_settings, section, user, error))
            return false;
        if (!check_user(user, error))
            return config_add_line_context(section->path, section->line, error);
    }
    return true;
}

static gboolean is_user_revoked(void *name, void *user, void *users_file)
{
    const ConfigSection *revoked_section = config_file_find(users_file, "revoked", name);
    return revoked_section != nullptr &&
           g_strcmp0(config_section_get(revoked_section, "password-hash"),
                     ((const User *)user)->password_hash) == 0;
}

GHashTable *users_read(const ConfigFile *configuration, const ConfigFile *users_file,
                       GError **error)
{
    g_autoptr(GHashTable) users =
        g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, user_free);
    if (!add_users(users, configuration, true, error))
        return nullptr;
    g_hash_table_foreach_remove(users, is_user_revoked, (void *)users_file);
    return add_users(users, users_file, false, error) ? g_steal_pointer(&users) : nullptr;
}
