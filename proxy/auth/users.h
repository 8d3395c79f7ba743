/*
 * proxy/auth/users.h: loads the users from the configuration file and users.conf.
 *
 * The configuration file lists the users that the operator defined. users.conf, in the state
 * directory, lists those added at run time, and has a [revoked NAME] section for each revoked
 * configured user, which applies until the configuration changes that user's password. If both
 * files define a user, the configuration takes precedence. username_reuse.h describes the other
 * sections of users.conf.
 */
#pragma once

#include "common/config/settings.h"
#include "common/soap/login_throttle.h"
#include "proxy/auth/grants.h"

enum { USERS_MAX_NAME_BYTES = 128 };

typedef struct {
    char *name;
    char *password_hash;
    Grants grants;
    uint64_t max_rate; /* Rate limit in calls per second. */
    bool is_configured;
    /* The following fields hold authentication state. */
    /* Digest of the verified password, valid if `has_digest` is set. */
    uint8_t digest[LOGIN_DIGEST_BYTES];
    bool has_digest;
    int64_t rate_window_s;
    uint64_t window_call_count, window_poll_count;
} User;

/* Settings of the [user NAME] sections. */
extern const Setting user_settings[];

/*
 * Returns a table of User by name, from the [user] sections of `configuration` and `users_file`
 * (users.conf).
 */
GHashTable *users_read(const ConfigFile *configuration, const ConfigFile *users_file,
                       GError **error);

/* Validates a user name. Fails with ERROR_BAD_REQUEST. */
bool users_check_name(const char *name, GError **error);
