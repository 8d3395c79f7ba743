#include "client/deployment/node.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/process/pid_file.h"

enum { POLL_INTERVAL_US = 2000, START_TIMEOUT_S = 60, STOP_TIMEOUT_S = 10 };

char *node_build_path(const char *root_directory, const char *site, const char *file_name)
{
    if (site == nullptr)
        return g_build_filename(root_directory, "proxy", file_name, nullptr);
    /* A site name may come from the data, so it is escaped to prevent path traversal. */
    bool is_reserved =
        *site == '.' || strcmp(site, "proxy") == 0 || strcmp(site, "client.conf") == 0;
    g_autoptr(GString) directory = g_string_new(nullptr);
    for (const char *cursor = site; *cursor != '\0'; cursor++) {
        if (*cursor == '/' || *cursor == '%' || (cursor == site && is_reserved))
            g_string_append_printf(directory, "%%%02X", (unsigned)*cursor);
        else
            g_string_append_c(directory, *cursor);
    }
    return g_build_filename(root_directory, directory->str, file_name, nullptr);
}

char *node_build_config_path(const char *root_directory, const char *site)
{
    return node_build_path(root_directory, site, site != nullptr ? "agent.conf" : "proxy.conf");
}

char *node_build_worker_path(const char *site_directory, unsigned worker, const char *file_name)
{
    g_autofree char *name = g_strdup_printf("worker-%u", worker);
    return g_build_filename(site_directory, name, file_name, nullptr);
}

unsigned node_count_workers(const char *site_directory)
{
    for (unsigned n_workers = 0;; n_workers++) {
        g_autofree char *directory = node_build_worker_path(site_directory, n_workers + 1, nullptr);
        if (!g_file_test(directory, G_FILE_TEST_IS_DIR))
            return n_workers;
    }
}

static char *build_node_file_path(const char *root_directory, Node node, const char *file_name)
{
    g_autofree char *directory = node_build_path(root_directory, node.site, nullptr);
    return node.worker > 0 ? node_build_worker_path(directory, node.worker, file_name)
                           : g_build_filename(directory, file_name, nullptr);
}

static void detach_from_terminal([[maybe_unused]] void *unused)
{
    setsid();
}

static bool spawn_daemon(const char *root_directory, Node node, GPid *child_pid, GError **error)
{
    g_autofree char *executable_path = g_file_read_link("/proc/self/exe", error);
    if (executable_path == nullptr)
        return false;
    g_autofree char *program_directory = g_path_get_dirname(executable_path);
    g_autofree char *program = g_build_filename(
        program_directory, node.site != nullptr ? "fedmine-agent" : "fedmine-proxy", nullptr);
    g_autofree char *config_path = node_build_config_path(root_directory, node.site);
    g_autofree char *pid_path = build_node_file_path(root_directory, node, "pid");
    g_autofree char *log_path = build_node_file_path(root_directory, node, "log");
    char *argv[] = {program, "worker", "--config", config_path, "--pid-file", pid_path, nullptr};
    char **arguments = node.worker > 0 ? argv : argv + 1;
    arguments[0] = program;
    int log_fd = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log_fd < 0)
        return error_set(error, ERROR_IO, "cannot write %s: %s", log_path, g_strerror(errno));
    bool is_started =
        g_spawn_async_with_fds("/", arguments, nullptr, G_SPAWN_DO_NOT_REAP_CHILD,
                               detach_from_terminal, nullptr, child_pid, -1, log_fd, log_fd, error);
    close(log_fd);
    return is_started;
}

static bool set_startup_exit_error(const char *root_directory, Node node, int status,
                                   GError **error)
{
    g_autofree char *log_path = build_node_file_path(root_directory, node, "log");
    if (WIFSIGNALED(status))
        return error_set(error, ERROR_INTERNAL,
                         "the daemon was terminated during startup: %s (see %s)",
                         g_strsignal(WTERMSIG(status)), log_path);
    g_autofree char *log_text = nullptr;
    if (!g_file_get_contents(log_path, &log_text, nullptr, error))
        return false;
    const char *last_newline = strrchr(g_strchomp(log_text), '\n');
    return error_set(error, ERROR_BAD_CONFIG, "%s (see %s)",
                     last_newline != nullptr ? last_newline + 1 : log_text, log_path);
}

