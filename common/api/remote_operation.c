#include "common/api/remote_operation.h"

#include "common/api/handles.h"
#include "common/base/error.h"

static void add_note(void *notes, const char *note)
{
    g_ptr_array_add(notes, g_strdup(note));
}

bool remote_operation_begin(RemoteOperation *operation, const FedmineConnection *connection,
                            FedmineTask *task)
{
    *operation = (RemoteOperation){.budget = (Budget *)task,
                                   .notes = g_ptr_array_new_with_free_func(g_free)};
    operation->client = proxy_client_new_child((const ProxyClient *)connection, &operation->cause);
    if (operation->client != nullptr)
        proxy_client_set_note_handler(operation->client, (NoteHandler){add_note, operation->notes});
    return operation->client != nullptr;
}

bool remote_operation_finish(RemoteOperation *operation, FedmineError **error)
{
    /* The notes of a failed operation state what it has completed, and how to resume it. */
    for (guint i = 0; operation->cause != nullptr && i < operation->notes->len; i++) {
        g_autofree char *message = operation->cause->message;
        operation->cause->message = g_strjoin("\n", message, operation->notes->pdata[i], nullptr);
    }
    proxy_client_free(operation->client);
    g_ptr_array_unref(operation->notes);
    return api_export_error(operation->cause, nullptr, error);
}

FedmineTable *remote_operation_finish_with_table(RemoteOperation *operation, DataTable *data_table,
                                                 FedmineError **error)
{
    FedmineTable *table = nullptr;
    if (data_table != nullptr && budget_check(operation->budget, &operation->cause))
        table = g_memdup2(&(FedmineTable){data_table, g_ptr_array_ref(operation->notes)},
                          sizeof *table);
    else
        data_table_free(data_table);
    remote_operation_finish(operation, error);
    return table;
}

FedmineResult *remote_operation_finish_with_result(RemoteOperation *operation,
                                                   QueryResult *query_result, FedmineError **error)
{
    FedmineResult *result =
        query_result != nullptr ? api_result_new(query_result, false, &operation->cause) : nullptr;
    if (result != nullptr)
        result->is_remote = true;
    remote_operation_finish(operation, error);
    return result;
}

bool remote_operation_check_options(const char *const *options, GError **error)
{
    guint length = options != nullptr ? g_strv_length((GStrv)options) : 0;
    return length % 2 == 0 ||
           error_set(error, ERROR_BAD_REQUEST, "%s: the option has no value", options[length - 1]);
}
