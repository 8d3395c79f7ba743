#include "proxy/handlers/read_audit.h"

#include "common/base/error.h"
#include "proxy/soap/proxy.h"

/*
 * Checks that the caller may read the audit entries of `dataset`, which requires administering it,
 * or the entire audit log if `dataset` is nullptr.
 */
static bool check_read_permission(const ServerCall *call, const char *dataset, GError **error)
{
    Accounts *accounts = ((const Proxy *)call->context)->accounts;
    if (dataset != nullptr)
        return accounts_check_dataset(accounts, call->user, PERMISSION_ADMINISTER, dataset, error);
    return accounts_check_administrator(accounts, call->user, nullptr) ||
           error_set(
               error, ERROR_FORBIDDEN,
               "%s may not read the whole audit log; specify a dataset that the user administers",
               call->user);
}

static struct fm__AuditEntry entry_to_soap(const char *const *cells)
{
    return (struct fm__AuditEntry){.time = (char *)cells[AUDIT_TIME],
                                   .user = (char *)cells[AUDIT_USER],
                                   .address = (char *)cells[AUDIT_ADDRESS],
                                   .action = (char *)cells[AUDIT_ACTION],
                                   .subject = (char *)cells[AUDIT_SUBJECT],
                                   .job = (char *)cells[AUDIT_JOB],
                                   .outcome = (char *)cells[AUDIT_OUTCOME],
                                   .times = g_ascii_strtoll(cells[AUDIT_REPEAT_COUNT], nullptr, 10),
                                   .bytes = g_ascii_strtoll(cells[AUDIT_BYTES], nullptr, 10),
                                   .detail = (char *)cells[AUDIT_DETAIL]};
}

bool read_audit(ServerCall *call, const struct _fm__ReadAudit *request,
                struct _fm__ReadAuditResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    AuditFilter filter = {request->user, request->dataset, request->since,
                          request->last != nullptr ? *request->last : AUDIT_DEFAULT_MAX_ROWS};
    server_call_set_audit_subject(call, request->dataset, nullptr);
    Budget *budget = server_call_take_ownership(call, runner_new_budget(proxy->runner),
                                                (GDestroyNotify)budget_unref);
    DataTable *table = check_read_permission(call, request->dataset, error)
                           ? audit_read(proxy->audit, &filter, budget, error)
                           : nullptr;
    if (table == nullptr)
        return false;
    server_call_take_ownership(call, table, (GDestroyNotify)data_table_free);
    size_t n_rows = data_table_count_rows(table);
    response->entry = server_call_take_ownership(
        call, budget_alloc(budget, n_rows, sizeof *response->entry), budget_free);
    for (size_t i = 0; response->entry != nullptr && i < n_rows; i++)
        response->entry[response->__sizeentry++] = entry_to_soap(data_table_get_row(table, i));
    return budget_check(budget, error);
}
