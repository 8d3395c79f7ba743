#include "common/cli/daemon_main.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sysexits.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/cli/program.h"

static bool check_usage(const Invocation *invocation, GError **error)
{
    const Command *command = invocation->command;
    g_autofree char *title = g_strjoin(" ", g_get_prgname(), command->name, nullptr);
    if (command->name == nullptr && invocation->n_operands > 0)
        return error_set(error, ERROR_BAD_REQUEST,
                         "unknown command '%s'; a command must be the first argument, and `%s "
                         "--help` lists them",
                         invocation->operands[0], title);
    bool is_valid = invocation->n_operands >= command->min_operands &&
                    invocation->n_operands <= command->max_operands;
    for (const Option *option = command->options; option != nullptr && option->name != nullptr;
         option++)
        is_valid &=
            !option->is_required || invocation_get_value(invocation, option->name) != nullptr;
    return is_valid || error_set(error, ERROR_BAD_REQUEST, "usage: %s %.*s; see --help", title,
                                 (int)strcspn(command->usage, "\n"), command->usage);
}

/*
 * If the process runs as root, switches to the user that owns `path`. Otherwise root would create
 * private files that the daemon cannot read, and would trust a file that the daemon can modify.
 */
static bool switch_to_file_owner(const char *path, GError **error)
{
    struct stat file_stat;
    if (path == nullptr || geteuid() != 0)
        return true;
    g_autofree char *existing_path =
        access(path, F_OK) == 0 ? g_strdup(path) : g_path_get_dirname(path);
    if (stat(existing_path, &file_stat) != 0 || file_stat.st_uid == 0)
        return true;
    const struct passwd *owner = getpwuid(file_stat.st_uid);
    gid_t group_id = owner != nullptr ? owner->pw_gid : file_stat.st_gid;
    if ((owner != nullptr ? initgroups(owner->pw_name, group_id) : setgroups(0, nullptr)) != 0 ||
        setgid(group_id) != 0 || setuid(file_stat.st_uid) != 0)
        return error_set(error, ERROR_IO, "cannot switch to the owner of %s: %s", existing_path,
                         g_strerror(errno));
    g_printerr("%s: running as %s, the owner of %s\n", g_get_prgname(),
               owner != nullptr ? owner->pw_name : "the user", existing_path);
    return true;
}

static bool execute_command(const Invocation *invocation, GError **error)
{
    const Command *command = invocation->command;
    return check_usage(invocation, error) &&
           switch_to_file_owner(command->directory_operand_number > 0
                                    ? invocation->operands[command->directory_operand_number - 1]
                                    : invocation_get_value(invocation, "config"),
                                error) &&
           command->invoke(invocation, error);
}

int daemon_main(const char *name, const Command *root, char **argv)
{
    g_set_prgname(name);
    g_autoptr(GError) error = nullptr;
    if (program_run(&(Program){name, root, .execute = execute_command}, argv, &error))
        return EXIT_SUCCESS;
    g_printerr("%s: %s\n", name, error->message);
    if (g_error_matches(error, FEDMINE_ERROR, ERROR_BAD_REQUEST))
        return EX_USAGE;
    return g_error_matches(error, FEDMINE_ERROR, ERROR_BAD_CONFIG) ? EX_CONFIG : EXIT_FAILURE;
}
