#include "agent/policy/policy.h"

#include <pthread.h>

#include "common/base/error.h"
#include "common/base/scoped_lock.h"
#include "common/query/floor.h"

typedef struct {
    uint64_t floor;
    /* The allowlists of datasets and operations. A nullptr list imposes no restriction. */
    GStrv allowed_datasets, allowed_operations;
} PolicySettings;

struct Policy {
    pthread_mutex_t lock;
    PolicySettings settings;
};

#define FIELD(type, member) SETTING_RELOADABLE | SETTING_##type, offsetof(PolicySettings, member)

const Setting policy_settings[] = {
    {"floor", FIELD(NUMBER, floor), "1"},
    {"dataset", FIELD(LIST, allowed_datasets), nullptr},
    {"operation", FIELD(LIST, allowed_operations), nullptr},
    {0},
};

static GStrv list_all_operations(void)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (QueryKind query_kind = 0; query_kind < N_QUERY_KINDS; query_kind++)
        g_strv_builder_add(names, pattern_types[query_kind]->name);
    g_strv_builder_add_many(names, "per-site", "describe", "summary", "upload", "append",
                            "aggregate", "remove-stream", nullptr);
    return g_strv_builder_end(names);
}

static bool is_listed(GStrv list, const char *name)
{
    return list == nullptr || name == nullptr || g_strv_contains((const char *const *)list, name);
}

static bool validate_settings(const PolicySettings *settings, const ConfigSection *section,
                              GError **error)
{
    g_auto(GStrv) known_operations = list_all_operations();
    for (GStrv name = settings->allowed_operations; name != nullptr && *name != nullptr; name++) {
        if (is_listed(known_operations, *name))
            continue;
        g_autofree char *choices = g_strjoinv(", ", known_operations);
        error_set(error, ERROR_BAD_CONFIG, "operation: \"%s\" is not one of %s", *name, choices);
        return config_add_line_context(section->path, section->line, error);
    }
    return true;
}

bool policy_reload(Policy *policy, ConfigFile *file, GError **error)
{
    PolicySettings settings = {0};
    bool ok = settings_read_unnamed_section(policy_settings, file, "policy", &settings, error) &&
              validate_settings(&settings, config_file_find(file, "policy", nullptr), error);
    if (ok) {
        pthread_mutex_lock(&policy->lock);
        PolicySettings old_settings = policy->settings;
        policy->settings = settings;
        settings = old_settings;
        pthread_mutex_unlock(&policy->lock);
    }
    settings_clear(policy_settings, &settings);
    return ok;
}

Policy *policy_open(ConfigFile *file, GError **error)
{
    g_autoptr(Policy) policy = g_new0(Policy, 1);
    pthread_mutex_init(&policy->lock, nullptr);
    return policy_reload(policy, file, error) ? g_steal_pointer(&policy) : nullptr;
}

void policy_free(Policy *policy)
{
    if (policy == nullptr)
        return;
    settings_clear(policy_settings, &policy->settings);
    pthread_mutex_destroy(&policy->lock);
    g_free(policy);
}

uint32_t policy_get_floor(Policy *policy)
{
    MUTEX_LOCK_SCOPED(&policy->lock);
    return (uint32_t)MIN(policy->settings.floor, INT32_MAX);
}

bool policy_check(Policy *policy, const char *dataset, const char *operation, GError **error)
{
    pthread_mutex_lock(&policy->lock);
    bool is_dataset_allowed = is_listed(policy->settings.allowed_datasets, dataset);
    bool is_operation_allowed = is_listed(policy->settings.allowed_operations, operation);
    pthread_mutex_unlock(&policy->lock);
    QueryKind query_kind = 0;
    if (operation != nullptr && query_kind_from_name(operation, &query_kind, nullptr) &&
        pattern_types[query_kind]->holds_out_baskets &&
        !floor_check_holdout(policy_get_floor(policy), error))
        return false;
    return (is_dataset_allowed && is_operation_allowed) ||
           error_set(error, ERROR_FORBIDDEN,
                     "the site's policy does not allow the %s \"%s\"; contact its administrator",
                     is_dataset_allowed ? "operation" : "dataset",
                     is_dataset_allowed ? operation : dataset);
}

bool policy_check_query(Policy *policy, const char *dataset, const char *operation,
                        const Query *query, GError **error)
{
    /* A group of a comparison can consist of one site. */
    bool discloses_site_counts =
        query->has_per_site_counts || *query->comparison.group_sites != nullptr;
    return policy_check(policy, dataset, operation != nullptr ? operation : query->type->name,
                        error) &&
           (!discloses_site_counts || policy_check(policy, nullptr, "per-site", error));
}

char *policy_format_operations(Policy *policy)
{
    g_auto(GStrv) known_operations = list_all_operations();
    MUTEX_LOCK_SCOPED(&policy->lock);
    GStrv allowed_operations = policy->settings.allowed_operations;
    return g_strjoinv(", ", allowed_operations != nullptr ? allowed_operations : known_operations);
}
