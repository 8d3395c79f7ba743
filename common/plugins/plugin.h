/*
 * common/plugins/plugin.h: one version of a plug-in, and a process that runs its site or merge
 * component.
 */
#pragma once

#include "common/plugins/plugin_child.h"
#include "common/process/subprocess.h"

typedef struct Plugin {
    char *name, *version;
    char *path;         /* Path of the shared library. */
    uint64_t timeout_s; /* CPU time limit for each component of a job. */
    /* Optional. A reference-counted descriptor of the library, shared by copies. */
    int *library_fd;
} Plugin;

[[nodiscard]] Plugin *plugin_new(const char *name, const char *version, const char *path,
                                 uint64_t timeout_s);
[[nodiscard]] Plugin *plugin_copy(const Plugin *plugin);
void plugin_free(Plugin *plugin);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plugin, plugin_free)

/*
 * Opens the plug-in's shared library, so that a job can still start a component after this plug-in
 * version has been removed.
 */
bool plugin_open_library(Plugin *plugin, GError **error);

/*
 * Reads the metadata of the library at `path` by loading the library in a child process. If
 * `description` is not nullptr, `*description` receives the summary and one line per parameter. The
 * returned Plugin has no time limit.
 */
Plugin *plugin_load(const char *path, GStrv *description, GError **error);

/*
 * A running plug-in component. Not thread-safe. Every failure records an error that names the
 * plug-in in the process's budget, which cancels the job.
 */
typedef struct {
    const Plugin *plugin;
    ChildProcess child;
    Buffer message;
    ByteReader in; /* The unread part of the last received message. */
} PluginProcess;

/*
 * Starts the component `role`. `plugin` must outlive `process`. Call plugin_process_clear() even on
 * failure.
 */
bool plugin_process_start(PluginProcess *process, const Plugin *plugin, PluginRole role,
                          Budget *budget);
void plugin_process_clear(PluginProcess *process);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PluginProcess, plugin_process_clear)

bool plugin_process_send(PluginProcess *process, const void *bytes, size_t size);

/*
 * Waits for a message from `process`, and returns the message kind. Returns PLUGIN_MESSAGE_FAILED
 * on any failure.
 */
PluginMessage plugin_process_receive(PluginProcess *process);

/*
 * Waits for a message from `process`. If the message is not of `kind`, records an error in the
 * budget and returns false.
 */
bool plugin_process_expect_message(PluginProcess *process, PluginMessage kind);

/*
 * Records ERROR_PROTOCOL for a malformed message from `process` in the budget, which cancels the
 * job. Returns false.
 */
bool plugin_process_reject_message(PluginProcess *process);
