/*
 * common/daemon/daemon.h: a daemon's lifecycle: command line, startup, signal handling and
 * shutdown.
 */
#pragma once

#include "common/cli/command.h"
#include "common/soap/server.h"

typedef struct {
    /* The section kinds of the configuration file, including [server]. */
    const SectionKind *sections;
    /*
     * Optional. Completes the operations that the last run left unfinished in the state directory.
     * Not called for --check.
     */
    bool (*recover_state)(ConfigFile *config, GError **error);
    /*
     * Reads the sections other than [server] and fills `service`. Must set `service->context`,
     * which is passed to stop(), even on failure.
     */
    bool (*start)(ConfigFile *config, Service *service, GError **error);
    void (*stop)(void *context);
} Daemon;

/* The options and the implementation of the Command that runs the server. */
extern const Option daemon_options[];
bool daemon_run(const Daemon *daemon, const Invocation *invocation, GError **error);

/*
 * Configures the allocator, file limit and signal mask, and returns a signalfd for the signals that
 * a daemon handles. Must be called before any thread starts.
 */
int daemon_prepare_process(void);

/*
 * Reads a daemon's configuration file and its [server] section. The caller must clear `settings` on
 * success and on failure.
 */
ConfigFile *daemon_read_config(const SectionKind *sections, const char *path,
                               ServerSettings *settings, GError **error);

/* Returns the daemon's state directory, for use in Daemon.start. Free the result with g_free(). */
char *daemon_get_state_directory(ConfigFile *config);

/* Restarts the service within this process, with the current configuration. */
void daemon_restart(void);
