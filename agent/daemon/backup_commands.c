#include "agent/daemon/backup_commands.h"

#include <stdio.h>

#include "agent/backup/site_backup.h"
#include "agent/backup/site_restore.h"
#include "agent/daemon/agent_config.h"
#include "common/daemon/daemon.h"
#include "common/storage/state_directory.h"

/*
 * Returns the state directory that is set in the --config file. The caller frees the path with
 * g_free().
 */
static char *read_state_setting(const Invocation *invocation, GError **error)
{
    g_autoptr(ConfigFile) file =
        agent_config_read_file(invocation_get_value(invocation, "config"), error);
    return file != nullptr ? daemon_get_state_directory(file) : nullptr;
}

static bool run_backup(const Invocation *invocation, GError **error)
{
    state_directory_begin_inspection();
    g_autofree char *state_directory = read_state_setting(invocation, error);
    if (state_directory == nullptr || !site_restore_check_complete(state_directory, error) ||
        !site_backup_create(state_directory, invocation->operands[0], error))
        return false;
    printf("backed up %s to %s\n", state_directory, invocation->operands[0]);
    return true;
}

static bool run_restore(const Invocation *invocation, GError **error)
{
    g_autofree char *state_directory = read_state_setting(invocation, error);
    if (state_directory == nullptr || !state_directory_lock(state_directory, error) ||
        !site_restore_run(state_directory, invocation->operands[0],
                          invocation_get_value(invocation, "replace") != nullptr, error))
        return false;
    printf("restored %s from %s\n", state_directory, invocation->operands[0]);
    return true;
}

static const Option backup_options[] = {
    {"config", "FILE", "The agent's configuration file", .is_required = true},
    {},
};

const Command site_backup_command = {
    .name = "backup",
    .summary = "Copy the site's uploads, streams and summaries to a new directory, while the agent "
               "runs",
    .usage = "--config FILE DIR",
    .examples = "  fedmine-agent backup --config north/agent.conf backups/north-monday\n",
    .options = backup_options,
    .min_operands = 1,
    .max_operands = 1,
    .invoke = run_backup,
};

static const Option restore_options[] = {
    {"config", "FILE", "The agent's configuration file", .is_required = true},
    {"replace", nullptr, .help = "Delete the site's existing databases and uploads"},
    {},
};

const Command site_restore_command = {
    .name = "restore",
    .summary = "Verify a backup and restore the state directory of a stopped agent from it",
    .usage = "--config FILE [--replace] DIR",
    .examples =
        "  fedmine-agent restore --config north/agent.conf --replace backups/north-monday\n",
    .options = restore_options,
    .min_operands = 1,
    .max_operands = 1,
    .invoke = run_restore,
};
