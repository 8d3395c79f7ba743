#include "proxy/auth/accounts.h"

#include <openssl/crypto.h>
#include <pthread.h>
#include <string.h>

#include "common/base/error.h"
#include "common/base/scoped_lock.h"
#include "common/crypto/secret.h"
#include "common/query/save_target.h"

struct Accounts {
    char *users_file_path;
    char *salt;
    pthread_mutex_t hash_lock;
    pthread_mutex_t edit_lock;    /* Protects the state that was loaded from the files. */
    ConfigFile *configured_users; /* The [user] sections of the configuration. */
    /* The callback that deletes a former user's state. Set by accounts_start(). */
    UserCleanupCallback user_cleanup_callback;
    pthread_mutex_t lock;
    GHashTable *users;
    char *dummy_password_hash;
    LoginThrottle *login_throttle;
};

static ConfigFile *read_users_file(const Accounts *accounts, GError **error)
{
    const char *path = accounts->users_file_path;
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return config_file_new(path);
    return config_check_file_permissions(path, error) ? config_file_read(path, error) : nullptr;
}

/*
 * Replaces the user table with `users` and takes ownership of the table. A user's cached password
 * digest is retained unless the password hash has changed.
 */
static void install_users(Accounts *accounts, GHashTable *users)
{
    GHashTableIter iter;
    void *value = nullptr;
    MUTEX_LOCK_SCOPED(&accounts->lock);
    g_hash_table_iter_init(&iter, users);
    while (g_hash_table_iter_next(&iter, nullptr, &value)) {
        User *user = value;
        const User *old_user = g_hash_table_lookup(accounts->users, user->name);
        user->has_digest = old_user != nullptr && old_user->has_digest &&
                           strcmp(old_user->password_hash, user->password_hash) == 0;
        if (user->has_digest)
            memcpy(user->digest, old_user->digest, sizeof user->digest);
        if (accounts->dummy_password_hash == nullptr)
            accounts->dummy_password_hash = g_strdup(user->password_hash);
    }
    g_hash_table_unref(accounts->users);
    accounts->users = users;
}

static ConfigFile *copy_user_sections(const ConfigFile *file)
{
    ConfigFile *copy = config_file_new(file->path);
    for (guint s = 0; s < file->sections->len; s++) {
        const ConfigSection *section = file->sections->pdata[s];
        ConfigSection *section_copy = g_str_equal(section->kind, "user")
                                          ? config_file_add(copy, "user", section->name)
                                          : nullptr;
        for (guint i = 0; section_copy != nullptr && i < section->entries->len; i++) {
            const ConfigEntry *entry = section->entries->pdata[i];
            config_section_add(section_copy, entry->key, entry->value);
        }
    }
    return copy;
}

bool accounts_reload(Accounts *accounts, const ConfigFile *file, GError **error)
{
    pthread_mutex_lock(&accounts->edit_lock);
    g_autoptr(ConfigFile) users_file = read_users_file(accounts, error);
    g_autoptr(GHashTable) users =
        users_file != nullptr ? users_read(file, users_file, error) : nullptr;
    bool ok =
        users != nullptr && config_check_file_permissions(file->path, error) &&
        (g_hash_table_size(users) > 0 ||
         error_set(error, ERROR_BAD_CONFIG,
                   "%s has no [user NAME] section, so no client can authenticate", file->path)) &&
        (accounts->user_cleanup_callback.run == nullptr ||
         username_reuse_reconcile(users, users_file, accounts->user_cleanup_callback, error));
    if (ok) {
        config_file_free(accounts->configured_users);
        accounts->configured_users = copy_user_sections(file);
        install_users(accounts, g_steal_pointer(&users));
    }
    pthread_mutex_unlock(&accounts->edit_lock);
    return ok;
}

