#include "proxy/handlers/describe_dataset.h"

#include "common/base/error.h"
#include "common/engine/federation.h"
#include "common/soap/soap_description.h"
#include "proxy/sites/remote_job.h"
#include "proxy/sites/window_resolver.h"
#include "proxy/soap/authorization.h"
#include "proxy/soap/proxy.h"
#include "proxy/soap/removal_retry.h"
#include "proxy/soap/soap_query.h"

static bool compute_description(ServerCall *call, const struct _fm__DescribeDataset *request,
                                struct _fm__DescribeDatasetResponse *response, GError **error)
{
    /* Convert the request to the equivalent query for the sites: the counts of single items. */
    struct _fm__MineItemsets single_items_request = {
        .top = request->top, .maxSize = "1", .options = request->options};
    SoapQuery soap_query;
    server_call_set_audit_subject(call, request->dataset, nullptr);
    if (!soap_query_read(QUERY_KIND_ITEMSETS, &single_items_request, &soap_query, error))
        return false;
    g_autoptr(Query) query = soap_query.query;
    server_call_audit_query(call, query);
    const Dataset *dataset =
        authorization_get_dataset(call, request->dataset, PERMISSION_READ, error);
    if (dataset == nullptr)
        return false;
    if (query->level != nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "level: does not apply to a dataset description");
    Budget *budget = proxy_new_call_budget(call);
    if (!window_resolver_resolve_bounds(dataset, query, budget, error))
        return false;
    g_auto(RemoteJob) job = {
        .spec = {.user = call->user, .query = query, .budget = budget, .operation = "describe"}};
    Federation *federation = remote_job_open(&job, dataset, error);
    server_call_set_audit_job(call, job.spec.name);
    g_autoptr(DatasetStatistics) description =
        federation != nullptr ? federation_describe(federation, error) : nullptr;
    if (description == nullptr)
        return false;
    response->description = soap_description_encode(call->soap, description);
    return true;
}

DEFINE_HANDLER_ADAPTER(fm, DescribeDataset, compute_description)

bool describe_dataset(ServerCall *call, const struct _fm__DescribeDataset *request,
                      struct _fm__DescribeDatasetResponse *response, GError **error)
{
    RetriedHandler handler = {compute_description_adapter, sizeof *response};
    return removal_retry_run(handler, request->dataset, call, request, response, error);
}
