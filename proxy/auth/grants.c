#include "proxy/auth/grants.h"

#include <string.h>

#include "common/base/error.h"
#include "common/query/save_target.h"

static const char *const permission_names[N_PERMISSIONS] = {"read", "write", "administer", "share"};

const char *permission_to_name(Permission permission)
{
    return permission_names[permission];
}

bool permission_from_name(const char *name, Permission *permission, GError **error)
{
    for (*permission = 0; *permission < N_PERMISSIONS; ++*permission) {
        if (g_strcmp0(name, permission_names[*permission]) == 0)
            return true;
    }
    return error_set(error, ERROR_BAD_REQUEST,
                     "a permission must be read, write, administer or share");
}

char *grants_normalize_target(Permission permission, const char *target, GError **error)
{
    if (target != nullptr && *target == '/') {
        g_autofree char *path = save_target_parse_path(target, nullptr, error);
        return path != nullptr ? g_strconcat("/", path, nullptr) : nullptr;
    }
    if (permission == PERMISSION_SHARE)
        error_set(error, ERROR_BAD_REQUEST,
                  "share: expected a container path, such as /shop/rules");
    else if (target == nullptr || *target == '\0' ||
             (strchr(target, '*') != nullptr && target[1] != '\0'))
        error_set(error, ERROR_BAD_REQUEST,
                  "%s: expected a dataset name, /PATH for a container, or * alone",
                  permission_names[permission]);
    else
        return g_strdup(target);
    return nullptr;
}

static bool permission_implies(Permission granted_permission, Permission requested_permission)
{
    if (granted_permission == PERMISSION_SHARE || requested_permission == PERMISSION_SHARE)
        return granted_permission == requested_permission ||
               requested_permission == PERMISSION_READ;
    return granted_permission >= requested_permission;
}

static bool has_matching_grant(const Grants *grants, Permission permission,
                               bool (*matches)(const char *, const char *), const char *resource)
{
    for (Permission granted_permission = 0; granted_permission < N_PERMISSIONS;
         granted_permission++) {
        for (GStrv target = grants->targets[granted_permission];
             permission_implies(granted_permission, permission) && target != nullptr &&
             *target != nullptr;
             target++) {
            if (strcmp(*target, "*") == 0 || matches(*target, resource))
                return true;
        }
    }
    return false;
}

static bool is_descendant_path(const char *path, const char *ancestor)
{
    size_t length = strlen(ancestor);
    return length == 0 ||
           (strncmp(path, ancestor, length) == 0 && (path[length] == '\0' || path[length] == '/'));
}

static bool matches_dataset(const char *target, const char *dataset)
{
    return *target != '/' && g_strcmp0(target, dataset) == 0;
}

static bool contains_container(const char *target, const char *path)
{
    return *target == '/' && is_descendant_path(path, target + 1);
}

static bool overlaps_container(const char *target, const char *path)
{
    return *target == '/' &&
           (is_descendant_path(path, target + 1) || is_descendant_path(target + 1, path));
}

static bool matches_any_resource([[maybe_unused]] const char *target,
                                 [[maybe_unused]] const char *resource)
{
    return true;
}

bool grants_cover_dataset(const Grants *grants, Permission permission, const char *dataset)
{
    return has_matching_grant(grants, permission, matches_dataset, dataset);
}

bool grants_cover_container(const Grants *grants, Permission permission, const char *path)
{
    return has_matching_grant(grants, permission, contains_container, path);
}

bool grants_allow_traversal(const Grants *grants, const char *path)
{
    return has_matching_grant(grants, PERMISSION_READ, overlaps_container, path);
}

bool grants_cover_any_resource(const Grants *grants, Permission permission)
{
    return has_matching_grant(grants, permission, matches_any_resource, nullptr);
}

bool grants_cover_all_resources(const Grants *grants, Permission permission)
{
    return has_matching_grant(grants, permission, matches_dataset, nullptr);
}