Accounts *accounts_open(const ConfigFile *file, const char *state_directory, GError **error)
{
    Accounts *accounts = g_new0(Accounts, 1);
    accounts->users_file_path = g_build_filename(state_directory, "users.conf", nullptr);
    accounts->salt = secret_generate_token();
    accounts->users = g_hash_table_new(g_str_hash, g_str_equal);
    accounts->login_throttle = login_throttle_new();
    pthread_mutex_init(&accounts->hash_lock, nullptr);
    pthread_mutex_init(&accounts->edit_lock, nullptr);
    pthread_mutex_init(&accounts->lock, nullptr);
    if (!accounts_reload(accounts, file, error))
        g_clear_pointer(&accounts, accounts_free);
    return accounts;
}

bool accounts_start(Accounts *accounts, UserCleanupCallback user_cleanup_callback, GError **error)
{
    accounts->user_cleanup_callback = user_cleanup_callback;
    g_autoptr(ConfigFile) users_file = read_users_file(accounts, error);
    return users_file != nullptr &&
           username_reuse_reconcile(accounts->users, users_file, user_cleanup_callback, error);
}

void accounts_free(Accounts *accounts)
{
    if (accounts == nullptr)
        return;
    g_hash_table_unref(accounts->users);
    login_throttle_free(accounts->login_throttle);
    config_file_free(accounts->configured_users);
    pthread_mutex_destroy(&accounts->hash_lock);
    pthread_mutex_destroy(&accounts->edit_lock);
    pthread_mutex_destroy(&accounts->lock);
    g_free(accounts->dummy_password_hash);
    g_free(accounts->salt);
    g_free(accounts->users_file_path);
    g_free(accounts);
}

static gboolean is_administrator([[maybe_unused]] void *name, void *user,
                                 [[maybe_unused]] void *unused)
{
    return grants_cover_all_resources(&((const User *)user)->grants, PERMISSION_ADMINISTER);
}

static bool apply_edit(Accounts *accounts, AccountsEdit edit_callback, void *context,
                       GError **error)
{
    g_autoptr(ConfigFile) users_file = read_users_file(accounts, error);
    if (users_file == nullptr || !edit_callback(context, accounts->users, users_file, error))
        return false;
    g_autoptr(GHashTable) users = users_read(accounts->configured_users, users_file, error);
    if (users == nullptr)
        return false;
    if (g_hash_table_find(users, is_administrator, nullptr) == nullptr &&
        g_hash_table_find(accounts->users, is_administrator, nullptr) != nullptr)
        return error_set(
            error, ERROR_BAD_REQUEST,
            "cannot remove the proxy's last administrator; add another administrator first");
    if (!config_file_save(users_file, error))
        return false;
    install_users(accounts, g_steal_pointer(&users));
    return true;
}

bool accounts_edit(Accounts *accounts, AccountsEdit edit_callback, void *context, GError **error)
{
    MUTEX_LOCK_SCOPED(&accounts->edit_lock);
    return apply_edit(accounts, edit_callback, context, error);
}

static int compare_user_names(const void *a, const void *b)
{
    return strcmp(((const User *)a)->name, ((const User *)b)->name);
}

void accounts_visit_users(Accounts *accounts, void (*visit)(void *context, const User *user),
                          void *context)
{
    pthread_mutex_lock(&accounts->edit_lock);
    g_autoptr(GList) users =
        g_list_sort(g_hash_table_get_values(accounts->users), compare_user_names);
    for (const GList *iter = users; iter != nullptr; iter = iter->next)
        visit(context, iter->data);
    pthread_mutex_unlock(&accounts->edit_lock);
}

void accounts_expire_throttle(Accounts *accounts)
{
    MUTEX_LOCK_SCOPED(&accounts->lock);
    login_throttle_expire(accounts->login_throttle, g_get_monotonic_time());
}

bool accounts_check_rate_limit(Accounts *accounts, const char *name, bool is_poll, GError **error)
{
    uint64_t rate_limit = UINT64_MAX;
    uint64_t call_count = 0;
    pthread_mutex_lock(&accounts->lock);
    int64_t now_s = g_get_monotonic_time() / G_USEC_PER_SEC;
    User *user = g_hash_table_lookup(accounts->users, name);
    if (user != nullptr) {
        if (user->rate_window_s != now_s)
            user->window_call_count = user->window_poll_count = 0;
        user->rate_window_s = now_s;
        call_count = is_poll ? ++user->window_poll_count : ++user->window_call_count;
        rate_limit = is_poll ? MAX(user->max_rate, ACCOUNTS_MIN_POLL_RATE) : user->max_rate;
    }
    pthread_mutex_unlock(&accounts->lock);
    return call_count <= rate_limit ||
           error_set(error, ERROR_BUSY,
                     "rate limit of %" G_GUINT64_FORMAT
                     " %s per second exceeded (max-rate); reduce the request rate",
                     rate_limit, is_poll ? "status polls" : "calls");
}

