#include "common/knowledge/xpath.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/error.h"
#include "common/knowledge/import_export.h"
#include "common/knowledge/xpath_worker.h"
#include "common/process/subprocess.h"

enum { MAX_EXPRESSION_BYTES = 64 << 10, MAX_WORKERS = 4 };

static bool start_worker(ChildProcess *worker, const char *path, const char *expression,
                         XpathLimits limits, Budget *budget, GError **error)
{
    g_autofree char *timeout_argument = g_strdup_printf("%" G_GUINT64_FORMAT, limits.timeout_s);
    g_autofree char *memory_argument = g_strdup_printf("%" G_GUINT64_FORMAT, limits.memory_bytes);
    g_autofree char *path_variable = g_strconcat(XPATH_WORKER_PATH "=", path, nullptr);
    g_autofree char *expression_variable =
        g_strconcat(XPATH_WORKER_EXPRESSION "=", expression, nullptr);
    return subprocess_start(
        worker, (const char *[]){XPATH_WORKER_ARGUMENT, timeout_argument, memory_argument, nullptr},
        (const char *[]){path_variable, expression_variable, nullptr}, -1, budget, error);
}

static DataTable *parse_worker_reply(int wait_status, const Buffer *reply, XpathLimits limits,
                                     GError **error)
{
    ByteReader in = byte_reader_from_bytes(reply->data, reply->size);
    int exit_code = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : -1;
    g_autofree char *formatted_memory_limit =
        g_format_size_full(limits.memory_bytes, G_FORMAT_SIZE_IEC_UNITS);
    if (exit_code == EXIT_SUCCESS)
        return data_table_unpack(&in, reply->budget, error);
    if (exit_code == XPATH_WORKER_REJECTED)
        error_set(error, ERROR_BAD_REQUEST, "XPath: %s", byte_reader_read_string(&in));
    else if (exit_code == XPATH_WORKER_OUT_OF_MEMORY)
        error_set(error, ERROR_MEMORY_LIMIT,
                  "the XPath query exceeds the memory limit of %s (xpath-memory); query one "
                  "container or version, or only the latest",
                  formatted_memory_limit);
    else if (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGALRM)
        error_set(error, ERROR_RESULT_LIMIT,
                  "the XPath query exceeds the time limit of %" G_GUINT64_FORMAT
                  " s (xpath-timeout); narrow the query, or avoid // inside a predicate",
                  limits.timeout_s);
    else
        error_set(error, ERROR_INTERNAL, "the XPath worker failed with status %d", wait_status);
    return nullptr;
}

static DataTable *evaluate_in_worker(Transaction *transaction, VersionScope scope,
                                     const char *expression, XpathLimits limits, Budget *budget,
                                     GError **error)
{
    ChildProcess worker;
    if (!start_worker(&worker, scope.version_ref->path, expression, limits, budget, error))
        return nullptr;
    /*
     * If the worker disconnects early, its exit status is more informative than the local write
     * error.
     */
    g_autoptr(GError) failure = nullptr;
    if (!import_export_write_xml(transaction, scope, (ByteSink){subprocess_write, &worker},
                                 &failure) &&
        worker.is_disconnected)
        g_clear_error(&failure);
    shutdown(worker.socket, SHUT_WR);
    g_auto(Buffer) reply = {.budget = budget};
    if (failure == nullptr)
        subprocess_read_all(&worker, &reply, &failure);
    int wait_status = subprocess_finish(&worker);
    if (failure == nullptr)
        return parse_worker_reply(wait_status, &reply, limits, error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return nullptr;
}

DataTable *xpath_query(Transaction *transaction, VersionScope scope, const char *expression,
                       XpathLimits limits, Budget *budget, GError **error)
{
    static _Atomic unsigned n_workers;
    if (expression == nullptr || strlen(expression) > MAX_EXPRESSION_BYTES) {
        error_set(error, ERROR_BAD_REQUEST, "specify an XPath expression of at most 64 KiB");
        return nullptr;
    }
    DataTable *matches = nullptr;
    if (++n_workers > MAX_WORKERS)
        error_set(error, ERROR_BUSY,
                  "the limit of %d concurrent XPath queries is reached; retry later", MAX_WORKERS);
    else if (version_store_check_exists(transaction, scope.version_ref, error))
        matches = evaluate_in_worker(transaction, scope, expression, limits, budget, error);
    n_workers--;
    return matches;
}
