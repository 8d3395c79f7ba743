#include "proxy/handlers/release_handlers.h"

#include "common/base/error.h"
#include "proxy/releases/release_builder.h"
#include "proxy/releases/release_job.h"
#include "proxy/soap/authorization.h"
#include "proxy/soap/proxy.h"

static struct fm__Release encode_release(struct soap *soap, const char *dataset,
                                         const Release *release)
{
    return (struct fm__Release){.dataset = soap_types_copy_string(soap, dataset),
                                .number = (int)release->number,
                                .created = release->created_us / G_USEC_PER_SEC,
                                .epsilon = zcdp_to_epsilon(release->rho, release->delta),
                                .delta = release->delta,
                                .perPerson = soap_types_from_bool(release->is_per_person),
                                .baskets = release->basket_count,
                                .minCount = MAX(release->min_count, release->floor),
                                .itemsets = (LONG64)release->itemsets->length};
}

static bool check_parameters(const struct _fm__CreateRelease *request, GError **error)
{
    if (request->epsilon != nullptr &&
        !(*request->epsilon >= ZCDP_MIN_EPSILON && *request->epsilon <= ZCDP_MAX_EPSILON))
        return error_set(error, ERROR_BAD_REQUEST, "epsilon: %g is not in the range from %g to %g",
                         *request->epsilon, ZCDP_MIN_EPSILON, ZCDP_MAX_EPSILON);
    return request->top == nullptr ||
           (*request->top >= 1 && *request->top <= (int)RELEASE_MAX_TOP) ||
           error_set(error, ERROR_BAD_REQUEST, "top: %d is not in the range from 1 to %u",
                     *request->top, RELEASE_MAX_TOP);
}

bool release_handlers_create(ServerCall *call, const struct _fm__CreateRelease *request,
                             struct _fm__CreateReleaseResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    const Dataset *dataset =
        authorization_get_dataset(call, request->dataset, PERMISSION_ADMINISTER, error);
    if (dataset == nullptr || !check_parameters(request, error))
        return false;
    g_autoptr(Budget) job_budget = runner_new_budget(proxy->runner);
    ReleaseRequest release_request = {.dataset = dataset,
                                      .user = call->user,
                                      .epsilon =
                                          request->epsilon != nullptr ? *request->epsilon : 0,
                                      .top = request->top != nullptr ? (uint32_t)*request->top : 0,
                                      .memory_limit_bytes = job_budget->memory_limit_bytes};
    authorization_flush_audit_on_end(call);
    g_auto(ReleaseOutcome) outcome = {};
    bool is_created = release_job_run(proxy->release_store, &release_request, &outcome, error);
    server_call_set_audit_job(call, outcome.job_name);
    if (!is_created)
        return false;
    struct fm__Release release = encode_release(call->soap, dataset->name, outcome.release);
    response->release = soap_types_copy(call->soap, &release, sizeof release);
    return true;
}

bool release_handlers_list(ServerCall *call, const struct _fm__ListReleases *request,
                           struct _fm__ListReleasesResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    if (request->dataset != nullptr &&
        authorization_get_dataset(call, request->dataset, PERMISSION_READ, error) == nullptr)
        return false;
    const GPtrArray *datasets = proxy->site_registry->datasets;
    response->release = soap_types_alloc(call->soap, datasets->len, sizeof *response->release);
    for (guint i = 0; i < datasets->len; i++) {
        const char *name = ((const Dataset *)datasets->pdata[i])->name;
        g_autoptr(Release) release = release_store_find(proxy->release_store, name);
        if (release != nullptr && authorization_can_read(call, name) &&
            (request->dataset == nullptr || g_str_equal(request->dataset, name)))
            response->release[response->__sizerelease++] =
                encode_release(call->soap, name, release);
    }
    return true;
}
