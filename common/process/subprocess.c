#include "common/process/subprocess.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/error.h"

#define SELF_EXECUTABLE "/proc/self/exe"
#define LIBRARY_PATH "LD_LIBRARY_PATH"

enum { POLL_INTERVAL_MS = 50, READ_CHUNK_BYTES = 64 << 10 };

static GStrv prepend_to_strv(const char *first_string, const char *const *remaining_strings)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (first_string != nullptr)
        g_strv_builder_add(builder, first_string);
    g_strv_builder_addv(builder, (const char **)remaining_strings);
    return g_strv_builder_end(builder);
}

/*
 * Starts a new instance of this executable with posix_spawn(), whose cost, unlike that of fork(),
 * does not grow with the parent's memory use. Returns zero or an errno.
 */
static int spawn_self(pid_t *pid, int socket, int inherited_fd, GStrv argv, GStrv environment)
{
    posix_spawn_file_actions_t file_actions;
    posix_spawn_file_actions_init(&file_actions);
    posix_spawn_file_actions_adddup2(&file_actions, socket, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&file_actions, socket, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&file_actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    if (inherited_fd >= 0)
        posix_spawn_file_actions_adddup2(&file_actions, inherited_fd, CHILD_INHERITED_FD);
    posix_spawn_file_actions_addclosefrom_np(&file_actions,
                                             CHILD_INHERITED_FD + (inherited_fd >= 0));
    sigset_t signals;
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int error_number =
        posix_spawn(pid, SELF_EXECUTABLE, &file_actions, &attributes, argv, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&file_actions);
    return error_number;
}

bool subprocess_start(ChildProcess *child, const char *const *arguments,
                      const char *const *environment, int inherited_fd, Budget *budget,
                      GError **error)
{
    const char *path = g_getenv(LIBRARY_PATH);
    g_autofree char *library_path_variable =
        path != nullptr ? g_strconcat(LIBRARY_PATH "=", path, nullptr) : nullptr;
    g_auto(GStrv) argv = prepend_to_strv(program_invocation_name, arguments);
    g_auto(GStrv) child_environment = prepend_to_strv(library_path_variable, environment);
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return error_set(error, ERROR_IO, "cannot start a child process: %s", g_strerror(errno));
    *child = (ChildProcess){.socket = sockets[0], .budget = budget};
    int error_number = spawn_self(&child->pid, sockets[1], inherited_fd, argv, child_environment);
    close(sockets[1]);
    if (error_number == 0)
        return true;
    close(sockets[0]);
    return error_set(error, ERROR_IO, "cannot start a child process: %s", g_strerror(error_number));
}

/* Sends or receives at least one byte. Returns the byte count, or zero on failure. */
static size_t transfer_available_bytes(ChildProcess *child, short direction, void *bytes,
                                       size_t size, GError **error)
{
    while (budget_check(child->budget, error)) {
        ssize_t n_transferred = direction == POLLOUT
                                    ? send(child->socket, bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT)
                                    : recv(child->socket, bytes, size, MSG_DONTWAIT);
        if (n_transferred > 0)
            return (size_t)n_transferred;
        child->is_disconnected = n_transferred == 0 || (errno != EAGAIN && errno != EINTR);
        if (child->is_disconnected)
            return error_set(error, ERROR_INTERNAL, "the child process has exited");
        poll(&(struct pollfd){.fd = child->socket, .events = direction}, 1, POLL_INTERVAL_MS);
    }
    return 0;
}

static bool transfer_all_bytes(ChildProcess *child, short direction, void *bytes, size_t size,
                               GError **error)
{
    for (size_t offset = 0, n_transferred = 0; offset < size; offset += n_transferred) {
        n_transferred = transfer_available_bytes(child, direction, (char *)bytes + offset,
                                                 size - offset, error);
        if (n_transferred == 0)
            return false;
    }
    return true;
}

bool subprocess_write(void *child, const void *bytes, size_t size, GError **error)
{
    return transfer_all_bytes(child, POLLOUT, (void *)bytes, size, error);
}

bool subprocess_read_all(ChildProcess *child, Buffer *out, GError **error)
{
    for (uint8_t *destination = nullptr;
         (destination = buffer_reserve(out, READ_CHUNK_BYTES)) != nullptr;) {
        size_t size =
            transfer_available_bytes(child, POLLIN, destination, READ_CHUNK_BYTES, nullptr);
        if (size == 0)
            break;
        buffer_commit(out, destination + size);
    }
    return budget_check(out->budget, error) && budget_check(child->budget, error);
}

bool subprocess_send(ChildProcess *child, const Buffer *message, GError **error)
{
    return budget_check(message->budget, error) &&
           subprocess_write(child, &message->size, sizeof message->size, error) &&
           subprocess_write(child, message->data, message->size, error);
}

bool subprocess_receive(ChildProcess *child, Buffer *message, GError **error)
{
    size_t size = 0;
    message->size = 0;
    if (!transfer_all_bytes(child, POLLIN, &size, sizeof size, error))
        return false;
    /*
     * `size` is untrusted. Clamping makes an excessive `size` exhaust the budget without an integer
     * overflow.
     */
    uint8_t *destination = buffer_reserve(message, MIN(size, (size_t)SSIZE_MAX / 2));
    if (destination == nullptr)
        return budget_check(message->budget, error);
    if (!transfer_all_bytes(child, POLLIN, destination, size, error))
        return false;
    buffer_commit(message, destination + size);
    return true;
}

int subprocess_finish(ChildProcess *child)
{
    /*
     * SIGKILL does not change the status of an exiting child, and terminates a child that only
     * closed its socket.
     */
    kill(child->pid, SIGKILL);
    close(child->socket);
    int status = 0;
    while (waitpid(child->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

static void write_or_exit(const void *bytes, size_t size)
{
    for (size_t offset = 0; offset < size;) {
        ssize_t n_written = write(STDOUT_FILENO, (const char *)bytes + offset, size - offset);
        if (n_written <= 0)
            _exit(EXIT_FAILURE);
        offset += (size_t)n_written;
    }
}

void subprocess_send_to_parent(const void *bytes, size_t size)
{
    write_or_exit(&size, sizeof size);
    write_or_exit(bytes, size);
}

void subprocess_read_from_parent(void *bytes, size_t size)
{
    for (size_t offset = 0; offset < size;) {
        ssize_t n_received = read(STDIN_FILENO, (char *)bytes + offset, size - offset);
        if (n_received <= 0)
            _exit(EXIT_FAILURE);
        offset += (size_t)n_received;
    }
}

size_t subprocess_receive_message_size(void)
{
    size_t size = 0;
    subprocess_read_from_parent(&size, sizeof size);
    return size;
}
