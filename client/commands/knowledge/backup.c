#include "client/commands/knowledge/backup.h"

#include <stdio.h>
#include <sys/stat.h>

#include "client/cli/diagnostics.h"
#include "client/cli/interrupt.h"
#include "client/commands/knowledge/knowledge_client.h"
#include "common/base/error.h"
#include "common/remote/proxy_client.h"
#include "common/soap/rpc_client.h"

enum { RESTART_TIMEOUT_S = 120, POLL_INTERVAL_US = 20000 };

static ProxyClient *create_client(const Arguments *arguments, Budget *budget, GError **error)
{
    interrupt_install_handlers(budget);
    if (arguments->n_operands == 1)
        return proxy_client_new(arguments->settings[OPTION_CONFIG], error);
    error_set(error, ERROR_BAD_REQUEST, "expected exactly one backup file");
    return nullptr;
}

bool backup_run(const Arguments *arguments, GError **error)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(ProxyClient) client = create_client(arguments, budget, error);
    g_autoptr(ClientCall) call =
        client != nullptr ? proxy_client_begin_call(client, budget, error) : nullptr;
    struct _fm__BackUpPacked request = {};
    const struct _fm__BackUpPackedResponse *response =
        CLIENT_CALL_INVOKE(call, fm__BackUpPacked, &request, error);
    g_auto(Buffer) backup = {.budget = budget};
    /*
     * The backup contains every user's results, so only the file's owner may read the backup file.
     */
    umask(S_IRWXG | S_IRWXO);
    if (response == nullptr ||
        !client_call_receive_attachment(call, response->backup, &backup, error) ||
        !output_write_and_sync(arguments->operands[0], &backup, error))
        return false;
    g_autofree char *size = g_format_size_full(backup.size, G_FORMAT_SIZE_IEC_UNITS);
    diagnostics_print("backed up %s", size);
    return true;
}

static bool is_restore_complete(ProxyClient *client, Budget *budget)
{
    g_autoptr(ClientCall) call = proxy_client_begin_call(client, budget, nullptr);
    struct _fm__GetRestoreState request = {};
    const struct _fm__GetRestoreStateResponse *response =
        CLIENT_CALL_INVOKE(call, fm__GetRestoreState, &request, nullptr);
    return response != nullptr && response->pending == xsd__boolean__false_;
}

static bool send_backup(ProxyClient *client, Budget *budget, const char *path, GError **error)
{
    g_auto(Buffer) backup = {.budget = budget};
    g_autoptr(ClientCall) call = knowledge_client_read_file(path, &backup, error)
                                     ? proxy_client_begin_call(client, budget, error)
                                     : nullptr;
    if (call == nullptr)
        return false;
    struct _fm__RestorePacked request = {
        channel_attach(client_call_get_channel(call), backup.data, backup.size)};
    return CLIENT_CALL_INVOKE(call, fm__RestorePacked, &request, error) != nullptr;
}

bool backup_restore(const Arguments *arguments, GError **error)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(ProxyClient) client = create_client(arguments, budget, error);
    if (client == nullptr || !send_backup(client, budget, arguments->operands[0], error))
        return false;
    int64_t deadline_us = g_get_monotonic_time() + (int64_t)RESTART_TIMEOUT_S * G_USEC_PER_SEC;
    for (; !is_restore_complete(client, budget); g_usleep(POLL_INTERVAL_US)) {
        if (!budget_check(budget, error))
            return false;
        if (g_get_monotonic_time() > deadline_us)
            return error_set(error, ERROR_UNREACHABLE,
                             "the proxy has accepted the backup, but has not restarted from it "
                             "within %d s; see its log",
                             RESTART_TIMEOUT_S);
    }
    diagnostics_print("restored; the previous knowledge base, processes and watches are in "
                      "replaced.backup, in the proxy's state directory");
    return true;
}
