#include "proxy/knowledge/backup_handlers.h"

#include "common/base/log.h"
#include "common/daemon/daemon.h"
#include "proxy/knowledge/backup.h"
#include "proxy/knowledge/knowledge_service.h"
#include "proxy/knowledge/restore.h"
#include "proxy/soap/proxy.h"

bool backup_handlers_create_backup(ServerCall *call,
                                   [[maybe_unused]] const struct _fm__BackUpPacked *request,
                                   struct _fm__BackUpPackedResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    g_autoptr(Budget) budget = runner_new_budget(proxy->runner);
    g_auto(Buffer) backup = {.budget = budget};
    if (!backup_create(proxy->knowledge_service->state_directory, nullptr, &backup, error))
        return false;
    log_write(LOG_LEVEL_INFO, (LogFields){.user = call->user}, "%s created a backup of %zu bytes",
              call->user, backup.size);
    response->backup = server_call_attach(call, &backup);
    return true;
}

static void restart_daemon([[maybe_unused]] void *unused)
{
    daemon_restart();
}

bool backup_handlers_restore(ServerCall *call, const struct _fm__RestorePacked *request,
                             [[maybe_unused]] struct _fm__RestorePackedResponse *response,
                             GError **error)
{
    const Proxy *proxy = call->context;
    g_autoptr(Budget) budget = runner_new_budget(proxy->runner);
    g_auto(Buffer) backup = {.budget = budget};
    if (!server_call_receive_attachment(call, request->backup, &backup, error) ||
        !restore_prepare(proxy->knowledge_service->state_directory, &backup, error))
        return false;
    log_write(LOG_LEVEL_INFO, (LogFields){.user = call->user},
              "%s is restoring a backup of %zu bytes", call->user, backup.size);
    server_call_take_ownership(call, nullptr, restart_daemon);
    return true;
}

bool backup_handlers_get_restore_state(ServerCall *call,
                                       [[maybe_unused]] const struct _fm__GetRestoreState *request,
                                       struct _fm__GetRestoreStateResponse *response,
                                       [[maybe_unused]] GError **error)
{
    const KnowledgeService *knowledge_service = ((const Proxy *)call->context)->knowledge_service;
    response->pending =
        soap_types_from_bool(restore_is_pending(knowledge_service->state_directory));
    return true;
}
