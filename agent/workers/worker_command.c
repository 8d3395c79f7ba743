#include "agent/workers/worker_command.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "agent/workers/worker_thread.h"
#include "common/base/budget.h"
#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/memory_pool.h"
#include "common/base/parallel.h"
#include "common/daemon/daemon.h"
#include "common/process/pid_file.h"

static void wait_for_termination(int signal_fd)
{
    struct signalfd_siginfo signal_info;
    while (read(signal_fd, &signal_info, sizeof signal_info) == sizeof signal_info &&
           signal_info.ssi_signo != SIGINT && signal_info.ssi_signo != SIGTERM)
        continue;
}

static bool run_worker_threads(const WorkerSettings *settings, const char *pid_path, GError **error)
{
    int signal_fd = daemon_prepare_process();
    int pid_fd = pid_path != nullptr ? pid_file_lock(pid_path, error) : 0;
    if (pid_fd < 0)
        return false;
    unsigned n_threads =
        parallel_get_thread_count((unsigned)MIN(settings->thread_count, PARALLEL_MAX_THREADS));
    memory_pool_configure(settings->max_memory_bytes);
    g_autoptr(GPtrArray) workers =
        g_ptr_array_new_with_free_func((GDestroyNotify)worker_thread_free);
    while (workers->len < n_threads) {
        WorkerThread *worker =
            worker_thread_start(settings, memory_pool_get_capacity() / n_threads, error);
        if (worker == nullptr)
            return false;
        g_ptr_array_add(workers, worker);
    }
    if (pid_path != nullptr && !pid_file_write_pid(pid_fd, error))
        return false;
    log_info("a worker with %u thread%s serves pool %s at %s", n_threads, n_threads == 1 ? "" : "s",
             settings->pool, settings->url);
    wait_for_termination(signal_fd);
    bool is_authorized = true;
    for (guint i = 0; i < workers->len; i++)
        is_authorized &= worker_thread_stop(workers->pdata[i]);
    return is_authorized || error_set(error, ERROR_UNAUTHORIZED,
                                      "the NATS broker %s has closed the connection; check the "
                                      "worker's credentials",
                                      settings->url);
}

static void override_setting(ConfigFile *file, const char *key, const char *value)
{
    if (value != nullptr)
        config_file_set(file, "workers", key, value);
}

static bool run_worker(const Invocation *invocation, GError **error)
{
    const char *path = invocation_get_value(invocation, "config");
    const char *url = invocation_get_value(invocation, "nats");
    const char *pool = invocation_get_value(invocation, "pool");
    if (path == nullptr && (url == nullptr || pool == nullptr))
        return error_set(error, ERROR_BAD_REQUEST,
                         "specify --config FILE, or --nats URL and --pool NAME");
    g_autoptr(ConfigFile) file =
        path != nullptr ? config_file_read(path, error) : config_file_new("options");
    if (file == nullptr)
        return false;
    override_setting(file, "url", url);
    override_setting(file, "pool", pool);
    override_setting(file, "threads", invocation_get_value(invocation, "threads"));
    g_auto(WorkerSettings) settings = {0};
    return worker_settings_read(&settings, file, error) &&
           run_worker_threads(&settings, invocation_get_value(invocation, "pid-file"), error);
}

static const Option options[] = {
    {"config", "FILE",
     .help = "Configuration file with a [workers] section, which may contain credentials"},
    {"nats", "URL", .help = "Broker URL; overrides url in the file"},
    {"pool", "NAME", .help = "Name of the agent's pool; overrides pool in the file"},
    {"threads", "N", .help = "Number of concurrent tasks (default: one per core)"},
    {"pid-file", "FILE", .help = "Lock this file, and write the process id to it once ready"},
    {0},
};

const Command worker_command = {
    .name = "worker",
    .summary = "Count buckets for an agent whose datasets are too large for one machine",
    .usage = "--config FILE [options]\n--nats URL --pool NAME [options]",
    .examples = "  fedmine-agent worker --config worker.conf\n"
                "  fedmine-agent worker --nats nats://127.0.0.1:4222 --pool north --threads 1\n",
    .options = options,
    .invoke = run_worker,
};
