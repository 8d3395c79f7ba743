#include "common/process/pid_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/error.h"

int pid_file_lock(const char *path, GError **error)
{
    struct flock lock = {.l_type = F_WRLCK};
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    if (fd >= 0 && fcntl(fd, F_SETLK, &lock) == 0 && ftruncate(fd, 0) == 0)
        return fd;
    error_set(error, ERROR_IO, "cannot lock %s: %s", path,
              errno == EAGAIN ? "another daemon holds the lock" : g_strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

bool pid_file_write_pid(int fd, GError **error)
{
    return dprintf(fd, "%d\n", getpid()) > 0 ||
           error_set(error, ERROR_IO, "cannot write the pid file: %s", g_strerror(errno));
}

pid_t pid_file_get_lock_owner(const char *path, bool *is_ready)
{
    struct flock lock = {.l_type = F_WRLCK};
    char text[16] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool is_locked = fd >= 0 && fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    if (is_ready != nullptr)
        *is_ready = is_locked && read(fd, text, sizeof text - 1) > 0 &&
                    g_ascii_strtoll(text, nullptr, 10) == lock.l_pid;
    if (fd >= 0)
        close(fd);
    return is_locked ? MAX(lock.l_pid, 0) : 0;
}
