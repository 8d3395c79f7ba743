#include "common/daemon/daemon.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/process/pid_file.h"
#include "common/storage/disk_reserve.h"
#include "common/storage/state_directory.h"

#define RESTART_SIGNAL SIGUSR1

/* The state that persists across restarts of the service. */
typedef struct {
    const Daemon *daemon;
    const char *pid_path;
    bool is_config_check;
    int signal_fd, pid_fd;
    ConfigFile *initial_config;  /* The configuration at process startup. */
    ConfigFile *reloaded_config; /* The configuration of the last successful reload, or nullptr. */
    ServerSettings settings;
    bool has_written_pid, should_restart;
} DaemonProcess;

int daemon_prepare_process(void)
{
    struct rlimit open_file_limit;
    if (getrlimit(RLIMIT_NOFILE, &open_file_limit) == 0) {
        open_file_limit.rlim_cur = open_file_limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &open_file_limit);
    }
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, RESTART_SIGNAL);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

ConfigFile *daemon_read_config(const SectionKind *sections, const char *path,
                               ServerSettings *settings, GError **error)
{
    g_autoptr(ConfigFile) config = config_file_read(path, error);
    return config != nullptr && settings_check_sections(config, sections, error) &&
                   settings_read_unnamed_section(server_settings, config, "server", settings,
                                                 error) &&
                   log_parse_level(settings->log_level_name, &settings->log_level, error)
               ? g_steal_pointer(&config)
               : nullptr;
}

static void reload_config(DaemonProcess *process, Server *server, const Service *service)
{
    g_autoptr(GError) error = nullptr;
    ServerSettings settings = {0};
    g_autoptr(ConfigFile) config = daemon_read_config(
        process->daemon->sections, process->initial_config->path, &settings, &error);
    if (config != nullptr && service->reload(service->context, config, &error)) {
        server_set_limits(server, &settings);
        log_set_level(settings.log_level);
        g_autofree char *restart_required_settings = settings_list_restart_changes(
            process->initial_config, config, process->daemon->sections);
        log_info("reloaded the configuration%s%s",
                 *restart_required_settings != '\0' ? "; restart to change " : "",
                 restart_required_settings);
        config_file_free(process->reloaded_config);
        process->reloaded_config = g_steal_pointer(&config);
    } else {
        log_error("configuration reload failed, and the settings are unchanged: %s",
                  error->message);
    }
    audit_write(service->audit, &(AuditEntry){.action = "reload", .failure = error});
    settings_clear(server_settings, &settings);
}

/*
 * Runs the server and handles signals. The first SIGTERM starts draining; a second SIGTERM, or
 * SIGINT, stops immediately.
 */
static void run_signal_loop(DaemonProcess *process, Server *server, const Service *service)
{
    bool is_draining = false;
    struct signalfd_siginfo signal_info;
    while (server_run(server, process->signal_fd) &&
           read(process->signal_fd, &signal_info, sizeof signal_info) == sizeof signal_info) {
        if (signal_info.ssi_signo != SIGHUP && service->prepare_stop != nullptr)
            service->prepare_stop(service->context);
        if (signal_info.ssi_signo == SIGHUP) {
            reload_config(process, server, service);
        } else if (signal_info.ssi_signo == SIGTERM && !is_draining) {
            server_drain(server);
            log_info("%s is draining", g_get_prgname());
            is_draining = true;
        } else {
            process->should_restart = signal_info.ssi_signo == RESTART_SIGNAL && !is_draining;
            return;
        }
    }
}

static bool run_server(DaemonProcess *process, const Service *service, GError **error)
{
    g_autoptr(Server) server = server_new(&process->settings, service, error);
    if (server == nullptr || process->is_config_check)
        return server != nullptr;
    bool should_write_pid = process->pid_path != nullptr && !process->has_written_pid;
    if (!server_listen(server, error) ||
        (service->start_threads != nullptr && !service->start_threads(service->context, error)) ||
        (should_write_pid && !pid_file_write_pid(process->pid_fd, error)))
        return false;
    process->has_written_pid = true;
    log_info("%s listens on %s", g_get_prgname(), process->settings.listen);
    ServerSettings reloaded_settings = {0};
    if (process->reloaded_config != nullptr &&
        settings_read_unnamed_section(server_settings, process->reloaded_config, "server",
                                      &reloaded_settings, nullptr))
        server_set_limits(server, &reloaded_settings);
    settings_clear(server_settings, &reloaded_settings);
    run_signal_loop(process, server, service);
    server_stop(server);
    log_info("%s has stopped", g_get_prgname());
    return true;
}

void daemon_restart(void)
{
    kill(getpid(), RESTART_SIGNAL);
}

/*
 * Locks the pid file and then runs recovery, so that neither --check nor a second daemon modifies
 * the state of a running daemon.
 */
static bool lock_and_recover_state(DaemonProcess *process, GError **error)
{
    if (process->is_config_check) {
        state_directory_begin_inspection();
        return true;
    }
    if (process->pid_path != nullptr && !process->has_written_pid &&
        (process->pid_fd = pid_file_lock(process->pid_path, error)) < 0)
        return false;
    if (state_directory_get_role() != STATE_ROLE_OWNER &&
        !state_directory_lock(process->settings.state, error))
        return false;
    disk_reserve_prepare(process->settings.state);
    return process->daemon->recover_state == nullptr ||
           process->daemon->recover_state(process->initial_config, error);
}

static bool run_daemon(DaemonProcess *process, const char *config_path, GError **error)
{
    const Daemon *daemon = process->daemon;
    process->initial_config =
        daemon_read_config(daemon->sections, config_path, &process->settings, error);
    bool ok = process->initial_config != nullptr;
    if (ok)
        log_set_level(process->settings.log_level);
    for (bool should_start = ok; should_start; should_start = ok && process->should_restart) {
        Service service = {0};
        process->should_restart = false;
        ok = lock_and_recover_state(process, error) &&
             daemon->start(process->initial_config, &service, error) &&
             (process->reloaded_config == nullptr ||
              service.reload(service.context, process->reloaded_config, error)) &&
             run_server(process, &service, error);
        if (service.context != nullptr)
            daemon->stop(service.context);
    }
    settings_clear(server_settings, &process->settings);
    config_file_free(process->initial_config);
    config_file_free(process->reloaded_config);
    return ok;
}

const Option daemon_options[] = {
    {"config", "FILE", "The configuration file", .is_required = true},
    {"pid-file", "FILE", .help = "Lock this file, and write the process id to it once ready"},
    {"check", nullptr, .help = "Check the configuration and exit"},
    {0},
};

bool daemon_run(const Daemon *daemon, const Invocation *invocation, GError **error)
{
    DaemonProcess process = {daemon, invocation_get_value(invocation, "pid-file"),
                             invocation_get_value(invocation, "check") != nullptr,
                             .signal_fd = daemon_prepare_process()};
    return run_daemon(&process, invocation_get_value(invocation, "config"), error);
}

char *daemon_get_state_directory(ConfigFile *config)
{
    /* Errors are ignored, because run_daemon() has already validated the [server] section. */
    ServerSettings settings = {0};
    settings_read_unnamed_section(server_settings, config, "server", &settings, nullptr);
    char *directory = g_steal_pointer(&settings.state);
    settings_clear(server_settings, &settings);
    return directory;
}
