/*
 * common/process/pid_file.h: the pid file, which identifies the daemon that serves a directory.
 *
 * The daemon holds a lock on the file, so a stale pid left by a crash is never mistaken for a
 * running daemon.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

/*
 * Locks the file at `path` for the lifetime of the process, and truncates the file. Returns the
 * descriptor, or -1 on failure.
 */
int pid_file_lock(const char *path, GError **error);

/* Writes the current pid to `fd`, which signals that the daemon is ready for requests. */
bool pid_file_write_pid(int fd, GError **error);

/*
 * Returns the pid of the process that holds the lock on `path`, or 0 if the file is unlocked. If
 * `is_ready` is not nullptr, sets `*is_ready` to whether that process has written its pid.
 */
pid_t pid_file_get_lock_owner(const char *path, bool *is_ready);
