/*
 * proxy/auth/grants.h: one user's permissions on datasets and containers.
 *
 * The target of a grant is a dataset name, "/PATH" for a container and its contents, or "*" for
 * everything.
 */
#pragma once

#include <glib.h>

/* A permission level. Write implies read, and administer implies write. */
typedef enum {
    PERMISSION_READ,
    PERMISSION_WRITE,
    PERMISSION_ADMINISTER,
    /* Allows reading a container even if it has results of datasets that the user may not read. */
    PERMISSION_SHARE,
    N_PERMISSIONS
} Permission;

typedef struct {
    GStrv targets[N_PERMISSIONS]; /* Indexed by Permission; each list may be nullptr. */
} Grants;

const char *permission_to_name(Permission permission);
bool permission_from_name(const char *name, Permission *permission, GError **error);

/* Returns the canonical form of `target`, to free with g_free(). Fails with ERROR_BAD_REQUEST. */
char *grants_normalize_target(Permission permission, const char *target, GError **error);

bool grants_cover_dataset(const Grants *grants, Permission permission, const char *dataset);

/*
 * Returns whether `grants` includes `permission` on the container `path`, which must be normalized
 * by save_target_parse_path().
 */
bool grants_cover_container(const Grants *grants, Permission permission, const char *path);

/*
 * Returns whether `grants` allows reading the container `path` or any of its descendants. `path`
 * must be normalized by save_target_parse_path().
 */
bool grants_allow_traversal(const Grants *grants, const char *path);

bool grants_cover_any_resource(const Grants *grants, Permission permission);
bool grants_cover_all_resources(const Grants *grants, Permission permission);
