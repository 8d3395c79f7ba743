/*
 * proxy/auth/username_reuse.h: distinguishes a user who is re-added to the configuration from a new
 * user of the same name.
 *
 * users.conf records each configured user's password hash under [present NAME], and under [absent
 * NAME] after removal. A name that is re-added with the same hash is treated as the same user, so
 * an accidental removal loses no data. A name that is re-added with a different hash is treated as
 * a new user.
 */
#pragma once

#include "proxy/auth/users.h"

/* A callback, with its context, that deletes the state stored under a user name. */
typedef struct {
    bool (*run)(void *context, const char *name, GError **error);
    void *context;
} UserCleanupCallback;

/*
 * Calls `user_cleanup` for each name in `users` that now identifies a different user. Saves
 * `users_file` (users.conf) if it was modified.
 */
bool username_reuse_reconcile(GHashTable *users, ConfigFile *users_file,
                              UserCleanupCallback user_cleanup, GError **error);
