/* common/storage/state_directory.h: exclusive use of a daemon's state directory. */
#pragma once

#include <glib.h>

/*
 * The operations that this process may perform on stored files. The role is set once, before any
 * thread starts.
 */
typedef enum {
    /* The default role, for a command that accesses files outside any daemon's state directory. */
    STATE_ROLE_COMMAND,
    /* The process holds the state directory's lock, and may migrate, rebuild and clean up files. */
    STATE_ROLE_OWNER,
    /*
     * The process may run concurrently with the owner, and must not migrate, rebuild or clean up
     * files.
     */
    STATE_ROLE_INSPECTOR,
} StateRole;

StateRole state_directory_get_role(void);

/*
 * Creates `directory` (0700) if necessary, and locks the directory until this process exits. If
 * another process holds the lock, fails with that process's id in the message. The lock is a POSIX
 * record lock on the file `lock`, so the kernel releases the lock after a crash, and other
 * processes can wait with F_SETLKW.
 */
[[nodiscard]] bool state_directory_lock(const char *directory, GError **error);

/* Sets the role of this process to STATE_ROLE_INSPECTOR. */
void state_directory_begin_inspection(void);
