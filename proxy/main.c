/* fedmine-proxy: executes client queries using the counts from its sites. */
#include <stdio.h>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/cli/daemon_main.h"
#include "common/crypto/secret.h"
#include "common/knowledge/xpath_worker.h"
#include "common/plugins/plugin_child.h"
#include "common/plugins/plugin_command.h"
#include "proxy/daemon/init.h"
#include "proxy/daemon/proxy_service.h"
#include "proxy/scripts/interpreter.h"

static bool run_daemon(const Invocation *invocation, GError **error)
{
    return daemon_run(&proxy_daemon, invocation, error);
}

static bool print_password_hash([[maybe_unused]] const Invocation *invocation, GError **error)
{
    char password[512] = "";
    if (fgets(password, sizeof password, stdin) != nullptr)
        password[strcspn(password, "\r\n")] = '\0';
    g_autofree char *hash = *password != '\0' ? secret_hash_password(password) : nullptr;
    if (hash == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "expected the password as one line on standard input");
    puts(hash);
    return true;
}

static const Command hash_password_command = {
    .name = "hash-password",
    .summary = "Hash a line of standard input for the password-hash of a [user] section",
    .usage = "< FILE",
    .examples = "  fedmine-proxy hash-password < password.txt\n",
    .invoke = print_password_hash,
};

int main(int argc, char **argv)
{
    log_install_writer();
    plugin_child_run_if_requested(argc, argv);
    xpath_worker_run_if_requested(argc, argv);
    interpreter_run_if_child(argc, argv);
    const Command commands[] = {init_command, plugin_command, hash_password_command, {}};
    const Command serve_command = {
        .summary = "Serve SOAP queries using the counts from the sites",
        .usage = "--config FILE [options]\nCOMMAND [options]",
        .examples = "  fedmine-proxy init hub --host hub.example.org\n"
                    "  fedmine-proxy --config hub/proxy.conf\n",
        .options = daemon_options,
        .invoke = run_daemon,
        .subcommands = commands,
    };
    return daemon_main("fedmine-proxy", &serve_command, argv);
}
