/*
 * proxy/auth/accounts.h: authentication and permissions of the proxy's users. Thread-safe.
 *
 * Every check looks the user up again, so a change takes effect at the next check. A failed check
 * sets ERROR_FORBIDDEN; `error` may be nullptr.
 */
#pragma once

#include "proxy/auth/username_reuse.h"

typedef struct Accounts Accounts;

[[nodiscard]] Accounts *accounts_open(const ConfigFile *file, const char *state_directory,
                                      GError **error);
void accounts_free(Accounts *accounts);

/*
 * Registers `user_cleanup_callback`, which from then on runs before a user name is reused by a new
 * user. Must be called before any request is served.
 */
bool accounts_start(Accounts *accounts, UserCleanupCallback user_cleanup_callback, GError **error);

/* Loads the users of `file`. Changes nothing on failure. */
bool accounts_reload(Accounts *accounts, const ConfigFile *file, GError **error);

/* Removes expired login throttle entries. Must be called periodically. */
void accounts_expire_throttle(Accounts *accounts);

/*
 * Authenticates `user` with `password`. Each unverified password requires one password hash
 * computation, whether or not the user exists; these computations are serialized. A previously
 * verified password is checked against a cached digest in microseconds.
 */
bool accounts_authenticate(Accounts *accounts, const char *user, const char *password,
                           const char *address, GError **error);

constexpr uint64_t ACCOUNTS_MIN_POLL_RATE = 100;

/*
 * Counts a call by the user `name`, and fails with ERROR_BUSY if the call rate exceeds max-rate.
 * Status polls are counted separately, against the larger of max-rate and ACCOUNTS_MIN_POLL_RATE.
 */
[[nodiscard]] bool accounts_check_rate_limit(Accounts *accounts, const char *name, bool is_poll,
                                             GError **error);

/* Calls secret_hash_password(), serialized with the hashing of login attempts. */
char *accounts_hash_password(Accounts *accounts, const char *password);

bool accounts_has_user(Accounts *accounts, const char *user);

bool accounts_check_dataset(Accounts *accounts, const char *user, Permission permission,
                            const char *dataset, GError **error);

/*
 * Checks that `user` has `permission` on the container `path`. `path` is unnormalized user input,
 * with or without @N; nullptr means the root container.
 */
bool accounts_check_container(Accounts *accounts, const char *user, Permission permission,
                              const char *path, GError **error);

/*
 * Checks that `user` may read a result saved at `path` (normalized by save_target_parse_path()) and
 * mined from `dataset`, which may be nullptr.
 */
bool accounts_check_saved_result(Accounts *accounts, const char *user, const char *path,
                                 const char *dataset, GError **error);

/* Checks that `user` may read the container `path` or any of its descendants. */
bool accounts_check_traversal(Accounts *accounts, const char *user, const char *path,
                              GError **error);

/* Checks that `user` has `permission` on at least one target. */
bool accounts_check_any_target(Accounts *accounts, const char *user, Permission permission,
                               GError **error);

/* Checks that `user` has the administer permission on the entire proxy. */
bool accounts_check_administrator(Accounts *accounts, const char *user, GError **error);

/*
 * Returns a fingerprint of the name and permissions of `user`, which changes whenever the
 * permissions change. The caller frees it with g_free().
 */
char *accounts_get_fingerprint(Accounts *accounts, const char *user);

/* Calls `visit` for each user in name order. `visit` must not call back into `accounts`. */
void accounts_visit_users(Accounts *accounts, void (*visit)(void *context, const User *user),
                          void *context);

/*
 * Callback that accounts_edit() invokes with the current `users` to modify `users_file`
 * (users.conf). accounts_edit() is atomic: the change is either persisted and applied, or
 * discarded. A change that would leave no administrator is rejected.
 */
typedef bool (*AccountsEdit)(void *context, GHashTable *users, ConfigFile *users_file,
                             GError **error);
bool accounts_edit(Accounts *accounts, AccountsEdit edit_callback, void *context, GError **error);
