/*
 * proxy/auth/user_edit.h: one change to users.conf. The functions are callbacks for
 * accounts_edit().
 */
#pragma once

#include "proxy/auth/accounts.h"

typedef struct {
    Permission permission;
    /*
     * The dataset name, container path or "*" to which the grant applies, normalized by
     * grants_normalize_target().
     */
    char *target;
} Grant;

/* A change to one user. Fields that are nullptr or zero are left unchanged. */
typedef struct {
    const char *name;
    const char *password_hash;
    /* The grants to add and to remove, as arrays of Grant. */
    const GArray *added_grants, *removed_grants;
    uint64_t max_rate;
} UserEdit;

bool user_edit_add(void *user_edit, GHashTable *users, ConfigFile *users_file, GError **error);
bool user_edit_change(void *user_edit, GHashTable *users, ConfigFile *users_file, GError **error);
bool user_edit_revoke(void *user_edit, GHashTable *users, ConfigFile *users_file, GError **error);
