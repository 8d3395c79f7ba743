/* fedmine-agent: serves one site's datasets to its proxy. */
#include "agent/daemon/agent_service.h"
#include "agent/daemon/backup_commands.h"
#include "agent/daemon/inspection_commands.h"
#include "agent/daemon/ledger_command.h"
#include "agent/daemon/roster_commands.h"
#include "agent/enrollment/enroll_command.h"
#include "agent/privacy/make_key.h"
#include "agent/workers/worker_command.h"
#include "common/base/log.h"
#include "common/cli/daemon_main.h"
#include "common/plugins/plugin_child.h"
#include "common/plugins/plugin_command.h"

static bool run_serve_command(const Invocation *invocation, GError **error)
{
    return daemon_run(&agent_daemon, invocation, error);
}

int main(int argc, char **argv)
{
    log_install_writer();
    plugin_child_run_if_requested(argc, argv);
    const Command commands[] = {enroll_command,
                                unenroll_command,
                                preview_command,
                                audit_command,
                                site_backup_command,
                                site_restore_command,
                                plugin_command,
                                generate_key_command,
                                catalog_command,
                                roster_command,
                                ledger_command,
                                worker_command,
                                {}};
    const Command serve_command = {
        .summary = "Serve one site's datasets to its proxy, disclosing counts but not baskets",
        .usage = "--config FILE [options]\nCOMMAND [options]",
        .examples =
            "  fedmine-agent enrol north - --disclosure exact --dataset shop --source sales.xml "
            "< token.txt\n"
            "  fedmine-agent --config north/agent.conf\n",
        .options = daemon_options,
        .invoke = run_serve_command,
        .subcommands = commands,
    };
    return daemon_main("fedmine-agent", &serve_command, argv);
}
