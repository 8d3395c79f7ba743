#include "proxy/knowledge/knowledge_service.h"

#include "common/daemon/daemon.h"
#include "common/knowledge/recount.h"

#define FIELD(type, member) SETTING_##type, offsetof(KnowledgeService, member)

const Setting knowledge_settings[] = {
    {"xpath-timeout", FIELD(NUMBER, xpath_limits.timeout_s), "30"},
    {"xpath-memory", FIELD(BYTES, xpath_limits.memory_bytes), "1G"},
    {"rule-memory", FIELD(BYTES, rule_memory_bytes), "1G"},
    {0},
};

KnowledgeService *knowledge_service_open(ConfigFile *file, Accounts *accounts, GError **error)
{
    g_autoptr(KnowledgeService) knowledge_service = g_new0(KnowledgeService, 1);
    knowledge_service->accounts = accounts;
    knowledge_service->state_directory = daemon_get_state_directory(file);
    if (!settings_read_unnamed_section(knowledge_settings, file, "knowledge", knowledge_service,
                                       error))
        return nullptr;
    knowledge_service->knowledge =
        knowledge_open(knowledge_service->state_directory, knowledge_service->xpath_limits, error);
    if (knowledge_service->knowledge == nullptr)
        return nullptr;
    knowledge_service->index_cache =
        index_cache_new(knowledge_service->knowledge, knowledge_service->rule_memory_bytes);
    return g_steal_pointer(&knowledge_service);
}

void knowledge_service_free(KnowledgeService *knowledge_service)
{
    if (knowledge_service == nullptr)
        return;
    index_cache_free(knowledge_service->index_cache);
    knowledge_free(knowledge_service->knowledge);
    g_free(knowledge_service->state_directory);
    g_free(knowledge_service);
}

typedef struct {
    AccessFilter base;
    Accounts *accounts;
    const char *user;
} UserAccessFilter;

static bool check_traversal_access(const AccessFilter *filter, const char *path, GError **error)
{
    const UserAccessFilter *self = (const UserAccessFilter *)filter;
    return accounts_check_traversal(self->accounts, self->user, path, error);
}

static bool check_read_access(const AccessFilter *filter, const char *path, const char *dataset,
                              GError **error)
{
    const UserAccessFilter *self = (const UserAccessFilter *)filter;
    return accounts_check_saved_result(self->accounts, self->user, path, dataset, error);
}

typedef struct {
    DatasetQueryRunner base;
    Runner *runner;
    const char *user;
} UserQueryRunner;

static QueryResult *run_query_as_user(const DatasetQueryRunner *query_runner, const char *dataset,
                                      const Query *query, Budget *budget)
{
    const UserQueryRunner *self = (const UserQueryRunner *)query_runner;
    /* runner_execute() logs and audits a failure. */
    g_autoptr(GError) error = nullptr;
    JobRequest request = {.user = self->user, .dataset = dataset, .query = query, .budget = budget};
    return runner_execute(self->runner, &request, &error);
}

bool knowledge_service_run_request(const KnowledgeService *knowledge_service, Runner *runner,
                                   const Request *request, Budget *budget, Reply *reply,
                                   GError **error)
{
    UserAccessFilter filter = {{check_traversal_access, .can_read_version = check_read_access},
                               knowledge_service->accounts,
                               request->user};
    Request filtered_request = *request;
    filtered_request.access_filter = &filter.base;
    UserQueryRunner query_runner = {{run_query_as_user}, runner, request->user};
    filtered_request.query_runner = &query_runner.base;
    return (!request_verb_is_write(request->verb) ||
            accounts_check_container(knowledge_service->accounts, request->user, PERMISSION_WRITE,
                                     request_get_value(request, "path"), error)) &&
           knowledge_execute(knowledge_service->knowledge, &filtered_request, budget, reply, error);
}

static bool check_reference_access(const KnowledgeService *knowledge_service, const char *user,
                                   const char *version_ref, GError **error)
{
    g_auto(Version) version = {0};
    g_autoptr(GError) lookup_error = nullptr;
    return knowledge_find_version(knowledge_service->knowledge, version_ref, &version,
                                  &lookup_error)
               ? accounts_check_saved_result(knowledge_service->accounts, user, version.path,
                                             version.provenance.fields[PROVENANCE_DATASET], error)
               : accounts_check_container(knowledge_service->accounts, user, PERMISSION_READ,
                                          version_ref, error);
}

CachedIndex *knowledge_service_get_rules(const KnowledgeService *knowledge_service,
                                         const char *user, const char *version_ref, GError **error)
{
    g_autoptr(GError) failure = nullptr;
    CachedIndex *cached_index =
        index_cache_get(knowledge_service->index_cache, version_ref, &failure);
    /* Report why the lookup failed only if `user` has read permission on `version_ref`. */
    if (cached_index == nullptr &&
        check_reference_access(knowledge_service, user, version_ref, error))
        g_propagate_error(error, g_steal_pointer(&failure));
    if (cached_index != nullptr &&
        !accounts_check_saved_result(knowledge_service->accounts, user, cached_index->path,
                                     cached_index->dataset, error))
        g_clear_pointer(&cached_index, cached_index_unref);
    return cached_index;
}
