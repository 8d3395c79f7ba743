#include "proxy/summaries/summarize.h"

#include "common/base/error.h"
#include "proxy/sites/remote_job.h"
#include "proxy/soap/authorization.h"
#include "proxy/soap/proxy.h"
#include "proxy/soap/removal_retry.h"
#include "proxy/summaries/estimates.h"
#include "proxy/watches/soap_pattern.h"
#include "proxy/watches/watch_limits.h"

static struct fm__Summary *summary_to_soap(struct soap *soap, const Estimates *estimates,
                                           bool is_from_sample, bool has_rules)
{
    struct fm__Summary *summary = soap_types_alloc(soap, 1, sizeof *summary);
    summary->baskets = (LONG64)estimates->basket_count;
    LONG64 sample_size_or_max_error =
        (LONG64)(is_from_sample ? estimates->sample_size : estimates->max_error);
    *(is_from_sample ? &summary->sampled : &summary->maxError) =
        soap_types_copy(soap, &sample_size_or_max_error, sizeof sample_size_or_max_error);
    summary->note = soap_types_copy_strings(soap, (char **)estimates->notes->pdata,
                                            estimates->notes->len, &summary->__sizenote);
    summary->__sizeestimate = (int)estimates->list->len;
    summary->estimate = soap_types_alloc(soap, estimates->list->len, sizeof *summary->estimate);
    for (guint i = 0; i < estimates->list->len; i++) {
        const Estimate *estimate = &g_array_index(estimates->list, Estimate, i);
        struct fm__Estimate *soap_estimate = &summary->estimate[i];
        soap_estimate->pattern = soap_pattern_from_text(soap, estimate->pattern);
        soap_estimate->minCount = (LONG64)estimate->count.low;
        soap_estimate->maxCount = (LONG64)estimate->count.high;
        if (has_rules) {
            soap_estimate->minConfidence =
                soap_types_copy(soap, &estimate->confidence_lower_bound, sizeof(double));
            soap_estimate->maxConfidence =
                soap_types_copy(soap, &estimate->confidence_upper_bound, sizeof(double));
        }
    }
    return summary;
}

static bool compute_summary(ServerCall *call, const struct _fm__Summarize *request,
                            struct _fm__SummarizeResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    const void *const query_elements[N_QUERY_KINDS] = {
        [QUERY_KIND_ITEMSETS] = request->MineItemsets, [QUERY_KIND_RULES] = request->MineRules};
    SoapQuery soap_query = {0};
    if (!soap_query_from_request(query_elements, request->dataset, request->query, &soap_query,
                                 error))
        return false;
    g_autoptr(Query) query = soap_query.query;
    bool is_from_sample = request->sample != nullptr && *request->sample == xsd__boolean__true_;
    server_call_audit_query(call, query);
    server_call_audit_parameter(call, "sample", is_from_sample ? "true" : nullptr);
    const Dataset *dataset =
        authorization_get_dataset(call, soap_query.dataset, PERMISSION_READ, error);
    if (dataset == nullptr || !estimates_check(query, is_from_sample, error))
        return false;
    g_autoptr(Budget) budget = runner_new_budget(proxy->runner);
    /*
     * The response is built in memory that the budget does not track, so limit the number of
     * patterns.
     */
    budget->result_limit = MIN(budget->result_limit, proxy->watch_limits->max_patterns);
    server_call_cancel_on_disconnect(call, budget);
    g_auto(RemoteJob) job = {
        .spec = {
            .user = call->user, .query = query, .budget = budget, .operation = HISTORY_SUMMARY}};
    Federation *federation = remote_job_open(&job, dataset, error);
    server_call_set_audit_job(call, job.spec.name);
    g_auto(Estimates) estimates = {0};
    if (federation == nullptr ||
        !(is_from_sample ? estimates_from_sample(&estimates, federation, error)
                         : estimates_from_lossy_counters(&estimates, federation, query, error)))
        return false;
    response->summary = summary_to_soap(call->soap, &estimates, is_from_sample,
                                        query->type->payload_type->has_consequent);
    return true;
}

DEFINE_HANDLER_ADAPTER(fm, Summarize, compute_summary)

bool summarize_handle_request(ServerCall *call, const struct _fm__Summarize *request,
                              struct _fm__SummarizeResponse *response, GError **error)
{
    RetriedHandler handler = {compute_summary_adapter, sizeof *response};
    return removal_retry_run(handler, request->dataset, call, request, response, error);
}
