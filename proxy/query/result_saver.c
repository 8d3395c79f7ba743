#include "proxy/query/result_saver.h"

#include "common/base/log.h"
#include "common/base/memory_pool.h"

bool result_saver_authorize(Accounts *accounts, const char *user, const SaveTarget *save_target,
                            GError **error)
{
    return save_target->path == nullptr ||
           accounts_check_container(accounts, user, PERMISSION_WRITE, save_target->path, error);
}

char *result_saver_write_version(KnowledgeStore *knowledge, Accounts *accounts, QueryResult *result,
                                 const char *user, const char *dataset,
                                 const SaveTarget *save_target, const char *job,
                                 const SaveHook *hook, GError **error)
{
    char *version_name =
        accounts_check_container(accounts, user, PERMISSION_WRITE, save_target->path, error) &&
                query_result_rank(result, error)
            ? knowledge_save_with_hook(knowledge, result, user, dataset, save_target, job, hook,
                                       error)
            : nullptr;
    if (version_name != nullptr)
        log_write(LOG_LEVEL_INFO, (LogFields){.user = user}, "%s saved %s", user, version_name);
    return version_name;
}

/*
 * A SaveHook that adds the "saved as" note to `result`, and then runs the SaveHook in `context`,
 * which may be nullptr.
 */
static bool add_saved_note(void *context, QueryResult *result, const char *version_name,
                           GError **error)
{
    const SaveHook *next_hook = context;
    query_result_add_note(result, "saved as %s", version_name);
    return next_hook == nullptr || next_hook->run(next_hook->context, result, version_name, error);
}

bool result_saver_save(KnowledgeStore *knowledge, Accounts *accounts, QueryResult *result,
                       const JobRequest *request, const char *dataset, GError **error)
{
    const SaveTarget *save_target = &request->query->save_target;
    const char *job = request->is_retryable ? request->job_name : nullptr;
    if (save_target->path == nullptr)
        return true;
    g_autofree char *previous_version =
        job != nullptr ? knowledge_find_saved_by_job(knowledge, job) : nullptr;
    if (previous_version != nullptr) {
        query_result_add_note(
            result, "saved as %s before the job restarted, using the data from before the restart",
            previous_version);
        return true;
    }
    g_autoptr(MemoryLease) lease = memory_lease_new(request->budget, false);
    g_autofree char *version_name = result_saver_write_version(
        knowledge, accounts, result, request->user, dataset, save_target, job,
        &(SaveHook){add_saved_note, (void *)request->save_hook}, error);
    if (version_name == nullptr)
        g_prefix_error(error, "the result was not saved: ");
    return version_name != nullptr;
}
