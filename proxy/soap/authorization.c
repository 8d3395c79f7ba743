#include "proxy/soap/authorization.h"

#include "common/base/error.h"
#include "common/base/log.h"
#include "proxy/soap/proxy.h"

bool authorization_authenticate_user(ServerCall *call, const char *user, const char *password,
                                     GError **error)
{
    const Proxy *proxy = call->context;
    bool is_authenticated =
        accounts_authenticate(proxy->accounts, user, password, call->address, error);
    /*
     * An unknown user name is not logged, because it may be a password entered in the wrong field.
     */
    if (is_authenticated || accounts_has_user(proxy->accounts, user))
        call->user = user;
    if (!is_authenticated && (*error)->code == ERROR_UNAUTHORIZED)
        log_warning("authentication failed: wrong user name or password from %s", call->address);
    return is_authenticated;
}

bool authorization_check_operation(ServerCall *call, const Operation *operation, GError **error)
{
    const Proxy *proxy = call->context;
    bool is_poll = operation->is_long_poll || operation->request_type == SOAP_TYPE__fm__GetProgress;
    if (!accounts_check_rate_limit(proxy->accounts, call->user, is_poll, error))
        return false;
    switch (operation->permission) {
    case REQUIRES_ACCOUNT:
        return true;
    case REQUIRES_READ:
        return accounts_check_any_target(proxy->accounts, call->user, PERMISSION_READ, error);
    case REQUIRES_WRITE:
        return accounts_check_any_target(proxy->accounts, call->user, PERMISSION_WRITE, error);
    case REQUIRES_ADMIN:
        return accounts_check_any_target(proxy->accounts, call->user, PERMISSION_ADMINISTER, error);
    default:
        return accounts_check_administrator(proxy->accounts, call->user, error);
    }
}

bool authorization_can_read(const ServerCall *call, const char *dataset)
{
    const Proxy *proxy = call->context;
    return accounts_check_dataset(proxy->accounts, call->user, PERMISSION_READ, dataset, nullptr);
}

bool authorization_check_dataset(ServerCall *call, const char *name, Permission permission,
                                 GError **error)
{
    const Proxy *proxy = call->context;
    server_call_set_audit_subject(call, name, nullptr);
    return accounts_check_dataset(proxy->accounts, call->user, permission, name, error);
}

const Dataset *authorization_get_user_dataset(Accounts *accounts, const SiteRegistry *site_registry,
                                              const char *user, const char *name, GError **error)
{
    if (name != nullptr && !accounts_check_dataset(accounts, user, PERMISSION_READ, name, error))
        return nullptr;
    const GPtrArray *datasets = site_registry->datasets;
    g_autoptr(GPtrArray) readable_datasets = g_ptr_array_new();
    g_autoptr(GString) names = g_string_new(nullptr);
    for (guint i = 0; i < datasets->len; i++) {
        const Dataset *dataset = datasets->pdata[i];
        if (!accounts_check_dataset(accounts, user, PERMISSION_READ, dataset->name, nullptr))
            continue;
        g_string_append_printf(names, "%s%s", readable_datasets->len > 0 ? ", " : "",
                               dataset->name);
        g_ptr_array_add(readable_datasets, datasets->pdata[i]);
    }
    if (name == nullptr && readable_datasets->len == 0 &&
        !accounts_check_dataset(accounts, user, PERMISSION_READ, nullptr, nullptr)) {
        error_set(error, ERROR_FORBIDDEN, "user %s has no read permission on any dataset", user);
        return nullptr;
    }
    g_autoptr(GError) failure = nullptr;
    const Dataset *match =
        site_registry_find_dataset(&(SiteRegistry){.datasets = readable_datasets}, name, &failure);
    if (match == nullptr)
        error_set(error, failure->code, "%s; the proxy has %s", failure->message,
                  readable_datasets->len > 0 ? names->str : "none");
    return match;
}

const Dataset *authorization_get_dataset(ServerCall *call, const char *name, Permission permission,
                                         GError **error)
{
    const Proxy *proxy = call->context;
    if (name != nullptr && !authorization_check_dataset(call, name, permission, error))
        return nullptr;
    const Dataset *dataset =
        name != nullptr ? site_registry_find_dataset(proxy->site_registry, name, nullptr) : nullptr;
    if (dataset != nullptr)
        return dataset;
    dataset = authorization_get_user_dataset(proxy->accounts, proxy->site_registry, call->user,
                                             name, error);
    return dataset != nullptr && authorization_check_dataset(call, dataset->name, permission, error)
               ? dataset
               : nullptr;
}

Job *authorization_check_job(ServerCall *call, Job *job, GError **error)
{
    if (job != nullptr && !authorization_check_dataset(call, job->dataset, PERMISSION_READ, error))
        g_clear_pointer(&job, job_free);
    return job;
}

Job *authorization_fetch_job(ServerCall *call, const char *id, Buffer *out, GError **error)
{
    const Proxy *proxy = call->context;
    server_call_set_audit_job(call, id);
    return authorization_check_job(
        call, queue_fetch_result(proxy->queue, call->user, id != nullptr ? id : "", out, error),
        error);
}

static void flush_audit(void *audit)
{
    audit_flush(audit);
}

void authorization_flush_audit_on_end(ServerCall *call)
{
    server_call_take_ownership(call, ((const Proxy *)call->context)->audit, flush_audit);
}