/*
 * Performs one startup step for `node`: spawns the daemon, or checks whether the daemon is ready or
 * has exited. `*child_pid` is zero until this function has spawned the daemon.
 */
static bool poll_daemon_startup(const char *root_directory, Node node, GPid *child_pid,
                                bool *is_ready, GError **error)
{
    g_autofree char *pid_path = build_node_file_path(root_directory, node, "pid");
    if (pid_file_get_lock_owner(pid_path, is_ready) != 0)
        return true;
    if (*child_pid == 0)
        return spawn_daemon(root_directory, node, child_pid, error);
    int status = 0;
    return waitpid(*child_pid, &status, WNOHANG) == 0 ||
           set_startup_exit_error(root_directory, node, status, error);
}

bool nodes_start(const char *root_directory, const GArray *nodes, unsigned *n_started,
                 GError **error)
{
    g_autofree GPid *child_pids = g_new0(GPid, nodes->len);
    g_autofree bool *has_node_failed = g_new0(bool, nodes->len);
    bool ok = true;
    int64_t deadline_us = g_get_monotonic_time() + START_TIMEOUT_S * (int64_t)G_USEC_PER_SEC;
    /*
     * After a failure the remaining nodes are still awaited, because a daemon without a pid file
     * could not be stopped.
     */
    for (bool is_finished = false; !is_finished; g_usleep(POLL_INTERVAL_US)) {
        is_finished = true;
        for (guint i = 0; i < nodes->len; i++) {
            Node node = g_array_index(nodes, Node, i);
            GError **first_error = ok ? error : nullptr;
            bool is_ready = false;
            if (has_node_failed[i])
                continue;
            has_node_failed[i] =
                !poll_daemon_startup(root_directory, node, &child_pids[i], &is_ready,
                                     first_error) ||
                !(is_ready || g_get_monotonic_time() < deadline_us ||
                  error_set(first_error, ERROR_UNREACHABLE, "the %s did not start within %d s",
                            node.site == nullptr ? "proxy"
                            : node.worker > 0    ? "worker"
                                                 : "agent",
                            START_TIMEOUT_S));
            if (has_node_failed[i])
                error_set_site(first_error, node.site);
            ok &= !has_node_failed[i];
            is_finished &= is_ready || has_node_failed[i];
        }
    }
    for (guint i = 0; i < nodes->len; i++)
        *n_started += child_pids[i] != 0;
    return ok;
}

/*
 * Sends `signal_number` to the processes that lock the pid files in `pid_paths`, and returns the
 * number of such processes. If `signal_number` is 0, no signal is sent.
 */
static unsigned signal_daemons(const GPtrArray *pid_paths, int signal_number)
{
    unsigned daemon_count = 0;
    for (guint i = 0; i < pid_paths->len; i++) {
        pid_t pid = pid_file_get_lock_owner(pid_paths->pdata[i], nullptr);
        if (pid != 0 && signal_number != 0)
            kill(pid, signal_number);
        daemon_count += pid != 0;
    }
    return daemon_count;
}

static bool await_daemon_exits(const GPtrArray *pid_paths)
{
    int64_t deadline_us = g_get_monotonic_time() + STOP_TIMEOUT_S * (int64_t)G_USEC_PER_SEC;
    while (signal_daemons(pid_paths, 0) > 0) {
        if (g_get_monotonic_time() > deadline_us)
            return false;
        g_usleep(POLL_INTERVAL_US);
    }
    return true;
}

bool nodes_stop(const GPtrArray *pid_paths, unsigned *n_stopped, GError **error)
{
    *n_stopped = signal_daemons(pid_paths, SIGINT);
    signal_daemons(pid_paths, SIGCONT);
    if (!await_daemon_exits(pid_paths)) {
        signal_daemons(pid_paths, SIGKILL);
        if (!await_daemon_exits(pid_paths))
            return error_set(error, ERROR_IO, "%u daemons did not exit after SIGKILL",
                             signal_daemons(pid_paths, 0));
    }
    for (guint i = 0; i < pid_paths->len; i++)
        unlink(pid_paths->pdata[i]);
    return true;
}
