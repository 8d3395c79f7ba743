#include "proxy/handlers/job_handlers.h"

#include "common/base/error.h"
#include "common/query/legacy_note.h"
#include "common/query/result_codec.h"
#include "proxy/query/result_saver.h"
#include "proxy/soap/authorization.h"
#include "proxy/soap/paging.h"
#include "proxy/soap/proxy.h"
#include "proxy/soap/soap_query.h"

/* Returns `id`, or "" if `id` is nullptr. Even a required SOAP element can be xsi:nil. */
static const char *string_or_empty(const char *id)
{
    return id != nullptr ? id : "";
}

static time_t *time_to_soap(struct soap *soap, int64_t unix_us)
{
    return unix_us != 0 ? soap_types_copy(soap, &(time_t){unix_us / G_USEC_PER_SEC}, sizeof(time_t))
                        : nullptr;
}

static struct fm__Job job_to_soap(struct soap *soap, const Job *job)
{
    struct fm__Job soap_job = {.id = soap_types_copy_string(soap, job->id),
                               .dataset = soap_types_copy_string(soap, job->dataset),
                               .question = soap_types_copy_string(soap, job->query_line),
                               .priority = job->priority,
                               .state =
                                   soap_types_copy_string(soap, job_state_to_string(job->state)),
                               .submitted = job->submitted_us / G_USEC_PER_SEC,
                               .started = time_to_soap(soap, job->started_us),
                               .ended = time_to_soap(soap, job->ended_us),
                               .rounds = (LONG64)job->round_count,
                               .patterns = (LONG64)job->pattern_count};
    if (job->failure == nullptr)
        return soap_job;
    const char *site = error_get_site(job->failure);
    g_autofree char *message = site != nullptr
                                   ? g_strdup_printf("site %s: %s", site, job->failure->message)
                                   : g_strdup(job->failure->message);
    soap_job.problemCode = soap_types_copy_string(soap, error_get_code_name(job->failure));
    soap_job.problem = soap_types_copy_string(soap, message);
    return soap_job;
}

/* Converts `job` to its SOAP form in `out` and frees `job`. Returns false if `job` is nullptr. */
static bool respond_with_job(ServerCall *call, Job *job, struct fm__Job **out)
{
    if (job == nullptr)
        return false;
    server_call_set_audit_job(call, job->id);
    struct fm__Job soap_job = job_to_soap(call->soap, job);
    *out = soap_types_copy(call->soap, &soap_job, sizeof soap_job);
    job_free(job);
    return true;
}

static Job *submit_job(ServerCall *call, const char *dataset_name, const Query *query, int priority,
                       GError **error)
{
    const Proxy *proxy = call->context;
    server_call_audit_query(call, query);
    const Dataset *dataset = authorization_get_dataset(call, dataset_name, PERMISSION_READ, error);
    return dataset != nullptr &&
                   result_saver_authorize(proxy->accounts, call->user, &query->save_target, error)
               ? queue_submit(proxy->queue, call->user, dataset->name, query, priority, error)
               : nullptr;
}

bool job_handlers_submit(ServerCall *call, const struct _fm__SubmitJob *request,
                         struct _fm__SubmitJobResponse *response, GError **error)
{
    SoapQuery soap_query = {0};
    if (!soap_query_read_single(SOAP_QUERY_ELEMENTS(request), &soap_query, error))
        return false;
    g_autoptr(Query) query = soap_query.query;
    if (soap_query.page_size != nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "pageSize: not valid in SubmitJob; set it in GetJobResult instead");
    int priority = request->priority != nullptr ? *request->priority : 0;
    return respond_with_job(call, submit_job(call, soap_query.dataset, query, priority, error),
                            &response->job);
}

bool job_handlers_submit_packed(ServerCall *call, const struct _fm__SubmitPacked *request,
                                struct _fm__SubmitPackedResponse *response, GError **error)
{
    g_autoptr(Query) query = soap_types_decode_query(request->query, error);
    return query != nullptr &&
           respond_with_job(call,
                            submit_job(call, request->dataset, query, request->priority, error),
                            &response->job);
}

bool job_handlers_get(ServerCall *call, const struct _fm__GetJob *request,
                      struct _fm__GetJobResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    Budget *budget = proxy_new_call_budget(call);
    int wait_s = request->waitSeconds != nullptr ? *request->waitSeconds : 0;
    Job *job = queue_wait_for_job(proxy->queue, call->user, string_or_empty(request->id), wait_s,
                                  budget, error);
    return respond_with_job(call, authorization_check_job(call, job, error), &response->job);
}

