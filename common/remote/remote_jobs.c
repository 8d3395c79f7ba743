#include "common/remote/remote_jobs.h"

#include "common/base/error.h"
#include "common/query/legacy_note.h"
#include "common/query/result_codec.h"
#include "common/soap/rpc_client.h"

static const DataTableColumn columns[] = {
    {"id", CELL_TYPE_TEXT},        {"state", CELL_TYPE_TEXT},      {"priority", CELL_TYPE_NUMBER},
    {"submitted", CELL_TYPE_TEXT}, {"started", CELL_TYPE_TEXT},    {"ended", CELL_TYPE_TEXT},
    {"rounds", CELL_TYPE_NUMBER},  {"patterns", CELL_TYPE_NUMBER}, {"dataset", CELL_TYPE_TEXT},
    {"question", CELL_TYPE_TEXT},  {"problem", CELL_TYPE_TEXT},    {0},
};

static DataTable *build_job_table(const struct fm__Job *jobs, int n_jobs, Budget *budget)
{
    DataTable *table = data_table_new("jobs", columns, budget);
    for (int i = 0; i < n_jobs; i++) {
        const struct fm__Job *job = &jobs[i];
        data_table_add_text(table, job->id);
        data_table_add_text(table, job->state);
        data_table_add_double(table, job->priority);
        data_table_add_time(table, &job->submitted);
        data_table_add_time(table, job->started);
        data_table_add_time(table, job->ended);
        data_table_add_integer(table, (uint64_t)job->rounds);
        data_table_add_integer(table, (uint64_t)job->patterns);
        data_table_add_text(table, job->dataset);
        data_table_add_text(table, job->question);
        data_table_add_text(table, job->problem);
    }
    return table;
}

/* Returns the job from a response struct whose only member is a job. */
static const struct fm__Job *extract_job(void *response, GError **error)
{
    const struct fm__Job *job = response != nullptr ? *(struct fm__Job **)response : nullptr;
    if (job != nullptr && job->id != nullptr && job->state != nullptr)
        return job;
    if (response != nullptr)
        error_set(error, ERROR_PROTOCOL, "malformed response from the proxy: it contains no job");
    return nullptr;
}

/* Returns a table whose only row is `job`, or nullptr if `job` is nullptr. */
static DataTable *convert_job(const struct fm__Job *job, Budget *budget, GError **error)
{
    g_autoptr(DataTable) table = job != nullptr ? build_job_table(job, 1, budget) : nullptr;
    return table != nullptr && budget_check(budget, error) ? g_steal_pointer(&table) : nullptr;
}

DataTable *remote_jobs_list(ProxyClient *client, const char *dataset, Budget *budget,
                            GError **error)
{
    g_autoptr(ClientCall) call = proxy_client_begin_call(client, budget, error);
    struct _fm__ListJobs request = {proxy_client_copy_string(call, dataset)};
    const struct _fm__ListJobsResponse *response =
        CLIENT_CALL_INVOKE(call, fm__ListJobs, &request, error);
    return response != nullptr ? build_job_table(response->job, response->__sizejob, budget)
                               : nullptr;
}

DataTable *remote_jobs_submit(ProxyClient *client, const char *dataset, const Query *query,
                              int priority, Budget *budget, GError **error)
{
    g_autoptr(ClientCall) call = proxy_client_begin_call(client, budget, error);
    if (call == nullptr)
        return nullptr;
    struct _fm__SubmitPacked request = {
        proxy_client_copy_string(call, dataset),
        soap_types_encode_query(client_call_get_channel(call)->soap, query), priority};
    return convert_job(
        extract_job(CLIENT_CALL_INVOKE(call, fm__SubmitPacked, &request, error), error), budget,
        error);
}

DataTable *remote_jobs_get(ProxyClient *client, const char *id, Budget *budget, GError **error)
{
    g_autoptr(ClientCall) call = proxy_client_begin_call(client, budget, error);
    struct _fm__GetJob request = {.id = proxy_client_copy_string(call, id)};
    return convert_job(extract_job(CLIENT_CALL_INVOKE(call, fm__GetJob, &request, error), error),
                       budget, error);
}

DataTable *remote_jobs_cancel(ProxyClient *client, const char *id, Budget *budget, GError **error)
{
    g_autoptr(ClientCall) call = proxy_client_begin_call(client, budget, error);
    struct _fm__CancelJob request = {.id = proxy_client_copy_string(call, id)};
    return convert_job(extract_job(CLIENT_CALL_INVOKE(call, fm__CancelJob, &request, error), error),
                       budget, error);
}

DataTable *remote_jobs_delete(ProxyClient *client, const char *id, Budget *budget, GError **error)
{
    g_autoptr(ClientCall) call = proxy_client_begin_call(client, budget, error);
    struct _fm__DeleteJob request = {.id = proxy_client_copy_string(call, id)};
    return convert_job(extract_job(CLIENT_CALL_INVOKE(call, fm__DeleteJob, &request, error), error),
                       budget, error);
}

/*
 * Replaces `*error` if a site caused the failure of the job `id`. A job's status names that site
 * only in its message, whereas the fault of a request for the result has a field for it.
 */
static void add_failed_site(ProxyClient *client, const char *id, Budget *budget, GError **error)
{
    g_autoptr(GError) fault = nullptr;
    query_result_free(remote_jobs_fetch(client, id, 0, 1, budget, &fault));
    if (fault == nullptr || error_get_site(fault) == nullptr)
        return;
    g_clear_error(error);
    g_propagate_prefixed_error(error, g_steal_pointer(&fault), "job %s failed: ", id);
}

DataTable *remote_jobs_wait(ProxyClient *client, const char *id, Budget *budget, GError **error)
{
    for (;;) {
        g_autoptr(ClientCall) call = proxy_client_begin_call(client, budget, error);
        int wait_s = 1;
        struct _fm__GetJob request = {proxy_client_copy_string(call, id), &wait_s};
        const struct fm__Job *job =
            extract_job(CLIENT_CALL_INVOKE(call, fm__GetJob, &request, error), error);
        if (job == nullptr || g_str_equal(job->state, "done"))
            return convert_job(job, budget, error);
        if (job->ended != nullptr && job->problem != nullptr && job->problemCode != nullptr) {
            error_set(error, error_code_from_name(job->problemCode), "job %s failed: %s", id,
                      job->problem);
            g_clear_pointer(&call, client_call_free);
            add_failed_site(client, id, budget, error);
            return nullptr;
        }
        if (job->ended != nullptr) {
            error_set(error, ERROR_CANCELLED, "job %s was %s", id, job->state);
            return nullptr;
        }
        budget->round_count = (uint64_t)job->rounds;
        budget->pattern_count = (uint64_t)job->patterns;
    }
}

QueryResult *remote_jobs_fetch(ProxyClient *client, const char *id, int64_t offset, int64_t limit,
                               Budget *budget, GError **error)
{
    g_autoptr(ClientCall) call = proxy_client_begin_call(client, budget, error);
    struct _fm__FetchPacked request = {proxy_client_copy_string(call, id), offset, limit};
    const struct _fm__FetchPackedResponse *response =
        CLIENT_CALL_INVOKE(call, fm__FetchPacked, &request, error);
    g_auto(Buffer) packed_result = {.budget = budget};
    if (response == nullptr ||
        !client_call_receive_attachment(call, response->answer, &packed_result, error))
        return nullptr;
    QueryResult *result = result_unpack(packed_result.data, packed_result.size, budget, error);
    if (result != nullptr)
        legacy_note_add(result);
    return result;
}
