#include "agent/daemon/noisy_service.h"

#include "agent/daemon/dataset_state.h"
#include "agent/daemon/job_handlers.h"
#include "agent/daemon/noisy_state.h"
#include "agent/daemon/policy_enforcement.h"
#include "agent/privacy/allowlist.h"
#include "agent/privacy/noisy_job.h"
#include "common/base/error.h"
#include "common/soap/operation_table.h"

/* The context of a release job's PrivacyAccount. */
typedef struct {
    PrivacyLedger *ledger;
    char *dataset, *job, *user;
} ChargeContext;

static bool charge_ledger(void *pointer, Rho rho, GError **error)
{
    const ChargeContext *context = pointer;
    return privacy_ledger_charge(
        context->ledger, &(LedgerCharge){context->dataset, context->job, context->user, rho},
        error);
}

static void charge_context_free(void *pointer)
{
    ChargeContext *context = pointer;
    g_free(context->dataset);
    g_free(context->job);
    g_free(context->user);
    g_free(context);
}

static bool reject_request(GError **error)
{
    return error_set(
        error, ERROR_FORBIDDEN,
        "the site uses differential privacy, so it rejects uploads, streams and exact "
        "counts; only itemsets, rules, recommend and count are derived from a release");
}

static struct site__State *open_release_job(ServerCall *call, const struct _site__OpenJob *request,
                                            const Query *query, GError **error)
{
    const Agent *agent = call->context;
    g_autoptr(PrivateDataset) private_dataset =
        noisy_state_find_dataset(call, string_or_empty(request->dataset), error);
    if (private_dataset == nullptr || !allowlist_check_query(query, error) ||
        (g_strcmp0(request->operation, RELEASE_OPERATION) != 0 && !reject_request(error)) ||
        !privacy_ledger_check_remaining(agent->ledger, 1, error))
        return nullptr;
    g_autoptr(Budget) read_budget = budget_new(agent->config.max_memory_bytes, 0);
    server_call_cancel_on_disconnect(call, read_budget);
    g_autoptr(Snapshot) snapshot = private_dataset_read_all(private_dataset, read_budget, error);
    if (snapshot == nullptr)
        return nullptr;
    g_autoptr(Budget) budget = budget_new(agent->config.max_memory_bytes, 0);
    server_call_cancel_on_disconnect(call, budget);
    ChargeContext context = {agent->ledger, g_strdup(request->dataset), g_strdup(request->job),
                             g_strdup(request->user)};
    PrivacyAccount account = {charge_ledger, g_memdup2(&context, sizeof context),
                              charge_context_free,
                              privacy_ledger_get_terms(agent->ledger).release_rho};
    StepExecutor *job =
        noisy_job_new(private_dataset_get_group(private_dataset), snapshot, account, budget);
    return job_table_add(agent->jobs, string_or_empty(request->job), job, error)
               ? noisy_state_build(call, private_dataset)
               : nullptr;
}

static bool handle_open_job(ServerCall *call, const struct _site__OpenJob *request,
                            struct _site__OpenJobResponse *response, GError **error)
{
    return job_handlers_open_with(open_release_job, call, request, response, error);
}

/* Defines a handler of the operation `element` that returns an empty response. */
#define DEFINE_EMPTY_HANDLER(handler, element)                                                     \
    static bool handler(ServerCall *, const struct _site__##element *,                             \
                        struct _site__##element##Response *, GError **)                            \
    {                                                                                              \
        return true;                                                                               \
    }

DEFINE_EMPTY_HANDLER(handle_get_inventory, GetInventory)
DEFINE_EMPTY_HANDLER(handle_list_files, ListFiles)
DEFINE_EMPTY_HANDLER(handle_list_libraries, ListLibraries)
DEFINE_EMPTY_HANDLER(handle_describe_stream, DescribeStream)
DEFINE_EMPTY_HANDLER(handle_describe_streams, DescribeStreams)

static bool reject_operation(ServerCall *, const void *, void *, GError **error)
{
    return reject_request(error);
}

#define OPERATIONS(X)                                                                              \
    X(site, Step, job_handlers_run_step, .has_attachment = true, .is_continuation = true)          \
    X(site, Confirm, dataset_state_confirm_version, .audits_only_failures = true)                  \
    X(site, OpenJob, handle_open_job)                                                              \
    X(site, CloseJob, job_handlers_close, .is_continuation = true, .audits_only_failures = true)   \
    X(site, Describe, dataset_state_describe, .is_polled = true)                                   \
    X(site, Ping, job_handlers_handle_ping, .is_continuation = true, .audits_only_failures = true) \
    X(site, GetInventory, handle_get_inventory, .audits_only_failures = true)                      \
    X(site, ListFiles, handle_list_files, .audits_only_failures = true)                            \
    X(site, DescribeStream, handle_describe_stream, .audits_only_failures = true)                  \
    X(site, DescribeStreams, handle_describe_streams, .audits_only_failures = true)                \
    X(site, ListLibraries, handle_list_libraries, .audits_only_failures = true)

OPERATIONS(DEFINE_HANDLER_ADAPTER)

static const Operation operations[] = {
    OPERATION(site, RemoveFile, reject_operation),
    OPERATION(site, Collect, reject_operation, .has_attachment = true),
    OPERATION(site, EraseStream, reject_operation),
    OPERATION(site, AggregateWindow, reject_operation),
    OPERATIONS(OPERATION_TABLE_ENTRY){},
};

static const Operation put_operation = OPERATION(fm, Upload, reject_operation);

void noisy_service_install(Service *service)
{
    service->operations = operations;
    service->put_operation = &put_operation;
    service->write_metrics = nullptr;
}