bool job_handlers_list(ServerCall *call, const struct _fm__ListJobs *request,
                       struct _fm__ListJobsResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    g_autoptr(GPtrArray) jobs = queue_list(proxy->queue, call->user, request->dataset);
    response->job = soap_types_alloc(call->soap, jobs->len, sizeof *response->job);
    for (guint i = 0; i < jobs->len; i++) {
        const Job *job = jobs->pdata[i];
        if (authorization_can_read(call, job->dataset))
            response->job[response->__sizejob++] = job_to_soap(call->soap, job);
    }
    return response->__sizejob > 0 || request->dataset == nullptr ||
           authorization_get_dataset(call, request->dataset, PERMISSION_READ, error) != nullptr;
}

/*
 * Begins a scheduled `job` that loads a stored result. Loading needs as much memory as a cache hit,
 * so the scheduler restarts the job after memory contention.
 */
static void begin_result_load(ServerCall *call, ScheduledJob *job)
{
    const Proxy *proxy = call->context;
    scheduler_begin_job(runner_get_scheduler(proxy->runner), job, proxy_new_call_budget(call));
}

static Job *fetch_page(ServerCall *call, const char *id, PageRange range, Budget *budget,
                       ResultPage *page, GError **error)
{
    const Proxy *proxy = call->context;
    server_call_set_audit_job(call, id);
    Job *job =
        queue_fetch_page(proxy->queue, call->user, string_or_empty(id), range, budget, page, error);
    return authorization_check_job(call, job, error);
}

static bool load_soap_page(ServerCall *call, const char *id, PageRange range, Budget *budget,
                           struct fm__Result **result, GError **error)
{
    g_auto(ResultPage) page = {};
    g_autoptr(Job) job = fetch_page(call, id, range, budget, &page, error);
    if (job == nullptr)
        return false;
    legacy_note_add(page.result);
    g_autofree char *source = g_strconcat(PAGE_SOURCE_JOB, job->id, nullptr);
    return paging_get_stored_page(call, &page, source, job->dataset, range, result, error);
}

bool job_handlers_get_page(ServerCall *call, const char *id, PageRange range,
                           struct fm__Result **result, GError **error)
{
    ScheduledJob job = {};
    begin_result_load(call, &job);
    do
        load_soap_page(call, id, range, job.budget, result, error);
    while (scheduler_end_attempt(&job, error));
    return *error == nullptr;
}

bool job_handlers_get_result(ServerCall *call, const struct _fm__GetJobResult *request,
                             struct _fm__GetJobResultResponse *response, GError **error)
{
    PageRange range = {};
    return paging_get_first_range(request->pageSize, &range, error) &&
           job_handlers_get_page(call, request->id, range, &response->result, error);
}

static Job *pack_page(ServerCall *call, const char *id, PageRange range, Buffer *packed,
                      GError **error)
{
    g_auto(ResultPage) page = {};
    g_autoptr(Job) job = fetch_page(call, id, range, packed->budget, &page, error);
    if (job == nullptr)
        return nullptr;
    uint64_t start = MIN(range.offset, page.total_count);
    query_result_slice(page.result, start - page.first_index,
                       MIN(range.limit, page.total_count - start));
    query_result_add_note(page.result,
                          "this page contains %" G_GUINT64_FORMAT " of the job's %" G_GUINT64_FORMAT
                          " patterns, from offset %" G_GUINT64_FORMAT,
                          query_result_get_size(page.result), page.total_count, start);
    return result_pack(page.result, packed, error) ? g_steal_pointer(&job) : nullptr;
}

static bool load_packed_result(ServerCall *call, const struct _fm__FetchPacked *request,
                               struct _fm__FetchPackedResponse *response, Budget *budget,
                               GError **error)
{
    g_auto(Buffer) packed = {.budget = budget};
    PageRange range = {(uint64_t)MAX(request->offset, 0),
                       request->limit > 0 ? (uint64_t)request->limit : UINT64_MAX};
    g_autoptr(Job) job = request->offset > 0 || request->limit > 0
                             ? pack_page(call, request->id, range, &packed, error)
                             : authorization_fetch_job(call, request->id, &packed, error);
    if (job != nullptr)
        response->answer = server_call_attach(call, &packed);
    return job != nullptr;
}

bool job_handlers_fetch_packed(ServerCall *call, const struct _fm__FetchPacked *request,
                               struct _fm__FetchPackedResponse *response, GError **error)
{
    ScheduledJob job = {};
    begin_result_load(call, &job);
    do
        load_packed_result(call, request, response, job.budget, error);
    while (scheduler_end_attempt(&job, error));
    return *error == nullptr;
}

bool job_handlers_cancel(ServerCall *call, const struct _fm__CancelJob *request,
                         struct _fm__CancelJobResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    return respond_with_job(
        call, queue_cancel(proxy->queue, call->user, string_or_empty(request->id), error),
        &response->job);
}

bool job_handlers_delete(ServerCall *call, const struct _fm__DeleteJob *request,
                         struct _fm__DeleteJobResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    return respond_with_job(
        call, queue_delete(proxy->queue, call->user, string_or_empty(request->id), error),
        &response->job);
}
