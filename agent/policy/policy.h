/*
 * agent/policy/policy.h: the datasets, operations and minimum counts that a site allows its proxy.
 * Thread-safe.
 */
#pragma once

#include "common/config/settings.h"
#include "common/query/query.h"

/* Settings of the [policy] section. */
extern const Setting policy_settings[];

typedef struct Policy Policy;

[[nodiscard]] Policy *policy_open(ConfigFile *file, GError **error);
void policy_free(Policy *policy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Policy, policy_free)

/* Reloads the policy from `file`. On failure, the policy is unchanged. */
bool policy_reload(Policy *policy, ConfigFile *file, GError **error);

/*
 * Returns the minimum cell size (the smallest count that may be disclosed), which is at least 1.
 * See floor.h.
 */
uint32_t policy_get_floor(Policy *policy);

/*
 * Fails with ERROR_FORBIDDEN unless `dataset` and `operation` are allowed. A nullptr argument is
 * not checked.
 */
bool policy_check(Policy *policy, const char *dataset, const char *operation, GError **error);

/*
 * Checks every operation that `query` implies, like policy_check(). If `operation` is nullptr, the
 * query's kind is used.
 */
bool policy_check_query(Policy *policy, const char *dataset, const char *operation,
                        const Query *query, GError **error);

/* Returns the allowed operations, separated by commas. Free the string with g_free(). */
char *policy_format_operations(Policy *policy);