/*
 * Fast path of authentication: returns true if `attempt` matches the cached digest, and sets
 * `error` if the attempt is throttled. Otherwise sets `hash` to the password hash that the caller
 * must verify.
 */
static bool check_cached_password(Accounts *accounts, LoginAttempt *attempt, char **hash,
                                  GError **error)
{
    bool is_authenticated = false;
    MUTEX_LOCK_SCOPED(&accounts->lock);
    attempt->time_us = g_get_monotonic_time();
    User *user = g_hash_table_lookup(accounts->users, attempt->user);
    bool has_digest = user != nullptr && user->has_digest;
    if (!login_throttle_check(accounts->login_throttle, attempt, error)) {
        *hash = nullptr;
    } else if (has_digest &&
               CRYPTO_memcmp(user->digest, attempt->digest, sizeof user->digest) == 0) {
        is_authenticated = true;
    } else {
        /*
         * Record the failed attempt now, because the latency of the slow path already reveals that
         * the password does not match the cached digest.
         */
        if (has_digest)
            login_throttle_record_failure(accounts->login_throttle, attempt);
        *hash = g_strdup(user != nullptr ? user->password_hash : accounts->dummy_password_hash);
    }
    return is_authenticated;
}

static bool verify_password_hash(Accounts *accounts, LoginAttempt *attempt, const char *password,
                                 const char *hash, GError **error)
{
    bool is_password_valid = secret_check_password(password, hash);
    pthread_mutex_lock(&accounts->lock);
    User *user = g_hash_table_lookup(accounts->users, attempt->user);
    is_password_valid =
        is_password_valid && user != nullptr && strcmp(user->password_hash, hash) == 0;
    if (is_password_valid) {
        memcpy(user->digest, attempt->digest, sizeof user->digest);
        user->has_digest = true;
    } else {
        login_throttle_record_failure(accounts->login_throttle, attempt);
    }
    pthread_mutex_unlock(&accounts->lock);
    return is_password_valid || error_set(error, ERROR_UNAUTHORIZED, "wrong user name or password");
}

bool accounts_authenticate(Accounts *accounts, const char *user, const char *password,
                           const char *address, GError **error)
{
    LoginAttempt attempt = login_attempt_create(user, address, accounts->salt, password);
    g_autofree char *hash = nullptr;
    bool is_authenticated = check_cached_password(accounts, &attempt, &hash, error);
    if (hash == nullptr)
        return is_authenticated;

    /*
     * Check again: earlier holders of `hash_lock` may have verified this password or exhausted the
     * allowed attempts.
     */
    MUTEX_LOCK_SCOPED(&accounts->hash_lock);
    g_clear_pointer(&hash, g_free);
    is_authenticated = check_cached_password(accounts, &attempt, &hash, error);
    if (hash != nullptr)
        is_authenticated = verify_password_hash(accounts, &attempt, password, hash, error);
    return is_authenticated;
}

char *accounts_hash_password(Accounts *accounts, const char *password)
{
    MUTEX_LOCK_SCOPED(&accounts->hash_lock);
    return secret_hash_password(password);
}

/*
 * Locks `accounts` until unlock_and_return() and returns the grants of `name`. An unknown user has
 * none.
 */
static const Grants *lock_and_get_grants(Accounts *accounts, const char *name)
{
    static const Grants empty_grants;
    pthread_mutex_lock(&accounts->lock);
    const User *user = name != nullptr ? g_hash_table_lookup(accounts->users, name) : nullptr;
    return user != nullptr ? &user->grants : &empty_grants;
}

static bool unlock_and_return(Accounts *accounts, bool result)
{
    pthread_mutex_unlock(&accounts->lock);
    return result;
}

