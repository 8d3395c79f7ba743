#include "common/storage/state_directory.h"

#include <errno.h>

#include "common/base/error.h"
#include "common/process/pid_file.h"

static StateRole process_role;

StateRole state_directory_get_role(void)
{
    return process_role;
}

bool state_directory_lock(const char *directory, GError **error)
{
    if (g_mkdir_with_parents(directory, 0700) != 0)
        return error_set(error, ERROR_BAD_CONFIG, "cannot create %s: %s; see the setting `state`",
                         directory, g_strerror(errno));
    g_autofree char *path = g_build_filename(directory, "lock", nullptr);
    g_autoptr(GError) cause = nullptr;
    if (pid_file_lock(path, &cause) >= 0) {
        process_role = STATE_ROLE_OWNER;
        return true;
    }
    pid_t owner_pid = pid_file_get_lock_owner(path, nullptr);
    if (owner_pid == 0)
        return error_set(error, ERROR_IO, "%s; see the setting `state`", cause->message);
    return error_set(error, ERROR_BUSY,
                     "the state directory %s is locked by process %d; stop that process, or "
                     "change the setting `state`",
                     directory, owner_pid);
}

void state_directory_begin_inspection(void)
{
    process_role = STATE_ROLE_INSPECTOR;
}