static bool set_forbidden_error(const char *user, Permission permission, const char *kind,
                                const char *name, GError **error)
{
    return error_set(
        error, ERROR_FORBIDDEN,
        "%s may not %s %s%s\"; an administrator can grant the permission with `fedmine user`", user,
        permission_to_name(permission), kind, name);
}

bool accounts_has_user(Accounts *accounts, const char *user)
{
    lock_and_get_grants(accounts, nullptr);
    return unlock_and_return(accounts, g_hash_table_contains(accounts->users, user));
}

bool accounts_check_dataset(Accounts *accounts, const char *user, Permission permission,
                            const char *dataset, GError **error)
{
    return unlock_and_return(accounts, grants_cover_dataset(lock_and_get_grants(accounts, user),
                                                            permission, dataset)) ||
           set_forbidden_error(user, permission, "the dataset \"",
                               dataset != nullptr ? dataset : "", error);
}

bool accounts_check_container(Accounts *accounts, const char *user, Permission permission,
                              const char *path, GError **error)
{
    int64_t version_number = 0;
    g_autofree char *normalized_path =
        save_target_parse_path(path != nullptr ? path : "", &version_number, error);
    return normalized_path != nullptr &&
           (unlock_and_return(accounts, grants_cover_container(lock_and_get_grants(accounts, user),
                                                               permission, normalized_path)) ||
            set_forbidden_error(user, permission, "the container \"/", normalized_path, error));
}

bool accounts_check_saved_result(Accounts *accounts, const char *user, const char *path,
                                 const char *dataset, GError **error)
{
    const Grants *grants = lock_and_get_grants(accounts, user);
    bool can_read_container = grants_cover_container(grants, PERMISSION_READ, path);
    bool can_read_source = dataset == nullptr ||
                           grants_cover_dataset(grants, PERMISSION_READ, dataset) ||
                           grants_cover_container(grants, PERMISSION_SHARE, path);
    if (unlock_and_return(accounts, can_read_container && can_read_source))
        return true;
    return !can_read_container
               ? set_forbidden_error(user, PERMISSION_READ, "the container \"/", path, error)
               : error_set(error, ERROR_FORBIDDEN,
                           "%s may not read the dataset that \"/%s\" was mined from; an "
                           "administrator can grant the permission, or share the container",
                           user, path);
}

bool accounts_check_traversal(Accounts *accounts, const char *user, const char *path,
                              GError **error)
{
    return unlock_and_return(accounts,
                             grants_allow_traversal(lock_and_get_grants(accounts, user), path)) ||
           set_forbidden_error(user, PERMISSION_READ, "the container \"/", path, error);
}

bool accounts_check_any_target(Accounts *accounts, const char *user, Permission permission,
                               GError **error)
{
    return unlock_and_return(accounts, grants_cover_any_resource(
                                           lock_and_get_grants(accounts, user), permission)) ||
           error_set(error, ERROR_FORBIDDEN,
                     "%s may not %s any dataset or container; an administrator can grant the "
                     "permission with `fedmine user`",
                     user, permission_to_name(permission));
}

bool accounts_check_administrator(Accounts *accounts, const char *user, GError **error)
{
    return unlock_and_return(accounts,
                             grants_cover_all_resources(lock_and_get_grants(accounts, user),
                                                        PERMISSION_ADMINISTER)) ||
           error_set(error, ERROR_FORBIDDEN,
                     "this operation requires an administrator of the whole proxy, and user %s is "
                     "not one",
                     user);
}

char *accounts_get_fingerprint(Accounts *accounts, const char *user)
{
    GString *fingerprint = g_string_new(user);
    const Grants *grants = lock_and_get_grants(accounts, user);
    for (Permission permission = 0; permission < N_PERMISSIONS; permission++) {
        g_string_append_c(fingerprint, '\n');
        for (GStrv target = grants->targets[permission]; target != nullptr && *target != nullptr;
             target++)
            g_string_append(g_string_append_c(fingerprint, '\t'), *target);
    }
    unlock_and_return(accounts, true);
    return g_string_free(fingerprint, FALSE);
}
